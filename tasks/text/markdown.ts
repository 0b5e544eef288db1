// Escapes and assembles Markdown for comments on GitHub.
import { oneLine } from "./plain.ts";

/** Breaks up `<!--`. Programs look for markers in a comment's source, so even a code block must not hold one. */
const unmarked = (text: string): string => text.replaceAll("<!--", "<! --");

/** A run of backticks longer than any in the text. */
const ticks = (text: string, least: number): string =>
  "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));

/** One line, spaced as Markdown shows it: no run of blanks, and none at either end. */
export const singleSpaced = (text: string): string => oneLine(text).replace(/\s+/g, " ").trim();

/** For use inside an HTML element, where Markdown's escapes do not work. */
export const html = (text: string): string =>
  singleSpaced(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** One line that shows as this text, in a table cell too. `#574` and addresses still become links. */
export const plain = (text: string): string =>
  html(text)
    .replace(/[\\`*[\]|~$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|^(?:#(?!\d)|[-+=])/gu, "\\$&")
    .replace(/^(\d+)([.)]) /, "$1\\$2 ");

/** Text of several lines that shows as typed. */
export const paragraphs = (text: string): string =>
  text
    .trim()
    .split(/\r\n?|\n/)
    .map(plain)
    .join("\n");

export function code(text: string): string {
  const [mark, gap] = [ticks(text, 1), text.includes("`") ? " " : ""];
  return `${mark}${gap}${unmarked(text.replace(/\p{Cc}/gu, " "))}${gap}${mark}`;
}

export const fenced = (text: string): string => `${ticks(text, 3)}text\n${unmarked(text)}\n${ticks(text, 3)}`;

/** Joins the blocks that are there. */
export const blocks = (...parts: readonly (string | false | null | undefined)[]): string =>
  parts.filter(Boolean).join("\n\n");
