// The one definition of which files patterns name, and of what a file holds, on every host.
//
// Nothing here touches a disk. Each look is a generator that asks for listings and hashes, so that the same code
// serves this computer, a host over ssh, and the fast path, which runs without Effect.

import { canonical, dictionary, sha256 } from "./json.ts";
import { above, type Glob, globOf, isGlob, type Patterns, splitPatterns, tidy, under, unquote } from "./patterns.ts";
import { stateDirName } from "./pipeline.ts";

/** A file, link or directory as a disk lists it. Times are milliseconds by that disk's clock. */
export interface Entry {
  readonly kind: "file" | "link" | "dir" | "other";
  readonly mode: number;
  readonly size: number;
  readonly inode: number;
  readonly modified: number;
  readonly changed: number;
  /** A link's text. */
  readonly text?: string | undefined;
}

/** A path to list, with what lies up to `depth` levels below it. Links below it are listed and never followed. */
export interface Query {
  readonly path: string;
  readonly depth: number;
  /** Whether to follow the path itself, if it is a link. One that leads nowhere is then absent. */
  readonly follow: boolean;
  /** Names that are left out, with all that is in them. */
  readonly skip?: readonly string[] | undefined;
  /** A disk may leave out what cannot match this glob. */
  readonly glob?: Glob | undefined;
  /** A path that may not be looked at counts as absent. */
  readonly quiet?: boolean | undefined;
}

/** By path below the query's own, which is "". Empty if there is no such path. */
export type Listing = ReadonlyMap<string, Entry>;

export interface Hashed {
  /** SHA-256 in hex. */
  readonly hash: string;
  /** The disk's time just before the file was read, in milliseconds. */
  readonly at: number;
}

export type Question =
  | { readonly list: readonly Query[] }
  | { readonly hash: readonly (readonly [path: string, entry: Entry])[] }
  /** A look that may be large, so that all who ask under one name can share it. */
  | { readonly share: string; readonly look: () => Look<Snapshot> };

/** The answers are a `Listing` for each query, a hash (or null, if it is gone) for each file, and the `Snapshot`. */
// biome-ignore lint/suspicious/noExplicitAny: a generator cannot tie each answer's type to its question
export type Look<A> = Generator<Question, A, any>;

/** Files by path. Each is a content hash (followed by `+x` if executable), `link:` and its text, or `dir` if empty. */
export type Contents = Readonly<Record<string, string>>;

/** By name, a sign that differs once a file has been written, even back to what it was. */
export type Marks = Readonly<Record<string, string>>;

/** One mark stands for all the files of a result that a target uses. */
export const resultMark = (label: string): string => `the result of ${label}`;
export const isResultMark = (name: string): boolean => name.startsWith(resultMark(""));

export interface Snapshot {
  readonly contents: Contents;
  readonly marks: Marks;
  /** The patterns that had to match something and did not. */
  readonly unmatched: readonly string[];
  /** The files behind each name that stands for many. */
  readonly folded?: Readonly<Record<string, Contents>> | undefined;
}

/** Inputs are read through links and leave out `.git`. Among outputs a link is itself the thing made. */
export type Role = "inputs" | "outputs";

export const stampName: string = ".omega-pipeline-stamp";

/** Past this many files, a directory or a glob among inputs enters a key as one hash. */
export const manyFiles: number = 100;

export const signatureOf = ({ size, inode, modified, changed }: Entry): string =>
  `${size}:${inode}:${modified}:${changed}`;

/** Milliseconds until a further write is sure to give a file another change time. Some disks count in 2 seconds. */
export const unsettledFor = ({ changed }: Pick<Entry, "changed">, now: number): number =>
  changed + (changed % 1000 === 0 ? 2012 : 12) - now;

/** The hash of a regular file's contents; undefined for a link or a directory. */
export const hashIn = (content: string): string | undefined => /^[0-9a-f]{64}/.exec(content)?.[0];

