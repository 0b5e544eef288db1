// Which target writes which file.

import { Mistake } from "../model/errors.ts";
import { memo } from "../model/memo.ts";
import { above, covers, globOf, isGlob, literalStart, unquote } from "../model/patterns.ts";
import type { Instance } from "./instances.ts";

interface Claim {
  /** A file, a directory or a glob. */
  readonly path: string;
  /** Its text up to any wildcard. */
  readonly start: string;
  readonly owner: Instance;
}

/** A path is absolute, or relative to the pipeline, after its host's name and a colon. */
export class Owners {
  /** It was known before anything ran what every instance writes. */
  isComplete = true;
  readonly #byStart = new Map<string, Claim[]>();
  /** The lengths of the globs' starts. */
  readonly #globStarts = new Set<number>();
  /** For each directory, the claims below it. */
  readonly #below = new Map<string, Claim[]>();
  /** By owner, whether it is sure to run. Until that is known it feeds others, but clashes with none. */
  readonly #isSure = new Map<Instance, boolean>();

  /** The claims on a path or on a directory above it, and the globs that begin as it does. */
  #near(path: string): Claim[] {
    const claims: Claim[] = [];
    const take = (end: number) => {
      for (const claim of this.#byStart.get(path.slice(0, end)) ?? []) claims.push(claim);
    };
    for (const end of this.#globStarts) if (end < path.length && path[end] !== "/") take(end);
    for (let end = path.length; end > 0; end = path.lastIndexOf("/", end - 1)) take(end);
    return claims;
  }

  #over(pattern: string): Claim[] {
    const path = unquote(pattern);
    return this.#near(path).filter((claim) => covers(claim.path, path));
  }

  /**
   * The targets that write a file which a pattern names and which is one to keep. Whether a glob overlaps a directory
   * or another glob, only files can tell: `isOpen` asks the caller to look for their `writers`.
   */
  feeding(pattern: string, keeps: (path: string) => boolean): { owners: Instance[]; isOpen: boolean } {
    const start = literalStart(pattern);
    const below = this.#below.get(isGlob(pattern) ? globOf(pattern).base : start) ?? [];
    const owners: Instance[] = [];
    let isOpen = false;
    for (const claim of this.#near(unquote(pattern))) {
      if (covers(claim.path, unquote(pattern))) owners.push(claim.owner);
      else isOpen = true;
    }
    for (const claim of below) {
      if (!claim.start.startsWith(start)) continue;
      if (!covers(pattern, unquote(claim.path))) isOpen = true;
      else if (keeps(unquote(claim.path))) owners.push(claim.owner);
    }
    return { owners, isOpen };
  }

  writers(path: string): Instance[] {
    return this.#over(path).map(({ owner }) => owner);
  }

  declare(owner: Instance, paths: readonly string[], isSure: boolean): void {
    for (const path of this.#isSure.has(owner) ? [] : paths) {
      const start = literalStart(path);
      const claim = { path, start, owner };
      memo(this.#byStart, start, () => []).push(claim);
      if (isGlob(path)) this.#globStarts.add(start.length);
      for (const dir of above(unquote(path))) memo(this.#below, dir, () => []).push(claim);
    }
    this.#isSure.set(owner, isSure);
  }

  isSureOf(owner: Instance): boolean {
    return this.#isSure.get(owner) === true;
  }

  /** Throws a mistake if one of these paths is another target's, or lies within one. */
  insistAlone(owner: Pick<Instance, "label" | "name" | "definition">, paths: readonly string[]): void {
    for (const path of paths) {
      const isShared = (claim: Claim) =>
        claim.path === path && owner.definition["shared-as"] && claim.owner.definition["shared-as"];
      const rival = this.#over(path).find(
        (claim) => claim.owner.label !== owner.label && this.isSureOf(claim.owner) && !isShared(claim),
      );
      if (rival) throw clash(owner, rival.owner, path);
    }
  }
}

/** How a path, relative to a host's root or absolute, is named among owners. */
export const ownedPath = (host: string | undefined, path: string): string => `${host ?? ""}:/${path}`;

const clash = (owner: Pick<Instance, "label" | "name" | "definition">, other: Instance, path: string): Mistake =>
  new Mistake({
    message: `${other.label} and ${owner.label} both write ${unquote(path).replace(/^[^:]*:\//, "")}. Give each its own files.`,
    at: ["targets", owner.name, owner.definition.dir === undefined ? "outputs" : "dir"],
  });
