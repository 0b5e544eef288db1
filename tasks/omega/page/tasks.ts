// The page's table of rows by tasks, and behind each cell the task's differences, times and plots.
import { posix } from "node:path";
import * as Arr from "effect/Array";
import * as Schema from "effect/Schema";
import { formatDuration } from "../../../graph/index.ts";
import type { Block, Section, Styled } from "../../page-blocks.ts";
import type { StatusView } from "../../target-status.ts";
import { type CheckedSuite, checkedSuite, comparedTask } from "../compare/checked-suite.ts";
import { Comparison, type TaskComparison } from "../compare/comparison.ts";
import { changeText, gapText, isRoundOff } from "../compare/wording.ts";
import type { Manifest } from "../pins/manifest.ts";
import { Suite } from "../polaris/suite.ts";
import type { RowVerdict } from "../report/comment-file.ts";
import { type Difference, differencesIn, measureText, sizeText, variablesIn } from "../report/differences.ts";
import { tally } from "../report/objections.ts";

interface RowRun {
  readonly row: string;
  readonly host: string | undefined;
  readonly suite: CheckedSuite;
  /** The suite's own, and any that the verdict keeps from an earlier run or comparison. */
  readonly differences: readonly Difference[];
}

const sides = { run: "the pull request's run", reference: "the baseline" };

function runOf(
  view: StatusView,
  row: string,
  manifest: Manifest | undefined,
  verdict: RowVerdict | undefined,
): RowRun[] {
  const [ran, compared] = [view.targetStatus(`suite:${row}`), view.targetStatus(`compare:${row}`)?.value];
  const value = ran?.value;
  // What was last seen of a host that is out of reach may be of an earlier head.
  if (!Schema.is(Suite)(value) || (ran?.asOf && value.omega !== manifest?.test_commit)) return [];
  const suite = checkedSuite(value, Schema.is(Comparison)(compared) ? compared : null);
  const host = view.outcomes.get(`suite:${row}`)?.host;
  return [{ row, host, suite, differences: [...(verdict?.differences ?? []), ...differencesIn(suite)] }];
}

function tasksOf({ suite: { comparison, tasks }, differences }: RowRun): string[] {
  const named = [
    tasks.failed,
    tasks.failedInBaseline,
    tasks.notInBaseline,
    tasks.withoutComparison ?? [],
    tasks.dropped,
  ];
  return Arr.dedupe([
    ...(comparison?.tasks ?? []).map(({ path }) => path),
    ...differences.map(({ task }) => task),
    ...named.flat(),
  ]);
}

/** A task is called identical only if our comparison found it so, and nothing else is known against it. */
function resultOf({ suite, differences }: RowRun, path: string): Styled {
  const { failed, failedInBoth, failedInBaseline, notInBaseline, dropped, withoutComparison } = suite.tasks;
  const difference = differences.find(({ task }) => task === path);
  if (failedInBoth?.includes(path)) return { text: "fails on both sides", tone: "doubtful" };
  if (failed.includes(path)) return { text: "fails", tone: "bad" };
  if (difference) {
    const { variable, linf, change } = difference;
    const note = variable ? `${variable} ${change ?? (linf === null ? "" : sizeText(linf))}` : undefined;
    return { text: "differs", tone: "bad", note };
  }
  if (failedInBaseline.includes(path)) return { text: "not compared", tone: "doubtful", note: "the baseline failed" };
  if (notInBaseline.includes(path)) return { text: "ran", tone: "neutral", note: "not in the baseline" };
  if (dropped.includes(path)) return { text: "not run", tone: "neutral", note: "only in the baseline" };
  const result = suite.unconfirmed?.includes(path) ? undefined : comparedTask(suite, path)?.result;
  if (result === "identical") return { text: "identical", tone: "good" };
  return result && withoutComparison?.includes(path)
    ? { text: "ran", tone: "neutral", note: "nothing to compare" }
    : { text: "not compared", tone: "doubtful" };
}

