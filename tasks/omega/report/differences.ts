// The sizes of a suite's differences from its baseline: ours where we have them, and otherwise Polaris's.
import * as Schema from "effect/Schema";
import { type CheckedSuite, comparedTask } from "../compare/checked-suite.ts";
import type { FieldDifference } from "../compare/comparison.ts";
import { changeText, relativeText } from "../compare/wording.ts";

/** An absolute maximum norm. */
const Size = Schema.Union(Schema.Number, Schema.Literal("NaN", "infinite"));
type Size = typeof Size.Type;

/** A task's gravest difference. It has no variable and no size if a file or a variable is missing. */
export const Difference = Schema.Struct({
  task: Schema.String,
  variable: Schema.NullOr(Schema.String),
  linf: Schema.NullOr(Size),
  /** `linf` over the field's magnitude, where that is known. */
  relative: Schema.optional(Schema.Number),
  /** What happened if not only values changed, as in `has become NaN in 3 cells`. */
  change: Schema.optional(Schema.String),
  /** The tester's reason, if `--expect-diffs` announced it. */
  expected: Schema.optional(Schema.String),
});
export type Difference = typeof Difference.Type;

function sizeOf(norms: Readonly<Record<string, unknown>>): Size {
  const odd = Object.values(norms).filter((norm) => typeof norm !== "number");
  if (odd.length > 0) return odd.every((norm) => /inf/i.test(String(norm))) ? "infinite" : "NaN";
  return Number(norms.linf ?? Math.max(...Object.values(norms).map(Number)));
}

/** NaN, then infinity, then other changes that no norm measures, and last values by their relative size. */
function rank({ linf, relative, change }: Difference): readonly [number, number] {
  if (typeof linf === "string") return [linf === "NaN" ? 3 : 2, 0];
  return change ? [1, 0] : [0, relative ?? linf ?? -1];
}

function isGraver(a: Difference, b: Difference): boolean {
  const [ours, theirs] = [rank(a), rank(b)];
  return ours[0] === theirs[0] ? ours[1] > theirs[1] : ours[0] > theirs[0];
}

export const largestOf = <A extends Difference>(differences: readonly A[]): A | undefined =>
  differences.reduce<A | undefined>((most, each) => (most && !isGraver(each, most) ? most : each), undefined);

function fromOurs(task: string, field: FieldDifference): Difference {
  const { variable, linf, relative } = field;
  const change = changeText(field);
  if (change) return { task, variable, linf: Schema.is(Size)(field.change) ? field.change : null, change };
  return { task, variable, linf, ...(relative !== null && { relative }) };
}

/** Each variable that differs in a task. */
export function variablesIn(suite: CheckedSuite, task: string): Difference[] {
  const polaris = Object.entries(suite.norms?.[task] ?? {}).map(([variable, norms]) => ({
    task,
    variable,
    linf: sizeOf(norms),
  }));
  const ours = (comparedTask(suite, task)?.differences ?? []).map((field) => fromOurs(task, field));
  const has = (all: readonly Difference[], { variable }: Difference) => all.some((it) => it.variable === variable);
  const kept = ours.filter((each) => each.linf !== null || each.change || !has(polaris, each));
  return [...kept, ...polaris.filter((each) => !has(kept, each))];
}

export const differencesIn = (suite: CheckedSuite): Difference[] =>
  [...suite.tasks.differing, ...suite.tasks.missing].map(
    (task) => largestOf(variablesIn(suite, task)) ?? { task, variable: null, linf: null },
  );

/** As in `4.8e-3`. */
export const sizeText = (linf: Size): string => (typeof linf === "number" ? linf.toExponential(1) : linf);

/** To follow a variable's name, as in `4.8e-3 (relative 3.4e-4)` or `has become NaN in 3 cells`. */
export function measureText({ linf, relative, change }: Difference): string {
  if (change || linf === null) return change ?? "has no norms";
  return relative === undefined ? sizeText(linf) : `${sizeText(linf)} (${relativeText(relative)})`;
}
