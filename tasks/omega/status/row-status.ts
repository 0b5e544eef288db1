// Decides how one row stands, from the report here and the comments on the pull request.
import { describeStatus, isDone, lastSeenNote, type TargetStatus } from "../../target-status.ts";
import type { PostedVerdict } from "../comments/posted-verdicts.ts";
import type { LintInCi } from "../comments/pull.ts";
import type { MarkerRow } from "../report/marker.ts";

/** The verdicts, of which the earlier outranks the later. */
const verdicts = ["fail", "inconclusive", "pass", "not run"] as const;
type Verdict = (typeof verdicts)[number];

type Marked = Pick<MarkerRow, "status" | "result" | "new_warnings" | "no_baseline">;

/** A report on this computer. It is `overtaken` if its row's work has run again since. */
export interface LocalVerdict extends Marked {
  readonly path: string;
  readonly why: string | null;
  readonly standing: "current" | "stale" | "overtaken";
}

export interface RowFacts {
  readonly row: string;
  readonly local: LocalVerdict | undefined;
  /** Why it fails, going by what this computer has seen at the present commits. No report need say so yet. */
  readonly failure?: string | undefined;
  readonly comments: readonly PostedVerdict[];
  readonly targets: readonly TargetStatus[];
  /** `--rows` leaves it out. */
  readonly isLeftOut: boolean;
  /** Only for `lint`, and only if GitHub could be read. */
  readonly ci?: LintInCi | undefined;
}

/** A row or `lint`, as `status --json` gives it. */
export interface RowStatus {
  readonly row: string;
  readonly result: Verdict | "stale" | "untested";
  /** The verdict that has gone stale. */
  readonly was?: Verdict;
  readonly why: string;
  /** The pull request shows this result. */
  readonly shown: boolean;
  readonly report: Pick<LocalVerdict, "path" | "status" | "result"> | null;
  readonly targets: readonly TargetStatus[];
  /** The comment that counts, or else the newest. */
  readonly posted: PostedVerdict | null;
  readonly others: readonly PostedVerdict[];
  /** For `lint`: the job that passed in Omega's CI. */
  readonly ci?: string | null;
}

/** The verdict that a marker records. Polaris's utility writes `pass` for a row that had no baseline to agree with. */
export function verdictIn({ status, result, no_baseline }: Marked): Verdict {
  if (result === "fail") return "fail";
  if (status === "not-run") return "not run";
  return result === "pass" && no_baseline === undefined ? "pass" : "inconclusive";
}

const rank = (marked: Marked): number => verdicts.indexOf(verdictIn(marked));

/** Why a comment does not count, if it does not. */
export function doubtAbout(posted: PostedVerdict): string | null {
  if (posted.stale) return "stale";
  if (!posted.trusted) return "neither the requester nor a member";
  return posted.edited && verdictIn(posted) === "pass" ? "edited since" : null;
}

function describe({ new_warnings: count, no_baseline }: Marked, why: string | null): string {
  const warnings = count && `${count} new warning${count === 1 ? "" : "s"}`;
  return [why ?? (no_baseline && "without a baseline"), warnings].filter(Boolean).join(", ");
}

/** The work that is running or has failed, else how far the row has come. */
function describeWork({ targets, isLeftOut, ci }: RowFacts): string {
  const notable = targets.filter(({ live, state }) => live || state === "failed");
  if (notable.length > 0)
    return notable.map((each) => `${each.target.split(":")[0]} ${describeStatus(each)}`).join("\n");
  if (ci) return ci.state === "running" ? "Omega's CI is running" : "Omega's CI has not run";
  if (isLeftOut) return "not in --rows";
  const own = targets.filter(({ state }) => state !== "skipped");
  if (targets.length > 0 && own.length === 0) return "not tested from here";
  const done = own.filter(isDone);
  if (done.length === 0) return "not begun";
  const ended = own.filter((each) => each.job && !isDone(each)).length;
  const toRead = ended > 0 ? `, ${ended} more to be judged` : "";
  return `${done.length} of ${own.length} targets built${toRead}${lastSeenNote(done.find(({ asOf }) => asOf) ?? {})}`;
}

function resultOf(
  facts: RowFacts,
  counted: PostedVerdict | undefined,
): Pick<RowStatus, "result" | "was" | "why" | "shown"> {
  const { local, failure, comments, targets, ci } = facts;
  if (ci?.state === "passed") return { result: "pass", why: "in Omega's CI", shown: true };
  const here = local?.standing === "current" ? local : undefined;
  if (failure && [here, counted].every((marked) => marked?.result !== "fail")) {
    const work = targets.some(({ live }) => live) ? `\n${describeWork(facts)}` : "";
    return { result: "fail", why: `${failure}, not yet in a report${work}`, shown: false };
  }
  if (here && (!counted || rank(here) <= rank(counted))) {
    const shown = counted !== undefined && rank(here) === rank(counted);
    return { result: verdictIn(here), why: describe(here, here.why ?? (shown ? counted.reason : null)), shown };
  }
  if (local?.standing === "overtaken" && (!counted || verdictIn(counted) === "pass")) {
    return { result: "untested", why: `run again since its report; ${describeWork(facts)}`, shown: false };
  }
  if (counted) {
    const result = verdictIn(counted);
    return {
      result,
      why: describe(counted, counted.reason) || (result === "pass" ? "" : `see ${counted.url}`),
      shown: true,
    };
  }
  if (ci?.state === "failed") return { result: "fail", why: "in Omega's CI", shown: true };
  const old = comments.find(({ stale, trusted }) => stale && trusted) ?? local;
  if (!old) return { result: "untested", why: describeWork(facts), shown: false };
  const why = targets.some(({ live }) => live) ? describeWork(facts) : "of other commits";
  return { result: "stale", was: verdictIn(old), why, shown: false };
}

/** Of the results that count, the worst stands, whether it is posted or only here. */
export function rowStatus(facts: RowFacts): RowStatus {
  const { row, local, comments, targets, ci } = facts;
  const [counted] = comments.filter((each) => !doubtAbout(each)).sort((a, b) => rank(a) - rank(b));
  const posted = counted ?? comments.find(({ trusted }) => trusted) ?? comments[0] ?? null;
  return {
    row,
    ...resultOf(facts, counted),
    report: local?.standing === "current" ? { path: local.path, status: local.status, result: local.result } : null,
    targets,
    posted,
    others: comments.filter((each) => each !== posted),
    ...(row === "lint" && { ci: ci?.state === "passed" ? ci.url : null }),
  };
}
