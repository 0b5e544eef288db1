// What `nightly` keeps from one night to the next, in a file for each row.
import { readdirSync } from "node:fs";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  attempting,
  type Failed,
  fileNameFor,
  ifThere,
  Mistake,
  readIfThere,
  writeAtomically,
} from "../../../graph/index.ts";
import { Nightly } from "./values.ts";

const Kept = Schema.parseJson(Schema.Struct({ format: Schema.Literal(1), ...Nightly.fields }));

/** `series` tells apart the nights of one row, suite and build type. */
export const nightsFile = (state: string, series: string): string => `${state}/nightly/${fileNameFor(series)}.json`;

export const lastNight = (file: string): Effect.Effect<Nightly | null, Mistake | Failed> =>
  Effect.flatMap(
    attempting(() => readIfThere(file)),
    (text) => {
      if (text === null) return Effect.succeed(null);
      const message = `${file} is damaged, or a later version wrote it. Move it away, and the next night starts from Polaris's pin.`;
      return Effect.mapBoth(Schema.decodeUnknown(Kept)(text), {
        onSuccess: ({ format, ...night }) => night,
        onFailure: () => new Mistake({ message }),
      });
    },
  );

/** The last night of each series, less any that cannot be read. */
export const lastNights = (state: string): Effect.Effect<Nightly[]> =>
  attempting(() => ifThere(() => readdirSync(`${state}/nightly`)) ?? []).pipe(
    Effect.flatMap((names) => Effect.allSuccesses(names.map((name) => lastNight(`${state}/nightly/${name}`)))),
    Effect.match({ onSuccess: (nights) => nights.flatMap((night) => night ?? []), onFailure: () => [] }),
  );

export const keepNight = (file: string, night: Nightly): Effect.Effect<void, Mistake | Failed> =>
  attempting(() => writeAtomically(file, JSON.stringify({ format: 1, ...night })));
