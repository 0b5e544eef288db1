// The values of `history` and `nightly`: commits in order, each with its tasks' times and changes.
import * as Schema from "effect/Schema";
import { Commit } from "../../git/refs.ts";
import { FieldDifference } from "../compare/comparison.ts";

/** A commit on a branch's first-parent line. */
export const Merge = Schema.Struct({
  commit: Commit,
  /** The pull request that its message names. */
  pr: Schema.NullOr(Schema.Number),
  title: Schema.String,
  /** When it was committed, in ISO 8601. */
  date: Schema.String,
});
export type Merge = typeof Merge.Type;

/** A task in one commit's run, against an earlier run. */
export const TaskChange = Schema.Struct({
  path: Schema.String,
  /** Null if there is no earlier run. `fails` and `runs again` mean that it did not in the earlier one. */
  result: Schema.NullOr(
    Schema.Literal("differs", "fails", "runs again", "still fails", "not compared", "identical", "nothing to compare"),
  ),
  /** The gravest difference, if it `differs`. */
  difference: Schema.NullOr(FieldDifference),
  /** Null if the task failed. */
  seconds: Schema.NullOr(Schema.Number),
});
export type TaskChange = typeof TaskChange.Type;

export const TestedCommit = Schema.Struct({
  ...Merge.fields,
  state: Schema.Literal("ran", "not run", "does not build"),
  /** The earlier commit whose run `tasks` are compared with. Any commit after it, up to this one, may be the cause. */
  since: Schema.NullOr(Commit),
  /** Empty unless it ran. */
  tasks: Schema.Array(TaskChange),
});
export type TestedCommit = typeof TestedCommit.Type;

/** What both values begin with. `commits` are oldest first. */
export const Timeline = Schema.Struct({
  /** As in `chrysalis/intel`. */
  row: Schema.String,
  polaris: Commit,
  commits: Schema.Array(TestedCommit),
});
export type Timeline = typeof Timeline.Type;

/** `commits` has `--from` and every merge after it, up to `--to`. */
export const History = Schema.Struct({ ...Timeline.fields, markdown: Schema.String });
export type History = typeof History.Type;

/** `commits` has the head of each night, and the merges that were run to find a cause. */
export const Nightly = Schema.Struct({
  ...Timeline.fields,
  /** The commit that Polaris pins, and the head's tasks against its run. */
  pin: Schema.Struct({ commit: Commit, tasks: Schema.Array(TaskChange) }),
  /** The tasks that have become slower over the nights, in seconds. */
  drifts: Schema.Array(Schema.Struct({ path: Schema.String, since: Commit, was: Schema.Number, is: Schema.Number })),
  /** The failures and differences that no earlier night had, each in a sentence. */
  news: Schema.Array(Schema.String),
  markdown: Schema.String,
});
export type Nightly = typeof Nightly.Type;
