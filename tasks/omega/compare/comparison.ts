// The comparison of two runs as plain data, and the pure function that makes it from their lists.
import * as Arr from "effect/Array";
import * as Schema from "effect/Schema";
import type { TaskResult } from "../polaris/suite-files.ts";
import { Absence, type Field, type FieldList, type Size } from "./field-list.ts";

const Text = Schema.NullOr(Schema.String);
const Figure = Schema.NullOr(Schema.Number);

/** Tells a run from another, even from an earlier one in the same directory. */
export const RunId = Schema.Struct({ dir: Schema.String, job: Text, omega: Text });

export const FieldDifference = Schema.Struct({
  /** Relative to each run. */
  file: Schema.String,
  variable: Schema.String,
  /** The gravest change. `NaN`, `infinite` and `finite` mean that cells have become so. */
  change: Schema.Literal("NaN", "infinite", "shape", "finite", "values"),
  /** How many cells have, for those three. */
  cells: Schema.optional(Schema.Number),
  shapes: Schema.optional(Schema.Struct({ run: Schema.String, reference: Schema.String })),
  /** Over the cells that are finite in both runs. Null if the shape changed or the files could not be opened. */
  linf: Figure,
  l2: Figure,
  /** `linf` over the field's magnitude in the reference, or in the run if the reference is all zero. */
  relative: Figure,
});
export type FieldDifference = typeof FieldDifference.Type;

const Gap = Schema.Struct({
  file: Schema.String,
  variable: Schema.String,
  side: Schema.Literal("run", "reference"),
  why: Schema.Union(Absence, Schema.Literal("not listed")),
});
export type Gap = typeof Gap.Type;

/** A task in one run; null if that run lacks it. `plots` are relative to the run. */
const TaskInRun = Schema.NullOr(
  Schema.Struct({ state: Schema.Literal("ran", "failed"), seconds: Figure, plots: Schema.Array(Schema.String) }),
);

const TaskComparison = Schema.Struct({
  path: Schema.String,
  result: Schema.Literal("differs", "not compared", "identical", "nothing to compare"),
  /** The gravest first. */
  differences: Schema.Array(FieldDifference),
  /** The fields that one side lacks. */
  gaps: Schema.Array(Gap),
  run: TaskInRun,
  reference: TaskInRun,
});
export type TaskComparison = typeof TaskComparison.Type;

export const Comparison = Schema.Struct({ run: RunId, reference: RunId, tasks: Schema.Array(TaskComparison) });
export type Comparison = typeof Comparison.Type;

/** A task keeps at most this many differences, gaps and plots, since values are stored whole. */
const MOST = 50;

/** A finished run's list, and its tasks as Polaris recorded them. */
export interface ListedRun {
  readonly list: FieldList;
  readonly tasks: readonly TaskResult[];
}

type Named = Pick<Gap, "file" | "variable">;

function differenceOf(name: Named, ours: Field, theirs: Field, size: Size | undefined): FieldDifference {
  const unsized = { ...name, linf: null, l2: null, relative: null };
  if (ours.shape !== theirs.shape)
    return { ...unsized, change: "shape", shapes: { run: ours.shape, reference: theirs.shape } };
  const counts = size ?? {
    nan: ours.nan - theirs.nan,
    infinite: ours.infinite - theirs.infinite,
    finite: theirs.nan + theirs.infinite - ours.nan - ours.infinite,
  };
  const changes = [
    { change: "NaN", cells: counts.nan },
    { change: "infinite", cells: counts.infinite },
    { change: "finite", cells: counts.finite },
  ] as const;
  const change = changes.find(({ cells }) => cells > 0) ?? { change: "values" as const };
  if (!size) return { ...unsized, ...change };
  const relative = size.linf / (theirs.magnitude || ours.magnitude);
  return { ...name, ...change, linf: size.linf, l2: size.l2, relative: Number.isFinite(relative) ? relative : null };
}

/** A difference of unknown size may be the largest. */
function gravestFirst(a: FieldDifference, b: FieldDifference): number {
  const order = ({ change }: FieldDifference) => FieldDifference.fields.change.literals.indexOf(change);
  return order(a) - order(b) || (b.relative ?? Number.MAX_VALUE) - (a.relative ?? Number.MAX_VALUE);
}

const fieldsOf = ({ tasks, files }: FieldList, task: string): Named[] =>
  (tasks[task]?.files ?? []).flatMap((file) => Object.keys(files[file] ?? {}).map((variable) => ({ file, variable })));

function taskIn({ list, tasks }: ListedRun, path: string): TaskComparison["run"] {
  const task = tasks.find((each) => each.path === path);
  if (!task) return null;
  const plots = list.tasks[path]?.plots.slice(0, MOST) ?? [];
  return { state: task.execution === "pass" ? "ran" : "failed", seconds: task.elapsed_seconds ?? null, plots };
}

function compareTask(path: string, ours: ListedRun, theirs: ListedRun, sizes: readonly Size[]): TaskComparison {
  const isSame = (a: Named, b: Named) => a.file === b.file && a.variable === b.variable;
  const [run, reference] = [taskIn(ours, path), taskIn(theirs, path)];
  const names = run && reference ? Arr.unionWith(fieldsOf(ours.list, path), fieldsOf(theirs.list, path), isSame) : [];
  const differences: FieldDifference[] = [];
  const gaps: Gap[] = [];
  for (const name of names) {
    const fieldIn = ({ list }: ListedRun): Field | Gap["why"] => list.files[name.file]?.[name.variable] ?? "not listed";
    const [field, other] = [fieldIn(ours), fieldIn(theirs)];
    const size = sizes.find((each) => isSame(each, name));
    if (typeof field === "string") gaps.push({ ...name, side: "run", why: field });
    else if (typeof other === "string") gaps.push({ ...name, side: "reference", why: other });
    else if (field.shape !== other.shape || field.hash !== other.hash)
      differences.push(differenceOf(name, field, other, size));
  }
  const isWhole = gaps.length === 0 && run?.state === "ran" && reference?.state === "ran";
  const agreement = names.length > 0 ? "identical" : "nothing to compare";
  return {
    path,
    result: differences.length > 0 ? "differs" : isWhole ? agreement : "not compared",
    differences: differences.sort(gravestFirst).slice(0, MOST),
    gaps: gaps.slice(0, MOST),
    run,
    reference,
  };
}

/** Every task of either run. The lists alone decide each result, and `sizes` only measure the differences. */
export const compareTasks = (run: ListedRun, reference: ListedRun, sizes: readonly Size[]): TaskComparison[] =>
  Arr.dedupe([...run.tasks, ...reference.tasks].map(({ path }) => path)).map((path) =>
    compareTask(path, run, reference, sizes),
  );
