import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const fork = "https://github.com/requester/E3SM.git";

/** Arguments under which the command uses a machine's clone and `work_base`, and has no fork of its own. */
function withCloneOf(world: Sandbox, machine: string) {
  const file = world.path(`${machine}.cfg`);
  const [work, clone] = [world.on(machine, "work"), world.on(machine, "Omega")];
  writeFileSync(file, `[polaris_pr_test]\nwork_base = ${work}\nomega_repo = ${clone}\n`);
  return ["--config", file];
}

test.concurrent("a pin is pushed only when allowed, holds while GitHub moves, and is replaced only by force", async () => {
  const world = await sandbox();
  const onFork = () => world.git("fork", "for-each-ref", "--format=%(objectname) -> %(refname)");
  const [head, base] = world.git("Omega", "rev-parse", "pull/2/head", "develop").split("\n") as [string, string];
  const branch = `omega-pr-test/2-${head.slice(0, 7)}`;

  const asked = await world.make(["publish", "--pr", "2", "--notes", "`true` $(true)"]);
  expect([asked.status, asked.states.publish, onFork()]).toEqual([3, "withheld", ""]);
  const pin = asked.targets.pin!.value;
  expect(pin).toMatchObject({ pr_head: head, base_head: base, baseline: { commit: world.pinned() } });

  const pushed = await world.make(["publish", "--push"]);
  const published = pushed.targets.publish!.value;
  expect(published).toMatchObject({ fork, branch, manifest: { requester: "requester", notes: "`true` $(true)" } });
  expect(parse(world.git("fork", "show", `${branch}:omega_pr_test.yaml`))).toEqual(published.manifest);
  expect(world.git("fork", "rev-parse", `${branch}^`, `${branch}^^@`, `${branch}-baseline`).split("\n")).toEqual([
    pin.test_commit,
    base,
    head,
    world.pinned(),
  ]);
  for (const line of ["push to git@github.com:requester/E3SM.git", ...onFork().split("\n")]) {
    expect(asked.stderr).toContain(line);
  }
  expect(pushed.stderr).toContain(`omega-pipeline make report --fork ${fork} --branch ${branch}`);

  const first = onFork();
  const develop = world.commit("Omega", "refs/heads/develop", { "later.txt": "Later\n" });
  world.commit("polaris", "refs/heads/main", { "later.txt": "Later\n" });
  const moved = world.commit("Omega", "refs/pull/2/head", { "more.txt": "More\n" });
  const held = await world.make(["publish"]);
  expect([held.status, held.states.pin, held.targets.publish!.value]).toEqual([0, "cached", published]);
  expect(held.stderr).toContain(`has moved from ${head.slice(0, 10)} to ${moved.slice(0, 10)}`);

  world.git("Omega", "update-ref", "refs/pull/2/head", head);
  const again = await world.make(["publish", "--rerun", "pin", "--push"]);
  expect([again.status, again.states["polaris-pin"], onFork()]).toEqual([1, "cached", first]);
  expect(again.targets.publish!.reason).toMatch(/differs in base_head.* --force --push/);

  const forced = await world.make(["publish", "--force", "--push"]);
  const { manifest } = forced.targets.publish!.value;
  expect(manifest).toMatchObject({ base_head: develop, polaris_commit: pin.polaris_commit });
  expect(world.git("fork", "rev-parse", `${branch}^`)).toBe(manifest.test_commit);
  expect(manifest.test_commit).not.toBe(pin.test_commit);
});

test.concurrent("another clone makes the same commit, and the Python utility's branch is taken as it is", async () => {
  const world = await sandbox();
  const onFrontier = withCloneOf(world, "frontier");
  const ours = (await world.make(["pin", "--pr", "1"])).targets.pin!.value;
  const there = await world.make(["pin", "--pr", "1", "--rerun", "pin", ...onFrontier]);
  expect(there.targets.pin!.value).toEqual(ours);

  const clone = world.on("frontier", "Omega");
  const branch = `omega-pr-test/1-${ours.pr_head.slice(0, 7)}`;
  world.git(clone, "checkout", "--detach", ours.base_head);
  world.git(clone, "merge", "--no-ff", ours.pr_head);
  const merge = world.git(clone, "rev-parse", "HEAD");
  world.git(clone, "push", fork, `HEAD:refs/heads/${branch}`, `${world.pinned()}:refs/heads/${branch}-baseline`);
  world.commit("fork", `refs/heads/${branch}`, {
    "omega_pr_test.yaml": `schema_version: 1
requester: requester
pull_request: 1
pr_head: ${ours.pr_head}
base_branch: develop
base_head: ${ours.base_head}
test_commit: ${merge}
baseline:
  commit: ${world.pinned()}
  source: polaris-submodule
  reason:
  polaris_commit: ${ours.polaris_commit}
polaris_commit: ${ours.polaris_commit}
extra_merges: []
rows:
- machine: chrysalis
  compiler: intel
  mpi: openmpi
  template: chrysalis, intel, openmpi
notes: A note with a
  tpyo
`,
  });

  const taken = await world.make(["publish", "--rows", "chrysalis/intel", "--notes", "No typo"]);
  expect([taken.status, taken.states.pin]).toEqual([0, "cached"]);
  expect(taken.targets.publish!.value.manifest).toMatchObject({ test_commit: merge, notes: "A note with a tpyo" });
  expect(taken.stderr).toContain('notes: "A note with a tpyo" on the fork, "No typo" here');

  const published = (await world.make(["publish", "--force", "--push"])).targets.publish!.value;
  expect(published.manifest).toMatchObject({ test_commit: merge, notes: "No typo" });

  const onAurora = withCloneOf(world, "aurora");
  const handoff = ["--fork", "git@github.com:requester/E3SM.git", "--branch", branch, "--rows", "", "--notes", ""];
  const tester = await world.make(["publish", ...handoff, ...onAurora]);
  expect(tester.targets.publish!.value).toEqual(published);
  expect(tester.targets.pin!.value).toEqual({ ...ours, test_commit: merge, manifest: published.manifest });

  world.git("fork", "update-ref", `refs/heads/${branch}-baseline`, merge);
  const spoilt = await world.make(["publish", ...onAurora]);
  expect([spoilt.status, spoilt.states.publish]).toEqual([1, "blocked"]);
  expect(spoilt.stderr).toContain("-baseline is not at baseline.commit");
});

test.concurrent("pinning stops at a conflict or a missing reason, and is skipped with no pull request", async () => {
  const world = await sandbox();
  const none = await world.make(["polaris-pin", "publish"]);
  expect(none.states).toMatchObject({ "polaris-pin": "built", publish: "skipped" });

  const conflict = await world.make(["publish", "--pr", "4", "--push"]);
  expect([conflict.status, conflict.states.pin, world.git("fork", "for-each-ref")]).toEqual([1, "failed", ""]);
  expect(conflict.targets.pin!.reason).toMatch(/conflicts with develop .*index\.md.*Driver\.cpp.* --test-ref/);

  const unexplained = await world.run(["make", "pin", "--pr", "1", "--baseline", "develop"]);
  expect([unexplained.status, unexplained.stderr]).toEqual([2, expect.stringContaining("needs --reason")]);

  await world.make(["pin", "--pr", "1", "--baseline", "develop", "--reason", "A guess"]);
  const corrected = await world.make(["publish", "--reason", "Evidence"]);
  expect([corrected.status, corrected.states.pin]).toEqual([3, "cached"]);
  expect(corrected.stderr).toContain(`${world.git("Omega", "rev-parse", "develop")} (develop)`);
  expect(corrected.stderr).toMatch(/reason +"Evidence"/);
});
