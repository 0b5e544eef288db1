import { posix } from "node:path";
import picomatch from "picomatch/posix.js";
import { memo } from "./memo.ts";

/** A glob, as the directory to list and a test for what is found there. */
export interface Glob {
  /** The part before the first wildcard. */
  readonly base: string;
  /** The rest. */
  readonly below: string;
  readonly depth: number | undefined;
  /** Takes a path relative to `base`. */
  matches(path: string): boolean;
}

const globs = new Map<string, Glob>();

const scanned = new Map<string, boolean>();

export const isGlob = (pattern: string): boolean =>
  /[*?[{]/.test(pattern) && memo(scanned, pattern, () => picomatch.scan(pattern).isGlob);

/** Text that every match of a pattern begins with. */
export const literalStart = (pattern: string): string =>
  isGlob(pattern) ? pattern.slice(0, pattern.search(/[*?[{(!+@\\]/)) : pattern;

export const globOf = (pattern: string): Glob =>
  memo(globs, pattern, () => {
    const { base, glob } = picomatch.scan(pattern, { unescape: true });
    const depth = glob.includes("**") ? undefined : glob.split("/").length;
    return { base: base || ".", below: glob, depth, matches: picomatch(glob, { posix: true }) };
  });

const untidy = /(?:^|\/)\.{0,2}(?:\/|$)/;

/** Most paths are tidy already, and normalising is slow. */
export const tidy = (path: string): string =>
  untidy.test(path) ? posix.normalize(path).replace(/(.)\/$/, "$1") : path;

export const isWithin = (path: string, dir: string): boolean => path === dir || path.startsWith(`${dir}/`);

/** Whether a pattern names a path, or a directory above it. */
export function covers(pattern: string, path: string): boolean {
  if (isWithin(path, pattern)) return true;
  if (!isGlob(pattern)) return false;
  const { base, matches } = globOf(pattern);
  return base === "." ? matches(path) : isWithin(path, base) && matches(path.slice(base.length + 1));
}

export interface Patterns {
  /** Those that add files. */
  readonly adding: readonly string[];
  /** Of them, those that may match nothing: they were written with `?` in front. */
  readonly optional: readonly string[];
  /** Whether those that start with `!` leave a file in. */
  keeps(path: string): boolean;
}

const isMarked = (pattern: string): boolean => pattern[0] === "!" || pattern[0] === "?";
const keepsAll = (): boolean => true;

export function splitPatterns(patterns: readonly string[], spell: (path: string) => string = tidy): Patterns {
  if (!patterns.some(isMarked)) return { adding: patterns.map(spell), optional: [], keeps: keepsAll };
  const marked = (mark: string) =>
    patterns.filter((pattern) => pattern[0] === mark).map((pattern) => spell(pattern.slice(1)));
  const [removing, optional] = [marked("!"), marked("?")];
  return {
    adding: [...patterns.filter((pattern) => !isMarked(pattern)).map(spell), ...optional],
    optional,
    keeps: (path) => !removing.some((pattern) => covers(pattern, path)),
  };
}

/** The directory that must exist for an output to be written. */
export const parentOf = (cwd: string, output: string): string =>
  posix.resolve(cwd, isGlob(output) ? globOf(output).base : posix.dirname(output));
