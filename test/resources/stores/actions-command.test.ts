import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { actionsCache } from "../../support/actions.ts";
import { run, scratch } from "../../support/command.ts";

test("the built command prints no workflow command and no secret", async () => {
  const cache = await actionsCache();
  onTestFinished(() => cache.close());
  const env = { ...cache.env(), RUNNER_DEBUG: "1" };
  const cwd = scratch({ "made/answer": "42" });
  const blessed = await run("baseline bless b made --bless --store actions://".split(" "), { cwd, env });
  const fetched = await run("baseline fetch b got --store actions://".split(" "), { cwd, env });
  for (const ended of [blessed, fetched]) {
    expect(ended).toMatchObject({
      status: 0,
      text: expect.not.stringMatching(/::debug|::add-mask|sig=|runtime-|ghs_/),
    });
  }
  expect(readFileSync(join(cwd, "got/answer"), "utf8")).toBe("42");
});