function differenceBlocks({ suite }: RowRun, path: string): Block[] {
  const { differences = [], gaps = [] } = comparedTask(suite, path) ?? {};
  const figure = (value: number | null) => (value === null ? "–" : sizeText(value));
  const ours = differences.map((field) => [
    { text: field.variable, note: posix.relative(path, field.file) },
    changeText(field) ?? (field.relative !== null && isRoundOff(field.relative) ? "round-off" : "values differ"),
    ...[field.linf, field.relative, field.l2].map(figure),
  ]);
  const polaris = variablesIn(suite, path)
    .filter(({ variable }) => !differences.some((field) => field.variable === variable))
    .map((each) => [each.variable ?? "", `${measureText(each)}, by Polaris's account`]);
  const rows = [...ours, ...polaris];
  const items = Arr.dedupe(gaps.map((gap) => gapText(gap, sides, (name) => name)));
  return [
    ...(rows.length > 0
      ? [{ type: "table", head: ["Variable", "Change", "Largest (linf)", "Relative", "l2"], rows } as const]
      : []),
    ...(items.length > 0 ? [{ type: "list", items } as const] : []),
  ];
}

function timesOf({ run, reference }: TaskComparison): Block {
  const time = (side: TaskComparison["run"]) =>
    side?.seconds == null
      ? "not known"
      : `${formatDuration(side.seconds)}${side.state === "failed" ? " (it failed)" : ""}`;
  const ratio =
    run?.seconds && reference?.seconds && reference.seconds >= 1
      ? ` (${(run.seconds / reference.seconds).toFixed(2)} times as long)`
      : "";
  return {
    type: "text",
    text: `Time: ${time(reference)} in the baseline, and ${time(run)} with the pull request${ratio}.`,
  };
}

/** Plots of a task that is in order get room only after all others. */
function plotsOf({ host }: RowRun, comparison: Comparison, task: TaskComparison, isInOrder: boolean): Block[] {
  return Arr.dedupe([...(task.run?.plots ?? []), ...(task.reference?.plots ?? [])]).map((plot, index) => {
    const side = (name: keyof typeof sides, caption: string) =>
      task[name]?.plots.includes(plot)
        ? { host, path: `${comparison[name].dir}/${plot}`, caption, rank: index + (isInOrder ? 1000 : 0) }
        : `There is no such plot in ${sides[name]}.`;
    const name = plot.startsWith(`${task.path}/`) ? posix.relative(task.path, plot) : plot;
    return { type: "pair", name, sides: [side("reference", "Baseline"), side("run", "Pull request")] };
  });
}

const idOf = ({ row }: RowRun, path: string): string => `task ${row} ${path}`;

function detailsOf(run: RowRun, path: string): Block {
  const [result, task, { comparison, dir }] = [resultOf(run, path), comparedTask(run.suite, path), run.suite];
  return {
    type: "details",
    id: idOf(run, path),
    summary: { text: `${path}: ${result.text}`, tone: result.tone, note: `on ${run.row}` },
    blocks: [
      ...differenceBlocks(run, path),
      ...(task && comparison ? [timesOf(task), ...plotsOf(run, comparison, task, result.tone === "good")] : []),
      { type: "text", text: { text: "", note: `${dir}/${path}${run.host ? ` (on ${run.host})` : ""}` } },
    ],
  };
}

export function tasksSection(
  view: StatusView,
  rows: readonly string[],
  manifest: Manifest | undefined,
  verdicts: readonly RowVerdict[],
): Section {
  const runs = rows.flatMap((row) =>
    runOf(
      view,
      row,
      manifest,
      verdicts.find((verdict) => verdict.row === row),
    ),
  );
  const paths = Arr.dedupe(runs.flatMap(tasksOf));
  const cell = (run: RowRun, path: string) =>
    tasksOf(run).includes(path) ? { ...resultOf(run, path), to: idOf(run, path) } : "–";
  const table: Block = {
    type: "table",
    head: ["Task", ...runs.map(({ row }) => row)],
    rows: paths.map((path) => [path, ...runs.map((run) => cell(run, path))]),
  };
  const details = runs.map(
    (run): Block => ({
      type: "details",
      summary: { text: run.row, note: tally(run.suite) },
      blocks: tasksOf(run).map((path) => detailsOf(run, path)),
    }),
  );
  return { title: "Tasks", blocks: paths.length > 0 ? [table, ...details] : [] };
}
