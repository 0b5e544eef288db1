// Collects how a row's targets ended, and checks that they are of the manifest's commits.
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { Failed, type Recalled, type Wanted } from "../../../graph/index.ts";
import { WarningsValue } from "../../warnings/value.ts";
import { Control } from "../control/finding.ts";
import { Coupled } from "../coupled/finding.ts";
import type { Manifest, ManifestRow } from "../pins/manifest.ts";
import { type ReportRow, rowId } from "../plan/plan.ts";
import { Build } from "../polaris/build.ts";
import { CTests } from "../polaris/ctest.ts";
import { testFailure } from "../polaris/invoke.ts";
import { Suite } from "../polaris/suite.ts";

/** Why a part of a row has no result. */
export interface Failure extends Pick<Wanted, "detail" | "log"> {
  /** The name of the target that failed, such as `baseline-build`. */
  readonly of: string;
  readonly reason: string;
}

export type Outcome<Value> =
  { readonly value: Value; readonly failure?: never } | { readonly value?: never; readonly failure: Failure };

export interface RowResults {
  readonly noBaseline: string | null;
  readonly build: Outcome<Build>;
  readonly suite: Outcome<Suite>;
  readonly ctest: Outcome<CTests>;
  readonly coupled: Outcome<Coupled>;
  readonly warnings: Outcome<WarningsValue>;
  /** The latest control run, which may be of an earlier run of the suite. */
  readonly control: Control | null;
}

export type RowOutcomes = { readonly row: ManifestRow } & (
  | { readonly notRun: string }
  | ({ readonly notRun: null } & RowResults)
);

/**
 * How a row's targets ended. Throws a `Failed` if there is nothing true to tell the pull request: the tester's own setup
 * stood in the way, or a result is of another commit than the manifest names.
 */
export function outcomesOf(
  { row, notRun, noBaseline }: ReportRow,
  wants: readonly Wanted[],
  recalled: readonly Recalled[],
  manifest: Manifest,
): RowOutcomes {
  if (notRun !== null) return { row, notRun };
  const id = rowId(row);
  const outcome = <Value>(name: string, schema: Schema.Schema<Value>): Outcome<Value> => {
    const wanted = wants.find((each) => each.name === name && each.id === id);
    if (!wanted || wanted.state === "skipped") throw new Failed({ reason: `No report without ${name}:${id}.` });
    if (wanted.state === "built") return { value: Schema.decodeUnknownSync(schema)(wanted.value) };
    const { code, detail, log } = wanted;
    const [cause, reason] = [wanted.cause ?? wanted.target, wanted.reason ?? ""];
    // Warnings are no part of the verdict, so a row can do without them.
    if (code !== testFailure && name !== "warnings") {
      throw new Failed({
        reason: `No report, since ${cause} failed before it could test anything: ${reason} If the row cannot be run, report that with --not-run ${id}=REASON.`,
      });
    }
    return { failure: { of: cause.split(":")[0] ?? name, reason, detail, log } };
  };
  const outcomes = {
    row,
    notRun,
    noBaseline,
    build: outcome("build", Build),
    suite: outcome("suite", Suite),
    ctest: outcome("ctest", CTests),
    coupled: wants.some(({ name }) => name === "coupled")
      ? outcome("coupled", Coupled)
      : { value: { omega: null, cases: [] } },
    warnings: outcome("warnings", WarningsValue),
    control: Option.getOrNull(
      Schema.decodeUnknownOption(Control)(recalled.find((each) => each.target === `control:${id}`)?.value),
    ),
  };
  const expect = (target: string, recorded: string | null | undefined, named: string) => {
    if (recorded === named) return;
    throw new Failed({
      reason: `No report, since ${target}:${id} recorded ${recorded?.slice(0, 10) ?? "no commit"} where the manifest has ${named.slice(0, 10)}. Redo it with --rerun ${target}:${id}.`,
    });
  };
  const { build, suite, ctest, coupled } = outcomes;
  if (coupled.value?.cases.length) expect("coupled", coupled.value.omega, manifest.test_commit);
  if (build.value) expect("build", build.value.commit, manifest.test_commit);
  if (ctest.value) expect("ctest", ctest.value.omega, manifest.test_commit);
  if (suite.value) expect("suite", suite.value.omega, manifest.test_commit);
  if (suite.value && !noBaseline) expect("suite", suite.value.baseline?.omega, manifest.baseline.commit);
  return outcomes;
}
