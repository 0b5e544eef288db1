import { expect, test } from "vitest";
import { checkPipeline, located } from "../../graph/index.ts";
import { hostChoices } from "../../resources/hosts/choices.ts";
import { taskKinds } from "../../tasks/kinds.ts";
import { project } from "../support/project.ts";

async function complaintAbout(body: string) {
  const source = { file: "p.yaml", text: `version: 1\n${body}\n` };
  const mistake = await checkPipeline(source, { kinds: taskKinds, hosts: hostChoices, flags: ["json"] }).then(
    () => null,
    (error) => error,
  );
  return mistake && (await located(source, mistake)).message.split("\n")[0];
}

test.each([
  ["targets:\n  a:\n    rnu: x", "4:5: rnu is not a key here. Did you mean run?"],
  ["targets:\n  a:\n    run: ! grep -q x y", "4:12: YAML takes the ! before this for a tag"],
  ["targets:\n  a:\n    run: x\n    if: !params.x", "YAML takes the ! before this for a tag"],
  ["targets:\n  a: { run: x, job: { walltime: 10 } }", "3:23: a walltime of 10 could be seconds or minutes"],
  ["targets:\n  a: { run: x, outward: true }", "Name the flag that allows it"],
  ["tragets: {}", "2:1: tragets is not a key here. Did you mean targets?"],
  ["targets:\n  a: { run: x, job: { wallime: 1h } }", "3:23: wallime is not a key here. Did you mean walltime?"],
  ["targets:\n  a: { run: x, needs: [bb] }\n  b: { run: x }", "3:24: bb is not a target. Did you mean b?"],
  ["targets:\n  a: { run: 'echo ${{ params.x }}' }", "3:8: ${{ }} is not allowed in run"],
  [
    "params: { opt: {} }\ntargets:\n  a: { run: x, env: { A: '${{ params.otp }}' } }",
    "4:23: otp is not a parameter. Did you mean opt?",
  ],
  [
    "targets:\n  a: { for: { name: [x] }, run: x, inputs: ['${{ nmae }}'] }",
    "3:45: nmae means nothing here. Did you mean name?",
  ],
  [
    "targets:\n  a: { run: x, if: 'tojsn(1)' }",
    "3:16: cannot read this expression: tojsn is not a function. Did you mean tojson?",
  ],
  ["targets:\n  a: { run: x, env: { A: '${{ 1 ' } }", "3:23: cannot read this expression: ${{ is never closed"],
  ["targets:\n  a: { uses: files.fnid }", "3:8: files.fnid is not a task kind. Did you mean files.find?"],
  [
    "targets:\n  a: { uses: files.find, with: { in: [x], holdin: y } }",
    "3:43: holdin is not a key here. Did you mean holding?",
  ],
  [
    "targets:\n  a: { uses: files.find, with: { in: [x], holding: y } }\n  b: { run: x, dir: '${{ a.dri }}' }",
    "4:16: the value of a has no dri. Did you mean dir?",
  ],
  [
    "targets:\n  a: { run: x, needs: [b] }\n  b: { run: x, env: { C: '${{ c }}' } }\n  c: { wants: [a] }",
    "3:24: these targets wait for each other: a -> b -> c -> a.",
  ],
  ["targets:\n  a: { run: x }\n  a: { run: y }", "4:3: a appears twice here."],
  ["targets:\n\ta: { run: x }", "3:1: a tab indents this line."],
  ["targets:\n  a: { run: x, timeout: soon }", "3:16: timeout is not valid. This is not a duration."],
  ["targets:\n  a: { run: x, on: hcp }\nhosts: { hpc: {} }", "3:16: hcp is not under hosts. Did you mean hpc?"],
  [
    "targets:\n  a: { run: x }\nhosts: { hpc: { scheduler: slrum } }",
    '4:17: scheduler cannot be "slrum". Did you mean slurm?',
  ],
  ["targets:\n  a: { run: x, job: true, after: [b] }\n  b: { run: x }", "3:35: b is not a job."],
  [
    "params: { submit: { type: boolean } }\ntargets:\n  a: { run: x }",
    "2:11: --submit is a flag of the command or a gate.",
  ],
  ["params: { n: { type: number, default: few } }\ntargets:\n  a: { run: x }", '2:30: --n cannot be "few".'],
  [
    "targets:\n  a:\n    run: x\n    inputs: *.c",
    "5:13: *.c names no anchor above it. If it is a glob, put quotes around it.",
  ],
  ["targets:\n  a:", "3:3: a must be a mapping, but it is empty."],
  ["targets:\n  a: &a { run: x, with: { b: *a } }", "this is nested more than 50 deep."],
])("%j", async (body, complaint) => {
  expect(await complaintAbout(body)).toContain(complaint);
});

