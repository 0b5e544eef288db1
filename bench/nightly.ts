// The wait for a report with and without a baseline made the night before, and the time to find one among many.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { writeFiles } from "../test/support/command.ts";
import { sandbox } from "../test/support/sandbox.ts";
import { succeeded } from "./support/check.ts";
import { medianOf, timed } from "./support/measure.ts";
import { figure, ratio } from "./support/print.ts";

const row = "chrysalis/intel";
const world = await sandbox();
// Seconds, each standing for two minutes. The toy model's real work comes on top.
const standIn = { build: 10, suite: 12.5, ctest: 5 };
const sleeps = Object.entries(standIn).map(([action, seconds]) => `${action}) sleep ${seconds} ;;`);
world.hook(row, `case $1 in ${sleeps.join(" ")} esac`);

async function report(pr: string, baseline: string): Promise<number> {
  const args = ["report:chrysalis", "--pr", pr, "--coupled", "none", "--push", "--submit"];
  const { seconds, result } = await timed(() => world.make(args));
  assert.equal(succeeded(result).states[`baseline:${row}`], baseline);
  return seconds;
}

const cold = await report("1", "built");

// Polaris moves on to a newer Omega, so that nothing of the first baseline serves.
const polaris = world.on(row, "polaris");
const pin = `160000,${world.git("Omega", "rev-parse", "develop")},e3sm_submodules/Omega`;
world.git(polaris, "update-index", "--cacheinfo", pin);
world.git(polaris, "commit", "-m", "Update Omega");
world.git(polaris, "push", "origin", "main");
const night = succeeded(await world.make([`baseline:${row}`, "--pr", "", "--submit"])).targets[`baseline:${row}`];
assert.equal(night?.state, "built");
const warm = await report("2", "cached");

figure("make report, with no baseline yet", cold, { unit: "s" });
figure("make report, after a nightly make baseline", warm, { unit: "s" });
// Polaris's utility builds both sides, and then runs the two suites one after the other.
const rowByRow = 2 * standIn.build + 2 * standIn.suite;
ratio("after / without", warm, cold);
ratio("without / row by row, from the stand-in durations", cold, rowByRow);
ratio("after / row by row, from the stand-in durations", warm, rowByRow);

// Every other candidate is a run of another Omega commit. Without the records, the match has to be found again.
const provenance = readFileSync(`${night.value.dir}/provenance`, "utf8");
for (let index = 0; index < 2000; index++) {
  writeFiles(world.on(row, `earlier/${index % 40}/${index}/omega_pr`), {
    "omega_pr.pickle": "",
    provenance: provenance.replaceAll(night.value.omega, `${index}`.padStart(40, "0")),
  });
}
const adoption = await medianOf(5, async () => {
  world.shell("chrysalis", "rm -r ~/work/.omega-pipeline");
  const { result, seconds } = await timed(() => world.make([`baseline:${row}`, "--pr", "2"]));
  assert.equal(succeeded(result).states[`baseline:${row}`], "adopted");
  return seconds;
});
figure("make baseline, adopting among 2,000 candidates", adoption.result, { unit: "s", atMost: 2 });
