// A host's operations, made of bash and coreutils.

import { randomBytes } from "node:crypto";
import { posix } from "node:path";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { bytesOf, Failed, type FileStat, type HostError, processTag, sh, type Waiting } from "../../../graph/index.ts";
import type { Transport } from "../transport.ts";
import { lastLine } from "./config.ts";
import { diskOver } from "./disk.ts";
import looks from "./looks.sh";
import { batched, type Run } from "./session-calls.ts";

const piece = 2 << 20;
const piecesInFlight = 4;
const pathsPerCall = 200;
/** A longer text is quicker to send as input, at the price of a few processes. */
const longestInline = 16_384;

const absence = /: (No such file or directory|Not a directory)$/;

/** Undefined for an error other than absence. */
function parseStat(line: string): FileStat | null | undefined {
  const [, mode, signature, size, modified] = /^([\da-fA-F]+) ((\d+) \d+ (\S+) \S+)$/.exec(line) ?? [];
  if (!mode || !signature) return absence.test(line) ? null : undefined;
  const kind = Number.parseInt(mode, 16) >> 12;
  // BSD describes a link that leads nowhere.
  if (kind === 0o12) return null;
  return { type: kind === 0o4 ? "directory" : "file", size: Number(size), modified: Number(modified), signature };
}

/** `fill` prints the contents. The name of the temporary file differs between a lost try and its repetition. */
const replaceFile = (path: string, fill: string, check = "true"): string =>
  `${sh`path=${path} dir=${posix.dirname(path)} temporary=${posix.dirname(path)}/.${processTag}-$$.tmp`}
[ ! -d "$path" ] || { echo "$path: Is a directory" >&2; exit 1; }
[ -d "$dir" ] || mkdir -p "$dir" || exit
${fill} >"$temporary" && ${check} && exec mv -f "$temporary" "$path"
rm -f "$temporary"; exit 1`;

/** A host's operations, made of bash and coreutils. Each gives what the local transport gives. */
export function operationsOver(name: string, run: Run): Omit<Transport, "name" | "env" | "close"> {
  const reach = <A>(call: () => Promise<A>) => Effect.tryPromise({ try: call, catch: (error) => error as Waiting });
  // Errors are told apart by their English words.
  const runPlainly: Run = (script, input) => run(`export LC_ALL=C\n${script}`, input);
  const failure = (verb: string, path: string, said: string) =>
    new Failed({ reason: `cannot ${verb} ${path} on ${name}: ${lastLine(said).split(": ").at(-1) || "it failed"}` });

  const marker = randomBytes(8).toString("hex");
  /** Calls a function of `looks.sh`. Those that are called together share one process, and run in order. */
  const answerTo = batched(pathsPerCall, async (calls) => {
    const { stdout } = await run(
      calls.map((call) => `${call} 2>&1; printf %s $(($? > 0))${marker}`).join("\n"),
      undefined,
      looks,
    );
    return stdout.toString().split(marker).slice(0, -1);
  });
  /** A call's output, or null if it failed for want of the file. Its status, 0 or 1, is the answer's last character. */
  const look = (verb: string, path: string, call: string): Effect.Effect<string | null, HostError> =>
    Effect.flatMap(
      reach(() => answerTo(call)),
      (answer = "") => {
        const said = answer.slice(0, -1);
        if (answer.endsWith("0")) return Effect.succeed(said);
        return absence.test(lastLine(said)) ? Effect.succeed(null) : Effect.fail(failure(verb, path, said));
      },
    );

  const statLine = batched(pathsPerCall, async (paths) => {
    const lines = (await run(sh`stat_files ${paths}`, undefined, looks)).stdout.toString().trimEnd().split("\n");
    return lines.length === paths.length ? lines : [];
  });
  const stat: Transport["stat"] = (path) =>
    Effect.flatMap(
      reach(() => statLine(path)),
      (line = "stat gave no answer") => {
        const found = parseStat(line);
        return found === undefined ? Effect.fail(failure("examine", path, line)) : Effect.succeed(found);
      },
    );

  const pieceAt = (path: string, offset: number): Effect.Effect<Buffer, HostError> =>
    Effect.flatMap(
      reach(() => runPlainly(sh`set -o pipefail; tail -c +${`${offset + 1}`} <${path} | head -c ${`${piece}`}`)),
      // After a full piece, `tail` fails on its closed pipe.
      ({ status, stdout, stderr }) =>
        status === 0 || stdout.length === piece ? Effect.succeed(stdout) : Effect.fail(failure("read", path, stderr)),
    );
  const piecesFrom = (path: string, from: number): Stream.Stream<Buffer, HostError> =>
    Stream.flatMap(stat(path), (found) => {
      const length = Math.max(1, Math.ceil(((found?.size ?? 0) - from) / piece));
      return Stream.fromIterable(Array.from({ length }, (_, index) => from + index * piece));
    }).pipe(
      Stream.mapEffect((offset) => pieceAt(path, offset), { concurrency: piecesInFlight }),
      Stream.takeUntil((bytes) => bytes.length < piece),
    );

  return {
    disk: diskOver(name, run),
    exec: (script, functions) =>
      Effect.map(
        reach(() => run(script, undefined, functions)),
        (reply) => ({ ...reply, stdout: reply.stdout.toString() }),
      ),
    pipe: (script, input, functions) => reach(() => run(script, input, functions)),
    stat,
    read: (path) => look("read", path, sh`read_file ${path}`),
    stream: (path, from = 0) =>
      Stream.flatMap(pieceAt(path, from), (first) =>
        Stream.concat(Stream.make(first), first.length < piece ? Stream.empty : piecesFrom(path, from + piece)),
      ).pipe(Stream.filter((bytes) => bytes.length > 0)),
    write: (path, text) =>
      Effect.flatMap(
        reach(() => {
          if (text.length <= longestInline && !text.includes("\0")) {
            return runPlainly(replaceFile(path, sh`printf %s ${text}`));
          }
          const bytes = Buffer.from(bytesOf(text));
          return runPlainly(replaceFile(path, "cat", `[ $(wc -c <"$temporary") -eq ${bytes.length} ]`), bytes);
        }),
        ({ status, stderr }) => (status === 0 ? Effect.void : Effect.fail(failure("write", path, stderr))),
      ),
    hash: (path) => Effect.map(look("read", path, sh`hash_file ${path}`), (line) => line?.slice(0, 64) ?? null),
    list: (dir, depth = Number.POSITIVE_INFINITY) =>
      Effect.map(look("list", dir, sh`list_files "" ${String(Math.min(depth, 4096))} ${dir}`), (names) =>
        (names ?? "").split("\0").slice(0, -1).sort(),
      ),
  };
}
