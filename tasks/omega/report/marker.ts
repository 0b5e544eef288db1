// The hidden marker by which a comment tells programs its verdicts.
import * as Schema from "effect/Schema";
import { type Manifest, Project } from "../pins/manifest.ts";
import type { Verdict } from "./verdict.ts";

export const MarkerRow = Schema.Struct({
  row: Schema.String,
  status: Schema.Literal("complete", "not-run"),
  result: Schema.Literal("pass", "fail", "none"),
  /** Null when the builds were not compared; absent when nothing was built. */
  new_warnings: Schema.optional(Schema.NullOr(Schema.Number)),
  no_baseline: Schema.optional(Schema.String),
});
export type MarkerRow = typeof MarkerRow.Type;

export const verdictOf = ({ status, result }: Pick<MarkerRow, "status" | "result">): string =>
  status === "not-run" ? "not run" : result;

export function markerRowOf(
  { row, result, newWarnings }: Pick<Verdict, "result" | "newWarnings"> & { readonly row: string },
  noBaseline: string | null = null,
): MarkerRow {
  if (result === "not run") return { row, status: "not-run", result: "none" };
  return {
    row,
    status: "complete",
    result: result === "inconclusive" ? "none" : result,
    new_warnings: newWarnings,
    ...(noBaseline !== null && { no_baseline: noBaseline }),
  };
}

/** What a comment tells programs, Polaris's own utility among them. */
export const Marker = Schema.Struct({
  schema: Schema.Literal(2),
  project: Project,
  pr: Schema.Number,
  pr_head: Schema.String,
  test: Schema.String,
  baseline: Schema.String,
  rows: Schema.Array(MarkerRow),
});
export type Marker = typeof Marker.Type;

/** The two commits that are compared: Omega's, or Polaris's for a pull request of its own. */
export const comparedIn = ({
  project,
  test_commit,
  polaris_commit,
  baseline,
}: Manifest): Pick<Marker, "test" | "baseline"> =>
  project
    ? { test: polaris_commit, baseline: baseline.polaris_commit }
    : { test: test_commit, baseline: baseline.commit };

/** The word that opens a marker. A test of Polaris has its own, so that no program takes it for one of Omega. */
export const markerName = ({ project }: Pick<Marker, "project">): string => `${project ?? "omega"}-pr-test`;

export const markerOf = (manifest: Manifest, rows: readonly MarkerRow[]): Marker => ({
  schema: 2,
  ...(manifest.project && { project: manifest.project }),
  pr: manifest.pull_request,
  pr_head: manifest.pr_head,
  ...comparedIn(manifest),
  rows,
});

/** The hidden line, spaced as Python writes JSON. No text in it can end the HTML comment. */
export function markerLine(marker: Marker): string {
  const json = JSON.stringify(marker, null, 1)
    .replace(/,\n */g, ", ")
    .replace(/\n */g, "")
    .replaceAll("<", "\\u003c")
    .replaceAll(">", "\\u003e");
  return `<!-- ${markerName(marker)} ${json} -->`;
}
