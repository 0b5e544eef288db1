// What `fields.py` writes: the list of a run's compared fields, and the sizes of differences.
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";

const byName = <A>(value: Schema.Schema<A>) => Schema.Record({ key: Schema.String, value });

const Field = Schema.Struct({
  /** As in `Time=1, nCells=16`. */
  shape: Schema.String,
  hash: Schema.String,
  /** The largest absolute value, without fill values. */
  magnitude: Schema.Number,
  /** Counts of cells. A declared fill value is read as NaN. */
  nan: Schema.Number,
  infinite: Schema.Number,
});
export type Field = typeof Field.Type;

/** Why a field that Polaris would compare could not be described. */
export const Absence = Schema.Literal("unfinished", "no file", "no variable", "unreadable");

/** Paths of files and plots are relative to `run`. A file of a shared step belongs to several tasks. */
export const FieldList = Schema.Struct({
  format: Schema.Literal(1),
  run: Schema.String,
  suite: Schema.String,
  tasks: byName(Schema.Struct({ files: Schema.Array(Schema.String), plots: Schema.Array(Schema.String) })),
  files: byName(byName(Schema.Union(Field, Absence))),
});
export type FieldList = typeof FieldList.Type;

export const parseFieldList = (text: string | null): FieldList | null =>
  Option.getOrNull(Schema.decodeUnknownOption(Schema.parseJson(FieldList))(text));

const Size = Schema.Struct({
  file: Schema.String,
  variable: Schema.String,
  /** Over the cells that are finite on both sides. */
  linf: Schema.Number,
  l2: Schema.Number,
  /** How many cells have become so, and were not in the reference. */
  nan: Schema.Number,
  infinite: Schema.Number,
  finite: Schema.Number,
});
export type Size = typeof Size.Type;

/** The sizes among whatever else a login shell and Polaris print. */
export const sizesIn = (log: string): Size[] =>
  [...log.matchAll(/^size (.*)/gm)].flatMap(([, json]) =>
    Option.toArray(Schema.decodeUnknownOption(Schema.parseJson(Size))(json)),
  );
