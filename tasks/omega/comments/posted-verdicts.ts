// Works out what a pull request's comments say of each row.
import type { Manifest } from "../pins/manifest.ts";
import { type Claim, claimsIn } from "./markers.ts";
import { authorOf, type Comment } from "./pull.ts";
import { staleness } from "./staleness.ts";

/** What a comment on the pull request says of a row. */
export interface PostedVerdict extends Pick<Claim, "status" | "result" | "reason" | "new_warnings" | "no_baseline"> {
  readonly author: string;
  readonly url: string;
  readonly stale: boolean;
}

/**
 * For each row, the comment that counts, and then any later ones by other people. Anyone can write a marker, so the
 * requester's latest counts wherever there is one.
 */
export function postedVerdicts(
  comments: readonly Comment[],
  now: { pr: number; head: string; requester: string | undefined; manifest: Manifest | undefined },
): ReadonlyMap<string, readonly PostedVerdict[]> {
  const isRequester = (author: string) => author.toLowerCase() === now.requester?.toLowerCase();
  const rows = new Map<string, readonly PostedVerdict[]>();
  for (const comment of comments) {
    const author = authorOf(comment);
    for (const claim of claimsIn(comment.body).filter(({ pr }) => pr === now.pr)) {
      const { row, status, result, reason, new_warnings, no_baseline } = claim;
      const stale = staleness(claim, now.head, now.manifest) !== null;
      const shown = { status, result, reason, new_warnings, no_baseline, author, url: comment.html_url, stale };
      const kept = isRequester(author) ? [] : (rows.get(row) ?? []).filter((other) => other.author !== author);
      rows.set(row, kept.toSpliced(kept[0] && isRequester(kept[0].author) ? 1 : 0, 0, shown));
    }
  }
  return rows;
}

/** A report's text with plain line ends and no signature, so that a file can be matched with its comment. */
const comparableText = (text: string): string =>
  text
    .replace(/\r\n?/g, "\n")
    .trim()
    .replace(/\n---\n+\*Posted by [^\n]*\*$/, "")
    .trimEnd();

/** The comment that says the same as a report, unless its author has since said something else about its rows. */
export function commentSaying(report: string, comments: readonly Comment[]): Comment | undefined {
  const essence = comparableText(report);
  const index = comments.findLastIndex(({ body }) => comparableText(body) === essence);
  const same = comments[index];
  if (!same) return undefined;
  const rows = claimsIn(report).map(({ row }) => row);
  const supersedes = (later: Comment) =>
    authorOf(later) === authorOf(same) && claimsIn(later.body).some(({ row }) => rows.includes(row));
  return comments.slice(index + 1).some(supersedes) ? undefined : same;
}
