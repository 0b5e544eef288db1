import * as Effect from "effect/Effect";
import { expect, test } from "vitest";
import type { Mistake } from "../../../../graph/index.ts";
import { ownerOf, publicUrl } from "../../../../tasks/omega/pins/names.ts";
import { checkReason, handedOff, pullNumbers } from "../../../../tasks/omega/pins/parameters.ts";

const outcome = <A>(effect: Effect.Effect<A, Mistake>) =>
  Effect.runSync(Effect.catchAll(effect, ({ message }) => Effect.succeed(message)));

test.each([
  "git@github.com:some-one/E3SM.git",
  "ssh://git@ssh.github.com:443/some-one/E3SM.git",
  "https://me:token@GitHub.com/some-one/E3SM/",
])("%s is read without credentials", (url) => {
  expect([publicUrl(url), ownerOf(url)]).toEqual(["https://github.com/some-one/E3SM.git", "some-one"]);
});

test("another address stays as it is", () => {
  expect([publicUrl("git@work:me/E3SM.git"), ownerOf("git@work:me/E3SM.git")]).toEqual(["git@work:me/E3SM.git", "me"]);
});

const given = { pr: 5, fork: "git@github.com:me/E3SM.git", branch: "omega-pr-test/5-abc1234", "merge-pr": [] };

test.each([
  [{ fork: null }, "go together"],
  [{ fork: "--upload-pack=x" }, "repository's address"],
  [{ fork: "someone" }, "repository's address"],
  [{ fork: "https://me:token@github.com/me/E3SM.git" }, "no credentials"],
  [{ branch: "omega-pr-test/5-abc1234-baseline" }, "takes a test branch"],
  [{ pr: 55 }, "not a branch of pull request 55"],
  [{ "merge-pr": ["7"] }, "--merge-pr ''"],
])("--fork and --branch refuse %j", (change, message) => {
  expect(outcome(handedOff({ ...given, ...change }, ["merge-pr"]))).toContain(message);
});

test("a reason goes with a baseline of the requester's", () => {
  expect(outcome(checkReason(" ", true, false))).toContain("--baseline needs --reason");
  expect(outcome(checkReason("why", false, false))).toContain("--reason explains --baseline");
  expect(outcome(checkReason("why", false, true))).toBeUndefined();
});

test("pull requests to merge keep their order", () => {
  expect(outcome(pullNumbers("merge-pr", ["#9", "7, 9"], 5))).toEqual([9, 7]);
  expect(outcome(pullNumbers("merge-pr", ["fix"], 5))).toContain("fix is not one");
  expect(outcome(pullNumbers("merge-pr", ["5"], 5))).toContain("under test");
});
