// Content hashes, kept between commands by size, inode, and modification and change time.

import { type Entry, type Hashed, signatureOf, unsettledFor } from "../model/files.ts";
import { parseStored } from "../model/json.ts";
import { readIfThere, writeAtomically } from "./fs.ts";

interface Kept {
  readonly format: 1;
  /** By path: the signature, a space and the hash. */
  readonly files: Record<string, string>;
}

/** Hashing this many small files is quicker than reading and writing a large cache. */
const fewFiles = 200;

export class HashCache {
  #kept: Kept["files"] | undefined;
  /** What this command has hashed or asked for. */
  readonly #used = new Map<string, string | undefined>();
  /** The paths that it has hashed, and whether each was cheap. */
  readonly #hashed = new Map<string, boolean>();

  constructor(private readonly file: string) {}

  #stored(path: string): string | undefined {
    this.#kept ??= parseStored<Kept>(readIfThere(this.file), 1)?.files ?? {};
    return this.#kept[path];
  }

  /** `isCheap` says that hashing the file again would cost next to nothing. A few such files leave the cache unread. */
  get(path: string, entry: Entry, isCheap: boolean = false): string | undefined {
    let known = this.#used.get(path);
    if (known === undefined) {
      if (!isCheap || this.#kept || this.#used.size >= fewFiles) known = this.#stored(path);
      this.#used.set(path, known);
    }
    if (known === undefined) return undefined;
    const signature = `${signatureOf(entry)} `;
    return known.startsWith(signature) ? known.slice(signature.length) : undefined;
  }

  /** Keeps a hash, unless the file was so young when it was read that another write could leave its times as they are. */
  set(path: string, entry: Entry, { hash, at }: Hashed, isCheap: boolean = false): void {
    if (unsettledFor(entry, at) > 0) return;
    if (!this.#used.has(path)) this.#stored(path);
    this.#used.set(path, `${signatureOf(entry)} ${hash}`);
    this.#hashed.set(path, isCheap);
  }

  /** The signature under which a file is known to have this hash. */
  signatureFor(path: string, hash: string): string | undefined {
    const [signature, known] = (this.#used.get(path) ?? this.#stored(path))?.split(" ") ?? [];
    return known === hash ? signature : undefined;
  }

  /** Takes in what another computer found, unless this one has a hash for the file. */
  learn(path: string, signature: string, hash: string): void {
    this.#used.set(path, this.#used.get(path) ?? this.#stored(path) ?? `${signature} ${hash}`);
  }

  /**
   * Writes the cache, unless it lacks only a few cheap files. Entries that this command did not use are dropped only
   * once they far outnumber those it did.
   */
  save(): void {
    if (!this.#kept) return;
    const lacking = [...this.#hashed].filter(([path]) => this.#stored(path) !== this.#used.get(path));
    if (lacking.length < fewFiles && lacking.every(([, isCheap]) => isCheap)) return;
    const isOvergrown = Object.keys(this.#kept).length > 200_000 + 2 * this.#used.size;
    const files = isOvergrown ? {} : this.#kept;
    for (const [path, known] of this.#used) if (known) files[path] = known;
    this.#hashed.clear();
    writeAtomically(this.file, JSON.stringify({ format: 1, files } satisfies Kept));
  }
}

export const hashCacheIn = (state: string): HashCache => new HashCache(`${state}/hashes.json`);
