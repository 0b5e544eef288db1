// Reads the hidden markers in a pull request's comments.
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { singleSpaced } from "../../text/markdown.ts";
import { type Marker, MarkerRow, markerName } from "../report/marker.ts";

const Hash = Schema.String.pipe(Schema.pattern(/^[0-9a-f]{7,64}$/));

const Row = Schema.Struct({
  ...MarkerRow.fields,
  row: Schema.String.pipe(Schema.pattern(/^[\w.+/-]{1,130}$/)),
  pr: Schema.Int,
  pr_head: Hash,
  test: Schema.optional(Hash),
  baseline: Schema.optional(Hash),
});

/** What a comment says of one row. `reason` is why it was not run, which only the comment's table gives. */
export type Claim = typeof Row.Type & { readonly reason: string | null };

const Fields = Schema.Record({ key: Schema.String, value: Schema.Unknown });
const Outer = Schema.parseJson(Schema.Struct({ rows: Schema.optional(Schema.Array(Fields)) }, Fields));

const entities: Readonly<Record<string, string>> = { "&lt;": "<", "&gt;": ">", "&amp;": "&" };

const reasonsIn = (text: string): string[] =>
  [...text.matchAll(/(?:^|\| )not run: ((?:\\.|[^|\\\n])*)/gim)].map(([, cell = ""]) =>
    singleSpaced(cell.replace(/\\(\W|_)|&(?:lt|gt|amp);/g, (all, escaped) => escaped ?? entities[all])),
  );

/**
 * The rows of a comment's first marker; none if it has no sound one. Rows inherit the marker's fields, and a marker
 * of schema 1, which lists no rows, is itself the row. A marker in a quotation or a code block is only being talked about.
 */
export function claimsIn(text: string, of: Pick<Marker, "project"> = {}): readonly Claim[] {
  const own = text.replace(/^ {0,3}(`{3,}|~{3,})[\s\S]*?(?:^ {0,3}\1|(?![\s\S]))/gm, "");
  const json = new RegExp(`^ {0,3}<!-- ${markerName(of)} (.*)`, "m").exec(own)?.[1]?.match(/^(\{.*?\}) -->/)?.[1];
  const rows = Option.flatMap(Schema.decodeUnknownOption(Outer)(json), (marker) =>
    Schema.decodeUnknownOption(Schema.Array(Row))((marker.rows ?? [{}]).map((row) => ({ ...marker, ...row }))),
  );
  const reasons = reasonsIn(text);
  return Option.getOrElse(rows, () => []).map((row) => ({
    ...row,
    reason: (row.status === "not-run" && reasons.shift()) || null,
  }));
}
