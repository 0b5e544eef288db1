import { type Manifest, type ManifestRow, submoduleSource } from "../pins/manifest.ts";
import { warningsSection } from "../warnings/section.ts";
import { findingsOf } from "./findings.ts";
import { blocks, code, html, paragraphs, plain } from "./markdown.ts";
import { type Marker, markerLine, markerOf } from "./marker.ts";
import type { RowOutcomes } from "./outcomes.ts";
import { rowId, templateLabel } from "./plan.ts";

const commit = (hash: string): string => code(hash.slice(0, 10));

function commitsSentence(manifest: Manifest): string {
  const { pull_request, pr_head, base_branch, base_head, test_commit, baseline } = manifest;
  const merged = (side: "test" | "baseline") => {
    const merges = manifest.extra_merges
      .filter(({ sides }) => sides.includes(side))
      .map((merge) => `E3SM-Project/Omega#${merge.pull_request} (${commit(merge.commit)})`);
    return merges.length === 0 ? "" : ` with ${merges.join(" and ")} merged in`;
  };
  const source = baseline.source === submoduleSource ? "Polaris' Omega submodule" : code(baseline.source);
  const against = merged("baseline")
    ? `${merged("baseline")}, as ${commit(baseline.commit)}`
    : ` (${commit(baseline.commit)})`;
  const reason = baseline.reason ? `, because ${plain(baseline.reason).replace(/\.$/, "")}` : "";
  return (
    `Tested the merge of E3SM-Project/Omega#${pull_request} (${commit(pr_head)}) into ${code(base_branch)} ` +
    `(${commit(base_head)})${merged("test")} as ${commit(test_commit)}, against ${source}${against}${reason}.`
  );
}

/** The template's name for a row, and Polaris's where that differs. */
function label(row: ManifestRow, escaped: (text: string) => string): string {
  const own = templateLabel(row);
  return (row.template ?? own) === own
    ? escaped(own)
    : `${escaped(row.template ?? "")} (Polaris ${code(row.compiler)})`;
}

export const machinesOf = (rows: readonly ManifestRow[]): string[] => [...new Set(rows.map(({ machine }) => machine))];

/** The Testing comment for the rows of one site. */
export function comment(manifest: Manifest, outcomes: readonly RowOutcomes[]): { marker: Marker; text: string } {
  const rows = outcomes.map((each) => ({ row: each.row, warnings: each.warnings.value, found: findingsOf(each) }));
  const marker = markerOf(
    manifest,
    rows.map(({ row, found, warnings }) => ({
      row: rowId(row),
      status: "complete",
      result: found.passed ? "pass" : "fail",
      new_warnings: warnings?.new ?? null,
    })),
  );
  const table = rows.map(
    ({ row, found, warnings }) =>
      `| ${label(row, plain)} | ${found.ctest.cell} | ${found.suite.cell} | ${warnings?.new ?? "not compared"} |`,
  );
  const details = rows.map(({ row, found, warnings }) =>
    blocks(
      `<details>\n<summary>${label(row, html)}</summary>`,
      found.failures,
      found.suite.text,
      found.ctest.text,
      warnings && warningsSection(warnings),
      "</details>",
    ),
  );
  const text = blocks(
    `## Testing on ${machinesOf(rows.map(({ row }) => row)).join(" and ")}\n${markerLine(marker)}`,
    commitsSentence(manifest),
    ["| Row | CTests | `omega_pr` | New build warnings |", "|---|---|---|---|", ...table].join("\n"),
    ...details,
    manifest.notes?.trim() && `### Notes\n\nFrom the requester: ${paragraphs(manifest.notes)}`,
  );
  return { marker, text: `${text}\n` };
}
