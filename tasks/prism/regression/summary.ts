// The `regression.summary` task kind, which gives the verdict on the whole suite.
import { resolve } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, memo, type TaskKind, type Wanted } from "../../../graph/index.ts";
import { Case, type Check, Checks, checkOf } from "./schema.ts";
import { casesWith, junitOf, summaryOf, verdictOn } from "./verdicts.ts";

const Args = Schema.Struct({
  label: Schema.String.annotations({ description: "What stands after each case's name, such as the backend" }),
  cases: Schema.Array(Case),
  others: Schema.Array(Schema.String).annotations({
    description: "Directories that are no cases. They are skipped, unless a check of theirs fails",
  }),
  "bless-with": Schema.optional(Schema.NonEmptyString).annotations({
    description: "The target that makes a case's goldens, for a failure to name",
  }),
  junit: Schema.NonEmptyString.annotations({ description: "The JUnit XML file to write" }),
});

const Summary = Schema.Struct({
  passed: Schema.Array(Schema.String),
  failed: Schema.Array(Schema.String),
  skipped: Schema.Array(Schema.String),
  text: Schema.String,
});

const holdsChecks = Schema.is(Checks);

/** A target that reached no verdict fails its case. */
function checksOf(wanted: Wanted, name: string): readonly Check[] {
  if (wanted.state === "skipped") return [];
  if (holdsChecks(wanted.value)) return wanted.value.checks;
  const problem = wanted.cause ? `${wanted.cause} failed: ${wanted.reason}` : "its value holds no checks";
  return [checkOf(name, wanted.name, [problem])];
}

function failureOf({ failed, passed }: typeof Summary.Type, args: typeof Args.Type): Failed | undefined {
  const target = args["bless-with"];
  const blessing = (lead: string) => (target ? `${lead}, make ${target}:CASE with the same parameters.` : "");
  if (failed.length > 0) {
    const reason = `${failed.length} ${failed.length === 1 ? "case" : "cases"} failed: ${failed.join(" ")}`;
    const detail = `Mend what the FAIL lines name, and run this again. ${blessing("If new answers are right")}`;
    return new Failed({ reason, detail: detail.trim(), needsUser: true });
  }
  if (passed.length > 0) return undefined;
  const reason = "nothing was compared, since no case has a golden";
  return new Failed({ reason, detail: blessing("To give a case its first"), needsUser: true });
}

export const summary: TaskKind<typeof Args.Type, typeof Summary.Type> = {
  name: "regression.summary",
  description:
    "Prints each case's verdict from the checks of the targets that it `wants`, and fails if a case did or nothing was compared.",
  version: 1,
  args: Args,
  value: Summary,
  run: ({ label, cases, others, junit }, { host, dir, wants }) => {
    const byCase = new Map<string, Check[]>();
    for (const wanted of wants) {
      const [name = ""] = wanted.id.split("/");
      memo(byCase, name, () => []).push(...checksOf(wanted, name));
    }
    const verdicts = [
      ...cases.map((each) => verdictOn(each.id, `no golden in ${each.goldenDir}`, byCase.get(each.id) ?? [])),
      ...others.map((name) => verdictOn(name, "not a case", byCase.get(name) ?? [])),
    ];
    const value = {
      passed: casesWith(verdicts, "PASS"),
      failed: casesWith(verdicts, "FAIL"),
      skipped: casesWith(verdicts, "SKIP"),
      text: summaryOf(verdicts, label),
    };
    return Effect.as(host.write(resolve(dir, junit), junitOf(verdicts, label)), { value });
  },
  announce: (value, args, { print }) =>
    Effect.gen(function* () {
      print(value.text);
      const failure = failureOf(value, args);
      if (failure) return yield* failure;
    }),
};
