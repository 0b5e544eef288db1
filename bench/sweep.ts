// The time that PRISM's sweep takes to find that nothing has changed, and to compare again under another tolerance.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { writeFiles } from "../test/support/command.ts";
import { prism } from "../test/support/prism.ts";
import { didNothing, succeeded } from "./support/check.ts";
import { medianOf } from "./support/measure.ts";
import { figure } from "./support/print.ts";

const [cases, sources] = [16, 500];
const p = prism({ cases: ["passes"] });
for (let index = 1; index < cases; index++) cpSync(p.path("passes"), p.path(`copy-${index}`), { recursive: true });
for (let index = 0; index < sources; index++) writeFiles(p.checkout, { [`src/lib/common/${index}.F90`]: `! ${index}` });
assert.equal(succeeded(await p.make()).targets.sweep?.value.passed.length, cases);
p.calls();

const unchanged = await medianOf(9, () => p.make());
// The lint takes the last JUnit file away, so the sweep is restored.
didNothing(unchanged.result, ["lint", "compiler", "sweep"]);
figure(`an unchanged sweep of ${cases} cases`, unchanged.seconds, { unit: "s", atMost: 0.5 });

let round = 0;
const compared = await medianOf(5, () => p.make(["--rtol", `${++round}e-7`]));
assert.equal(succeeded(compared.result).states["compare:passes"], "built");
assert.deepEqual(p.calls(), []);
figure("the same under a new tolerance", compared.seconds, { unit: "s" });
