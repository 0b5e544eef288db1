// Decides which earlier failures of a row still stand, so that no option can hide one.
import * as Arr from "effect/Array";
import type { Case } from "../coupled/finding.ts";
import { type Breakage, type Evidence, noResults, type Results } from "./evidence.ts";
import { failuresIn } from "./objections.ts";

/** One attempt at some parts of a row. */
export interface Attempt extends Results {
  readonly hasBuilt: boolean;
  /** The Polaris commit of a build that did not compile, if that is known. */
  readonly polaris?: string | undefined;
  /** Whether `--rerun` has since named this part, or one that it is made from. */
  readonly wasRerun?: (part: "build" | "suite" | "ctest" | `coupled-case/${string}`) => boolean;
}

const hasFailed = (results: Partial<Results>): boolean => failuresIn({ ...noResults, ...results }, String).length > 0;

/** A commit that is not known, such as the baseline of a run that had none, is not another commit. */
const differ = (one: string | null | undefined, other: typeof one): boolean => Boolean(one && other && one !== other);

const failedIn = (cases: Results["coupled"]): Case[] => (cases ?? []).filter((each) => each.failedIn !== null);

/**
 * The last failure of one test that has not been replaced. It takes a later result to replace one, and that result
 * must follow `--rerun` or be of other commits. A test that merely ran again, as under another option, replaces nothing.
 */
function standing<Result>(
  all: readonly Attempt[],
  resultOf: (attempt: Attempt) => Result | null | undefined,
  isFailure: (result: Result) => boolean,
  mayReplace: (attempt: Attempt, failure: Result, later: readonly Result[]) => boolean | undefined,
): Result | undefined {
  const runs = all.flatMap((attempt) => Arr.fromNullable(resultOf(attempt)).map((result) => ({ attempt, result })));
  return runs.findLast(({ attempt, result }, index) => {
    const later = runs.slice(index + 1).map((each) => each.result);
    return isFailure(result) && !(later.length > 0 && mayReplace(attempt, result, later));
  })?.result;
}

const standingSuite = (all: readonly Attempt[]) =>
  standing(
    all,
    ({ suite }) => suite,
    (suite) => hasFailed({ suite }),
    ({ wasRerun }, failure, later) =>
      wasRerun?.("suite") ||
      differ(failure.polaris, later.at(-1)?.polaris) ||
      differ(failure.baseline?.omega, later.findLast(({ baseline }) => baseline)?.baseline?.omega),
  );

const standingCTests = (all: readonly Attempt[]) =>
  standing(
    all,
    ({ ctest }) => ctest,
    (ctest) => hasFailed({ ctest }),
    ({ wasRerun }, failure, later) => wasRerun?.("ctest") || differ(failure.polaris, later.at(-1)?.polaris),
  );

const standingCases = (all: readonly Attempt[]): Case[] =>
  Arr.dedupe(all.flatMap(({ coupled }) => failedIn(coupled).map(({ test }) => test))).flatMap(
    (test) =>
      standing(
        all,
        ({ coupled }) => coupled?.find((each) => each.test === test),
        (each) => each.failedIn !== null,
        ({ wasRerun }) => wasRerun?.(`coupled-case/${test}`),
      ) ?? [],
  );

/** Whether an attempt got as far as a stage, however that then went. */
function reached(stage: Breakage["stage"], attempt: Attempt): boolean {
  const broke = (...stages: string[]) =>
    attempt.breakages.some((it) => it.side !== "baseline" && stages.includes(it.stage));
  return stage === "suite" || stage === "ctest"
    ? attempt[stage] !== null || broke(stage)
    : attempt.hasBuilt || broke("compile", "configure");
}

/** A compile error is a result like a test's. Other breakages are none: every `make` tries again, and the last try counts. */
function standingBreakages(all: readonly Attempt[]): Breakage[] {
  const latestPolaris = all.findLast(({ suite }) => suite)?.suite?.polaris;
  return all.slice(0, -1).flatMap(({ breakages, wasRerun, polaris }, index) =>
    breakages.filter(({ stage, side }) => {
      const later = all.slice(index + 1).filter((each) => reached(stage, each));
      const isRepeated = later.some((each) => each.breakages.some((it) => it.stage === stage));
      const mayReplace = stage !== "compile" || isRepeated || wasRerun?.("build") || differ(polaris, latestPolaris);
      return side === "test" && !(later.length > 0 && mayReplace);
    }),
  );
}

/**
 * The present results, with every earlier failure put back that has not been replaced. `earlier` are attempts at the
 * same test commit; those of any one part are in order, oldest first.
 */
export function withEarlier(
  present: Attempt,
  earlier: readonly Attempt[],
): Results & Pick<Evidence, "isCarriedOver" | "replaced"> {
  const all = [...earlier, present];
  const broken = standingBreakages(all);
  const cases = standingCases(all).filter((each) => !present.coupled?.includes(each));
  const otherThan = Arr.differenceWith<Case>((a, b) => a.test === b.test);
  const results: Results = {
    breakages: [...broken, ...present.breakages],
    suite: standingSuite(all) ?? present.suite,
    ctest: standingCTests(all) ?? present.ctest,
    coupled: cases.length > 0 ? [...otherThan(present.coupled ?? [], cases), ...cases] : present.coupled,
  };
  const replaced = earlier.map(({ breakages, suite, ctest, coupled }) => ({
    breakages: breakages.filter((each) => !broken.includes(each)),
    suite: suite === results.suite ? null : suite,
    ctest: ctest === results.ctest ? null : ctest,
    coupled: coupled && otherThan(coupled, failedIn(results.coupled)),
  }));
  return {
    ...results,
    isCarriedOver:
      broken.length + cases.length > 0 || results.suite !== present.suite || results.ctest !== present.ctest,
    replaced: replaced.filter(hasFailed),
  };
}