test.concurrent.each([
  ["a: { outputs: [x], run: touch x }\n  b: { outputs: [./x], run: touch x }", "a and b both write x."],
  ["a: { for: [1, 2], outputs: [x], run: touch x }", "a:1 and a:2 both write x."],
  ["a: { outputs: ['out/*'], run: touch x }\n  b: { outputs: [out/x], run: touch x }", "a and b both write out/x."],
  ["a: { inputs: [y], outputs: [x], run: touch x }\n  b: { inputs: [x], outputs: [y], run: touch y }", "b -> a -> b"],
  ["a: { for: [{ id: 1, n: 2 }, { id: 2, n: 1 }], needs: ['a:${{ n }}'], run: touch x }", "a:2 -> a:1 -> a:2"],
  ["a: { for: 'none/*.c', run: touch x }", "none/*.c matches nothing."],
  ["a: { outputs: [.], run: touch x }", "also matches the project's own files"],
  ["a: { outputs: ['*'], run: touch x }", "also matches the project's own files"],
  ["a: { rnu: x }", "Did you mean run?"],
])("%j is refused before anything runs", async (targets, complaint) => {
  const here = project(`targets:\n  first: { run: echo first >>$RAN }\n  ${targets}`);
  const { status, stderr } = await here.run(["make"]);
  expect([status, here.ran()]).toEqual([2, []]);
  expect(stderr).toMatch(/^error: pipeline.yaml:\d+:\d+: /);
  expect(stderr).toContain(complaint);
});

test.concurrent.each([
  [["make", "frist"], "Did you mean first?"],
  [["make", "--otp", "1"], "Did you mean --opt?"],
  [["make", "--rerun", "frist"], "Did you mean first?"],
  [["make", "-j", "0"], "-j cannot be"],
  [["make", "-f", "none.yaml"], "Cannot read the pipeline none.yaml"],
  [["mkae"], "Did you mean make?"],
])("the call %j is refused", async (args, complaint) => {
  const here = project("params: { opt: {} }\ntargets:\n  first: { run: echo first >>$RAN }");
  const { status, stderr } = await here.run(args);
  expect([status, stderr, here.ran()]).toEqual([2, expect.stringContaining(complaint), []]);
});

const nine = (word: string) => `[${Array(9).fill(word)}]`;
const thousand = `[${[...Array(1000).keys()]}]`;

test.concurrent.each([
  [
    "values",
    `a: { run: x, for: [&a0 ${nine("x")}${[1, 2, 3, 4, 5, 6, 7, 8, 9].map((n) => `, &a${n} ${nine(`*a${n - 1}`)}`).join("")}] }`,
  ],
  ["of text", `a: { run: &r ${"x".repeat(500_000)}, for: [${Array(99).fill("*r")}] }`],
  ["values", `a: { run: x, for: [${"1,".repeat(1_900_000)}] }`],
  ["nested", `a: ${"[".repeat(500_000)}`],
  ["instances", `a: { run: x, for: { a: ${thousand}, b: ${thousand}, c: ${thousand} } }`],
  ["larger than", `a: { run: ${"x".repeat(5_000_000)} }`],
])("a pipeline past a limit is refused within 512 MB: %s", async (complaint, target) => {
  const { status, stderr } = await project(`targets:\n  ${target}`).run(["make"], {
    NODE_OPTIONS: "--max-old-space-size=400",
  });
  expect([status, stderr.slice(0, 300)]).toEqual([2, expect.stringContaining(complaint)]);
});
