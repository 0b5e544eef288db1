// Reads all that lies in a root's state directory. What is in a format that we cannot read is left out, and so left alone.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { HostError } from "../model/errors.ts";
import { stampName } from "../model/files.ts";
import { parseRecord, type ResultRecord } from "../model/record.ts";
import { asideOf, parseStamp, setAsideAt } from "../model/stamp.ts";
import { type AttemptState, parseAttempt, type StoredAttempt } from "../runners/hosted/attempt.ts";
import type { AttemptStore } from "../runners/hosted/attempt-store.ts";
import { together } from "../services/host.ts";

export interface ListedAttempt extends StoredAttempt {
  readonly isOurs: boolean;
  /** It has no verdict, or was given one while it may still be at work. */
  readonly isOpen: boolean;
  /** When its work ended, in milliseconds by the host's clock. */
  readonly ended: number;
  /** Where its files are now: in its `dir`, or in the directory where that was set aside. Null if it owns none. */
  readonly home: string | null;
}

/** Every directory in it is absolute. */
export interface Inventory {
  readonly attempts: readonly ListedAttempt[];
  readonly records: readonly ResultRecord[];
}

const homeOf = (store: AttemptStore, attempt: StoredAttempt): Effect.Effect<string | null, HostError> =>
  Effect.gen(function* () {
    const dir = store.dirOf(attempt);
    if (!dir || attempt.adopted) return null;
    const holds = (path: string) =>
      Effect.map(store.host.read(`${path}/${stampName}`), (text) => parseStamp(text)?.attempt === attempt.id);
    const [isHere, isAside] = yield* Effect.all([holds(dir), holds(setAsideAt(dir, attempt.id))], together);
    return isHere ? dir : isAside ? asideOf(dir, attempt.id) : null;
  });

export const inventoryOf = (store: AttemptStore): Effect.Effect<Inventory, HostError> =>
  Effect.gen(function* () {
    const { host, state } = store;
    const [files, names, open] = yield* Effect.all(
      [host.list(`${state}/work`, 2), host.list(`${state}/records`, 1), store.openAttempts()],
      together,
    );
    const openIds = new Set(open.map(({ id }) => id));
    const listed = ({ attempt, verdict }: AttemptState, ended = verdict?.ended ?? 0) =>
      attempt
        ? Effect.map(homeOf(store, attempt), (home): ListedAttempt[] => [
            {
              ...{
                ...attempt,
                home,
                ended,
                dir: store.dirOf(attempt),
                reads: attempt.reads.map((path) => store.resolve(path)),
              },
              ...{ isOurs: store.isOurs(attempt), isOpen: !verdict || openIds.has(attempt.id) },
            },
          ])
        : Effect.succeed([]);
    const read = (file: string) =>
      Effect.flatMap(
        Effect.all([host.read(`${state}/work/${file}`), host.stat(`${state}/work/${file}`)], together),
        ([text, stat]) => {
          const found = parseAttempt(text);
          return listed(found, found.verdict?.ended ?? 1000 * (stat?.modified ?? 0));
        },
      );
    const present = new Set(files);
    const latest = files.filter(
      (file) =>
        /^\w+\/\d+\.end$/.test(file) || (/^\w+\/\d+\.json$/.test(file) && !present.has(file.replace(/json$/, "end"))),
    );
    const nameless = open.filter(({ pipeline }) => !pipeline).map((attempt) => listed({ is: "open", attempt }));
    const attempts = (yield* Effect.all([...latest.map(read), ...nameless], together)).flat();
    const readRecord = (name: string) => Effect.map(host.read(`${state}/records/${name}`), parseRecord);
    const records = yield* Effect.forEach(
      names.filter((name) => name.endsWith(".json")),
      readRecord,
      together,
    );
    return {
      attempts,
      records: records.flatMap((record) =>
        record ? [{ ...record, dir: record.dir && store.resolve(record.dir) }] : [],
      ),
    };
  });

/** The files that a record speaks for. `base` is where a plain target runs. */
export const pathsOf = ({ dir, outputs }: ResultRecord, base: string): string[] => [
  ...(dir ? [dir] : []),
  ...Object.keys(outputs).map((path) => posix.resolve(dir ?? base, path)),
];
