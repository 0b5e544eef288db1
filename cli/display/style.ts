import { stripVTControlCharacters, styleText } from "node:util";
import type { State } from "../../graph/outcome.ts";

type Format = Parameters<typeof styleText>[0];

export type Paint = (format: Format, text: string) => string;

/** Colours text only for a terminal, and never under `NO_COLOR`. */
export const painterFor = (stream: NodeJS.WriteStream): Paint =>
  stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb"
    ? (format, text) => styleText(format, text)
    : (_, text) => text;

export const colourOf: Readonly<Record<State, Format>> = {
  built: "green",
  cached: "dim",
  restored: "green",
  adopted: "green",
  skipped: "dim",
  failed: "red",
  blocked: "yellow",
  withheld: "yellow",
  waiting: "cyan",
  pending: "cyan",
};

/** Text that can neither move the cursor nor change colours. */
export const oneLine = (text: string): string => stripVTControlCharacters(text).replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ");

export const indented = (text: string, by = "    "): string => text.trimEnd().replace(/^(?=.)/gm, by);

/** Rows of cells as aligned lines. The last cell of a row is not padded. */
export function table(rows: readonly (readonly string[])[]): string {
  const widths: number[] = [];
  for (const row of rows)
    for (const [index, cell] of row.slice(0, -1).entries()) widths[index] = Math.max(widths[index] ?? 0, cell.length);
  const line = (row: readonly string[]) => row.map((cell, index) => cell.padEnd(widths[index] ?? 0)).join("  ");
  return rows.map((row) => `${line(row).trimEnd()}\n`).join("");
}
