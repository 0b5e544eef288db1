// Parses INI text as Python's configparser does.
export interface IniEntry {
  /** The key in lower case. */
  readonly key: string;
  readonly value: string;
  readonly line: number;
}

export interface IniSection {
  readonly name: string;
  readonly line: number;
  readonly entries: readonly IniEntry[];
}

export class IniError extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}

/** Python would keep a trailing comment or quotes as part of the value, which whoever typed them did not mean. */
function refuseCommentOrQuotes(value: string, line: number): void {
  if (/(^|\s)[#;]/.test(value)) throw new IniError(line, "a comment cannot follow a value. Give it a line of its own.");
  if (/^["'].*["'],?$/.test(value)) throw new IniError(line, "the quotes would be part of the value. Remove them.");
}

/**
 * Reads INI as Python's configparser does, which no npm parser follows: `=` or `:` separates, comments take a whole
 * line, and a line indented further than its key continues the value.
 * With `verbatim`, a value may hold quotes or a `#`, as is needed for files that the user cannot change.
 */
export function parseIni(text: string, { verbatim = false } = {}): readonly IniSection[] {
  const sections: { name: string; line: number; entries: { key: string; value: string; line: number }[] }[] = [];
  let keyIndent = Number.POSITIVE_INFINITY;
  for (const [index, raw] of text.split(/\r\n|\r|\n/).entries()) {
    const line = index + 1;
    const content = raw.trim();
    if (content === "" || /^[#;]/.test(content)) continue;
    const indent = raw.search(/\S/);
    const entries = sections.at(-1)?.entries;
    const open = entries?.at(-1);
    if (open && indent > keyIndent) {
      if (!verbatim) refuseCommentOrQuotes(content, line);
      open.value = `${open.value}\n${content}`.trim();
      continue;
    }
    const name = /^\[(.+)\]/.exec(content)?.[1]?.trim();
    if (name !== undefined) {
      if (sections.some((section) => section.name === name)) {
        throw new IniError(line, `[${name}] appears twice. Merge the two sections.`);
      }
      sections.push({ name, line, entries: [] });
      continue;
    }
    const separator = content.search(/[=:]/);
    if (separator < 1) throw new IniError(line, `"${content}" is neither a [section] nor "key = value".`);
    const key = content.slice(0, separator).trim().toLowerCase();
    if (!entries) throw new IniError(line, `${key} comes before any section. Put a [section] line above it.`);
    if (entries.some((entry) => entry.key === key)) throw new IniError(line, `${key} is set twice. Remove one.`);
    const value = content.slice(separator + 1).trim();
    if (!verbatim) refuseCommentOrQuotes(value, line);
    entries.push({ key, value, line });
    keyIndent = indent;
  }
  return sections;
}
