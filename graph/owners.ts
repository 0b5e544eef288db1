import { Mistake } from "./errors.ts";
import type { Instance } from "./instances.ts";
import { memo } from "./memo.ts";
import { covers, globOf, isGlob } from "./patterns.ts";

/** Which target writes which file. A path is absolute, or relative to the pipeline, after its host's name and a colon. */
export class Owners {
  readonly #exact = new Map<string, Instance>();
  /** For each directory, the declared paths below it. */
  readonly #below = new Map<string, string[]>();
  readonly #globsByBase = new Map<string, { pattern: string; owner: Instance }[]>();

  /** The target, other than `except`, whose outputs or directory take in a path. */
  of(path: string, except: Instance): Instance | undefined {
    for (let end = path.length; end > 0; end = path.lastIndexOf("/", end - 1)) {
      const above = path.slice(0, end);
      const owner =
        this.#exact.get(above) ??
        this.#globsByBase.get(above)?.find((glob) => glob.owner !== except && covers(glob.pattern, path))?.owner;
      if (owner && owner !== except) return owner;
    }
    return undefined;
  }

  /** The targets, other than `except`, that write a file which a pattern names, unless it is not one to keep. */
  feeding(pattern: string, keeps: (path: string) => boolean, except: Instance): readonly Instance[] {
    const glob = isGlob(pattern);
    const base = glob ? globOf(pattern).base : pattern;
    const below = (this.#below.get(base) ?? []).filter((path) => covers(pattern, path) && keeps(path));
    const owners = [this.of(glob ? base : pattern, except), ...below.map((path) => this.#exact.get(path))];
    return owners.filter((owner): owner is Instance => owner !== undefined && owner !== except);
  }

  /** Throws a mistake if another target declared the very same path. */
  declare(owner: Instance, paths: readonly string[]): void {
    for (const path of paths) {
      const other = this.#exact.get(path);
      if (other === owner) continue;
      if (other) throw clash(owner, other, path);
      this.#exact.set(path, owner);
      for (let end = path.lastIndexOf("/"); end > 0; end = path.lastIndexOf("/", end - 1)) {
        memo(this.#below, path.slice(0, end), () => []).push(path);
      }
      if (isGlob(path)) memo(this.#globsByBase, globOf(path).base, () => []).push({ pattern: path, owner });
    }
  }

  /** Throws a mistake if one of these paths lies within another target's. */
  insistAlone(owner: Instance, paths: readonly string[]): void {
    for (const path of paths) {
      const other = this.of(path, owner);
      if (other) throw clash(owner, other, path);
    }
  }
}

/** How a path, relative to a host's root or absolute, is named among owners. */
export const ownedPath = (host: string | undefined, path: string): string => `${host ?? ""}:/${path}`;

const clash = (owner: Instance, other: Instance, path: string): Mistake =>
  new Mistake({
    message: `${other.label} and ${owner.label} both write ${path.replace(/^[^:]*:\//, "")}. Give each its own files.`,
    at: ["targets", owner.name, owner.definition.dir === undefined ? "outputs" : "dir"],
  });
