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

/** A line is appended per change and the last one counts, so commands that run at once do not lose each other's. */
export class Journal {
  readonly #path: string;
  #entries: Map<string, JournalEntry> | undefined;
  #byName: Map<string, Set<string>> | undefined;
  #lines = 0;
  #unsaved = "";

  constructor(state: string) {
    this.#path = `${state}/journal`;
  }

  get entries(): ReadonlyMap<string, JournalEntry> {
    if (!this.#entries) {
      const lines = readIfThere(this.#path)?.split("\n") ?? [];
      const entries = lines.flatMap((line) => (line && parseStored<JournalEntry>(line, 1)) || []);
      this.#entries = new Map(entries.map((entry) => [entry.target, entry]));
      this.#lines = lines.length;
    }
    return this.#entries;
  }

  /** Whether no earlier command has worked on anything. */
  get wasEmpty(): boolean {
    return this.entries.size === 0 || this.#lines === 0;
  }

  /** The instances of a target that earlier commands worked on. */
  instancesOf(name: string): ReadonlySet<string> {
    if (!this.#byName) {
      this.#byName = new Map();
      for (const label of this.entries.keys()) memo(this.#byName, splitSelector(label)[0], () => new Set()).add(label);
    }
    return this.#byName.get(name) ?? new Set();
  }

  update(target: string, change: Partial<JournalEntry>): void {
    const entry: JournalEntry = { format: 1, target, ...this.entries.get(target), ...change };
    this.#entries?.set(target, entry);
    this.#unsaved += lineOf(entry);
  }

  /** Writes the changes so far, which must be done before work begins that a kill could leave unaccounted for. */
  flush(): void {
    if (this.#unsaved !== "") creating(this.#path, () => appendFileSync(this.#path, this.#unsaved));
    this.#unsaved = "";
  }

  /** The entries as a journal's text. */
  get text(): string {
    return [...this.entries.values()].map(lineOf).join("");
  }

  close(): void {
    if (this.#unsaved === "") return;
    this.flush();
    if (this.#lines <= 1000 + 3 * this.entries.size) return;
    // Other commands may have added lines since this one read them.
    this.#entries = undefined;
    writeAtomically(this.#path, this.text);
  }
}
