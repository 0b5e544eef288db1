// This computer as a host.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream, readdirSync, realpathSync, statSync } from "node:fs";
import type { Writable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import {
  bytesOf,
  Failed,
  type FileStat,
  type Input,
  ifThere,
  localDisk,
  messageOf,
  readIfThere,
  writeAtomically,
} from "../../graph/index.ts";
import { processChannel } from "./process-channel.ts";
import { Session } from "./session.ts";
import type { Transport } from "./transport.ts";

const failure = (error: unknown): Failed => new Failed({ reason: messageOf(error) });

const onDisk = <A>(act: () => A): Effect.Effect<A, Failed> => Effect.try({ try: act, catch: failure });

const seconds = (nanoseconds: bigint): string =>
  `${nanoseconds / 1_000_000_000n}.${String(nanoseconds % 1_000_000_000n).padStart(9, "0")}`;

/** Most files that are asked for are missing, and an exception costs far more than this look. */
const isThere = (path: string): boolean => Boolean(ifThere(() => statSync(bytesOf(path), { throwIfNoEntry: false })));

function stat(path: string): FileStat | null {
  const stats = ifThere(() => statSync(path, { bigint: true, throwIfNoEntry: false }));
  if (!stats) return null;
  return {
    type: stats.isDirectory() ? "directory" : "file",
    size: Number(stats.size),
    modified: Number(seconds(stats.mtimeNs)),
    signature: `${stats.size} ${stats.ino} ${seconds(stats.mtimeNs)} ${seconds(stats.ctimeNs)}`,
  };
}

/** Links are followed, except back to a directory above. */
function list(dir: string, depth: number, above: readonly string[] = []): string[] {
  const real = ifThere(() => realpathSync.native(dir));
  const entries =
    real === null || above.includes(real) ? null : ifThere(() => readdirSync(dir, { withFileTypes: true }));
  return (entries ?? []).flatMap((entry) => {
    const path = `${dir}/${entry.name}`;
    const type = entry.isFile() ? "file" : stat(path)?.type;
    if (type !== "directory") return type ? [entry.name] : [];
    return depth > 1 ? list(path, depth - 1, [...above, real as string]).map((below) => `${entry.name}/${below}`) : [];
  });
}

/** A script in a bash of its own. In a session, only GNU's tools could take its input faster than byte by byte. */
const pipeThrough = (script: string, input: Input | undefined, env: NodeJS.ProcessEnv) =>
  Effect.tryPromise({
    try: async () => {
      // Arguments are UTF-8, and names in a script may not be.
      const child = spawn("bash", ["--norc", "-p", "-c", 'eval "$(cat <&3)"'], {
        env,
        detached: true,
        stdio: ["pipe", "pipe", "pipe", "pipe"],
      });
      (child.stdio[3] as Writable).on("error", () => {}).end(bytesOf(script));
      child.stdin.on("error", () => {});
      for (const part of [input ?? []].flat()) child.stdin.write(part);
      child.stdin.end();
      const [[status], stdout, stderr] = await Promise.all([
        once(child, "close"),
        buffer(child.stdout),
        text(child.stderr),
      ]);
      return { status: (status as number | null) ?? 1, stdout, stderr };
    },
    catch: failure,
  });

/** This computer. Files are reached directly, and a shell is started only for the first script. */
export function localTransport(name: string, env: NodeJS.ProcessEnv): Transport {
  let session: Session | undefined;
  let isClosed = false;
  return {
    name,
    env,
    disk: localDisk,
    exec: (script, functions) =>
      Effect.tryPromise({
        try: async () => {
          if (isClosed) throw new Error("closed");
          if (!session || session.isLost)
            session = new Session(processChannel("bash", ["--norc", "--noprofile", "-s"], env));
          const reply = await session.run(script, undefined, functions);
          return { ...reply, stdout: reply.stdout.toString() };
        },
        catch: (error) => new Failed({ reason: `the shell on this computer ended: ${messageOf(error)}` }),
      }),
    pipe: (script, input, functions = "") => pipeThrough(`${functions}\n${script}`, input, env),
    stat: (path) => onDisk(() => stat(path)),
    read: (path) => onDisk(() => (isThere(path) ? readIfThere(path) : null)),
    stream: (path, start = 0) =>
      Stream.suspend(() =>
        Stream.fromAsyncIterable(createReadStream(bytesOf(path), { start, highWaterMark: 1 << 20 }), failure),
      ),
    write: (path, text) => onDisk(() => writeAtomically(path, bytesOf(text))),
    hash: (path) =>
      Effect.flatMap(localDisk.list([{ path, depth: 0, follow: true }]), ([listing]) => {
        const entry = listing?.get("");
        return entry
          ? Effect.map(localDisk.hash([[path, entry]]), ([hashed]) => hashed?.hash ?? null)
          : Effect.succeed(null);
      }),
    list: (dir, depth = Number.POSITIVE_INFINITY) => onDisk(() => (isThere(dir) ? list(dir, depth).sort() : [])),
    close() {
      isClosed = true;
      session?.close();
    },
  };
}
