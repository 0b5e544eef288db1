import { createHash } from "node:crypto";
import { closeSync, openSync, readSync, type Stats } from "node:fs";
import { readIfThere, writeAtomically } from "../disk.ts";
import { parseStored } from "../json.ts";

interface Kept {
  readonly format: 1;
  /** By path: the signature, a space and the hash. */
  readonly files: Record<string, string>;
}

const buffer = Buffer.allocUnsafe(1 << 20);

export function hashFile(path: string): string {
  const hash = createHash("sha256");
  const file = openSync(path, "r");
  try {
    for (let read = readSync(file, buffer); read > 0; read = readSync(file, buffer))
      hash.update(buffer.subarray(0, read));
  } finally {
    closeSync(file);
  }
  return hash.digest("hex");
}

/** Milliseconds until a further write would be sure to give the file another change time. */
const unsettledFor = ({ ctimeMs }: Stats): number => ctimeMs + (ctimeMs % 1000 === 0 ? 2000 : 12) - Date.now();

/** Content hashes, kept between commands by size, inode, and modification and change time. */
export class Hashes {
  #kept: Kept["files"] | undefined;
  readonly #used = new Set<string>();
  #changed = false;

  constructor(private readonly path: string) {}

  of(path: string, stats: Stats): string {
    this.#kept ??= parseStored<Kept>(readIfThere(this.path), 1)?.files ?? {};
    this.#used.add(path);
    const signature = `${stats.size}:${stats.ino}:${stats.mtimeMs}:${stats.ctimeMs} `;
    const known = this.#kept[path];
    if (known?.startsWith(signature)) return known.slice(signature.length);
    // Where waiting for the clock to move on is quicker than hashing a second time, wait.
    const wait = unsettledFor(stats);
    if (wait > 0 && wait <= 2000 && wait < stats.size / 500_000) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, wait + 1);
    }
    const settled = unsettledFor(stats) <= 0;
    const hash = hashFile(path);
    if (settled) {
      this.#kept[path] = signature + hash;
      this.#changed = true;
    }
    return hash;
  }

  /** Entries that this command did not use are dropped only once they far outnumber those it did. */
  save(): void {
    if (!this.#kept || !this.#changed) return;
    const all = Object.entries(this.#kept);
    const overgrown = all.length > 200_000 + 2 * this.#used.size;
    const files = overgrown ? Object.fromEntries(all.filter(([path]) => this.#used.has(path))) : this.#kept;
    this.#changed = false;
    writeAtomically(this.path, JSON.stringify({ format: 1, files } satisfies Kept));
  }
}
