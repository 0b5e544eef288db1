// The `cime.gather` task kind, which collects a row's coupled tests.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Failed, type TaskKind, type Wanted } from "../../../graph/index.ts";
import { Commit } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { type Case, Coupled } from "./finding.ts";
import { CaseRun } from "./run.ts";

/** The target `wants` a `cime.run` for each test, whose id ends in the test's name. */
const Args = Schema.Struct({ omega: Commit });

function caseOf({ id, state, value, cause, code, reason, log }: Wanted, expected: string): Case {
  if (state === "built") {
    const { omega, job: _, ...result } = Schema.decodeUnknownSync(CaseRun)(value);
    if (omega === expected) return result;
    throw new Failed({ reason: `${id} tested ${short(omega)}, not ${short(expected)}.` });
  }
  throw new Failed({ code: code ?? undefined, reason: `${cause} failed: ${reason}`, log: log ?? undefined });
}

export const gather: TaskKind<typeof Args.Type, Coupled> = {
  name: "cime.gather",
  description: "Gathers a row's coupled tests. It fails if one of them has no result.",
  version: 2,
  args: Args,
  value: Coupled,
  run: ({ omega }, { wants }) =>
    Effect.map(
      attempting(() => wants.filter(({ state }) => state !== "skipped").map((each) => caseOf(each, omega))),
      (cases) => ({ value: { omega: cases.length > 0 ? omega : null, cases } }),
    ),
};
