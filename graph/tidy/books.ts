import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { type HostError, together } from "../host.ts";
import { asideName } from "../hosted/claim.ts";
import { stampIn, stampOf } from "../hosted/files.ts";
import type { Attempt, Ledger } from "../hosted/ledger.ts";
import { parseStored } from "../json.ts";
import { parseRecord, type ResultRecord } from "../record.ts";

export interface Entry extends Attempt {
  /** It has no verdict, or was given one while it may still be at work. */
  readonly isOpen: boolean;
  /** Where its files are now: in its `dir`, or set aside. Null if it owns none. */
  readonly home: string | null;
}

/** All that a ledger holds. What is in a format that we cannot read is left out, and so left alone. */
export interface Books {
  readonly attempts: readonly Entry[];
  readonly records: readonly ResultRecord[];
}

const entryOf = ({ host }: Ledger, attempt: Attempt, isOpen: boolean): Effect.Effect<Entry, HostError> =>
  Effect.gen(function* () {
    const { dir, id, adopted } = attempt;
    if (!dir || adopted) return { ...attempt, isOpen, home: null };
    const aside = posix.join(posix.dirname(dir), asideName, id);
    const [here, moved] = yield* Effect.all(
      [stampIn(host, dir), stampIn(host, `${aside}/${posix.basename(dir)}`)],
      together,
    );
    return { ...attempt, isOpen, home: here === stampOf(id) ? dir : moved === stampOf(id) ? aside : null };
  });

export const booksOf = (ledger: Ledger): Effect.Effect<Books, HostError> =>
  Effect.gen(function* () {
    const { host, state } = ledger;
    const [files, names, active] = yield* Effect.all(
      [host.list(`${state}/attempts`, 3), host.list(`${state}/records`, 1), ledger.active()],
      together,
    );
    const present = new Set(files);
    const readAttempt = (file: string) =>
      Effect.flatMap(host.read(`${state}/attempts/${file}`), (text) => {
        const attempt = parseStored<Attempt>(text, 1);
        const isOpen =
          !present.has(`${posix.dirname(file)}/verdict.json`) || active.some(({ id }) => id === attempt?.id);
        return attempt ? entryOf(ledger, attempt, isOpen) : Effect.succeed(null);
      });
    const attempts = yield* Effect.forEach(
      files.filter((file) => /^\w+\/\d+\/attempt\.json$/.test(file)),
      readAttempt,
      together,
    );
    const texts = yield* Effect.forEach(
      names.filter((name) => name.endsWith(".json")),
      (name) => host.read(`${state}/records/${name}`),
      together,
    );
    return {
      attempts: attempts.flatMap((each) => each ?? []),
      records: texts.flatMap((text) => parseRecord(text) ?? []),
    };
  });

/** The files that a record speaks for. `base` is where a plain target runs. */
export const pathsOf = ({ dir, outputs }: ResultRecord, base: string): string[] => [
  ...(dir ? [dir] : []),
  ...Object.keys(outputs).map((path) => posix.resolve(dir ?? base, path)),
];
