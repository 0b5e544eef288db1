// The sizes of a suite's differences from its baseline.
import * as Schema from "effect/Schema";
import type { Suite } from "../polaris/suite.ts";

/** An absolute maximum norm. */
const Size = Schema.Union(Schema.Number, Schema.Literal("NaN", "infinite"));
type Size = typeof Size.Type;

/** A task's largest difference. Polaris gives no variable and no size if one is missing or has another shape. */
export const Difference = Schema.Struct({
  task: Schema.String,
  variable: Schema.NullOr(Schema.String),
  linf: Schema.NullOr(Size),
});
export type Difference = typeof Difference.Type;

function sizeOf(norms: Readonly<Record<string, unknown>>): Size {
  const odd = Object.values(norms).filter((norm) => typeof norm !== "number");
  if (odd.length > 0) return odd.every((norm) => /inf/i.test(String(norm))) ? "infinite" : "NaN";
  return Number(norms.linf ?? Math.max(...Object.values(norms).map(Number)));
}

function rank({ linf }: Difference): number {
  if (linf === "NaN") return Number.POSITIVE_INFINITY;
  return linf === "infinite" ? Number.MAX_VALUE : (linf ?? -1);
}

export const largestOf = <A extends Difference>(differences: readonly A[]): A | undefined =>
  differences.reduce<A | undefined>((most, each) => (most && rank(most) >= rank(each) ? most : each), undefined);

export const differencesIn = ({ tasks, norms }: Suite): Difference[] =>
  [...tasks.differing, ...tasks.missing].map(
    (task) =>
      largestOf(
        Object.entries(norms?.[task] ?? {}).map(([variable, each]) => ({ task, variable, linf: sizeOf(each) })),
      ) ?? { task, variable: null, linf: null },
  );

/** As in `4.8e-3`. */
export const sizeText = (linf: Size): string => (typeof linf === "number" ? linf.toExponential(1) : linf);
