import { existsSync, lstatSync, readdirSync, readlinkSync, type Stats, statSync } from "node:fs";
import { isAbsolute, join, posix } from "node:path";
import { type GlobOptions, globSync } from "tinyglobby";
import { ifThere } from "../disk.ts";
import { stateDirName } from "../language/pipeline.ts";
import { memo } from "../memo.ts";
import { covers, globOf, isGlob, literalStart, splitPatterns, tidy } from "../patterns.ts";
import type { Contents } from "../record.ts";
import { Hashes } from "./hashes.ts";

const ignore = [`**/${stateDirName}/**`, "**/.git/**"];
const quietly = { throwIfNoEntry: false } as const;

export interface Snapshot {
  readonly contents: Contents;
  /** Differs if a file was written in between, even back to what it was. */
  readonly marks: Readonly<Record<string, string>>;
  readonly unmatched: readonly string[];
}

/** The files beside the pipeline. Everything is synchronous: for small files that is several times faster. */
export class Workspace {
  readonly hashes: Hashes;
  /** Under a dry run, what outputs would hold once restored. */
  readonly assumed: Map<string, string> = new Map();
  readonly #listings = new Map<string, readonly string[]>();

  constructor(
    readonly dir: string,
    readonly state: string,
  ) {
    this.hashes = new Hashes(join(state, "hashes.json"));
  }

  absolute(path: string): string {
    return isAbsolute(path) ? path : `${this.dir}/${path}`;
  }

  /** Call after anything may have made or removed files. */
  forgetListings(): void {
    this.#listings.clear();
  }

  #list(base: string, below: string, options: Omit<GlobOptions, "patterns">): readonly string[] {
    return memo(this.#listings, JSON.stringify([base, below, options]), () =>
      globSync(below, { cwd: this.absolute(base), expandDirectories: false, ignore, ...options })
        .map((path) => tidy(base === "." ? path : `${base}/${path}`))
        .sort(),
    );
  }

  #matching(pattern: string): readonly string[] {
    const { base, below, depth, matches } = globOf(pattern);
    if (depth !== 1) return this.#list(base, below, {});
    // Thousands of globs such as `out/NAME.*` share one reading of their directory.
    const names = memo(this.#listings, base, () => ifThere(() => readdirSync(this.absolute(base))) ?? []);
    const start = literalStart(below);
    return names
      .filter((name) => name.startsWith(start) && name !== ".git" && matches(name))
      .map((name) => posix.join(base, name))
      .filter((path) => existsSync(this.absolute(path)) && this.#stat(path, true)?.isFile())
      .sort();
  }

  #named(pattern: string, own: Stats | null, follow: boolean): readonly string[] {
    if (own) return own.isDirectory() ? this.#inside(pattern, follow) : [pattern];
    return isGlob(pattern) ? this.#matching(pattern) : [];
  }

  /** The files that an input names now. */
  named(pattern: string): readonly string[] {
    return this.#named(pattern, this.#stat(pattern, true), true);
  }

  #withAssumed(pattern: string, found: readonly string[]): readonly string[] {
    if (this.assumed.has(pattern)) return [pattern];
    const start = literalStart(pattern);
    const coming = [...this.assumed].filter(
      ([path, content]) => content !== "dir" && path.startsWith(start) && covers(pattern, path),
    );
    return coming.length === 0 ? found : [...new Set([...found, ...coming.map(([path]) => path)])].sort();
  }

  /** The files and directories that a glob in `for` names; only directories if it ends in a slash. */
  items(pattern: string): readonly string[] {
    if (!isGlob(pattern)) return this.#stat(pattern, true) ? [tidy(pattern)] : [];
    const { base, below } = globOf(tidy(pattern));
    return this.#list(base, below, { onlyFiles: false, onlyDirectories: pattern.endsWith("/") });
  }

  #stat(path: string, follow: boolean): Stats | null {
    return ifThere(() => (follow ? statSync : lstatSync)(this.absolute(path), quietly)) ?? null;
  }

  #inside(dir: string, follow: boolean): readonly string[] {
    if (follow) return this.#list(dir, "**", { dot: true });
    const found = readdirSync(this.absolute(dir), { withFileTypes: true }).flatMap((entry) => {
      const path = posix.join(dir, entry.name);
      return entry.isDirectory() ? this.#inside(path, follow) : [path];
    });
    return found.length > 0 ? found : [dir];
  }

  /** Inputs are read through symbolic links; among outputs, a link or an empty directory is itself the thing made. */
  #snapshot(patterns: readonly string[], follow: boolean): Snapshot {
    const { adding, optional, keeps } = splitPatterns(patterns);
    const contents: Record<string, string> = Object.create(null);
    const marks: Record<string, string> = Object.create(null);
    const unmatched: string[] = [];
    for (const pattern of adding) {
      const own = this.#stat(pattern, follow);
      let found = this.#named(pattern, own, follow);
      if (follow && !own?.isFile()) found = this.#withAssumed(pattern, found);
      if (found.length === 0 && !optional.includes(pattern)) unmatched.push(pattern);
      for (const path of found) {
        if (!keeps(path)) continue;
        const seen = path === pattern ? own : this.#stat(path, follow);
        const content = (follow && this.assumed.get(path)) || (seen && this.#content(path, seen));
        if (content) contents[path] = content;
        marks[path] = `${seen?.ino}:${seen?.mtimeMs}`;
      }
    }
    return { contents, marks, unmatched };
  }

  #content(path: string, stats: Stats): string {
    if (stats.isSymbolicLink()) return `link:${readlinkSync(this.absolute(path))}`;
    if (stats.isDirectory()) return "dir";
    if (!stats.isFile())
      throw new Error(`${path} is a pipe, socket or device, which has no contents to keep track of.`);
    return this.hashes.of(this.absolute(path), stats) + (stats.mode & 0o100 ? "+x" : "");
  }

  inputs(patterns: readonly string[]): Snapshot {
    return this.#snapshot(patterns, true);
  }

  outputs(patterns: readonly string[]): Snapshot {
    return this.#snapshot(patterns, false);
  }

  /** What one output holds now, or undefined if it is gone. */
  output(path: string): string | undefined {
    const stats = this.#stat(path, false);
    return stats ? this.#content(path, stats) : undefined;
  }
}
