// The `control.attribute` task kind, which finds out whether the pull request or its base branch causes a difference.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type TaskKind } from "../../../graph/index.ts";
import { type CheckedSuite, checkedSuite, comparedTask } from "../compare/checked-suite.ts";
import { Comparison, compareTasks, type TaskComparison } from "../compare/comparison.ts";
import { Fields, listedRun } from "../compare/fields.ts";
import { Manifest } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { Suite } from "../polaris/suite.ts";
import { type Cause, CONTROL_RUN, Control, runOf } from "./finding.ts";

const Args = Schema.Struct({
  manifest: Manifest,
  suite: Suite,
  comparison: Schema.NullOr(Comparison).annotations({ description: "Of `suite` with its baseline, if it has one" }),
  fields: Fields.annotations({ description: "The list of `suite`" }),
  baseline: Schema.NullOr(Fields).annotations({ description: "The list of its baseline" }),
  base: Schema.NullOr(Fields).annotations({
    description: "The list of a run of `base_head`; null if the baseline is one",
  }),
});

/** How the base branch's run compares with the pull request's, and with the baseline. */
export interface BaseComparisons {
  readonly withPull: readonly TaskComparison[];
  readonly withBaseline: readonly TaskComparison[];
}

/**
 * The cause of each difference or failure. If the base branch agrees with the pull request, the base branch is the
 * cause. If it agrees with the baseline, the pull request is. If it agrees with neither, both are.
 */
export function causesOf(suite: CheckedSuite, base: BaseComparisons | null): Control["tasks"] {
  const differing = [...suite.tasks.differing, ...suite.tasks.missing];
  // Without a run of the base, there is nothing to add about a failure.
  if (!base) return differing.map((path) => ({ path, cause: "own" }));
  const causeOf = (path: string): Cause => {
    const [withPull, withBaseline] = [base.withPull, base.withBaseline].map((all) =>
      all.find((it) => it.path === path),
    );
    if (!withPull?.run) return "unknown";
    const failsToo = withPull.run.state === "failed";
    if (suite.tasks.failed.includes(path)) return failsToo ? "fails-too" : "fails-alone";
    if (failsToo) return "unknown";
    if (withPull.result === "differs") return withBaseline?.result === "differs" ? "both" : "own";
    if (withPull.result !== "identical") return "unknown";
    // A difference that only Polaris sees is not in our lists, so they cannot say whose it is.
    return comparedTask(suite, path)?.result === "identical" ? "unknown" : "develop";
  };
  const changed = base.withPull.flatMap(({ path, result }) => (result === "differs" ? path : []));
  return [...new Set([...differing, ...changed, ...suite.tasks.failed])].map((path) => ({
    path,
    cause: causeOf(path),
  }));
}

export const attribute: TaskKind<typeof Args.Type, Control> = {
  name: "control.attribute",
  description: "Tells a pull request's own differences and failures from those of its base branch, with no job.",
  version: 3,
  args: Args,
  value: Control,
  run: ({ manifest: { base_branch, base_head, extra_merges }, suite, comparison, fields, baseline, base }, context) =>
    Effect.gen(function* () {
      const { host } = context;
      const run = base?.run ?? suite.baseline;
      if (run?.omega !== base_head) {
        return yield* new Failed({
          reason: `${run?.dir} is not a run of ${short(base_head)}. Use --rerun control-suite.`,
        });
      }
      const alone = base && (yield* listedRun(host, base));
      const against = (other: Fields | null) =>
        alone && other ? Effect.map(listedRun(host, other), (it) => compareTasks(alone, it, [])) : Effect.succeed([]);
      const compared = alone && { withPull: yield* against(fields), withBaseline: yield* against(baseline) };
      const tasks = causesOf(checkedSuite(suite, comparison), compared);
      const merged = extra_merges.filter(({ sides }) => sides.includes("test")).map((merge) => merge.pull_request);
      yield* host.write(`${context.dir}/${CONTROL_RUN}`, `${run.dir}\n`);
      const dir = base?.run.dir ?? null;
      return { value: { suite: runOf(suite), branch: base_branch, base: base_head, merged, dir, tasks } };
    }),
};
