import {
  asText,
  type Comparison,
  describe,
  difference,
  type Finding,
  magnitudes,
  type Tolerances,
} from "./findings.ts";
import { byKey, keyOf, parseDigest, type Row, statistics } from "./format.ts";
import type { Source } from "./source.ts";

export interface DigestRules extends Tolerances {
  /** `dxdydz`, `origin` and `time_iteration` fail like any other variable: right for a case's own golden. */
  readonly strictMetadata?: boolean | undefined;
}

const metadata = ["dxdydz", "origin", "time_iteration"];

/** The components of a vector share a scale: one that holds only rounding noise has none of its own. */
const familyOf = (row: Row): string => keyOf(row).replace(/([xyz]|_\d+)$/, "");

function firstDifference(produced: Row, golden: Row, magnitude: number, rules: Tolerances) {
  if (produced.count !== golden.count) return { statistic: "count", ...asText(produced.count, golden.count) };
  const count = Number(golden.count);
  const scales = { min: magnitude, max: magnitude, sum: magnitude * count, sum_sq: magnitude ** 2 * count };
  for (const statistic of statistics) {
    const found = difference(produced[statistic], golden[statistic], scales[statistic], rules);
    if (found) return { statistic, ...found };
  }
  return undefined;
}

/** The findings are the missing rows, the extra ones and the mismatches, each sorted by step and variable. */
export function compareDigests(produced: Source, golden: Source, rules: DigestRules = {}): Comparison {
  const [ours, theirs] = [parseDigest(produced), parseDigest(golden)];
  const goldenRows = [...theirs.values()].sort(byKey);
  const magnitude = magnitudes(
    goldenRows.flatMap((row) => [row.min, row.max].map((value) => [familyOf(row), value] as const)),
  );
  const finding = (kind: Finding["label"], row: Row, reason: string, details?: Partial<Finding>): Finding => {
    const { step, variable } = row;
    const fails = Boolean(rules.strictMetadata) || !metadata.includes(variable);
    const label = kind === "MISMATCH" && !fails ? "SKIP_METADATA" : kind;
    const blank = { statistic: null, produced: null, golden: null, tolerance: null };
    return { label, fails, step, variable, ...blank, ...details, line: `${label} ${keyOf(row)}: ${reason}` };
  };
  const missing = goldenRows.filter((row) => !ours.has(keyOf(row)));
  const extra = [...ours.values()].filter((row) => !theirs.has(keyOf(row))).sort(byKey);
  const findings = [
    ...missing.map((row) => finding("MISSING", row, "only in the golden")),
    ...extra.map((row) => finding("EXTRA", row, "not in the golden")),
    ...goldenRows.flatMap((row) => {
      const other = ours.get(keyOf(row));
      const found = other && firstDifference(other, row, magnitude(familyOf(row)), rules);
      return found ? [finding("MISMATCH", row, `${found.statistic}: ${describe(found)}`, found)] : [];
    }),
  ];
  const compared = theirs.size - missing.length;
  return { passed: compared > 0 && !findings.some(({ fails }) => fails), compared, findings };
}
