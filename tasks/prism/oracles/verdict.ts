// Chooses and applies the oracle for a leg.
import { many } from "../../../graph/index.ts";
import { BadFile } from "../digest/source.ts";
import { bound, convergence, lastStepUnder, pinned, sameHistory } from "./columns.ts";
import { conservation } from "./conservation.ts";
import { equivalence } from "./equivalence.ts";
import { type Evidence, type Measure, Unmeasurable } from "./evidence.ts";
import type { Leg, Test } from "./leg.ts";
import { insistHealthy, logs, refusal } from "./log.ts";

/** Takes a measure. If there is no number to compare, the measure counts as failed. */
async function tried(measure: () => Measure[] | Promise<Measure[]>, prefix = ""): Promise<Measure[]> {
  try {
    return await measure();
  } catch (error) {
    if (error instanceof Unmeasurable || error instanceof BadFile)
      return [{ holds: false, text: prefix + error.message }];
    throw error;
  }
}

function bites(run: Evidence, test: Test<"bound">, control: NonNullable<Leg["control"]>): Promise<Measure[]> {
  const edits = Object.entries(control.set).map(([key, value]) => `${key} = ${value}`);
  const name = `the negative control (${edits.join(", ")})`;
  return tried(() => {
    insistHealthy(run);
    // Every bounded column must be finite, also one that need not break the bound.
    const all = bound(run, test);
    const measures = control.of ? bound(run, { ...test, of: control.of }) : all;
    const holds = measures.some((measure) => !measure.holds);
    const text = measures.map((measure) => measure.text).join("; ");
    return [{ holds, text: `${name} ${holds ? "breaks" : "does not break"} the bound: ${text}` }];
  }, `${name} shows nothing: `);
}

/** `second` is the control's run, the finer one, or the reference, for the legs that have one. */
export const judgeLeg = (leg: Leg, run: Evidence, second: Evidence): Promise<Measure[]> =>
  tried(async () => {
    if (leg.refusal) return refusal(run, leg.refusal);
    insistHealthy(run);
    if (leg.health) return logs(run, leg.health);
    if (leg.bound) {
      const measures = bound(run, leg.bound);
      return leg.control ? [...measures, ...(await bites(second, leg.bound, leg.control))] : measures;
    }
    if (leg.pinned) return pinned(run, leg.pinned);
    if (leg.conservation) {
      const share = leg.conservation["last-step-under"];
      return [...(await conservation(run, leg.conservation)), ...(share ? lastStepUnder(run, share) : [])];
    }
    insistHealthy(second);
    if (leg.convergence) return convergence(run, second, leg.convergence);
    if (!leg.equivalence) throw new Unmeasurable("the leg tests nothing");
    const { max, columns } = leg.equivalence;
    const histories = many(columns).map((column) => sameHistory(run, second, column, max));
    return [...(await equivalence(run, second, max)), ...histories];
  });
