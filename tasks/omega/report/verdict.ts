// A row's verdict: one pure function of its evidence. The comment, the end of `make` and `status` all show its answer.
import * as Arr from "effect/Array";
import * as Schema from "effect/Schema";
import { oneLine } from "../../text/plain.ts";
import { cautionsOf } from "./cautions.ts";
import { Difference } from "./differences.ts";
import type { Evidence } from "./evidence.ts";
import { differencesGiven, unmetExpectations } from "./expected.ts";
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
  /** It fails, but only by differences that `--expect-diffs` announced, and nothing else can be objected. */
  asExpected: Schema.optional(Schema.Literal(true)),
  /** Sentences on what a reviewer should know whatever the result, such as a test that was removed. */
  cautions: Schema.Array(Schema.String),
});
export type Verdict = typeof Verdict.Type;

type Reason = Wording & { readonly isExpected?: boolean };

/** The result, and its reasons from the gravest down. A row passes only if nothing at all can be objected. */
export function judge(evidence: Evidence, quote: Quote): Pick<Verdict, "result"> & { reasons: readonly Reason[] } {
  const { notRun, suite, expected = {} } = evidence;
  const said = (text: string): Reason => ({ short: text, long: text });
  const unmet = suite ? unmetExpectations(suite, expected, quote).map(said) : [];
  const objections = objectionsTo(evidence, quote, expected);
  const failures = objections.filter(({ result }) => result === "fail");
  if (failures.length > 0) {
    const [others, announced] = Arr.partition(failures, ({ isExpected }) => Boolean(isExpected));
    // A reviewer may merge over expected differences, so those must not hide what was left unchecked.
    const doubts = others.length > 0 ? [] : objections.filter((each) => !failures.includes(each));
    return { result: "fail", reasons: [...others, ...doubts, ...unmet, ...announced] };
  }
  if (notRun !== null) return { result: "not run", reasons: [said(notRun)] };
  if (objections.length > 0) return { result: "inconclusive", reasons: [...objections, ...unmet] };
  const same = said(`bit for bit in ${suite?.tasks.identical} of ${suite?.tasks.total} tasks`);
  return { result: "pass", reasons: [same, ...unmet] };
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
    differences: suite ? differencesGiven(suite, evidence.expected) : [],
    ...(reasons.every(({ isExpected }) => isExpected) && { asExpected: true }),
    cautions: cautionsOf(evidence, oneLine, oneLine),
  };
}
