// A local directory that is fetched or saved, and what is remembered about it.
import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync, type Stats } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import {
  entryOf,
  HashCache,
  hashOnce,
  ifThere,
  Mistake,
  parseStored,
  quietly,
  readIfThere,
  sha256,
  writeAtomically,
} from "../../graph/index.ts";

/** What was last fetched to a directory. */
interface Placed {
  readonly version: string;
  /** Which baseline that version belongs to, and when it was blessed. */
  readonly blessed?: { readonly name: string; readonly date: string | undefined };
  /** The directory's signature, present only if it held that version and nothing else. */
  readonly signature?: string;
  /** The version's files, present only if they were added to a directory that held others. */
  readonly paths?: readonly string[];
}

/** Follows a link even if what it names has been removed. */
function destinationOf(path: string): string {
  const real = ifThere(() => realpathSync(path));
  if (real) return real;
  const isLink = ifThere(() => lstatSync(path))?.isSymbolicLink();
  return isLink ? destinationOf(resolve(dirname(path), readlinkSync(path))) : path;
}

/** Everything below a directory but directories, by relative path, in a fixed order. */
export function* filesIn(dir: string, below = ""): Generator<[string, Stats]> {
  for (const name of (ifThere(() => readdirSync(`${dir}/${below}`)) ?? []).sort()) {
    const path = below + name;
    const stats = lstatSync(`${dir}/${path}`);
    if (stats.isDirectory()) yield* filesIn(dir, `${path}/`);
    else yield [path, stats];
  }
}

/** A directory that is fetched or saved. What is known about it lies in the user's cache, and never in it. */
export class Tree {
  readonly path: string;
  /**
   * Where the notes on this directory are kept. They only save time, so a home that cannot be written is no failure.
   */
  readonly #records: string;

  constructor(from: string, path: string) {
    if (path === "") throw new Mistake({ message: "the directory's name is empty. Name a directory" });
    this.path = destinationOf(resolve(from, path));
    if (existsSync(this.path) && !lstatSync(this.path).isDirectory()) {
      throw new Mistake({ message: `${this.path} is a file. Name a directory` });
    }
    if (existsSync(join(this.path, ".git"))) {
      throw new Mistake({ message: `${this.path} holds a git checkout. Name a directory of its own` });
    }
    const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
    this.#records = join(cache, "omega-pipeline", "trees", sha256(this.path).slice(0, 32));
  }

  isEmpty(): boolean {
    return filesIn(this.path).next().done === true;
  }

  /** A cheap fingerprint that changes whenever a file is touched. It reads no contents. */
  signature(): string {
    const marks = Array.from(filesIn(this.path), ([path, stats]) => [
      path,
      stats.size,
      stats.ino,
      stats.mtimeMs,
      stats.ctimeMs,
    ]);
    return sha256(JSON.stringify(marks));
  }

  /** A digest of the files' names, contents and execute bits, the same on every computer. */
  contents(): string {
    const hashes = new HashCache(`${this.#records}.hashes.json`);
    const files = Array.from(filesIn(this.path), ([name, stats]) => {
      const path = `${this.path}/${name}`;
      if (stats.isSymbolicLink()) return [name, "link", readlinkSync(path)];
      if (!stats.isFile()) return [name, "special"];
      return [name, stats.mode & 0o100 ? "program" : "file", hashOnce(path, entryOf(stats), hashes)];
    });
    quietly(() => hashes.save());
    return `sha256:${sha256(JSON.stringify(files))}`;
  }

  placed(): Placed | null {
    return parseStored<Placed & { format: 1 }>(readIfThere(`${this.#records}.json`), 1) ?? null;
  }

  remember(placed: Placed): void {
    quietly(() => writeAtomically(`${this.#records}.json`, JSON.stringify({ format: 1, ...placed })));
  }
}
