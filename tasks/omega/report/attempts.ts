// Decides which earlier failures of a row still stand, so that no option can hide one.
import * as Arr from "effect/Array";
import type { Case } from "../coupled/finding.ts";
import type { Suite } from "../polaris/suite.ts";
import { type Breakage, type Evidence, noResults, type Results } from "./evidence.ts";
import { failuresIn } from "./objections.ts";

const hasFailed = (results: Partial<Results>): boolean => failuresIn({ ...noResults, ...results }, String).length > 0;

const haveSameBaseline = (a: Suite, b: Suite | undefined): boolean => a.baseline?.dir === b?.baseline?.dir;

/** The `baseline` of a run that had none, and the `polaris` of an old record, are not other commits. */
function haveOtherCommits(a: Suite, b: Suite): boolean {
  const differ = (one: string | null | undefined, other: typeof one) => Boolean(one && other && one !== other);
  return differ(a.polaris, b.polaris) || differ(a.baseline?.omega, b.baseline?.omega);
}

/**
 * Whether later runs of a suite supersede a failed one. A run with another baseline directory, or with none, does so
 * only once it has itself been repeated, which takes `--rerun`.
 */
const supersede = (later: readonly Suite[], failed: Suite): boolean =>
  later.some(
    (run, index) =>
      haveSameBaseline(run, failed) ||
      haveOtherCommits(run, failed) ||
      (index > 0 && haveSameBaseline(run, later[index - 1])),
  );

/** Whether an attempt got as far as a stage, however that then went. */
function reached(stage: Breakage["stage"], attempt: Attempt): boolean {
  const broke = (...stages: string[]) =>
    attempt.breakages.some((it) => it.side !== "baseline" && stages.includes(it.stage));
  return stage === "suite" || stage === "ctest"
    ? attempt[stage] !== null || broke(stage)
    : attempt.hasBuilt || broke("compile", "configure");
}

/** One attempt at some parts of a row. */
export interface Attempt extends Results {
  readonly hasBuilt: boolean;
}

/**
 * The present results, with every earlier failure put back that has not been run again. `earlier` are attempts at the
 * same test commit; those of any one part are in order, oldest first.
 */
export function withEarlier(
  present: Attempt,
  earlier: readonly Attempt[],
): Results & Pick<Evidence, "isCarriedOver" | "replaced"> {
  const all = [...earlier, present];
  const after = (index: number) => all.slice(index + 1);
  const suites = all.flatMap(({ suite }) => suite ?? []);
  const standing = suites.findLast((suite, at) => hasFailed({ suite }) && !supersede(suites.slice(at + 1), suite));
  const lastCTests = all.findLast(({ ctest }) => ctest)?.ctest ?? null;
  const lastCases = new Map<string, Case>(all.flatMap(({ coupled }) => coupled ?? []).map((it) => [it.test, it]));
  const leftOut = [...lastCases.values()].filter((each) => each.failedIn !== null && !present.coupled?.includes(each));
  const broken = earlier.flatMap(({ breakages }, index) =>
    breakages.filter(({ stage, side }) => side === "test" && !after(index).some((later) => reached(stage, later))),
  );
  const results: Results = {
    breakages: [...broken, ...present.breakages],
    suite: standing ?? present.suite,
    ctest: hasFailed({ ctest: lastCTests }) ? lastCTests : present.ctest,
    coupled: leftOut.length > 0 ? [...(present.coupled ?? []), ...leftOut] : present.coupled,
  };
  const replaced = earlier.map(({ breakages, suite, ctest, coupled }) => ({
    breakages: breakages.filter((each) => !broken.includes(each)),
    suite: suite === results.suite ? null : suite,
    ctest: ctest === results.ctest ? null : ctest,
    coupled: coupled && Arr.differenceWith<Case>((a, b) => a.test === b.test)(coupled, failedIn(results.coupled)),
  }));
  return {
    ...results,
    isCarriedOver:
      broken.length + leftOut.length > 0 || results.suite !== present.suite || results.ctest !== present.ctest,
    replaced: replaced.filter(hasFailed),
  };
}

const failedIn = (cases: Results["coupled"]): Case[] => (cases ?? []).filter((each) => each.failedIn !== null);
