// Finds the warnings in a build log, including those that span several lines.
import { DIRECTORY_CUE, DirectoryTracker } from "./directories.ts";
import { CUE, lonePlace, type Place, usesLonePlace, type Warning, warningIn } from "./forms.ts";
import { type LineReader, LineScanner } from "./lines.ts";

/** How many lines a warning may span, other compilers' output in a parallel build included. */
const REACH = 100;

/** Finds the warnings in a build log, in order, however its bytes are cut into chunks. */
export class WarningParser implements LineReader {
  readonly cue: RegExp = new RegExp(`${CUE.source}|${DIRECTORY_CUE.source}`, "g");
  readonly directories: DirectoryTracker = new DirectoryTracker();

  private readonly scanner = new LineScanner(this);
  private found: Warning[] = [];
  /** Where gfortran has pointed, until its message comes. */
  private above: Place | null = null;
  /** A warning whose message is on the indented lines below it. */
  private open: Warning | null = null;
  private linesLeft = 0;

  /** The warnings that this chunk completes. */
  push(chunk: Uint8Array): Warning[] {
    this.scanner.push(chunk);
    return this.found.splice(0);
  }

  /** The warnings that the end of the log completes. */
  end(): Warning[] {
    this.scanner.endLine();
    this.close();
    return this.found.splice(0);
  }

  get attentive(): boolean {
    return this.above !== null || this.open !== null;
  }

  read(text: string): void {
    if (text === "" || text.startsWith(" ")) this.readIndented(text.trimStart());
    else this.readFlush(text);
    if (this.attentive && --this.linesLeft < 0) {
      this.above = null;
      this.close();
    }
  }

  private readFlush(text: string): void {
    const warning = this.withDir(warningIn(text, this.above));
    if (this.above && usesLonePlace(text)) this.above = null;
    // Only a compiler's message can be parted from its heading by the output of another.
    if (warning || this.open?.paragraph !== undefined) this.close();

    const place = warning ? null : lonePlace(text);
    if (warning?.message) this.found.push(warning);
    else if (warning || place) {
      this.open = warning ?? this.open;
      this.above = place ?? this.above;
      this.linesLeft = REACH;
    } else this.directories.read(text);
  }

  private withDir(warning: Warning | null): Warning | null {
    const dir = warning?.path && warning.paragraph === undefined ? this.directories.startOf(warning.path) : undefined;
    return warning && dir ? { ...warning, dir } : warning;
  }

  private readIndented(text: string): void {
    const { open } = this;
    if (!open) return;
    if (text === "") {
      if (open.message) this.close();
    } else if (open.paragraph === undefined) {
      this.open = { ...open, message: text };
      this.close();
    } else {
      const paragraph = `${open.paragraph} ${text.replace(/\s+/g, " ")}`;
      this.open = { ...open, message: open.message || text, paragraph: open.message ? paragraph : paragraph.slice(1) };
    }
  }

  private close(): void {
    if (this.open) this.found.push(this.open);
    this.open = null;
  }
}
