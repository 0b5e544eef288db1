// Writes and parses the text of a digest.
import { parseReal, scientific } from "./numbers.ts";
import { BadFile, byCodePoint, linesOf, nameOf, type Source } from "./source.ts";

export const statistics = ["min", "max", "sum", "sum_sq"] as const;
export type Statistic = (typeof statistics)[number];
const columns = ["step", "variable", "count", ...statistics];

export interface Key {
  readonly step: string;
  readonly variable: string;
}

/** A line of a digest. `count` is text because it is compared as text. */
export interface Row extends Key, Readonly<Record<Statistic, number>> {
  readonly count: string;
}

export const keyOf = ({ step, variable }: Key): string => `${step} / ${variable}`;

export const byKey = (a: Key, b: Key): number => byCodePoint(a.step, b.step) || byCodePoint(a.variable, b.variable);

export function formatDigest(rows: readonly Row[]): string {
  const fields = (row: Row) => [row.step, row.variable, row.count, ...statistics.map((name) => scientific(row[name]))];
  return `# ${[columns, ...rows.toSorted(byKey).map(fields)].map((line) => line.join("\t")).join("\n")}\n`;
}

/** The row on a line, or what is wrong with the line. */
function rowOn(line: string): Row | string {
  const fields = line.split("\t");
  if (fields.length !== columns.length) return `needs ${columns.length} tab-separated fields, and has ${fields.length}`;
  const [step = "", variable = "", count = ""] = fields;
  if (step.endsWith(".h5")) return "is in the old format, with a file name in place of the step";
  if (!/^\d+$/.test(count)) return "has a count that is not a whole number";
  const values = fields.slice(-statistics.length).map((text) => parseReal(text.trim()));
  if (values.includes(undefined)) return `has a ${statistics[values.indexOf(undefined)]} that is not a number`;
  const [min, max, sum, sum_sq] = values as [number, number, number, number];
  return { step, variable, count, min, max, sum, sum_sq };
}

/** The rows by `STEP / VARIABLE`. A digest without rows, with a repeated row or in the old format is refused. */
export function parseDigest(source: Source): ReadonlyMap<string, Row> {
  const name = nameOf(source);
  const malformed = (index: number, problem: string) =>
    new BadFile(name, `line ${index + 1} ${problem}; make the digest again with \`digest write\``);
  const rows = new Map<string, Row>();
  let index = -1;
  for (const line of linesOf(source)) {
    index++;
    if (line.trim() === "" || line.startsWith("#")) continue;
    const row = rowOn(line);
    if (typeof row === "string") throw malformed(index, row);
    const key = keyOf(row);
    if (rows.has(key)) throw malformed(index, `repeats the row ${key}`);
    rows.set(key, row);
  }
  if (rows.size === 0) throw new BadFile(name, "the digest has no rows, so there is nothing to compare");
  return rows;
}
