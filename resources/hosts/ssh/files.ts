// A host's operations, made of bash and coreutils.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { bytesOf, Failed, type FileStat, type HostError, processTag, sh, type Waiting } from "../../../graph/index.ts";
import type { Transport } from "../transport.ts";
import { lastLine } from "./config.ts";
import { diskOver } from "./disk.ts";
import { batched, type Run } from "./session-calls.ts";

const piece = 2 << 20;
const piecesInFlight = 4;
const pathsPerStat = 200;
/** A longer text is quicker to send as input, at the price of a few processes. */
const longestInline = 16_384;

const absence = /: (No such file or directory|Not a directory)$/;

/** Prints a line for each path: its mode in hex, size, inode and two times, or else an error. GNU's way, or BSD's. */
const statAll = (paths: readonly string[]): string => sh`set -- ${paths}
case $OSTYPE in
darwin* | *bsd*) for path; do stat -L -f '%Xp %z %i %.9Fm %.9Fc' -- "$path" 2>&1 | tail -n 1; done ;;
*) stat -L -c '%f %s %i %.9Y %.9Z' -- "$@" 2>&1 ;;
esac; true`;

/** Undefined for an error other than absence. */
function parseStat(line: string): FileStat | null | undefined {
  const [, mode, signature, size, modified] = /^([\da-fA-F]+) ((\d+) \d+ (\S+) \S+)$/.exec(line) ?? [];
  if (!mode || !signature) return absence.test(line) ? null : undefined;
  const kind = Number.parseInt(mode, 16) >> 12;
  // BSD describes a link that leads nowhere.
  if (kind === 0o12) return null;
  return { type: kind === 0o4 ? "directory" : "file", size: Number(size), modified: Number(modified), signature };
}

/** Bash reads a small file itself. One that is long, holds a NUL or gives an error is left to `cat`. */
const readOne = (path: string): string => sh`unset text; exec <${path} || exit
if IFS= read -r -d '' -n 16384 text || [ -z "\${text+set}" ]; then exec cat ${path}; fi
printf %s "$text"`;

/** `find` is no part of coreutils. The arguments after the prefix and the depth are the directories above. */
const listAll = (dir: string, depth: number): string => sh`shopt -s nullglob dotglob
walk() {
  local prefix=$1 depth=$2 entry above
  shift 2
  : <"$1/." || exit
  for entry in "$1"/*; do
    if [ -d "$entry" ]; then
      [ "$depth" -gt 1 ] || continue
      for above; do [ ! "$entry" -ef "$above" ] || continue 2; done
      [ ! -d "$entry" ] || walk "$prefix\${entry##*/}/" $((depth - 1)) "$entry" "$@"
    elif [ -e "$entry" ]; then
      printf '%s\\0' "$prefix\${entry##*/}"
    fi
  done
}
walk '' ${String(Math.min(depth, 4096))} ${dir}`;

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

  /** A script's output, or null if it failed for want of the file. */
  const look = (verb: string, path: string, script: string): Effect.Effect<string | null, HostError> =>
    Effect.flatMap(
      reach(() => runPlainly(script)),
      ({ status, stdout, stderr }) => {
        if (status === 0) return Effect.succeed(stdout.toString());
        return absence.test(lastLine(stderr)) ? Effect.succeed(null) : Effect.fail(failure(verb, path, stderr));
      },
    );

  const statLine = batched(pathsPerStat, async (paths) => {
    const lines = (await runPlainly(statAll(paths))).stdout.toString().trimEnd().split("\n");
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
    read: (path) => look("read", path, readOne(path)),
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
    hash: (path) =>
      Effect.map(
        look("read", path, sh`exec <${path} || exit; hash sha256sum 2>/dev/null && exec sha256sum; shasum -a 256`),
        (line) => line?.slice(0, 64) ?? null,
      ),
    list: (dir, depth = Number.POSITIVE_INFINITY) =>
      Effect.map(look("list", dir, listAll(dir, depth)), (names) => (names ?? "").split("\0").slice(0, -1).sort()),
  };
}
