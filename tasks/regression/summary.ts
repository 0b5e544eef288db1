import { resolve } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed } from "../../graph/errors.ts";
import type { TaskKind, Wanted } from "../../graph/task.ts";
import { Case, type Check, Checks } from "./schema.ts";
import { casesWith, junitOf, summaryOf, type Verdict, verdictOn } from "./verdicts.ts";

const Args = Schema.Struct({
  label: Schema.String.annotations({ description: "What stands after each case's name, such as the backend" }),
  cases: Schema.Array(Case),
  others: Schema.Array(Schema.String).annotations({ description: "Directories to count as skipped" }),
  junit: Schema.NonEmptyString.annotations({ description: "The JUnit XML file to write" }),
});

const Summary = Schema.Struct({
  passed: Schema.Array(Schema.String),
  failed: Schema.Array(Schema.String),
  skipped: Schema.Array(Schema.String),
  text: Schema.String,
});

/** A target that reached no verdict fails its case. */
function checksOf(wanted: Wanted, name: string): readonly Check[] {
  if (wanted.state === "skipped") return [];
  if (Schema.is(Checks)(wanted.value)) return wanted.value.checks;
  const problem = wanted.cause ? `${wanted.cause} failed: ${wanted.reason}` : "its value holds no checks";
  return [{ case: name, name: wanted.name, passed: false, problems: [problem] }];
}

export const summary: TaskKind<typeof Args.Type, typeof Summary.Type> = {
  name: "regression.summary",
  description:
    "Prints each case's verdict from the checks of the targets that it `wants`, and fails if a case did or nothing was compared.",
  version: 1,
  args: Args,
  value: Summary,
  run: ({ label, cases, others, junit }, { host, dir, wants }) => {
    const checksOn = (name: string) =>
      wants.filter(({ id }) => id.split("/")[0] === name).flatMap((wanted) => checksOf(wanted, name));
    const verdicts = [
      ...cases.map((each) => verdictOn(each, checksOn(each.id))),
      ...others.map((name): Verdict => ({ case: name, result: "SKIP", reason: "not a case", checks: [] })),
    ];
    const value = {
      passed: casesWith(verdicts, "PASS"),
      failed: casesWith(verdicts, "FAIL"),
      skipped: casesWith(verdicts, "SKIP"),
      text: summaryOf(verdicts, label),
    };
    return Effect.as(host.write(resolve(dir, junit), junitOf(verdicts, label)), { value });
  },
  announce: ({ failed, passed, text }, _, { print }) =>
    Effect.gen(function* () {
      print(text);
      if (failed.length > 0) {
        const reason = `${failed.length} ${failed.length === 1 ? "case" : "cases"} failed: ${failed.join(" ")}`;
        return yield* new Failed({ reason, needsUser: true });
      }
      if (passed.length === 0) {
        return yield* new Failed({ reason: "nothing was compared, since no case has a golden", needsUser: true });
      }
    }),
};
