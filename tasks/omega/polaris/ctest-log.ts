// Reads the counts and failures from CTest's output.
import { stripVTControlCharacters } from "node:util";
import * as Schema from "effect/Schema";

const Named = Schema.Array(Schema.Struct({ name: Schema.String, how: Schema.String }));

export const CTestCounts = Schema.Struct({
  total: Schema.Number,
  failed: Schema.Number,
  /** CTest counts skipped tests as passed. */
  skipped: Schema.Number,
  /** Every test that failed, timed out, crashed or could not start. */
  failures: Named,
  /** CTest leaves these out of `total`. Absent if there are none. */
  disabled: Schema.optional(Schema.Array(Schema.String)),
});
export type CTestCounts = typeof CTestCounts.Type;

/** Reads the summary that ends CTest's output; null if there is none. A test's own output may hold a look-alike. */
export function parseCTestLog(log: string): CTestCounts | null {
  const text = stripVTControlCharacters(log);
  const summary = [...text.matchAll(/^\d+% tests passed(?:, (\d+) tests? failed)? out of (\d+)/gm)].at(-1);
  if (!summary) return null;
  const listed = [...text.slice(summary.index).matchAll(/^[ \t]+\d+ - (.+?) \(([^()\n]+)\)/gm)].map(
    ([, name = "", how = ""]) => ({ name, how }),
  );
  const disabled = listed.filter(({ how }) => how === "Disabled").map(({ name }) => name);
  return {
    ...(disabled.length > 0 && { disabled }),
    total: Number(summary[2]),
    failed: Number(summary[1] ?? 0),
    skipped: listed.filter(({ how }) => how === "Skipped").length,
    failures: listed.filter(({ how }) => how !== "Skipped" && how !== "Disabled"),
  };
}
