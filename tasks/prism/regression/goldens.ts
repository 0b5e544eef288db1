// Compares a run's digest and residual tables with the goldens, or with another run's.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import * as Schema from "effect/Schema";
import { globOf, ifThere } from "../../../graph/index.ts";
import { compareRows } from "../digest/compare.ts";
import { comparePositions, compareWithPositions, type PositionRules } from "../digest/compare-positions.ts";
import type { Comparison, Tolerances } from "../digest/findings.ts";
import { keyOf, parseDigest, type Row } from "../digest/format.ts";
import { parsePositions } from "../digest/positions.ts";
import { compareResiduals } from "../digest/residuals.ts";
import { BadFile } from "../digest/source.ts";
import { digestName, positionsName } from "./schema.ts";

export const Tables: Schema.Schema<string> = Schema.NonEmptyString.annotations({
  description: "A glob for the residual tables that are kept beside the digest",
});

export const tablesIn = (dir: string, glob: string): string[] =>
  (ifThere(() => readdirSync(dir)) ?? []).filter((name) => globOf(glob).matches(name)).sort();

/** A file that is absent or malformed is one more problem. */
function reading(problemsOf: () => string[]): string[] {
  try {
    return problemsOf();
  } catch (error) {
    if (error instanceof BadFile) return [error.message];
    throw error;
  }
}

const failing = ({ findings }: Comparison): string[] => findings.filter(({ fails }) => fails).map(({ line }) => line);

/** The digests in two directories, and their positions if the golden has them. */
export function digestFindings(produced: string, golden: string, rules: PositionRules) {
  let notes: string[] = [];
  const problems = reading(() => {
    const found = compareWithPositions(join(produced, digestName), join(golden, digestName), rules);
    notes = found.findings.filter(({ label, fails }) => label === "STALE" && !fails).map(({ line }) => line);
    return failing(found);
  });
  return { problems, notes };
}

/** For each table on either side, so that deleting a golden does not remove its check. */
export function tableProblems(produced: string, golden: string, glob: string, rules: Tolerances): [string, string[]][] {
  const [ours, theirs] = [tablesIn(produced, glob), tablesIn(golden, glob)];
  const problemsWith = (name: string) => {
    if (!ours.includes(name)) return ["the run did not write it"];
    if (!theirs.includes(name)) return [`it has no golden in ${golden}`];
    return reading(() => failing(compareResiduals(join(produced, name), join(golden, name), rules)));
  };
  return [...new Set([...theirs, ...ours])].map((name) => [name, problemsWith(name)]);
}

/** What adding the same numbers in another order can change, as a share of the sum of their magnitudes. */
const reordering = 1e-12;

/** Two runs hold the same cells, however those are split into blocks: only their sums may differ, by rounding. */
export const identityProblems = (produced: string, other: string): string[] =>
  reading(() => {
    const [ours, theirs] = [parseDigest(join(produced, digestName)), parseDigest(join(other, digestName))];
    const { findings } = compareRows(ours, theirs, { exact: true });
    const isRounding = (a?: Row, b?: Row) =>
      a &&
      b &&
      Math.abs(a.sum - b.sum) <= reordering * Math.sqrt(Number(b.count) * b.sum_sq) &&
      Math.abs(a.sum_sq - b.sum_sq) <= reordering * b.sum_sq;
    const unequal = findings.flatMap(({ fails, step, variable, statistic, line }) => {
      const key = keyOf({ step: step ?? "", variable: variable ?? "" });
      return !fails || (statistic?.startsWith("sum") && isRounding(ours.get(key), theirs.get(key))) ? [] : [line];
    });
    const [here, there] = [join(produced, positionsName), join(other, positionsName)];
    if (unequal.length > 0 || !existsSync(here) || !existsSync(there)) return unequal;
    const rules = { rtol: 100 * reordering, fieldsOnly: true };
    return comparePositions(parsePositions(here), parsePositions(there), rules).map(({ line }) => line);
  });
