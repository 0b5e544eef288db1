import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { actionsCache } from "../support/actions.ts";
import { run, scratch } from "../support/command.ts";
import { killedAfter } from "../support/killed.ts";
import { treeOf } from "../support/store-contract.ts";

const root = join(import.meta.dirname, "../..");

test("the example workflow and the action that it calls pass actionlint", () => {
  const workflow = readFileSync(join(root, "examples/e3sm/workflow.yml"), "utf8");
  const cwd = scratch({
    ".git/HEAD": "",
    ".github/workflows/example.yml": workflow,
    ".github/workflows/local.yml": workflow.replaceAll("OWNER/omega-pipeline@REF", "./"),
    "action.yml": readFileSync(join(root, "action.yml"), "utf8"),
    "action/main.js": "",
  });
  expect(spawnSync("actionlint", { cwd, encoding: "utf8" })).toMatchObject({ status: 0, stdout: "" });
});

// This reaches the npm registry, and takes the project as it is committed.
test("the action builds itself in a bare copy, once", () => {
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

const bless = "baseline bless b made --bless --store actions://".split(" ");
const fetch = "baseline fetch b got --store actions://".split(" ");

/** A cache that holds a baseline of several upload blocks. */
async function blessed() {
  const cache = await actionsCache();
  const options = { cwd: scratch({ "made/log": "" }), env: cache.env() };
  writeFileSync(join(options.cwd, "made/noise"), randomBytes(40 << 20));
  expect(await run(bless, options)).toMatchObject({ status: 0 });
  return { cache, options };
}

test.concurrent.for([
  ["service", 503],
  ["service", "drop"],
  ["blobs", 503],
] as const)("an outage (%s, %s) fails once its retries are spent", async ([part, fault], { onTestFinished }) => {
  const { cache, options } = await blessed();
  onTestFinished(() => cache.close());
  cache.faults[part] = fault;
  for (const ended of await Promise.all([run(fetch, options), run(bless, options)])) {
    expect(ended).toMatchObject({ status: 1, text: expect.stringContaining("Run this again later") });
    expect(ended.text).not.toMatch(/sig=|runtime-/);
  }
});

test("a killed upload leaves the earlier baseline in use, and a brief outage is waited out", async ({
  onTestFinished,
}) => {
  const { cache, options } = await blessed();
  onTestFinished(() => cache.close());
  const before = treeOf(join(options.cwd, "made"));
  writeFileSync(join(options.cwd, "made/noise"), randomBytes(120 << 20));
  // It hashes the files, and then their archive as that is sent.
  const killed = await run(bless, { ...options, env: { ...options.env, ...killedAfter(230 << 20) } });
  expect(killed.status).toBeNull();
  expect(cache.entries[2]?.blocks.size).toBeGreaterThan(0);
  cache.faults.service = 503;
  setTimeout(() => (cache.faults = {}), 2500);
  expect(await run(fetch, options)).toMatchObject({ status: 0 });
  expect(treeOf(join(options.cwd, "got"))).toEqual(before);
});
