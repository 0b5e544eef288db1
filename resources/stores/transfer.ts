// What the stores' transfers share: byte streams, digests, progress and parallel work.
import { createHash } from "node:crypto";
import * as Effect from "effect/Effect";
import { Failed, messageOf, type Progress } from "../../graph/index.ts";

export type Bytes = AsyncIterable<Buffer>;

export const chunkSize: number = 1 << 20;

/** The same bytes in pieces of at least `least` bytes, but for the last. Small pieces make zlib and uploads slow. */
export async function* inBlocks(bytes: Bytes, least: number = chunkSize): Bytes {
  let pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of bytes) {
    pieces.push(piece);
    size += piece.length;
    if (size < least) continue;
    yield pieces.length === 1 ? piece : Buffer.concat(pieces);
    [pieces, size] = [[], 0];
  }
  if (size > 0) yield Buffer.concat(pieces);
}

export interface Content {
  /** `sha256:` and 64 hex digits. */
  readonly digest: string;
  readonly size: number;
}

/** Computes the digest and size of the bytes that pass through it. */
export class Digester {
  readonly #hash = createHash("sha256");
  size = 0;

  async *pass(bytes: Bytes, count?: (bytes: number) => void): Bytes {
    for await (const chunk of bytes) {
      this.#hash.update(chunk);
      this.size += chunk.length;
      count?.(chunk.length);
      yield chunk;
    }
  }

  get content(): Content {
    return { digest: `sha256:${this.#hash.copy().digest("hex")}`, size: this.size };
  }
}

export async function measure(bytes: Bytes): Promise<Content> {
  const digester = new Digester();
  for await (const _ of digester.pass(bytes));
  return digester.content;
}

/** The same bytes, with an error in place of their end unless they are the expected ones. */
export async function* verified(bytes: Bytes, expected: Content, count?: (bytes: number) => void): Bytes {
  const digester = new Digester();
  for await (const chunk of digester.pass(bytes, count)) {
    if (digester.size > expected.size) break;
    yield chunk;
  }
  if (digester.content.digest !== expected.digest)
    throw new Error(`it is damaged: its digest is not ${expected.digest}. Try again, or save it anew.`);
}

/** Adds up bytes for `progress`. After an abort the counter throws, which stops the transfer. */
export function progressCounter(total: number, signal: AbortSignal, progress?: Progress): (bytes: number) => void {
  let done = 0;
  return (bytes) => {
    signal.throwIfAborted();
    done += bytes;
    progress?.(done, total);
  };
}

/** Runs `body`, and turns any error into the failure "cannot WHAT: cause". An interruption waits for `body` to end. */
export const trying = <A>(what: string, body: (signal: AbortSignal) => Promise<A>): Effect.Effect<A, Failed> =>
  Effect.async<A, Failed>((resume, signal) => {
    const ended = body(signal).then(
      (value) => resume(Effect.succeed(value)),
      (error) => resume(Effect.fail(new Failed({ reason: `cannot ${what}: ${messageOf(error)}` }))),
    );
    return Effect.promise(() => ended);
  });

/** Maps the items, four at a time. After a failure no more begin, and it is thrown once those under way have ended. */
export async function inParallel<A, B>(
  items: Iterable<A> | AsyncIterable<A>,
  work: (item: A) => Promise<B>,
): Promise<B[]> {
  const results: B[] = [];
  const errors: unknown[] = [];
  const queue = (async function* () {
    let at = 0;
    for await (const item of items) yield [at++, item] as const;
  })();
  const worker = async (): Promise<void> => {
    for await (const [at, item] of queue) if (errors.length === 0) results[at] = await work(item);
  };
  await Promise.all([0, 1, 2, 3].map(() => worker().catch((error) => errors.push(error))));
  if (errors.length > 0) throw errors[0];
  return results;
}
