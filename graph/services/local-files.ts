// Lists and hashes this computer's files without Effect. For small files that is several times faster.

import { createHash } from "node:crypto";
import {
  closeSync,
  type Dirent,
  lstatSync,
  openSync,
  readdirSync,
  readlinkSync,
  readSync,
  type Stats,
  statSync,
} from "node:fs";
import {
  type Entry,
  type Hashed,
  type Listing,
  type Look,
  manyFiles,
  type Query,
  type Question,
  type Snapshot,
  signatureOf,
  unsettledFor,
} from "../model/files.ts";
import { sha256 } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import { bytesOf, nameFrom } from "../model/names.ts";
import { parseRecord, type ResultRecord } from "../model/record.ts";
import { codeOf, ifThere, quietly } from "./fs.ts";
import type { HashCache } from "./hash-cache.ts";
import { smallFilesIn } from "./small-files.ts";

const ifPresent = { throwIfNoEntry: false } as const;

export function entryAt(path: string, follow: boolean): Entry | undefined {
  const name = bytesOf(path);
  let stats: Stats | undefined;
  try {
    stats = follow ? statSync(name, ifPresent) : lstatSync(name, ifPresent);
  } catch (error) {
    if (codeOf(error) === "ENOTDIR" || codeOf(error) === "ELOOP" || codeOf(error) === "ENAMETOOLONG") return undefined;
    throw error;
  }
  if (!stats) return undefined;
  const entry = entryOf(stats);
  return entry.kind === "link"
    ? (ifThere(() => entryOf(stats, nameFrom(readlinkSync(name, "buffer")))) ?? undefined)
    : entry;
}

export function entryOf(stats: Stats, text?: string): Entry {
  const kind = stats.isFile() ? "file" : stats.isDirectory() ? "dir" : stats.isSymbolicLink() ? "link" : "other";
  return {
    kind,
    mode: stats.mode,
    size: stats.size,
    inode: stats.ino,
    modified: stats.mtimeMs,
    changed: stats.ctimeMs,
    text,
  };
}

type Names = readonly (readonly [name: string, isFile: boolean])[];

/** The latest reading of large directories, so that thousands of globs such as `out/NAME.*` share one. */
const readings = new Map<string, { readonly signature: string; readonly names: Names }>();

function namesIn(dir: string, entry: Entry): Names {
  const known = readings.get(dir);
  if (known?.signature === signatureOf(entry)) return known.names;
  const isSettled = unsettledFor(entry, Date.now()) <= 0;
  // A directory that may not be read, such as lost+found, counts as empty.
  const read = (encoding: "utf8" | "buffer") =>
    quietly(() => readdirSync(bytesOf(dir), { withFileTypes: true, encoding: encoding as "utf8" })) ?? [];
  const asText = read("utf8");
  const found: Dirent<string | Buffer>[] = asText.some(({ name }) => name.includes("\ufffd")) ? read("buffer") : asText;
  const names = found.map(
    (each) => [typeof each.name === "string" ? each.name : nameFrom(each.name), each.isFile()] as const,
  );
  if (isSettled && names.length > manyFiles) readings.set(dir, { signature: signatureOf(entry), names });
  return names;
}

export function listNow({ path, depth, follow, skip, glob, quiet }: Query): Listing {
  const listing = new Map<string, Entry>();
  const descend = (below: string, dir: Entry, left: number) => {
    for (const [name, isFile] of namesIn(`${path}/${below}`, dir)) {
      const child = below + name;
      if (glob && ((!below && !name.startsWith(glob.prefix)) || (isFile && !glob.matches(child)))) continue;
      const entry = skip?.includes(name) ? undefined : entryAt(`${path}/${child}`, false);
      if (!entry) continue;
      listing.set(child, entry);
      if (entry.kind === "dir" && left > 1 && (glob?.leadsOn(child) ?? true)) descend(`${child}/`, entry, left - 1);
    }
  };
  const own = quiet ? quietly(() => entryAt(path, follow)) : entryAt(path, follow);
  if (own) listing.set("", own);
  if (own?.kind === "dir" && depth > 0) descend("", own, depth);
  return listing;
}

const buffer = Buffer.allocUnsafe(1 << 20);

export function hashFile(path: string): string {
  const file = openSync(bytesOf(path), "r");
  try {
    const first = readSync(file, buffer, 0, buffer.length / 2, null);
    let read = readSync(file, buffer, first, buffer.length - first, null);
    // For a small file, making a Hash costs more than the hashing.
    if (read === 0) return sha256(buffer.subarray(0, first));
    const hash = createHash("sha256");
    for (read += first; read > 0; read = readSync(file, buffer)) hash.update(buffer.subarray(0, read));
    return hash.digest("hex");
  } finally {
    closeSync(file);
  }
}

export const hashNow = (path: string): Hashed | null => ifThere(() => ({ at: Date.now(), hash: hashFile(path) }));

/** Below this many bytes, opening a file is most of the cost of hashing it. */
const smallFile = 1 << 16;

/** A file's hash, from the cache if that has it. Null if the file has gone. */
export function hashOnce(path: string, entry: Entry, hashes: HashCache | undefined): string | null {
  const isCheap = entry.size < smallFile;
  const known = hashes?.get(path, entry, isCheap);
  const hashed = known ? null : hashNow(path);
  if (hashed) hashes?.set(path, entry, hashed, isCheap);
  return known ?? hashed?.hash ?? null;
}

/** The answer to a question about a few small files, which are most of all questions and are not worth a fiber's turn. */
export function answerQuickly(question: Question, hashes: HashCache): readonly unknown[] | undefined {
  if ("list" in question) return question.list.map(listNow);
  const isQuick =
    "hash" in question && question.hash.length < 16 && question.hash.every(([, { size }]) => size < smallFile);
  return isQuick ? question.hash.map(([path, entry]) => hashOnce(path, entry, hashes)) : undefined;
}

/** Bytes past which `lookNow` does not hash a file, since nothing could interrupt it. */
const largestAtOnce = 64 << 20;

/** Runs a look on this computer, to its end. `shared` holds the looks that may be used again. */
export function lookNow<A>(look: Look<A>, hashes?: HashCache, shared: Map<string, Snapshot> = new Map()): A {
  const hashOf = ([path, entry]: readonly [string, Entry]) => {
    if (entry.size > largestAtOnce && !hashes?.get(path, entry))
      throw new Error(`${path} is too large to hash at once`);
    return hashOnce(path, entry, hashes);
  };
  const answer = (question: Question) => {
    if ("list" in question) return question.list.map(listNow);
    if ("hash" in question) return question.hash.map(hashOf);
    return memo(shared, question.share, () => lookNow(question.look(), hashes, shared));
  };
  for (let step = look.next(); ; step = look.next(answer(step.value as Question))) if (step.done) return step.value;
}

/** A record on this computer. */
export const readRecord = (state: string, key: string): ResultRecord | null =>
  parseRecord(smallFilesIn(state).records.read(`${key}.json`));
