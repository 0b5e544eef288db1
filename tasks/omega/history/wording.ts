// Puts merges and their changes into Markdown, for `history` and `nightly` alike.
import { short } from "../../git/refs.ts";
import { code, plain } from "../../text/markdown.ts";
import { changeText, relativeText } from "../compare/wording.ts";
import { omegaProject } from "../pins/names.ts";
import { hasChanged } from "./timeline.ts";
import type { Merge, Step, TaskChange, TestedCommit } from "./values.ts";

/** A pull request is named with its repository, since the text is pasted into Polaris's. */
export const nameOf = ({ pr, commit }: Merge): string =>
  pr === null ? `${omegaProject}@${short(commit)}` : `${omegaProject}#${pr}`;

export const obstacles: Partial<Record<TestedCommit["state"], string>> = {
  "does not build": "does not build",
  "does not start": "could not be configured or set up, through its own fault or the machine's",
  "does not finish": "ran out of time, through its own fault or the machine's",
};

/** The merges of a step, any of which may have made its changes. */
export const suspectsOf = ({ merges }: Step): string => merges.map(nameOf).join(" or ");

export function sizeOf({ result, difference }: TaskChange): string {
  if (result !== "differs" || !difference) return result ?? "";
  const size =
    difference.relative === null ? "differs, by an unknown amount" : `differs, ${relativeText(difference.relative)}`;
  return `${code(difference.variable)} ${changeText(difference) ?? size}`;
}

/** A line for each task that a step changed. Empty if there is none. */
export function changesTable(steps: readonly Step[]): string {
  const rows = steps.flatMap((step) =>
    step.tasks.filter(hasChanged).map((task, index) => {
      const titles = step.merges.map(({ title }) => plain(title)).join("; ");
      const cells = [code(task.path), sizeOf(task)].map((cell) => cell.replaceAll("|", "\\|"));
      return index === 0 ? [suspectsOf(step), titles, ...cells] : ["", "", ...cells];
    }),
  );
  const lines = [["Merge", "Title", "Task", "Largest change"], Array(4).fill("---"), ...rows];
  return rows.length > 0 ? lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n") : "";
}
