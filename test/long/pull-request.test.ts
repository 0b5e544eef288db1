import { readdirSync, readFileSync, rmSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { made, writeFiles } from "../support/command.ts";
import { read } from "../support/manual.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

let world: Sandbox;
beforeAll(async () => {
  world = await sandbox();
});

const example = read("examples/pull-request/pipeline.yaml");
const posts = () => readFileSync(world.path("github/requests.log"), "utf8").match(/^POST/gm)?.length ?? 0;
const comments = (pr: number): string[] =>
  readdirSync(world.path(`github/comments/${pr}`))
    .sort()
    .map((name) => JSON.parse(readFileSync(world.path(`github/comments/${pr}`, name), "utf8")).body);

/** A folder with this pipeline, as on a computer of its own, and `make` in it. */
function computer(name: string, pipeline: string) {
  writeFiles(world.path(name), { "pipeline.yaml": pipeline });
  return async (...args: string[]) => made(await world.run(["make", "-C", world.path(name), "--json", ...args]));
}

const project = (command: string) =>
  `cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\nenable_testing()\nadd_test(NAME t COMMAND sh -c "${command}")\n`;

test("the example tests each head on two hosts, and says so once", async () => {
  const push = (command: string, from?: string) =>
    world.commit("Omega", "refs/pull/7/head", { "CMakeLists.txt": project(command) }, { from });
  const args = ["--repo", "E3SM-Project/Omega", "--pr", "7"];
  const make = computer("laptop", example);
  const good = push("true", "develop");
  const preview = await make(...args);
  expect(preview.states, preview.text).toMatchObject({
    "test:first": "built",
    "test:second": "built",
    comment: "withheld",
  });
  expect(posts()).toBe(0);
  await make(...args, "--post");
  expect(comments(7)).toEqual([expect.stringContaining(`PASS, 2 of 2 passed\n\nCommit ${good}`)]);

  const bad = push("pwd | grep -v /second/");
  await make(...args, "--post");
  const elsewhere = await computer("desk", example)(...args, "--post");
  expect(elsewhere.text).toContain("Already posted");
  expect(comments(7)[1]).toContain(`FAIL, 1 of 2 passed\n\nCommit ${bad}`);
  expect(comments(7)[1]).toContain("| test:first | passed |\n| test:second | **failed** |");
  expect(posts()).toBe(2);
});

const commenting = (pr: number, ref: string) => `version: 1
targets:
  comment:
    uses: github.comment
    with: { repo: E3SM-Project/Omega, number: ${pr}, commit: "\${{ head.commit }}", title: Hello }
  head: { uses: git.commit, with: { from: "https://github.com/E3SM-Project/Omega.git", ref: ${ref} } }
`;

test("a comment about another commit than the head is refused", async () => {
  const ended = await computer("stale", commenting(1, "develop"))("--post");
  expect(ended.targets.comment).toMatchObject({ state: "failed", reason: expect.stringContaining("is now") });
  expect(comments(1)).toEqual([]);
});

test("a comment is there once after a lost reply, a lost record, and a look that came too early", async () => {
  const make = computer("once", commenting(2, "pull/2/head"));
  const spoil = (fault: object) => writeFiles(world.path("github"), { "faults.json": JSON.stringify([fault]) });
  const before = posts();
  spoil({ on: "^POST", acts: true });
  const { value } = (await make("--post")).targets.comment!;
  rmSync(world.path("once/.omega-pipeline"), { recursive: true });
  expect((await make("--post")).targets.comment?.value).toEqual(value);
  expect(posts() - before).toBe(1);
  // A 404 reads as no comments, as when another command's comment has not arrived yet.
  spoil({ on: "^GET .*/comments", status: 404 });
  expect((await make("--post")).targets.comment?.value).toEqual(value);
  expect([posts() - before, comments(2).length]).toEqual([2, 1]);
});

test("git.tree without a dir leaves the pipeline's folder alone", async () => {
  const pipeline = `{ version: 1, targets: { a: { uses: git.tree, with: { from: x, commit: ${"a".repeat(40)} } } } }`;
  expect((await computer("bare", pipeline)()).text).toContain("Give a a dir");
  expect(readdirSync(world.path("bare"))).not.toContain("tree");
});

test.each([
  ["repo", ["--pr", "7"]],
  ["pr", ["--repo", "a/b"]],
])("the example names --%s when it is left out", async (flag, given) => {
  const ended = await computer(`without-${flag}`, example)(...given);
  expect(ended).toMatchObject({ status: 2, text: expect.stringContaining(`it is empty. Give --${flag} VALUE.`) });
});
