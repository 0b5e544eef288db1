// What a task kind under `adopt` finds.

import * as Schema from "effect/Schema";

export interface Match {
  /** Absolute, on the target's host. */
  readonly dir: string;
  /** The job that is still to finish it. */
  readonly job: string | null;
}

/** The value of a task kind that can stand under `adopt`: where the result is, or null. */
export const Found: Schema.Schema<Match | null> = Schema.NullOr(
  Schema.Struct({ dir: Schema.String, job: Schema.NullOr(Schema.String) }),
);
