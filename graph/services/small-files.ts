// A directory of small files that are appended to one file, `journal`, since creating each costs more than a short
// script takes to run. A line holds a file's name, its time and its text, and the last line with a name counts.
//
// A file of its own in the directory always comes first. So only one command at a time needs to append, and all others
// write such files. A journal that has grown large is written out as files, and begins again.

import { appendFileSync, closeSync, existsSync, openSync, readSync, rmSync, statSync, utimesSync } from "node:fs";
import { unsettledFor } from "../model/files.ts";
import { memo } from "../model/memo.ts";
import { creating, ifThere, readIfThere, writeAtomically } from "./fs.ts";

/** Bytes past which a journal takes no more, so that it stays quick to read. */
const fullAt = 12 << 20;

const format = "1";

/** The tab at its end shows that a line is whole, and the newline before it ends one that a kill cut short. */
const lineOf = (name: string, text: string): string => `\n${format}\t${name}\t${Date.now()}\t${text}\t`;

const unread = { bytes: 0, head: "", seen: "" };

/** A point in the directory's history: its change time, which every file of its own moves, and the journal's size. */
export type Moment = readonly [changed: number, bytes: number];

export class SmallFiles {
  readonly #path: string;
  readonly #lines = new Map<string, { readonly time: string; readonly text: string }>();
  /** How far the journal has been read, how it then began, and its size and time then. */
  #read = unread;
  /** This command holds the lock for appending, so that there is nothing new to read. */
  #isOurs = false;
  #appending: number | undefined;

  /** `encoding` turns a line's text into the file's bytes. The text has no tab or newline. */
  constructor(
    private readonly dir: string,
    private readonly encoding: "utf8" | "base64",
  ) {
    this.#path = `${dir}/journal`;
  }

  #reading<A>(use: (readFrom: (position: number, length: number) => Buffer) => A): A {
    const file = ifThere(() => openSync(this.#path, "r"));
    try {
      return use((position, length) => {
        const buffer = Buffer.allocUnsafe(Math.max(0, length));
        return buffer.subarray(0, file === null ? 0 : readSync(file, buffer, 0, buffer.length, position));
      });
    } finally {
      if (file !== null) closeSync(file);
    }
  }

  #catchUp(): void {
    if (this.#isOurs) return;
    const stats = statSync(this.#path, { throwIfNoEntry: false });
    const seen = stats ? `${stats.size} ${stats.mtimeMs}` : "";
    if (seen === this.#read.seen) return;
    const [head, from, bytes] = this.#reading((readFrom) => {
      // Its first line has a name and a time, which tell it from a journal that has been written out since.
      const head = readFrom(0, 128).toString("latin1");
      const from = head === this.#read.head ? this.#read.bytes : 0;
      return [head, from, readFrom(from, (stats?.size ?? 0) - from)] as const;
    });
    if (from === 0) this.#lines.clear();
    const lines = bytes.toString().split("\n");
    const isWhole = (fields: readonly string[]) => fields.length === 5 && fields[0] === format;
    for (const line of lines) {
      const fields = line.split("\t");
      if (isWhole(fields))
        this.#lines.set(fields[1] as string, { time: fields[2] as string, text: fields[3] as string });
    }
    const end = isWhole(lines.at(-1)?.split("\t") ?? []) ? bytes.length : Math.max(0, bytes.lastIndexOf(10));
    this.#read = { bytes: from + end, head, seen };
  }

  /** A file's text in the journal, whether or not a file of its own comes first. */
  inJournal(name: string): string | undefined {
    this.#catchUp();
    return this.#lines.get(name)?.text;
  }

  read(name: string): string | null {
    const [inJournal, path] = [this.inJournal(name), `${this.dir}/${name}`];
    // Looking first is cheaper than the exception.
    return (existsSync(path) ? readIfThere(path) : null) ?? inJournal ?? null;
  }

  /** Undefined if the directory is so young that another change could leave its time as it is. */
  now(): Moment | undefined {
    const at = Date.now();
    const [dir, journal] = [this.dir, this.#path].map((path) => statSync(path, { throwIfNoEntry: false }));
    return dir && unsettledFor({ changed: dir.ctimeMs }, at) <= 0 ? [dir.ctimeMs, journal?.size ?? 0] : undefined;
  }

  /** Tells which files may have been written or removed since then, without reading those that were there. */
  changesSince(then: Moment | undefined): (name: string) => boolean {
    const size = this.now()?.[1];
    if (!then || size === undefined || size < then[1]) return () => true;
    const added = this.#reading((readFrom) => readFrom(then[1], size - then[1]).toString());
    const [unfinished, ...lines] = added.split("\n");
    const names = new Set(lines.map((line) => line.split("\t")[1]));
    return unfinished || this.now()?.[0] !== then[0] ? () => true : (name) => names.has(name);
  }

  /** Call once this command holds the lock for appending. */
  takeOver(): void {
    this.#catchUp();
    this.#isOurs = true;
  }

  get hasJournal(): boolean {
    return existsSync(this.#path);
  }

  get canAppend(): boolean {
    return this.#isOurs && this.#read.bytes < fullAt;
  }

  write(name: string, text: string): void {
    const path = `${this.dir}/${name}`;
    if (!this.canAppend || existsSync(path)) {
      writeAtomically(path, Buffer.from(text, this.encoding));
      return;
    }
    const line = lineOf(name, text);
    this.#appending ??= creating(this.#path, () => openSync(this.#path, "a"));
    appendFileSync(this.#appending, line);
    this.#read = { ...unread, bytes: this.#read.bytes + line.length };
    this.#lines.set(name, { time: String(Date.now()), text });
  }

  /** An empty file hides a line. */
  remove(name: string): void {
    if (this.inJournal(name) === undefined) rmSync(`${this.dir}/${name}`, { force: true });
    else writeAtomically(`${this.dir}/${name}`, "");
  }

  /** Writes every line out as a file, with its time. */
  #writeOut(): void {
    for (const [name, { time, text }] of this.#lines) {
      const path = `${this.dir}/${name}`;
      if (existsSync(path)) continue;
      writeAtomically(path, Buffer.from(text, this.encoding));
      utimesSync(path, Number(time) / 1000, Number(time) / 1000);
    }
    rmSync(this.#path, { force: true });
  }

  /** Call before giving up the lock. */
  handBack(writeOut: boolean): void {
    if (this.#appending !== undefined) closeSync(this.#appending);
    this.#appending = undefined;
    if (writeOut || !this.canAppend) this.#writeOut();
    this.#isOurs = false;
    this.#read = unread;
    this.#lines.clear();
  }
}

const opened = new Map<string, { readonly records: SmallFiles; readonly store: SmallFiles }>();

/** Those of a state directory on this computer: plain targets' records, and their small outputs. */
export const smallFilesIn = (state: string): { readonly records: SmallFiles; readonly store: SmallFiles } =>
  memo(opened, state, () => ({
    records: new SmallFiles(`${state}/records`, "utf8"),
    store: new SmallFiles(`${state}/store`, "base64"),
  }));
