// Lays out plain text for a terminal or a log.
import { stripVTControlCharacters } from "node:util";

/** Text without line breaks or escape sequences, which could move a cursor or give GitHub's runner a command. */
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
