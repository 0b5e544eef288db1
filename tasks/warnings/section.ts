// Writes the section on build warnings for a report.
import { blocks, code, fenced, plain, singleSpaced } from "../text/markdown.ts";
import type { NewWarning, WarningsValue } from "./value.ts";

/** A template's name can fill pages, and GitHub limits a comment's length. */
const LONGEST_ENTRY = 400;

/** The report's `Build warnings` section, with no final newline. It lists at most `maxLines`, changed files' first. */
export function warningsSection(value: WarningsValue, maxLines = 100): string {
  const { counts, warnings, logs } = value;
  const summary = counts
    ? `New warnings: ${value.new}, of which ${counts.inChanged} in files that the pull request changes. ` +
      `Occurrences of all warnings: ${counts.build} in the pull request's build, ${counts.baseline} in the baseline's.`
    : `Warnings were not compared: ${plain(value.reason ?? "no reason was recorded")}.`;
  const logLines = [
    logs.build && `- Pull request's log: ${code(logs.build)}`,
    logs.baseline && `- Baseline's log: ${code(logs.baseline)}`,
  ];
  return blocks("### Build warnings", summary, ...details(warnings, maxLines), logLines.filter(Boolean).join("\n"));
}

function details(warnings: readonly NewWarning[], maxLines: number): string[] {
  if (warnings.length === 0) return [];
  const kept = new Set(
    warnings.toSorted((a, b) => Number(b.changed) - Number(a.changed)).slice(0, Math.max(0, maxLines)),
  );
  const list = warnings
    .filter((warning) => kept.has(warning))
    .map(entry)
    .join("\n");
  const leftOut = warnings.length - kept.size;
  return [
    "<details>\n<summary>New warnings</summary>",
    list && `A \`*\` marks a file that the pull request changes.\n\n${fenced(list)}`,
    leftOut > 0 ? `Left out for length: ${leftOut} of ${warnings.length}. The logs have them all.` : "",
    "</details>",
  ];
}

function entry({ changed, path, flag, message, before, after }: NewWarning): string {
  const text = singleSpaced(`${path ?? "(no file)"}: ${flag ? `[${flag}] ` : ""}${message}`);
  const shown = text.length > LONGEST_ENTRY ? `${text.slice(0, LONGEST_ENTRY).replace(/\p{Cs}$/u, "")}…` : text;
  return `${changed ? "*" : " "} ${shown}${before === 0 && after === 1 ? "" : ` (${before} -> ${after})`}`;
}
