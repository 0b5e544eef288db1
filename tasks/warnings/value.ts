// The Schema of the value of `warnings.compare`.
import * as Schema from "effect/Schema";

const NewWarning = Schema.Struct({
  /** Relative to the tree, below `<build>/`, or absolute; null if the warning names no file. */
  path: Schema.NullOr(Schema.String),
  flag: Schema.NullOr(Schema.String),
  message: Schema.String,
  /** The pull request changes its file. */
  changed: Schema.Boolean,
  /** Occurrences in the baseline's build and in the pull request's. */
  before: Schema.Number,
  after: Schema.Number,
});
export type NewWarning = typeof NewWarning.Type;

/** The value of `warnings.compare`. */
export const WarningsValue = Schema.Struct({
  /** How many distinct warnings are new; null when the builds were not compared. */
  new: Schema.NullOr(Schema.Number),
  /** Why they were not, as a clause such as "there is no baseline build"; null when they were. */
  reason: Schema.NullOr(Schema.String),
  /** How many of the new ones are in changed files, and all occurrences in each build; null when not compared. */
  counts: Schema.NullOr(Schema.Struct({ inChanged: Schema.Number, build: Schema.Number, baseline: Schema.Number })),
  /** The new ones, sorted by path and message. */
  warnings: Schema.Array(NewWarning),
  /** Absolute paths on the builds' host; null for a log that is not there. */
  logs: Schema.Struct({ build: Schema.NullOr(Schema.String), baseline: Schema.NullOr(Schema.String) }),
});
export type WarningsValue = typeof WarningsValue.Type;
