// Whether many targets that read one large directory cost as much as targets plus files, or as targets times files.
// For a shorter run, set BENCH_TARGETS, BENCH_FILES and BENCH_PLACES (plain or hosted).
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../test/support/command.ts";
import { type ColdMake, coldMake } from "./support/cold-make.ts";
import { figure, ratio } from "./support/print.ts";
import { chosen, sizes } from "./support/sizes.ts";

const targetCounts = sizes("BENCH_TARGETS", "200");
const fileCounts = sizes("BENCH_FILES", "5000");
const places = chosen("BENCH_PLACES", "plain,hosted", /^(plain|hosted)$/);
const ways = ["needs", "inputs"] as const;

/** The readers get `data` as a need's output or as their own input. Each script reads only one file of it. */
async function measure(place: string, way: (typeof ways)[number], targets: number, files: number): Promise<ColdMake> {
  const on = place === "hosted" ? "hpc" : undefined;
  const numbers = [...Array(targets).keys()];
  const reader = { for: { n: numbers }, on, [way]: ["data"], outputs: [`out/\${{ n }}`], run: 'cat data/0 >"out/$n"' };
  const data = { on, outputs: ["data"], run: `mkdir -p data; for ((i=0; i<${files}; i++)); do echo $i >data/$i; done` };
  const given = way === "inputs" ? Array.from({ length: files }, (_, at) => [`data/${at}`, `${at}\n`]) : [];
  const pipeline = { version: 1, hosts: { hpc: {} }, targets: way === "needs" ? { reader, data } : { reader } };
  const cwd = scratch({ ...Object.fromEntries(given), "pipeline.yaml": JSON.stringify(pipeline) });
  const cost = await coldMake(cwd, way === "needs" ? targets + 1 : targets);
  for (const n of numbers) assert.equal(readFileSync(join(cwd, `out/${n}`), "utf8"), "0\n");
  figure(`${place}, under ${way}: ${targets} x ${files} (targets x files)`, cost.seconds, { unit: "s" });
  figure("  the command's processor time", cost.cpu, { unit: "s" });
  return cost;
}

for (const place of places) {
  for (const way of ways) {
    for (const targets of targetCounts) {
      const targetsAlone = await measure(place, way, targets, 1);
      for (const files of fileCounts) {
        const filesAlone = await measure(place, way, 1, files);
        const both = await measure(place, way, targets, files);
        // The ratio is near 1 if the directory is looked through once, and grows with both sizes if each target does so.
        const sum = targetsAlone.seconds + filesAlone.seconds;
        ratio(`  time over that of ${targets} x 1 plus 1 x ${files}`, both.seconds, sum, { atMost: 2 });
      }
    }
  }
}
