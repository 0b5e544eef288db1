// The opening of a Testing comment: the verdict in one line, its cause, and the cautions under it.
import { blocks, code, plain } from "../../text/markdown.ts";
import { wordsFor } from "../control/finding.ts";
import type { Manifest, ManifestRow } from "../pins/manifest.ts";
import { rowId } from "../plan/plan.ts";
import { cautionsOf } from "./cautions.ts";
import { largestOf } from "./differences.ts";
import type { Evidence } from "./evidence.ts";
import { counted, type Quote } from "./objections.ts";
import { capitalized, signs } from "./sections.ts";
import { judge, type Verdict } from "./verdict.ts";

export interface JudgedRow {
  readonly row: ManifestRow;
  readonly evidence: Evidence;
  readonly verdict: Verdict;
}

/** What a comment says of the commits beyond their manifest. */
export interface Background {
  /** How many merges the base branch is ahead of the baseline; null if this computer's clone cannot tell. */
  readonly mergesAhead: number | null;
  /** Sentences that hold for every row. They need no escaping. */
  readonly cautions: readonly string[];
  /** The commits that were built and run, which after a push of docs alone are an earlier head's. */
  readonly tested?: Manifest;
}

const gravity: readonly Verdict["result"][] = ["fail", "inconclusive", "not run", "pass"];

/** The rows with the gravest result. The first has the largest difference of those that are not just as expected. */
export function gravest<Row extends { readonly verdict: Verdict }>(rows: readonly Row[]): Row[] {
  const result = gravity.find((each) => rows.some(({ verdict }) => verdict.result === each));
  const those = rows.filter(({ verdict }) => verdict.result === result);
  const surprising = those.filter(({ verdict }) => !verdict.asExpected);
  const leading = surprising.length > 0 ? surprising : those;
  const differences = leading.flatMap((row) => row.verdict.differences.map((each) => ({ ...each, row })));
  const first =
    (largestOf(differences.filter(({ expected }) => !expected)) ?? largestOf(differences))?.row ?? leading[0];
  return first ? [first, ...those.filter((row) => row !== first)] : those;
}

/** Whose doing a row's differences are, as a sentence. Null if it has none. */
export function causeOf(
  { evidence: { suite, control }, verdict: { differences } }: JudgedRow,
  { project, base_branch, base_head, baseline, extra_merges, polaris_commit }: Manifest,
  mergesAhead: number | null,
  quote: Quote,
): { readonly isKnown: boolean; readonly text: string } | null {
  if (differences.length === 0 || !suite) return null;
  const branch = quote(base_branch);
  if (control) {
    const words = wordsFor(branch, control.merged);
    const counts = Object.entries(words).flatMap(([cause, text]) => {
      const count = control.tasks.filter((task) => task.cause === cause).length;
      return count > 0 ? `${counted(count, "task")} ${text}` : [];
    });
    return { isKnown: true, text: `The cause: ${counts.join(", ") || "unknown, even after a control run"}.` };
  }
  const unknown = (why: string) => ({ isKnown: false, text: `The cause is not known: ${why}.` });
  if (!project && suite.baseline?.omega !== base_head) {
    const isAhead = mergesAhead && suite.baseline?.omega === baseline.commit;
    return unknown(
      isAhead ? `${branch} is ${counted(mergesAhead, "merge")} ahead of the baseline` : `the baseline is not ${branch}`,
    );
  }
  if (!project && (suite.polaris ?? polaris_commit) !== (suite.baseline?.polaris ?? baseline.polaris_commit))
    return unknown("the baseline ran with another Polaris");
  const merged = extra_merges.map(({ pull_request }) => ` or #${pull_request}`).join("");
  return { isKnown: true, text: `This pull request${merged} is the cause, since the baseline is ${branch} itself.` };
}

/** Each sentence once. It names its rows unless all of them have it. */
export function byRows(rows: readonly { readonly id: string; readonly sentences: readonly string[] }[]): string[] {
  return [...new Set(rows.flatMap(({ sentences }) => sentences))].map((sentence) => {
    const ids = rows.filter(({ sentences }) => sentences.includes(sentence)).map(({ id }) => id);
    return ids.length === rows.length ? sentence : `${ids.join(", ")}: ${sentence}`;
  });
}

function firstLine(rows: readonly JudgedRow[], manifest: Manifest, { mergesAhead, tested }: Background): string {
  const those = gravest(rows);
  const [first] = those;
  if (!first) return "";
  const { result, reasons } = judge(first.evidence, code);
  const where = those.length < rows.length ? ` on ${those.map(({ row }) => plain(rowId(row))).join(" and ")}` : "";
  const head = `${signs[result]} ${capitalized(result)}${where}:`;
  if (result === "not run") return `**${head}** ${plain(first.evidence.notRun ?? "").replace(/\.$/, "")}.`;
  const isAlike = those.every(({ verdict }) => verdict.headline === first.verdict.headline);
  const example = isAlike ? "" : ` (${plain(rowId(first.row))})`;
  const cause = causeOf(first, tested ?? manifest, mergesAhead, code);
  return `**${head} ${reasons.map(({ long }) => long).join("; ")}${example}.**${cause ? ` ${cause.text}` : ""}`;
}

export function opening(rows: readonly JudgedRow[], manifest: Manifest, background: Background): string {
  const tested = rows.filter(({ verdict }) => verdict.result !== "not run");
  const own = tested.map(({ row, evidence }) => ({
    id: plain(rowId(row)),
    sentences: cautionsOf(evidence, code, plain),
  }));
  const untested = rows
    .filter((each) => !tested.includes(each))
    .flatMap(({ row, evidence }) => cautionsOf(evidence, code, plain).map((text) => `${plain(rowId(row))}: ${text}`));
  const cautions = [...(tested.length > 0 ? background.cautions : []), ...byRows(own), ...untested];
  return blocks(firstLine(rows, manifest, background), ...cautions.map((sentence) => `⚠️ ${sentence}`));
}
