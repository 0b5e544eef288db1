// The Schema of a leg: a run of a case, and one test of that run.
import * as Schema from "effect/Schema";

const numberThat = (holds: (value: number) => boolean, wanted: string) =>
  Schema.Number.pipe(
    Schema.filter((value) => Number.isFinite(value) && holds(value), {
      message: () => `Give ${wanted}.`,
      jsonSchema: {},
    }),
  );
const Tolerance = numberThat((value) => value >= 0, "a finite number, 0 or more");
const Positive = numberThat((value) => value > 0, "a finite number above 0");
export const Ranks: Schema.Schema<number> = numberThat((n) => Number.isInteger(n) && n > 0, "a whole number above 0");

const Text = Schema.NonEmptyString;
const some = <A>(item: Schema.Schema<A>) =>
  Schema.Array(item).pipe(Schema.minItems(1, { message: () => "Name at least one." }));
const Names = Schema.Union(Text, some(Text));
const Edits = Schema.Record({ key: Schema.String, value: Schema.Union(Schema.String, Schema.JsonNumber) }).pipe(
  Schema.filter((edits) => Object.keys(edits).length > 0, { message: () => "Name an INI key.", jsonSchema: {} }),
);

const variant = { set: Schema.optional(Edits), ranks: Schema.optional(Ranks) };
const columns = { of: Names, in: Schema.optional(Text) };

const tests = {
  health: Schema.optional(Schema.Struct({ logs: Schema.optional(Names) })),
  bound: Schema.optional(Schema.Struct({ ...columns, max: Tolerance })),
  pinned: Schema.optional(Schema.Struct({ ...columns, value: Positive, within: Tolerance })),
  refusal: Schema.optional(Schema.Struct({ logs: Names })),
  convergence: Schema.optional(
    Schema.Struct({
      ...columns,
      finer: Edits,
      ratio: Schema.optional(numberThat((value) => value > 1, "a finite number above 1")),
      order: Positive,
    }),
  ),
  conservation: Schema.optional(
    Schema.Struct({ of: some(Names), max: Tolerance, "last-step-under": Schema.optional(Positive) }),
  ),
  equivalence: Schema.optional(
    Schema.Struct({
      to: Schema.Struct({ case: Schema.optional(Text), ...variant }),
      max: Tolerance,
      columns: Schema.optional(Names),
    }),
  ),
};

export const testNames = Object.keys(tests) as readonly (keyof typeof tests)[];

/** A run of a case, and one test of it. */
export const Leg = Schema.Struct({
  ...variant,
  ...tests,
  control: Schema.optional(Schema.Struct({ set: Edits, of: Schema.optional(Names) })),
});
export type Leg = typeof Leg.Type;
export type Test<Name extends keyof typeof tests> = NonNullable<Leg[Name]>;

export const PlannedLeg = Schema.Struct({
  id: Schema.String,
  case: Schema.String,
  name: Schema.String,
  declared: Leg,
  /** The ids of the leg's two runs. A leg with one run has the same id twice. */
  first: Schema.String,
  second: Schema.String,
});
export type PlannedLeg = typeof PlannedLeg.Type;
