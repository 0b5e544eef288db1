// What the engine asks of a host's disk. `model/files.ts` says what to ask, and what the answers mean.

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { setImmediate, setTimeout } from "node:timers/promises";
import * as Effect from "effect/Effect";
import { Failed, type HostError, messageOf } from "../model/errors.ts";
import { type Entry, type Hashed, type Listing, type Query, unsettledFor } from "../model/files.ts";
import { bytesOf } from "../model/names.ts";
import { ifThere } from "./fs.ts";
import { hashNow, listNow } from "./local-files.ts";

export interface Disk {
  /** Tells its files from those of other computers in the cache of hashes. Empty for this computer. */
  readonly name: string;
  list(queries: readonly Query[]): Effect.Effect<readonly Listing[], HostError>;
  /** Null for a file that has gone. It can be interrupted, and holds up nothing else on this computer. */
  hash(files: readonly (readonly [path: string, entry: Entry])[]): Effect.Effect<readonly (Hashed | null)[], HostError>;
}

/** Bytes that are quicker to hash at once than in the background. */
const quickToHash = 4 << 20;

/** Bytes hashed in a millisecond, roughly. */
const hashSpeed = 500_000;

async function hashInBackground(files: Parameters<Disk["hash"]>[0], signal: AbortSignal): Promise<(Hashed | null)[]> {
  const hashed: (Hashed | null)[] = [];
  let sinceBreak = 0;
  for (const [path, entry] of files) {
    // Where waiting for the clock to move on is quicker than hashing a second time, wait.
    const wait = unsettledFor(entry, Date.now());
    if (wait > 0 && wait < Math.min(2100, entry.size / hashSpeed)) await setTimeout(wait + 1, undefined, { signal });
    if (entry.size > quickToHash) {
      const [at, hash] = [Date.now(), createHash("sha256")];
      const reading = pipeline(createReadStream(bytesOf(path), { highWaterMark: 1 << 20 }), hash, { signal });
      hashed.push(
        await reading.then(
          () => ({ at, hash: hash.digest("hex") }),
          (error) =>
            ifThere(() => {
              throw error;
            }),
        ),
      );
      continue;
    }
    hashed.push(hashNow(path));
    sinceBreak += entry.size + 4096;
    if (sinceBreak < quickToHash) continue;
    sinceBreak = 0;
    await setImmediate(undefined, { signal });
  }
  return hashed;
}

const failure = (error: unknown): Failed => new Failed({ reason: messageOf(error) });

/** This computer's disk. */
export const localDisk: Disk = {
  name: "",
  list: (queries) => Effect.try({ try: () => queries.map(listNow), catch: failure }),
  hash: (files) =>
    files.reduce((bytes, [, { size }]) => bytes + size + 4096, 0) < quickToHash
      ? Effect.try({ try: () => files.map(([path]) => hashNow(path)), catch: failure })
      : Effect.tryPromise({ try: (signal) => hashInBackground(files, signal), catch: failure }),
};
