// What `send` copies to a host, and how to look at the copies there.

import { posix } from "node:path";
import {
  type Contents,
  contentsOf,
  digestOf,
  type Entries,
  firstDifference,
  hashIn,
  type Listing,
  type Look,
  manyFiles,
  recorded,
  type Snapshot,
} from "./files.ts";
import { canonical, parseStored } from "./json.ts";
import { above, globOf, isGlob, splitPatterns, takesIn, under, unquote } from "./patterns.ts";
import type { Pipeline } from "./pipeline.ts";

/** Where files come from. This computer has no host's name. */
export interface Source {
  readonly host: string | undefined;
  readonly dir: string;
  readonly files: Contents;
}

/** The files that one pattern of a target's `send` names. Instances that send the same share one. */
export interface Shipment {
  readonly target: string;
  readonly pattern: string;
  /** The patterns that leave files out, each with its `!`. */
  readonly removing: readonly string[];
  /** By path below the source's directory, which is also the path below the target's. */
  readonly files: Contents;
  readonly sources: readonly Source[];
  /** The files as they enter a key. */
  readonly keyed: Snapshot;
}

/** A shipment with its destination. */
export interface Delivery {
  readonly shipment: Shipment;
  readonly host: string | undefined;
  readonly dir: string;
  /** The directory is a target's `dir`, which starts empty and so needs no manifest. */
  readonly isOwnDir: boolean;
}

/** What a target needs to find at its place. */
export interface Sending {
  /** Its own, and those of the targets before it that share its root. */
  readonly deliveries: readonly Delivery[];
  /** Those that its key speaks for, which must not change while it runs. */
  readonly watched: readonly Delivery[];
}

/** What one shipment has put under a root. It is written before the files are. */
export interface Manifest extends Pick<Shipment, "target" | "pattern" | "removing"> {
  readonly format: 1;
  readonly pipeline: string;
  /** The name of the pipeline's file, and the target's `send` as it was written there. */
  readonly file: string;
  readonly written: string;
  /** Some of the files are another host's. */
  readonly isRelayed: boolean;
  readonly files: Contents;
  /** What we had written at the paths that were about to be replaced or removed. */
  readonly earlier: Contents;
}

export const parseManifest = (text: string): Manifest | null => parseStored<Manifest>(text, 1);

export const sendAsWritten = ({ targets }: Pipeline, name: string): string => canonical(targets[name]?.send ?? null);

/** Whether the target that wrote one of this pipeline's manifests has gone, or now sends something else. */
export const isObsolete = (pipeline: Pipeline, { file, target, written }: Manifest): boolean =>
  file === posix.basename(pipeline.file) && written !== sendAsWritten(pipeline, target);

export const hasWritten = ({ files, earlier }: Manifest, path: string, content: string | undefined): boolean =>
  content !== undefined && (files[path] === content || earlier[path] === content);

/** Files that were read through links, as they travel: a link to one of them stays a link, and any other is followed. */
export function withLinksSettled(read: Contents): Contents {
  const textIn = (content: string) => /^(?:\w{64}(?:\+x)? )?link:(.*)$/s.exec(content)?.[1];
  const paths = Object.keys(read);
  if (!paths.some((path) => read[path]?.includes("link:"))) return read;
  const dirs = new Set(paths.flatMap(above));
  const settled: Record<string, string> = Object.create(null);
  for (const path of paths.sort()) {
    if (above(path).some((dir) => dir in settled)) continue;
    const content = read[path] as string;
    const text = textIn(content);
    const end = text === undefined || text[0] === "/" ? "" : posix.join(path, "..", text).replace(/\/$/, "");
    const isAmong = end in read || dirs.has(end);
    if (text === undefined) settled[path] = content;
    else if (isAmong || !(hashIn(content) || dirs.has(path))) settled[path] = `link:${text}`;
    else if (hashIn(content)) settled[path] = content.replace(/ link:.*/s, "");
  }
  return settled;
}

/** What lies at these very paths, with no link at their ends followed. Many are listed by their directories. */
export function* entriesAt(dir: string, paths: readonly string[]): Look<Entries> {
  const isMany = paths.length > manyFiles;
  const asked = isMany ? [...new Set(paths.map(posix.dirname))] : paths;
  const queries = asked.map((path) => ({ path: under(dir, path), depth: isMany ? 1 : 0, follow: isMany }));
  const listings: Listing[] = queries.length > 0 ? yield { list: queries } : [];
  const listed = new Map(asked.map((path, index) => [path, listings[index]]));
  const entries: Entries = new Map();
  for (const path of paths) {
    const entry = isMany ? listed.get(posix.dirname(path))?.get(posix.basename(path)) : listed.get(path)?.get("");
    if (entry && entry.kind !== "other") entries.set(path, entry);
  }
  return entries;
}

/** Compares a directory with these files. `unmatched` has those that differ, and the one mark stands for all. */
export function* compareWith(dir: string, files: Contents, entries?: Entries): Look<Snapshot> {
  const paths = Object.keys(files);
  const { contents, marks } = yield* contentsOf(dir, entries ?? (yield* entriesAt(dir, paths)));
  const differing = paths.filter((path) => contents[path] !== files[path]);
  // A link to the right contents will do. That is how the project's own folder looks, when it is the root.
  const linked = differing.filter((path) => contents[path]?.startsWith("link:"));
  const ends = yield* recorded(dir, Object.fromEntries(linked.map((path) => [path, files[path] as string])));
  const unmatched = differing.filter((path) => ends.contents[path] !== files[path]);
  return {
    contents: {},
    marks: { all: digestOf(marks) },
    unmatched,
    folded: paths.length > manyFiles ? {} : undefined,
  };
}

export const isSame = (a: Contents, b: Contents): boolean => firstDifference(a, b) === undefined;

/** Paths and globs that take in all that a shipment's pattern names, now or later. */
export const namesIn = ({ pattern, files }: Shipment): string[] =>
  pattern === "." || pattern[0] === "/"
    ? [...new Set(Object.keys(files).map((path) => path.split("/", 1)[0] as string))]
    : [unquote(pattern)];

/** Whether a shipment's pattern would name a path. */
export function coverOf({ pattern, removing }: Pick<Shipment, "pattern" | "removing">): (path: string) => boolean {
  return pattern === "." ? splitPatterns(removing).keeps : takesIn([pattern, ...removing]);
}

/** The path within which all that a pattern of `send` names lies. */
export const baseOf = (pattern: string): string =>
  pattern[0] === "/" ? "." : isGlob(pattern) ? globOf(pattern).base : unquote(pattern);
