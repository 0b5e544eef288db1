// The `cime.gather` task kind, which collects a row's coupled tests.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Failed, type TaskKind, type Wanted } from "../../../graph/index.ts";
import { parseTestStatus } from "../../cime/test-status.ts";
import { Commit } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { testFailure } from "../polaris/invoke.ts";
import { type Case, Coupled } from "./finding.ts";
import { CaseRun, failedPhase } from "./run.ts";

/** The target `wants` a `cime.run` for each test, whose id ends in the test's name. */
const Args = Schema.Struct({ omega: Commit });

function caseOf({ id, state, value, cause, code, reason, detail, log }: Wanted, expected: string): Case {
  if (state === "built") {
    const { omega, job: _, ...result } = Schema.decodeUnknownSync(CaseRun)(value);
    if (omega === expected) return result;
    throw new Failed({ reason: `${id} tested ${short(omega)}, not ${short(expected)}.` });
  }
  if (code !== testFailure) throw new Failed({ reason: `${cause} failed: ${reason}`, log: log ?? undefined });
  const status = detail ?? "";
  const failedIn = failedPhase(parseTestStatus(status)) ?? "RUN";
  return { test: id.slice(id.lastIndexOf("/") + 1), failedIn, status, remark: reason, log };
}

export const gather: TaskKind<typeof Args.Type, Coupled> = {
  name: "cime.gather",
  description: "Gathers a row's coupled tests. One whose job left no verdict has failed.",
  version: 1,
  args: Args,
  value: Coupled,
  run: ({ omega }, { wants }) =>
    Effect.map(
      attempting(() => wants.filter(({ state }) => state !== "skipped").map((each) => caseOf(each, omega))),
      (cases) => ({ value: { omega: cases.length > 0 ? omega : null, cases } }),
    ),
};
