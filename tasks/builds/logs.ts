// Finds errors and progress in build and job logs.
import { stripVTControlCharacters } from "node:util";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { type Host, type HostError, sh } from "../../graph/index.ts";

const EVIDENCE_LINES = 12;
const LINE_LENGTH = 400;

/** The end of a file of any size; empty if there is no such file. */
export const tailOf = (host: Host, path: string, bytes: number): Effect.Effect<string, HostError> =>
  Effect.map(host.exec(sh`tail -c ${String(bytes)} ${path}`), ({ stdout }) => stdout);

const plain = (line: string): string => stripVTControlCharacters(line).trimEnd().slice(0, LINE_LENGTH);

/** A log's last few lines, where a traceback or a batch system says what went wrong. */
export const lastLines = (host: Host, log: string): Effect.Effect<string, HostError> =>
  Effect.map(tailOf(host, log, 8192), (text) =>
    text.split("\n").map(plain).filter(Boolean).slice(-EVIDENCE_LINES).join("\n"),
  );

const makeFailed = /^(g?make(\[\d+\])?: \*\*\* |ninja: build stopped)/m;
const errorForms = [
  /(^|: |\) ?: ?)(fatal |catastrophic |internal compiler )?error( #?[\w-]+)?:/i,
  /^CMake Error|undefined reference to|^\S+-[SF]-\d*-|^\S+ \S+: ERROR /,
  makeFailed,
];

/** Whether a line of a build log opens an error of a compiler, a linker, CMake or make. */
export const opensError = (line: string): boolean =>
  !/\b(warning|note|remark)( #?[\w-]+)?:.*\berror\b/i.test(line) && errorForms.some((form) => form.test(line));

/** A build log from its first error on, for a few lines; empty if it shows none. */
export const firstErrors = (host: Host, log: string): Effect.Effect<string, HostError> =>
  host.stream(log).pipe(
    Stream.decodeText(),
    Stream.splitLines,
    Stream.map(plain),
    Stream.dropWhile((line) => !opensError(line)),
    Stream.filter((line) => line !== "" && !/^\[ *\d+%\]/.test(line)),
    Stream.take(EVIDENCE_LINES),
    Stream.intersperse("\n"),
    Stream.mkString,
  );

/** Whether errors are the machine's doing, and so say nothing about the code. */
export const blamesMachine = (errors: string): boolean =>
  /quota exceeded|no space left on device|killed signal|signal 9\b|cannot allocate memory|memory exhausted|stale (nfs )?file handle|input\/output error/i.test(
    errors,
  );

export const machineFault = ({ name }: Host): string =>
  `${name} ran out of space or memory, or its disk failed. Free some, and make it again.`;

/**
 * Why the end of a build log shows a failed or unfinished build, if it does. `omega.exe` exists before make has
 * finished.
 */
export function makeTrouble(tail: string): string | null {
  const text = stripVTControlCharacters(tail);
  if (makeFailed.test(text)) return "its log shows that make failed";
  return /^\[ *\d+%\]/m.test(text) && !/^\[100%\]/m.test(text) ? "its log ends before make had finished" : null;
}

/** How far make or Ninja had come by the end of this output, as in `42%`. */
export function percentBuilt(output: string): string | null {
  const [, percent, done, all] = [...output.matchAll(/^\[(?: *(\d+)%|(\d+)\/([1-9]\d*))\]/gm)].at(-1) ?? [];
  if (done) return `${Math.floor((100 * Number(done)) / Number(all))}%`;
  return percent ? `${percent}%` : null;
}

export const buildProgress = (host: Host, log: string): Effect.Effect<string | null, HostError> =>
  Effect.map(tailOf(host, log, 8192), percentBuilt);
