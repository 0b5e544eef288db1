// Formats the table of rows that `status` shows for a pull request.
import { oneLine, table } from "../../text/plain.ts";
import type { PostedVerdict } from "../comments/posted-verdicts.ts";
import { doubtAbout, type RowStatus, verdictIn } from "./row-status.ts";

function describeComment(posted: PostedVerdict): string {
  const doubt = doubtAbout(posted);
  if (posted.stale) return `stale (was ${verdictIn(posted)}), by @${posted.author}`;
  return `${verdictIn(posted)}, by @${posted.author}${doubt ? ` (not counted: ${doubt})` : ""}`;
}

function linesPosted({ result, shown, posted, others, ci }: RowStatus): string[] {
  const also = others.map((other) => `also: ${describeComment(other)}`);
  if (ci) return ["yes"];
  if (posted) return [shown && !doubtAbout(posted) ? `yes, by @${posted.author}` : describeComment(posted), ...also];
  return [shown ? "yes" : result === "untested" || result === "stale" ? "" : "no"];
}

/** `isKnown` is false if the pull request could not be read. */
export function rowsTable(rows: readonly RowStatus[], isKnown: boolean): string {
  const lines = rows.flatMap((each) => {
    const { row, result, was } = each;
    const columns = [
      [row],
      [was ? `stale (was ${was})` : result === "fail" ? "FAIL" : result],
      each.why.split("\n").map((line) => oneLine(line).slice(0, 200)),
      isKnown ? linesPosted(each) : ["unknown"],
    ];
    const height = Math.max(...columns.map(({ length }) => length));
    return Array.from({ length: height }, (_, at) => columns.map((cells) => cells[at] ?? ""));
  });
  return table([["Row", "Result", "Why", "Posted"], ...lines]);
}
