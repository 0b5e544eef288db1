// Compares a digest with a golden one.
import {
  asText,
  type Comparison,
  describe,
  difference,
  type Finding,
  magnitudes,
  type Tolerances,
} from "./findings.ts";
import { byKey, type Key, keyOf, parseDigest, type Row, statistics } from "./format.ts";
import type { Source } from "./source.ts";

export interface DigestRules extends Tolerances {
  /** `dxdydz`, `origin` and `time_iteration` fail like any other variable: right for a case's own golden. */
  readonly strictMetadata?: boolean | undefined;
}

export const isMetadata = ({ variable }: Key): boolean => ["dxdydz", "origin", "time_iteration"].includes(variable);

/**
 * The group whose scale a row uses. A vector's components share one, since one of them may hold only rounding noise.
 */
export const familyOf = (row: Key): string => keyOf(row).replace(/([xyz]|_\d+)$/, "");

function* extremesOf(rows: Iterable<Row>): Generator<[family: string, value: number]> {
  for (const row of rows) {
    if (isMetadata(row)) continue;
    const family = familyOf(row);
    yield [family, row.min];
    yield [family, row.max];
  }
}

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

function findingOn(row: Row, kind: Finding["label"], reason: string, rules: DigestRules): Finding {
  const { step, variable } = row;
  const fails = Boolean(rules.strictMetadata) || !isMetadata(row);
  const label = kind === "MISMATCH" && !fails ? "SKIP_METADATA" : kind;
  const line = `${label} ${keyOf(row)}: ${reason}`;
  return { label, fails, step, variable, statistic: null, produced: null, golden: null, tolerance: null, line };
}

/** The findings are the missing rows, the extra ones and the mismatches, each sorted by step and variable. */
export function compareRows(
  ours: ReadonlyMap<string, Row>,
  theirs: ReadonlyMap<string, Row>,
  rules: DigestRules,
): Comparison {
  const [missing, extra, unequal]: [Row[], Row[], Row[]] = [[], [], []];
  const exactly = { ...rules, exact: true };
  for (const [key, row] of ours) if (!theirs.has(key)) extra.push(row);
  for (const [key, row] of theirs) {
    const other = ours.get(key);
    if (!other) missing.push(row);
    else if (firstDifference(other, row, 0, exactly)) unequal.push(row);
  }
  const magnitude = magnitudes(unequal.length > 0 ? extremesOf(theirs.values()) : []);
  const mismatchOf = (row: Row): Finding | [] => {
    const size = isMetadata(row) ? Math.max(-row.min, row.max) : magnitude(familyOf(row));
    const found = firstDifference(ours.get(keyOf(row)) as Row, row, size, rules);
    if (!found) return [];
    return Object.assign(findingOn(row, "MISMATCH", `${found.statistic}: ${describe(found)}`, rules), found);
  };
  const findings = [
    ...missing.sort(byKey).map((row) => findingOn(row, "MISSING", "only in the golden", rules)),
    ...extra.sort(byKey).map((row) => findingOn(row, "EXTRA", "not in the golden", rules)),
    ...unequal.sort(byKey).flatMap(mismatchOf),
  ];
  const compared = theirs.size - missing.length;
  return { passed: compared > 0 && !findings.some(({ fails }) => fails), compared, findings };
}

export const compareDigests = (produced: Source, golden: Source, rules: DigestRules = {}): Comparison =>
  compareRows(parseDigest(produced), parseDigest(golden), rules);
