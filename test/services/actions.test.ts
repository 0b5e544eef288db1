import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../support/command.ts";

const root = join(import.meta.dirname, "../..");

test("the example workflow and the action that it calls pass actionlint", () => {
  const workflow = readFileSync(join(root, "examples/e3sm/workflow.yml"), "utf8");
  const cwd = scratch({
    ".git/HEAD": "",
    ".github/workflows/example.yml": workflow,
    ".github/workflows/local.yml": workflow.replace("OWNER/omega-pipeline@REF", "./"),
    "action.yml": readFileSync(join(root, "action.yml"), "utf8"),
    "action/main.js": "",
  });
  expect(spawnSync("actionlint", { cwd, encoding: "utf8" })).toMatchObject({ status: 0, stdout: "" });
});

// This reaches the npm registry, and takes the project as it is committed.
test("the action builds itself in a bare copy, once", { timeout: 300_000 }, () => {
  const copy = scratch();
  execFileSync("git", ["clone", "--quiet", root, copy]);
  const step = (args: string) =>
    spawnSync(process.execPath, [join(copy, "action/main.js")], {
      cwd: scratch(),
      env: { ...process.env, NODE_ENV: "production", INPUT_ARGS: args },
      encoding: "utf8",
    });
  expect(step("--version")).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/::endgroup::\n\d+\.\d+\.\d+\n$/),
  });
  expect(step("make -f absent.yaml x")).toMatchObject({ status: 2, stdout: "" });
});
