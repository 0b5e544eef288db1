// PRISM's sweep: with nothing to do, under another tolerance, and in a race with a loop like run.sh's.
// The race needs GNU time, h5py and numpy.
import assert from "node:assert/strict";
import { chmodSync, cpSync } from "node:fs";
import { commandLine, quote } from "../graph/index.ts";
import { writeFiles } from "../test/support/command.ts";
import { prism } from "../test/support/prism.ts";
import { didNothing, succeeded } from "./support/check.ts";
import { recipe, writeCheckpoint } from "./support/checkpoints.ts";
import { medianOf } from "./support/measure.ts";
import { figure, ratio } from "./support/print.ts";
import { costOf } from "./support/process.ts";

const [cases, sources] = [16, 500];
const p = prism({ cases: ["passes"] });
for (let index = 1; index < cases; index++) cpSync(p.path("passes"), p.path(`copy-${index}`), { recursive: true });
for (let index = 0; index < sources; index++) writeFiles(p.checkout, { [`src/lib/common/${index}.F90`]: `! ${index}` });
assert.equal(succeeded(await p.make()).targets.sweep?.value.passed.length, cases);
p.calls();

const unchanged = await medianOf(9, () => p.make());
// The lint takes the last JUnit file away, so the sweep is restored.
didNothing(unchanged.result, ["lint", "compiler", "variables", "sweep"]);
figure(`an unchanged sweep of ${cases} cases`, unchanged.seconds, { unit: "s", atMost: 0.5 });

let round = 0;
const compared = await medianOf(5, () => p.make(["--rtol", `${++round}e-7`]));
assert.equal(succeeded(compared.result).states["compare:passes"], "built");
assert.deepEqual(p.calls(), []);
figure("the same under a new tolerance", compared.seconds, { unit: "s" });

// Each case has three steps on two ranks, of 100 MB each. The program only links them, so that digests are all the work.
const raced = 8;
const big = prism({ cases: [] });
const [program, checkpoint] = [`${big.checkout}/program`, `${big.checkout}/checkpoint`];
writeCheckpoint(checkpoint, 1200, 22);
writeFiles(big.checkout, {
  program: `#!/bin/bash\nfor name in a-{0,5,9}-proc{0,1}.h5; do ln ${quote(checkpoint)} $name; done\n`,
});
chmodSync(program, 0o755);
for (let index = 0; index < raced; index++)
  big.write({ [`case-${index}/input.ini`]: "output_basename = a\nngc = 3\n" });
succeeded(await big.make(["golden", "--exe", program, "--bless", "--bless-anywhere"]));

const loop = `for name in case-*; do
  rm -rf $name/work-cpu && mkdir $name/work-cpu && cp $name/*.ini $name/work-cpu
  (cd $name/work-cpu && ${quote(program)} && ${commandLine(recipe)} digest.txt 3 *.h5) || exit
  cmp $name/work-cpu/digest.txt $name/golden/cpu/digest.txt || exit
done`;
const theirs = await costOf(["/bin/bash", "-c", loop], big.dir, 3);
big.calls();
const ours = await medianOf(3, () => big.make(["--exe", program, "--rerun", "run"]));
assert.equal(succeeded(ours.result).targets.sweep?.value.passed.length, raced);
assert.equal(big.calls().length, 3 * raced);
figure(`${raced} cases of 600 MB: a loop over h5py and numpy`, theirs.seconds, { unit: "s" });
figure("the same by the pipeline", ours.seconds, { unit: "s" });
ratio("the pipeline's time over the loop's", ours.seconds, theirs.seconds, { atMost: 0.5 });
