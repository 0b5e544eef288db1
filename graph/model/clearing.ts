// What may become of the files that lie where a target is about to write.

import { Failed } from "./errors.ts";
import {
  type Contents,
  type Entry,
  firstDifference,
  type Listing,
  type Look,
  recorded,
  type Snapshot,
  signatureOf,
  snapshot,
} from "./files.ts";
import { above, globOf, isGlob, splitPatterns, takesIn, under, unquote } from "./patterns.ts";
import type { ResultRecord } from "./record.ts";

export interface Clearing {
  /** Files that are as this pipeline wrote them, which can be made again. */
  readonly ours: readonly string[];
  /** Files, and whole repositories, that nothing can make again. They are set aside, never deleted. */
  readonly foreign: readonly string[];
}

/** Sorts the files in the way. A repository that holds anything foreign stays in one piece. */
export function sortOut(present: Contents, isOurs: (path: string, content: string) => boolean): Clearing {
  const paths = Object.keys(present);
  const repositories = new Set(paths.flatMap((path) => /^(.+?)\/\.(git|hg|svn)(\/|$)/.exec(path)?.[1] ?? []));
  const repositoryOf = (path: string) =>
    repositories.size > 0 ? above(path).find((dir) => repositories.has(dir)) : undefined;
  const foreign = new Set(
    paths.filter((path) => !isOurs(path, present[path] as string)).map((path) => repositoryOf(path) ?? path),
  );
  return { ours: paths.filter((path) => !foreign.has(repositoryOf(path) ?? path)), foreign: [...foreign] };
}

/** Where a file goes in a directory of files that were moved away: at its own path, made safe to put below another. */
export const placeIn = (dir: string, path: string): string => `${dir}/${path.replace(/^\/|(?<=^|\/)\.\.(?=\/)/g, "_")}`;

const firstOf = (paths: readonly string[]): string =>
  `${paths[0]}${paths.length > 1 ? ` and ${paths.length - 1} more` : ""}`;

export const setAsideNote = (paths: readonly string[], dir: string): string =>
  `nothing here can make ${firstOf(paths)} again, so ${paths.length > 1 ? "they were" : "it was"} moved to ${dir}`;

/** The directories that stand between the outputs' own and these files. Restoring must not go through a link at one. */
function directoriesBetween(outputs: readonly string[], paths: readonly string[]): string[] {
  const named = new Set(
    splitPatterns(outputs).adding.flatMap((output) =>
      above(isGlob(output) ? `${globOf(output).base}/` : unquote(output)),
    ),
  );
  const isDeclared = takesIn(outputs);
  return [...new Set(paths.filter(isDeclared).flatMap(above))].filter((dir) => dir !== "" && !named.has(dir));
}

/** A directory for files that were in a target's way. `clean` lists each, and deletes one only if it is named. */
export const replacedDir = (state: string, label: string, tag: string): string =>
  `${state}/replaced/${label.replace(/[^\w-]+/g, "_").slice(0, 60)}/${tag}`;

export const retiredNote = (paths: readonly string[]): string =>
  `no instance declares ${firstOf(paths)} any more, so ${paths.length > 1 ? "they are" : "it is"} put away until one does`;

/** Of the files under an orphan's patterns, those that it wrote. After an attempt with no record, that may be any. */
export function orphansAmong(
  contents: Contents,
  { isDeclared }: { isDeclared(path: string): boolean },
  records: readonly (Pick<ResultRecord, "outputs"> | null)[],
): Contents {
  const isWritten = (path: string) => records.some((record) => !record || path in record.outputs);
  return Object.fromEntries(Object.entries(contents).filter(([path]) => isWritten(path) && !isDeclared(path)));
}

/** How a record's files differ from those that are there now, if they do. */
export function damageBetween(recorded: Contents, present: Contents): string | undefined {
  const path = firstDifference(recorded, present);
  return (
    path &&
    `${path} ${!present[path] ? "is missing" : recorded[path] ? "has changed" : "is not among the files that these inputs gave"}`
  );
}

/** A target's files as they are now: what its outputs name, and whatever else its record lists. */
export function* filesInPlace(cwd: string, outputs: readonly string[], record?: ResultRecord | null): Look<Contents> {
  const { contents } = yield* snapshot(cwd, outputs, "outputs");
  const others = Object.entries(record?.outputs ?? {}).filter(([path]) => !(path in contents));
  if (others.length === 0) return contents;
  const isDeclared = takesIn(outputs);
  const named = yield* recorded(cwd, Object.fromEntries(others.filter(([path]) => !isDeclared(path))));
  return { ...contents, ...named.contents };
}

/** Links that stand where restoring these files needs directories. */
export function* linksInTheWay(cwd: string, outputs: readonly string[], paths: readonly string[]): Look<Contents> {
  const dirs = directoriesBetween(outputs, paths);
  const { contents } = yield* recorded(cwd, Object.fromEntries(dirs.map((dir) => [dir, "link:"])));
  const links = dirs.filter((dir) => contents[dir] !== undefined && contents[dir] !== "dir");
  const outermost = links.filter((link) => !above(link).some((dir) => links.includes(dir)));
  return Object.fromEntries(outermost.map((link) => [link, contents[link] as string]));
}

/** Of the files that a failed script left, those that are still as it left them. */
export function* untouched(cwd: string, leftovers: Readonly<Record<string, string>> = {}): Look<ReadonlySet<string>> {
  const paths = Object.keys(leftovers);
  const listings: Listing[] =
    paths.length > 0 ? yield { list: paths.map((path) => ({ path: under(cwd, path), depth: 0, follow: false })) } : [];
  const signatureAt = (index: number) => listings[index]?.has("") && signatureOf(listings[index].get("") as Entry);
  return new Set(paths.filter((path, index) => signatureAt(index) === leftovers[path]));
}

/** Throws a failure if clearing these files would take away one of the target's own inputs. */
export function insistNotRead(present: Contents, { contents, folded = {} }: Snapshot): void {
  const read = Object.keys(present).find(
    (path) =>
      present[path] !== "dir" && [contents, ...Object.values(folded)].some((inputs) => inputs[path] !== undefined),
  );
  if (read) throw new Failed({ reason: `${read} is both its input and its output. Write to another file` });
}

/** The files of a record that are missing, if nothing else differs. The directories that they leave empty do not count. */
export function onlyMissing(recorded: Contents, present: Contents): string[] | undefined {
  const missing = Object.keys(recorded).filter((path) => !present[path]);
  const emptied = new Set(missing.flatMap(above));
  const isAltered = (path: string) =>
    present[path] !== recorded[path] && !(present[path] === "dir" && emptied.has(path));
  return Object.keys(present).some(isAltered) ? undefined : missing;
}

/** The directories to remove, innermost first, if deleting these files empties them: those that `isOwn` grants. */
export const emptiedBy = (paths: readonly string[], isOwn: (dir: string) => boolean): string[] =>
  [...new Set(paths.flatMap(above))].filter(isOwn).sort().reverse();
