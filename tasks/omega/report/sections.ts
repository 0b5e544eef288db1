// The parts of a Testing comment that tell of one row: its cells, its tasks that are not identical, and its folded block.
import { blocks, code, fenced, plain } from "../../text/markdown.ts";
import { firstGapIn } from "../compare/checked-suite.ts";
import { attribution, wordsFor } from "../control/finding.ts";
import { coupledSection } from "../coupled/finding.ts";
import { taskLog } from "../polaris/suite-files.ts";
import { measureText } from "./differences.ts";
import type { Evidence } from "./evidence.ts";
import { breakageText, ownFailures, tally } from "./objections.ts";
import type { Verdict } from "./verdict.ts";

export const signs: Readonly<Record<Verdict["result"], string>> = {
  pass: "✅",
  fail: "❌",
  inconclusive: "⚠️",
  "not run": "⚪",
};

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const columnsFor = (suite: string): string[] => [
  "Result",
  "CTests",
  code(suite),
  "Coupled",
  "New build warnings",
];

/** A row's cells under those columns. Programs read the reason of a row that was not run from its first cell. */
export function cellsOf({ suite, ctest, notRun }: Evidence, verdict: Verdict): string[] {
  const { result, ctests, coupled, newWarnings } = verdict;
  if (result === "not run") return [`not run: ${plain(notRun ?? "")}`, "", "", "", ""];
  const share = (of: Verdict["ctests"]) => {
    const text = of && `${of.passed} of ${of.total} passed`;
    return of && of.passed < of.total ? `**${text}**` : text;
  };
  return [
    `${signs[result]} ${result}`,
    share(ctests) ?? (ctest ? "no summary found" : "not run"),
    suite ? tally(suite, (text) => `**${text}**`) : "not run",
    share(coupled) ?? "not run",
    String(newWarnings ?? "not compared"),
  ];
}

/** For each task that is not identical and should be: its path, what happened, and its largest difference. */
export function taskCells({ suite, control }: Evidence, { differences }: Verdict): string[][] {
  if (!suite) return [];
  const words = control && wordsFor(code(control.branch), control.merged);
  const gapIn = (path: string) => firstGapIn(suite, path, code);
  const line = (path: string, what: string, size = "") => {
    const cause = control?.tasks.find((task) => task.path === path)?.cause;
    return [code(path), cause && words ? `${what}; ${words[cause]}` : what, size];
  };
  return [
    ...ownFailures(suite).map((path) =>
      line(path, suite.baseline && suite.tasks.failedInBoth ? "fails, unlike in the baseline" : "fails"),
    ),
    ...differences
      .filter(({ expected }) => expected === undefined)
      .map((each) =>
        each.variable === null
          ? line(
              each.task,
              `differs with no norms: ${gapIn(each.task) ?? "a file or variable is missing, or has another shape"}`,
              `see ${code(taskLog(each.task))}`,
            )
          : line(each.task, "differs", `${code(each.variable)} ${plain(measureText(each))}`),
      ),
    ...(suite.unconfirmed ?? []).map((path) => line(path, `not compared: ${gapIn(path) ?? "no field is listed"}`)),
    ...(suite.tasks.failedInBoth ?? []).map((path) => line(path, "fails, and fails in the baseline too")),
    ...suite.tasks.failedInBaseline.map((path) => line(path, "not compared: it failed in the baseline")),
  ];
}

/** For each task that differs as expected: its path, the tester's reason, and its largest difference. */
export const expectedCells = ({ differences }: Verdict): string[][] =>
  differences.flatMap((each) =>
    each.expected === undefined
      ? []
      : [[code(each.task), plain(each.expected), `${code(each.variable ?? "")} ${plain(measureText(each))}`]],
  );

const section = (title: string, bullets: readonly string[]): string | false =>
  bullets.length > 0 && `### ${title}\n\n${bullets.map((bullet) => `- ${bullet}`).join("\n")}`;

/** The texts of a row's folded block: Polaris's and CTest's summaries as they wrote them, and what those leave out. */
export function detailsOf({ breakages, suite, ctest, coupled, control }: Evidence): string[] {
  const unfinished = (ctest?.counts?.failures ?? []).filter(({ how }) => how !== "Failed");
  return [
    ...breakages.map((each) =>
      blocks(
        `### ${capitalized(breakageText(each))}`,
        each.detail && fenced(each.detail),
        each.log && `Log: ${code(each.log)}`,
      ),
    ),
    blocks(
      suite?.summary?.trim(),
      section("Tasks for which Polaris compares nothing", (suite?.tasks.withoutComparison ?? []).map(code)),
      control && attribution(control),
    ),
    blocks(
      ctest?.summary.trim(),
      section(
        "CTests that did not finish",
        unfinished.map(({ name, how }) => `${code(name)}: ${plain(how)}`),
      ),
    ),
    coupledSection(coupled ?? []),
  ];
}
