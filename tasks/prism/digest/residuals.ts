// Compares a table of residuals with a golden one.
import {
  asText,
  type Comparison,
  type Difference,
  describe,
  difference,
  type Finding,
  magnitudes,
  type Tolerances,
} from "./findings.ts";
import { parseReal } from "./numbers.ts";
import { BadFile, linesOf, nameOf, type Source } from "./source.ts";

/** The header, and then the rows. Blank lines and trailing space do not count. */
function* tableIn(source: Source): Generator<string, void> {
  let [hasHeader, hasRow] = [false, false];
  for (const line of linesOf(source)) {
    if (line.trim() === "") continue;
    // A second heading, such as Tecplot's ZONE, is no row.
    hasRow ||= hasHeader && /^\s*[-+.*\d]/.test(line);
    hasHeader = true;
    yield line.trimEnd();
  }
  if (!hasRow) throw new BadFile(nameOf(source), "the residuals have no rows, so there is nothing to compare");
}

const tokensOf = (row = ""): string[] => row.trim().split(/\s+/);

const integer = /^[+-]?\d+$/;

/** What programs print for a number that does not fit or is none, such as `****`, `NaN(0x1)` and `-1.#IND`. */
const lostNumber = /[*?]|##|\.#|(?<![a-z])(nan[qs]?|inf|infinity)(?![a-z])/i;

function tokenDifference(produced: string, golden: string, scale: () => number, rules: Tolerances) {
  if (integer.test(produced) && integer.test(golden)) {
    return produced === golden || BigInt(produced) === BigInt(golden) ? undefined : asText(produced, golden);
  }
  const [ours, theirs] = [parseReal(produced), parseReal(golden)];
  if (ours !== undefined && theirs !== undefined) {
    // Most values agree without any floor, and finding the scale costs more than the comparison.
    return difference(ours, theirs, 0, rules) && difference(ours, theirs, scale(), rules);
  }
  return produced === golden && !lostNumber.test(produced) ? undefined : asText(produced, golden);
}

function mismatch(place: string, statistic: string, found: Difference, details?: Partial<Finding>): Finding {
  const line = `MISMATCH ${place}: ${describe(found)}`;
  return { label: "MISMATCH", fails: true, step: null, variable: null, statistic, ...found, ...details, line };
}

/** By default `time` is compared relatively, and `rq1`, `rq2`... share their row's scale. */
function rowComparer(header: string, rules: Tolerances) {
  const names = Array.from(header.matchAll(/"([^"]*)"/g), ([, name]) => name);
  const families = names.map((name) => name?.replace(/([xyz]|_?\d+)$/, ""));
  const familyOf = (column: number) => families[column] ?? `column ${column}`;
  const isTime = (column: number) => names[column]?.toLowerCase() === "time";
  return (produced: string, golden: string, number: number): Finding | undefined => {
    const [row, other] = [tokensOf(golden), tokensOf(produced)];
    const [place, step] = [`row ${number}`, row[0]?.replace(/^\+/, "") ?? null];
    if (other.length !== row.length) {
      return mismatch(`${place} / columns`, "columns", asText(other.length, row.length), { step });
    }
    let magnitude: ((family: string) => number) | undefined;
    const sizeOf = (token: string, at: number) => (isTime(at) || integer.test(token) ? 0 : (parseReal(token) ?? 0));
    const scaleOf = (column: number): number => {
      magnitude ??= magnitudes(row.map((token, at) => [familyOf(at), sizeOf(token, at)]));
      return isTime(column) ? 0 : magnitude(familyOf(column));
    };
    for (const [column, token] of row.entries()) {
      const found = tokenDifference(other[column] ?? "", token, () => scaleOf(column), rules);
      if (!found) continue;
      const variable = names[column] ?? null;
      const named = variable === null ? "" : ` (${variable})`;
      return mismatch(`${place} / column ${column + 1}${named}`, "value", found, { step, variable });
    }
    return undefined;
  };
}

function unlike(statistic: string, produced: unknown, golden: unknown): Comparison {
  const shown = (value: unknown) => JSON.stringify(value).slice(0, 1000);
  const findings = [mismatch(statistic, statistic, asText(shown(produced), shown(golden)))];
  return { passed: false, compared: 0, findings };
}

/** Rows pair up by position. */
export function compareResiduals(produced: Source, golden: Source, rules: Tolerances = {}): Comparison {
  const [ours, theirs] = [tableIn(produced), tableIn(golden)];
  try {
    const [ourHeader, header] = [ours.next().value, theirs.next().value ?? ""];
    let [ourRow, row] = [ours.next().value, theirs.next().value];
    if (ourHeader !== header) return unlike("header", ourHeader, header);
    const findingOn = rowComparer(header, rules);
    const findings: Finding[] = [];
    let [ourCount, count] = [0, 0];
    for (; ourRow || row; ourRow = ours.next().value, row = theirs.next().value) {
      if (ourRow) ourCount++;
      if (row) count++;
      const finding = ourRow && row && findingOn(ourRow, row, count + 1);
      if (finding) findings.push(finding);
    }
    if (ourCount !== count) return unlike("rows", ourCount, count);
    return { passed: findings.length === 0, compared: count, findings };
  } finally {
    ours.return();
    theirs.return();
  }
}
