import * as Effect from "effect/Effect";
import { attempting, type Mistake } from "../errors.ts";
import type { HostError } from "../host.ts";
import type { Ledger } from "../hosted/ledger.ts";
import { booksOf } from "./books.ts";
import { type Candidate, type Claim, type Item, settle } from "./item.ts";
import { aliveIn, leftovers } from "./leftovers.ts";
import { measure, resolved } from "./measure.ts";
import { indexBy, lineage } from "./paths.ts";
import { trimStore } from "./store.ts";
import { halfDeleted, Sweep } from "./sweep.ts";
import { claimsOf, type Present, stampedDirs } from "./use.ts";

/** What a family of tasks knows of a host's directories. Those that it names stand for the stamped ones in them. */
export interface Layout {
  readonly root: string;
  readonly candidates: readonly Candidate[];
  readonly claims?: readonly Claim[];
}

export interface Tidying extends Present {
  readonly delete: boolean;
  /** Bytes. */
  readonly storeSize: number;
  /** From outside the pipeline. */
  readonly claims: readonly Claim[];
  /** Why those may be incomplete. Then only the store is trimmed. */
  readonly doubt: string | undefined;
}

export interface Tidied {
  readonly root: string;
  readonly directories: readonly Item[];
  /** Records, logs, stored outputs and the like. */
  readonly files: readonly Item[];
}

/** A named directory stands for the targets' `dir`s in it, and uses what they use. Nothing in a foreign one is listed. */
function merged(named: readonly Candidate[], stamped: readonly Candidate[]): Candidate[] {
  const namedAt = indexBy(named, ({ path }) => [path]);
  const dirsIn = indexBy(stamped, ({ kind, path }) => (kind === "dir" ? lineage(path) : []));
  const isCovered = ({ kind, path }: Candidate) =>
    namedAt(lineage(path)).some(({ foreign }) => foreign || kind === "dir");
  const usesOf = (outer: Candidate) => [outer, ...dirsIn([outer.path])].flatMap(({ uses }) => uses ?? []);
  return [...named.map((outer) => ({ ...outer, uses: usesOf(outer) })), ...stamped.filter((each) => !isCovered(each))];
}

const keeping = (items: readonly Item[], why: string | undefined): Item[] =>
  items.map((item) => ({ ...item, keep: item.keep ?? why }));

/** Judges all that lies on a host and, if asked, deletes what nothing keeps. */
export const tidy = <R>(
  ledger: Ledger,
  tidying: Tidying,
  layout: Effect.Effect<Layout, HostError | Mistake, R>,
): Effect.Effect<Tidied, HostError | Mistake, R> =>
  Effect.gen(function* () {
    const { host, state } = ledger;
    const { days, pipeline } = tidying;
    const sweep = tidying.delete ? yield* Sweep.open(ledger) : undefined;
    const [books, { root, candidates: named, claims: own = [] }, holders, remains] = yield* Effect.all(
      [booksOf(ledger), layout, aliveIn(ledger, "holders"), halfDeleted(ledger)],
      { concurrency: "unbounded" },
    );
    const busy = holders.length > 0 ? "another command is at work here" : undefined;
    const hold = busy ?? tidying.doubt;
    const candidates = merged(named, stampedDirs(books, tidying));
    const claims = [...claimsOf(books, tidying), ...tidying.claims, ...own];
    const used = new Set([...claims.map(({ path }) => path), ...candidates.flatMap(({ uses }) => uses ?? [])]);
    const reals = yield* resolved(host, [...used]);
    const spellings = (path: string) => [path, reals.get(path) ?? path];

    const measured = [...(yield* measure(host, root, days, candidates)), ...(yield* measure(host, root, 0, remains))];
    const judged = keeping(settle(measured, claims, spellings), hold);
    const directories = sweep ? yield* sweep.directories(judged, spellings) : judged;

    const store =
      state === pipeline.state
        ? yield* attempting(() => trimStore(books.records, tidying, tidying.storeSize))
        : undefined;
    const losses = {
      dirs: new Set(directories.filter(({ keep }) => !keep).map(({ path }) => path)),
      keys: store?.lost ?? new Set<string>(),
    };
    const small = yield* measure(host, state, days, yield* leftovers(ledger, books, tidying, losses));
    const unclaimed = settle(
      small.filter(({ keep }) => !keep),
      tidying.claims,
      spellings,
    );
    const files = [
      ...small.filter(({ keep }) => keep),
      ...keeping(unclaimed, hold),
      ...keeping(store?.items ?? [], busy),
    ];
    return { root, directories, files: sweep ? yield* sweep.files(files) : files };
  }).pipe(Effect.scoped);
