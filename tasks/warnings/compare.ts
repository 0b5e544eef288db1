// Finds the warnings that a build has and its baseline lacks.
import { posix } from "node:path";
import { byText, memo } from "../../graph/index.ts";
import type { Warning } from "./forms.ts";
import { steadyMessage, steadyPath } from "./incidental.ts";
import { type Roots, TREE } from "./roots.ts";
import type { NewWarning } from "./value.ts";

/** Counts a log's warnings, keeping one copy of those that repeat. */
export class Tally {
  readonly counts = new Map<Warning, number>();
  total = 0;
  private readonly copies = new Map<string, Warning>();

  /** Returns the copies that are kept. */
  add(warnings: readonly Warning[]): Warning[] {
    this.total += warnings.length;
    return warnings.map((warning) => {
      const key = `${warning.dir}\n${warning.path}\n${warning.line}\n${warning.flag}\n${warning.paragraph ?? warning.message}`;
      const copy = this.copies.get(key) ?? warning;
      if (copy === warning) this.copies.set(key, copy);
      this.counts.set(copy, (this.counts.get(copy) ?? 0) + 1);
      return copy;
    });
  }
}

export interface Build {
  readonly tally: Tally;
  readonly roots: Roots;
}

export interface Changes {
  /** Files and submodules, relative to the tree. */
  readonly changed: readonly string[];
  /** From the baseline's path to the build's. */
  readonly renames: Readonly<Record<string, string>>;
}

/** The warnings that share a path, a flag and a message, on whatever line. */
interface Identity extends Pick<NewWarning, "path" | "flag" | "message"> {
  count: number;
  readonly warnings: Warning[];
}

/** What the baseline lacks, or has less often in a file that is changed; sorted by path and message. */
export function newWarnings(baseline: Build, build: Build, changes: Changes): NewWarning[] {
  const known = identities(baseline, build, new Map(Object.entries(changes.renames)));
  const touched = new Set(changes.changed);
  const isChanged = (path: string): boolean =>
    touched.has(path) || (path.lastIndexOf("/") > 0 && isChanged(path.slice(0, path.lastIndexOf("/"))));
  return [...identities(build, baseline)]
    .map(([key, { path, flag, message, count }]) => {
      const changed = path !== null && isChanged(path);
      return { path, flag, message, changed, before: known.get(key)?.count ?? 0, after: count };
    })
    .filter(({ changed, before, after }) => before === 0 || (changed && after > before))
    .sort((a, b) => order(a.path, b.path) || order(a.message, b.message) || order(a.flag, b.flag));
}

/**
 * The new warnings when the changed files are unknown: those that the baseline lacks, or has on fewer lines of the
 * file. Lines are counted, and not occurrences, since a header that is included more often repeats the same warning.
 */
export function newOccurrences(baseline: Build, build: Build): ReadonlySet<Warning> {
  const known = identities(baseline, build);
  const lines = ({ warnings }: Identity) =>
    warnings.length === 1 ? 1 : new Set(warnings.map(({ line }) => line)).size;
  const found = new Set<Warning>();
  for (const [key, identity] of identities(build, baseline)) {
    const before = known.get(key);
    if (before && lines(identity) <= lines(before)) continue;
    for (const warning of identity.warnings) found.add(warning);
  }
  return found;
}

const MENTIONED_FILE = new RegExp(`(?<=${TREE}/)[^\\s:,'"’)]+`, "g");

/**
 * The name by which a build's file is compared. A relative path that starts from an unknown directory stands for the
 * one file of the other build whose path ends like it.
 */
function namesOfFiles({ roots }: Build, other: Build): (warning: Warning, path: string) => string {
  const theirs = new Map<string, Set<string>>();
  for (const warning of other.tally.counts.keys()) {
    const path = other.roots.fullPath(warning)?.startsWith("/") ? other.roots.path(warning) : null;
    if (path) memo(theirs, posix.basename(path), () => new Set<string>()).add(path);
  }
  return (warning, path) => {
    if (roots.fullPath(warning)?.startsWith("/")) return path;
    const end = path.replace(/^(?:\.\.\/)+/, "");
    const [match, ...more] = [...(theirs.get(posix.basename(end)) ?? [])].filter((file) => roots.mayName(end, file));
    return match && more.length === 0 ? match : end;
  };
}

function identities(
  build: Build,
  other: Build,
  renames: ReadonlyMap<string, string> = new Map(),
): Map<string, Identity> {
  const { tally, roots } = build;
  const nameOf = namesOfFiles(build, other);
  const renamed = (path: string) => renames.get(path) ?? path;
  const found = new Map<string, Identity>();
  for (const [warning, count] of tally.counts) {
    const { flag } = warning;
    const [path, message] = [roots.path(warning), roots.message(warning)];
    const name = path && renamed(nameOf(warning, path));
    const file = name && /^[/<]/.test(name) ? steadyPath(name) : name;
    const key = `${file}\n${flag}\n${steadyMessage(message.replace(MENTIONED_FILE, renamed))}`;
    const identity = found.get(key);
    if (identity) {
      identity.count += count;
      identity.warnings.push(warning);
    } else found.set(key, { path, flag, message, count, warnings: [warning] });
  }
  return found;
}

const order = (a: string | null, b: string | null): number => byText(a ?? "", b ?? "");
