// Reads and writes one named entry across several stores.
import { join } from "node:path";
import * as Effect from "effect/Effect";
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
import { type Caller, reportTransfer } from "./messages.ts";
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

/** The version in use in the first store that has one. A store that cannot be read is an error, and is not skipped. */
export const firstInUse = (stores: readonly Store[], name: string): Effect.Effect<StoredVersion | null, Failed> =>
  Effect.gen(function* () {
    for (const store of stores) {
      const version = yield* store.current(name);
      if (version) return { store, version };
    }
    return null;
  });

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
    });
  });
