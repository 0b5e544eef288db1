// Reads the files that digests are made from, and the errors for bad ones.
import { readFileSync } from "node:fs";
import { getSystemErrorMap } from "node:util";

export class BadFile extends Error {
  constructor(
    readonly file: string,
    readonly problem: string,
  ) {
    super(`${file}: ${problem}`);
  }
}

/** The file was named wrongly or cannot be reached, so nothing is known of its contents. */
export class AbsentFile extends BadFile {}

/** A local path, or text with the name that messages call it by. */
export type Source = string | { readonly name: string; readonly text: string };

/** Runs a file-system call, and turns its failure into an AbsentFile. */
export function accessFile<A>(path: string, call: (path: string) => A): A {
  try {
    return call(path);
  } catch (error) {
    const { errno = 0, message } = error as NodeJS.ErrnoException;
    throw new AbsentFile(path, getSystemErrorMap().get(errno)?.[1] ?? message);
  }
}

export function linesOf(source: Source): { readonly name: string; readonly lines: readonly string[] } {
  const { name, text } =
    typeof source === "string" ? { name: source, text: accessFile(source, (at) => readFileSync(at, "utf8")) } : source;
  return { name, lines: text.replace(/^\uFEFF/, "").split(/\r\n?|\n/) };
}

const surrogate = /[\uD800-\uDFFF]/;

/** Python's order of strings, which is neither the locale's nor that of UTF-16. */
export function byCodePoint(a: string, b: string): number {
  if (a === b) return 0;
  if (surrogate.test(a) || surrogate.test(b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : 1;
}
