// Sorts a suite's tasks by how they ended and how they compared with the baseline.
import * as Schema from "effect/Schema";
import type { TaskResult } from "./suite-files.ts";

const Paths = Schema.Array(Schema.String);

/** A suite's tasks by how they ended. All but `dropped` count towards `total`, and none is in two of the required lists. */
export const TaskOutcomes = Schema.Struct({
  total: Schema.Number,
  /** They did not run to the end, or failed a check of their own. */
  failed: Paths,
  /** Those of `failed` that failed in the baseline too. Old records lack it. */
  failedInBoth: Schema.optional(Paths),
  differing: Paths,
  /** They differ with no norms: a file or a variable is missing on one side, or has another shape. */
  missing: Paths,
  /** They ran, but had nothing to be compared with. */
  failedInBaseline: Paths,
  notInBaseline: Paths,
  /** Polaris declares no compared step for them. Old records lack it. */
  withoutComparison: Schema.optional(Paths),
  /** Only the baseline has them. */
  dropped: Paths,
  /** How many Polaris compared with the baseline and found the same. */
  identical: Schema.Number,
});
export type TaskOutcomes = typeof TaskOutcomes.Type;

const byName = <A>(value: Schema.Schema<A>) => Schema.Record({ key: Schema.String, value });

/** By task, variable and norm. A norm is a number, or a word such as `NaN`. */
export const Norms = byName(byName(byName(Schema.Unknown)));
export type Norms = typeof Norms.Type;

const differingVariables = (task: TaskResult) =>
  Object.entries(task.baseline_diffs ?? {}).filter(([, norms]) => Object.values(norms).some((norm) => norm !== 0));

const hasDifference = (task: TaskResult): boolean => differingVariables(task).length > 0;

/** Only the tasks and variables that differ. */
export const normsOf = (tasks: readonly TaskResult[]): Norms =>
  Object.fromEntries(
    tasks.filter(hasDifference).map((task) => [task.path, Object.fromEntries(differingVariables(task))]),
  );

/** Polaris's `status` decides, since it may record a failed check that fails nothing. It also covers the comparison. */
export const hasOwnFault = ({ execution, status, baseline, cf }: TaskResult): boolean =>
  execution !== "pass" || (status !== "pass" && (baseline !== "fail" || cf === "fail"));

/** Sorts a finished suite's tasks. `baseline` is null for a suite that was run without one. */
export function sortTasks(tasks: readonly TaskResult[], baseline: readonly TaskResult[] | null): TaskOutcomes {
  const counterparts = new Map(baseline?.map((task) => [task.path, task]));
  const own = new Set(tasks.map(({ path }) => path));
  const outcomeOf = (task: TaskResult) => {
    if (hasOwnFault(task)) return "failed";
    if (hasDifference(task)) return "differing";
    if (task.baseline === "pass") return "identical";
    // Polaris also calls it a difference when the baseline lacks the file, which says nothing about this side.
    const counterpart = counterparts.get(task.path);
    if (baseline && !counterpart) return "notInBaseline";
    if (counterpart && counterpart.execution !== "pass") return "failedInBaseline";
    return task.baseline === "fail" ? "missing" : "passed";
  };
  const failsInBoth = (task: TaskResult) => {
    const counterpart = counterparts.get(task.path);
    return hasOwnFault(task) && !hasDifference(task) && counterpart !== undefined && hasOwnFault(counterpart);
  };
  const those = (outcome: ReturnType<typeof outcomeOf>) =>
    tasks.filter((task) => outcomeOf(task) === outcome).map(({ path }) => path);
  return {
    total: tasks.length,
    failed: those("failed"),
    failedInBoth: tasks.filter(failsInBoth).map(({ path }) => path),
    differing: those("differing"),
    missing: those("missing"),
    failedInBaseline: those("failedInBaseline"),
    notInBaseline: those("notInBaseline"),
    withoutComparison: baseline ? those("passed") : [],
    dropped: [...counterparts.keys()].filter((path) => !own.has(path)),
    identical: those("identical").length,
  };
}

/** Seconds on each side. `path` is null for the suite as a whole. */
export const Slowdown = Schema.Struct({
  path: Schema.NullOr(Schema.String),
  seconds: Schema.Number,
  baseline: Schema.Number,
});
export type Slowdown = typeof Slowdown.Type;

/** Below this, a difference in time is a shared machine's noise. */
const isMuchSlower = ({ seconds, baseline }: Slowdown): boolean => seconds >= 2 * baseline && seconds >= baseline + 5;

/** The tasks that took much longer than in the baseline, or else the suite if all of them together did. */
export function slowdownsOf(tasks: readonly TaskResult[], baseline: readonly TaskResult[]): Slowdown[] {
  const timeOf = (task?: TaskResult) => (task?.execution === "pass" ? (task.elapsed_seconds ?? null) : null);
  const times = tasks.flatMap((task) => {
    const [ours, theirs] = [timeOf(task), timeOf(baseline.find(({ path }) => path === task.path))];
    return ours === null || theirs === null ? [] : [{ path: task.path, seconds: ours, baseline: theirs }];
  });
  const sum = (side: "seconds" | "baseline") => times.reduce((total, each) => total + each[side], 0);
  const whole = { path: null, seconds: sum("seconds"), baseline: sum("baseline") };
  return (times.some(isMuchSlower) ? times : [whole]).filter(isMuchSlower);
}
