// The things that `clean` lists, and which of them keep which.

import { above } from "../model/patterns.ts";
import { indexBy, lineage } from "./paths.ts";

/** Something on a host that `clean` knows of. */
export interface Candidate {
  readonly path: string;
  readonly kind: string;
  /** Why it may go, should nothing keep it. */
  readonly why: string;
  /** Why it stays, whatever else is found. */
  readonly keep?: string | undefined;
  /** Why it is deleted only if the user names it. */
  readonly byName?: string | undefined;
  /** The paths that must stay as long as it does. */
  readonly uses?: readonly string[] | undefined;
  /** Bash that deletes it, if `rm` will not do. It may call `discard` on its path. */
  readonly removal?: string | undefined;
  /** It may be of any size and is none of ours, so it is not measured. */
  readonly foreign?: boolean | undefined;
}

export interface Item extends Candidate {
  /** The path with every link resolved. */
  readonly real: string;
  readonly bytes: number | null;
  readonly deleted?: boolean | undefined;
  /** Deleting it went wrong, and `keep` says how. */
  readonly failed?: boolean | undefined;
}

/** A reason to keep whatever is, or holds, a path. */
export interface Claim {
  readonly path: string;
  readonly why: string;
  /** It also keeps all else in the directories that it keeps. */
  readonly whole?: boolean | undefined;
}

/** A path's names: as given, and with its links resolved. */
export type Spellings = (path: string) => readonly string[];

/** Keeps what is claimed, then what kept items use or lie in, and so on. */
export function settle(items: readonly Item[], claims: readonly Claim[], spellings: Spellings): Item[] {
  const at = indexBy(items, ({ path, real }) => [path, real]);
  const within = indexBy(items, ({ path }) => lineage(path));
  const kept = new Map(items.flatMap((item) => (item.keep ? [[item, item.keep] as const] : [])));
  const needsOf = ({ path, uses = [] }: Item): Claim[] => [
    { path, why: `it holds ${path}` },
    ...uses.map((used) => ({ path: used, why: `${path} uses it` })),
  ];
  const queue = [...claims, ...[...kept.keys()].flatMap(needsOf)];
  for (const { path, why, whole } of queue) {
    const holders = at(spellings(path).flatMap(lineage));
    const reached = whole ? within(holders.map((holder) => holder.path)) : holders;
    for (const item of reached.filter((each) => !kept.has(each))) {
      kept.set(item, why);
      queue.push(...needsOf(item));
    }
  }
  return items.map((item) => ({ ...item, keep: kept.get(item) }));
}

/** Those that lie in none of the others. */
export function outermost(items: readonly Item[]): Item[] {
  const paths = new Set(items.map(({ path }) => path));
  return items.filter(({ path }) => !above(path).some((dir) => paths.has(dir)));
}

/** Those that none of the others uses. Where all are used, in a ring, any one of them. */
export function unusedAmong(items: readonly Item[], spellings: Spellings): Item[] {
  const at = indexBy(items, ({ path, real }) => [path, real]);
  const usedBy = (user: Item) =>
    at((user.uses ?? []).flatMap(spellings).flatMap(lineage)).filter((item) => item !== user);
  const used = new Set(items.flatMap(usedBy));
  const unused = items.filter((item) => !used.has(item));
  return unused.length > 0 ? unused : items.slice(0, 1);
}
