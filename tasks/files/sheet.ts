// Reads CSV and TSV as spreadsheets save them.
import { isUtf8 } from "node:buffer";
import { parse } from "csv-parse/sync";
import { Failed, messageOf } from "../../graph/index.ts";

export interface Sheet {
  readonly columns: readonly string[];
  /** Those that are not blank, each with the line on which it ends. */
  readonly rows: readonly { readonly line: number; readonly cells: readonly string[] }[];
}

/** Excel writes UTF-16 for "Unicode text", and the Windows code page for plain "CSV". */
function encodingOf(bytes: Buffer): string {
  if ((bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] !== 0 && bytes[1] === 0)) return "utf-16le";
  if ((bytes[0] === 0xfe && bytes[1] === 0xff) || bytes[0] === 0) return "utf-16be";
  return isUtf8(bytes) ? "utf-8" : "windows-1252";
}

/** A tab if the first row has one, else whichever of comma and semicolon it has more of. */
function delimiterOf(file: string, text: string): string {
  const header = /^.*\S.*$/m.exec(text.replace(/"[^"]*"/g, "x"))?.[0] ?? "";
  const [commas = 0, semicolons = 0] = [",", ";"].map((sign) => header.split(sign).length - 1);
  if (/\S *\t/.test(header.replace(/[,;]\s+/g, ",").trimEnd()) || (/\.tsv$/i.test(file) && commas + semicolons === 0))
    return "\t";
  return semicolons > commas ? ";" : ",";
}

/** Throws a failure that gives the line and the cure. */
export function readSheet(file: string, bytes: Buffer): Sheet {
  const refuse = (reason: string) => new Failed({ reason });
  const decoded = new TextDecoder(encodingOf(bytes)).decode(bytes).replace(/\r\n?/g, "\n");
  if (decoded.includes("\0")) throw refuse(`${file} is not text. Save the sheet as CSV`);
  // Excel takes a first line such as `sep=;` for the delimiter.
  const [announcement = "", announced] = /^"?sep=(.)"?(?=\n)/i.exec(decoded) ?? [];
  const text = decoded.slice(announcement.length);
  const all: Sheet["rows"][number][] = [];
  try {
    parse(text, {
      delimiter: announced ?? delimiterOf(file, text),
      relax_column_count: true,
      relax_quotes: true,
      trim: true,
      on_record: (cells, { lines }) => {
        if (cells.some((cell) => cell !== "")) all.push({ line: lines, cells });
        return null;
      },
    });
  } catch (error) {
    throw refuse(
      `${file} is not valid CSV: ${messageOf(error)}. Close each quote, and double one that is inside a cell`,
    );
  }
  const [header, ...rows] = all;
  if (!header) throw refuse(`${file} is empty. Its first row must name the columns`);
  const names = header.cells.map((name) => name.trim());
  const repeated = names.find(
    (name, at) => name !== "" && names.findIndex((other) => other.toLowerCase() === name.toLowerCase()) < at,
  );
  if (repeated) throw refuse(`${file} has two columns called ${repeated}. Rename one`);
  for (const { line, cells } of rows) {
    const stray = cells.findIndex((cell, at) => cell !== "" && !names[at]);
    if (stray >= 0)
      throw refuse(
        `line ${line} of ${file} has a value in column ${stray + 1}, which has no name. The first row must name every column, with no title above it; a cell that holds the delimiter needs quotes`,
      );
    if (cells.length <= names.findLastIndex(Boolean))
      throw refuse(
        `line ${line} of ${file} has ${cells.length} of ${names.length} cells. Add a delimiter for each empty one`,
      );
  }
  const named = (cells: readonly string[]) => cells.filter((_, at) => names[at]);
  return { columns: named(names), rows: rows.map(({ line, cells }) => ({ line, cells: named(cells) })) };
}
