// `send`, `fetch`, `temporary`, `setup`, `resume`, `--detach` and `clean`, where they meet.
import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, utimesSync } from "node:fs";
import { describe, test } from "vitest";
import { made, scratch, until, writeFiles } from "../support/command.ts";
import { project } from "../support/project.ts";

const hosts = "hosts: { hpc: { root: scratch } }";
const submit = ["--submit"];

describe.concurrent("a job whose files are absent", () => {
  test.for(["temporary", "fetch"])(
    "with %s, keeps its result when its submission is withheld",
    async (key, { expect }) => {
      const p = project(`
      ${hosts}
      targets:
        sum: { on: hpc, needs: [sim], run: cat out }
        sim: { on: hpc, job: { walltime: 2h }, outputs: [out], ${key}: true, run: echo sim >>$RAN; echo 1 >out }`);
      await p.make(submit);
      if (key === "fetch") p.remove("scratch");
      const withheld = await p.run(["make", ...(key === "fetch" ? ["sum"] : ["sim"])]);
      expect([withheld.status, withheld.text]).toEqual([3, expect.stringContaining("asks for 2 node-hours")]);
      const { states } = await p.make(key === "fetch" ? ["sim", ...submit] : submit);
      expect([states.sim, p.ran()]).toEqual(["cached", ["sim"]]);
    },
  );
});

describe.concurrent("a fetched result", () => {
  const study = (root: string, word = "a") => `
    hosts: { hpc: { root: ${root} } }
    targets:
      sim: { on: hpc, needs: [build], inputs: [data], outputs: [out], fetch: true, run: echo sim >>$RAN; echo ${word} >out }
      build: { on: hpc, outputs: [model], run: echo build >>$RAN; echo ${word} >model }`;

  test("does not stand for one under another root", async ({ expect }) => {
    const p = project(study("laptop"), { "laptop/data": "", "cluster/data": "" });
    await p.make();
    p.define(study("cluster"));
    await p.make();
    expect(p.ran()).toEqual(["build", "build", "sim", "sim"]);
  });

  test("outlasts a purge of a part of a large input, and a clean, but not an edit", async ({ expect }) => {
    const names = Array.from({ length: 104 }, (_, index) => `scratch/data/${index < 2 ? "deep/" : ""}${index}`);
    const p = project(study("scratch"), Object.fromEntries(names.map((name) => [name, name])));
    await p.make();
    p.ran();
    p.remove("scratch/out");
    await p.run(["clean", "--delete", "--keep-days", "0"]);
    for (const purged of [names.slice(0, 2), names.slice(2, 50)]) {
      for (const name of purged) p.remove(name);
      expect([(await p.make()).status, p.ran()]).toEqual([0, []]);
    }
    p.write({ "scratch/data/99": "edited" });
    expect([(await p.make()).status, p.ran()]).toEqual([0, ["sim"]]);
  });

  test("keeps its records through clean for as long as a copy is here", async ({ expect }) => {
    const p = project(study("scratch"), { "scratch/data": "" });
    await p.make();
    p.define(study("scratch", "b"));
    await p.make();
    const left = async (...more: string[]) => {
      await p.run(["clean", "--delete", "--keep-days", "0", ...more]);
      return readdirSync(p.path(".omega-pipeline/fetched/records")).length;
    };
    expect([await left("--store-size", "0B"), await left()]).toEqual([4, 2]);
    p.remove("scratch");
    p.ran();
    expect([(await p.make()).status, p.ran()]).toEqual([0, []]);
  });
});

describe.concurrent("a temporary output", () => {
  test("stays for a target that has yet to send it", async ({ expect }) => {
    const p = project(`
      ${hosts}
      targets:
        sim: { for: [a, b], on: hpc, dir: "\${{ item }}", send: [mesh], run: cat mesh }
        mesh: { outputs: [mesh], temporary: true, run: echo mesh >>$RAN; echo 1 >mesh }`);
    await p.make(["sim:a"]);
    await p.make(["sim:b"]);
    expect([p.ran(), p.has("mesh")]).toEqual([["mesh"], false]);
  });

  test("that comes back with another value does not leave a for stale in silence", async ({ expect }) => {
    const p = project(
      `
      targets:
        all: { needs: [each, reader] }
        each: { for: "\${{ list }}", run: echo $item >>$RAN }
        reader: { inputs: [bulk, edit], run: cat bulk }
        list: { outputs: [bulk], temporary: true, run: cat hidden >$VALUE; echo 1 >bulk }`,
      { hidden: '["a"]', edit: "1" },
    );
    await p.make();
    p.write({ hidden: '["a", "b"]', edit: "2" });
    const { status, targets } = await p.make();
    expect([status, targets.list?.reason]).toEqual([
      1,
      expect.stringContaining("each had made its instances from the old one"),
    ]);
    expect([(await p.make()).status, p.ran()]).toEqual([0, expect.arrayContaining(["a", "b"])]);
  });
});

