import { isWithin } from "../patterns.ts";

/** Something on a host that `clean` knows of. */
export interface Candidate {
  readonly path: string;
  readonly kind: string;
  /** Why it may go, should nothing keep it. */
  readonly why: string;
  /** Why it stays, whatever else is found. */
  readonly keep?: string | undefined;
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

/** Keeps what is claimed, then what kept items use or lie in, and so on. `spellings` gives a path's other names. */
export function settle(
  items: readonly Item[],
  claims: readonly Claim[],
  spellings: (path: string) => readonly string[],
): Item[] {
  const kept = new Map(items.flatMap((item) => (item.keep ? [[item, item.keep] as const] : [])));
  const needsOf = ({ path, uses = [] }: Item): Claim[] => [
    { path, why: `it holds ${path}` },
    ...uses.map((used) => ({ path: used, why: `${path} uses it` })),
  ];
  const queue = [...claims, ...[...kept.keys()].flatMap(needsOf)];
  for (const { path, why, whole } of queue) {
    const names = spellings(path);
    const holders = items.filter((item) =>
      names.some((name) => isWithin(name, item.path) || isWithin(name, item.real)),
    );
    const reached = whole
      ? items.filter((item) => holders.some((holder) => isWithin(item.path, holder.path)))
      : holders;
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
  const isInside = (path: string) => [...path.matchAll(/\//g)].some(({ index }) => paths.has(path.slice(0, index)));
  return items.filter(({ path }) => !isInside(path));
}
