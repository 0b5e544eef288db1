// Expected differences, pushes of docs alone, flaky failures, and Polaris's own pull requests.
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const row = "aurora/intel";
let world: Sandbox;

async function report(...args: string[]) {
  const before = world.activity(row).length;
  const made = await world.make(["report", "--rows", row, "--coupled", "none", ...args]);
  const value = made.targets?.["report:aurora"]?.value;
  const comment: string = value && readFileSync(value.path, "utf8");
  return { ...made, value, comment, verdict: value?.verdicts[0], begun: world.activity(row).slice(before) };
}
const status = async (...args: string[]) => JSON.parse((await world.run(["status", ...args, "--json"])).stdout);
const headOf = (pr: number) => world.git("Omega", "rev-parse", `pull/${pr}/head`);

// In each group, the cases follow one another in one world.
describe("a pull request that changes answers", () => {
  const newHead = ["--pr", "2", "--rerun", "pin", "--push"];
  let first: { pr_head: string; test: string };
  beforeAll(async () => {
    world = await sandbox();
  });

  test("still fails with --expect-diffs, which runs nothing and sets the expected apart", async () => {
    first = (await report("--pr", "2", "--push", "--submit")).value.marker;
    const one = await report(
      "--pr",
      "2",
      "--expect-diffs",
      "cosine_bell=a new blend",
      "--expect-diffs",
      "mery_go_round=too",
    );
    expect([one.begun, one.verdict.result]).toEqual([[], "fail"]);
    expect(one.verdict.headline).toMatch(/^not as expected, .*did you mean merry_go_round.*; as expected, /);
    const broad = await report("--pr", "2", "--expect-diffs", "ocean=all", "--expect-diffs", "mery_go_round=");
    expect(broad.verdict.headline).toMatch(/^2 tasks of ocean were expected to differ, [^;]*; as expected/);
    await report("--pr", "2", "--expect-diffs", "ocean=");
    const both = ["--expect-diffs", "mery_go_round=", "--expect-diffs", "merry_go_round=the same"];
    const { text } = await world.run(["make", "report", "--pr", "2", ...both]);
    expect(text).toMatch(/FAIL on 1 of 1 row tested. As expected, answers change in 2 of 4 tasks/);
    expect(text).toMatch(/^Expected on aurora\/intel: +cosine_bell .* a new blend$/m);
    expect((await status("--pr", "2")).rows[0]).toMatchObject({
      result: "fail",
      why: expect.stringMatching(/^as expected: 2 of 4/),
    });
  });

  test("keeps its run and its failure through two pushes of docs, and what was expected ends", async () => {
    world.git("Omega", "update-ref", "refs/pull/2/head", "docs-push");
    for (const _ of [1, 2]) {
      const { begun, value, comment, verdict, stderr } = await report(...newHead);
      expect([begun, verdict?.result], stderr).toEqual([[], "fail"]);
      expect(value.marker.pr_head).toBe(headOf(2));
      for (const commit of [first.pr_head, first.test, headOf(2), value.marker.test])
        expect(comment).toContain(commit.slice(0, 7));
      expect(comment).not.toContain("xpected");
      expect((await world.make(["lint", "--pr", "2"])).targets.lint).toMatchObject({
        state: "built",
        value: { marker: { pr_head: headOf(2) } },
      });
      expect((await world.make(["post:aurora", "--pr", "2", "--post"])).status).toBe(0);
      expect((await status("--pr", "2")).rows[0]).toMatchObject({ result: "fail", shown: true });
      world.commit("Omega", "refs/pull/2/head", { "README.md": (text) => `${text}More.\n` });
    }
  });

  test("cannot hide the earlier head's failure, and needs a job if that run is gone", async () => {
    expect((await report(...newHead, "--not-run", "aurora=no time")).verdict.result).toBe("fail");
    const run = readdirSync(world.on(row, "work")).find((name) => name.startsWith(`pr2-${first.pr_head.slice(0, 7)}`));
    rmSync(world.on(row, "work", run!, "aurora_intel/omega_pr"), { recursive: true });
    expect(await report("--pr", "2", "--not-run", "")).toMatchObject({ status: 3, value: null });
  });

  test("is built anew with --rerun tested, and when its base has gained code", async () => {
    const treeOf = async (...args: string[]) => {
      const { targets } = await world.make(["commits", ...args]);
      return targets.commits!.value.test === targets.publish!.value.manifest.test_commit ? "its own" : "the earlier";
    };
    expect(await treeOf("--pr", "2", "--rerun", "tested")).toBe("its own");
    expect(await treeOf("--pr", "2")).toBe("its own");
    world.commit("Omega", "refs/pull/2/head", { "README.md": (text) => `${text}More.\n` });
    expect(await treeOf(...newHead)).toBe("the earlier");
    expect(await treeOf(...newHead, "--force", "--baseline", "develop", "--reason", "newer")).toBe("its own");
    world.commit("Omega", "refs/heads/develop", { "components/omega/src/New.h": "\n" });
    expect(await treeOf(...newHead, "--force", "--baseline", "", "--reason", "")).toBe("its own");
  });

  test("a flaky failure stands when another --polaris-dir runs the suite again, until --rerun", async () => {
    world.hook(row, 'case "$1 $2" in task*/pr1-*/cosine_bell) exit 1 ;; esac');
    expect((await report("--pr", "1", "--push", "--submit")).verdict.result).toBe("fail");
    world.hook(row, null);
    const other = world.on(row, "other");
    world.git(world.on(row, "polaris"), "worktree", "add", "--detach", other);
    world.shell("aurora", "cd ../other && ./deploy.py --machine aurora --compiler intel");
    const again = await report("--pr", "1", "--polaris-dir", `aurora=${other}`, "--submit");
    expect(again.begun.join("\n"), again.stderr).toMatch(/^suite .*pr1-/m);
    expect(again.verdict.result).toBe("fail");
    const rerun = await report("--pr", "1", "--rerun", `suite:${row}`, "--submit");
    expect([rerun.verdict.result, rerun.comment]).toEqual(["pass", expect.stringContaining("An earlier attempt")]);
    expect((await status("--pr", "1")).rows[0].result).toBe("pass");
  });
});

