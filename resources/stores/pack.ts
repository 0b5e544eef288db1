// Packs a directory into a reproducible .tar.gz stream.
import { createReadStream, lstatSync, readdirSync, readFileSync, readlinkSync, type Stats, statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, posix } from "node:path";
import { promisify } from "node:util";
import { deflateRawSync, gzip } from "node:zlib";
import { Header, Pax } from "tar";
import { ifThere } from "../../graph/index.ts";
import { type Bytes, chunkSize, inBlocks } from "./transfer.ts";

export interface Entry {
  /** Relative to the directory, which is itself `.`. */
  readonly path: string;
  readonly type: "File" | "Directory" | "SymbolicLink";
  readonly size: number;
  readonly mode: number;
  readonly linkpath?: string;
}

/** Whether a link stays in the archive. `..` may come only at the start: in `a/../b`, `a` could be a link to anywhere. */
export const linkStaysInside = (path: string, target: string): boolean =>
  !posix.isAbsolute(target) &&
  !/(^|\/)\.\.(\/|$)/.test(target.replace(/^(\.\.?(\/+|$))*/, "")) &&
  posix.join(posix.dirname(path), target).split("/")[0] !== "..";

/** All that a directory holds, in name order. Throws on what could not be unpacked again. */
export function entriesOf(dir: string): Entry[] {
  function* walk(path: string, stats: Stats): Generator<Entry> {
    const full = join(dir, path);
    if (stats.isFile()) {
      yield { path, type: "File", size: stats.size, mode: stats.mode & 0o100 ? 0o755 : 0o644 };
    } else if (stats.isDirectory()) {
      yield { path, type: "Directory", size: 0, mode: 0o755 };
      for (const name of readdirSync(full).sort()) yield* walk(posix.join(path, name), lstatSync(join(full, name)));
    } else if (stats.isSymbolicLink()) {
      const linkpath = readlinkSync(full);
      if (!linkStaysInside(path, linkpath)) {
        throw new Error(`${full} links to ${linkpath}. Use a copy, or a direct, relative link within ${dir}.`);
      }
      yield { path, type: "SymbolicLink", size: 0, mode: 0o777, linkpath };
    } else throw new Error(`${full} is not a file, a directory or a link. Remove it.`);
  }
  const top = ifThere(() => statSync(dir));
  if (!top?.isDirectory()) throw new Error(`${dir} is not a directory.`);
  return [...walk(".", top)];
}

export const sizeOf = (entries: readonly { size: number }[]): number =>
  entries.reduce((sum, { size }) => sum + size, 0);

export async function* contentOf(dir: string, { path, size }: Entry, count?: (bytes: number) => void): Bytes {
  const full = join(dir, path);
  // A stream costs four trips to another thread, which is far more than reading a small file.
  const chunks = size < chunkSize ? [readFileSync(full)] : createReadStream(full, { highWaterMark: chunkSize });
  let read = 0;
  for await (const chunk of chunks) {
    read += chunk.length;
    if (read > size) break;
    count?.(chunk.length);
    yield chunk;
  }
  if (read !== size) throw new Error(`${full} changed while it was read. Try again when nothing writes it.`);
}

/** A fixed time, so that the same files give the same bytes. */
const mtime = new Date("2000-01-01");

const padding = Buffer.alloc(512);

async function* tarOf(dir: string, entries: readonly Entry[], title: string, count?: (bytes: number) => void): Bytes {
  for (const entry of entries) {
    const fields = { ...entry, path: posix.join(title, entry.path), uid: 0, gid: 0 };
    const block = Buffer.alloc(512);
    if (new Header({ ...fields, mtime }).encode(block)) yield new Pax(fields).encode();
    yield block;
    if (entry.type === "File") yield* contentOf(dir, entry, count);
    if (entry.size % 512) yield padding.subarray(entry.size % 512);
  }
  yield Buffer.alloc(1024);
}

/** Gzips a block, with no compression if four samples do not shrink: most floating-point data is faster sent as it is. */
function compress(block: Buffer): Promise<Buffer> {
  const starts = [0, 1, 2, 3].map((quarter) => (block.length >> 2) * quarter);
  const sample = Buffer.concat(starts.map((start) => block.subarray(start, start + 1024)));
  const level = deflateRawSync(sample, { level: 1 }).length < sample.length * 0.9 ? 1 : 0;
  return promisify(gzip)(block, { level, chunkSize: block.length + 1024 });
}

/**
 * A .tar.gz of the entries, below `title`. Blocks are compressed on several cores, each as a gzip member of its own.
 * `count` is told of the files' bytes as they are read.
 */
export async function* pack(
  dir: string,
  entries: readonly Entry[],
  title: string,
  count?: (bytes: number) => void,
): Bytes {
  const compressing: Promise<Buffer>[] = [];
  const ahead = Math.min(availableParallelism() + 1, 8);
  for await (const block of inBlocks(tarOf(dir, entries, title, count))) {
    compressing.push(compress(block));
    if (compressing.length > ahead) yield* compressing.splice(0, 1);
  }
  yield* compressing;
}
