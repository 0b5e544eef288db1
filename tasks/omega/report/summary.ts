// Omega's part of the end of `make`: the verdicts on one screen, and what to do next.

import { posix } from "node:path";
import * as Arr from "effect/Array";
import * as Schema from "effect/Schema";
import { type Outcome, type Pipeline, rootOf, splitSelector, valueIn } from "../../../graph/index.ts";
import type { Summary, SummaryCall, SummaryPart } from "../../family.ts";
import { oneLine, table } from "../../text/plain.ts";
import { incomplete } from "../coupled/gather.ts";
import { pullAsked, pullTitle } from "../pins/names.ts";
import { rowId } from "../plan/plan.ts";
import { rowsIn } from "../plan/table-rows.ts";
import { isStandard, variantIn } from "../plan/variant.ts";
import { configureFailure } from "../polaris/build.ts";
import { testFailure } from "../polaris/invoke.ts";
import { AnyWritten, Report, type RowVerdict } from "./comment-file.ts";
import { largestOf, measureText } from "./differences.ts";
import { noVerdict } from "./gather.ts";
import { nextSteps } from "./next-steps.ts";
import { counted } from "./objections.ts";
import { byRows, gravest } from "./opening.ts";
import { capitalized } from "./sections.ts";

const SHOWN = 3;

/** The first few lines, and a count of the rest. */
const few = (lines: readonly string[]): readonly string[] =>
  lines.length > SHOWN + 1 ? [...lines.slice(0, SHOWN), `… and ${lines.length - SHOWN} more, in the comments`] : lines;

export function firstLine({ marker }: Pick<Report, "marker">, verdicts: readonly RowVerdict[]): string {
  const tested = verdicts.filter(({ result }) => result !== "not run");
  const those = gravest(tested.map((verdict) => ({ verdict })));
  const title = `${pullTitle({ project: marker.project, pull_request: marker.pr })} at ${marker.pr_head.slice(0, 7)}${marker.rows.length > 0 ? "" : ", extra testing"}`;
  if (!those[0]) return `${title}: NOT RUN.`;
  const { result, headline, row } = those[0].verdict;
  const example = those.every(({ verdict }) => verdict.headline === headline) ? "" : ` (${row})`;
  // A headline may begin with a task's or a variable's name, which keeps its case.
  const sentence = /^(answers|bit|does|breaks|only|nothing|no|not|as|the|a) /.test(headline)
    ? capitalized(headline)
    : headline;
  return `${title}: ${result.toUpperCase()} on ${those.length} of ${counted(tested.length, "row")} tested. ${sentence}${example}.`;
}

function rowsTable(verdicts: readonly RowVerdict[], suite: string): string {
  const share = (of: RowVerdict["ctests"]) => (of ? `${of.passed}/${of.total}` : "-");
  const cells = ({ row, result, reason, ctests, tasks, coupled, newWarnings }: RowVerdict) =>
    result === "not run"
      ? [row, result, reason]
      : [
          row,
          result === "pass" ? result : result.toUpperCase(),
          share(ctests),
          tasks ?? reason,
          share(coupled),
          `${newWarnings ?? "-"}`,
        ];
  return table([["Row", "Result", "CTests", suite, "Coupled", "New warnings"], ...verdicts.map(cells)]).trimEnd();
}

/** The supported rows that have no verdict, with a machine named once if none of its rows has one. */
function untested({ pipeline, params, outcomes }: SummaryCall, verdicts: readonly RowVerdict[]): string[] {
  const machines = Object.entries(Arr.groupBy(rowsIn(pipeline), ({ machine }) => machine));
  const lint = outcomes.get("lint");
  const rows = machines.flatMap(([machine, own]) => {
    const left = own.map(rowId).filter((id) => !verdicts.some(({ row }) => row === id));
    if (left.length < own.length) return left;
    return own.length > 1 ? `${machine} (${own.length} rows)` : machine;
  });
  return lint?.record || pullAsked(params).project || !isStandard(variantIn(params.values)) ? rows : [...rows, "lint"];
}

function differenceLines(verdicts: readonly RowVerdict[], isExpected: boolean): readonly string[] {
  const compared = verdicts.filter(({ tasks }) => tasks !== null);
  const all = verdicts
    .flatMap(({ row, differences }) => differences.map((each) => ({ ...each, row })))
    .filter(({ expected }) => (expected !== undefined) === isExpected);
  const cells = Object.values(Arr.groupBy(all, ({ task }) => task)).map((those) => {
    const largest = largestOf(those) ?? those[0];
    const { task, variable, linf, change, expected } = largest;
    const everyRow = those.length === 2 ? "both rows" : `all ${those.length} rows`;
    const rows =
      those.length === 1 ? those[0].row : those.length === compared.length ? everyRow : `${those.length} rows`;
    const size = change ?? (linf === null ? "no norms" : `linf ${measureText(largest)}`);
    const label = `${isExpected ? "Expected" : "Differs"} on ${rows}:`;
    return [label, posix.basename(task), variable ?? "", size, ...Arr.fromNullable(expected)].map(oneLine);
  });
  return few(table(cells).split("\n").filter(Boolean));
}

