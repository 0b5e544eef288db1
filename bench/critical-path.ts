// The time for all seven rows, with stand-in durations, against the shortest that any schedule could take.
import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { hosts } from "../fixtures/sandbox/machines.ts";
import { sandbox } from "../test/support/sandbox.ts";
import { succeeded } from "./support/check.ts";
import { timed } from "./support/measure.ts";
import { figure, ratio } from "./support/print.ts";
import { buildsThenJobs, criticalPath, type Row } from "./support/schedules.ts";

/** Seconds, two for each minute. The toy model's real work comes on top. */
const standIn = { build: 40, suite: 50, ctest: 20 };
const lastFile = { build: "build_omega.log", suite: "omega_pr_results.json", ctest: "ctest_output_for_pr.md" };
type Action = keyof typeof standIn;

const world = await sandbox();
const sleeps = Object.entries(standIn).map(
  ([action, seconds]) => `${action}) date +%s.%N >"$2/began.$1"; sleep ${seconds} ;;`,
);
const machines = Object.values(hosts).flatMap((host) => Object.entries(host));
for (const [machine] of machines) world.hook(machine, `case $1 in ${sleeps.join(" ")} esac`);

const { seconds, result } = await timed(() =>
  world.make(["report", "--pr", "1", "--push", "--submit", "--coupled", "none"]),
);
const { targets } = succeeded(result);
const verdicts = Object.values(targets).flatMap(({ target, value }) =>
  target.startsWith("report:") ? value.marker.rows.map((row: { result: string }) => row.result) : [],
);
assert.deepEqual(verdicts, Array(7).fill("pass"));

function took(action: Action, target: string): number {
  const dir = targets[target]?.value.dir;
  const began = Number(readFileSync(join(dir, `began.${action}`), "utf8"));
  return statSync(join(dir, lastFile[action])).mtimeMs / 1000 - began;
}

/** Machines work side by side, so the slowest decides. */
function slowest(schedule: (rows: Row[]) => number, duration: typeof took): number {
  const rowOf = (id: string): Row => ({
    baselineBuild: duration("build", `baseline-build:${id}`),
    build: duration("build", `build:${id}`),
    baseline: duration("suite", `baseline:${id}`),
    suite: duration("suite", `suite:${id}`),
    ctest: duration("ctest", `build:${id}`),
    chained: id.startsWith("aurora/"),
  });
  return Math.max(...machines.map(([machine, all]) => schedule(all.map((each) => rowOf(`${machine}/${each}`)))));
}

const path = slowest(criticalPath, took);
const sleepsOnly = slowest(criticalPath, (action) => standIn[action]);
const rowByRow = slowest(buildsThenJobs, took);
figure("make report, measured", seconds, { unit: "s" });
figure("critical path, from each action's measured time", path, { unit: "s" });
figure("critical path, from the stand-in durations alone", sleepsOnly, { unit: "s" });
figure("both builds and then the jobs, simulated from measured times", rowByRow, { unit: "s" });
ratio("make report / critical path", seconds, path, { atMost: 1.05 });
ratio("make report / critical path of the stand-in durations alone", seconds, sleepsOnly);
ratio("both builds and then the jobs / critical path", rowByRow, path);
