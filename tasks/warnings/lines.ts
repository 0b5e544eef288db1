// Cuts a log's bytes into lines quickly, skipping those that cannot matter.
import { visible } from "./visible.ts";

/** A longer line is cut to this many bytes. */
export const LONGEST_LINE = 1 << 20;

/** Bytes scanned at a time. V8 would take fresh pages from the system for each longer string. */
const PIECE = 1 << 16;

const NEWLINE = 10;
const RETURN = 13;

export interface LineReader {
  /** A global pattern of ASCII. Lines in which it does not begin are skipped while `attentive` is false. */
  readonly cue: RegExp;
  readonly attentive: boolean;
  read(line: string): void;
}

/** Cuts a stream of bytes into lines, which end in LF, CRLF or CR, decoding only those that the reader wants. */
export class LineScanner {
  private readonly partial = Buffer.allocUnsafe(LONGEST_LINE);
  private filled = 0;
  /** The CRs that ended the last chunk, whose meaning depends on whether LF follows. */
  private returns = "";

  constructor(private readonly reader: LineReader) {}

  push(chunk: Uint8Array): void {
    for (let at = 0; at < chunk.length; at += PIECE) {
      const piece = Buffer.from(chunk.buffer, chunk.byteOffset + at, Math.min(PIECE, chunk.length - at));
      const bytes = this.returns || piece.includes(RETURN) ? this.withNewlines(piece) : piece;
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

  /** Any CRs before an LF belong to it. Others end a line each, and one empty line is as good as many. */
  private withNewlines(bytes: Buffer): Buffer {
    const text = this.returns + bytes.toString("latin1");
    this.returns = "";
    const replace = (end: string, at: number): string => {
      if (end.endsWith("\n")) return "\n";
      if (at + end.length < text.length) return end.length === 1 ? "\n" : "\n\n";
      this.returns = end.slice(0, 2);
      return "";
    };
    return Buffer.from(text.replace(/\r+\n?/g, replace), "latin1");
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
      reader.read(visible(decode(lines.subarray(start, end))));
      start = end + 1;
    }
  }
}

/** UTF-8, except that a lone byte A0 is the no-break space of Latin-1 and Windows-1252. */
function decode(line: Buffer): string {
  const text = line.toString();
  if (!text.includes("\ufffd")) return text;
  const spaced = line
    .toString("latin1")
    .replace(
      /([\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})|\xa0/g,
      (_, whole) => whole ?? " ",
    );
  return Buffer.from(spaced, "latin1").toString();
}
