// Cuts a log's bytes into lines quickly, skipping those that cannot matter.

/** A longer line is cut to this many bytes. */
export const LONGEST_LINE = 1 << 20;

const NEWLINE = 10;
// biome-ignore lint/suspicious/noControlCharactersInRegex: colours, and hyperlinks with either terminator
const ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)/g;

export interface LineReader {
  /** A global pattern of ASCII. Lines in which it does not begin are skipped while `attentive` is false. */
  readonly cue: RegExp;
  readonly attentive: boolean;
  read(line: string): void;
}

/** Cuts a stream of bytes into lines as a terminal would show them, decoding only those that the reader wants. */
export class LineScanner {
  private readonly partial = Buffer.allocUnsafe(LONGEST_LINE);
  private filled = 0;

  constructor(private readonly reader: LineReader) {}

  push(chunk: Uint8Array): void {
    for (let at = 0; at < chunk.length; at += LONGEST_LINE) {
      const bytes = Buffer.from(chunk.buffer, chunk.byteOffset + at, Math.min(LONGEST_LINE, chunk.length - at));
      const first = bytes.indexOf(NEWLINE);
      const rest = bytes.lastIndexOf(NEWLINE) + 1;
      if (first >= 0) {
        this.filled += bytes.copy(this.partial, this.filled, 0, first);
        this.endLine();
        this.scan(bytes.subarray(first + 1, rest));
      }
      this.filled += bytes.copy(this.partial, this.filled, rest);
    }
  }

  /** Hands over the line so far, which at the end of a stream may lack its newline. */
  endLine(): void {
    this.scan(Buffer.concat([this.partial.subarray(0, this.filled), Buffer.of(NEWLINE)]));
    this.filled = 0;
  }

  private scan(lines: Buffer): void {
    const { reader } = this;
    // A plain copy with one character per byte, so that a pattern can search it and offsets stay the same.
    const raw = lines.toString("latin1");
    for (let start = 0; start < raw.length; ) {
      if (!reader.attentive) {
        reader.cue.lastIndex = start;
        const cue = reader.cue.exec(raw);
        if (!cue) return;
        start = raw.lastIndexOf("\n", cue.index) + 1;
      }
      const end = raw.indexOf("\n", start);
      reader.read(visible(lines.toString("utf8", start, end)));
      start = end + 1;
    }
  }
}

function visible(line: string): string {
  let text = (line.includes("\x1b") ? line.replace(ESCAPE, "") : line).trimEnd();
  if (text.includes("\r")) text = text.slice(text.lastIndexOf("\r") + 1);
  return text.startsWith("\ufeff") ? text.slice(1) : text;
}
