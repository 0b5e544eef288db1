// Runs many short scripts in one bash.

import { randomBytes } from "node:crypto";
import type { Readable, Writable } from "node:stream";
import { bytesOf, type Input, memo, quote } from "../../graph/index.ts";

/** A running bash that reads commands from its input. */
export interface Channel {
  readonly input: Writable;
  readonly output: Readable;
  readonly errors: Readable;
  /** Settles when it has ended, with anything known about why. */
  readonly closed: Promise<string>;
  close(): void;
}

export interface Reply {
  readonly status: number;
  readonly stdout: Buffer;
  readonly stderr: string;
}

/** The session ended before the reply came. The message is what it last said on standard error. */
class SessionLost extends Error {}

/** Copies exactly so many bytes of input. Only GNU's `dd` can do that in large blocks and be sure to read no further. */
const take = `__take() { dd bs=65536 iflag=fullblock,count_bytes count="$1" 2>/dev/null; }
__take 0 </dev/null || __take() { dd bs=1 count="$1" 2>/dev/null; }`;

const bulk = 1 << 18;

/** For a startup file that asks questions to read in place of our requests. */
const blankAnswers = "\n".repeat(32);

/** Cuts a stream into the parts that end in a marker, a status and a newline. */
class Frames {
  #chunks: Buffer[] = [];
  #tail: Buffer = Buffer.alloc(0);
  readonly complete: { body: Buffer; status: number }[] = [];

  constructor(private readonly marker: Buffer) {}

  get unfinished(): string {
    return Buffer.concat([...this.#chunks, this.#tail]).toString();
  }

  add(chunk: Buffer): void {
    const trailer = this.marker.length + 4;
    let data = this.#tail.length > 0 ? Buffer.concat([this.#tail, chunk]) : chunk;
    for (let at = data.indexOf(this.marker); at >= 0 && at + trailer <= data.length; at = data.indexOf(this.marker)) {
      const status = Number(data.toString("latin1", at + this.marker.length, at + trailer));
      this.complete.push({ body: Buffer.concat([...this.#chunks, data.subarray(0, at)]), status });
      this.#chunks = [];
      data = data.subarray(at + trailer);
    }
    const safe = Math.max(0, data.length - trailer);
    if (safe > 0) this.#chunks.push(data.subarray(0, safe));
    this.#tail = data.subarray(safe);
  }
}

/**
 * Runs many short scripts in one bash. Requests are sent without waiting for replies, so those made together share a
 * round trip. A random marker ends each reply on both streams, which also sets it apart from a login's banners. NUL
 * bytes on standard error are a host's signs of life, and no part of a reply.
 */
export class Session {
  readonly #waiting: { resolve(reply: Reply): void; reject(error: SessionLost): void }[] = [];
  #lost: SessionLost | undefined;
  readonly #unsent: Uint8Array[] = [];
  /** For each text of functions that has been sent, the function that defines them. */
  readonly #libraries = new Map<string, string>();

  constructor(private readonly channel: Channel) {
    const marker = randomBytes(16).toString("hex");
    const output = new Frames(Buffer.from(marker));
    const errors = new Frames(Buffer.from(marker));
    const feed = (frames: Frames) => (chunk: Buffer) => {
      frames.add(chunk);
      const count = Math.min(output.complete.length, errors.complete.length);
      const stderrs = errors.complete.splice(0, count);
      const waiting = this.#waiting.splice(0, count);
      for (const [index, { body, status }] of output.complete.splice(0, count).entries()) {
        waiting[index]?.resolve({ status, stdout: body, stderr: stderrs[index]?.body.toString() ?? "" });
      }
    };
    channel.output.on("data", feed(output));
    channel.errors.on("data", (chunk: Buffer) =>
      feed(errors)(chunk.includes(0) ? Buffer.from(chunk.filter(Boolean)) : chunk),
    );
    channel.input.on("error", () => {});
    void channel.closed.then((why) => this.#lose(`${errors.unfinished.trim()}\n${why}`.trim()));
    const [start, end] = [marker.slice(0, 8), marker.slice(8)];
    // The first reply holds whatever a login printed, and is dropped.
    this.#waiting.push({ resolve() {}, reject() {} });
    this.#send(
      `${blankAnswers}set +eux; ${take}; __done() { printf '%s%s%03d\\n' ${start} ${end} $?; printf '%s%s000\\n' ${start} ${end} >&2; }; __done\n`,
    );
  }

  get isLost(): boolean {
    return this.#lost !== undefined;
  }

  get isBusy(): boolean {
    return this.#waiting.length > 0;
  }

  #lose(why: string): void {
    this.#lost ??= new SessionLost(why);
    for (const { reject } of this.#waiting.splice(0)) reject(this.#lost);
  }

  #flush(): void {
    if (this.#unsent.length > 0) this.channel.input.write(Buffer.concat(this.#unsent.splice(0)));
  }

  /** What is sent at one time leaves as one write. Bulk is not copied for that. */
  #send(data: string | Uint8Array): void {
    if (typeof data !== "string" && data.length >= bulk) {
      this.#flush();
      this.channel.input.write(data);
      return;
    }
    if (this.#unsent.length === 0) setImmediate(() => this.#flush());
    this.#unsent.push(typeof data === "string" ? Buffer.from(bytesOf(data)) : data);
  }

  #library(functions: string): string {
    return memo(this.#libraries, functions, () => {
      const name = `__library${this.#libraries.size}`;
      this.#send(`${name}() {\n${functions}\n}\n`);
      return name;
    });
  }

  /**
   * Runs a script in a subshell. Bash reads a script byte by byte, so bulk belongs in `input`, which ends early if the
   * connection does, and definitions in `functions`, which are sent once. Rejects only with `SessionLost`.
   */
  run(script: string, input?: Input, functions?: string): Promise<Reply> {
    return new Promise((resolve, reject) => {
      if (this.#lost) return reject(this.#lost);
      this.#waiting.push({ resolve, reject });
      const subshell = `(${functions ? `${this.#library(functions)}; ` : ""}eval ${quote(script.replaceAll("\0", ""))})`;
      if (!input) return this.#send(`${subshell} </dev/null; __done\n`);
      // What the script leaves unread must not be taken for commands.
      const parts = [input].flat();
      const length = parts.reduce((bytes, part) => bytes + part.length, 0);
      this.#send(`__take ${length} | (${subshell}; status=$?; cat >/dev/null; exit $status); __done\n`);
      for (const part of parts) this.#send(part);
    });
  }

  close(): void {
    this.#lose("closed");
    this.channel.close();
  }
}
