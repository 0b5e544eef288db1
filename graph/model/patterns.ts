// The patterns of `inputs`, `outputs` and `for`: files, directories and globs.

import { posix } from "node:path";
import picomatch from "picomatch/posix.js";
import { memo } from "./memo.ts";

/** What a quoted sign is shifted by. That makes it half of a surrogate pair, which no real name holds. */
const quoteShift = 0xdc00;
const quotedSign = /[\udc20-\udc7e]/gu;
const hasQuotedSign = /[\udc20-\udc7e]/;
const unquoteSign = (sign: string): string => String.fromCharCode(sign.charCodeAt(0) - quoteShift);

/** The pattern that means exactly this name, whatever signs it holds. It can be joined to other patterns. */
export const quoteName = (name: string): string =>
  name.replace(/[\\*?[\]{}()!|]/g, (sign) => String.fromCharCode(sign.charCodeAt(0) + quoteShift));

/** A pattern's text with its quoted signs as they were. For one that is no glob, that is its path. */
export const unquote = (pattern: string): string =>
  hasQuotedSign.test(pattern) ? pattern.replace(quotedSign, unquoteSign) : pattern;

/** A glob, as the directory to list and tests for what is found there. The tests take paths relative to `base`. */
export interface Glob {
  /** The path before the first wildcard. */
  readonly base: string;
  /** What every match's first name below `base` begins with. */
  readonly prefix: string;
  readonly depth: number;
  matches(path: string): boolean;
  /** Whether a directory could hold a match. */
  leadsOn(dir: string): boolean;
}

const globs = new Map<string, Glob>();
const scanned = new Map<string, boolean>();

export const isGlob = (pattern: string): boolean =>
  /[*?[{]/.test(pattern) && memo(scanned, pattern, () => picomatch.scan(pattern).isGlob);

/** Text that every match of a pattern begins with. */
export const literalStart = (pattern: string): string =>
  unquote(isGlob(pattern) ? pattern.slice(0, pattern.search(/[*?[{(!+@\\]/)) : pattern);

const matcherFor = (glob: string): ((path: string) => boolean) =>
  picomatch(
    glob.replace(quotedSign, (sign) => `[\\x${(sign.charCodeAt(0) - quoteShift).toString(16)}]`),
    { posix: true, literalBrackets: unquote(glob) === glob ? undefined : false },
  );

export const globOf = (pattern: string): Glob =>
  memo(globs, pattern, () => {
    const { base, glob } = picomatch.scan(pattern, { unescape: true });
    const steps = glob.split("/");
    const depth = glob.includes("**") ? Number.POSITIVE_INFINITY : steps.length;
    const spansSteps = /[{(][^})]*\//.test(glob);
    const namesHidden = /(^|[/{,(|])\./.test(glob);
    const anyDepthAt = steps.findIndex((step) => step.includes("**"));
    const leading = spansSteps ? [] : steps.slice(0, anyDepthAt < 0 ? -1 : anyDepthAt).map(matcherFor);
    return {
      base: unquote(base) || ".",
      prefix: literalStart(steps[0] ?? "").replace(/^.*[{(].*$/, ""),
      depth,
      matches: matcherFor(glob),
      leadsOn: (dir) => dir.split("/").every((name, at) => leading[at]?.(name) ?? (namesHidden || name[0] !== ".")),
    };
  });

const untidy = /(?:^|\/)\.{0,2}(?:\/|$)/;

/** A path without `./`, `//` or a final slash. Most have none, and normalising is slow. */
export const tidy = (path: string): string =>
  untidy.test(path) ? posix.normalize(path).replace(/(.)\/$/, "$1") : path;

export const isWithin = (path: string, dir: string): boolean =>
  path.startsWith(dir) && (path.length === dir.length || path[dir.length] === "/");

/** Where a path leads from a directory. One that begins with `..` leads there even if the directory is yet to be made. */
export const under = (dir: string, path: string): string =>
  path[0] === "/" ? path : path.startsWith("..") ? posix.join(dir, path) : `${dir}/${path}`;

/** A path as it is stored: relative to a root if it lies within it, so that the root can be moved. */
export const relativeTo = (root: string, path: string): string =>
  isWithin(path, root) ? path.slice(root.length + 1) || "." : path;

/** The directories above a path, outermost first. */
export function above(path: string): string[] {
  const dirs: string[] = [];
  for (let at = path.indexOf("/"); at >= 0; at = path.indexOf("/", at + 1)) dirs.push(path.slice(0, at));
  return dirs;
}

/** Whether a pattern names a path, or a directory above it. */
export function covers(pattern: string, path: string): boolean {
  if (isWithin(path, unquote(pattern))) return true;
  if (!isGlob(pattern)) return false;
  const { base, matches } = globOf(pattern);
  return base === "." ? matches(path) : isWithin(path, base) && matches(path.slice(base.length + 1));
}

export interface Patterns {
  /** The patterns that add files. */
  readonly adding: readonly string[];
  /** Of them, those that may match nothing: they were written with `?` in front. */
  readonly optional: readonly string[];
  /** The patterns that were written with `!` in front. */
  readonly removing: readonly string[];
  /** Whether the removing patterns leave a file in. */
  keeps(path: string): boolean;
}

const isMarked = (pattern: string): boolean => pattern[0] === "!" || pattern[0] === "?";
const none: readonly string[] = [];
const keepsAll = (): boolean => true;

export function splitPatterns(patterns: readonly string[], spell: (path: string) => string = tidy): Patterns {
  if (!patterns.some(isMarked)) return { adding: patterns.map(spell), optional: none, removing: none, keeps: keepsAll };
  const marked = (mark: string) =>
    patterns.filter((pattern) => pattern[0] === mark).map((pattern) => spell(pattern.slice(1)));
  const [removing, optional] = [marked("!"), marked("?")];
  return {
    adding: [...patterns.filter((pattern) => !isMarked(pattern)).map(spell), ...optional],
    optional,
    removing,
    keeps: (path) => !removing.some((pattern) => covers(pattern, path)),
  };
}

/** Whether a list of patterns takes in a path. */
export function takesIn(patterns: readonly string[], spell?: (path: string) => string): (path: string) => boolean {
  const { adding, keeps } = splitPatterns(patterns, spell);
  return (path) => adding.some((pattern) => covers(pattern, path)) && keeps(path);
}

/** The directories that must exist for these outputs to be written. */
export const parentsOf = (cwd: string, outputs: readonly string[]): string[] => [
  ...new Set(
    splitPatterns(outputs).adding.map((output) =>
      posix.resolve(cwd, isGlob(output) ? globOf(output).base : posix.dirname(unquote(output))),
    ),
  ),
];
