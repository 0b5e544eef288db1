// HTTP requests and child processes through @effect/platform. Import this file lazily: it is large.
import { type Agent, globalAgent as http } from "node:http";
import { globalAgent as https, type Agent as SecureAgent } from "node:https";
import * as Command from "@effect/platform/Command";
import * as HttpBody from "@effect/platform/HttpBody";
import * as HttpClientRequest from "@effect/platform/HttpClientRequest";
import * as HttpIncomingMessage from "@effect/platform/HttpIncomingMessage";
import * as NodeCommandExecutor from "@effect/platform-node/NodeCommandExecutor";
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem";
import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { MixedScheduler } from "effect/Scheduler";
import * as Stream from "effect/Stream";
import type { Output } from "../graph/index.ts";
import type { Request, Response } from "./http-messages.ts";

/**
 * Never lets I/O in between two steps. Node throws away the output of a child that ends before anyone reads it, which
 * the default scheduler allows when it is busy.
 */
const eager = new MixedScheduler(Number.POSITIVE_INFINITY);

/** Rejects with Node's own error, where the library has wrapped one. */
async function toPromise<A>(effect: Effect.Effect<A, Error>, signal: AbortSignal): Promise<A> {
  signal.throwIfAborted();
  const result = await Effect.runPromise(Effect.either(Effect.withScheduler(effect, eager)), { signal });
  if (result._tag === "Left") throw result.left.cause ?? result.left;
  return result.right;
}

/** Sends one request and reads the whole answer, which may have 64 MB. */
export const call = (url: URL, request: Request, proxy: Agent | undefined, signal: AbortSignal): Promise<Response> =>
  Effect.gen(function* () {
    const { method = "GET", headers = {}, body } = request;
    const sent = HttpClientRequest.make(method)(url.href, { body: body && HttpBody.uint8Array(body as Buffer) });
    const answer = yield* (yield* NodeHttpClient.make).execute(HttpClientRequest.setHeaders(sent, headers));
    return { url, status: answer.status, headers: answer.headers, body: Buffer.from(yield* answer.arrayBuffer) };
  }).pipe(
    Effect.provideService(NodeHttpClient.HttpAgent, {
      [NodeHttpClient.HttpAgentTypeId]: NodeHttpClient.HttpAgentTypeId,
      http: proxy ?? http,
      https: (proxy as SecureAgent | undefined) ?? https,
    }),
    HttpIncomingMessage.withMaxBodySize(Option.some(64e6)),
    Effect.withTracerEnabled(false),
    (effect) => toPromise(effect, signal),
  );

export interface ProgramOptions {
  readonly cwd?: string;
  /** The program's whole environment. */
  readonly env: NodeJS.ProcessEnv;
  readonly input?: string | undefined;
  /** Ends the program and its children. */
  readonly signal: AbortSignal;
}

/** Runs a program without a terminal. Rejects if it cannot start or is killed, but not for its exit status. */
export const runProgram = (name: string, args: readonly string[], options: ProgramOptions): Promise<Output> =>
  Command.make(name, ...args).pipe(
    Command.workingDirectory(options.cwd ?? "."),
    Command.env(options.env, { extendEnv: false }),
    Command.feed(options.input ?? ""),
    Command.start,
    Effect.flatMap(({ exitCode, stdout, stderr }) => {
      const text = (bytes: typeof stdout) =>
        Effect.map(Stream.runCollect(bytes), (all) => `${Buffer.concat([...all])}`);
      return Effect.all({ status: exitCode, stdout: text(stdout), stderr: text(stderr) }, { concurrency: 3 });
    }),
    Effect.scoped,
    Effect.provide(NodeCommandExecutor.layer),
    Effect.provide(NodeFileSystem.layer),
    (effect) => toPromise(effect, options.signal),
  );
