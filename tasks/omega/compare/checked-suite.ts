// Joins Polaris's account of a suite with our comparison of the same two runs.
import type { Suite } from "../polaris/suite.ts";
import type { Comparison, TaskComparison } from "./comparison.ts";
import { gapText } from "./wording.ts";

/** In `tasks`, a task differs if either account says so, and is identical only if ours does and Polaris has no objection. */
export interface CheckedSuite extends Suite {
  /** Absent if ours was not made. `tasks` is then Polaris's word alone. */
  readonly comparison?: Comparison;
  /** The tasks that Polaris had no objection to, and in which we could not compare every field. */
  readonly unconfirmed?: readonly string[];
}

export const isComparisonOf = ({ run, reference }: Comparison, suite: Suite): boolean =>
  run.dir === suite.dir && run.job === suite.job && reference.dir === suite.baseline?.dir;

export const comparedTask = ({ comparison }: CheckedSuite, path: string): TaskComparison | undefined =>
  comparison?.tasks.find((task) => task.path === path);

/** Why a task was not compared in full, if a field is missing on one side. */
export function firstGapIn(suite: CheckedSuite, path: string, quote: (name: string) => string): string | undefined {
  const gap = comparedTask(suite, path)?.gaps[0];
  return gap && gapText(gap, { run: "this run", reference: "the baseline" }, quote);
}

/** A comparison of other runs is ignored. */
export function checkedSuite(suite: Suite, comparison: Comparison | null | undefined): CheckedSuite {
  if (!comparison || !isComparisonOf(comparison, suite)) return suite;
  const { tasks } = suite;
  const { failed, differing, missing, failedInBaseline, notInBaseline, withoutComparison } = tasks;
  const found = (result: TaskComparison["result"], ...except: (readonly string[])[]) =>
    comparison.tasks.flatMap(({ path, run, result: own }) =>
      own === result && run && !except.some((paths) => paths.includes(path)) ? path : [],
    );
  const changed = found("differs");
  const unchanged = (paths: readonly string[]) => paths.filter((path) => !changed.includes(path));
  const settled = [...failed, ...differing, ...missing, ...failedInBaseline, ...notInBaseline];
  return {
    ...suite,
    comparison,
    tasks: {
      ...tasks,
      differing: [...differing, ...found("differs", failed, differing)],
      missing: unchanged(missing),
      failedInBaseline: unchanged(failedInBaseline),
      failedInBoth: tasks.failedInBoth && unchanged(tasks.failedInBoth),
      withoutComparison:
        withoutComparison && found("nothing to compare", settled).filter((path) => withoutComparison.includes(path)),
      identical: found("identical", settled).length,
    },
    unconfirmed: [
      ...found("not compared", settled),
      // Polaris compared something in these, so our list is not whole.
      ...(withoutComparison ? found("nothing to compare", settled, withoutComparison) : []),
    ],
  };
}
