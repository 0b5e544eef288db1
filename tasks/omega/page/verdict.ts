// Shows on the page the verdicts that the reports recorded. It judges nothing itself.

import * as Arr from "effect/Array";
import * as Schema from "effect/Schema";
import type { Block, Phrase, Section, Styled, Tone } from "../../page-blocks.ts";
import type { Manifest } from "../pins/manifest.ts";
import { type Pull, pullFlag, pullTitle, short } from "../pins/names.ts";
import { Report as Judged, type RowVerdict } from "../report/comment-file.ts";
import { comparedIn } from "../report/marker.ts";
import { byRows, gravest } from "../report/opening.ts";
import { firstLine } from "../report/summary.ts";
import { type Report, reportOn } from "../status/local-work.ts";

const tones: Readonly<Record<RowVerdict["result"], Tone>> = {
  pass: "good",
  fail: "bad",
  inconclusive: "doubtful",
  "not run": "neutral",
};

/** The sentence that ends `make`. */
export function headlineOf(pull: Pull, [report]: readonly Report[], verdicts: readonly RowVerdict[]): Styled {
  if (!report || verdicts.length === 0) return { text: `${pullTitle(pull)}: no verdict yet.`, tone: "neutral" };
  const [worst] = gravest(verdicts.filter(({ result }) => result !== "not run").map((verdict) => ({ verdict })));
  return { text: firstLine(report, verdicts), tone: tones[worst?.verdict.result ?? "not run"] };
}

interface Findings {
  readonly pull: Pull;
  readonly manifest: Manifest | undefined;
  /** All supported rows. */
  readonly rows: readonly string[];
  readonly reports: readonly Report[];
  /** Those of the reports that still stand. */
  readonly verdicts: readonly RowVerdict[];
}

function cellsOf({ row, result, reason, ctests, tasks, coupled, newWarnings }: RowVerdict): Phrase[] {
  const share = (of: RowVerdict["ctests"]) => (of ? `${of.passed} of ${of.total}` : "–");
  const verdict = { text: result, tone: tones[result] };
  if (result === "not run") return [row, verdict, reason];
  return [row, { ...verdict, note: reason }, share(ctests), tasks ?? "–", share(coupled), `${newWarnings ?? "–"}`];
}

const outdated = {
  current: "an older version wrote its report",
  stale: "its report is of other commits",
  overtaken: "it has run again since its report",
};

export function verdictSection({ pull, manifest, rows, reports, verdicts }: Findings): Section {
  const left = rows.filter((row) => !verdicts.some((verdict) => verdict.row === row));
  const lapsed = left.flatMap((row) => {
    const standing = reportOn(row, reports)?.standing;
    return standing ? [[row, { text: "no verdict", tone: "neutral" }, outdated[standing]] satisfies Phrase[]] : [];
  });
  const untested = left.filter((row) => !reportOn(row, reports));
  const tested = verdicts.filter(({ result }) => result !== "not run");
  const shared = (of: (verdict: RowVerdict) => readonly string[]) =>
    byRows(tested.map((verdict) => ({ id: verdict.row, sentences: of(verdict) })));
  const cautions = reports.flatMap((report) =>
    report.standing === "current" && Schema.is(Judged)(report) ? report.cautions : [],
  );
  const items = [
    ...(untested.length > 0 ? [`Not tested from here: ${untested.join(", ")}.`] : []),
    ...shared(({ cause }) => (cause ? [cause.text] : [])),
    ...Arr.dedupe(cautions),
    ...shared((verdict) => verdict.cautions),
    ...shared(({ warnings }) => warnings.map((warning) => `New warning: ${warning}`)),
  ];
  const commits = manifest
    ? `The head ${short(manifest.pr_head)}, merged into ${manifest.base_branch} (${short(manifest.base_head)}) as ${short(comparedIn(manifest).test)}, against the baseline ${short(comparedIn(manifest).baseline)}. `
    : "";
  const cells = [...verdicts.map(cellsOf), ...lapsed];
  const table: Block = {
    type: "table",
    head: ["Row", "Result", "CTests", "Tasks", "Coupled", "New warnings"],
    rows: cells,
  };
  const note = `${commits}To see whether the head has moved since, and what others have posted: omega-pipeline status ${pullFlag(pull)}`;
  return {
    title: "Verdict",
    blocks: [...(cells.length > 0 ? [table] : []), { type: "list", items }, { type: "text", text: { text: "", note } }],
  };
}
