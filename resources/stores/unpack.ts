// Unpacks a .tar.gz stream into a directory, and writes nothing outside it.
import { closeSync, linkSync, mkdirSync, openSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { Parser, type ReadEntry } from "tar";
import { creating } from "../../graph/index.ts";
import { linkStaysInside } from "./pack.ts";
import { type Bytes, chunkSize, inBlocks } from "./transfer.ts";

/** A name in an archive, relative to `title`. Throws unless it lies there. */
export function pathWithin(title: string, name: string): string {
  const path = posix.relative(`/${title}`, `/${name}`);
  if (posix.isAbsolute(name) || [name, path].some((text) => text.split("/").includes(".."))) {
    throw new Error(`it holds ${JSON.stringify(name)}, which lies outside its directory`);
  }
  return path;
}

/** Symbolic links by path. They are made last, so that nothing is ever written through one. */
export type Symlinks = Map<string, string>;

/** Large buffers let zlib's thread keep working while the main thread downloads and writes. */
const gunzipOptions = { chunkSize, highWaterMark: 4 * chunkSize };

/** Unpacks a .tar.gz into a directory that has no symbolic links, leaving `title` off its names. */
export async function extract(archive: Bytes, title: string, dir: string): Promise<Symlinks> {
  const links: Symlinks = new Map();
  let file: number | undefined;
  const close = (): void => {
    if (file !== undefined) closeSync(file);
    file = undefined;
  };
  const onReadEntry = (entry: ReadEntry): void => {
    close();
    const path = pathWithin(title, entry.path);
    const full = join(dir, path);
    const { type, linkpath = "", mode = 0 } = entry;
    if (type === "File") {
      const opened = creating(full, () => openSync(full, "wx", mode & 0o100 ? 0o777 : 0o666));
      file = opened;
      entry.on("data", (chunk) => writeFileSync(opened, chunk));
    } else if (type === "Directory") mkdirSync(full, { recursive: true });
    else if (type === "Link") creating(full, () => linkSync(join(dir, pathWithin(title, linkpath)), full));
    else if (type === "SymbolicLink") links.set(path, linkpath);
    else throw new Error(`it holds ${JSON.stringify(entry.path)}, which is not a file, a directory or a link`);
    entry.resume();
  };
  // The parser calls back within write() and end(), so what is thrown here comes out of those.
  const parser = new Parser({ strict: true, onReadEntry });
  parser.on("ignoredEntry", ({ path }: ReadEntry) => {
    throw new Error(`it holds ${JSON.stringify(path)} in a form that cannot be unpacked`);
  });
  try {
    await pipeline(inBlocks(archive), createGunzip(gunzipOptions), async (tar) => {
      for await (const chunk of tar) parser.write(chunk);
      parser.end();
    });
  } finally {
    close();
  }
  return links;
}

export function makeSymlinks(links: Symlinks, dir: string): void {
  // Make every parent directory before any link, so that no link is created through another link.
  for (const [path, target] of links) {
    if (!linkStaysInside(path, target)) throw new Error(`its link ${JSON.stringify(path)} leaves its directory`);
    mkdirSync(dirname(join(dir, path)), { recursive: true });
  }
  for (const [path, target] of links) symlinkSync(target, join(dir, path));
}

/** Unpacks a .tar.gz into an empty directory, and writes nothing outside it. */
export const unpack = async (archive: Bytes, title: string, dir: string): Promise<void> =>
  makeSymlinks(await extract(archive, title, dir), dir);