describe.concurrent("a file that setup sources", () => {
  test.for(["", "dir: own,"])("leads to tools once it has been sent, with { %s }", async (place, { expect }) => {
    const bin = scratch({ tool: "#!/bin/sh\necho 1\n" });
    chmodSync(`${bin}/tool`, 0o755);
    const p = project(
      `${hosts}\ntargets: { t: { on: hpc, ${place} send: [env.sh], setup: source env.sh, run: tool >>$RAN } }`,
      { "env.sh": `PATH=${bin}:$PATH` },
    );
    await p.make();
    await p.make();
    writeFiles(bin, { tool: "#!/bin/sh\necho 2\n" });
    await p.make();
    expect(p.ran()).toEqual(["1", "2"]);
  });

  test("is made first if a target writes it", async ({ expect }) => {
    const p = project(`
      targets:
        t: { setup: source env.sh, run: echo $WORD >>$RAN }
        env: { outputs: [env.sh], run: echo WORD=made >env.sh }`);
    expect([(await p.make()).status, p.ran()]).toEqual([0, ["made"]]);
  });
});

test.concurrent.for(["outputs: [out]", "dir: own"])(
  "with %s, a checkpoint outlasts a try that never starts",
  async (place, { expect }) => {
    const flags = scratch();
    const p = project(
      `
      ${hosts}
      targets:
        t:
          { on: hpc, ${place}, job: { resume: true }, send: [env.sh], setup: source env.sh,
            run: 'echo step >>out; wc -l <out >>$RAN; [ -e ${flags}/go ] || kill -9 $$' }`,
      { "env.sh": `[ ! -e ${flags}/broken ] || [ -e ${flags}/go ]` },
    );
    await p.make(submit);
    writeFiles(flags, { broken: "" });
    expect((await p.make(submit)).status).toBe(1);
    writeFiles(flags, { go: "" });
    expect([(await p.make(submit)).status, p.ran()]).toEqual([0, ["1", "2"]]);
  },
);

test.concurrent("a deputy obeys --fail-fast", async ({ expect }) => {
  const after = (file: string) => `until [ -e ${file} ]; do sleep 0.05; done`;
  const p = project(`
    ${hosts}
    targets:
      all: { on: hpc, job: true, needs: [bad, later], run: "true" }
      later: { on: hpc, job: true, needs: [slow], run: echo later >>$RAN }
      slow: { on: hpc, run: "${after("finish")}; echo slow >>$RAN" }
      bad: { on: hpc, run: "${after("fail")}; false" }`);
  const { stderr } = await p.make([...submit, "--detach", "--fail-fast", "-j", "2"]);
  const log = /its log is .*(scratch\/.*)/.exec(stderr)![1]!;
  p.write({ "scratch/fail": "" });
  await until(() => p.has(log) && /failed +bad/.test(p.read(log)));
  p.write({ "scratch/finish": "" });
  await until(() => p.has(log.replace(/log$/, "exit")));
  expect([p.read(log), p.ran()]).toEqual([expect.not.stringContaining("later"), ["slow"]]);
  expect((await p.make(["later"])).states).toEqual({ slow: "cached", later: "withheld" });
});

test.concurrent("Ctrl-C fails no job that is still waiting for a place", async ({ expect }) => {
  const p = project(`
    hosts: { hpc: { root: scratch, max-jobs: 1 } }
    targets: { t: { for: [1, 2], on: hpc, job: true, run: "echo t >>$RAN; until [ -e go ]; do sleep 0.1; done" } }`);
  const { child, seen, ended } = p.start(["make", "--submit", "--json", "--verbose"]);
  await until(() => p.noted().length > 0 && /job \d+/.test(seen.stderr));
  child.kill("SIGINT");
  const { states } = made(await ended);
  p.write({ "scratch/go": "" });
  expect(Object.values(states).sort()).toEqual(["blocked", "waiting"]);
});

test.concurrent("commands that submit at the same moment keep within max-jobs", async ({ expect }) => {
  const p = project(`
    hosts: { hpc: { root: scratch, max-jobs: 1 } }
    targets:
      t: { for: [a, b, c], needs: [ready], on: hpc, job: true, run: "echo in >>$RAN; sleep 1; echo out >>$RAN" }
      ready: { for: [a, b, c], run: "touch $item; until [[ -e a && -e b && -e c ]]; do sleep 0.01; done" }`);
  await Promise.all(["t:a", "t:b", "t:c"].map((target) => p.make([target, "--submit"])));
  expect(p.noted().join(" ")).toBe("in out in out in out");
});

