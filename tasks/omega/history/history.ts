// The `omega.history` task kind, which writes the text for a submodule update.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type TaskKind } from "../../../graph/index.ts";
import { short } from "../../git/refs.ts";
import { blocks, code } from "../../text/markdown.ts";
import { omegaProject } from "../pins/names.ts";
import { counted } from "../report/objections.ts";
import { Line } from "./merges.ts";
import { Search } from "./search.ts";
import { Comparisons, hasChanged, isUnknown, stepsOf, testedCommits } from "./timeline.ts";
import { History, type Step, type TestedCommit, type Timeline } from "./values.ts";
import { changesTable, nameOf, obstacles } from "./wording.ts";

const Args = Schema.Struct({ line: Line, search: Search, comparisons: Comparisons });

const linkTo = ({ commit }: TestedCommit): string =>
  `[${short(commit)}](https://github.com/${omegaProject}/tree/${commit})`;

function checklistItem({ merges, tasks }: Step): string {
  const changed = tasks.filter(hasChanged);
  const unknown = tasks.filter(isUnknown);
  const remarks = [
    ...merges.flatMap((merge) => (obstacles[merge.state] ? `${nameOf(merge)} ${obstacles[merge.state]}` : [])),
    changed.length > 0 && `${counted(changed.length, "task")} changed`,
    unknown.length > 0 && `not compared: ${unknown.map(({ path }) => code(path)).join(", ")}`,
  ];
  const isSame = changed.length + unknown.length === 0 && tasks.some(({ result }) => result === "identical");
  const said = remarks.filter(Boolean).join("; ") || (isSame ? "" : "no task has anything to compare");
  return `- [${isSame ? "x" : " "}] ${merges.map(nameOf).join(", ")}${said && ` (${said})`}`;
}

export function historyText({ row, polaris, commits }: Timeline, suite: string): string {
  const steps = stepsOf(commits);
  const ran = commits.filter(({ state }) => state === "ran");
  const [from, to] = [commits[0], commits.at(-1)] as [TestedCommit, TestedCommit];
  const outside = (merges: readonly TestedCommit[], end: TestedCommit) =>
    merges.length > 0 &&
    `- [ ] ${merges.map(nameOf).join(", ")} (not compared, since ${short(end.commit)} ${obstacles[end.state]})`;
  const [first, last] = [commits.indexOf(ran[0] ?? to), commits.indexOf(ran.at(-1) ?? to)];
  const isWhole = from.state === "ran" && to.state === "ran" && !steps.some(({ tasks }) => tasks.some(isUnknown));
  return blocks(
    `This moves the Omega submodule from ${linkTo(from)} to ${linkTo(to)}, across ${counted(commits.length - 1, "merge")}. ` +
      `The ${code(suite)} suite ran at ${ran.length} of these ${commits.length} commits, on ${row} with Polaris ${short(polaris)}.`,
    changesTable(steps) ||
      (isWhole ? "No change of answers was found." : "No change was found in what could be compared."),
    "A check mark means that the answers after a line's merges are bit-for-bit those before them:",
    [outside(commits.slice(1, first + 1), from), ...steps.map(checklistItem), outside(commits.slice(last + 1), to)]
      .filter(Boolean)
      .join("\n"),
    commits.some(({ state }) => state === "not run") &&
      "Merges that share a line were tested together, so a change that a later one of them undoes would not show. `--every` runs each merge.",
  );
}

export const history: TaskKind<typeof Args.Type, History> = {
  name: "omega.history",
  description: "Tells which merges changed which tasks, in Markdown for a submodule update.",
  version: 1,
  args: Args,
  value: History,
  run: ({ line, search, comparisons }) => {
    if (!search.polaris) return new Failed({ reason: "No commit of this range builds. Choose a wider range." });
    const timeline = { row: line.row, polaris: search.polaris, commits: testedCommits(line, search, comparisons) };
    const changes = stepsOf(timeline.commits)
      .map(({ merges, tasks }) => ({ merges, tasks: tasks.filter(hasChanged) }))
      .filter(({ tasks }) => tasks.length > 0);
    return Effect.succeed({ value: { ...timeline, changes, markdown: historyText(timeline, line.suite) } });
  },
  announce: ({ markdown, commits }, _, context) =>
    Effect.suspend(() => {
      context.print(`${markdown}\n`);
      const end = [commits[0], commits.at(-1)].find((each) => each?.state !== "ran");
      const reason = end && `${short(end.commit)} ${obstacles[end.state]}, so part of the range was not compared.`;
      return reason ? new Failed({ reason, needsUser: true }) : Effect.void;
    }),
};
