// The `regression.bless` task kind, which replaces a case's goldens.
import { copyFileSync, cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Failed, hashFile, type TaskKind } from "../../../graph/index.ts";
import { swapIn } from "../../../resources/stores/beside.ts";
import { trying } from "../../../resources/stores/transfer.ts";
import { digestFindings, Tables, tableProblems, tablesIn } from "./goldens.ts";
import { Case, digestName, positionsName, RunResult, runFailureOf } from "./schema.ts";

const Args = Schema.Struct({
  case: Case,
  run: RunResult,
  tables: Tables,
  "allow-non-finite": Schema.optional(Schema.Boolean),
  objection: Schema.optional(Schema.NullOr(Schema.String)).annotations({
    description: "Why goldens must not be made here. The changes are still shown, and then it fails",
  }),
  provenance: Schema.Record({ key: Schema.String, value: Schema.Union(Schema.String, Schema.Boolean) }).annotations({
    description: "What `provenance.json` says, besides the ranks and the time of the run",
  }),
});

const Blessed = Schema.Struct({ dir: Schema.String, files: Schema.Array(Schema.String) });

/** Compares a run's output with itself. If even that fails, as with NaN or no rows, no later run could match it. */
const flawsOf = (run: RunResult, tables: string): string[] => [
  ...[runFailureOf(run), run.undigested].filter((flaw) => flaw !== null),
  ...digestFindings(run.dir, run.dir, { strictMetadata: true, allowNonFinite: true }).problems,
  ...(existsSync(join(run.dir, positionsName)) ? [] : [`it has no ${positionsName}. Run it again, with --rerun`]),
  ...tableProblems(run.dir, run.dir, tables, {}).flatMap(([name, lines]) => lines.map((line) => `${name}: ${line}`)),
];

/** Objects if blessing would remove every residual table, and so end that check. Only the user may do that, by hand. */
const droppedTables = (golden: string, from: string, tables: string): string[] =>
  tablesIn(from, tables).length > 0 || !existsSync(golden)
    ? []
    : tablesIn(golden, tables).map((name) => `it wrote no ${name}. If that is right, delete the golden one first`);

/** What would happen to each file, with its differences beyond the default tolerance. */
function changesTo(golden: string, from: string, tables: string): string[] {
  const { problems: all } = digestFindings(from, golden, { strictMetadata: true, cures: { produced: "", golden: "" } });
  const isOfPositions = (line: string) => /^(POSITIONS|STALE) /.test(line) || line.includes(positionsName);
  const hashIn = (dir: string, name: string) => (existsSync(join(dir, name)) ? hashFile(join(dir, name)) : null);
  const compared = [
    [digestName, all.filter((line) => !isOfPositions(line))] as const,
    [positionsName, all.filter(isOfPositions)] as const,
    ...tableProblems(from, golden, tables, {}),
  ];
  return compared.flatMap(([name, problems]) => {
    const [before, after] = [hashIn(golden, name), hashIn(from, name)];
    if (before === after) return [];
    if (before === null || after === null) return [`${before === null ? "add" : "remove"} ${name}`];
    if (problems.length === 0 && name === positionsName) return [`replace ${name}`];
    if (problems.length === 0) return [`replace ${name}, which differs only within the tolerance`];
    return [`replace ${name}:`, ...problems.map((line) => `  ${line}`)];
  });
}

/** Fills a copy of the goldens and swaps it in, so that no reader finds old and new files together. */
const replaceGoldens = (golden: string, fill: (draft: string) => void): Effect.Effect<void, Failed> =>
  trying(`write ${golden}`, () =>
    swapIn(golden, async (draft) => {
      if (existsSync(golden)) cpSync(golden, draft, { recursive: true, dereference: true });
      fill(draft);
    }),
  );

export const bless: TaskKind<typeof Args.Type, typeof Blessed.Type> = {
  name: "regression.bless",
  description: "Makes the digest and residuals of a run that ended well its case's goldens.",
  version: 1,
  args: Args,
  value: Blessed,
  gate: "bless",
  run: ({ case: { goldenDir }, run, tables, provenance, ...args }, { dir, permit, note }) =>
    Effect.gen(function* () {
      const golden = resolve(dir, goldenDir);
      const [flaw] = yield* attempting(() => [
        ...flawsOf(run, tables),
        ...(args["allow-non-finite"] ? [] : run.nonFinite),
        ...droppedTables(golden, run.dir, tables),
      ]);
      if (flaw) {
        return yield* new Failed({ reason: `this run cannot be a golden: ${flaw}`, log: run.log, needsUser: true });
      }
      const value = { dir: goldenDir, files: [digestName, positionsName, ...tablesIn(run.dir, tables)] };
      const changes = yield* attempting(() => changesTo(golden, run.dir, tables));
      if (changes.length === 0) {
        note(`${goldenDir} already holds this run's results`);
        return { value };
      }
      const record = { format: 1, ...provenance, ranks: run.ranks, ranAt: run.at };
      const action = [`In ${goldenDir}:`, ...changes, `write provenance.json: ${JSON.stringify(record)}`].join("\n");
      // Before the gate, or the user would be told to give a flag that cannot help.
      if (args.objection) {
        note([`${goldenDir} stays as it is. A bless would:`, ...changes].join("\n"));
        return yield* new Failed({ reason: args.objection, needsUser: true });
      }
      yield* permit(action);
      yield* replaceGoldens(golden, (draft) => {
        for (const name of tablesIn(draft, tables)) rmSync(join(draft, name));
        for (const name of value.files) copyFileSync(join(run.dir, name), join(draft, name));
        writeFileSync(join(draft, "provenance.json"), `${JSON.stringify(record, null, 2)}\n`);
      });
      note(`${action}\nReview ${goldenDir} and commit it.`);
      return { value };
    }),
};
