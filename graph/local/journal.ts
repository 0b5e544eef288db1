import { appendFileSync } from "node:fs";
import { creating, readIfThere, writeAtomically } from "../disk.ts";
import { parseStored } from "../json.ts";
import type { Outcome } from "../outcome.ts";

/** What this computer last saw of a target. It only explains and estimates: no decision to skip work rests on it. */
export interface Entry {
  readonly format: 1;
  readonly target: string;
  /** Of its latest result. */
  readonly key?: string | undefined;
  readonly seconds?: number | undefined;
  /** Of its latest attempt, whatever came of it. */
  readonly tried?: string | undefined;
  readonly failure?: string | undefined;
  readonly host?: string | undefined;
  readonly log?: string | undefined;
}

/** A line is appended per change and the last one counts, so commands that run at once do not lose each other's. */
export class Journal {
  #entries: Map<string, Entry> | undefined;
  #lines = 0;
  #unsaved = "";

  constructor(private readonly path: string) {}

  get entries(): ReadonlyMap<string, Entry> {
    if (!this.#entries) {
      const lines = readIfThere(this.path)?.split("\n") ?? [];
      const entries = lines.flatMap((line) => (line && parseStored<Entry>(line, 1)) || []);
      this.#entries = new Map(entries.map((entry) => [entry.target, entry]));
      this.#lines = lines.length;
    }
    return this.#entries;
  }

  /** Takes in how a target ended, if this command worked on it or found a result that is new to this computer. */
  note({ target, state, key, host, log, seconds, record, attached, reason }: Outcome): void {
    const hasWorked = seconds !== undefined || state === "restored";
    if (!key || !(hasWorked || (host && record && this.entries.get(target)?.key !== key))) return;
    const before = this.entries.get(target);
    const entry: Entry = {
      format: 1,
      target,
      key: record ? key : before?.key,
      seconds: state === "built" && !attached ? seconds : before?.seconds,
      tried: key,
      failure: state === "failed" ? reason : undefined,
      host,
      log,
    };
    this.#entries?.set(target, entry);
    this.#unsaved += `${JSON.stringify(entry)}\n`;
  }

  save(): void {
    if (this.#unsaved === "") return;
    if (this.#lines > 1000 + 3 * this.entries.size) {
      writeAtomically(this.path, [...this.entries.values()].map((entry) => `${JSON.stringify(entry)}\n`).join(""));
      this.#lines = this.entries.size;
    } else creating(this.path, () => appendFileSync(this.path, this.#unsaved));
    this.#unsaved = "";
  }
}
