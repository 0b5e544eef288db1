// Formats the table of rows that `status` shows for a pull request.
import { describeStatus, isDone, lastSeenNote, type TargetStatus } from "../../target-status.ts";
import { singleSpaced } from "../../text/markdown.ts";
import { table } from "../../text/plain.ts";
import type { PostedVerdict } from "../comments/posted-verdicts.ts";
import { type MarkerRow, verdictOf } from "../report/marker.ts";

/** A row or `lint`, as `status --json` gives it. */
export interface RowStatus {
  readonly row: string;
  readonly report: ({ readonly path: string } & Pick<MarkerRow, "status" | "result">) | null;
  readonly targets: readonly TargetStatus[];
  /** The comment that counts. */
  readonly posted: PostedVerdict | null;
  readonly others: readonly PostedVerdict[];
  /** For `lint`: the job that passed in Omega's CI. */
  readonly ci?: string | null;
}

/** A row's "Here" cell: its report, else the work that is running or has failed, else how many targets are built. */
function linesHere({ report, targets }: RowStatus): string[] {
  if (report) return [`report: ${verdictOf(report)}`];
  const notable = targets.filter(({ live, state }) => live || state === "failed");
  if (notable.length > 0) return notable.map((each) => `${each.target.split(":")[0]} ${describeStatus(each)}`);
  const own = targets.filter(({ state }) => state !== "skipped");
  if (targets.length > 0 && own.length === 0) return ["not tested from here"];
  const done = own.filter(isDone);
  if (done.length === 0) return ["not begun"];
  const ended = own.filter((each) => each.job && !isDone(each)).length;
  const toRead = ended > 0 ? `, ${ended} more to be judged` : "";
  return [`${done.length} of ${own.length} targets built${toRead}${lastSeenNote(done.find(({ asOf }) => asOf) ?? {})}`];
}

function describeShown(shown: PostedVerdict): string {
  const { reason, author, stale, new_warnings, no_baseline } = shown;
  const notes = [
    `${verdictOf(shown)}${reason ? `: ${reason.slice(0, 200)}` : ""}`,
    new_warnings && `${new_warnings} new warning${new_warnings === 1 ? "" : "s"}`,
    no_baseline && "without a baseline",
    `by @${author}`,
    stale && "stale",
  ];
  return singleSpaced(notes.filter(Boolean).join(", "));
}

function linesThere({ ci, posted, others }: RowStatus, isKnown: boolean): string[] {
  const lines = ci ? ["pass, in Omega's CI"] : [];
  if (posted) lines.push(describeShown(posted), ...others.map((other) => `also: ${describeShown(other)}`));
  if (lines.length > 0) return lines;
  return [isKnown ? "nothing" : "unknown"];
}

/** `isKnown` is false if the pull request could not be read. */
export function rowsTable(rows: readonly RowStatus[], isKnown: boolean): string {
  const lines = rows.flatMap((each) => {
    const [here, there] = [linesHere(each), linesThere(each, isKnown)];
    const height = Math.max(here.length, there.length);
    return Array.from({ length: height }, (_, at) => [at === 0 ? each.row : "", here[at] ?? "", there[at] ?? ""]);
  });
  return table([["Row", "Here", "On the pull request"], ...lines]);
}
