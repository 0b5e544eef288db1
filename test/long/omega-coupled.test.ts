import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { type Made, until } from "../support/command.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const ers = "ERS_D.T62_oQU240.COMEGA-IAF";
const row = "aurora/intel";
const reportOf = (made: Made) => readFileSync(made.targets["report:aurora"]!.value.path, "utf8");

// The cases follow one another in one world, in which develop and the pull request each change answers.
describe("coupled tests, control and diffs", () => {
  let world: Sandbox;
  const begun = (action: string) =>
    world
      .activity("aurora", `cime-${action}`)
      .map((line) => basename(line).split(".")[0]!)
      .sort();
  const diffs = async () => JSON.parse((await world.run(["diffs", row, "--json"])).stdout);
  beforeAll(async () => {
    world = await sandbox();
    world.commit(
      "Omega",
      "refs/heads/develop",
      { "components/omega/src/Driver.cpp": (text) => text.replace(/(diffuse\(Salinity, )/, "$1 1.001 * ") },
      { subject: "Mix salinity harder" },
    );
  });

  test("the cases are built without --submit, in a tree with every submodule", async () => {
    const made = await world.make([`coupled:${row}`, "--pr", "2", "--rows", row, "--push"]);
    expect(made.status, made.stderr).toBe(3);
    expect([begun("build"), begun("submit")]).toEqual([["ERS_D", "PEM_D"], []]);
    expect(made.targets[`coupled-case:${row}/${ers}`]!.reason).toContain("./case.submit");
    const { dir, commit } = made.targets["coupled-worktree:aurora"]!.value;
    expect(readFileSync(`${dir}.all-submodules`, "utf8")).toBe(`${commit}\n`);
    const [first] = made.targets[`coupled-build:${row}`]!.value.cases;
    expect(first.dir).toMatch(`/aurora_intel/coupled/${ers}.aurora_intel.pr2-${commit.slice(0, 7)}`);
  });

  test("--walltime reaches their jobs, and the hour that Polaris's jobs get on Aurora does not", async () => {
    const action = async (...args: string[]) =>
      (await world.make([`coupled:${row}`, ...args])).targets[`coupled-case:${row}/${ers}`]!.reason;
    expect(await action()).not.toContain("--batch-args");
    expect(await action("--walltime", `${row}=2h`)).toContain("--batch-args=--time 7200");
  });

  test("a killed job gives no report, a failure beside it is not forgotten, and the second job queues behind the first", async () => {
    world.hook(
      "aurora",
      `[ "$1" = cime-run ] || exit 0
      until [ "$(grep -c ^cime-submit "\${0%/*}/activity.log")" = 2 ] || ((SECONDS > 300)); do sleep 0.1; done
      case $2 in *ERS_D*) exit 1 ;; *) kill -9 $PPID ;; esac`,
    );
    const made = await world.make(["report:aurora", "--submit"]);
    expect(made.status, made.stderr).toBe(1);
    expect(made.states["report:aurora"]).toBe("failed");
    const without = await world.make(["report:aurora", "--coupled", "none"]);
    expect(reportOf(without)).toContain(`FAIL ${ers}.aurora_intel RUN`);
    await world.make(["plan", "--coupled", `${ers},${ers.replace("ERS", "PEM")}`]);
    expect(begun("submit")).toEqual(["ERS_D", "PEM_D"]);
    const replies = world.shell("aurora", "find ~/work -path '*/submit.1/log' -exec cat {} +").stdout;
    expect(replies).toMatch(/^Submitting job script .* --after \d+ --time 7200 \.case\.test$/m);
  });

  test("diffs names the tasks, the norms and the merges, and the command that attributes them", async () => {
    const { merges, rows } = await diffs();
    expect(merges.map((merge: any) => merge.subject)).toEqual([
      "Mix salinity harder",
      expect.stringContaining("#91"),
      expect.stringContaining("#90"),
    ]);
    expect(rows[0].next).toBe(`omega-pipeline make control:${row} --pr 2 --submit`);
    expect(rows[0].tasks.map((task: any) => task.cause)).toEqual([null, null, null, null]);
    expect(Object.values<any>(rows[0].tasks[0].variables)[0].linf).toBeGreaterThan(0);
    expect(world.activity("aurora", "build")).toHaveLength(2);
  });

  test("the next make repeats only the killed job, and the control tells whose each difference is", async () => {
    world.hook("aurora", null);
    const made = await world.make([`control:${row}`, "report:aurora", "--submit"]);
    expect(made.status, made.stderr).toBe(0);
    expect([begun("build"), begun("submit")]).toEqual([
      ["ERS_D", "PEM_D"],
      ["ERS_D", "PEM_D", "PEM_D"],
    ]);
    expect(reportOf(made)).toContain("1 of 2 coupled tests fails (`ERS_D RUN`)");
    expect(reportOf(made)).toContain("changed by `develop` alone");
    const { stdout } = await world.run(["diffs", "aurora"]);
    expect(stdout).toMatch(/horizontal_mixing: changed by develop alone\n +salinity +l2 \S+ +linf \S+ +relative \S+\n/);
    expect(stdout).toContain("cosine_bell: changed by this pull request\n");
    expect(stdout).toContain("merry_go_round: changed by both this pull request and develop\n");
  });

  test("turned off, they are not run, and their failure stands", async () => {
    const made = await world.make(["report:aurora", "--coupled", "none"]);
    expect(made.status, made.stderr).toBe(0);
    expect(reportOf(made)).toMatch(/coupled test fails.*its failure stands/s);
  });

  test("a case that does not build is never submitted, and a submission without a reply is not repeated", async () => {
    world.hook("aurora", 'case "$1 $2" in cime-build*SMS.*|cime-submit*ERP.*) exit 1 ;; esac');
    const args = [`coupled:${row}`, "--coupled", "SMS.g.C,ERP.g.C", "--submit"];
    const made = await world.make(args);
    expect(made.targets[`coupled-case:${row}/SMS.g.C`]!.value).toMatchObject({ failedIn: "MODEL_BUILD", job: null });
    expect(made.targets[`coupled-case:${row}/ERP.g.C`]!.reason).toContain(`--rerun coupled-case:${row}/ERP.g.C`);
    expect((await world.make(args)).status).toBe(1);
    expect(begun("submit")).toEqual(["ERP", "ERS_D", "PEM_D", "PEM_D"]);
  });

  test("a case.submit that fails before it calls the scheduler is simply tried again", async () => {
    world.hook("aurora", '[ "$1" != cime-inputs ]');
    const [target, args] = [`coupled-case:${row}/ERI.g.C`, [`coupled:${row}`, "--coupled", "ERI.g.C", "--submit"]];
    const failed = await world.make(args);
    expect(failed.targets[target]!.reason).toContain("before it reached the scheduler");
    expect(failed.stderr).toContain("Could not find all inputdata");
    world.hook("aurora", null);
    expect((await world.make(args)).targets[target]!.value).toMatchObject({ failedIn: null });
  });

  test("a case.submit that has long been waiting for room is waited for, and can be cancelled", async () => {
    world.hook("aurora", '[ "$1" != cime-submit ] || sleep 100');
    const target = `coupled-case:${row}/ERI.g.C`;
    const { child, ended } = world.start(["make", target, "--submit", "--rerun", target]);
    await until(() => begun("submit").filter((name) => name === "ERI").length === 2).finally(() =>
      child.kill("SIGINT"),
    );
    await ended;
    world.shell("aurora", "find ~/work -path '*/submit.1/owner' -exec touch -t 202001010000 {} +");
    expect((await world.make([target, "--submit", "--wait", "1s"])).status).toBe(4);
    const { status, text } = await world.run(["cancel", target]);
    expect([status, text]).toEqual([0, expect.stringMatching(/cancelled.*ERI|ERI.*cancelled/)]);
  });
});

test("no control runs when develop is the baseline, and diffs names the other rows that differ", async () => {
  const world = await sandbox();
  const args = ["--pr", "2", "--baseline", "develop", "--reason", "to see", "--push", "--submit"];
  const made = await world.make([`control:${row}`, "suite:aurora", ...args]);
  expect(made.status, made.stderr).toBe(0);
  expect(world.activity("aurora", "suite")).toHaveLength(4);
  const { merges, rows } = JSON.parse((await world.run(["diffs", row, "--json"])).stdout);
  expect(merges).toEqual([]);
  const task = { cause: "own", also: ["aurora/intelgpu"] };
  expect(rows).toMatchObject([{ row, next: null, tasks: [task, task] }]);
  const [unfinished, unknown] = await Promise.all([world.run(["diffs", "chrysalis"]), world.run(["diffs", "aurore"])]);
  expect([unfinished.status, unknown.status]).toEqual([4, 2]);
  expect(unfinished.stdout).toContain("omega-pipeline make suite:chrysalis/intel --pr 2 --submit");
});

test("a run that CIME calls failed has no verdict if its job was killed or its disk was full", async () => {
  const world = await sandbox();
  world.hook(
    "aurora",
    `case "$1 $2" in
      cime-run*ERS_D*) sed -i.old 's/^PEND/FAIL/' "$2/TestStatus"; kill -9 $PPID ;;
      cime-run*) echo "write: No space left on device"; exit 1 ;;
    esac`,
  );
  const { targets } = await world.make([`coupled:${row}`, "--pr", "1", "--rows", row, "--push", "--submit"]);
  expect([ers, ers.replace("ERS", "PEM")].map((name) => targets[`coupled-case:${row}/${name}`])).toMatchObject([
    { state: "failed", reason: expect.stringContaining("was killed") },
    { state: "failed", reason: expect.stringContaining("says nothing about the code") },
  ]);
});