function findings(reports: readonly Report[], verdicts: readonly RowVerdict[]): readonly string[] {
  const tested = verdicts.filter(({ result }) => result !== "not run");
  const shared = (of: (verdict: RowVerdict) => readonly string[]) =>
    few(byRows(tested.map((verdict) => ({ id: verdict.row, sentences: of(verdict) }))));
  return [
    ...differenceLines(verdicts, false),
    ...differenceLines(verdicts, true),
    ...few(byRows(verdicts.flatMap(({ row, cause }) => (cause ? { id: row, sentences: [cause.text] } : [])))),
    ...Arr.dedupe(reports.flatMap(({ cautions }) => cautions)),
    ...shared(({ cautions }) => cautions),
    ...shared(({ warnings }) => warnings.map((warning) => `New warning: ${warning}`)),
  ];
}

/** As a shell would expand it: `DIR/report_{aurora,chrysalis}.md`. */
function pathsOf(reports: readonly Report[]): string {
  const paths = reports.map(({ path }) => path);
  if (paths.length < 2) return paths.join("");
  const names = paths.map((path) => posix.basename(path, ".md").replace(/^report_/, ""));
  return `${posix.dirname(paths[0] ?? "")}/report_{${names.join(",")}}.md`;
}

function lintLine(lint: Outcome | undefined): string | false {
  const value = lint && valueIn(lint);
  if (!Schema.is(AnyWritten)(value)) return false;
  return `Lint: ${value.marker.rows[0]?.result}, ${value.ci ? "in Omega's CI" : `in ${value.path}`}`;
}

function whyNoVerdict(report: Outcome): string {
  const { state, gate } = rootOf(report);
  if (state === "withheld") return `it needs --${gate}`;
  return state === "waiting"
    ? "its work has not ended"
    : `the failure above is no evidence about the pull request. To report that all the same: --not-run ${splitSelector(report.target)[1]}=REASON`;
}

const isReport = ({ target }: Outcome): boolean => splitSelector(target)[0] === "report";

/** The end of a command that only posted, and succeeded. */
function afterPosting(call: SummaryCall): Summary | undefined {
  const goals = call.goals.flatMap((goal) => call.outcomes.get(goal) ?? []);
  const isDone = ({ target, state, record }: Outcome) =>
    splitSelector(target)[0] === "post" && state !== "pending" && (record || state === "skipped");
  const posted = goals.filter(({ record }) => record).map(({ target }) => splitSelector(target)[1]);
  if (posted.length === 0 || !goals.every(isDone)) return undefined;
  const skipped = goals
    .filter(({ record }) => !record)
    .map(({ target, reason }) => `Skipped ${splitSelector(target)[1]}: ${reason}.\n`);
  return {
    text: `On the pull request: ${posted.join(", ")}\n${skipped.join("")}`,
    next: isStandard(variantIn(call.params.values))
      ? [{ command: call.command(["status"]), remark: "says READY, or why not" }]
      : [],
  };
}

function summarize(call: SummaryCall): Summary | undefined {
  const all = [...call.outcomes.values()];
  const asked = all.filter((each) => isReport(each) && each.state !== "skipped");
  const written = new Map(
    asked.flatMap((each) => {
      const value = valueIn(each);
      return Schema.is(Report)(value) ? [[splitSelector(each.target)[1] ?? "", value] as const] : [];
    }),
  );
  const [reports, lacking] = [[...written.values()], asked.filter(({ record }) => !record)];
  const refused = lacking.filter(({ code }) => code === noVerdict);
  if (reports.length + refused.length === 0) return afterPosting(call);
  const verdicts = reports.flatMap((report) => report.verdicts).sort((a, b) => a.row.localeCompare(b.row));
  const left = untested(call, verdicts);
  const pending = lacking.map((each) => `No verdict on ${splitSelector(each.target)[1]}: ${whyNoVerdict(each)}.`);
  const paragraphs = reports[0]
    ? [
        [firstLine(reports[0], verdicts)],
        [
          rowsTable(verdicts, variantIn(call.params.values).suite),
          lintLine(call.outcomes.get("lint")),
          left.length > 0 && `Not tested: ${left.join(", ")}`,
          ...pending,
        ],
        findings(reports, verdicts),
        [`${reports.length > 1 ? "Comments" : "Comment"}: ${pathsOf(reports)}`],
      ]
    : [pending];
  const isTold = ({ target, code }: Outcome) =>
    (code === testFailure || code === configureFailure) &&
    verdicts.some(
      ({ row, result }) => target.endsWith(`:${row}`) && result === "fail" && !/^(control|baseline)/.test(target),
    );
  return {
    text: `${paragraphs
      .map((lines) => lines.filter(Boolean).join("\n"))
      .filter(Boolean)
      .join("\n\n")}\n`,
    next: nextSteps(call, written, lacking),
    explained: [...refused, ...all.filter((each) => isTold(each) || each.code === incomplete)].map(
      ({ target }) => target,
    ),
  };
}

export const summaryPart = ({ targets }: Pipeline): SummaryPart | undefined =>
  targets.report?.uses === "omega.report" ? summarize : undefined;
