// Plain targets' outputs, kept by content so that any earlier result can be put back.

import { randomBytes } from "node:crypto";
import {
  chmodSync,
  constants,
  copyFileSync,
  createReadStream,
  createWriteStream,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import * as Effect from "effect/Effect";
import { attempting, Failed, type Mistake, messageOf, type Waiting } from "../../model/errors.ts";
import { type Contents, hashIn } from "../../model/files.ts";
import { sha256 } from "../../model/json.ts";
import { bytesOf } from "../../model/names.ts";
import { under } from "../../model/patterns.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { ResultRecord } from "../../model/record.ts";
import { type Secrets, secretFinder } from "../../model/secrets.ts";
import { localDisk } from "../../services/disk.ts";
import { creating, processTag, quietly, replaceWith, writeAtomically } from "../../services/fs.ts";
import { listNow } from "../../services/local-files.ts";
import { smallFilesIn } from "../../services/small-files.ts";

/** Below this many bytes, reading and writing at once is quicker than any other way to copy. */
const smallFile = 1 << 20;

/** Up to this many bytes, a file is appended to the store's journal. */
const tinyFile = 4096;

/** Replaces a file with a copy of another. Copying a large one can be interrupted. */
export const copyAtomically = (
  from: string,
  to: string,
  size: number,
  mode: number,
): Effect.Effect<void, Failed | Mistake> => {
  const withMode = (write: (temporary: string | Buffer) => void) =>
    replaceWith(to, (temporary) => {
      write(temporary);
      if (mode & 0o022) chmodSync(temporary, mode);
    });
  if (size < smallFile)
    return attempting(() => withMode((temporary) => writeFileSync(temporary, readFileSync(bytesOf(from)), { mode })));
  const copying = async (signal: AbortSignal) => {
    const partial = bytesOf(`${dirname(to)}/.${processTag}-${randomBytes(4).toString("hex")}.tmp`);
    mkdirSync(bytesOf(dirname(to)), { recursive: true });
    try {
      if (quietly(() => copyFileSync(bytesOf(from), partial, constants.COPYFILE_FICLONE_FORCE) ?? true))
        chmodSync(partial, mode);
      else
        await pipeline(
          createReadStream(bytesOf(from), { highWaterMark: 4 << 20 }),
          createWriteStream(partial, { mode }),
          { signal },
        );
      renameSync(partial, bytesOf(to));
    } finally {
      rmSync(partial, { force: true });
    }
  };
  return Effect.tryPromise({ try: copying, catch: (error) => new Failed({ reason: messageOf(error) }) });
};

/** Characters by which chunks overlap, so that no secret is missed at a seam. */
const overlap = 8192;

const holdsSecret = (file: string, finds: (text: string) => boolean): Effect.Effect<boolean> =>
  Effect.promise(async (signal) => {
    let tail = "";
    for await (const chunk of createReadStream(bytesOf(file), { encoding: "latin1", highWaterMark: 1 << 20, signal })) {
      if (finds(tail + chunk)) return true;
      tail = chunk.slice(-overlap);
    }
    return false;
  });

export class ContentStore {
  constructor(private readonly pipeline: Pick<Pipeline, "dir" | "state">) {}

  pathOf(hash: string): string {
    return `${this.pipeline.state}/store/${hash}`;
  }

  /** A link or an empty directory needs nothing stored. */
  holds(content: string): boolean {
    const hash = hashIn(content);
    return hash === undefined || this.#inJournal(hash) !== undefined || existsSync(this.pathOf(hash));
  }

  #inJournal(hash: string): Buffer | undefined {
    const text = smallFilesIn(this.pipeline.state).store.inJournal(hash);
    const bytes = text === undefined ? undefined : Buffer.from(text, "base64");
    return bytes && sha256(bytes) === hash ? bytes : undefined;
  }

  /** The path of stored contents, which get a file if they have none yet. */
  fileOf(hash: string): string {
    const bytes = existsSync(this.pathOf(hash)) ? undefined : this.#inJournal(hash);
    if (bytes) writeAtomically(this.pathOf(hash), bytes);
    return this.pathOf(hash);
  }

  /** Stores outputs, less those that hold a secret. Gives the modes of those that must not leave this computer. */
  keep(outputs: Contents, secrets: Secrets): Effect.Effect<ResultRecord["modes"], Failed | Mistake> {
    return Effect.gen(() => this.#keep(outputs, secrets));
  }

  *#keep(outputs: Contents, secrets: Secrets) {
    const finds = Object.keys(secrets).length > 0 ? secretFinder(secrets) : undefined;
    const modes: Record<string, number> = {};
    for (const path in outputs) {
      const hash = hashIn(outputs[path] as string);
      if (hash === undefined) continue;
      const file = under(this.pipeline.dir, path);
      const { mode, size } = statSync(bytesOf(file));
      const isSecret = finds !== undefined && (yield* holdsSecret(file, finds));
      if (!isSecret && !this.holds(hash)) {
        const { store } = smallFilesIn(this.pipeline.state);
        yield* size <= tinyFile && mode & 0o004 && store.canAppend
          ? attempting(() => store.write(hash, readFileSync(bytesOf(file)).toString("base64")))
          : copyAtomically(file, this.pathOf(hash), size, mode & 0o755);
      }
      if (isSecret || (mode & 0o004) === 0) modes[path] = mode & 0o777;
    }
    return Object.keys(modes).length > 0 ? modes : undefined;
  }

  /** Puts back one output, which must be absent. False if the stored copy turns out to be damaged. */
  restore(path: string, content: string, mode?: number): Effect.Effect<boolean, Failed | Mistake | Waiting> {
    const file = under(this.pipeline.dir, path);
    const hash = hashIn(content);
    if (hash === undefined) {
      const making = () =>
        content === "dir"
          ? mkdirSync(bytesOf(file), { recursive: true })
          : creating(file, () => symlinkSync(bytesOf(content.slice("link:".length)), bytesOf(file)));
      return Effect.as(attempting(making), true);
    }
    return Effect.gen(this, function* () {
      const stored = yield* attempting(() => this.fileOf(hash));
      const entry = listNow({ path: stored, depth: 0, follow: false }).get("");
      const [hashed] = entry ? yield* localDisk.hash([[stored, entry]]) : [];
      if (!entry || hashed?.hash !== hash) {
        rmSync(stored, { force: true });
        return false;
      }
      // `clean` goes by this time.
      utimesSync(stored, new Date(), new Date());
      yield* copyAtomically(stored, file, entry.size, mode ?? (content.endsWith("+x") ? 0o755 : 0o644));
      return true;
    });
  }
}
