// Writes and parses the positions file, which lies beside a digest and says where the values are.
import { createHash } from "node:crypto";
import { byKey, type Key, keyOf } from "./format.ts";
import { parseReal, scientific } from "./numbers.ts";
import type { Placed } from "./projection.ts";
import { BadFile, linesOf } from "./source.ts";

export interface PlacedRow extends Key, Placed {}

export interface Positions {
  /** The `fingerprintOf` the digest that they were written with. */
  readonly digest: string;
  readonly rows: ReadonlyMap<string, PlacedRow>;
}

const version = "1";
const columns = ["step", "variable", "count", "peak", "spacing", "re1", "im1", "re2", "im2"];

/** `digest.txt` has `digest.positions.txt`. */
export const positionsBeside = (digest: string): string => digest.replace(/(\.txt)?$/, ".positions$1");

export const fingerprintOf = (digestText: string): string =>
  createHash("sha256").update(digestText).digest("hex").slice(0, 16);

export function formatPositions(rows: readonly PlacedRow[], digestText: string): string {
  const fields = ({ step, variable, count, peak, spacing, sums }: PlacedRow) =>
    [step, variable, count, ...[peak, spacing, ...sums].map(scientific)].join("\t");
  const title = `# positions ${version} of digest ${fingerprintOf(digestText)}, ${rows.length} rows`;
  return `${[title, `# ${columns.join("\t")}`, ...rows.toSorted(byKey).map(fields)].join("\n")}\n`;
}

export function parsePositions(path: string): Positions {
  const malformed = (problem: string) => new BadFile(path, `${problem}; write or bless it again, or delete it`);
  const rows = new Map<string, PlacedRow>();
  let title: RegExpExecArray | null = null;
  let number = 0;
  for (const line of linesOf(path)) {
    number++;
    if (line.trim() === "" || (title && line.startsWith("#"))) continue;
    if (!title) {
      const found = /^# positions (\d+)/.exec(line)?.[1] ?? version;
      if (found !== version) throw new BadFile(path, `it has format ${found}; upgrade omega-pipeline to read it`);
      title = /^# positions \d+ of digest (\w+), (\d+) rows/.exec(line);
      if (!title) throw malformed("it does not begin like a positions file");
      continue;
    }
    const [step = "", variable = "", ...rest] = line.split("\t");
    const numbers = rest.map((text) => parseReal(text.trim()));
    if (numbers.length !== columns.length - 2 || numbers.includes(undefined) || rows.has(keyOf({ step, variable }))) {
      throw malformed(`line ${number} is damaged or repeated`);
    }
    const [count, peak, spacing, ...sums] = numbers as [number, number, number, ...number[]];
    rows.set(keyOf({ step, variable }), { step, variable, count, peak, spacing, sums });
  }
  if (!title || rows.size !== Number(title[2])) throw malformed("it has lost or gained rows");
  return { digest: title[1] as string, rows };
}
