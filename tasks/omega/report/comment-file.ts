// A comment that has been written to a file and can be posted.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Surroundings } from "../../../graph/index.ts";
import { Marker } from "./marker.ts";

/** A comment that lies in a file, ready to be posted. `agent` is who signed it. */
export const Written = Schema.Struct({
  path: Schema.String,
  marker: Marker,
  sha256: Schema.String,
  agent: Schema.NullOr(Schema.String),
});

/** The value of `report` or of `lint`. Only the latter has `ci`. */
export const AnyWritten = Schema.Struct({ ...Written.fields, ci: Schema.optional(Schema.NullOr(Schema.String)) });

export const printComment = ({ host, print }: Surroundings, path: string): Effect.Effect<void, Failed> =>
  Effect.mapBoth(host.read(path), {
    onSuccess: (text) => print(text ?? ""),
    onFailure: ({ reason }) => new Failed({ reason }),
  });