export function firstDifference(a: Contents, b: Contents): string | undefined {
  for (const path in a) if (a[path] !== b[path]) return path;
  for (const path in b) if (a[path] === undefined) return path;
  return undefined;
}

export const digestOf = (contents: Contents): string => sha256(canonical(contents));

const beneath = (dir: string, below: string): string =>
  below === "" ? dir : dir === "." || dir === "" ? below : dir === "/" ? `/${below}` : `${dir}/${below}`;

/** What a walk found, by path. An input that is a link to a file has that file's entry, with the link's text. */
export type Entries = Map<string, Entry>;

/** Lists what lies in `top`, by path below it. For inputs, links are followed, but not back to a directory above. */
function* walk(top: string, role: Role, skip: readonly string[], glob?: Glob): Look<Entries> {
  const found: Entries = new Map();
  const { depth = Number.POSITIVE_INFINITY } = glob ?? {};
  for (let starts = [""]; starts.length > 0; ) {
    const queries = starts.map((start) => ({
      path: beneath(top, start),
      depth: start ? depth - start.split("/").length : depth,
      follow: true,
      skip,
      glob: start ? undefined : glob,
    }));
    const listings: Listing[] = yield { list: queries };
    const links: string[] = [];
    for (const [index, start] of starts.entries()) {
      for (const [below, entry] of listings[index] ?? []) {
        if (start && !below) continue;
        found.set(beneath(start, below), entry);
        if (below && entry.kind === "link" && role === "inputs") links.push(beneath(start, below));
      }
    }
    if (links.length === 0) break;
    const ends: Listing[] = yield { list: links.map((link) => ({ path: beneath(top, link), depth: 0, follow: true })) };
    starts = links.filter((link, index) => {
      const end = ends[index]?.get("");
      if (!end || end.kind === "other") return false;
      found.set(link, { ...end, text: found.get(link)?.text });
      const isLoop = ["", ...above(link)].some((dir) => {
        const { inode, changed } = found.get(dir) ?? {};
        return inode === end.inode && changed === end.changed;
      });
      return end.kind === "dir" && !isLoop && link.split("/").length < depth && (glob?.leadsOn(link) ?? true);
    });
  }
  return found;
}

const ownFiles = [stateDirName, stampName];
const ownFilesAndGit = [...ownFiles, ".git"];

/** What a glob matches, directories too, by path from `cwd`. */
function* matching(cwd: string, pattern: string, role: Role): Look<Entries> {
  const glob = globOf(pattern);
  const found = yield* walk(under(cwd, glob.base), role, ownFilesAndGit, glob);
  const matches: Entries = new Map();
  for (const [below, entry] of found) if (below && glob.matches(below)) matches.set(beneath(glob.base, below), entry);
  return matches;
}

/** The files, links and empty directories in a directory, by path from `cwd`. */
function* within(cwd: string, dir: string, role: Role, skip: readonly string[]): Look<Entries> {
  const found = [...(yield* walk(under(cwd, dir), role, skip))].filter(([, { kind }]) => kind !== "other");
  const parents = new Set(
    found.flatMap(([below]) => (below ? below.slice(0, Math.max(0, below.lastIndexOf("/"))) : [])),
  );
  const leaves = found.filter(([below, { text }]) => text !== undefined || !parents.has(below));
  return new Map(leaves.map(([below, entry]) => [beneath(dir, below), entry]));
}

/** What a pattern names if it is no single file. `own` is what lies at the pattern's own text. */
function* expand(
  cwd: string,
  pattern: string,
  own: Entry | undefined,
  role: Role,
  keeps: Patterns["keeps"],
  skip = role === "inputs" ? ownFilesAndGit : ownFiles,
): Look<Entries | undefined> {
  const found = yield* own ? within(cwd, unquote(pattern), role, skip) : matching(cwd, pattern, role);
  if (!own) for (const [path, { kind }] of found) if (kind !== "file" && kind !== "link") found.delete(path);
  if (found.size === 0) return undefined;
  // A directory whose contents would all be left out is left out too, whether or not it has any yet.
  for (const [path, { kind }] of found)
    if (!keeps(path) || (kind === "dir" && !keeps(`${path}/any`))) found.delete(path);
  return found;
}

