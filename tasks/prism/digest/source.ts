// Reads the files that digests are made from, and the errors for bad ones.
import { closeSync, openSync, readSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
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

export const nameOf = (source: Source): string => (typeof source === "string" ? source : source.name);

const longestLine = 2 ** 20;

function* piecesOf(path: string): Generator<string> {
  const descriptor = accessFile(path, (at) => openSync(at, "r"));
  try {
    const [buffer, decoder] = [Buffer.allocUnsafe(2 ** 16), new StringDecoder("utf8")];
    for (;;) {
      const length = accessFile(path, () => readSync(descriptor, buffer));
      if (length === 0) return yield decoder.end();
      yield decoder.write(buffer.subarray(0, length));
    }
  } finally {
    closeSync(descriptor);
  }
}

/** Reads as far as the caller does, so that a large file of the wrong kind is refused at its start. */
export function* linesOf(source: Source): Generator<string, void> {
  const refuse = (problem: string) => new BadFile(nameOf(source), `${problem}. Check that this is the right file`);
  let rest: string | undefined;
  for (const piece of typeof source === "string" ? piecesOf(source) : [source.text]) {
    if (piece.includes("\0")) throw refuse("it is binary or UTF-16, and not plain text");
    // A CR at the end of a piece may be half of a CRLF.
    const lines = (rest === undefined ? piece.replace(/^\uFEFF/, "") : rest + piece).split(/\r\n|\n|\r(?!$)/);
    rest = lines.pop() as string;
    yield* lines;
    if (rest.length > longestLine) throw refuse("it has a line of more than 1 MiB");
  }
  yield (rest ?? "").replace(/\r$/, "");
}

const surrogate = /[\uD800-\uDFFF]/;

/** Python's order of strings, which is neither the locale's nor that of UTF-16. */
export function byCodePoint(a: string, b: string): number {
  if (a === b) return 0;
  if (surrogate.test(a) || surrogate.test(b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : 1;
}
