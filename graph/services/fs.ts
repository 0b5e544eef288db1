// Small operations on this computer's files.

import { lstatSync, mkdirSync, readdirSync, readFileSync, renameSync, rmdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { sha256 } from "../model/json.ts";
import { bytesOf, nameFrom } from "../model/names.ts";

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

const isAbsence = (error: unknown): boolean => codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR";

/** The result of a look at a file, or null if there is no such file. */
export function ifThere<A>(look: () => A): A | null {
  try {
    return look();
  } catch (error) {
    if (isAbsence(error)) return null;
    throw error;
  }
}

/** Given only the encoding's name, Node would build this object anew for each of thousands of small files. */
const asUtf8 = { encoding: "utf8" } as const;

export const readIfThere = (path: string): string | null => ifThere(() => readFileSync(path, asUtf8));

/** Creates something at a path, making its directory only if that turns out to be missing. */
export function creating<A>(path: string, create: () => A): A {
  try {
    return create();
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    mkdirSync(bytesOf(dirname(path)), { recursive: true });
    return create();
  }
}

/** Sets this process's temporary files apart, also from those of other computers that share the disk. */
export const processTag: string = `${process.pid}-${Math.random().toString(36).slice(2, 8)}`;

/** Replaces a file with what `make` creates, so that no reader sees a part of it. */
export function replaceWith(path: string, make: (temporary: string | Buffer) => void): void {
  // The temporary name is short, since the file's own may be as long as the disk allows.
  const temporary = bytesOf(`${path.slice(0, path.lastIndexOf("/") + 1)}.${processTag}.tmp`);
  creating(path, () => make(temporary));
  renameSync(temporary, bytesOf(path));
}

export const writeAtomically = (path: string, data: string | Uint8Array): void =>
  replaceWith(path, (temporary) => writeFileSync(temporary, data));

/** A file name for any text, readable where it can be, and distinct also on disks that ignore letter case. */
export const fileNameFor = (text: string): string =>
  /^[a-z0-9_][a-z0-9_.-]{0,79}$/.test(text)
    ? text
    : `${text.replace(/[^\w-]+/g, "_").slice(0, 80)}+${sha256(text).slice(0, 10)}`;

/** Removes a directory and those below it, as far as they hold no files. */
export function removeEmptyDirectories(dir: string): void {
  const path = bytesOf(dir);
  if (!ifThere(() => lstatSync(path).isDirectory())) return;
  for (const name of readdirSync(path, "buffer")) removeEmptyDirectories(`${dir}/${nameFrom(name)}`);
  if (readdirSync(path).length === 0) rmdirSync(path);
}

/** For files that only save time, such as caches: any error gives undefined. */
export function quietly<A>(act: () => A): A | undefined {
  try {
    return act();
  } catch {
    return undefined;
  }
}
