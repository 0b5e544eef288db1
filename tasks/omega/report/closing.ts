// The end of a comment (notes and signature), and fitting a comment into GitHub's limit.

import * as Effect from "effect/Effect";
import { Failed, type Host, type Stop } from "../../../graph/index.ts";
import { commentLimit } from "../../github/comments.ts";
import { blocks, paragraphs, plain } from "../../text/markdown.ts";

export interface Closing {
  readonly requester: string;
  /** The requester's notes, from the manifest. */
  readonly notes: string | null;
  /** The tester's notes, as Markdown. */
  readonly reportNotes: string | null;
  readonly agent: string | null;
}

/** The text of a file of notes. Fails for one that would fill the comment with NULs. */
export const readNotes = (host: Host, file: string): Effect.Effect<string | null, Stop> =>
  Effect.filterOrFail(
    host.read(file),
    (text) => !text?.includes("\0"),
    () => new Failed({ reason: `${file} is binary or UTF-16. Save the notes as UTF-8`, needsUser: true }),
  );

/** The tester's Markdown keeps its form, but cannot hide what follows it or pose as a marker. */
const contained = (markdown: string): string => {
  const text = markdown.trim().replace(/\r\n?/g, "\n").replaceAll("<!--", "&lt;!--");
  const fences = text.match(/^ {0,3}(```+|~~~+)/gm) ?? [];
  return fences.length % 2 === 1 ? `${text}\n${fences.at(-1)}` : text;
};

/** A comment's Notes section and, for an agent, the signature that Polaris prescribes word for word. */
export function closing({ requester, notes, reportNotes, agent }: Closing): string {
  const said = blocks(
    notes?.trim() && `From the requester: ${paragraphs(notes)}`,
    reportNotes && contained(reportNotes),
  );
  return blocks(
    said && `### Notes\n\n${said}`,
    agent &&
      `---\n\n*Posted by ${plain(agent)} on @${plain(requester)}'s behalf. The testing, analysis and wording above are AI-authored; please check them accordingly.*`,
  );
}

/** The first of some ever shorter forms of a comment that GitHub will take. Throws a failure if none is short enough. */
export function firstThatFits(forms: Iterable<string>): string {
  for (const form of forms) if (form.length <= commentLimit) return form;
  throw new Failed({
    reason: `The comment cannot be cut to GitHub's ${commentLimit} characters. Shorten the notes or the reason.`,
  });
}