test.concurrent("a killed command's turn to submit lapses", async ({ expect }) => {
  const lease = "scratch/.omega-pipeline/submitting/study/another.lease";
  const p = project(
    "name: study\nhosts: { hpc: { root: scratch, max-jobs: 1 } }\ntargets: { t: { on: hpc, job: true, run: date } }",
    { [lease]: "" },
  );
  utimesSync(p.path(lease), 1, 1);
  expect([(await p.make(submit)).status, p.has(lease)]).toEqual([0, false]);
});

test.concurrent("clean deletes a batch once no attempt refers to it", async ({ expect }) => {
  const pack = (script: string) =>
    `${hosts}\ntargets: { t: { for: [1, 2], on: hpc, job: { pack: 2 }, run: "${script}" } }`;
  const p = project(pack("false"));
  await p.make(submit);
  const left = async () => {
    await p.run(["clean", "--delete", "--keep-days", "0"]);
    return readdirSync(p.path("scratch/.omega-pipeline/batches")).length;
  };
  expect(await left()).toBe(1);
  p.define(pack("true"));
  await left();
  expect(await left()).toBe(0);
});

test.concurrent("neither an edit in a git.tree nor an added file is what gets tested", async ({ expect }) => {
  const from = scratch({ "a [1].txt": "committed\n", ".gitignore": "*.pyc\n" });
  const git = (...args: string[]) =>
    execFileSync("git", ["-C", from, "-c", "user.name=t", "-c", "user.email=t@example.org", ...args], {
      encoding: "utf8",
    });
  for (const args of [
    ["init", "-q"],
    ["add", "."],
    ["commit", "-qm", "First"],
  ])
    git(...args);
  const p = project(`
    targets:
      test: { env: { tree: "\${{ source.dir }}" }, run: 'cat "$tree"/*.txt >>$RAN' }
      source: { dir: source, uses: git.tree, with: { from: ${from}, commit: "${git("rev-parse", "HEAD").trim()}" } }`);
  await p.make(["source"]);
  p.write({ "source/tree/a [1].txt": "edited\n" });
  const { text } = await p.make();
  expect([p.ran(), text]).toEqual([["committed"], expect.stringContaining(".set-aside")]);
  p.write({ "source/tree/ignored.pyc": "" });
  expect((await p.make()).states).toEqual({ source: "cached", test: "cached" });

  p.write({ "source/tree/forgotten.txt": "added\n" });
  const { targets } = await p.make(["--rerun", "test"]);
  expect([p.ran(), targets.source!.reason]).toEqual([[], expect.stringContaining("forgotten.txt")]);
  p.write({ "source/tree/.git/index": "torn" });
  const unlisted = await p.make(["--rerun", "test"]);
  expect([p.ran(), unlisted.targets.source!.reason]).toEqual([[], expect.stringContaining("could not list")]);
  p.write({ "pipeline.yaml": p.read("pipeline.yaml").replace("from:", "untracked: true, from:") });
  expect((await p.make()).states).toEqual({ source: "cached", test: "cached" });
});

describe.concurrent("a newcomer", () => {
  test.for([
    ["a: { on: hpc, inputs: [src], run: cat src/a }", "list it under send"],
    ["p: { inputs: [x], run: cat x }, a: { on: hpc, outputs: [x], run: echo >x }", "Give a fetch: true"],
    ["a: { on: hpc, run: module load gcc }", "under setup"],
    ["a: { job: { cpus: 4 }, run: date }", "Did you mean threads?"],
  ])("who writes { %s } is told the cure", async ([targets, cure], { expect }) => {
    expect((await project(`${hosts}\ntargets: { ${targets} }`, { "src/a": "" }).run(["make"])).text).toContain(cure);
  });

  test("keeps hosts in omega-pipeline.cfg, where a misspelt heading is noticed", async ({ expect }) => {
    const file = ".home/.config/omega-pipeline.cfg";
    const p = project(`${hosts}\ntargets: { t: { on: hpc, run: 'basename $PWD >>$RAN' } }`, {
      ".home/.config/polaris_pr_test.cfg": "[host hpc]\nroot = older\n",
      [file]: "[host hpc]\nroot = mine\n",
    });
    await p.make();
    expect(p.ran()).toEqual(["mine"]);
    p.write({ [file]: "[hpc]\nroot = mine\n" });
    expect(await p.run(["make"])).toMatchObject({ status: 2, stderr: expect.stringContaining("Write [host NAME]") });
    p.write({ [file]: "[host hcp]\nroot = mine\n" });
    p.remove(".home/.config/polaris_pr_test.cfg");
    expect((await p.run(["doctor"])).stdout).toMatch(/\[host hcp\] in .* Did you mean hpc\?/);
  });
});
