// The `control.attribute` task kind, which finds out whether the pull request or its base branch causes a difference.
import { isDeepStrictEqual } from "node:util";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type TaskKind } from "../../../graph/index.ts";
import { type CheckedSuite, checkedSuite } from "../compare/checked-suite.ts";
import { Comparison } from "../compare/comparison.ts";
import { Manifest } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { Suite } from "../polaris/suite.ts";
import { type Cause, Control, runOf } from "./finding.ts";

const Args = Schema.Struct({
  manifest: Manifest,
  suite: Suite,
  /** The run of `base_head`, compared with `suite`. Null if the baseline is a run of `base_head`. */
  alone: Schema.NullOr(Suite),
  /** Our comparisons of `suite` with its baseline, and of `alone` with `suite`. */
  comparison: Schema.optional(Schema.NullOr(Comparison)),
  "alone-comparison": Schema.optional(Schema.NullOr(Comparison)),
});

/**
 * The cause of each difference or failure. `alone` is the base branch's run, compared with the pull request's. If those
 * two agree, the base branch is the cause. If they differ by the same norms as the pull request differs from the
 * baseline, the pull request alone is the cause. Otherwise both are.
 */
function causesOf(suite: CheckedSuite, alone: CheckedSuite | null): Control["tasks"] {
  const { failed } = suite.tasks;
  const differing = [...suite.tasks.differing, ...suite.tasks.missing];
  const { dropped = [], missing = [], failed: failedToo = [], differing: changed = [] } = alone?.tasks ?? {};
  const causeOf = (path: string): Cause => {
    if (!alone) return "own";
    if (dropped.includes(path)) return "unknown";
    if (failed.includes(path)) return failedToo.includes(path) ? "fails-too" : "fails-alone";
    if (failedToo.includes(path) || missing.includes(path) || alone.unconfirmed?.includes(path)) return "unknown";
    if (!changed.includes(path)) return "develop";
    const { failedInBaseline, notInBaseline, missing: lacking } = suite.tasks;
    const wasCompared = suite.baseline && ![...failedInBaseline, ...notInBaseline, ...lacking].includes(path);
    return !wasCompared || isDeepStrictEqual(suite.norms?.[path], alone.norms?.[path]) ? "own" : "both";
  };
  // Without a run of the base, there is nothing to add about a failure.
  const paths = alone ? new Set([...differing, ...changed, ...failed]) : differing;
  return [...paths].map((path) => ({ path, cause: causeOf(path) }));
}

export const attribute: TaskKind<typeof Args.Type, Control> = {
  name: "control.attribute",
  description: "Tells a pull request's own differences and failures from those of its base branch.",
  version: 2,
  args: Args,
  value: Control,
  run: ({ manifest: { base_branch, base_head, extra_merges }, suite, alone, ...args }) => {
    const base = alone ?? suite.baseline;
    if (base?.omega !== base_head || (alone && alone.baseline?.dir !== suite.dir)) {
      const reason = `${base?.dir} is not a run of ${short(base_head)} that was compared with ${suite.dir}.`;
      return new Failed({ reason: `${reason} Use --rerun control-suite.` });
    }
    const merged = extra_merges.filter(({ sides }) => sides.includes("test")).map((merge) => merge.pull_request);
    const dir = alone?.dir ?? null;
    const tasks = causesOf(
      checkedSuite(suite, args.comparison),
      alone && checkedSuite(alone, args["alone-comparison"]),
    );
    return Effect.succeed({ value: { suite: runOf(suite), branch: base_branch, base: base_head, merged, dir, tasks } });
  },
};
