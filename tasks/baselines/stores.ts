import { join } from "node:path";
import * as Effect from "effect/Effect";
import { attempting, Failed, Mistake, messageOf } from "../../graph/errors.ts";
import { type Saving, type Store, Stores, type Version } from "../../graph/store.ts";
import { beside } from "../../resources/stores/beside.ts";
import { type Caller, transfer } from "./messages.ts";
import type { Tree } from "./tree.ts";

export interface Entry {
  readonly name: string;
  readonly stores: readonly string[];
}

export interface Held {
  readonly store: Store;
  readonly version: Version;
}

export interface Listed {
  readonly store: string;
  readonly version: string;
}

export const listed = ({ store, version }: Held): Listed => ({ store: store.url, version: version.id });

/** The same for the same files, whichever store they come from, if their digest was saved with them. */
export const identityOf = (name: string, { store, version }: Held): string =>
  version.notes.contents ?? JSON.stringify([store.url, name, version]);

export const openAll = ({ name, stores }: Entry): Effect.Effect<readonly Store[], Mistake, Stores> => {
  // An unset variable must not pass for a baseline that has yet to be blessed.
  if (name.trim() === "") return new Mistake({ message: "the baseline's name is empty. Give it one" });
  if (stores.length === 0) {
    return new Mistake({ message: "no store is named. Add --store URL, as in --store file:///DIRECTORY" });
  }
  return Effect.flatMap(Stores, ({ open }) => Effect.forEach(new Set(stores), open));
};

/** The version in use in the first store that has one. A store that cannot say is not passed over. */
export const firstHeld = (stores: readonly Store[], name: string): Effect.Effect<Held | null, Failed> =>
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
  { store, version }: Held,
  { path }: Tree,
  take: (fetched: string) => void,
): Effect.Effect<void, Failed | Mistake> =>
  Effect.tryPromise({
    try: (signal) =>
      beside(path, (scratch) => {
        const fetched = join(scratch, "fetched");
        const progress = transfer(caller, `fetching ${name} ${version.id} from ${store.url}`);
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
): Effect.Effect<readonly Held[], Failed> =>
  Effect.gen(function* () {
    const [failures, saved] = yield* Effect.partition(stores, (store) =>
      Effect.mapBoth(store.save(name, tree.path, saving, transfer(caller, `saving ${name} to ${store.url}`)), {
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
