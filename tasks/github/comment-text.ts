// Writes the comment of `github.comment`, and recognises one that says the same.
import { sha256, type Wanted } from "../../graph/index.ts";
import { blocks, code, fenced, paragraphs, plain } from "../text/markdown.ts";
import { commentLimit, type FindSame, standingComment } from "./comments.ts";

export interface Content {
  /** The label of the target that posts it. */
  readonly target: string;
  readonly commit: string;
  readonly title: string;
  readonly text?: string | undefined;
  readonly markdown?: string | undefined;
  readonly wants: readonly Pick<Wanted, "target" | "state" | "cause" | "reason" | "detail">[];
}

const words = { built: "passed", failed: "**failed**", blocked: "**not run**", skipped: "**skipped**" };

/** Keeps `@name` from notifying anyone. */
const unmentioned = (markdown: string): string => markdown.replaceAll("@", "@&#8203;");

function verdictOf(wants: Content["wants"]): string {
  const count = (state: Wanted["state"]) => wants.filter((wanted) => wanted.state === state).length;
  const verdict = count("failed") > 0 ? "FAIL" : count("built") === wants.length ? "PASS" : "INCOMPLETE";
  return wants.length === 0 ? "" : `: ${verdict}, ${count("built")} of ${wants.length} passed`;
}

/**
 * The comment opens with a summary, which any computer writes alike. The reasons follow, and may differ in a path or a
 * timing, so only the summary is compared. It is compared whole, since anyone can copy a marker.
 */
export function writeComment({ target, commit, title, text, markdown, wants }: Content): {
  body: string;
  findSame: FindSame;
} {
  const rows = wants.map((each) => `| ${unmentioned(plain(each.target))} | ${words[each.state]} |`);
  const shown = blocks(
    `### ${unmentioned(plain(title))}${verdictOf(wants)}`,
    `Commit ${commit}`,
    rows.length > 0 && ["| Target | Result |", "| --- | --- |", ...rows].join("\n"),
    text && unmentioned(paragraphs(text)),
    markdown?.replace(/\r\n?/g, "\n").trim(),
  );
  const topic = `<!-- omega-pipeline ${sha256(`${target}\n${title}`).slice(0, 12)} `;
  const summary = `${topic}${sha256(shown).slice(0, 12)} -->\n${shown}`;
  let body = summary;
  for (const { target, state, cause, reason, detail } of wants.filter(({ state }) => state !== "built")) {
    const heading = `${code(target)}${state === "blocked" && cause ? `, because of ${code(cause)}` : ""}:`;
    const longer = blocks(body, heading, fenced(`${reason ?? state}\n${detail ?? ""}`.trim().slice(0, 4000)));
    if (longer.length <= commentLimit) body = longer;
  }
  const isSame = (other: string) => other.replaceAll("\r\n", "\n").startsWith(summary);
  return { body, findSame: (comments) => standingComment(comments, isSame, (other) => other.startsWith(topic)) };
}
