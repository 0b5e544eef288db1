// Sorts a suite's tasks by how they ended and how they compared with the baseline.
import * as Schema from "effect/Schema";
import type { TaskResult } from "./suite-files.ts";

const Paths = Schema.Array(Schema.String);

/** A suite's tasks by how they ended. All but `dropped` count towards `total`, and none is in two lists. */
export const TaskOutcomes = Schema.Struct({
  total: Schema.Number,
  /** They did not run to the end, or failed a check of their own. */
  failed: Paths,
  differing: Paths,
  /** Both sides ran, but a file or a variable to compare was missing on one. They do not pass. */
  missing: Paths,
  /** They ran, but had nothing to be compared with. */
  failedInBaseline: Paths,
  notInBaseline: Paths,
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

/** Sorts a finished suite's tasks. `baseline` is null for a suite that was run without one. */
export function sortTasks(tasks: readonly TaskResult[], baseline: readonly TaskResult[] | null): TaskOutcomes {
  const counterparts = new Map(baseline?.map((task) => [task.path, task]));
  const own = new Set(tasks.map(({ path }) => path));
  const outcomeOf = (task: TaskResult) => {
    const ownFault = task.execution !== "pass" || task.cf === "fail" || task.property === "fail";
    if (ownFault || (task.status !== "pass" && task.baseline !== "fail")) return "failed";
    if (task.baseline === "pass") return "identical";
    if (task.baseline === "fail" && hasDifference(task)) return "differing";
    // Polaris also calls it a difference when the baseline lacks the file, which says nothing about this side.
    const counterpart = counterparts.get(task.path);
    if (baseline && !counterpart) return "notInBaseline";
    if (counterpart && counterpart.execution !== "pass") return "failedInBaseline";
    return task.baseline === "fail" ? "missing" : "passed";
  };
  const those = (outcome: ReturnType<typeof outcomeOf>) =>
    tasks.filter((task) => outcomeOf(task) === outcome).map(({ path }) => path);
  return {
    total: tasks.length,
    failed: those("failed"),
    differing: those("differing"),
    missing: those("missing"),
    failedInBaseline: those("failedInBaseline"),
    notInBaseline: those("notInBaseline"),
    dropped: [...counterparts.keys()].filter((path) => !own.has(path)),
    identical: those("identical").length,
  };
}
