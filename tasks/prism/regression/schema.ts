// The Schemas that the regression kinds share: cases, runs and checks.
import * as Schema from "effect/Schema";

export const NotNegative: Schema.Schema<number> = Schema.Number.pipe(
  Schema.nonNegative({ message: () => "Give a number, 0 or more." }),
);

/** Paths are relative to the pipeline. */
export const Case = Schema.Struct({
  id: Schema.String,
  goldenDir: Schema.String,
  hasGolden: Schema.Boolean,
  /** Another case's goldens, whose digest this one must meet too. */
  equivalentDir: Schema.NullOr(Schema.String),
  /** The case whose run must give exactly the same fields. */
  identicalTo: Schema.NullOr(Schema.String),
});
export type Case = typeof Case.Type;

/** Sets a key wherever it stands, unless `file` or `section` narrows that. */
export const Edit = Schema.Struct({
  file: Schema.optional(Schema.NonEmptyString),
  section: Schema.optional(Schema.NonEmptyString),
  key: Schema.NonEmptyString,
  value: Schema.Union(Schema.String, Schema.Number),
});
export type Edit = typeof Edit.Type;

export const RunArgs = Schema.Struct({
  from: Schema.NonEmptyString.annotations({
    description: "The case's directory, whose `*.ini` are copied. List them under `inputs` too",
  }),
  edits: Schema.optional(Schema.Array(Edit)).annotations({
    description: "Changes to the copies, each `{file?, section?, key, value}`. One that finds no key fails the target",
  }),
  executable: Schema.NonEmptyString,
  sha256: Schema.NonEmptyString.annotations({ description: "The executable's, from `regression.executable`" }),
  launcher: Schema.Array(Schema.String).annotations({ description: "The words before the rank count" }),
  ranks: Schema.Int.pipe(Schema.positive()),
  "basename-key": Schema.NonEmptyString.annotations({ description: "The INI key that names the checkpoints" }),
  digest: Schema.optional(Schema.Boolean).annotations({
    description: "Write `digest.txt`, after which the checkpoints may be deleted without causing another run",
  }),
  timeout: NotNegative.annotations({ description: "Seconds, or 0 for no limit" }),
  marker: Schema.optional(Schema.NullOr(Schema.String)).annotations({
    description: "What the program prints when its work is done",
  }),
  grace: Schema.optional(NotNegative).annotations({ description: "Seconds that it may live on after the marker" }),
  "may-fail": Schema.optional(Schema.Boolean).annotations({
    description: "Keep a run that exits with an error, which the next `make` would otherwise try again",
  }),
});
export type RunArgs = typeof RunArgs.Type;

export const RunResult = Schema.Struct({
  /** Absolute, as is `log`. */
  dir: Schema.String,
  log: Schema.String,
  /** `hang`: it printed the marker and then had to be ended, which is no failure. */
  ending: Schema.Literal("exit", "hang", "timeout"),
  /** The launcher's. It says nothing about the program unless the ending is `exit`. */
  status: Schema.Int,
  seconds: Schema.Number,
  /** When the result was read, which sets it apart from every other run's. */
  at: Schema.String,
  ranks: Schema.Int,
  basenames: Schema.Array(Schema.String),
  /** Names in `dir`, sorted. */
  checkpoints: Schema.Array(Schema.String),
  /** Why there is no `digest.txt`, though one was asked for. */
  undigested: Schema.NullOr(Schema.String),
  /** With a digest: the first few datasets that hold NaN or an infinity, a line for each. */
  nonFinite: Schema.Array(Schema.String),
});
export type RunResult = typeof RunResult.Type;

/** What a digest is called, in a run's directory and among goldens. */
export const digestName = "digest.txt";
export const positionsName = "digest.positions.txt";

/** What went wrong with a run, or null if it did its work. */
export function runFailureOf({ ending, status, seconds }: RunResult): string | null {
  if (ending === "timeout") return `the run hit the hard timeout after ${seconds} s`;
  return ending === "exit" && status !== 0 ? `the run exited with status ${status}` : null;
}

/** One thing that was checked about a case. */
export const Check = Schema.Struct({
  case: Schema.String,
  name: Schema.String,
  passed: Schema.Boolean,
  /** One line each. */
  problems: Schema.Array(Schema.String),
  /** Worth telling, but no failure. */
  notes: Schema.optional(Schema.Array(Schema.String)),
  seconds: Schema.optional(Schema.Number),
});
export type Check = typeof Check.Type;

export const checkOf = (subject: string, name: string, problems: readonly string[]): Check => ({
  case: subject,
  name,
  passed: problems.length === 0,
  problems,
});

/** The value of every target that `regression.summary` wants. Its id is the case's name, or begins with that and `/`. */
export const Checks = Schema.Struct({ checks: Schema.Array(Check) });
export type Checks = typeof Checks.Type;
