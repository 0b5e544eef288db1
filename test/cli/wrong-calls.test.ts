// A newcomer's first mistakes: each starts nothing, and says what to do.
import { join } from "node:path";
import { expect, test } from "vitest";
import { run, scratch } from "../support/command.ts";
import { project } from "../support/project.ts";

const inHome = (files: Record<string, string>, ...args: string[]) => {
  const cwd = scratch(files);
  return run(args, { cwd, env: { HOME: cwd, XDG_STATE_HOME: join(cwd, "state") } });
};

test.concurrent("a mistyped target of the Omega pipeline is refused", async () => {
  expect(await inHome({}, "make", "reprot", "--pr", "2")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("Did you mean report?"),
  });
});

test.concurrent("the fallback to the Omega pipeline is told to those who have no settings for it", async () => {
  expect((await inHome({}, "list")).stderr).toContain("There is no pipeline.yaml in");
  expect((await inHome({ ".config/polaris_pr_test.cfg": "" }, "list")).stderr).not.toContain("pipeline.yaml");
});

test.concurrent("a target in place of a command points to make", async () => {
  expect(await inHome({}, "app")).toMatchObject({ status: 2, stderr: expect.stringContaining("make TARGET") });
});

test.concurrent("a boolean that is off is shown as the flag that turns it off", async () => {
  const here = project(`
    params: { build: { type: boolean, default: true } }
    targets: { a: { run: "true" } }`);
  expect((await here.run(["make", "--no-build"])).stderr).toContain("Parameters: --no-build\n");
});
