// The time for all seven rows, with stand-in durations, against the schedule of Polaris's utility and the shortest possible.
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
type Duration = (action: Action, target: string) => number;

const world = await sandbox();
const sleeps = Object.entries(standIn).map(
  ([action, seconds]) => `${action}) date +%s.%N >"$2/began.$1"; sleep ${seconds} ;;`,
);
const machines = Object.values(hosts).flatMap((host) => Object.entries(host));
for (const [machine] of machines) world.hook(machine, `case $1 in ${sleeps.join(" ")} esac`);

/** Makes a harmless pull request's reports. Gives the seconds for that, and a way to time each of its actions. */
async function report(pr: string, baseline: string) {
  const { seconds, result } = await timed(() =>
    world.make(["report", "--pr", pr, "--push", "--submit", "--coupled", "none"]),
  );
  const { targets, states } = succeeded(result);
  const verdicts = Object.values(targets).flatMap(({ target, value }) =>
    target.startsWith("report:") ? value.marker.rows.map((row: { result: string }) => row.result) : [],
  );
  assert.deepEqual([verdicts, states["baseline:aurora/intel"]], [Array(7).fill("pass"), baseline]);
  const took: Duration = (action, target) => {
    const dir = targets[target]?.value.dir;
    const began = Number(readFileSync(join(dir, `began.${action}`), "utf8"));
    return statSync(join(dir, lastFile[action])).mtimeMs / 1000 - began;
  };
  return { seconds, took };
}

const rowsOf = ([machine, compilers]: (typeof machines)[number], duration: Duration): Row[] =>
  compilers
    .map((compiler) => `${machine}/${compiler}`)
    .map((id) => ({
      baselineBuild: duration("build", `baseline-build:${id}`),
      build: duration("build", `build:${id}`),
      baseline: duration("suite", `baseline:${id}`),
      suite: duration("suite", `suite:${id}`),
      ctest: duration("ctest", `build:${id}`),
      chained: machine === "aurora",
    }));

/** Hosts work side by side, so the slowest decides. */
function floor(duration: Duration): number {
  const rowsOn = (host: (typeof hosts)[keyof typeof hosts]) =>
    Object.entries(host).flatMap((it) => rowsOf(it, duration));
  return Math.max(...Object.values(hosts).map((host) => criticalPath(rowsOn(host), 2)));
}

const withBaselines =
  (duration: Duration): Duration =>
  (action, target) =>
    target.startsWith("baseline") ? 0 : duration(action, target);

const cold = await report("1", "built");
// The baselines are now there, as they are after a nightly run.
world.commit("Omega", "refs/pull/50/head", { "harmless.txt": "Nothing reads this.\n" }, { from: "develop" });
const warm = await report("50", "cached");

const rowByRow = Math.max(...machines.map((machine) => buildsThenJobs(rowsOf(machine, cold.took))));
const [coldFloor, warmFloor] = [floor(cold.took), floor(withBaselines(warm.took))];
figure("row by row, simulated from measured times", rowByRow, { unit: "s" });
for (const [when, { seconds }, least, atMost] of [
  ["from cold", cold, coldFloor, 0.6],
  ["with the baselines there", warm, warmFloor, 0.4],
] as const) {
  figure(`${when}: make report, measured`, seconds, { unit: "s" });
  figure(`${when}: critical path, from measured times`, least, { unit: "s" });
  ratio(`${when}: make report / row by row`, seconds, rowByRow, { atMost });
  ratio(`${when}: critical path / row by row`, least, rowByRow);
}
