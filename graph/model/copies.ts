// Where `fetch` puts the copies of a hosted target's outputs.

import { posix } from "node:path";
import type { Contents } from "./files.ts";
import { covers, globOf, isGlob, isWithin, quoteName, splitPatterns, takesIn, tidy, unquote } from "./patterns.ts";

/** Where a file lies on its host and where its copy goes: at `path` below each of two directories. */
export interface Route {
  /** From the host's root. It may be absolute, or `~`. */
  readonly from: string;
  /** From the pipeline's directory. */
  readonly to: string;
  readonly path: string;
}

/** A copy has the path that its file has below the root. A file outside the root goes below `fetched/HOST`. */
export function routeOf(host: string, dir: string | undefined, output: string): Route {
  const whole = tidy(output[0] === "/" || dir === undefined ? output : posix.join(dir, output));
  const start = (dir?.startsWith("~/") ? /^(\/|~\/|(\.\.\/)+)/ : /^(\/|(\.\.\/)+)/).exec(whole)?.[0];
  return start
    ? { from: start, to: `fetched/${host}`, path: whole.slice(start.length) }
    : { from: ".", to: ".", path: whole };
}

/** The path of an output's copy from the pipeline's directory. */
export function copyOf(host: string, dir: string | undefined, output: string): string {
  const { to, path } = routeOf(host, dir, output);
  return posix.join(to, path);
}

/** The files that `fetch` or `temporary` chooses among a result's. */
export function chosenAmong(outputs: Contents, patterns: readonly string[]): string[] {
  return patterns.length === 0 ? [] : Object.keys(outputs).filter(takesIn(patterns));
}

/** Patterns for the copies that a target will make. `fetch: ["*.csv"]` stands only for those among its own outputs. */
export function copyPatterns(
  host: string,
  dir: string | undefined,
  outputs: readonly string[],
  fetch: readonly string[],
): string[] {
  const { adding: wanted } = splitPatterns(fetch);
  const isWanted = takesIn(fetch);
  const mayHold = (output: string, pattern: string) =>
    isGlob(pattern) &&
    pattern.includes("**") &&
    (globOf(pattern).base === "." || isWithin(output, globOf(pattern).base));
  const patterns = splitPatterns(outputs).adding.flatMap((output) =>
    isWanted(unquote(output)) || wanted.some((pattern) => pattern === output || mayHold(output, pattern))
      ? output
      : wanted.filter((pattern) => covers(output, unquote(pattern))),
  );
  return patterns.map((pattern) => copyOf(quoteName(host), dir && quoteName(dir), pattern));
}
