// Formats the output of `diffs`.
import { singleSpaced } from "../../text/markdown.ts";
import { indented, table } from "../../text/plain.ts";
import type { FieldDifference, Gap } from "../compare/comparison.ts";
import { changeText, gapText, relativeText } from "../compare/wording.ts";
import { type Cause, wordsFor } from "../control/finding.ts";
import { short } from "../pins/names.ts";
import type { Norms } from "../polaris/comparison.ts";
import { taskLog } from "../polaris/suite-files.ts";

interface Task {
  readonly path: string;
  readonly failed: boolean;
  /** Polaris's norms. */
  readonly variables: Norms[string];
  /** What our comparison found different, and what it found missing. */
  readonly fields: readonly FieldDifference[];
  readonly gaps: readonly Gap[];
  /** Null without a control. */
  readonly cause: Cause | null;
  /** The other rows in which it differs. */
  readonly also: readonly string[];
}

interface Finished {
  readonly finished: true;
  readonly dir: string;
  readonly baseline: string | null;
  readonly tasks: readonly Task[];
  readonly uncompared: readonly string[];
  /** The command that makes our comparison, if the row lacks it. */
  readonly compare: string | null;
  /** The other rows that have no comparison to show. */
  readonly unknownRows: readonly string[];
  readonly control: { readonly dir: string | null; readonly merged: readonly number[] } | null;
}

export type Row = { readonly row: string; readonly next: string | null } & (
  | Finished
  | { readonly finished: false; readonly reason: string }
);

/** What `diffs --json` prints. */
export interface Differences {
  readonly branch: string;
  readonly base: string;
  readonly baseline: string;
  readonly merges: readonly { readonly commit: string; readonly subject: string }[] | null;
  readonly rows: readonly Row[];
}

const lines = (...parts: readonly (string | false | null)[]): string => parts.filter(Boolean).join("\n");
const figure = (norm: unknown): string => (typeof norm === "number" ? norm.toExponential(2) : String(norm));

/** Our differences, with their file where two have one name. */
function fieldLines(fields: readonly FieldDifference[]): string[][] {
  return fields.map((field) => {
    const { file, variable, linf, l2, relative } = field;
    const name = fields.filter((other) => other.variable === variable).length > 1 ? `${file}: ${variable}` : variable;
    const norms = linf ? [`l2 ${figure(l2)}`, `linf ${figure(linf)}`, relative !== null && relativeText(relative)] : [];
    return [name, [changeText(field), ...norms].filter(Boolean).join("  ") || "differs"];
  });
}

function describeTask(task: Task, words: Readonly<Record<Cause, string>>): string {
  const { path, failed, variables, fields, gaps, cause, also } = task;
  const onlyPolaris = Object.entries(variables)
    .filter(([name]) => !fields.some(({ variable, linf }) => variable === name && linf !== null))
    .map(([name, each]) => [
      name,
      Object.entries(each)
        .map(([norm, value]) => `${norm} ${figure(value)}`)
        .join("  "),
    ]);
  const norms = [...fieldLines(fields), ...onlyPolaris];
  const missing = failed ? [] : gaps.map((gap) => gapText(gap, { run: "this run", reference: "the baseline" }, String));
  const withoutCause = failed ? "failed" : "differs";
  return lines(
    `${path}: ${cause ? words[cause] : withoutCause}`,
    indented(table(norms), "  "),
    ...[...new Set(missing)].map((text) => `  ${text}`),
    !failed &&
      !cause &&
      norms.length + missing.length === 0 &&
      `  no norms: a file or variable is missing, or has another shape; see ${taskLog(path)}`,
    also.length > 0 && `  also differs on ${also.join(", ")}`,
  );
}

function describeRow(row: Row, branch: string): string {
  if (!row.finished) return lines(`${row.row} has no finished suite: ${row.reason}`, row.next && `  Next: ${row.next}`);
  const { dir, baseline, control, tasks, uncompared, unknownRows, compare, next } = row;
  const words = wordsFor(branch, control?.merged ?? []);
  const dirs = [
    ["pull request", dir],
    ["baseline", baseline ?? "none"],
    ...(control?.dir ? [["control", control.dir]] : []),
  ];
  const body = lines(
    table(dirs),
    ...tasks.map((task) => describeTask(task, words)),
    tasks.length === 0 && (baseline ? "No task differs." : "Nothing was compared."),
    compare && `This is only what Polaris found, which overlooks NaN. To compare in full: ${compare}`,
    uncompared.length > 0 && `Not compared: ${uncompared.join(", ")}`,
    tasks.length > 0 && unknownRows.length > 0 && `No comparison to show for ${unknownRows.join(", ")}`,
    next && `To see whether the pull request or ${branch} is the cause: ${next}`,
  );
  return `${row.row}\n${indented(body, "  ")}`;
}

export function describeDifferences({ branch, base, baseline, merges, rows }: Differences): string {
  const span = `Between the baseline (${short(baseline)}) and ${branch} (${short(base)}):`;
  const listed = merges?.map(({ commit, subject }) => `  ${short(commit)} ${singleSpaced(subject)}`);
  const history = listed ? listed.join("\n") || "  nothing" : "  unknown, since omega_repo lacks these commits";
  return `${[...rows.map((row) => describeRow(row, branch)), `${span}\n${history}`].join("\n\n")}\n`;
}
