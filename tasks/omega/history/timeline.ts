// Joins a search with its comparisons, and cuts the result into steps from one run to the next.
import * as Schema from "effect/Schema";
import { Comparison, type TaskComparison } from "../compare/comparison.ts";
import type { Line } from "./merges.ts";
import type { Search } from "./search.ts";
import type { Step, TaskChange, TestedCommit } from "./values.ts";

/** The values of the target that compares each commit's pair. It is skipped for a commit that has none. */
export const Comparisons = Schema.Array(Schema.NullOr(Comparison));

function resultOf({ result, run, reference }: TaskComparison): TaskChange["result"] {
  if (run?.state === "failed")
    return reference?.state !== "failed" ? "fails" : result === "differs" ? result : "still fails";
  return run && reference?.state === "failed" ? "runs again" : result;
}

export const changesIn = ({ tasks }: Comparison): TaskChange[] =>
  tasks.map((task) => ({
    path: task.path,
    result: resultOf(task),
    difference: task.differences[0] ?? null,
    seconds: task.run?.state === "ran" ? task.run.seconds : null,
  }));

export function testedCommits(
  line: Line,
  { states, pairs }: Search,
  comparisons: typeof Comparisons.Type,
): TestedCommit[] {
  let since: string | null = null;
  return line.commits.map((merge) => {
    const pair = pairs[merge.commit];
    if (!pair) return { ...merge, state: states[merge.commit] ?? "not run", since: null, tasks: [] };
    const comparison = comparisons.find((each) => each?.run.dir === pair.run.run.dir);
    if (comparison?.reference.dir !== pair.reference.run.dir) throw new Error(`${merge.commit} was not compared`);
    // A run always agrees with itself, which is no finding.
    const isVacuous = ({ result }: TaskChange) => since === null && result === "identical";
    const tasks = changesIn(comparison).map((task) => (isVacuous(task) ? { ...task, result: null } : task));
    const tested = { ...merge, state: "ran" as const, since, tasks };
    since = merge.commit;
    return tested;
  });
}

/** One step for each run but the first. */
export const stepsOf = (commits: readonly TestedCommit[]): Step[] =>
  commits.flatMap(({ since, tasks }, place) => {
    if (since === null) return [];
    const merges = commits.slice(commits.findIndex(({ commit }) => commit === since) + 1, place + 1);
    return { merges: merges.map(({ since, tasks, ...merge }) => merge), tasks };
  });

export const hasChanged = ({ result }: TaskChange): boolean =>
  result === "differs" || result === "fails" || result === "runs again";

/** Whether nothing can be said of the task's answers. */
export const isUnknown = ({ result }: TaskChange): boolean => result === "not compared" || result === "still fails";
