import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { command, type Made } from "../support/command.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const reported = (made: Made, machine: string) => made.targets[`report:${machine}`]!.value ?? expect.fail(made.stderr);
const reportOf = (made: Made, machine: string) => readFileSync(reported(made, machine).path, "utf8");
const resultsOf = (made: Made, machine: string) => reported(made, machine).marker.rows.map((row: any) => row.result);

/** What Polaris begins on a machine during a command, as sorted `ACTION` or `ACTION baseline`. */
async function watching(world: Sandbox, machine: string, args: string[]) {
  const before = world.activity(machine).length;
  const made = await world.make([`report:${machine}`, ...args]);
  const begun = world.activity(machine).slice(before);
  return {
    ...made,
    begun: begun.map((line) => line.split(" ")[0] + (/\/baselines\//.test(line) ? " baseline" : "")).sort(),
  };
}

// The cases of each group follow one another in one world.
describe("pull request 2 on Aurora's two rows", () => {
  let world: Sandbox;
  const make = (...args: string[]) => watching(world, "aurora", args);
  beforeAll(async () => {
    world = await sandbox();
  });

  test("without flags it prints the push, and nothing else happens", async () => {
    const made = await make("--pr", "2");
    expect(made.status).toBe(3);
    expect(made.text).toContain("refs/heads/omega-pr-test/2-");
    expect(world.git("fork", "for-each-ref")).toBe("");
    expect(made.begun).toEqual([]);
    expect(existsSync(world.on("aurora", "work/omega"))).toBe(false);
  });

  test("with --push it builds, and prints the submit commands", async () => {
    const made = await make("--pr", "2", "--push");
    expect(made.status).toBe(3);
    expect(made.begun.filter((action) => action.startsWith("build"))).toHaveLength(4);
    expect(made.begun.filter((action) => /^(suite|ctest$)/.test(action))).toEqual([]);
    for (const compiler of ["intel", "intelgpu"]) {
      const action = (name: string) => made.targets[`${name}:aurora/${compiler}`]!.reason;
      expect(action("baseline")).toContain("job_script.omega_pr.sh");
      expect(action("suite")).toContain("job_script.omega_pr.sh");
      expect(action("ctest")).toContain(`job_build_and_ctest_omega_aurora_${compiler}.sh`);
    }
  });

  test("with --submit it reports the differences and the new warning", async () => {
    const made = await make("--pr", "2", "--submit");
    expect(made.status, made.stderr).toBe(0);
    expect(made.begun.filter((action) => action.startsWith("build"))).toEqual([]);
    expect(resultsOf(made, "aurora")).toEqual(["fail", "fail"]);
    expect(made.stderr).toMatch(
      /FAIL on 2 of 2 rows tested. Answers change in 2 of 4 tasks, by up to \d\.\de-3 \(relative \d\.\de-4\)\.\n/,
    );
    expect(made.stderr.slice(made.stderr.indexOf("Omega#2 at")).split("\n").length).toBeLessThanOrEqual(20);
    expect(made.next).toBe("omega-pipeline make control:aurora/intel report:aurora --pr 2 --submit");
    const report = reportOf(made, "aurora");
    expect(report).toMatch(
      /\| aurora, intelgpu, mpich \| ❌ fail \| (\d+) of \1 passed \| 2 identical, \*\*2 differ\*\* \| 2 of 2 passed \| 1 \|/,
    );
    expect(report).toMatch(/^\* components\/omega\/\S*Tendencies.cpp: /m);
    const row = dirname(made.targets["build:aurora/intel"]!.value.dir);
    for (const summary of ["omega_pr/omega_pr_output_for_pr.md", "build/ctest_output_for_pr.md"]) {
      expect(report).toContain(readFileSync(join(row, summary), "utf8").trim());
    }
    const { dir, job } = made.targets["baseline:aurora/intel"]!.value;
    expect(dir).toMatch(/work\/baselines\/aurora_intel_polaris-\w{7}_omega-\w{7}\/omega_pr$/);
    expect(readFileSync(join(dir, "job_id"), "utf8")).toBe(`${job}\n`);
  });

  test("again, it needs no flag, runs nothing, and post prints the report", async () => {
    const made = await make();
    expect([made.status, made.begun]).toEqual([0, []]);
    const printed = (await world.run(["make", "post:aurora"])).stdout;
    expect(printed.replace(/^ {4}/gm, "")).toContain(reportOf(made, "aurora").slice(0, 1000));
  });

  test("on the login node, with the handoff, the same results serve", async () => {
    const { fork, branch } = (await make()).targets.publish!.value;
    const input = `cd machines/aurora; HOME=$PWD POLARIS_MACHINE=aurora omega-pipeline make report:aurora --fork ${fork} --branch ${branch} --json`;
    const shell = promisify(execFile)(process.execPath, [command, "sandbox", world.dir]);
    shell.child.stdin!.end(input);
    const { targets } = JSON.parse((await shell).stdout);
    const onHost = targets.filter(
      ({ target }: any) => /:aurora/.test(target) && !/^coupled:/.test(target) && !target.startsWith("report"),
    );
    expect(onHost.map(({ state }: any) => state).filter((state: string) => state !== "skipped")).toEqual(
      Array(32).fill("cached"),
    );
  });

  test("one row's deleted results redo that suite and the report", async () => {
    const before = await make();
    rmSync(join(before.targets["suite:aurora/intel"]!.value.dir, "omega_pr_results.json"));
    const made = await make("--submit");
    expect(made.begun).toEqual(["setup", "suite"]);
    expect(made.states).toMatchObject({
      "suite:aurora/intel": "built",
      "suite:aurora/intelgpu": "cached",
      "report:aurora": "built",
    });
  });

  test("pull request 1 then passes on the same baselines", async () => {
    const made = await make("--pr", "1", "--rows", "aurora/intel,frontier/craygnu", "--push", "--submit");
    expect(resultsOf(made, "aurora")).toEqual(["pass"]);
    expect(reportOf(made, "aurora")).toContain("leaves out the row aurora/intelgpu");
    expect(made.begun).toEqual(["build", "ctest", "ctest-setup", "setup", "setup", "suite"]);
  });

  test("a machine out of reach is skipped, with the handoff", async () => {
    const settings = world.path("home/.config/polaris_pr_test.cfg");
    writeFileSync(settings, readFileSync(settings, "utf8").replace(/^frontier *=.*\n|^\[host frontier\][^[]*/gm, ""));
    const made = await watching(world, "frontier", []);
    expect([made.status, made.states["report:frontier"], made.begun]).toEqual([0, "skipped", []]);
    expect(made.text).toContain("Test Omega PR 1 from branch omega-pr-test/1-");
  });
});

describe("pull requests on Chrysalis", () => {
  let world: Sandbox;
  const make = (pr: number, ...args: string[]) =>
    watching(world, "chrysalis", ["--pr", String(pr), "--push", "--submit", ...args]);
  beforeAll(async () => {
    world = await sandbox("a world's");
  });

  test("two at once build one baseline; 1 passes, and 3 fails with the compiler's error", async () => {
    const [clean, broken] = await Promise.all([make(1), make(3)]);
    expect(resultsOf(clean, "chrysalis"), clean.stderr).toEqual(["pass"]);
    expect(world.activity("chrysalis").filter((line) => /^(build|suite) .*\/baselines\//.test(line))).toHaveLength(2);
    expect([broken.status, ...resultsOf(broken, "chrysalis")]).toEqual([1, "fail"]);
    expect(reportOf(broken, "chrysalis")).toMatch(/Does not compile\n\n```text\n.*\.cpp:\d+:\d+: error: /);
  });

  test("a killed baseline job gives no report, and the next make redoes both suites and compiles nothing", async () => {
    world.hook("chrysalis", 'case "$1 $2" in task*/baselines/*/cosine_bell) kill -9 $PPID ;; esac');
    const killed = await make(1, "--rerun", "baseline");
    expect([killed.status, killed.states["report:chrysalis"]], killed.stderr).toEqual([1, "failed"]);
    expect(killed.targets["report:chrysalis"]!.reason).toMatch(/Job \S+ .* after \d of 4 tasks/);
    expect(killed.next).toBe("omega-pipeline make report:chrysalis --pr 1 --submit");
    world.hook("chrysalis", null);
    const mended = await make(1);
    expect(mended.begun).toEqual(["setup", "suite", "suite baseline"]);
    expect(resultsOf(mended, "chrysalis")).toEqual(["pass"]);
  });

  test("a checkout that has moved keeps its results, starts nothing new and gives no verdict", async () => {
    const checkout = world.on("chrysalis", "polaris");
    world.git(checkout, "commit", "--allow-empty", "-m", "Pull");
    expect(await make(1)).toMatchObject({ status: 0, begun: [] });
    const refused = await make(1, "--rerun", "ctest");
    expect([refused.states["report:chrysalis"], refused.begun]).toEqual(["failed", []]);
    expect(refused.targets["report:chrysalis"]!.reason).toContain("--rerun checkout");
    world.git(checkout, "reset", "--hard", "HEAD^");
  });

  test("after develop moves and --rerun pin, the new commit gets a new build on the old baseline", async () => {
    const before = await make(1);
    world.commit("Omega", "refs/heads/develop", { "NEWS.txt": "More.\n" });
    expect(await make(1)).toMatchObject({ status: 0, begun: [] });
    const after = await make(1, "--rerun", "pin", "--force");
    expect(after.begun).toEqual(["build", "ctest", "ctest-setup", "setup", "setup", "suite"]);
    const [old, fresh] = [before, after].map((made) => made.targets["build:chrysalis/intel"]!.value);
    expect(fresh.dir).not.toBe(old.dir);
    expect(after.targets["report:chrysalis"]!.value.marker.test).toBe(fresh.commit);
    expect(reportOf(after, "chrysalis")).not.toContain(old.commit.slice(0, 10));
    expect(readdirSync(world.on("chrysalis", "work/omega")).filter((name) => name.endsWith(".lock"))).toEqual([]);
  });
});
