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
import { BadFile, linesOf, type Source } from "./source.ts";

function parseResiduals(source: Source) {
  const { name, lines } = linesOf(source);
  const [header = "", ...rest] = lines;
  const rows = rest.filter((line) => line.trim() !== "");
  if (rows.length === 0) throw new BadFile(name, "the residuals have no rows, so there is nothing to compare");
  return { header, rows };
}

const tokensOf = (row = ""): string[] => row.trim().split(/\s+/);

const integer = /^[+-]?\d+$/;

function tokenDifference(produced: string, golden: string, scale: () => number, rules: Tolerances) {
  if (integer.test(produced) && integer.test(golden)) {
    return produced === golden || BigInt(produced) === BigInt(golden) ? undefined : asText(produced, golden);
  }
  const [ours, theirs] = [parseReal(produced), parseReal(golden)];
  if (ours !== undefined && theirs !== undefined) {
    // Most values agree without any floor, and finding the scale costs more than the comparison.
    return difference(ours, theirs, 0, rules) && difference(ours, theirs, scale(), rules);
  }
  const isOverflow = rules.finite && /^\*+$/.test(produced);
  return produced === golden && !isOverflow ? undefined : asText(produced, golden);
}

function mismatch(place: string, statistic: string, found: Difference, details?: Partial<Finding>): Finding {
  const line = `MISMATCH ${place}: ${describe(found)}`;
  return { label: "MISMATCH", fails: true, step: null, variable: null, statistic, ...found, ...details, line };
}

/** Rows pair up by position. By default `time` is compared relatively, and `rq1`, `rq2`... share their row's scale. */
export function compareResiduals(produced: Source, golden: Source, rules: Tolerances = {}): Comparison {
  const [ours, theirs] = [parseResiduals(produced), parseResiduals(golden)];
  const unlike = (statistic: string, a: unknown, b: unknown): Comparison => ({
    passed: false,
    compared: 0,
    findings: [mismatch(statistic, statistic, asText(JSON.stringify(a), JSON.stringify(b)))],
  });
  if (ours.header !== theirs.header) return unlike("header", ours.header, theirs.header);
  if (ours.rows.length !== theirs.rows.length) return unlike("rows", ours.rows.length, theirs.rows.length);

  const names = Array.from(theirs.header.matchAll(/"([^"]*)"/g), ([, name]) => name);
  const families = names.map((name) => name?.replace(/([xyz]|_?\d+)$/, ""));
  const familyOf = (column: number) => families[column] ?? `column ${column}`;
  const findings = theirs.rows.flatMap((line, index) => {
    const [row, other] = [tokensOf(line), tokensOf(ours.rows[index])];
    const [place, step] = [`row ${index + 2}`, row[0]?.replace(/^\+/, "") ?? null];
    if (other.length !== row.length) {
      return [mismatch(`${place} / columns`, "columns", asText(other.length, row.length), { step })];
    }
    let magnitude: ((family: string) => number) | undefined;
    const scaleOf = (column: number): number => {
      magnitude ??= magnitudes(row.map((token, at) => [familyOf(at), parseReal(token) ?? 0]));
      return names[column]?.toLowerCase() === "time" ? 0 : magnitude(familyOf(column));
    };
    for (const [column, token] of row.entries()) {
      const found = tokenDifference(other[column] ?? "", token, () => scaleOf(column), rules);
      if (!found) continue;
      const variable = names[column] ?? null;
      const named = variable === null ? "" : ` (${variable})`;
      return [mismatch(`${place} / column ${column + 1}${named}`, "value", found, { step, variable })];
    }
    return [];
  });
  return { passed: findings.length === 0, compared: theirs.rows.length, findings };
}
