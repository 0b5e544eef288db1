// Works out what a pull request's comments say of each row, and which of them can be believed.

import { type Comment, standingComment } from "../../github/comments.ts";
import { authorOf } from "../../github/pull.ts";
import type { Manifest } from "../pins/manifest.ts";
import { type Claim, claimsIn } from "./markers.ts";
import { staleness } from "./staleness.ts";
import { type TestedWith, testedWith } from "./tested-with.ts";

/** What a comment on the pull request says of a row. */
export interface PostedVerdict extends Pick<Claim, "status" | "result" | "reason" | "new_warnings" | "no_baseline"> {
  readonly author: string;
  readonly url: string;
  readonly stale: boolean;
  /** Its author is the requester, or has a role in the repository. Anyone else can write a marker too. */
  readonly trusted: boolean;
  /** It was changed after it was posted, and is not the text of a report here. */
  readonly edited: boolean;
  readonly tested: TestedWith;
}

interface Present extends Pick<Manifest, "project"> {
  readonly pr: number;
  readonly head: string;
  readonly base: string;
  readonly requester: string | undefined;
  readonly manifest: Manifest | undefined;
  /** The texts of the reports on this computer. */
  readonly reports: readonly string[];
}

const roles = ["OWNER", "MEMBER", "COLLABORATOR"];

/**
 * For each row, each author's latest word on the present commits, or else on any; the newest comes first. A failure is
 * not withdrawn by a later comment that has no result.
 */
export function postedVerdicts(
  comments: readonly Comment[],
  now: Present,
): ReadonlyMap<string, readonly PostedVerdict[]> {
  const own = new Set(now.reports.map(comparableText));
  const rows = new Map<string, readonly PostedVerdict[]>();
  for (const comment of comments) {
    const { body, html_url: url, author_association, created_at, updated_at } = comment;
    const author = authorOf(comment);
    const trusted = author.toLowerCase() === now.requester?.toLowerCase() || roles.includes(author_association ?? "");
    const edited = created_at !== updated_at && !own.has(comparableText(body));
    const tested = testedWith(body);
    const isRetargeted = tested.base !== null && tested.base.branch !== now.base;
    const claims = claimsIn(body, now).filter(({ pr }) => pr === now.pr);
    // The first line of a comment on several rows need not be true of each.
    const headline =
      (claims.length === 1 && /^\*\*[^:\n]*: (.+?)\.?\*\*/m.exec(body)?.[1]?.replace(/[`\\]/g, "")) || null;
    for (const claim of claims) {
      const { row, status, result, new_warnings, no_baseline } = claim;
      const reason = claim.reason ?? headline;
      const stale = isRetargeted || staleness(claim, now.head, now.manifest) !== null;
      const earlier = rows.get(row) ?? [];
      const standing = earlier.find((other) => other.author === author && !other.stale);
      if (standing && (stale || (standing.result === "fail" && result === "none"))) continue;
      const shown = { status, result, reason, new_warnings, no_baseline, author, url, stale, trusted, edited, tested };
      rows.set(row, [shown, ...earlier.filter((other) => other.author !== author)]);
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
export function commentSaying(
  report: string,
  comments: readonly Comment[],
  of: Pick<Manifest, "project"> = {},
): Comment | undefined {
  const essence = comparableText(report);
  const rows = claimsIn(report, of).map(({ row }) => row);
  return standingComment(
    comments,
    (body) => comparableText(body) === essence,
    (body) => claimsIn(body, of).some(({ row }) => rows.includes(row)),
  );
}
