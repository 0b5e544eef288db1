// Many short jobs on a real Slurm: as an array against a bare `sbatch --array`, and packed at two sizes.
// For a shorter run, set BENCH_ELEMENTS (as in 30) and BENCH_PACKED (as in 100,1000).
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Slurm, startSlurm } from "../test/services/support/slurm.ts";
import { scratch } from "../test/support/command.ts";
import { type ColdMake, coldMake } from "./support/cold-make.ts";
import { timed } from "./support/measure.ts";
import { figure, ratio } from "./support/print.ts";
import { sizes } from "./support/sizes.ts";

const work = (n: string): string => `sleep 1; echo "${n}" >"out/${n}"`;

function checkOutputs(dir: string, count: number): void {
  for (let n = 0; n < count; n++) assert.equal(readFileSync(join(dir, `out/${n}`), "utf8"), `${n}\n`);
}

async function bareArray(slurm: Slurm, count: number): Promise<number> {
  const dir = scratch({ "out/.keep": "" });
  const { seconds } = await timed(async () => {
    const script = `--wrap=${work("$SLURM_ARRAY_TASK_ID")}`;
    await slurm.admin("sbatch", `--array=0-${count - 1}`, `--chdir=${dir}`, script);
    while (await slurm.admin("squeue", "-h")) await sleep(250);
  });
  checkOutputs(dir, count);
  return seconds;
}

async function make(slurm: Slurm, count: number, pack: number): Promise<ColdMake> {
  const tiny = {
    for: { n: [...Array(count).keys()] },
    on: "hpc",
    job: { pack },
    outputs: [`out/\${{ n }}`],
    run: work("$n"),
  };
  const pipeline = { version: 1, hosts: { hpc: { scheduler: "slurm" } }, targets: { tiny } };
  const cwd = scratch({ "pipeline.yaml": JSON.stringify(pipeline) });
  const clients = slurm.clients();
  const env = { ...clients.env, OMEGA_PIPELINE_POLL: "", OMEGA_PIPELINE_GRACE: "" };
  const cost = await coldMake(cwd, count, env, ["--submit"]);
  checkOutputs(cwd, count);
  figure(`${count} instances${pack > 1 ? ` in packs of ${pack}` : ""}`, cost.seconds, { unit: "s" });
  figure("  submissions", clients.submissions().length);
  figure("  queries", clients.calls("query").length);
  figure("  the command's processor time", cost.cpu, { unit: "s" });
  figure("  peak memory", cost.megabytes, { unit: "MB", atMost: 400 });
  return cost;
}

const slurm = await startSlurm();
try {
  for (const count of sizes("BENCH_ELEMENTS", "300")) {
    const bare = await bareArray(slurm, count);
    figure(`A bare array of ${count}`, bare, { unit: "s" });
    ratio("  the command's time over it", (await make(slurm, count, 1)).seconds, bare, { atMost: 1.5 });
  }
  let first: { count: number; cost: ColdMake } | undefined;
  for (const count of sizes("BENCH_PACKED", "1000,10000")) {
    const cost = await make(slurm, count, 20);
    const goal = { atMost: (1.2 * count) / (first?.count ?? count) };
    if (first) ratio(`${count} over ${first.count}: time`, cost.seconds, first.cost.seconds, goal);
    if (first) ratio(`${count} over ${first.count}: processor time`, cost.cpu, first.cost.cpu, goal);
    first ??= { count, cost };
  }
} finally {
  await slurm.stop();
}
