// What is known of one row at one pair of commits, as plain data. `gather.ts` collects it, and `verdict.ts` judges it.
import type { WarningsValue } from "../../warnings/value.ts";
import type { CheckedSuite } from "../compare/checked-suite.ts";
import type { Control } from "../control/finding.ts";
import type { Case } from "../coupled/finding.ts";
import type { CTests } from "../polaris/ctest.ts";
import type { CTestChanges } from "../polaris/ctest-changes.ts";

/** A fault of the code that kept tests from running at all. A fault of the tester's machine is never one. */
export interface Breakage {
  readonly stage: "compile" | "configure" | "suite" | "ctest";
  /** `both` means that the baseline breaks in the same way. */
  readonly side: "test" | "baseline" | "both";
  readonly detail: string | null;
  readonly log: string | null;
}

/** A part is null if it has no result. */
export interface Results {
  readonly breakages: readonly Breakage[];
  readonly suite: CheckedSuite | null;
  readonly ctest: CTests | null;
  /** Empty if none was asked for. */
  readonly coupled: readonly Case[] | null;
}

export const noResults: Results = { breakages: [], suite: null, ctest: null, coupled: null };

export interface Evidence extends Results {
  /** The tester's reasons for `--not-run` and `--no-baseline`. */
  readonly notRun: string | null;
  readonly noBaseline: string | null;
  /** No coupled test is due: it is extra testing, or a pull request of Polaris that leaves Omega's pin alone. */
  readonly needsNoCoupled?: boolean;
  /** The reasons given with `--expect-diffs`, by task. They change the wording, and never the result. */
  readonly expected?: Readonly<Record<string, string>> | undefined;
  /** With `--not-run`: the parts, such as `suite`, whose last job ended without results. */
  readonly unfinished: readonly string[];
  readonly warnings: WarningsValue | null;
  readonly ctestChanges: CTestChanges | null;
  /** The control run that speaks for `suite`. */
  readonly control: Control | null;
  /** Some of the results are failures of an earlier run, which the present options would have left out. */
  readonly isCarriedOver: boolean;
  /** Failed attempts at this test commit that have since been run again. */
  readonly replaced: readonly Results[];
}
