// The rules of a verdict: everything that stands between a row's evidence and a pass, in words.

import { posix } from "node:path";
import { firstErrorIn } from "../../builds/logs.ts";
import type { CheckedSuite } from "../compare/checked-suite.ts";
import { relativeText } from "../compare/wording.ts";
import type { Suite } from "../polaris/suite.ts";
import { type Difference, largestOf, sizeText, variablesIn } from "./differences.ts";
import type { Breakage, Results } from "./evidence.ts";
import { differencesGiven, type Expected } from "./expected.ts";

/** Sets off a name that came from outside, as a comment or a terminal needs it. */
export type Quote = (name: string) => string;

/** `short` is for a table, and `long` for a first line. */
export interface Wording {
  readonly short: string;
  readonly long: string;
}

interface Objection extends Wording {
  readonly result: "fail" | "inconclusive";
  readonly isExpected?: boolean;
}

const fails = (short: string, long = short): Objection => ({ result: "fail", short, long });
const doubts = (short: string, long = short): Objection => ({ result: "inconclusive", short, long });

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
const verb = (count: number, stem: string): string => (count === 1 ? `${stem}s` : stem);

/** Up to three names, and how many more there are. */
export const listed = (names: readonly string[], quote: Quote): string =>
  names.slice(0, 3).map(quote).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");

const stages: Readonly<Record<Breakage["stage"], string>> = {
  compile: "does not compile",
  configure: "does not configure",
  suite: "breaks Polaris's setup of the suite",
  ctest: "breaks Polaris's setup of the CTests",
};

export function breakageText({ stage, side }: Breakage): string {
  if (side === "baseline") return `the baseline ${stages[stage]}`;
  return side === "both" ? `${stages[stage]}, and the baseline fails the same way` : stages[stage];
}

function toBreakage(breakage: Breakage, quote: Quote): Objection {
  const [text, error] = [breakageText(breakage), firstErrorIn(breakage.detail ?? "")];
  return (breakage.side === "test" ? fails : doubts)(text, error ? `${text}: ${quote(error)}` : text);
}

/** The tasks that fail here and did not in the baseline. */
export const ownFailures = ({ tasks }: Suite): string[] =>
  tasks.failed.filter((path) => !tasks.failedInBoth?.includes(path));

/** The largest absolute and the largest relative change among these. Only if all have the latter is it given. */
function largestChange(variables: readonly Difference[]): Wording {
  const linf = Math.max(...variables.map((each) => Number(each.linf)));
  const relative = Math.max(...variables.map((each) => each.relative ?? Number.NaN));
  const by = `by ${linf < 1e-10 ? "at most" : "up to"} ${sizeText(linf)}`;
  if (Number.isNaN(relative)) return { short: sizeText(linf), long: by };
  return { short: `${sizeText(linf)}, ${relativeText(relative)}`, long: `${by} (${relativeText(relative)})` };
}

function toDifferences(suite: CheckedSuite, differences: readonly Difference[], quote: Quote): Objection[] {
  const largest = largestOf(differences);
  if (!largest) return [];
  const { linf, variable, change } = largest;
  const share = (count = differences.length) => `${count} of ${counted(suite.tasks.total, "task")}`;
  const differ = `${share()} ${verb(differences.length, "differ")}`;
  const name = quote(variable ?? "");
  if (typeof linf === "string") {
    const alike = differences.filter((each) => each.linf === linf).length;
    const more = alike < differences.length ? `; answers change in ${differences.length - alike} more` : "";
    return [fails(`${differ} (${linf})`, `${name} is ${linf} in ${share(alike)}${more}`)];
  }
  if (change)
    return [fails(`${differ} (${variable} ${change})`, `answers change in ${share()}, and ${name} ${change}`)];
  const cause = "a file or variable is missing or has another shape";
  if (linf === null)
    return [fails(`${differ} (no norms)`, variable ? `answers change in ${share()}` : `${cause} in ${share()}`)];
  const variables = differences.flatMap(({ task }) => variablesIn(suite, task));
  const { short, long } = largestChange(variables.filter((each) => each.linf !== null));
  const unsized = differences.filter((each) => each.linf === null).length;
  const changed = `answers change in ${share(differences.length - unsized)}, ${long}`;
  return [fails(`${differ} (${short})`, unsized > 0 ? `${changed}; ${cause} in ${unsized} more` : changed)];
}

/** With `--expect-diffs`, the differences that it announced are one objection, and the others another. */
function toAllDifferences(suite: CheckedSuite, expected: Expected, quote: Quote): Objection[] {
  const all = differencesGiven(suite, expected);
  if (Object.keys(expected).length === 0) return toDifferences(suite, all, quote);
  const labelled = (label: string, isExpected: boolean) =>
    toDifferences(
      suite,
      all.filter((each) => (each.expected !== undefined) === isExpected),
      quote,
    ).map(({ short, long }) => ({ ...fails(`${label}: ${short}`, `${label}, ${long}`), isExpected }));
  return [...labelled("not as expected", false), ...labelled("as expected", true)];
}