function* ownEntries(cwd: string, paths: readonly string[], follow: boolean): Look<(Entry | undefined)[]> {
  const listings: Listing[] = yield { list: paths.map((path) => ({ path: under(cwd, path), depth: 0, follow })) };
  return listings.map((listing, index) => {
    const own = listing.get("");
    if (own?.kind === "other") {
      throw new Error(`${paths[index]} is a pipe, socket or device, which has no contents to keep track of.`);
    }
    return own;
  });
}

export const contentOf = (hash: string, { mode }: Pick<Entry, "mode">): string => (mode & 0o100 ? `${hash}+x` : hash);

/** What entries hold. A file that has gone since it was listed is left out. */
function* read(cwd: string, entries: Entries): Look<Contents> {
  const files: [string, Entry][] = [];
  for (const [path, entry] of entries) if (entry.kind === "file") files.push([under(cwd, path), entry]);
  const hashes: (string | null)[] = files.length > 0 ? yield { hash: files } : [];
  const contents = dictionary();
  let next = 0;
  for (const [path, { kind, mode, text }] of entries) {
    const link = text === undefined ? undefined : `link:${text}`;
    const hash = kind === "file" ? hashes[next++] : undefined;
    if (hash === null) continue;
    contents[path] = hash ? `${contentOf(hash, { mode })}${link ? ` ${link}` : ""}` : (link ?? "dir");
  }
  return contents;
}

function marksOf(entries: Entries, contents: Contents): Marks {
  const marks = dictionary();
  for (const [path, { kind, modified }] of entries)
    if (kind !== "dir" && path in contents) marks[path] = String(modified);
  return marks;
}

/** One mark for many files, whatever order they were listed in. */
function jointMark(entries: Entries): string {
  const times: number[] = [];
  for (const { kind, modified } of entries.values()) if (kind !== "dir") times.push(modified);
  return sha256(new Uint8Array(new Float64Array(times).sort().buffer));
}

/** What entries hold, and their marks. */
export function* contentsOf(cwd: string, entries: Entries): Look<Snapshot> {
  const contents = yield* read(cwd, entries);
  return { contents, marks: marksOf(entries, contents), unmatched: [] };
}

/** Lists what patterns name, without reading any file. `skip` overrides the names that directories leave out. */
export function* find(
  cwd: string,
  patterns: readonly string[],
  role: Role,
  skip?: string[],
): Look<{ entries: Entries; unmatched: string[] }> {
  const { adding, optional, keeps } = splitPatterns(patterns);
  const owns = adding.length > 0 ? yield* ownEntries(cwd, adding.map(unquote), role === "inputs") : [];
  const entries: Entries = new Map();
  const unmatched: string[] = [];
  for (const [index, pattern] of adding.entries()) {
    const own = owns[index];
    const isSingle = own?.kind === "file" || (own?.kind === "link" && role === "outputs");
    const isMany = own?.kind === "dir" || (!own && isGlob(pattern));
    const found = isMany ? yield* expand(cwd, pattern, own, role, keeps, skip) : undefined;
    if (isSingle && keeps(unquote(pattern))) entries.set(unquote(pattern), own);
    for (const [path, entry] of found ?? []) entries.set(path, entry);
    if (!isSingle && !found && !optional.includes(pattern)) unmatched.push(unquote(pattern));
  }
  return { entries, unmatched };
}

/** Every file that patterns name, with what it holds. */
export function* snapshot(cwd: string, patterns: readonly string[], role: Role, skip?: string[]): Look<Snapshot> {
  const { entries, unmatched } = yield* find(cwd, patterns, role, skip);
  return { ...(yield* contentsOf(cwd, entries)), unmatched };
}

