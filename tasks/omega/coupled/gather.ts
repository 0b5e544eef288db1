// The `cime.gather` task kind, which collects a row's coupled tests.
import * as Schema from "effect/Schema";
import { attempting, Failed, type TaskKind, type Wanted } from "../../../graph/index.ts";
import { Commit } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { type Case, Coupled } from "./finding.ts";
import { CaseRun } from "./run.ts";

/** The target `wants` a `cime.run` for each test, whose id ends in the test's name. */
const Args = Schema.Struct({ omega: Commit });

/** The `code` of its failure, which only repeats that of another target. */
export const incomplete = "incomplete";

function caseOf({ id, value }: Wanted, expected: string): Case {
  const { omega, job: _, ...result } = Schema.decodeUnknownSync(CaseRun)(value);
  if (omega === expected) return result;
  throw new Failed({ reason: `${id} tested ${short(omega)}, not ${short(expected)}.` });
}

export const gather: TaskKind<typeof Args.Type, Coupled> = {
  name: "cime.gather",
  description: "Gathers a row's coupled tests. It fails if one of them has no result.",
  version: 1,
  args: Args,
  value: Coupled,
  // The other tests' results stay in the value, so that a report can recall a failure among them.
  failure: ({ lacking }) => (lacking ? new Failed({ code: incomplete, reason: lacking }) : undefined),
  run: ({ omega }, { wants }) =>
    attempting(() => {
      const cases = wants.filter(({ state }) => state === "built").map((each) => caseOf(each, omega));
      const stopped = wants.find(({ state }) => state === "failed" || state === "blocked");
      const lacking = stopped && { lacking: `${stopped.cause} failed: ${stopped.reason}` };
      return { value: { omega: cases.length > 0 ? omega : null, cases, ...lacking } };
    }),
};
