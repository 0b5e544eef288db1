// Reads a build log on this computer for the `warnings` command.
import { createReadStream, existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { getSystemErrorMap } from "node:util";
import { CMAKE_CACHE, parseCMakeCache, parseSourceRecord, SOURCE_RECORD } from "../builds/build-files.ts";
import { type Build, Tally } from "./compare.ts";
import type { Warning } from "./forms.ts";
import { WarningParser } from "./parser.ts";
import { type Directories, Roots } from "./roots.ts";

/** The request cannot be met; the message gives the cause and the cure. */
export class BadRequest extends Error {}

/** A NUL, or the start of gzip, compress, bzip2, zstd or lz4, whose first bytes need not have one. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: magic numbers
const notText = /\0|^(?:\x1f[\x8b\x9d]|BZh\d1AY|\(\xb5\/\xfd|\x04"M\x18)/;

/** A log on this computer, with what the build files beside it say. */
export class LocalLog {
  readonly directories: Directories;
  /** Its record says that the build reused earlier objects, whose warnings the log lacks. */
  readonly isIncremental: boolean;
  private readonly parser = new WarningParser();

  /** Unless `tree` is given, the log may be of the tree recorded beside it or of one of `otherTrees`. */
  constructor(
    readonly path: string,
    tree: string | undefined,
    otherTrees: readonly string[] = [],
  ) {
    const { source, cleanBuild } = parseSourceRecord(readBeside(path, SOURCE_RECORD));
    this.isIncremental = cleanBuild === false;
    const cache = parseCMakeCache(readBeside(path, CMAKE_CACHE));
    const trees = tree ? [resolve(tree)] : [...(source ? [source] : []), ...otherTrees];
    this.directories = {
      trees: trees.flatMap((dir) => (existsSync(dir) ? [dir, realpathSync(dir)] : dir)),
      builds: source || cache.buildDir ? [resolve(dirname(path)), cache.buildDir] : [],
      project: cache.sourceDir,
      workDir: cache.buildDir ?? (source ? resolve(dirname(path)) : undefined),
    };
  }

  async *batches(): AsyncGenerator<Warning[]> {
    let first = true;
    try {
      for await (const chunk of createReadStream(this.path, { highWaterMark: 1 << 18 }) as AsyncIterable<Buffer>) {
        // An archive has no warnings to be found, which must not pass for a clean build.
        if (first && notText.test(chunk.toString("latin1", 0, 16))) {
          throw new BadRequest(`${this.path} is not UTF-8 text. Decompress or convert it first.`);
        }
        first = false;
        yield this.parser.push(chunk);
      }
    } catch (error) {
      throw unreadable(this.path, error);
    }
    yield this.parser.end();
  }

  async whole(): Promise<Build & { readonly batches: Warning[][] }> {
    const tally = new Tally();
    const batches = [];
    for await (const batch of this.batches()) batches.push(tally.add(batch));
    const roots = new Roots({
      ...this.directories,
      builds: [...this.directories.builds, this.parser.directories.buildDir],
    });
    return { tally, roots, batches };
  }
}

function readBeside(log: string, name: string): string {
  const path = join(dirname(log), name);
  try {
    return existsSync(path) ? readFileSync(path, "utf8") : "";
  } catch (error) {
    throw unreadable(path, error);
  }
}

function unreadable(path: string, error: unknown): unknown {
  const cause = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1];
  return cause ? new BadRequest(`Cannot read ${path}: ${cause}. Name a file that you can read.`) : error;
}
