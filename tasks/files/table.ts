// The `files.table` task kind, which reads a CSV or TSV file into a value for `for`.
import { posix } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import { attempting, Failed, many, suggest, type TaskKind } from "../../graph/index.ts";
import { readSheet, type Sheet } from "./sheet.ts";

const Args = Schema.Struct({
  file: Schema.NonEmptyString.annotations({ description: "A CSV or TSV file whose first row names the columns" }),
  id: Schema.optional(Schema.Union(Schema.NonEmptyString, Schema.NonEmptyArray(Schema.NonEmptyString))).annotations({
    description: "The column or columns that make each row's id; without this, the column id, else the first",
  }),
});

const Rows = Schema.Array(
  Schema.Record({ key: Schema.String, value: Schema.Union(Schema.String, Schema.Number, Schema.Boolean) }),
);

const largestFile = 16 * 2 ** 20;

/** Text stays text unless a number would print the same, so `007` and `1.10` are kept. */
function cellOf(text: string): string | number | boolean {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  return /^-?\d/.test(text) && Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}

/** Whether a cell may be a number with a decimal comma or separated thousands, which a program would misread. */
const isLocalNumber = (text: string): boolean => /^-?\d[\d.]*[,\u00a0\u202f]\d[\d.,]*$/.test(text);

function recordsOf(file: string, { columns, rows }: Sheet, chosen: readonly string[]): typeof Rows.Type {
  const named = chosen.length > 0 ? chosen : [columns.find((name) => name.toLowerCase() === "id") ?? columns[0] ?? ""];
  const unknown = named.find((name) => !columns.includes(name));
  if (unknown !== undefined)
    throw new Failed({ reason: `${file} has no column ${unknown}. ${suggest(unknown, columns)}` });
  const lines = new Map<string, number>();
  return rows.map(({ line, cells }) => {
    const parts = named.map((name) => cells[columns.indexOf(name)] ?? "");
    const id = parts.join("/");
    const fault = parts.includes("") ? "has no id" : lines.has(id) && `has the id ${id}, as line ${lines.get(id)} does`;
    if (fault) {
      const cure = `Ids come from ${named.join(" and ")}; correct that, or name other columns as in with: { id: [a, b] }`;
      throw new Failed({ reason: `line ${line} of ${file} ${fault}. ${cure}` });
    }
    lines.set(id, line);
    return { ...Object.fromEntries(columns.map((name, at) => [name, cellOf(cells[at] ?? "")])), id };
  });
}

export const readTable: TaskKind<typeof Args.Type, typeof Rows.Type> = {
  name: "files.table",
  description: "The rows of a CSV or TSV file, as records that `for` can read",
  version: 1,
  args: Args,
  value: Rows,
  reads: ({ file }) => [file],
  run: ({ file, id }, { host, dir, note }) =>
    Effect.gen(function* () {
      const path = posix.resolve(dir, file);
      const stat = yield* host.stat(path);
      if (stat?.type !== "file") return yield* new Failed({ reason: `${file} is not a file. Name a CSV or TSV file` });
      if (stat.size > largestFile)
        return yield* new Failed({ reason: `${file} is larger than ${largestFile / 2 ** 20} MiB. Split it` });
      const bytes = Buffer.concat([...(yield* Stream.runCollect(host.stream(path)))]);
      const sheet = yield* attempting(() => readSheet(file, bytes));
      const doubtful = sheet.rows.find(({ cells }) => cells.some(isLocalNumber));
      if (doubtful) {
        const cell = doubtful.cells.find(isLocalNumber);
        note(`${cell} on line ${doubtful.line} of ${file} is passed on as text. Write a number as in 1234.5`);
      }
      return { value: yield* attempting(() => recordsOf(file, sheet, many(id))) };
    }),
};
