// A disk in memory, with regular files only.
import * as Effect from "effect/Effect";
import type { Entry, Listing, Query } from "../../graph/model/files.ts";
import { sha256 } from "../../graph/model/json.ts";
import type { Disk } from "../../graph/services/disk.ts";

const directory: Entry = { kind: "dir", mode: 0o755, size: 0, inode: 0, modified: 0, changed: 0 };

export class MemoryDisk implements Disk {
  readonly name = "memory";
  readonly #files = new Map<string, { text: string; entry: Entry }>();
  /** Every write gets a later time than the one before. */
  #time = 0;

  write(path: string, text: string, mode = 0o644) {
    const time = ++this.#time;
    const entry: Entry = { kind: "file", mode, size: text.length, inode: time, modified: time, changed: time };
    this.#files.set(path, { text, entry });
  }

  read(path: string) {
    return this.#files.get(path)?.text;
  }

  remove(path: string) {
    this.#files.delete(path);
  }

  #listing({ path, depth }: Query): Listing {
    const found = new Map<string, Entry>();
    for (const [file, { entry }] of this.#files) {
      if (!`${file}/`.startsWith(`${path}/`)) continue;
      const steps = file.slice(path.length).split("/").slice(1);
      for (let level = 0; level <= Math.min(depth, steps.length); level++)
        found.set(steps.slice(0, level).join("/"), level === steps.length ? entry : directory);
    }
    return found;
  }

  list: Disk["list"] = (queries) => Effect.sync(() => queries.map((query) => this.#listing(query)));

  /** Files count as old when they are hashed, so that the engine's cache of hashes is in use. */
  hash: Disk["hash"] = (files) =>
    Effect.sync(() =>
      files.map(([path]) => {
        const text = this.read(path);
        return text === undefined ? null : { hash: sha256(text), at: this.#time + 60_000 };
      }),
    );
}
