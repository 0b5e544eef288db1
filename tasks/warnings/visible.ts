// Takes off a log's line what a terminal, a CI service or a web page has added to it.

// biome-ignore lint/suspicious/noControlCharactersInRegex: colours, and hyperlinks with either terminator
const ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)/g;
const ODD_SPACE = /[\xa0\u2000-\u200a\u202f\u205f\u3000]/g;
const INVISIBLE = /[\xad\u200b\u200e\u200f\u2060\ufeff]/g;

const DATE = String.raw`\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T _-]|(?:[A-Z][a-z]{2},? {1,2}){1,2}\d\d? (?:\d{4} )?`;
const ZONE = String.raw`(?: [AP]M)?(?:Z| ?[+-]\d\d:?\d\d| (?:UTC|GMT|[A-Z]{1,2}[SD]T))?`;
const TIME = String.raw`(?:${DATE})?\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?${ZONE}`;
const STAMPS = [
  // `gh run view --log` puts the job and the step before the time, and GitLab puts the stream after it.
  String.raw`(?:[^\t]{1,200}\t[^\t]{1,200}\t)?${TIME}(?: \d\d[OE]| \||:)?`,
  String.raw`[[(]${TIME}(?: \d{4})?[\])]:?`,
  // Seconds since the start: bare or in brackets, and after the step's number in Docker's BuildKit.
  String.raw`\[ {0,8}\d{1,10}\.\d{1,9}s?\]|(?:#\d{1,4} )?\d{1,10}\.\d{1,9}s?`,
];
/** A time and the gap after it. Further spaces are the line's own indentation. */
const TIMESTAMP = new RegExp(String.raw`^(?:${STAMPS.join("|")})(?: {2}(?=\S)|[ \t]|$)`);
/** What GitHub Actions and Azure put before a line that a problem matcher has recognised. */
const ANNOTATION = /^##\[(?:warning|error)\]/;

export const withPlainSpaces = (text: string): string => text.replace(INVISIBLE, "").replace(ODD_SPACE, " ");

/** The line as the tool wrote it, without trailing space. */
export function visible(line: string): string {
  const text = withPlainSpaces(line.includes("\x1b") ? line.replace(ESCAPE, "") : line).trimEnd();
  return text.replace(TIMESTAMP, "").replace(ANNOTATION, "");
}
