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
  const rows = rest.flatMap((line) => (line.trim() === "" ? [] : [line.trim().split(/\s+/)]));
  if (rows.length === 0) throw new BadFile(name, "the residuals have no rows, so there is nothing to compare");
  return { header, rows };
}

function tokenDifference(produced: string, golden: string, scale: number, rules: Tolerances): Difference | undefined {
  if ([produced, golden].every((token) => /^[+-]?\d+$/.test(token))) {
    return BigInt(produced) === BigInt(golden) ? undefined : asText(produced, golden);
  }
  const [ours, theirs] = [parseReal(produced), parseReal(golden)];
  if (ours !== undefined && theirs !== undefined) return difference(ours, theirs, scale, rules);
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
  const findings = theirs.rows.flatMap((row, index) => {
    const other = ours.rows[index] ?? [];
    const [place, step] = [`row ${index + 2}`, row[0]?.replace(/^\+/, "") ?? null];
    if (other.length !== row.length) {
      return [mismatch(`${place} / columns`, "columns", asText(other.length, row.length), { step })];
    }
    const magnitude = magnitudes(row.map((token, column) => [familyOf(column), parseReal(token) ?? 0]));
    for (const [column, token] of row.entries()) {
      const variable = names[column] ?? null;
      const scale = variable?.toLowerCase() === "time" ? 0 : magnitude(familyOf(column));
      const found = tokenDifference(other[column] ?? "", token, scale, rules);
      const named = variable === null ? "" : ` (${variable})`;
      if (found) return [mismatch(`${place} / column ${column + 1}${named}`, "value", found, { step, variable })];
    }
    return [];
  });
  return { passed: findings.length === 0, compared: theirs.rows.length, findings };
}