function toSuite(suite: CheckedSuite, expected: Expected, quote: Quote): (Objection | false)[] {
  const { total, identical, failedInBaseline, failedInBoth = [] } = suite.tasks;
  const names = (paths: readonly string[]) => listed(paths, (path) => quote(posix.basename(path)));
  const failing = (paths: readonly string[]) => `${names(paths)} ${verb(paths.length, "fail")}`;
  const own = ownFailures(suite);
  const compared = `only ${identical} of ${counted(total, "task")} ${identical === 1 ? "was" : "were"} compared`;
  const { unconfirmed = [] } = suite;
  const hasReason = failedInBoth.length + failedInBaseline.length + unconfirmed.length > 0;
  return [
    own.length > 0 && fails(`${own.length} of ${counted(total, "task")} ${verb(own.length, "fail")}`, failing(own)),
    ...toAllDifferences(suite, expected, quote),
    failedInBoth.length > 0 &&
      doubts(
        `${counted(failedInBoth.length, "task")} ${verb(failedInBoth.length, "fail")} in the baseline too`,
        `${failing(failedInBoth)}, and ${verb(failedInBoth.length, "fail")} in the baseline too`,
      ),
    failedInBaseline.length > 0 &&
      doubts(compared, `${compared}, since the baseline failed in ${failedInBaseline.length}`),
    unconfirmed.length > 0 && doubts(compared, `${compared}, since fields of ${names(unconfirmed)} are missing`),
    suite.baseline !== null &&
      !suite.comparison &&
      doubts("fields not compared", "only Polaris compared the fields, and it overlooks NaN"),
    suite.baseline === null && doubts("no baseline", "nothing was compared, since the suite ran without a baseline"),
    suite.baseline !== null && identical === 0 && !hasReason && doubts("no task was compared"),
  ];
}

function toCTests({ counts }: NonNullable<Results["ctest"]>, quote: Quote): (Objection | false)[] {
  if (counts === null || counts.total === 0) return [doubts("no CTest ran")];
  const { total, failed, skipped, failures } = counts;
  const share = `${failed} of ${counted(total, "CTest")} ${verb(failed, "fail")}`;
  const names = listed(
    failures.map(({ name }) => name),
    quote,
  );
  return [
    failed > 0 && fails(share, names ? `${share} (${names})` : share),
    skipped > 0 && doubts(`${skipped} of ${counted(total, "CTest")} skipped`),
  ];
}

function toCoupled(cases: NonNullable<Results["coupled"]>, quote: Quote): Objection | false {
  const failed = cases.flatMap(({ test, failedIn }) => (failedIn === null ? [] : `${test.split(".")[0]} ${failedIn}`));
  const share = `${failed.length} of ${counted(cases.length, "coupled test")} ${verb(failed.length, "fail")}`;
  return failed.length > 0 && fails(share, `${share} (${listed(failed, quote)})`);
}

export function objectionsTo(
  { breakages, suite, ctest, coupled }: Results,
  quote: Quote,
  expected: Expected = {},
): Objection[] {
  const lacking = (part: string) => breakages.length === 0 && doubts(`${part} gave no result`);
  return [
    ...breakages.map((each) => toBreakage(each, quote)),
    ...(suite ? toSuite(suite, expected, quote) : [lacking("the suite")]),
    ...(ctest ? toCTests(ctest, quote) : [lacking("the CTests")]),
    coupled ? toCoupled(coupled, quote) : lacking("the coupled tests"),
  ].filter((each) => each !== false);
}

export const failuresIn = (results: Results, quote: Quote): Wording[] =>
  objectionsTo(results, quote).filter(({ result }) => result === "fail");

/** A suite's tasks by how they ended, as in `2 identical, 2 differ`. `stress` sets off the counts that fail a row. */
export function tally(suite: CheckedSuite, stress: (text: string) => string = (text) => text): string {
  const { total, identical, failed, differing, missing, failedInBaseline, notInBaseline } = suite.tasks;
  const [own, differ] = [ownFailures(suite).length, differing.length + missing.length];
  const [shared, added] = [failed.length - own, notInBaseline.length];
  const lacking = failedInBaseline.length + (suite.unconfirmed?.length ?? 0);
  const onlyRan = total - identical - failed.length - differ - lacking - added;
  const uncompared = lacking + (suite.baseline ? 0 : onlyRan);
  const parts = [
    identical > 0 && `${identical} identical`,
    differ > 0 && stress(`${differ} ${verb(differ, "differ")}`),
    own > 0 && stress(`${own} ${verb(own, "fail")}`),
    shared > 0 && `${shared} ${verb(shared, "fail")} on both sides`,
    uncompared > 0 && `${uncompared} not compared`,
    added > 0 && `${added} new`,
    suite.baseline && onlyRan > 0 && `${onlyRan} with nothing to compare`,
  ];
  return parts.filter(Boolean).join(", ") || "no tasks";
}
