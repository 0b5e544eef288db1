// Replaces a directory as a whole, by filling a temporary one beside it and renaming that.
import { existsSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, renameSync } from "node:fs";
import { rm } from "node:fs/promises";
import { hostname } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { codeOf, ifThere, sha256 } from "../../graph/index.ts";

const host = sha256(hostname()).slice(0, 8);
const day = 86_400_000;

const discard = (path: string): Promise<void> => rm(path, { recursive: true, force: true });

/** Whether the process that made a scratch directory has ended. Another computer's is given a day. */
function isAbandoned(path: string, [owner, pid]: readonly string[]): boolean {
  if (owner !== host) return Date.now() - (ifThere(() => lstatSync(path).mtimeMs) ?? 0) > day;
  try {
    return !process.kill(Number(pid), 0);
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}

/** Undoes a replacement that stopped between its two renames. */
function restoreOld(scratch: string, path: string): void {
  if (existsSync(join(scratch, "new")) && !existsSync(path)) ifThere(() => renameSync(join(scratch, "old"), path));
}

/** Calls `use` with a temporary directory next to `path`. First it removes those that killed processes left there. */
export async function beside<A>(path: string, use: (scratch: string) => Promise<A>): Promise<A> {
  const parent = dirname(path);
  const stem = `.${basename(path)}.partial-`;
  mkdirSync(parent, { recursive: true });
  for (const name of readdirSync(parent)) {
    const left = join(parent, name);
    if (!name.startsWith(stem) || !isAbandoned(left, name.slice(stem.length).split("-"))) continue;
    restoreOld(left, path);
    // A leftover directory may belong to another user, and failing to remove it is no reason to stop.
    await discard(left).catch(() => {});
  }
  const scratch = mkdtempSync(join(parent, `${stem}${host}-${process.pid}-`));
  try {
    return await use(scratch);
  } finally {
    restoreOld(scratch, path);
    await discard(scratch);
  }
}

/** The absolute path, with links resolved if it exists. */
const realPathOf = (path: string): string => ifThere(() => realpathSync(path)) ?? resolve(path);

export const contains = (dir: string, path: string): boolean =>
  join(realPathOf(path), sep).startsWith(join(realPathOf(dir), sep));

type Fill = (fresh: string) => Promise<void>;

/** Has `fill` write into a new, empty directory, which takes the place of `path` only if that succeeds. */
export const swapIn = (path: string, fill: Fill): Promise<void> =>
  beside(path, async (scratch) => {
    const fresh = join(scratch, "new");
    mkdirSync(fresh);
    await fill(fresh);
    ifThere(() => renameSync(path, join(scratch, "old")));
    renameSync(fresh, path);
  });

/** `swapIn` for a directory that a user named. It follows a link, and refuses a file or the working directory. */
export async function replaceDirectory(dir: string, fill: Fill): Promise<void> {
  const path = realPathOf(dir);
  if (contains(path, ".")) throw new Error(`${dir} holds the working directory. Name a directory of its own.`);
  if (ifThere(() => lstatSync(path).isFile())) throw new Error(`${dir} is a file. Name a directory.`);
  await swapIn(path, fill);
}
