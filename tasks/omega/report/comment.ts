// Writes the Testing comment for a site's rows.
import { posix } from "node:path";
import { blocks, code, fenced, html, plain } from "../../text/markdown.ts";
import { warningsSection } from "../../warnings/section.ts";
import { type Manifest, type ManifestRow, submoduleSource } from "../pins/manifest.ts";
import { projectOf, short } from "../pins/names.ts";
import { rowId, templateLabel } from "../plan/plan.ts";
import { isStandard, standardSuite, type Variant } from "../plan/variant.ts";
import { type Closing, closing } from "./closing.ts";
import { type Marker, type MarkerRow, markerLine, markerOf, markerRowOf } from "./marker.ts";
import { counted } from "./objections.ts";
import { type Background, byRows, type JudgedRow, opening } from "./opening.ts";
import { cellsOf, columnsFor, detailsOf, expectedCells, taskCells } from "./sections.ts";

const commit = (hash: string): string => code(short(hash));

/** The Polaris commits that the rows' suites recorded, or else the manifest's. */
function polarisClause(manifest: Manifest, rows: readonly JudgedRow[]): string {
  const suites = rows.flatMap(({ evidence }) => evidence.suite ?? []);
  const ours = suites.map(({ polaris }) => polaris ?? manifest.polaris_commit);
  const theirs = suites.flatMap(({ baseline }, index) => {
    const used = baseline && (baseline.polaris ?? manifest.baseline.polaris_commit);
    return used && used !== ours[index] ? used : [];
  });
  const named = (hashes: readonly string[]) => [...new Set(hashes)].map(commit).join(" and ");
  const other = theirs.length > 0 ? ` The baseline ran with another Polaris (${named(theirs)}).` : "";
  return `with Polaris ${named(ours) || commit(manifest.polaris_commit)}.${other}`;
}

/** The commits of a test of Polaris, after `Tested`. */
function polarisSentence(manifest: Manifest, rows: readonly JudgedRow[]): string {
  const { pull_request, pr_head, base_branch, base_head, test_commit, baseline, polaris_commit } = manifest;
  const omega = `Omega ${commit(test_commit)}`;
  const pins =
    test_commit === baseline.commit
      ? `Both pin ${omega}.`
      : `It pins ${omega}, and the baseline Omega ${commit(baseline.commit)}.`;
  const isExact = rows.every(({ evidence }) => (evidence.suite?.polaris ?? polaris_commit) === polaris_commit);
  return (
    `the merge of ${projectOf(manifest).repo}#${pull_request} (${commit(pr_head)}) into ${code(base_branch)} (${commit(base_head)}) ` +
    `as ${commit(polaris_commit)}, against ${code(base_branch)}. ${pins}${isExact ? "" : ` It ran ${polarisClause(manifest, rows)}`}`
  );
}

function commitsSentence(manifest: Manifest, rows: readonly JudgedRow[]): string {
  const verb = rows.some(({ verdict }) => verdict.result !== "not run") ? "Tested" : "This was to test";
  if (manifest.project) return `${verb} ${polarisSentence(manifest, rows)}`;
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
    `${verb} the merge of E3SM-Project/Omega#${pull_request} (${commit(pr_head)}) into ${code(base_branch)} ` +
    `(${commit(base_head)})${merged("test")} as ${commit(test_commit)}, against ${source}${against}${reason}, ` +
    polarisClause(manifest, rows)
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

const markerRow = ({ row, evidence: { noBaseline }, verdict }: JudgedRow): MarkerRow =>
  markerRowOf({ row: rowId(row), ...verdict }, noBaseline);

const table = (head: readonly string[], lines: readonly (readonly string[])[]): string =>
  [
    `| ${head.join(" | ")} |`,
    `|${"---|".repeat(head.length)}`,
    ...lines.map((cells) => `| ${cells.join(" | ")} |`),
  ].join("\n");

/** A table of tasks with at most `room` lines. `columns` are the headings of the first two of a task's cells. */
function tasksTable(
  rows: readonly JudgedRow[],
  columns: readonly [string, string],
  cellsIn: (row: JudgedRow) => string[][],
  room: number,
): string {
  const rowCell = <A>(cell: A) => (rows.length > 1 ? [cell] : []);
  const lines = rows.flatMap((each) =>
    cellsIn(each).map((cells) => [
      ...rowCell(plain(rowId(each.row))),
      ...cells.map((cell) => cell.replace(/(?<!\\)\|/g, "\\|")),
    ]),
  );
  const head = [...rowCell("Row"), ...columns, "Largest difference (linf)"];
  return blocks(
    lines.length > 0 && room > 0 && table(head, lines.slice(0, room)),
    lines.length > room && `Left out for length: ${counted(lines.length - room, "task")}.`,
  );
}

/** The first few new warnings in files that the pull request changes. */
const warningLines = (rows: readonly JudgedRow[]): string[] =>
  byRows(
    rows.map(({ row, evidence }) => ({
      id: plain(rowId(row)),
      sentences: (evidence.warnings?.warnings ?? [])
        .filter(({ changed }) => changed)
        .slice(0, 3)
        .map(
          ({ path, message }) =>
            `New warning in a changed file: ${code(posix.basename(path ?? ""))}: ${code(message.slice(0, 160))}`,
        ),
    })),
  );

const foldedBlock = ({ row, evidence, verdict }: JudgedRow, room: LineLimits): string | false =>
  verdict.result !== "not run" &&
  blocks(
    `<details>\n<summary>${label(row, html)}: summaries, directories and logs</summary>`,
    ...detailsOf(evidence).map((text) => cut(text, room.lines)),
    evidence.warnings && warningsSection(evidence.warnings, room.warnings),
    "</details>",
  );

/** The Testing comment for the rows of one site: whole, and in ever shorter forms that say where the whole is. */
export function commentForms(
  manifest: Manifest,
  rows: readonly JudgedRow[],
  background: Background,
  tester: Pick<Closing, "reportNotes" | "agent">,
  wholePath: string,
  variant: Variant = { suite: standardSuite, debug: false },
): { marker: Marker; whole: string; forms: Iterable<string> } {
  const marker = markerOf(manifest, isStandard(variant) ? rows.map(markerRow) : []);
  const machines = machinesOf(rows.map(({ row }) => row)).join(" and ");
  const title = isStandard(variant)
    ? `## Testing on ${machines}\n${markerLine(marker)}`
    : `## Extra testing on ${machines}\n\nThis is the suite ${code(variant.suite)} with a ${variant.debug ? "Debug" : "Release"} build. It does not count toward the required testing.`;
  const cells = rows.map(({ row, evidence, verdict }) => [label(row, plain), ...cellsOf(evidence, verdict)]);
  const form = (
    room: LineLimits,
    notice: string | null,
    said: Pick<Closing, "notes" | "reportNotes"> = { ...manifest, ...tester },
  ) =>
    `${blocks(
      title,
      opening(rows, manifest, background),
      table(["Row", ...columnsFor(variant.suite)], cells),
      tasksTable(rows, ["Task", "What happened"], ({ evidence, verdict }) => taskCells(evidence, verdict), room.lines),
      tasksTable(rows, ["Expected to differ", "Reason"], ({ verdict }) => expectedCells(verdict), room.lines),
      ...warningLines(rows),
      commitsSentence(background.tested ?? manifest, rows),
      notice,
      ...rows.map((row) => foldedBlock(row, room)),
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
