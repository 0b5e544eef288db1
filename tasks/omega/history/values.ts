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
  /** Null if it ran well and there is no earlier run. `fails` and `runs again` mean that it did not in the earlier one. */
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
  /**
   * `does not start`: its configure or the suite's setup failed. `does not finish`: its job met the wall time. The code or
   * the machine may have caused either.
   */
  state: Schema.Literal("ran", "not run", "does not build", "does not start", "does not finish"),
  /** The earlier commit whose run `tasks` are compared with. Any commit after it, up to this one, may be the cause. */
  since: Schema.NullOr(Commit),
  /** Empty unless it ran. */
  tasks: Schema.Array(TaskChange),
});
export type TestedCommit = typeof TestedCommit.Type;

/** The merges from one run to the next, and what they did together. */
export const Step = Schema.Struct({
  merges: Schema.Array(TestedCommit.omit("since", "tasks")),
  tasks: Schema.Array(TaskChange),
});
export type Step = typeof Step.Type;

/** A failure or a difference. It is news if the last night had none with its `id`, unless another implies it. */
export const Finding = Schema.Struct({ id: Schema.String, text: Schema.String, isImplied: Schema.Boolean });
export type Finding = typeof Finding.Type;

/** What both values begin with. `commits` are oldest first. */
export const Timeline = Schema.Struct({
  /** As in `chrysalis/intel`. */
  row: Schema.String,
  polaris: Commit,
  commits: Schema.Array(TestedCommit),
});
export type Timeline = typeof Timeline.Type;

/** `commits` has `--from` and every merge after it, up to `--to`. */
export const History = Schema.Struct({
  ...Timeline.fields,
  /** The steps that changed a task, with only those tasks. */
  changes: Schema.Array(Step),
  markdown: Schema.String,
});
export type History = typeof History.Type;

/** `commits` has the head of each night, and the merges that were run to find a cause. */
export const Nightly = Schema.Struct({
  ...Timeline.fields,
  /** Tonight's commits run from `start` to `head`. */
  start: Commit,
  head: Commit,
  /** The Polaris commit that was asked for. `polaris` is that of the checkout, which may be ahead. */
  main: Commit,
  /** The commit that Polaris pins, and the head's tasks against its run. */
  pin: Schema.Struct({ commit: Commit, tasks: Schema.Array(TaskChange) }),
  /** The tasks that have become slower over the nights, in seconds. */
  drifts: Schema.Array(Schema.Struct({ path: Schema.String, since: Commit, was: Schema.Number, is: Schema.Number })),
  findings: Schema.Array(Finding),
  /** The findings that are new, and what could not be compared, each in a sentence. Either fails the night. */
  news: Schema.Array(Schema.String),
  uncompared: Schema.Array(Schema.String),
  markdown: Schema.String,
});
export type Nightly = typeof Nightly.Type;
