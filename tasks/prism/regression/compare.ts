// The `regression.compare` task kind, which checks a run against its goldens.
import { resolve } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, type TaskContext, type TaskKind } from "../../../graph/index.ts";
import type { PositionRules } from "../digest/compare-positions.ts";
import { digestFindings, identityProblems, Tables, tableProblems } from "./goldens.ts";
import { Case, type Check, Checks, checkOf, NotNegative, RunResult, runFailureOf } from "./schema.ts";
import { goldenCheck, runCheck } from "./verdicts.ts";

const Tolerance = Schema.optional(Schema.NullOr(NotNegative));

const Args = Schema.Struct({
  case: Case.annotations({
    description: "From `regression.cases`. The run that it is `identicalTo` goes under `wants`",
  }),
  run: RunResult,
  tables: Tables,
  rtol: Tolerance,
  atol: Tolerance,
  "allow-failure": Schema.optional(Schema.Boolean).annotations({ description: "Only note a run that ended badly" }),
  "allow-non-finite": Schema.optional(Schema.Boolean).annotations({
    description: "Only note NaN and infinities that lie outside the digest",
  }),
});

/** How the run ended. A fault that is allowed becomes a note. */
function endingOf(args: typeof Args.Type): Check {
  const { run } = args;
  const [problems, notes]: [string[], string[]] = [[], []];
  const mishap = runFailureOf(run);
  if (run.ending === "hang") notes.push("the run finished its work but did not exit, and was ended");
  if (mishap) (args["allow-failure"] ? notes : problems).push(`${mishap}; see ${run.log}`);
  if (run.undigested) problems.push(run.undigested);
  (args["allow-non-finite"] ? notes : problems).push(...run.nonFinite);
  return { ...checkOf(args.case.id, runCheck, problems), notes, seconds: run.seconds };
}

function checksOf(args: typeof Args.Type, { dir, wants }: TaskContext): Check[] {
  const { run, case: subject } = args;
  const check = (name: string, problems: readonly string[]) => checkOf(subject.id, name, problems);
  const checks = [endingOf(args)];
  if (run.undigested) return checks;

  const rules = { rtol: args.rtol ?? undefined, atol: args.atol ?? undefined };
  const digestCheck = (name: string, goldenDir: string, more: PositionRules): Check => {
    const cures = {
      produced: "Run the case again, with --rerun",
      golden: "Bless that case again, or delete the file",
    };
    const all = { ...rules, cures, allowNonFinite: args["allow-non-finite"], ...more };
    const { problems, notes } = digestFindings(run.dir, resolve(dir, goldenDir), all);
    return { ...check(name, problems), notes };
  };
  if (subject.hasGolden) {
    const golden = resolve(dir, subject.goldenDir);
    checks.push(digestCheck(goldenCheck, subject.goldenDir, { strictMetadata: true }));
    for (const [name, problems] of tableProblems(run.dir, golden, args.tables, rules))
      checks.push(check(name, problems));
  }
  if (subject.equivalentDir) {
    checks.push(digestCheck(`equivalent to ${subject.equivalentDir}`, subject.equivalentDir, { fieldsOnly: true }));
  }
  if (subject.identicalTo) {
    const twin = wants.find(({ id }) => id === subject.identicalTo);
    const problems = Schema.is(RunResult)(twin?.value)
      ? identityProblems(run.dir, twin.value.dir)
      : [`there is no run of it: ${twin?.reason ?? "list that under wants"}`];
    checks.push(check(`identical to ${subject.identicalTo}`, problems));
  }
  return checks;
}

export const compare: TaskKind<typeof Args.Type, Checks> = {
  name: "regression.compare",
  description: "Checks how a run ended, and compares its digest and residuals with the goldens under `inputs`.",
  version: 3,
  args: Args,
  value: Checks,
  run: (args, context) =>
    Effect.map(
      attempting(() => checksOf(args, context)),
      (checks) => ({ value: { checks } }),
    ),
};
