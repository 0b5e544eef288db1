// Sorts a suite's differences into those that `--expect-diffs` announced and all others.
import { posix } from "node:path";
import { suggest } from "../../../graph/index.ts";
import { type CheckedSuite, comparedTask } from "../compare/checked-suite.ts";
import { type Difference, differencesIn, variablesIn } from "./differences.ts";

/** The tester's reasons, by the names that they gave to tasks. */
export type Expected = Readonly<Record<string, string>>;

/** A name stands for each task whose path has it as one or more whole parts. */
const names = (name: string, path: string): boolean =>
  `/${path}/`.toLowerCase().includes(posix.normalize(`/${name.trim()}/`).toLowerCase()) && /\w/.test(name);

/** Only values can be expected to change. NaN, another shape and a missing field are never what was announced. */
const changesOnlyValues = (suite: CheckedSuite, task: string): boolean =>
  !suite.tasks.missing.includes(task) &&
  !comparedTask(suite, task)?.gaps.length &&
  variablesIn(suite, task).every(({ linf, change }) => typeof linf !== "string" && !change);

/** Each task's gravest difference, with the reason for one that was expected. The longest name that fits gives it. */
export function differencesGiven(suite: CheckedSuite, expected: Expected = {}): Difference[] {
  const longestFirst = Object.entries(expected).sort(([a], [b]) => b.length - a.length);
  return differencesIn(suite).map((each) => {
    const reason = longestFirst.find(([name]) => names(name, each.task))?.[1];
    const isAsExpected = reason !== undefined && each.linf !== null && changesOnlyValues(suite, each.task);
    return isAsExpected ? { ...each, expected: reason } : each;
  });
}

/** A clause for each name that stands for a task which is identical, or for no task at all. */
export function unmetExpectations(suite: CheckedSuite, expected: Expected, quote: (name: string) => string): string[] {
  // Only our comparison lists every task. A row that lacks it says so already.
  const tasks = suite.comparison?.tasks ?? [];
  const { differing, missing, failed } = suite.tasks;
  const clauses = Object.keys(tasks.length > 0 ? expected : {}).flatMap((name) => {
    const meant = tasks.map(({ path }) => path).filter((path) => names(name, path));
    if (meant.length === 0) {
      const known = tasks.flatMap(({ path }) => (name.includes("/") ? path : path.split("/")));
      const nearest = /^Did you mean (.*)\?$/.exec(suggest(name, new Set(known)))?.[1];
      return `no task is called ${quote(name)}, which was expected to differ${nearest ? ` (did you mean ${quote(nearest)}?)` : ""}`;
    }
    const [same, ...more] = meant.filter((path) => ![...differing, ...missing, ...failed].includes(path));
    if (same === undefined) return [];
    const subject =
      more.length > 0
        ? `${more.length + 1} tasks of ${quote(name)} were`
        : `${quote(meant.length > 1 ? same : name)} was`;
    return `${subject} expected to differ, and no difference was found`;
  });
  return [...new Set(clauses)];
}
