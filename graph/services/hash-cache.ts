// Content hashes, kept between commands by size, inode, and modification and change time.

import { type Entry, type Hashed, signatureOf, unsettledFor } from "../model/files.ts";
import { parseStored } from "../model/json.ts";
import { readIfThere, writeAtomically } from "./fs.ts";

interface Kept {
  readonly format: 1;
  /** By path: the signature, a space and the hash. */
  readonly files: Record<string, string>;
}

export class HashCache {
  #kept: Kept["files"] | undefined;
  readonly #used = new Set<string>();
  #changed = false;

  constructor(private readonly file: string) {}

  get #files(): Kept["files"] {
    this.#kept ??= parseStored<Kept>(readIfThere(this.file), 1)?.files ?? {};
    return this.#kept;
  }

  get(path: string, entry: Entry): string | undefined {
    this.#used.add(path);
    const signature = `${signatureOf(entry)} `;
    const known = this.#files[path];
    return known?.startsWith(signature) ? known.slice(signature.length) : undefined;
  }

  /** Keeps a hash, unless the file was so young when it was read that another write could leave its times as they are. */
  set(path: string, entry: Entry, { hash, at }: Hashed): void {
    if (unsettledFor(entry, at) > 0) return;
    this.#files[path] = `${signatureOf(entry)} ${hash}`;
    this.#changed = true;
  }

  /** The signature under which a file is known to have this hash. */
  signatureFor(path: string, hash: string): string | undefined {
    const [signature, known] = this.#files[path]?.split(" ") ?? [];
    return known === hash ? signature : undefined;
  }

  /** Takes in what another computer found, unless this one has a hash for the file. */
  learn(path: string, signature: string, hash: string): void {
    this.#files[path] ??= `${signature} ${hash}`;
  }

  /** Entries that this command did not use are dropped only once they far outnumber those it did. */
  save(): void {
    if (!this.#kept || !this.#changed) return;
    const all = Object.entries(this.#kept);
    const overgrown = all.length > 200_000 + 2 * this.#used.size;
    const files = overgrown ? Object.fromEntries(all.filter(([path]) => this.#used.has(path))) : this.#kept;
    this.#changed = false;
    writeAtomically(this.file, JSON.stringify({ format: 1, files } satisfies Kept));
  }
}

export const hashCacheIn = (state: string): HashCache => new HashCache(`${state}/hashes.json`);
