import { cpSync, existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { until } from "../support/command.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const row = "chrysalis/intel";
const script = "load_polaris_chrysalis_intel_openmpi.sh";
const deploy = "./deploy.py --machine chrysalis --compiler intel";
const read = (...path: string[]) => readFileSync(join(...path), "utf8");

// The cases of each group follow one another in one world.
describe("naming checkouts", () => {
  let world: Sandbox;
  let needed: string;
  const checkout = async (...args: string[]) =>
    (await world.make([`checkout:${row}`, "--pr", "1", "--push", ...args])).targets[`checkout:${row}`]!;
  beforeAll(async () => {
    world = await sandbox();
    needed = world.commit("polaris", "refs/pull/7/head", { "NEWS.md": "More.\n" }, { from: "main" });
    const made = world.shell(
      "chrysalis",
      "git clone . ~/next; cd ~/next; git pull ~/../../github/polaris.git pull/7/head",
    );
    expect(made.status, made.text).toBe(0);
  });

  test("the checkout must exist, contain the pinned commit and own its load script", async () => {
    const lacking = await checkout("--polaris-ref", "pull/7/head", "--baseline-polaris-ref", "main");
    expect(lacking.reason).toMatch(/does not contain the pinned commit .*--polaris-dir.*--deploy-polaris/s);
    const absent = await checkout("--polaris-dir", "chrysalis=~/nowhere", "--deploy-polaris");
    expect(absent.reason).toMatch(/nowhere on chrysalis is not a Polaris checkout.*correct --polaris-dir/);
    cpSync(world.loadScript(row), world.on(row, "next", script));
    const borrowed = await checkout("--polaris-dir", "chrysalis=~/next");
    expect(borrowed.reason).toContain(`belongs to the checkout ${world.on(row, "polaris")}. Deploy again in`);
    world.shell("chrysalis", `cd ~/next; ${deploy}`);
  });

  test("the second checkout must be named and clean, unless the row has no baseline", async () => {
    const settings = world.on(row, ".config/polaris_pr_test.cfg");
    writeFileSync(settings, read(settings).replace(/^polaris_main.*/m, ""));
    expect((await checkout()).reason).toMatch(/needs a Polaris checkout of its own.*polaris_main/);
    const without = await checkout("--no-baseline", `${row}=It is too old`);
    expect(without.value).toMatchObject({ test: { dir: world.on(row, "next"), commit: needed }, baseline: null });

    writeFileSync(world.on(row, "polaris/README.md"), "Edited\n");
    const dirty = await checkout("--no-baseline", "", "--baseline-load-script", `${row}=~/polaris/${script}`);
    expect(dirty.reason).toContain(`${world.on(row, "polaris")} has uncommitted changes`);
    world.git(world.on(row, "polaris"), "checkout", "README.md");
  });

  test("a baseline's load script must be the row's, by its present or former name", async () => {
    const using = (path: string) => checkout("--baseline-load-script", `${row}=${path}`);
    expect((await using("~/.bashrc")).reason).toContain("is not a load script of Polaris");
    expect((await using(world.loadScript("aurora/intel"))).reason).toContain("is for aurora, intel, mpich, not for");
    expect((await using(`~/polaris/${script}`)).value.baseline).toMatchObject({
      dir: world.on(row, "polaris"),
      commit: world.git("polaris", "rev-parse", "main"),
    });

    const former = world.on("aurora", "former.sh");
    writeFileSync(former, read(world.loadScript("aurora/intel")).replaceAll("intel", "oneapi-ifx"));
    const args = ["checkout:aurora/intel", "--pr", "", "--baseline-load-script", "aurora=~/former.sh"];
    expect((await world.make(args)).targets["checkout:aurora/intel"]!.value).toMatchObject({
      test: { compiler: "intel" },
      baseline: { compiler: "oneapi-ifx", script: former },
    });
  });

  test("a row outside the table takes its MPI library from Polaris", async () => {
    const { targets } = await world.make(["checkout", "--rows", "chrysalis/gnu"]);
    expect(targets.plan!.value["manifest-rows"]).toEqual([
      { machine: "chrysalis", compiler: "gnu", mpi: "openmpi", template: null },
    ]);
    expect(targets["checkout:chrysalis/gnu"]!.reason).toContain("has no load script for chrysalis, gnu and openmpi");
    const unsupported = await world.run(["make", "plan", "--rows", "chrysalis/nag"]);
    expect([unsupported.status, unsupported.stderr]).toEqual([2, expect.stringContaining("no MPI library")]);
  });
});

describe("baselines ahead of time, on checkouts of our own", () => {
  let world: Sandbox;
  const night = (...args: string[]) => world.make([`baseline:${row}`, "--pr", "", "--submit", ...args]);
  const usersFiles = () => world.shell("chrysalis", "find . -type f -exec cksum {} + | sort").stdout;
  const deployments = () => world.activity(row).filter((line) => line.startsWith("deploy "));
  beforeAll(async () => {
    world = await sandbox();
  });

  test("each night follows main; a deployment outlives its command and leaves the user's checkout alone", async () => {
    const before = usersFiles();
    expect((await night()).states[`baseline:${row}`]).toBe("built");
    const main = world.commit("polaris", "refs/heads/main", { "NEWS.md": "More.\n" });

    world.hook(row, '[ "$1" != deploy ] || { echo "No solution"; exit 1; }');
    const failed = await night("--deploy-polaris");
    expect(failed.targets[`checkout:${row}`]!.reason).toContain("Could not deploy Polaris");

    world.hook(row, '[ "$1" != deploy ] || until [ -e ~/go ]; do sleep 0.05; done');
    const { child, ended } = world.start(["make", `checkout:${row}`, "--deploy-polaris"]);
    await until(() => deployments().length === 2).finally(() => child.kill("SIGINT"));
    await ended;
    writeFileSync(world.on(row, "go"), "");
    const next = await night();
    expect(next.states, next.stderr).toMatchObject({
      [`baseline-build:${row}`]: "adopted",
      [`baseline:${row}`]: "built",
    });
    const dir = world.on(row, "work/polaris", `${main.slice(0, 12)}-chrysalis_intel`);
    expect(next.targets[`checkout:${row}`]!.value.baseline).toMatchObject({ dir, commit: main });
    expect(usersFiles()).toBe(before);
  });

  test("the next pull request finds both without the flag", async () => {
    const run = await world.make([`baseline:${row}`, "--pr", "1", "--push"]);
    expect([run.status, run.states[`baseline:${row}`], deployments().length], run.stderr).toEqual([0, "cached", 2]);
  });

  test("doctor credits the deployment when the user's checkout cannot serve", async () => {
    const aside = `${world.loadScript(row)}.aside`;
    renameSync(world.loadScript(row), aside);
    const { status, stdout } = await world.run(["doctor", "--json"]);
    renameSync(aside, aside.replace(/\.aside$/, ""));
    expect([status, JSON.parse(stdout).checks.find(({ check }: any) => check === row)]).toMatchObject([
      0,
      { state: "note", text: expect.stringContaining(`${deployments()[0]!.slice("deploy ".length)} serves`) },
    ]);
  });

  test("a purged deployment is noticed, and an older commit is deployed under the compiler's former name", async () => {
    rmSync(deployments()[0]!.slice("deploy ".length), { recursive: true });
    const purged = await world.make([`checkout:${row}`]);
    expect(purged.targets[`checkout:${row}`]!.reason).toContain("With --deploy-polaris");

    const renamed = (text: string) => text.replaceAll("mpi_intel", "mpi_oneapi_ifx");
    world.commit("polaris", "refs/heads/old", { "polaris/machines/aurora.cfg": renamed }, { from: "main" });
    const run = await world.make(["checkout:aurora", "--pr", "", "--polaris-ref", "old", "--deploy-polaris"]);
    const [cpu, gpu] = ["intel", "intelgpu"].map((name) => run.targets[`checkout:aurora/${name}`]!.value?.test);
    expect([cpu, gpu], run.stderr).toMatchObject([{ compiler: "oneapi-ifx" }, { compiler: "oneapi-ifxgpu" }]);
  });

  test("a row builds while the machine's other row is being deployed", async () => {
    world.hook(
      "frontier",
      `count() { grep -c "^$1 " ~/activity.log; }
      await() { until [ "$(count "$1")" -ge "$2" ] || ((SECONDS > 60)); do sleep 0.1; done; }
      [ "$1 $(count deploy)" != "deploy 2" ] || { touch ~/deploying; await build 1; }`,
    );
    await world.make(["checkout:frontier/craygnu", "--deploy-polaris"]);
    const second = world.make(["checkout:frontier/craygnu-mphipcc", "--deploy-polaris"]);
    await until(() => existsSync(world.on("frontier", "deploying")));
    const first = await world.make(["baseline-build:frontier/craygnu"]);
    expect([first.status, (await second).status], first.stderr).toEqual([0, 0]);
  });
});

describe("baselines beside Polaris's utility", () => {
  let world: Sandbox;
  let theirs: ReturnType<Sandbox["byHand"]>;
  const make = (...args: string[]) => world.make([`baseline:${row}`, ...args]);
  const homeOf = (omega: string) => {
    const polaris = world.git("polaris", "rev-parse", "main");
    return world.on(row, `work/baselines/chrysalis_intel_polaris-${polaris.slice(0, 7)}_omega-${omega.slice(0, 7)}`);
  };
  beforeAll(async () => {
    world = await sandbox();
    theirs = world.byHand(row, { dir: homeOf(world.pinned()), submit: false });
  });

  test("one that was never submitted, or whose job died, gets its cure", async () => {
    const cures = `\n  cd ${theirs.work} && sbatch --parsable job_script.omega_pr.sh >job_id\n  rm -r ${theirs.work}`;
    const reason = async () => (await make("--submit")).targets[`baseline:${row}`]!.reason;
    expect(await reason()).toMatch(new RegExp(`was never submitted.*${cures}`));
    writeFileSync(join(theirs.work, "job_id"), "4242\n");
    expect(await reason()).toMatch(new RegExp(`left unfinished by job 4242.*${cures}`));
    world.job(row, theirs.work);
    expect((await make()).states[`baseline:${row}`]).toBe("adopted");
  });

  test("--baseline-dir wins over a cached baseline, and nothing is built in place of one that fails a test", async () => {
    const chosen = world.on(row, ".elsewhere/omega_pr");
    cpSync(theirs.work, chosen, { recursive: true, verbatimSymlinks: true });
    const provenance = read(chosen, "provenance");
    writeFileSync(join(chosen, "provenance"), provenance.replace("type: Release", "type: Debug"));
    const begun = world.activity(row);
    const refused = await make(
      "baseline-build:chrysalis",
      "--baseline-dir",
      `${row}=~/.elsewhere/omega_pr`,
      "--submit",
    );
    expect(refused.targets[`baseline:${row}`]!.reason).toContain("cannot be the baseline: its build type is Debug");
    writeFileSync(join(chosen, "provenance"), provenance);
    expect((await make()).targets[`baseline:${row}`]).toMatchObject({ state: "adopted", value: { dir: chosen } });
    expect(world.activity(row)).toEqual(begun);
  });

  test("a merge into the default baseline goes through to the report, in files that the utility would take", async () => {
    const fix = world.commit("Omega", "refs/pull/9/head", { "fix.txt": "A fix\n" }, { from: "pinned" });
    const run = await world.make(["report:chrysalis", "--pr", "1", "--baseline-merge-pr", "9", "--push", "--submit"]);
    expect(run.status, run.stderr).toBe(0);
    const { path, marker } = run.targets["report:chrysalis"]!.value;
    expect(world.git("fork", "rev-parse", `${marker.baseline}^@`).split("\n")).toEqual([world.pinned(), fix]);
    expect([marker.rows[0].result, read(path)]).toEqual(["pass", expect.stringContaining("#9")]);

    const [work, build] = ["omega_pr", "build"].map((name) => join(homeOf(marker.baseline), name)) as [string, string];
    expect(existsSync(join(work, "omega_pr.pickle"))).toBe(true);
    expect(read(work, "job_id")).toMatch(/^\d+\n$/);
    const provenance = read(work, "provenance");
    expect(provenance).toContain(`\ncomponent git hash: ${marker.baseline}\n`);
    expect(provenance).toContain(`\nbuild directory: ${build}\n`);
    expect(provenance).toMatch(/^command: \S+ suite -c ocean -t omega_pr --model omega --branch \S+ -p \S+ -w \S+$/m);
    expect(read(build, "omega_source.txt")).toContain("clean_build: true");
  });
});
