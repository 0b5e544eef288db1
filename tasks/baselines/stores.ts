// Reads and writes one named entry across several stores.
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import {
  attempting,
  Failed,
  Mistake,
  messageOf,
  type Saving,
  type Store,
  Stores,
  type Version,
} from "../../graph/index.ts";
import { beside } from "../../resources/stores/beside.ts";
import { type Caller, reportTransfer, warn } from "./messages.ts";
import type { Tree } from "./tree.ts";

export interface Entry {
  readonly name: string;
  readonly stores: readonly string[];
}

export interface StoredVersion {
  readonly store: Store;
  readonly version: Version;
}

export interface Listed {
  readonly store: string;
  readonly version: string;
}

export const listed = ({ store, version }: StoredVersion): Listed => ({ store: store.url, version: version.id });

/**
 * Identifies a version's files: by their saved digest, which is the same in every store, or else by store and version.
 */
export const identityOf = (name: string, { store, version }: StoredVersion): string =>
  version.notes.contents ?? JSON.stringify([store.url, name, version]);

export const openAll = ({ name, stores }: Entry): Effect.Effect<readonly Store[], Mistake, Stores> => {
  // Refuse an empty name, as from an unset variable, which would look like a baseline that was never blessed.
  if (name.trim() === "") return new Mistake({ message: "the baseline's name is empty. Give it one" });
  if (stores.length === 0) {
    return new Mistake({ message: "no store is named. Add --store URL, as in --store file:///DIRECTORY" });
  }
  return Effect.flatMap(Stores, ({ open }) => Effect.forEach(new Set(stores), open));
};

export interface InUse extends StoredVersion {
  /** Why each earlier store could not be asked. Such a store may hold a newer version. */
  readonly outages: readonly string[];
}

/** The code of the failure when some stores are down, and the others answer that they have no such entry. */
export const NOT_ELSEWHERE = "not-elsewhere";

const clauseOf = ({ reason }: Failed): string => reason.replace(/\.$/, "");

/**
 * The version in use in the first store that answers and has one. Null only if every store answered, so that an outage
 * is never taken for a missing entry.
 */
export const firstInUse = (stores: readonly Store[], name: string): Effect.Effect<InUse | null, Failed> =>
  Effect.gen(function* () {
    const outages: string[] = [];
    for (const store of stores) {
      const answer = yield* Effect.either(store.current(name));
      if (Either.isLeft(answer)) outages.push(clauseOf(answer.left));
      else if (answer.right) return { store, version: answer.right, outages };
    }
    if (outages.length === 0) return null;
    const reason = outages.join("; ");
    if (outages.length === stores.length) return yield* new Failed({ reason });
    return yield* new Failed({ reason: `${reason}. No other store has ${name}`, code: NOT_ELSEWHERE });
  });

/** Runs `download`. If it fails, a later store serves instead, but only one whose version in use has the same files. */
export const fromAnyCopy = (
  caller: Caller,
  stores: readonly Store[],
  name: string,
  held: StoredVersion,
  download: (from: StoredVersion) => Effect.Effect<void, Failed | Mistake>,
): Effect.Effect<StoredVersion, Failed | Mistake> =>
  Effect.catchTag(Effect.as(download(held), held), "Failed", (failure) =>
    Effect.gen(function* () {
      for (const store of stores.slice(stores.indexOf(held.store) + 1)) {
        const version = yield* Effect.orElseSucceed(store.current(name), () => null);
        if (!version || identityOf(name, { store, version }) !== identityOf(name, held)) continue;
        warn(caller, `${clauseOf(failure)}. Falling back to ${store.url}, which has the same files`);
        return yield* fromAnyCopy(caller, stores, name, { store, version }, download);
      }
      return yield* failure;
    }),
  );

/** What to tell the user if a version was taken from a later store because of an outage. */
export const outageWarnings = (name: string, { store, version, outages }: InUse): string[] =>
  outages.map(
    (outage) => `${outage}. Falling back to ${name} ${version.id} in ${store.url}, which may be an older version`,
  );

/** Fetches to a temporary directory beside the tree, from which `take` moves what it wants. */
export const fetchBeside = (
  caller: Caller,
  name: string,
  { store, version }: StoredVersion,
  { path }: Tree,
  take: (fetched: string) => void,
): Effect.Effect<void, Failed | Mistake> =>
  Effect.tryPromise({
    try: (signal) =>
      beside(path, (scratch) => {
        const fetched = join(scratch, "fetched");
        const progress = reportTransfer(caller, `fetching ${name} ${version.id} from ${store.url}`);
        const fetching = Effect.zipRight(
          store.fetch(name, version, fetched, progress),
          attempting(() => take(fetched)),
        );
        return Effect.runPromise(Effect.either(fetching), { signal });
      }),
    catch: (error) => new Failed({ reason: messageOf(error) }),
  }).pipe(Effect.flatten);

/** Tries every store, and fails if any did, saying which have the new version. */
export const saveToAll = (
  caller: Caller,
  stores: readonly Store[],
  name: string,
  tree: Tree,
  saving: Saving,
): Effect.Effect<readonly StoredVersion[], Failed> =>
  Effect.gen(function* () {
    const [failures, saved] = yield* Effect.partition(stores, (store) =>
      Effect.mapBoth(store.save(name, tree.path, saving, reportTransfer(caller, `saving ${name} to ${store.url}`)), {
        onSuccess: (version) => ({ store, version }),
        onFailure: ({ reason }) => `${name} was not saved to ${store.url}: ${reason}`,
      }),
    );
    if (failures.length === 0) return saved;
    const done = saved.map(({ store, version }) => `${store.url} now uses ${version.id}`);
    return yield* new Failed({
      reason: `${[...failures, ...done].join("; ").replace(/\.$/, "")}. Mend that, and run this again`,
      transient: true,
    });
  });
