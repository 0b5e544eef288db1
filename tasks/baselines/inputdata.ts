// Restores and saves a directory of input data that only grows.
import { lstatSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { attempting, creating, type Failed, ifThere, type Stop, type Stores } from "../../graph/index.ts";
import type { Git } from "../../resources/git.ts";
import { commitOf, type Origin, whyNotDefaultBranch } from "./branch.ts";
import { type Caller, warn } from "./messages.ts";
import {
  type Entry,
  fetchBeside,
  firstInUse,
  fromAnyCopy,
  identityOf,
  type Listed,
  listed,
  NOT_ELSEWHERE,
  openAll,
  outageWarnings,
  type StoredVersion,
  saveToAll,
} from "./stores.ts";
import { filesIn, Tree } from "./tree.ts";

interface Inputdata extends Entry {
  readonly dir: string;
}

export interface Saved {
  readonly saved: readonly Listed[];
  readonly summary: string;
}

const pathsIn = (dir: string): string[] => Array.from(filesIn(dir), ([path]) => path);

/** Adds the files of the newest entry that the directory lacks. */
export const restore = (caller: Caller, args: Inputdata): Effect.Effect<{ readonly dir: string }, Stop, Stores> =>
  Effect.gen(function* () {
    const { name } = args;
    const tree = yield* attempting(() => new Tree(caller.dir, args.dir));
    const value = { dir: tree.path };
    yield* attempting(() => mkdirSync(tree.path, { recursive: true }));
    if (args.stores.length === 0) return value;
    const stores = yield* openAll(args);
    // A test downloads the files that it lacks, so one store's answer is enough to go on.
    const held = yield* Effect.catchIf(
      firstInUse(stores, name),
      ({ code }) => code === NOT_ELSEWHERE,
      ({ reason }) => Effect.sync(() => warn(caller, reason)),
    );
    if (!held) {
      caller.note(`there is no ${name} to restore`);
      return value;
    }
    for (const warning of outageWarnings(name, held)) warn(caller, warning);
    const identity = identityOf(name, held);
    const has = (path: string) => ifThere(() => lstatSync(join(tree.path, path))) !== null;
    const isInPlace = yield* attempting(() => {
      const placed = tree.placed();
      return placed?.version === identity && placed.paths?.every(has);
    });
    if (isInPlace) return value;
    const add = (fetched: string): void => {
      const paths = pathsIn(fetched);
      for (const path of paths.filter((each) => !has(each))) {
        creating(join(tree.path, path), () => renameSync(join(fetched, path), join(tree.path, path)));
      }
      tree.remember({ version: identity, paths });
    };
    yield* fromAnyCopy(caller, stores, name, held, (from) => fetchBeside(caller, name, from, tree, add));
    return value;
  });

/** Removes the entries older than ours. One that another run saved later stays. */
const removeOlder = (caller: Caller, name: string, { store, version }: StoredVersion): Effect.Effect<void, Failed> =>
  Effect.gen(function* () {
    const versions = yield* store.versions(name);
    const at = versions.findIndex(({ id }) => id === version.id);
    if (at < 0) return caller.note(`${store.url} does not list ${name} ${version.id} yet, so older entries stay`);
    for (const older of versions.slice(at + 1)) yield* store.remove(name, older);
  });

/** `failed` names a target that was to fill the directory, and did not end well. */
export const save = (
  caller: Caller,
  args: Inputdata & Origin,
  failed?: string,
): Effect.Effect<Saved, Stop, Stores | Git> =>
  Effect.gen(function* () {
    const { name } = args;
    const unsaved = (why: string) => ({ saved: [], summary: `${name} is not saved: ${why}` });
    if (args.stores.length === 0) return unsaved("no store is named");
    if (failed) return unsaved(`${failed} did not end well, and may have left a file half downloaded`);
    const why = yield* whyNotDefaultBranch(caller.dir, args);
    if (why) return unsaved(why);
    const tree = yield* attempting(() => new Tree(caller.dir, args.dir));
    if (yield* attempting(() => tree.isEmpty())) return unsaved(`${tree.path} holds no files`);
    const contents = yield* attempting(() => tree.contents());
    const behind = yield* Effect.filter(yield* openAll(args), (store) =>
      Effect.map(store.current(name), (current) => current?.notes.contents !== contents),
    );
    if (behind.length === 0) return unsaved("it has not changed");
    yield* caller.permit(
      behind.map(({ url }) => `save ${tree.path} as ${name} in ${url}, and remove its older entries`).join("\n"),
    );
    const notes = { commit: yield* commitOf(caller.dir, args), date: new Date().toISOString(), contents };
    const saved = yield* saveToAll(caller, behind, name, tree, { notes, incremental: true });
    yield* attempting(() => tree.remember({ version: contents, paths: pathsIn(tree.path) }));
    for (const held of saved) {
      yield* Effect.catchAll(removeOlder(caller, name, held), ({ reason }) =>
        Effect.sync(() => warn(caller, `older entries of ${name} stay in ${held.store.url}: ${reason}`)),
      );
    }
    const summary = saved.map(({ store, version }) => `saved ${name} ${version.id} in ${store.url}`).join("\n");
    return { saved: saved.map(listed), summary };
  });
