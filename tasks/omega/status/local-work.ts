// Finds the reports and the work that this computer has for a pull request.

import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Hosts, lastSeenIn, movedOn, openHost } from "../../../graph/index.ts";
import type { StatusCall } from "../../family.ts";
import { isDone, type StatusView, type TargetStatus } from "../../target-status.ts";
import { staleness } from "../comments/staleness.ts";
import type { Manifest } from "../pins/manifest.ts";
import { testedFor } from "../plan/tested.ts";
import { variantIn } from "../plan/variant.ts";
import { parseResults, resultsFile, tasksDone } from "../polaris/suite-files.ts";
import { AnyWritten, Report as Judged, type RowVerdict } from "../report/comment-file.ts";
import { earlierEvidence } from "../report/gather.ts";
import { markerRowOf } from "../report/marker.ts";
import { verdictOf } from "../report/verdict.ts";
import type { LocalVerdict } from "./row-status.ts";

export type Report = typeof AnyWritten.Type &
  Pick<LocalVerdict, "standing"> & {
    readonly target: string;
    /** Empty for lint, and for a report that an older version wrote. */
    readonly verdicts: readonly RowVerdict[];
    /** `make` would not write it again. */
    readonly isUpToDate: boolean;
  };

/** Whether a report looks out of date only because it was signed with `--agent`, which is not remembered. */
export function isOnlySigned({ outcomes, before }: StatusView, target: string): boolean {
  const [outcome, last] = [outcomes.get(target), before[target]?.value];
  return outcome?.state === "pending" && !outcome.cause && Schema.is(AnyWritten)(last) && last.agent !== null;
}

const labelsIn = ({ outcomes, before }: StatusView): string[] => [
  ...new Set([...outcomes.keys(), ...Object.keys(before)]),
];

/**
 * The value of a report that is up to date. The last one printed also counts while its rows are unchanged, in three
 * cases: it was signed with `--agent`, it tells of a host's failure that `make` would retry, or its host is out of reach.
 */
function standingValue(view: StatusView, target: string): unknown {
  const { outcomes, before, targetStatus } = view;
  const [now, outcome, last] = [targetStatus(target), outcomes.get(target), before[target]];
  const isBuilt = now !== undefined && isDone(now);
  if (isBuilt && !now.asOf) return now.value;
  const mayStand = isBuilt || isOnlySigned(view, target) || (outcome?.cause?.failedBefore && outcome.cause.host);
  return mayStand && last && !movedOn(last, before) ? last.value : undefined;
}

/** The latest report of each site, and of lint. One that is only to be written again, as for new notes, still stands. */
export const reportsIn = (view: StatusView, head: string | undefined, manifest: Manifest | undefined): Report[] =>
  labelsIn(view)
    .filter((label) => /^(report:|lint$)/.test(label))
    .flatMap((target) => {
      const [now, last] = [view.targetStatus(target), view.before[target]];
      const isBuilt = now !== undefined && isDone(now) && !now.asOf;
      const value = isBuilt ? now.value : last?.value;
      if (!Schema.is(AnyWritten)(value)) return [];
      const isStale = staleness(value.marker, head ?? manifest?.pr_head ?? value.marker.pr_head, manifest);
      const isOvertaken = !isBuilt && last && movedOn(last, view.before);
      const isUpToDate = standingValue(view, target) !== undefined;
      const verdicts = Schema.is(Judged)(value) ? value.verdicts : [];
      return [
        { ...value, target, verdicts, isUpToDate, standing: isStale ? "stale" : isOvertaken ? "overtaken" : "current" },
      ];
    });

export function reportOn(row: string, reports: readonly Report[]): LocalVerdict | undefined {
  for (const { path, marker, verdicts, standing } of reports) {
    const judged = verdicts.find((each) => each.row === row);
    // The marker of extra testing has no rows.
    const marked = marker.rows.find((each) => each.row === row) ?? (judged && markerRowOf(judged));
    if (marked) return { ...marked, path, standing, why: judged?.reason ?? null };
  }
  return undefined;
}

/** Why a row fails, if this computer has seen it fail at the manifest's commits, whether or not a report says so. */
export function failureOf(id: string, { before }: StatusView, manifest: Manifest): string | undefined {
  const [machine = "", compiler = ""] = id.split("/");
  const row = { machine, compiler, mpi: "", template: null };
  const tested = testedFor(manifest, before.tested?.value);
  const { result, reason } = verdictOf(earlierEvidence(row, "", tested, lastSeenIn(before)));
  return result === "fail" ? reason : undefined;
}

/** The tasks done out of all, for each suite that is going on. */
export const progressOf = (
  { pipeline, params }: StatusCall,
  { outcomes }: StatusView,
): Effect.Effect<ReadonlyMap<string, string>, never, Hosts> =>
  Effect.forEach(
    [...outcomes.values()].filter(({ job, detached }) => job && detached),
    ({ target, host = "", dir = "" }) =>
      Effect.flatMap(Hosts, (hosts) => openHost(hosts, pipeline, host)).pipe(
        Effect.flatMap((opened) => opened.read(`${dir}/${resultsFile(variantIn(params.values).suite)}`)),
        Effect.map(parseResults),
        Effect.map((done) => (done ? [[target, tasksDone(done)] as const] : [])),
        Effect.orElseSucceed(() => []),
      ),
    { concurrency: "unbounded" },
  ).pipe(Effect.map((found) => new Map(found.flat())));

export const workOn = (row: string, view: StatusView, progress: ReadonlyMap<string, string>): TargetStatus[] =>
  labelsIn(view)
    .filter((label) => label === row || label.endsWith(`:${row}`) || label.includes(`:${row}/`))
    .flatMap((label) => view.targetStatus(label) ?? [])
    .map(({ value: _value, ...rest }) => ({ ...rest, progress: progress.get(rest.target) ?? rest.progress }));
