// Lists, rolls back and prunes a baseline's versions.
import * as Effect from "effect/Effect";
import { Failed, Mistake, type Stop, type Store, type Stores, type Version } from "../../graph/index.ts";
import type { Git } from "../../resources/git.ts";
import { oneLine } from "../text/plain.ts";
import { insistOnDefaultBranch, type Origin } from "./branch.ts";
import type { Caller } from "./messages.ts";
import { type Entry, type Listed, listed, openAll, type StoredVersion } from "./stores.ts";

interface History {
  readonly store: Store;
  readonly current: Version | null;
  readonly versions: readonly Version[];
}

export interface Logged {
  readonly versions: readonly (Listed & { readonly current: boolean; readonly notes: Version["notes"] })[];
  readonly summary: string;
}

export interface Changed {
  readonly changed: readonly Listed[];
  readonly summary: string;
}

const historiesOf = (entry: Entry): Effect.Effect<readonly History[], Failed | Mistake, Stores> =>
  Effect.flatMap(openAll(entry), (stores) =>
    Effect.all(
      stores.map((store) =>
        Effect.all({
          store: Effect.succeed(store),
          versions: store.versions(entry.name),
          current: store.current(entry.name),
        }),
      ),
    ),
  );

function describe({ id, notes }: Version): string {
  const shown = ["commit", "date", "image", "cpu", "cores"].filter((key) => notes[key]);
  if (shown.length === 0) return `${id}  no notes: another tool saved it, or it is damaged`;
  return oneLine([id, ...shown.map((key) => `${key} ${notes[key]}`)].join("  "));
}

export const log = (entry: Entry): Effect.Effect<Logged, Failed | Mistake, Stores> =>
  Effect.map(historiesOf(entry), (histories) => ({
    versions: histories.flatMap(({ store, current, versions }) =>
      versions.map(({ id, notes }) => ({ store: store.url, version: id, current: id === current?.id, notes })),
    ),
    summary: histories
      .flatMap(({ store, current, versions }) => [
        `${entry.name} in ${store.url}${versions.length > 0 ? " (* is in use)" : ": no versions"}`,
        ...versions.map((version) => `${version.id === current?.id ? "*" : " "} ${describe(version)}`),
      ])
      .join("\n"),
  }));

/** One bless can have another id in each store. */
const isSameBless = (a: Version, b: Version): boolean =>
  a.notes.contents && b.notes.contents
    ? a.notes.contents === b.notes.contents && a.notes.date === b.notes.date
    : a.id === b.id;

/** What was in use before the current version. The one before it in time may have been rolled back. */
function predecessorIn({ current, versions }: History): Version | undefined {
  const replaced = current?.notes.replaces;
  if (replaced) return versions.find(({ notes }) => notes.date === replaced);
  const at = versions.findLastIndex((version) => current && isSameBless(version, current));
  return at < 0 ? undefined : versions[at + 1];
}

/** Makes these changes, once the gate allows them. */
const carryOut = (
  caller: Caller,
  changes: readonly StoredVersion[],
  words: (change: StoredVersion) => string,
  make: (change: StoredVersion) => Effect.Effect<void, Failed>,
): Effect.Effect<Changed, Stop> =>
  Effect.gen(function* () {
    yield* caller.permit(changes.map(words).join("\n"));
    for (const [at, change] of changes.entries()) {
      const left = `Still to do: ${changes.slice(at).map(words).join("; ")}`;
      yield* Effect.mapError(
        make(change),
        ({ reason }) => new Failed({ reason: `${reason.replace(/\.$/, "")}. ${left}` }),
      );
    }
    return { changed: changes.map(listed), summary: changes.map((change) => `done: ${words(change)}`).join("\n") };
  });

export const rollback = (
  caller: Caller,
  args: Entry & Origin & { readonly to?: string | null | undefined },
): Effect.Effect<Changed, Stop, Stores | Git> =>
  Effect.gen(function* () {
    const { name, to } = args;
    yield* insistOnDefaultBranch(caller.dir, args, "roll back");
    const histories = (yield* historiesOf(args)).filter(({ current, versions }) => current || versions.length > 0);
    const [first] = histories;
    if (!first) return yield* new Failed({ reason: `there is no baseline ${name} to roll back. Check its name` });
    const all = histories.flatMap(({ versions }) => versions);
    const [wanted, ...others] = to
      ? all.filter(({ id }) => id === to || id.startsWith(`${to}-`))
      : [predecessorIn(first)];
    if (!wanted) {
      const lack = to ? `version ${to}` : "version before the one in use";
      return yield* new Failed({ reason: `${name} has no ${lack}. \`baseline log\` lists its versions` });
    }
    const rival = others.find((other) => other && !isSameBless(other, wanted));
    if (rival) return yield* new Mistake({ message: `${to} could be ${wanted.id} or ${rival.id}. Give all of it` });
    const changes: StoredVersion[] = [];
    for (const { store, current, versions } of histories) {
      if (current && isSameBless(current, wanted)) continue;
      const version = versions.find((each) => isSameBless(each, wanted));
      if (!version) {
        const cure = "Choose a version that every store has, or bless again";
        return yield* new Failed({ reason: `${store.url} lacks ${name} ${wanted.id}, so nothing is changed. ${cure}` });
      }
      changes.push({ store, version });
    }
    if (changes.length === 0) return { changed: [], summary: `${name} ${wanted.id} is already in use` };
    return yield* carryOut(
      caller,
      changes,
      ({ store, version }) => `use ${name} ${version.id} in ${store.url}`,
      ({ store, version }) => store.use(name, version),
    );
  });

export const prune = (
  caller: Caller,
  args: Entry & Origin & { readonly keep: number },
): Effect.Effect<Changed, Stop, Stores | Git> =>
  Effect.gen(function* () {
    const { name, keep } = args;
    if (!Number.isInteger(keep) || keep < 0) {
      return yield* new Mistake({ message: `cannot keep ${keep} versions. Give a whole number, 0 or more` });
    }
    yield* insistOnDefaultBranch(caller.dir, args, "prune");
    const changes = (yield* historiesOf(args)).flatMap(({ store, current, versions }) =>
      versions
        .slice(keep)
        .filter(({ id }) => id !== current?.id)
        .map((version) => ({ store, version })),
    );
    if (changes.length === 0) return { changed: [], summary: `${name} has nothing to prune` };
    return yield* carryOut(
      caller,
      changes,
      ({ store, version }) => `remove ${name} ${version.id} from ${store.url}`,
      ({ store, version }) => store.remove(name, version),
    );
  });
