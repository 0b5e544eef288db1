// What may go from a root's state directory.

import * as Effect from "effect/Effect";
import type { HostError } from "../model/errors.ts";
import { type ResultRecord, recordPath } from "../model/record.ts";
import { sh } from "../model/shell.ts";
import type { AttemptStore } from "../runners/hosted/attempt-store.ts";
import { spentBatches } from "../runners/hosted/batch.ts";
import { keptDir } from "../runners/hosted/outputs.ts";
import { call } from "../runners/hosted/runtime.ts";
import { together } from "../services/host.ts";
import { fetchedRecords } from "./fetched.ts";
import { type Inventory, type ListedAttempt, pathsOf } from "./inventory.ts";
import type { Candidate } from "./item.ts";
import { fieldsFrom, namesIn } from "./measure.ts";
import { indexBy, lineage } from "./paths.ts";
import { type Present, presentKeys } from "./use.ts";

/** The names of the directories here whose owners are at work. */
export const aliveIn = ({ host, state }: AttemptStore, dir: string): Effect.Effect<string[], HostError> =>
  Effect.map(
    call(host, sh`for each in ${state}/${dir}/*; do ! is_alive "$each" || echo "\${each##*/}"; done`),
    (text) => text.match(/.+/g) ?? [],
  );

/** The results that are given up: directories on a host, and the keys of plain targets. */
export interface Losses {
  readonly dirs: ReadonlySet<string>;
  readonly keys: ReadonlySet<string>;
}

/** A record stays for as long as its result does. One with only a value, such as a pinned commit, stays for good. */
function recordsAndAttempts(store: AttemptStore, { attempts, records }: Inventory, present: Present, losses: Losses) {
  const isGone = (path: string) => lineage(path).some((dir) => losses.dirs.has(dir));
  const byId = new Map(attempts.map((attempt) => [attempt.id, attempt]));
  const hasHome = ({ home }: ListedAttempt) => home !== null && !isGone(home);
  const isLost = (record: ResultRecord) => {
    const maker = byId.get(record.attempt ?? "");
    if (!maker) return losses.keys.has(record.key);
    if (!maker.isOurs || maker.isOpen) return false;
    return maker.dir !== null && !maker.adopted ? !hasHome(maker) : pathsOf(record, present.pipeline.dir).some(isGone);
  };
  const standing = records.filter((record) => !isLost(record));
  const inUse = presentKeys(present);
  const keys = new Set([...inUse, ...standing.map(({ key }) => key)]);
  const recorded = new Set(standing.map(({ attempt }) => attempt));
  const homes = new Set(attempts.filter(hasHome).map(({ dir }) => dir));
  const reasonToKeep = (attempt: ListedAttempt) => {
    if (attempt.isOpen) return "it is under way, or make has not yet collected its result";
    if (!attempt.isOurs) return "it is another pipeline's";
    if (recorded.has(attempt.id) || hasHome(attempt)) return "its result is kept";
    if (attempt.reads.some((path) => homes.has(path))) return "it may have written in a directory that is kept";
    return keys.has(attempt.key) ? "a current target uses it" : undefined;
  };
  const byKey = indexBy(attempts, ({ key }) => [key]);
  const tried = [...new Set(attempts.filter(({ isOurs }) => isOurs).map(({ key }) => key))];
  const candidates: Candidate[] = [
    ...records
      .filter((record) => !record.attempt || store.isOurs(record))
      .map((record) => ({
        path: recordPath(store.state, record.key),
        kind: "records",
        why: "its result is gone",
        keep: isLost(record) ? undefined : "its result is kept",
      })),
    ...tried.flatMap((key) => [
      {
        path: `${store.state}/work/${key}`,
        kind: "attempts",
        why: "it left no result that is kept",
        keep: byKey([key]).map(reasonToKeep).find(Boolean),
      },
      {
        path: keptDir(store.state, key),
        kind: "kept",
        why: "outputs made from earlier inputs",
        keep: inUse.has(key) ? "a current target uses them" : undefined,
      },
    ]),
  ];
  return { candidates, keys, listings: new Set(standing.flatMap(({ ingredients }) => Object.values(ingredients))) };
}

/** What lies in a root's state directory, besides stored outputs and files that were set aside. */
export const leftovers = (
  store: AttemptStore,
  inventory: Inventory,
  present: Present,
  losses: Losses,
): Effect.Effect<Candidate[], HostError> =>
  Effect.gen(function* () {
    const { host, state } = store;
    const { candidates, keys, listings } = recordsAndAttempts(store, inventory, present, losses);
    const fetched = yield* fetchedRecords(store, inventory.records, present);
    for (const { ingredients } of fetched.standing) for (const each of Object.values(ingredients)) listings.add(each);
    const spent = new Set(yield* fieldsFrom(host, spentBatches(state)));
    const logged = new Set([...keys].map((key) => key.slice(0, 24)));
    const working = yield* aliveIn(store, "deputies");
    const each = (kind: string, pattern: RegExp, why: string, keep: (name: string) => string | false) =>
      Effect.map(namesIn(host, `${state}/${kind}`), (names) =>
        names
          .filter((name) => pattern.test(name))
          .map((name): Candidate => ({ path: `${state}/${kind}/${name}`, kind, why, keep: keep(name) || undefined })),
      );
    const isWanted = (name: string) => logged.has(name.slice(0, 24));
    const found = yield* Effect.all(
      [
        each(
          "logs",
          /^[0-9a-f]{24}\./,
          "it left no result that is kept",
          (name) => isWanted(name) && "its target is kept",
        ),
        each(
          "listings",
          /\.json$/,
          "no kept result read these files",
          (name) => listings.has(`files:${name.slice(0, 64)}`) && "a kept result read these files",
        ),
        each(
          "batches",
          /^[0-9a-f]{16}$/,
          "no attempt refers to it",
          (name) => !spent.has(name) && "an attempt may refer to it",
        ),
        each("deputies", /^[0-9a-f]{12}$/, "it has ended", (name) => working.includes(name) && "it is at work"),
        each(
          "bundles",
          /^[0-9a-f]{16}$/,
          "nothing from --detach is running",
          () => working.length > 0 && "a process from --detach is running",
        ),
      ],
      together,
    );
    return [...candidates, ...fetched.candidates, ...found.flat()];
  });
