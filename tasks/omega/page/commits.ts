// The page's sections for `history` and `nightly`: what changed at which commit, as a table and as charts.
import * as Arr from "effect/Array";
import * as Schema from "effect/Schema";
import type { Block, Chart, Phrase, Section, Styled } from "../../page-blocks.ts";
import type { StatusView } from "../../target-status.ts";
import { changeText, relativeText } from "../compare/wording.ts";
import { History, Nightly, type TaskChange, type TestedCommit, Timeline } from "../history/values.ts";
import { counted } from "../report/objections.ts";

const mostCommits = 120;

const abbreviated = (commit: string): string => commit.slice(0, 7);
const nameOf = ({ pr, commit }: TestedCommit): string => (pr === null ? abbreviated(commit) : `#${pr}`);

/** Zero if the task is identical, and a word if no number says what happened. */
function sizeOf({ result, difference }: TaskChange): number | string | null {
  if (result === "identical") return 0;
  if (result === null || result === "nothing to compare") return null;
  if (result !== "differs") return result;
  return difference && difference.change !== "values" ? difference.change : difference?.relative || result;
}

const isNotable = (task: TaskChange): boolean => Boolean(sizeOf(task));

function changeOf({ result, difference }: TaskChange): Phrase {
  const size =
    difference && (changeText(difference) ?? (difference.relative === null ? "" : relativeText(difference.relative)));
  const tone = result === "runs again" ? "good" : result === "not compared" ? "doubtful" : "bad";
  return { text: result ?? "", tone, note: difference ? `${difference.variable} ${size}` : undefined };
}

function changesTable(commits: readonly TestedCommit[]): Block {
  const rows = commits.flatMap((each, index): Phrase[][] => {
    const commit = {
      text: `${nameOf(each)} ${each.title}`,
      note: `${abbreviated(each.commit)}, ${each.date.slice(0, 10)}`,
    };
    if (each.state !== "ran" && each.state !== "not run") return [[commit, { text: each.state, tone: "doubtful" }]];
    const isNext = each.since === commits[index - 1]?.commit;
    const since = {
      text: abbreviated(each.since ?? ""),
      note: isNext ? undefined : "any merge since may be the cause",
    };
    return each.tasks.filter(isNotable).map((task) => [commit, task.path, changeOf(task), since]);
  });
  if (rows.length === 0) return { type: "text", text: "No comparison so far has found a change." };
  const table: Block = { type: "table", head: ["Commit", "Task", "Change", "Compared with"], rows };
  return rows.length > 30 ? { type: "details", summary: counted(rows.length, "change"), blocks: [table] } : table;
}

function chartsOf(ran: readonly TestedCommit[]): Chart[] {
  const paths = Arr.dedupe(ran.flatMap(({ tasks }) => tasks.map(({ path }) => path)));
  const chart = (
    measure: string,
    style: Chart["style"],
    valueFor: (task: TaskChange) => number | string | null,
  ): Chart[] => {
    const valuesOf = (name: string) =>
      ran.map(({ tasks }) => tasks.find(({ path }) => path === name)).map((task) => (task ? valueFor(task) : null));
    const series = paths.map((name) => ({ name, values: valuesOf(name) })).filter(({ values }) => values.some(Boolean));
    return series.length > 0 ? [{ type: "chart", measure, style, steps: ran.map(nameOf), series }] : [];
  };
  return [
    ...chart("Relative size of each difference (a ring means identical)", "log", sizeOf),
    ...chart("Time in seconds", "line", ({ seconds }) => seconds),
  ];
}

function nightlyBlocks({ pin, news, uncompared, drifts }: Nightly): Block[] {
  const slower = drifts.map(
    ({ path, since, was, is }) =>
      `${path} takes ${is.toFixed(1)} s, and took ${was.toFixed(1)} s at ${abbreviated(since)}.`,
  );
  // The night's sentences are Markdown.
  const findings = [...news, ...uncompared].map((text) => ({ text: text.replaceAll("`", ""), tone: "bad" }) as const);
  const rows = pin.tasks.filter(isNotable).map((task) => [task.path, changeOf(task)]);
  const head = ["Task", `Against Polaris's pin, ${abbreviated(pin.commit)}`];
  return [
    { type: "list", items: [...findings, ...slower] },
    ...(rows.length > 0 ? [{ type: "table", head, rows } as const] : []),
  ];
}

export function commitsSection(timeline: Timeline): Section {
  const { row, polaris, commits } = timeline;
  const ran = commits.filter(({ state }) => state === "ran");
  const isNightly = Schema.is(Nightly)(timeline);
  const cut = ran.length > mostCommits ? ` The charts have the last ${mostCommits}.` : "";
  return {
    title: `${isNightly ? "Nightly" : "History"} on ${row}`,
    blocks: [
      {
        type: "text",
        text: `${ran.length} of ${counted(commits.length, "commit")} ran, with Polaris ${abbreviated(polaris)}.${cut}`,
      },
      ...(isNightly ? nightlyBlocks(timeline) : []),
      changesTable(commits),
      ...chartsOf(ran.slice(-mostCommits)),
    ],
  };
}

/** A history is built whatever it finds, so the count of its targets would read as if all were well. */
export function historyHeadline(timelines: readonly Timeline[]): Styled | undefined {
  const sentences = timelines.filter(Schema.is(History)).map(({ row, commits }) => {
    const { length } = commits.filter(({ tasks }) => tasks.some(isNotable));
    return `${row}: findings at ${length} of ${counted(commits.length, "commit")}.`;
  });
  return sentences.length > 0 ? { text: `History on ${sentences.join(" ")}` } : undefined;
}

/** The values of `history` and `nightly`. A target that failed for what it found still has its value. */
export const timelinesIn = ({ outcomes, targetStatus }: StatusView): Timeline[] =>
  [...outcomes.values()]
    .map(({ target, verdict }): unknown => verdict ?? targetStatus(target)?.value)
    .filter(Schema.is(Timeline));
