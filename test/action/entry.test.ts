import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { command, scratch } from "../support/command.ts";

const root = join(import.meta.dirname, "../..");
const { runs } = parse(readFileSync(join(root, "action.yml"), "utf8"));
const echo = `console.log(JSON.stringify({ args: process.argv.slice(2), cwd: process.cwd(), env: process.env }));
process.exitCode = 4;`;

/** A copy of the action with these files, and a function that starts it as the runner does. */
function action(files: Record<string, string>) {
  const dir = scratch({ "package.json": '{"type":"module"}', ...files });
  cpSync(join(root, runs.main), join(dir, runs.main));
  const cwd = scratch({ "sub/file": "" });
  const step = (env: object) =>
    spawnSync(process.execPath, [join(dir, runs.main)], { cwd, env: { ...env }, encoding: "utf8" });
  return { dir, cwd, step };
}

const echoing = () =>
  action({
    "dist/action.js": readFileSync(join(dirname(command), "action.js"), "utf8"),
    "dist/omega-pipeline.js": echo,
    "dist/package.json": readFileSync(join(dirname(command), "package.json"), "utf8"),
  });

test("arguments are split but not expanded, and the tokens and the exit status pass through", () => {
  const { cwd, step } = echoing();
  const { status, stdout } = step({
    INPUT_ARGS: "make 'a b' \\\n  $HOME;x\n\"$(id)\" *\n",
    "INPUT_WORKING-DIRECTORY": "sub",
    "INPUT_IF-MISSING": "warn",
    INPUT_TOKEN: "job",
    ACTIONS_RUNTIME_TOKEN: "runtime",
  });
  expect(status).toBe(4);
  expect(JSON.parse(stdout)).toMatchObject({
    args: ["make", "a b", "$HOME;x", "$(id)", "*", "--if-missing", "warn"],
    cwd: join(cwd, "sub"),
    env: { GITHUB_TOKEN: "job", ACTIONS_RUNTIME_TOKEN: "runtime" },
  });
});

test.each([
  [{ INPUT_ARGS: " " }, "args"],
  [{ INPUT_ARGS: "make", "INPUT_IF-MISSING": "yes" }, "if-missing"],
  [{ INPUT_ARGS: "make 'open" }, "args"],
  [{ INPUT_ARGS: "make", "INPUT_WORKING-DIRECTORY": "absent" }, "working-directory"],
])("%j is refused", (env, name) => {
  const { status, stdout, stderr } = echoing().step(env);
  expect([status, stderr]).toEqual([2, ""]);
  expect(stdout).toContain(`::error::Cannot use the input "${name}"`);
});

test("a build that fails ends the step, and saw no token", () => {
  const { dir, step } = action({ npm: '#!/bin/sh\necho "token=$INPUT_TOKEN$ACTIONS_RUNTIME_TOKEN."; exit 1' });
  chmodSync(join(dir, "npm"), 0o755);
  const { status, stdout } = step({ PATH: dir, INPUT_ARGS: "make", INPUT_TOKEN: "a", ACTIONS_RUNTIME_TOKEN: "b" });
  expect(status).toBe(1);
  expect(stdout).toMatch(/token=\.\n::error::Cannot build/);
});