describe("a pull request of Polaris", () => {
  beforeAll(async () => {
    world = await sandbox();
  });

  test("is merged into main and compared with it, and needs checkouts at just those commits", async () => {
    const refused = await report("--polaris-pr", "2", "--notes", "of Polaris");
    expect([refused.begun, refused.stderr]).toEqual([[], expect.stringContaining("--deploy-polaris")]);
    const { verdict, comment, next, stderr } = await report("--polaris-pr", "2", "--deploy-polaris", "--submit");
    expect(verdict, stderr).toMatchObject({ result: "fail", differences: [{ task: "ocean/column/vmix_stable" }] });
    expect(comment).toContain(
      `as \`${world.git("polaris", "rev-parse", "--short=10", "pull/2/merge")}\`, against \`main\``,
    );
    expect(comment).toContain("This pull request is the cause");
    expect(next).toBe("omega-pipeline make post:aurora --polaris-pr 2 --post");
    expect(world.git("fork", "for-each-ref")).toBe("");
  });

  test("is posted to Polaris, and shares nothing with Omega's of the same number", async () => {
    expect((await world.make(["post", "--polaris-pr", "2"])).status).toBe(3);
    const { targets } = await world.make(["post", "--polaris-pr", "2", "--post"]);
    expect(targets["post:aurora"]!.value.url).toContain("/polaris/pull/2#");
    expect(existsSync(world.path("github/comments/2"))).toBe(false);
    const own = await status("--polaris-pr", "2");
    expect([own["polaris-pr"], own.rows[0].result, own.rows[0].shown]).toEqual([2, "fail", true]);
    expect((await status("--pr", "2")).rows[0].result).toBe("untested");
    const omega = await world.run(["make", "publish", "--pr", "2"]);
    expect([omega.status, omega.text.includes("of Polaris")]).toEqual([3, false]);
    const { path } = (await report("--polaris-pr", "2")).value;
    expect((await world.run(["make", "post", "--pr", "2", "--file", path, "--post"])).text).toContain(
      "Name that with --polaris-pr",
    );
    expect((await world.run(["make", "post", "--post"])).status).toBe(2);
    expect((await world.run(["make", "report", "--pr", "2", "--polaris-pr", "2"])).status).toBe(2);
    expect((await world.run(["cancel", "--polaris-pr", "2"])).status).toBe(0);
    expect((await world.run(["clean"])).text).not.toMatch(/unrecogni.*polaris_pr2|polaris_pr2.*no open pull/);
  });

  test("starts afresh with a new head, though Omega's commit is the same", async () => {
    world.commit("polaris", "refs/pull/2/head", {
      "polaris/tasks/ocean/column/vmix_stable.yml": (text) => text.replace("0.21", "0.2"),
    });
    const { verdict, comment, stderr } = await report(
      "--polaris-pr",
      "2",
      "--rerun",
      "pin",
      "--deploy-polaris",
      "--submit",
    );
    expect(verdict?.result, stderr).toBe("pass");
    expect(comment).not.toMatch(/earlier|of Polaris/);
  });

  test("that moves Omega's pin is tested with that pin", async () => {
    const { verdict, comment, targets, stderr } = await report("--polaris-pr", "1", "--deploy-polaris", "--submit");
    expect(verdict?.result, stderr).toBe("pass");
    expect(targets[`suite:${row}`]!.value).toMatchObject({
      omega: world.git("Omega", "rev-parse", "develop"),
      baseline: { omega: world.pinned(), polaris: world.git("polaris", "rev-parse", "main") },
    });
    expect(comment).toContain("This pull request moves Omega from");
  });
});
