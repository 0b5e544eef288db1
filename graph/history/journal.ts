// What this computer last did for each target: its latest key, how long it took, and which files it left.

import { appendFileSync } from "node:fs";
import type { Contents } from "../model/files.ts";
import { parseStored } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import { splitSelector } from "../model/pipeline.ts";
import type { Span } from "../model/usage.ts";
import { creating, readIfThere, writeAtomically } from "../services/fs.ts";

export interface JournalEntry {
  readonly format: 1;
  readonly target: string;
  /** The key of its latest result. */
  readonly key?: string | undefined;
  /** The same for each of the last sets of parameters, by their digest. */
  readonly keys?: Readonly<Record<string, string>> | undefined;
  readonly seconds?: number | undefined;
  /** The key of its latest attempt, whatever came of it. */
  readonly tried?: string | undefined;
  readonly failure?: string | undefined;
  /** When that failed attempt was at work. */
  readonly spans?: readonly Span[] | undefined;
  readonly host?: string | undefined;
  readonly log?: string | undefined;
  /** The outputs that must go once no instance declares them, and the pipeline file that declared them. */
  readonly writes?:
    | { readonly file: string; readonly isPlain: boolean; readonly patterns: readonly string[] }
    | undefined;
  /** The copies that `fetch` made, and patterns for those that must go once no instance declares them. */
  readonly copies?:
    | { readonly file: string; readonly contents: Contents; readonly transient: readonly string[] }
    | undefined;
  /** By label, the results with temporary outputs that it was last built on. */
  readonly builtOn?: Readonly<Record<string, string>> | undefined;
  /** The files that a failed script left among its outputs, with their signatures. */
  readonly leftovers?: Readonly<Record<string, string>> | undefined;
  /** Programs that its script runs by path and makes itself, so that they are no inputs. */
  readonly generated?: readonly string[] | undefined;
}

const lineOf = (entry: JournalEntry): string => `${JSON.stringify(entry)}\n`;

/** Nearly every line begins so, which spares parsing the lines of targets that a command does not touch. */
const plainLabel = /^\{"format":1,"target":"([^"\\]*)"/;

/** A line is appended per change and the last one counts, so commands that run at once do not lose each other's. */
export class Journal {
  readonly #path: string;
  /** By label: its lines, oldest first, until its entry is asked for. */
  #read: Map<string, string[] | JournalEntry> | undefined;
  #byName: Map<string, string[]> | undefined;
  #lines = 0;
  #unsaved = "";

  constructor(state: string) {
    this.#path = `${state}/journal`;
  }

  get #byLabel(): Map<string, string[] | JournalEntry> {
    if (this.#read) return this.#read;
    const lines = readIfThere(this.#path)?.split("\n") ?? [];
    const byLabel = new Map<string, string[]>();
    for (const line of lines) {
      const label = plainLabel.exec(line)?.[1] ?? (line && parseStored<JournalEntry>(line, 1)?.target);
      if (label && !byLabel.get(label)?.push(line)) byLabel.set(label, [line]);
    }
    this.#lines = lines.length;
    this.#read = byLabel;
    return byLabel;
  }

  get(label: string): JournalEntry | undefined {
    const known = this.#byLabel.get(label);
    if (!Array.isArray(known)) return known;
    let entry: JournalEntry | null = null;
    while (!entry && known.length > 0) entry = parseStored<JournalEntry>(known.pop() as string, 1);
    if (entry) this.#byLabel.set(label, entry);
    return entry ?? undefined;
  }

  get labels(): string[] {
    return [...this.#byLabel.keys()];
  }

  get entries(): JournalEntry[] {
    return this.labels.flatMap((label) => this.get(label) ?? []);
  }

  /** Whether no earlier command has worked on anything. */
  get wasEmpty(): boolean {
    return this.#byLabel.size === 0 || this.#lines === 0;
  }

  /** The instances of a target that earlier commands worked on. */
  instancesOf(name: string): readonly string[] {
    if (!this.#byName) {
      this.#byName = new Map();
      for (const label of this.labels)
        if (label.includes(":")) memo(this.#byName, splitSelector(label)[0], () => []).push(label);
    }
    return [...(this.#byLabel.has(name) ? [name] : []), ...(this.#byName.get(name) ?? [])];
  }

  update(target: string, change: Partial<JournalEntry>): void {
    const entry: JournalEntry = { format: 1, target, ...this.get(target), ...change };
    this.#byLabel.set(target, entry);
    this.#unsaved += lineOf(entry);
  }

  /** Writes the changes so far, which must be done before work begins that a kill could leave unaccounted for. */
  flush(): void {
    if (this.#unsaved !== "") creating(this.#path, () => appendFileSync(this.#path, this.#unsaved));
    this.#unsaved = "";
  }

  /** The entries as a journal's text. */
  get text(): string {
    return this.entries.map(lineOf).join("");
  }

  close(): void {
    if (this.#unsaved === "") return;
    this.flush();
    if (this.#lines <= 1000 + 3 * this.#byLabel.size) return;
    // Other commands may have added lines since this one read them.
    this.#read = undefined;
    writeAtomically(this.#path, this.text);
  }
}
