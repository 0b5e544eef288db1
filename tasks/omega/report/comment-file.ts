// A comment that has been written to a file and can be posted.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Surroundings } from "../../../graph/index.ts";
import { Marker } from "./marker.ts";
import { Verdict } from "./verdict.ts";

/** A comment that lies in a file, ready to be posted. `agent` is who signed it. */
export const Written = Schema.Struct({
  path: Schema.String,
  /** With `--suite` or `--debug` it has no rows, and the comment goes without it. */
  marker: Marker,
  sha256: Schema.String,
  agent: Schema.NullOr(Schema.String),
});

export const RowVerdict = Schema.Struct({
  /** As in `aurora/intel`. */
  row: Schema.String,
  ...Verdict.fields,
  /** Whose doing its differences are, as a sentence; null if it has none. */
  cause: Schema.NullOr(Schema.Struct({ isKnown: Schema.Boolean, text: Schema.String })),
  /** The first few new warnings in files that the pull request changes. */
  warnings: Schema.Array(Schema.String),
});
export type RowVerdict = typeof RowVerdict.Type;

/** The value of `report`. One that an older version wrote is only `Written`. */
export const Report = Schema.Struct({
  ...Written.fields,
  verdicts: Schema.Array(RowVerdict),
  /** The rows in which tasks differ from the baseline. */
  differing: Schema.Array(Schema.String),
  /** Sentences that hold for every row, such as on a Polaris change that is not merged. */
  cautions: Schema.Array(Schema.String),
});
export type Report = typeof Report.Type;

/** The value of `report` or of `lint`. Only the latter has `ci`. */
export const AnyWritten = Schema.Struct({ ...Written.fields, ci: Schema.optional(Schema.NullOr(Schema.String)) });

export const printComment = ({ host, print }: Surroundings, path: string): Effect.Effect<void, Failed> =>
  Effect.mapBoth(host.read(path), {
    onSuccess: (text) => print(text ?? ""),
    onFailure: ({ reason }) => new Failed({ reason }),
  });
