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
  // Omega's configure runs CIME and ignores its status, so the cause comes before CMake's own error.
  /^Traceback \(most recent call last\)/,
];

/** Whether a line of a build log opens an error of a compiler, a linker, CMake or make. */
export const opensError = (line: string): boolean =>
  !/\b(warning|note|remark)( #?[\w-]+)?:.*\berror\b/i.test(line) && errorForms.some((form) => form.test(line));

/** The start and the end of some lines, since a traceback gives its cause last. */
function abridged(lines: readonly string[]): string {
  const cause = lines[0]?.startsWith("Traceback") ? lines.findIndex((line, at) => at > 0 && /^\S/.test(line)) : -1;
  const kept = cause > 5 ? [...lines.slice(0, 1), "  …", ...lines.slice(cause - 4)] : lines;
  return kept.slice(0, EVIDENCE_LINES).join("\n");
}

/** A build log from its first error on, for a few lines; empty if it shows none. */
export const firstErrors = (host: Host, log: string): Effect.Effect<string, HostError> =>
  host.stream(log).pipe(
    Stream.decodeText(),
    Stream.splitLines,
    Stream.map(plain),
    Stream.dropWhile((line) => !opensError(line)),
    Stream.filter((line) => line !== "" && !/^\[ *\d+%\]/.test(line)),
    Stream.take(20 * EVIDENCE_LINES),
    Stream.runCollect,
    Effect.map((lines) => abridged([...lines])),
  );

/** The gist of some errors on one line, as in `Driver.cpp:19: 'Salinty' was not declared in this scope`. */
export function firstErrorIn(errors: string): string {
  const lines = errors.split("\n").filter(Boolean);
  const [first = "", second = ""] = lines;
  const raised = lines.findLast((line) => /^[\w.]+(Error|Exception)\b/.test(line));
  const line = raised ?? (first.startsWith("CMake Error") ? `${first} ${second.trim()}` : first);
  return line
    .replace(/(?<=^|\s)\/[^\s:]*\//g, "")
    .replace(/(:\d+):\d+:/, "$1:")
    .replace(/: (fatal )?error:/, ":")
    .slice(0, 160);
}

/** Whether errors show a full or failing disk, a lost node or a missing licence, none of which any code can cause. */
export const blamesSite = (errors: string): boolean =>
  /quota exceeded|no space left on device|stale (nfs )?file handle|input\/output error|due to node failure|flexlm|flexnet|licen[sc]e (checkout|server|manager|has expired)|(no valid|could not (check ?out|obtain)|unable to (check ?out|obtain))( an?)? licen[sc]e/i.test(
    errors,
  );

/** Whether a program's last words show that it was stopped from outside. A crash of one rank also kills the others. */
export const showsKill = (output: string): boolean =>
  /SIGKILL|SIGTERM|due to (time limit|preemption)/i.test(output) &&
  !/SIGSEGV|SIGFPE|SIGABRT|segmentation|abort/i.test(output);

/** Whether the errors of a build or a setup are the machine's doing, and so say nothing about the code. */
export const blamesMachine = (errors: string): boolean =>
  blamesSite(errors) ||
  /killed signal|signal 9\b|SIGKILL|(\]|error:) (Killed|Terminated|Hangup|Interrupt)\b|cannot allocate memory|memory exhausted|out of memory|\bMemoryError|resource temporarily unavailable|is not able to compile a simple test|polaris\/io\.py|could not resolve host|connection (refused|timed out|reset)|network is unreachable|\b(URL|HTTP|Connection)Error/i.test(
    errors,
  );

export const machineFault = ({ name }: Host): string =>
  `${name} lacked space, memory, a licence, a download or a working compiler, which says nothing about the code. Mend that, and make it again.`;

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

/** Whether a build log ends as a whole build does. CMake says 100% while the last files are still to be compiled and linked. */
export function makeFinished(tail: string): boolean {
  const last =
    stripVTControlCharacters(tail)
      .match(/^\[ *\d+%\].*/gm)
      ?.at(-1) ?? "";
  return percentBuilt(tail) === "100%" && !makeTrouble(tail) && !/\] (Building|Linking) /.test(last);
}

export const buildProgress = (host: Host, log: string): Effect.Effect<string | null, HostError> =>
  Effect.map(tailOf(host, log, 8192), percentBuilt);
