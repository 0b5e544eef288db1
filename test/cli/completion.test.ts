import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { run, scratch } from "../support/command.ts";
import { completionProject } from "../support/completion.ts";

const { cwd, env } = completionProject();

/** Calls the function as bash does: `piece` is what follows the last word break. */
function bash(line: string, piece = line.split(/[ :=]/).at(-1)!) {
  const script = `eval "$(cat script.bash)"; COMP_LINE=$1 COMP_POINT=\${#1}
    _omega_pipeline omega-pipeline "$2" 2>&1; printf '%s\\n' "\${COMPREPLY[@]}"`;
  if (!existsSync(join(cwd, "script.bash")))
    execFileSync("bash", ["-c", "omega-pipeline completion bash >script.bash"], { cwd, env });
  const args = ["-c", script, "bash", `omega-pipeline ${line}`, piece];
  return execFileSync("bash", args, { cwd, env, encoding: "utf8" }).split("\n").filter(Boolean);
}

test.each([
  ["-C 'sub dir' ma", ["make"]],
  ["make --de", ["--detach", "--depth", "--deploy"]],
  ["make --sites 'a b,c' --rerun report:", ["a\\ b", "c"]],
  ["-C sub\\ dir make -f other.yaml ", ["elsewhere"]],
  ["make -f broken.yaml ", []],
])("bash completes %s, and runs nothing", (line, expected) => {
  expect(bash(line)).toEqual(expected);
  expect(existsSync(join(cwd, "ran"))).toBe(false);
});

test.concurrent.for([
  ["make report:", "report:aurora report:chrysalis report:frontier report:pm-cpu report:pm-gpu"],
  ["diffs pm", "pm-cpu pm-gpu"],
])("before the Omega pipeline's first run, %s completes to its machines", async ([line, words]) => {
  const { stdout } = await run(["complete", "--", `omega-pipeline ${line}`], { cwd: scratch() });
  expect(stdout.trim().split("\n").join(" ")).toBe(words);
});

test("--help lists the pipeline's parameters and gates, or why it cannot", async () => {
  const [sound, broken] = await Promise.all([run(["--help"], { cwd }), run(["-f", "broken.yaml", "--help"], { cwd })]);
  expect(sound.stdout).toMatch(/Commands:.*Parameters of this pipeline:.*--depth <text>.*Gates.*--deploy/s);
  expect(broken.stdout).toMatch(/Commands:.*cannot be listed:\nbroken.yaml:\d/s);
  expect([sound.status, broken.status]).toEqual([0, 0]);
});
