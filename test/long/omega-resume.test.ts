// A suite that resumes after a kill must reach the verdicts that an uninterrupted one would.
import { readFileSync, writeFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const row = "chrysalis/intel";
const killInLastTask = (where: string) => `task*${where}*/vmix_stable) kill -9 $PPID ;;`;
/** The model of one task ends with status 0 and writes nothing. */
const loseOutput = (where: string) => `task*${where}*/horizontal_mixing) ln -sf /bin/true "$2/forward/omega.exe" ;;`;

// The cases follow one another in one world.
describe("a resumed suite", () => {
  let world: Sandbox;
  beforeAll(async () => {
    world = await sandbox();
  });

  /** Makes a target under a hook that kills its job, and then again without the hook. Gives the target's value. */
  async function killAndResume(name: string, pr: number, cases: string, ...flags: string[]) {
    const target = `${name}:${row}`;
    const args = [target, "--pr", `${pr}`, "--push", "--submit"];
    world.hook(row, `case "$1 $2" in ${cases} esac`);
    const killed = await world.make([...args, ...flags]);
    expect(killed.targets[target]!.reason, killed.stderr).toMatch(/after \d of 4 tasks/);
    world.hook(row, null);
    const before = world.activity(row).length;
    const { value } = (await world.make(args)).targets[target]!;
    expect(world.activity(row).slice(before)).toEqual([`suite ${value.dir}`]);
    return value;
  }

  test("still fails a task whose output was missing, and does not repeat a finished task", async () => {
    const { tasks, dir } = await killAndResume("suite", 1, loseOutput("/pr1-") + killInLastTask("/pr1-"));
    expect(tasks).toMatchObject({ failed: ["ocean/planar/horizontal_mixing"], identical: 3 });
    const log = readFileSync(`${dir}/case_outputs/ocean_planar_merry_go_round.log`, "utf8");
    expect(log).toContain("already completed");
  });

  test("still finds a difference whose comparison was cut short", async () => {
    const { tasks } = await killAndResume("suite", 2, "compare*/merry_go_round) kill -9 $PPID ;;");
    expect(tasks.differing).toContain("ocean/planar/merry_go_round");
    expect([tasks.differing.length, tasks.identical]).toEqual([2, 2]);
  });

  test("does so as a control too", async () => {
    const { tasks } = await killAndResume(
      "control-suite",
      2,
      loseOutput("/baselines/") + killInLastTask("/baselines/"),
    );
    expect(tasks.failed).toEqual(["ocean/planar/horizontal_mixing"]);
  });

  test("still fails a baseline's task, and does not repeat the baseline's finished tasks", async () => {
    const cases = loseOutput("/baselines/") + killInLastTask("/baselines/");
    const { tasks, dir } = await killAndResume("baseline", 2, cases, "--rerun", "baseline");
    expect(tasks.failed).toEqual(["ocean/planar/horizontal_mixing"]);
    const log = readFileSync(`${dir}/case_outputs/ocean_planar_merry_go_round.log`, "utf8");
    expect(log).toContain("already completed");
  });
});

describe("a suite's job that we did not start", () => {
  let world: Sandbox;
  beforeAll(async () => {
    world = await sandbox();
  });

  test("is followed if Polaris's utility has submitted our baseline", async () => {
    const target = `baseline:${row}`;
    const { reason } = (await world.make([target])).targets[target]!;
    const dir = /cd (\S+)/.exec(reason ?? "")![1]!;
    // The local queue's submit command is put in place by the first submission.
    await world.make([`ctest:${row}`, "--pr", "2", "--push", "--submit"]);
    world.hook(row, '[ "$1" != suite ] || until [ -e ~/go ] || ((SECONDS > 100)); do sleep 0.1; done');
    const submit = "bash ~/work/.omega-pipeline/queue/submit.sh job_script.omega_pr.sh";
    const id = world
      .shell("chrysalis", `cd ${dir}; ${submit} | cut -d ' ' -f 3 >job_id; cat job_id`)
      .stdout.match(/^\d+$/m)![0];
    const redoing = await world.make([target, "--submit", "--rerun", target, "--wait", "3s"]);
    expect(redoing.targets[target]!.reason).toContain(`waiting for job ${id}, which something else submitted`);
    expect(readFileSync(`${dir}/job_id`, "utf8")).toBe(`${id}\n`);
    const waiting = await world.make([target, "--submit", "--wait", "2s"]);
    expect(waiting.status, waiting.stderr).toBe(4);
    writeFileSync(world.on(row, "go"), "");
    expect((await world.make([target, "--submit"])).targets[target]!.value).toMatchObject({ job: id });
    expect(world.activity(row, "suite")).toHaveLength(1);
  });

  test("still finds a difference if it starts again, as a requeued job does, after a kill in a comparison", async () => {
    const target = `suite:${row}`;
    const dir = /cd (\S+)/.exec((await world.make([target])).targets[target]!.reason ?? "")![1]!;
    world.hook(row, 'case "$1 $2" in compare*/merry_go_round) kill -9 $PPID ;; esac');
    world.job(row, dir);
    world.hook(row, null);
    const { tasks } = (await world.make([target, "--submit"])).targets[target]!.value;
    expect([tasks.differing.length, tasks.identical]).toEqual([2, 2]);
    expect(readFileSync(`${dir}/job_script.omega_pr.sh`, "utf8").match(/guard_restart/g)).toHaveLength(1);
  });

  test("is quoted from both of its logs if it dies under PBS", async () => {
    const traceback = 'echo "KeyError: nodes" >"$2/polaris_omega_pr.e$OMEGA_PIPELINE_JOB_ID"';
    world.hook(row, `[ "$1" != suite ] || { ${traceback}; exit 1; }`);
    const { stderr } = await world.make([`suite:${row}`, "--rerun", "suite", "--submit"]);
    expect(stderr).toContain("KeyError: nodes");
  });
});
