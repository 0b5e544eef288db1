// A computer on which targets run.

import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Stream from "effect/Stream";
import type { HostError, Mistake } from "../model/errors.ts";
import type { HostSpec, Pipeline } from "../model/pipeline.ts";
import type { Disk } from "./disk.ts";
import type { BatchSystems, Scheduler } from "./scheduler.ts";

export interface FileStat {
  readonly type: "file" | "directory";
  readonly size: number;
  /** Seconds since 1970, by the host's clock. */
  readonly modified: number;
  /** Changes whenever the contents may have. */
  readonly signature: string;
}

export interface Output<Text = string> {
  readonly status: number;
  readonly stdout: Text;
  readonly stderr: string;
}

/** Bytes for a script to read, whole or in parts. */
export type Input = Uint8Array | readonly Uint8Array[];

/** A computer with bash, coreutils and git. Paths are absolute. Calls made at the same time share a round trip. */
export interface Host {
  readonly name: string;
  /** Records and relative `dir`s lie here. */
  readonly root: string;
  /** The user's variables there, as a login sets them. */
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly scheduler: Scheduler;
  readonly disk: Disk;
  /**
   * Runs a short bash script with no input. It may be run again if the connection drops, so it must be safe to
   * repeat; anything long belongs in a step. `functions` defines what it calls, and is sent only once.
   */
  exec(script: string, functions?: string): Effect.Effect<Output, HostError>;
  /** As `exec`, for bytes in bulk. The input ends early if the connection does. */
  pipe(script: string, input?: Input, functions?: string): Effect.Effect<Output<Buffer>, HostError>;
  /** Follows links; null if there is no such file. */
  stat(path: string): Effect.Effect<FileStat | null, HostError>;
  /** A small file as UTF-8; null if there is no such file. */
  read(path: string): Effect.Effect<string | null, HostError>;
  /** A file of any size, from a byte offset to its present end. */
  stream(path: string, from?: number): Stream.Stream<Uint8Array, HostError>;
  /** Replaces a file atomically, creating its directory. */
  write(path: string, text: string): Effect.Effect<void, HostError>;
  /** SHA-256 in hex; null if there is no such file. */
  hash(path: string): Effect.Effect<string | null, HostError>;
  /** The files at most `depth` levels below a directory, relative to it. None if it is missing. */
  list(dir: string, depth?: number): Effect.Effect<readonly string[], HostError>;
}

export class Hosts extends Context.Tag("Hosts")<
  Hosts,
  {
    readonly batchSystems: BatchSystems;
    /** This computer, with the local scheduler, for targets without `on`. */
    here(root: string): Effect.Effect<Host>;
    /** Connects at most once per name. `base` is the pipeline's directory, the default root on this computer. */
    open(name: string, spec: HostSpec, base: string): Effect.Effect<Host, HostError | Mistake>;
    /** A pipeline's entry for a host, with what the user's settings put in its place. Makes no connection. */
    settled(name: string, spec: HostSpec): Effect.Effect<HostSpec, Mistake>;
    /** Whether the host is this computer, another that the user has set up, or neither. Makes no connection. */
    locate(name: string, spec: HostSpec): Effect.Effect<"here" | "remote" | "unknown", Mistake>;
  }
>() {}

/** Effect's option for calls that are to share a round trip. */
export const together = { concurrency: "unbounded" } as const;

/**
 * Asks a few questions in one round trip, in order. It costs a fraction of `Effect.all` with `together`, but a failure
 * does not interrupt the others, so it is only for questions that are short and change nothing.
 */
export function askTogether<const Questions extends readonly Effect.Effect<unknown, unknown>[]>(
  questions: Questions,
): Effect.Effect<
  { -readonly [Index in keyof Questions]: Effect.Effect.Success<Questions[Index]> },
  Effect.Effect.Error<Questions[number]>
> {
  return Effect.gen(function* () {
    const [pending, answers]: [Effect.Effect<unknown, unknown>[], unknown[]] = [[], []];
    for (const question of questions) {
      // The first needs no fiber of its own, and nor does one that has its answer already.
      const isForked = pending.length > 0 && !Exit.isExit(question);
      pending.push(isForked ? Effect.flatten((yield* Effect.fork(question)).await) : question);
    }
    for (const answer of pending) answers.push(yield* answer);
    return answers;
  }) as never;
}

/** Whether a host is this computer, with this user's variables. */
export const isHere = (host: Host): boolean => host.env === process.env;

/** The host that a pipeline has under this name, or with none, this computer. */
export const openHost = (
  hosts: Hosts["Type"],
  pipeline: Pick<Pipeline, "hosts" | "dir">,
  name: string | undefined,
): Effect.Effect<Host, HostError | Mistake> =>
  name === undefined ? hosts.here(pipeline.dir) : hosts.open(name, pipeline.hosts?.[name] ?? {}, pipeline.dir);
