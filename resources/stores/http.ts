import { type IncomingMessage, type OutgoingHttpHeaders, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../graph/disk.ts";
import { messageOf } from "../../graph/errors.ts";
import type { Bytes } from "./transfer.ts";

/** In milliseconds. */
export interface Patience {
  /** Before each further try. */
  readonly pauses: readonly number[];
  /** How long a connection may be silent. */
  readonly silence: number;
}

export const usualPatience: Patience = { pauses: [250, 1000, 4000], silence: 120_000 };

/** Trying again may help. */
export class Transient extends Error {
  constructor(
    message: string,
    /** The pause that the server asked for, in milliseconds. */
    readonly pause: number = 0,
  ) {
    super(message);
  }
}

/** Waits before another try, or throws the error if there is to be none. */
export async function pauseAfter(error: unknown, pause: number | undefined, signal: AbortSignal): Promise<void> {
  if (!(error instanceof Transient) || pause === undefined) throw error;
  await sleep(Math.max(pause, Math.min(error.pause, 60_000)), undefined, { signal });
}

export const isLoopback = ({ hostname }: URL): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);

export interface Request {
  readonly method?: string;
  readonly headers?: OutgoingHttpHeaders;
  /** A function is called each time that the request is sent. */
  readonly body?: Buffer | (() => Bytes);
}

export interface Response {
  readonly url: URL;
  readonly status: number;
  readonly headers: IncomingMessage["headers"];
  /** To be read or discarded. */
  readonly body: Bytes;
  discard(): void;
}

/** One request, with no redirect followed. Errors name only the host, as the rest of an address can be a secret. */
export function exchange(url: URL, request: Request, silence: number, signal: AbortSignal): Promise<Response> {
  const { method = "GET", headers = {}, body } = request;
  let stalled = false;
  const broken = (error: unknown): Error =>
    new Transient(
      stalled
        ? `${url.host} was silent for ${silence / 1000} s`
        : `the connection to ${url.host} failed (${codeOf(error) ?? messageOf(error)})`,
    );
  return new Promise((resolve, reject) => {
    const send = url.protocol === "http:" ? plainRequest : secureRequest;
    const sent = send(url, { method, headers, signal, timeout: silence });
    sent.on("timeout", () => {
      stalled = true;
      sent.destroy();
    });
    sent.on("error", (error) => reject(broken(error)));
    sent.on("response", (answer) => {
      // An answer that comes before all was sent is a refusal, and the rest is not wanted.
      answer.on("end", () => sent.writableEnded || sent.destroy());
      async function* read(): Bytes {
        try {
          yield* answer;
        } catch (error) {
          throw broken(error);
        }
      }
      const status = answer.statusCode ?? 0;
      resolve({ url, status, headers: answer.headers, body: read(), discard: () => void answer.resume() });
    });
    if (typeof body !== "function") return void sent.end(body);
    const source = Readable.from(body(), { highWaterMark: 2 });
    source.on("error", (error) => {
      reject(error);
      sent.destroy();
    });
    sent.on("close", () => source.destroy());
    source.pipe(sent);
  });
}

/** A body that is no content but a description, such as a manifest or a list of tags. */
export async function whole({ url, body }: Response): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > 64e6) throw new Error(`an answer of ${url.host} is longer than 64 MB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
