import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { made, until, writeFiles } from "../support/command.ts";
import { halfAddedWorktree } from "../support/git.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const row = "chrysalis/intel";
const read = (...path: string[]) => readFileSync(join(...path), "utf8");

// The cases of each group follow one another in one world.
describe("baselines that others made", () => {
  let world: Sandbox;
  let byHand: ReturnType<Sandbox["byHand"]>;
  const baselineWork = () => world.activity(row).filter((line) => line.includes("/baselines/"));
  beforeAll(async () => {
    world = await sandbox();
    byHand = world.byHand(row);
  });

  /** A copy of the matching run under the search root, with one file changed. */
  function lookalike(name: string, file = "provenance", change = (text: string) => text) {
    const dir = world.on(row, "earlier", name);
    const files = ["provenance", "omega_pr_results.json"].map((each) => [each, read(byHand.work, each)]);
    writeFiles(dir, { ...Object.fromEntries(files), "omega_pr.pickle": "", [file]: change(read(byHand.work, file)) });
    return dir;
  }

  test("a matching run and its build are adopted, and each near miss is explained", async () => {
    const debug = lookalike("debug", "provenance", (text) => text.replace("type: Release", "type: Debug"));
    const failed = lookalike("a/b/failed", "omega_pr_results.json", (text) =>
      text.replace(/"failed": ?0/, '"failed": 1'),
    );
    // These are newer matches, but out of the search's reach or left by an attempt of ours that failed.
    const passedOver = ["a/b/c/too-deep", ".hidden", "../linked", "stamped"].map((name) => lookalike(name));
    symlinkSync(passedOver[2]!, world.on(row, "earlier/link"));
    writeFiles(passedOver[3]!, { ".omega-pipeline-stamp": "" });

    const run = await world.make(["report:chrysalis", "--pr", "1", "--push", "--submit"]);
    expect(run.states, run.stderr).toMatchObject({
      [`baseline:${row}`]: "adopted",
      [`baseline-build:${row}`]: "adopted",
    });
    expect(baselineWork()).toEqual([]);
    expect(run.stderr).toContain(`${debug}: its build type is Debug, not Release.`);
    expect(run.stderr).toContain(`${failed}: 1 of its tasks failed.`);
    const { path, marker } = run.targets["report:chrysalis"]!.value;
    expect(marker.rows).toEqual([{ row, status: "complete", result: "pass", new_warnings: 0 }]);
    expect(read(path)).toContain(`Baseline workdir: \`${byHand.work}\``);
  });

  test("if it is purged before use, a new one is built; a build whose make failed does not serve", async () => {
    const broken = world.on(row, "earlier/broken");
    cpSync(byHand.build, broken, { recursive: true });
    writeFileSync(join(broken, "build_omega.log"), "make: *** [Makefile:91: all] Error 2\n", { flag: "a" });
    rmSync(dirname(byHand.work), { recursive: true });
    world.hook(row, 'case "$1 $2" in task*/baselines/*/cosine_bell) exit 1 ;; esac');

    const run = await world.make(["report:chrysalis", "--pr", "1", "--submit"]);
    expect(run.states, run.stderr).toMatchObject({
      [`baseline:${row}`]: "built",
      [`baseline-build:${row}`]: "built",
    });
    expect(run.stderr).toContain(`${broken}: its log shows that make failed.`);
    const report = read(run.targets["report:chrysalis"]!.value.path);
    expect(report).toContain("Inconclusive: only 3 of 4 tasks were compared");
    expect(report).toMatch(/cosine_bell` \| not compared: it failed in the baseline/);
  });

  test("a baseline in which a task failed serves only the pull request that ran it", async () => {
    world.hook(row, null);
    const [own, other] = [
      await world.make([`baseline:${row}`, "--pr", "1"]),
      await world.make([`baseline:${row}`, "--pr", "2", "--push"]),
    ];
    expect([own, other].map(({ states }) => states[`baseline:${row}`])).toEqual(["cached", "withheld"]);
  });

  test("a baseline that Polaris's utility has queued is waited for", async () => {
    const { work } = world.byHand(row, { ref: "develop", dir: world.on(row, "work/baselines/theirs"), submit: false });
    world.hook(row, `[ "$1" != suite ] || until [ -e ~/go ]; do sleep 0.05; done`);
    const submit = "bash ~/work/.omega-pipeline/queue/submit.sh --token theirs job_script.omega_pr.sh";
    const job = /\d+$/m.exec(world.shell("chrysalis", `cd ${work}; ${submit}`).stdout)![0];
    writeFileSync(join(work, "job_id"), `${job}\n`);
    const another = ["--pr", "3", "--baseline", "develop", "--reason", "#90 changed results", "--push", "--json"];
    const { seen, ended } = world.start(["make", "--verbose", `baseline:${row}`, ...another]);
    await until(() => seen.stderr.includes(`job ${job} is`)).finally(() => writeFileSync(world.on(row, "go"), ""));
    expect(made(await ended).targets[`baseline:${row}`]).toMatchObject({ state: "adopted", value: { dir: work, job } });
  });
});

describe("a machine's checkout and trees", () => {
  let world: Sandbox;
  let tree: string;
  beforeAll(async () => {
    world = await sandbox();
    tree = world.on(row, "work/omega", world.pinned().slice(0, 12));
  });

  test("each fault of a checkout is named, with its cure", async () => {
    const [aurora, frontier] = [world.on("aurora", "polaris"), world.on("frontier", "polaris")];
    const tracked = world.git(frontier, "ls-files", "deploy.py");
    writeFileSync(join(frontier, tracked), "# edited\n", { flag: "a" });
    rmSync(world.loadScript("pm-gpu/gnugpu"));
    cpSync(world.loadScript("aurora/intel"), world.loadScript("pm-cpu/gnu"));
    const former = world.loadScript("aurora/intelgpu");
    writeFileSync(
      former.replace("_intelgpu_", "_oneapi-ifxgpu_"),
      read(former).replaceAll("intelgpu", "oneapi-ifxgpu"),
    );
    rmSync(former);

    const { targets } = await world.make(["checkout"]);
    expect(targets["checkout:frontier/craygnu"]!.reason).toContain("has uncommitted changes");
    expect(targets["checkout:pm-gpu/gnugpu"]!.reason).toContain("./deploy.py --machine pm-gpu --compiler gnugpu");
    expect(targets["checkout:pm-cpu/gnu"]!.reason).toContain("is for aurora, intel, mpich");
    expect(targets["checkout:aurora/intelgpu"]!.value.baseline.compiler).toBe("oneapi-ifxgpu");

    world.git(aurora, "update-index", "--cacheinfo", `160000,${"1".repeat(40)},e3sm_submodules/Omega`);
    world.git(aurora, "commit", "-m", "Pin another Omega");
    const again = await world.make(["checkout:aurora/intel", "--rerun", "checkout"]);
    expect(again.targets["checkout:aurora/intel"]!.reason).toContain("pins Omega 1111111111");
  });

  test("a tree waits for the lock of Polaris's utility, and then finishes what that left", async () => {
    world.git(world.on(row, "Omega"), "worktree", "add", "--detach", tree, world.pinned());
    mkdirSync(`${tree}.lock`);
    const making = world.make(["baseline-worktree:chrysalis"]);
    await until(() => world.shell("chrysalis", "grep -rq 'Waiting for /' ~/work").status === 0);
    expect(existsSync(`${tree}.ready`)).toBe(false);
    rmSync(`${tree}.lock`, { recursive: true });
    expect((await making).status).toBe(0);
    expect(read(`${tree}.ready`)).toBe(`${world.pinned()}\n`);
    expect(world.git(tree, "submodule", "status", "cime", "externals")).not.toMatch(/^-/m);
  });

  test("a purged tree is made again, in spite of the lock of a killed run", async () => {
    rmSync(tree, { recursive: true });
    writeFileSync(`${tree}.lock`, "omega-pipeline\n");
    expect((await world.make(["baseline-worktree:chrysalis"])).status).toBe(0);
    expect([world.git(tree, "rev-parse", "HEAD"), existsSync(`${tree}.lock`)]).toEqual([world.pinned(), false]);
  });

  test("a tree's fetch waits out a worktree that another command is adding", async () => {
    const head = world.commit("Omega", "refs/pull/6/head", { "NEWS.md": "More.\n" }, { from: "develop" });
    const added = halfAddedWorktree(world.on(row, "Omega/.git"));
    const making = world.make(["worktree:chrysalis", "--pr", "6", "--push"]);
    await until(() => readdirSync(world.on(row, "work/omega")).some((name) => name.endsWith(".lock")));
    setTimeout(added, 1500);
    const run = await making;
    expect(run.status, run.stderr).toBe(0);
    expect(world.git(run.targets["worktree:chrysalis"]!.value.dir, "rev-parse", "HEAD^2")).toBe(head);
  });

  test("a commit that drops a submodule gets a tree without it", async () => {
    const head = world.commit("Omega", "refs/pull/5/head", { cime: null }, { from: "develop" });
    expect(world.git("Omega", "ls-tree", head, "cime")).toBe("");
    const run = await world.make(["worktree:chrysalis", "--pr", "5", "--push"]);
    expect(run.status, run.stderr).toBe(0);
    expect(existsSync(join(run.targets["worktree:chrysalis"]!.value.dir, "cime"))).toBe(false);
  });

  test("a baseline with a Polaris commit of its own runs from polaris_main, which must lack the other", async () => {
    const needed = world.commit("polaris", "refs/heads/needed", { "NEWS.md": "More.\n" }, { from: "main" });
    const deploy = "./deploy.py --machine chrysalis --compiler intel";
    const prepared = world.shell("chrysalis", `git clone . ~/main; git pull origin needed; cd ~/main; ${deploy}`);
    expect(prepared.status, prepared.text).toBe(0);
    const args = [`checkout:${row}`, "--pr", "2", "--polaris-ref", needed, "--baseline-polaris-ref", "main", "--push"];
    const checkout = async () => (await world.make(args)).targets[`checkout:${row}`]!;
    expect((await checkout()).reason).toContain("which the baseline must run without");
    const settings = world.on(row, ".config/polaris_pr_test.cfg");
    writeFileSync(settings, read(settings).replace("polaris_main = ~/polaris", "polaris_main = ~/main"));
    expect((await checkout()).value).toMatchObject({
      test: { commit: needed },
      baseline: { dir: world.on(row, "main"), commit: world.git("polaris", "rev-parse", "main") },
    });
  });

  test("the plan has the template's seven rows on four sites, or those that --rows names", async () => {
    const plan = async (...args: string[]) => (await world.make(["plan", ...args])).targets.plan!.value;
    const all = await plan();
    expect(all["manifest-rows"]).toHaveLength(7);
    expect(all.sites.map(({ id }: any) => id)).toEqual(["aurora", "chrysalis", "frontier", "pm-cpu"]);
    expect(all.rows[1].queue).toEqual({ queue: "capacity", walltime: "01:00:00", chain: "aurora/intelgpu" });
    expect((await plan("--pr", "1", "--rows", "PM-GPU/gnugpu"))["manifest-rows"]).toEqual([
      { machine: "pm-gpu", compiler: "gnugpu", mpi: "mpich", template: "pm-gpu, gnugpu, mpich" },
    ]);
    const misspelt = await world.run(["make", "plan", "--rows", "aurora/intl"]);
    expect([misspelt.status, misspelt.stderr]).toEqual([2, expect.stringContaining("Did you mean aurora/intel?")]);
    expect((await world.run(["make", "report", "--pr", "", "--rows", ""])).stderr).toContain("Name it with --pr");
  });
});

describe("what changes behind a run's back", () => {
  let world: Sandbox;
  const make = (...args: string[]) => world.make(["report:chrysalis", "--pr", "2", "--push", ...args]);
  beforeAll(async () => {
    world = await sandbox();
  });

  test("an adopted build that is rebuilt from other code is not the baseline", async () => {
    const { build } = world.byHand(row, { submit: false });
    expect((await make()).states[`baseline-build:${row}`]).toBe("adopted");
    const run = (await make()).targets[`build:${row}`]!.value.dir;
    cpSync(join(run, "src/omega.exe"), join(build, "src/omega.exe"));
    cpSync(join(run, "omega_source.txt"), join(build, "omega_source.txt"));
    const { targets, stderr } = await make("--submit");
    expect(targets["report:chrysalis"]!.value?.marker.rows[0].result, stderr).toBe("fail");
  });

  test("a baseline whose outputs were purged is made again", async () => {
    world.shell("chrysalis", "find ~/work/baselines -name '*.nc' -delete");
    expect((await make("--submit")).targets[`baseline:${row}`]).toMatchObject({
      state: "built",
      reason: expect.stringContaining(".nc is missing"),
    });
  });

  test("a suite is not believed if the checkout moved while its job ran", async () => {
    world.hook(row, 'case $1 in suite) git -C ~/polaris commit -q --allow-empty -m "Move on" ;; esac');
    const { targets } = await make("--submit", "--rerun", "suite");
    expect(targets[`suite:${row}`]!.reason).toContain("while the job ran");
    expect(targets["report:chrysalis"]!.state).toBe("failed");
  });
});