/** Contents as a snapshot, under one name if they are many. `entries` give the marks. */
export function fold(name: string, contents: Contents, entries: Entries = new Map()): Snapshot {
  if (Object.keys(contents).length <= manyFiles) return { contents, marks: marksOf(entries, contents), unmatched: [] };
  return {
    contents: { [name]: `files:${digestOf(contents)}` },
    marks: { [name]: jointMark(entries) },
    unmatched: [],
    folded: { [name]: contents },
  };
}

/** Paths that a look leaves out. Looks with omissions of one name can be shared. */
export interface Omission {
  readonly name: string;
  has(path: string): boolean;
}

/** Inputs as they enter a key. A large directory or glob is one entry, and one look serves all its readers. */
export function* inputsOf(cwd: string, patterns: readonly string[], omission?: Omission): Look<Snapshot> {
  const { adding, optional, removing, keeps: isNamed } = splitPatterns(patterns);
  const keeps = omission ? (path: string) => isNamed(path) && !omission.has(path) : isNamed;
  const owns = adding.length > 0 ? yield* ownEntries(cwd, adding.map(unquote), true) : [];
  const files: Entries = new Map();
  const parts: Snapshot[] = [];
  const unmatched: string[] = [];
  for (const [index, pattern] of adding.entries()) {
    const [path, own] = [unquote(pattern), owns[index]];
    let part: Snapshot | undefined;
    if (own?.kind === "dir" || (!own && isGlob(pattern))) {
      part = yield {
        share: [cwd, pattern, ...removing, ...(omission ? [omission.name] : [])].join("\0"),
        *look() {
          const found = yield* expand(cwd, pattern, own, "inputs", keeps);
          return found ? fold(path, yield* read(cwd, found), found) : { contents: {}, marks: {}, unmatched: [path] };
        },
      };
      parts.push(part as Snapshot);
    } else if (own?.kind === "file" && keeps(path)) files.set(path, own);
    if ((part ? part.unmatched.length > 0 : own?.kind !== "file") && !optional.includes(pattern)) unmatched.push(path);
  }
  const named = yield* contentsOf(cwd, files);
  if (parts.length === 0) return unmatched.length === 0 ? named : { ...named, unmatched };
  const merged = (field: "contents" | "marks" | "folded") =>
    Object.assign(Object.create(null), ...parts.map((part) => part[field]), named[field]);
  return { contents: merged("contents"), marks: merged("marks"), folded: merged("folded"), unmatched };
}

/** What these very paths hold now. Each is read through a link unless it is expected to be one. */
export function* recorded(cwd: string, expected: Contents): Look<Snapshot> {
  const paths = Object.keys(expected);
  const queries = paths.map((path) => ({
    path: under(cwd, path),
    depth: 0,
    follow: !expected[path]?.startsWith("link:"),
  }));
  const listings: Listing[] = queries.length > 0 ? yield { list: queries } : [];
  const entries = paths.flatMap((path, index) => {
    const own = listings[index]?.get("");
    return own && own.kind !== "other" ? [[path, own] as const] : [];
  });
  return yield* contentsOf(cwd, new Map(entries));
}

/** The files and directories that a glob in `for` names, in order; only directories if it ends in a slash. */
export function* itemsMatching(cwd: string, written: string): Look<string[]> {
  const pattern = tidy(written);
  if (!isGlob(pattern)) return (yield* ownEntries(cwd, [unquote(pattern)], true))[0] ? [unquote(pattern)] : [];
  const wanted = written.endsWith("/") ? ["dir"] : ["dir", "file"];
  const found = [...(yield* matching(cwd, pattern, "inputs"))];
  return found.flatMap(([path, { kind }]) => (wanted.includes(kind) ? path : [])).sort();
}

/** Seconds with a fraction, as `stat` and `find` print them, in the milliseconds that Node would give. */
export function millisecondsIn(seconds: string): number {
  const [whole, fraction = ""] = seconds.split(".");
  return Number(whole) * 1000 + Number(fraction.padEnd(9, "0").slice(0, 9)) / 1e6;
}
