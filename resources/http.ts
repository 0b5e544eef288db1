// The HTTP client of the registry, the Actions cache and GitHub: proxies, time limits, redirects and retries.
import { type ClientRequest, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf } from "../graph/index.ts";
import type { Request, Response } from "./http-messages.ts";
import { refuseIfOffline } from "./offline.ts";
import { isLoopback, proxyFor } from "./proxy.ts";
import { type Bytes, inBlocks } from "./stores/transfer.ts";

export interface RetryPolicy {
  /** Milliseconds to wait before each further try. */
  readonly pauses: readonly number[];
  /** Milliseconds that an answer may take, or that a direct request may be silent. */
  readonly timeout: number;
}

/** A failure after which trying again may help. */
export class Transient extends Error {
  constructor(
    message: string,
    /** The pause that the server asked for, in milliseconds. */
    readonly pause: number = 0,
  ) {
    super(message);
  }
}

export type { Request, Response };

async function whole({ host }: URL, bytes: Bytes): Promise<Buffer> {
  for await (const block of inBlocks(bytes, 64e6)) {
    if (block.length >= 64e6) throw new Error(`an answer of ${host} is longer than 64 MB`);
    return block;
  }
  return Buffer.alloc(0);
}

/** Writes the body of a direct request, and reads its answer. */
const transfer = (sent: ClientRequest, url: URL, { body, streamed }: Request, explain: (error: unknown) => Error) =>
  new Promise<Response>((resolve, reject) => {
    sent.on("error", (error) => reject(explain(error)));
    sent.on("response", (answer) => {
      const response = { url, status: answer.statusCode ?? 0, headers: answer.headers, body: Buffer.alloc(0) };
      async function* read(): Bytes {
        try {
          yield* answer;
        } catch (error) {
          throw explain(error);
        }
      }
      if (response.status < 300) {
        if (streamed) return resolve({ ...response, stream: read() });
        return resolve(whole(url, read()).then((body) => ({ ...response, body })));
      }
      // An answer that comes before all was sent is a refusal, and the rest is not wanted.
      answer.resume().on("end", () => sent.writableEnded || sent.destroy());
      resolve(response);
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

/** One request, with no redirect followed. Errors name only the host, as the rest of an address can be a secret. */
async function exchange(url: URL, request: Request, timeout: number, interrupted: AbortSignal): Promise<Response> {
  refuseIfOffline(url);
  const controller = new AbortController();
  const { signal } = controller;
  const proxy = proxyFor(url, process.env);
  const agent = proxy && (await import("./proxy-agent.ts")).proxyAgent(proxy, url, signal);
  interrupted.throwIfAborted();
  const abort = (): void => controller.abort();
  const timer = setTimeout(abort, timeout);
  interrupted.addEventListener("abort", abort);
  const finish = (): void => {
    clearTimeout(timer);
    interrupted.removeEventListener("abort", abort);
  };
  const peer = proxy ? `${url.host} (through the proxy ${proxy.host})` : url.host;
  const explain = (error: unknown): Error =>
    new Transient(
      signal.aborted && !interrupted.aborted
        ? `${peer} was silent for ${timeout / 1000} s`
        : `the connection to ${peer} failed (${codeOf(error) ?? messageOf(error)})`,
    );
  if (!request.direct) {
    const called = import("./platform.ts").then(({ call }) => call(url, request, agent, signal));
    return called.catch((error) => Promise.reject(explain(error))).finally(finish);
  }
  const { method, headers } = request;
  const sent = (url.protocol === "http:" ? plainRequest : secureRequest)(url, {
    method,
    headers,
    agent,
    signal,
    timeout,
  });
  // Once there is a socket, only its silence counts against the time limit.
  sent.on("socket", () => clearTimeout(timer)).setTimeout(timeout, abort);
  return transfer(sent.on("close", finish), url, request, explain);
}

/** An address that a server named. Plain HTTP is accepted only within one origin, or from loopback to loopback. */
export function addressIn(text: string | undefined, from: URL): URL {
  if (!text || !URL.canParse(text, from.href)) throw new Error(`${from.host} sent a redirect without an address`);
  const url = new URL(text, from);
  const isLocal = [url, from].every((each) => each.protocol === "http:" && isLoopback(each));
  if (url.protocol === "https:" || url.origin === from.origin || isLocal) return url;
  throw new Error(`${from.host} points to ${url.host} without HTTPS`);
}

/** Sends a request once, and follows redirects. The `authorization` header goes to the first address's origin alone. */
export async function send(first: URL, request: Request, policy: RetryPolicy, signal: AbortSignal): Promise<Response> {
  const { authorization, ...others } = { "user-agent": "omega-pipeline", ...request.headers } as Record<string, string>;
  // After a 301, 302 or 303 a POST may have had its effect, so it is not sent again.
  const redirects = request.method === "POST" ? [307, 308] : [301, 302, 303, 307, 308];
  for (let url = first, hops = 0; hops < 10; hops++) {
    const headers = { ...others, ...(authorization && url.origin === first.origin && { authorization }) };
    const response = await exchange(url, { ...request, headers }, policy.timeout, signal);
    if (!redirects.includes(response.status)) return response;
    url = addressIn(response.headers.location, url);
  }
  throw new Error(`${first.host} redirects without end`);
}

/** Waits before another try, or throws the error if there is to be none. */
async function pauseAfter(error: unknown, pause: number | undefined, signal: AbortSignal): Promise<void> {
  if (!(error instanceof Transient) || pause === undefined) throw error;
  await sleep(Math.max(pause, Math.min(error.pause, 60_000)), undefined, { signal });
}

export async function retrying<A>(attempt: () => Promise<A>, { pauses }: RetryPolicy, signal: AbortSignal): Promise<A> {
  for (let tries = 0; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      await pauseAfter(error, pauses[tries], signal);
    }
  }
}

/** A download that goes on from where it broke off. `get` sends the request, and throws unless it succeeds. */
export async function* resumable(
  get: (request: Request) => Promise<Response>,
  { pauses }: RetryPolicy,
  signal: AbortSignal,
): Bytes {
  for (let have = 0, tries = 0; ; tries++) {
    try {
      const headers = { ...(have > 0 && { range: `bytes=${have}-` }) };
      const { status, stream = [] } = await get({ direct: true, streamed: true, headers });
      // A server may ignore the range and start from the beginning.
      let at = status === 206 ? have : 0;
      for await (const chunk of stream) {
        at += chunk.length;
        if (at <= have) continue;
        yield chunk.subarray(chunk.length - (at - have));
        have = at;
        if (status === 206) tries = 0;
      }
      return;
    } catch (error) {
      await pauseAfter(error, pauses[tries], signal);
    }
  }
}
