// Writes the Testing comment for a site's rows.
import { blocks, code, fenced, html, plain } from "../../text/markdown.ts";
import { warningsSection } from "../../warnings/section.ts";
import { type Manifest, type ManifestRow, submoduleSource } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { rowId, templateLabel } from "../plan/plan.ts";
import { type Closing, closing } from "./closing.ts";
import { findingsOf } from "./findings.ts";
import { type Marker, type MarkerRow, markerLine, markerOf } from "./marker.ts";
import type { RowOutcomes } from "./outcomes.ts";

const commit = (hash: string): string => code(short(hash));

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

/** How many lines a comment has room for in each list of warnings, and in each of the other parts of a row. */
interface LineLimits {
  readonly warnings: number;
  readonly lines: number;
}

const all = Number.POSITIVE_INFINITY;
const shorterRooms: readonly LineLimits[] = [
  { warnings: 100, lines: all },
  { warnings: 10, lines: all },
  { warnings: 10, lines: 100 },
  { warnings: 3, lines: 20 },
  { warnings: 0, lines: 0 },
];

/** Shortens a text to `room` lines. It then goes in a code fence, since the cut may fall inside a fence of its own. */
function cut(text: string, room: number): string {
  const lines = text.split("\n");
  if (room === all || text === "" || (lines.length <= room && text.length <= 200 * room)) return text;
  const kept = lines.slice(0, room).map((line) => line.slice(0, 200));
  return room === 0 ? "" : fenced([...kept, `… cut short, from ${lines.length} lines`].join("\n"));
}

function describeRow(outcomes: RowOutcomes): {
  marker: MarkerRow;
  cells: string[];
  details?: (room: LineLimits) => string;
} {
  const { row } = outcomes;
  if (outcomes.notRun !== null) {
    return {
      marker: { row: rowId(row), status: "not-run", result: "none" },
      cells: [`not run: ${plain(outcomes.notRun)}`],
    };
  }
  const { passed, failures, ctest, suite, coupled } = findingsOf(outcomes);
  const warnings = outcomes.warnings.value;
  return {
    marker: {
      row: rowId(row),
      status: "complete",
      result: passed ? "pass" : "fail",
      new_warnings: warnings?.new ?? null,
      ...(outcomes.noBaseline !== null && { no_baseline: outcomes.noBaseline }),
    },
    cells: [ctest.cell, suite.cell, coupled.cell, String(warnings?.new ?? "not compared")],
    details: (room) =>
      blocks(
        `<details>\n<summary>${label(row, html)}</summary>`,
        ...[failures, suite.text, ctest.text, coupled.text].map((text) => cut(text, room.lines)),
        warnings && warningsSection(warnings, room.warnings),
        "</details>",
      ),
  };
}

const columns = ["CTests", "`omega_pr`", "Coupled", "New build warnings"];

/** The Testing comment for the rows of one site: whole, and in ever shorter forms that say where the whole is. */
export function commentForms(
  manifest: Manifest,
  outcomes: readonly RowOutcomes[],
  tester: Pick<Closing, "reportNotes" | "agent">,
  wholePath: string,
): { marker: Marker; whole: string; forms: Iterable<string> } {
  const rows = outcomes.map((each) => ({ row: each.row, ...describeRow(each) }));
  const marker = markerOf(
    manifest,
    rows.map((each) => each.marker),
  );
  const table = rows.map(
    ({ row, cells }) => `| ${[label(row, plain), ...columns.map((_, index) => cells[index] ?? "")].join(" | ")} |`,
  );
  const form = (
    room: LineLimits,
    notice: string | null,
    said: Pick<Closing, "notes" | "reportNotes"> = { ...manifest, ...tester },
  ) =>
    `${blocks(
      `## Testing on ${machinesOf(rows.map(({ row }) => row)).join(" and ")}\n${markerLine(marker)}`,
      commitsSentence(manifest),
      [`| Row | ${columns.join(" | ")} |`, `|---|${"---|".repeat(columns.length)}`, ...table].join("\n"),
      notice,
      ...rows.map(({ details }) => details?.(room)),
      closing({ requester: manifest.requester, agent: tester.agent, notes: said.notes, reportNotes: said.reportNotes }),
    )}\n`;
  const whole = form({ warnings: all, lines: all }, null);
  const notice = `Shortened to fit a comment. The whole text is in ${code(wholePath)} on the tester's computer.`;
  function* forms(): Iterable<string> {
    yield whole;
    for (const room of shorterRooms) yield form(room, notice);
    const said = {
      notes: manifest.notes?.slice(0, 10_000) ?? null,
      reportNotes: tester.reportNotes?.slice(0, 30_000) ?? null,
    };
    yield form({ warnings: 0, lines: 0 }, notice, said);
  }
  return { marker, whole, forms: forms() };
}
