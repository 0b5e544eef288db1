// A row's verdict: one pure function of its evidence. The comment, the end of `make` and `status` all show its answer.
import * as Schema from "effect/Schema";
import { oneLine } from "../../text/plain.ts";
import { cautionsOf } from "./cautions.ts";
import { Difference, differencesIn } from "./differences.ts";
import type { Evidence } from "./evidence.ts";
import { objectionsTo, type Quote, tally, type Wording } from "./objections.ts";

const Share = Schema.NullOr(Schema.Struct({ passed: Schema.Number, total: Schema.Number }));

export const Verdict = Schema.Struct({
  result: Schema.Literal("pass", "fail", "inconclusive", "not run"),
  /** A few words for a table, as in `2 of 4 tasks differ (4.8e-3)`. Like all text here, it is plain and on one line. */
  reason: Schema.String,
  /** The same as a clause, as in `answers change in 2 of 4 tasks, by up to 4.8e-3`. */
  headline: Schema.String,
  ctests: Share,
  /** The suite's tasks by how they ended, as in `2 identical, 2 differ`. */
  tasks: Schema.NullOr(Schema.String),
  coupled: Share,
  newWarnings: Schema.NullOr(Schema.Number),
  differences: Schema.Array(Difference),
  /** Sentences on what a reviewer should know whatever the result, such as a test that was removed. */
  cautions: Schema.Array(Schema.String),
});
export type Verdict = typeof Verdict.Type;

/** The result, and its reasons from the gravest down. A row passes only if nothing at all can be objected. */
export function judge(evidence: Evidence, quote: Quote): Pick<Verdict, "result"> & { reasons: readonly Wording[] } {
  const objections = objectionsTo(evidence, quote);
  const failures = objections.filter(({ result }) => result === "fail");
  if (failures.length > 0) return { result: "fail", reasons: failures };
  const { notRun, suite } = evidence;
  if (notRun !== null) return { result: "not run", reasons: [{ short: notRun, long: notRun }] };
  if (objections.length > 0) return { result: "inconclusive", reasons: objections };
  const same = `bit for bit in ${suite?.tasks.identical} of ${suite?.tasks.total} tasks`;
  return { result: "pass", reasons: [{ short: same, long: same }] };
}

export function verdictOf(evidence: Evidence): Verdict {
  const { result, reasons } = judge(evidence, oneLine);
  const { suite, ctest, coupled, warnings } = evidence;
  const counts = ctest?.counts;
  return {
    result,
    reason: oneLine(reasons.map(({ short }) => short).join(", ")),
    headline: oneLine(reasons.map(({ long }) => long).join("; ")),
    ctests: counts ? { passed: counts.total - counts.failed - counts.skipped, total: counts.total } : null,
    tasks: suite && tally(suite),
    coupled: coupled?.length
      ? { passed: coupled.filter(({ failedIn }) => failedIn === null).length, total: coupled.length }
      : null,
    newWarnings: warnings?.new ?? null,
    differences: suite ? differencesIn(suite) : [],
    cautions: cautionsOf(evidence, oneLine, oneLine),
  };
}
