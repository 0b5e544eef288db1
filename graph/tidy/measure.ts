import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import type { Host, HostError } from "../host.ts";
import { shell } from "../hosted/runtime.ts";
import { isWithin } from "../patterns.ts";
import { sh } from "../shell.ts";
import type { Candidate, Item } from "./item.ts";

export const together = { concurrency: "unbounded" } as const;

/** The fields that a script prints, each ended by a zero byte. */
export const fieldsFrom = (host: Host, script: string): Effect.Effect<string[], HostError> =>
  Effect.map(shell(host, script), (text) => text.split("\0").slice(0, -1));

/** The names in a directory, hidden ones aside. */
export const namesIn = (host: Host, dir: string): Effect.Effect<string[], HostError> =>
  fieldsFrom(host, sh`shopt -s nullglob; for each in ${dir}/*; do printf '%s\\0' "\${each##*/}"; done`);

/** Absolute paths with the links among their directories resolved. They need not exist. */
export const resolved = (host: Host, paths: readonly string[]): Effect.Effect<Map<string, string>, HostError> =>
  Effect.map(
    fieldsFrom(
      host,
      sh`for path in ${paths}; do
        dir=$path
        until [ -z "$dir" ] || cd -P -- "$dir" 2>/dev/null; do
          case $dir in */*) dir=\${dir%/*} ;; *) dir= ;; esac
        done
        printf '%s\\0' "\${dir:+\${PWD%/}}\${path#"$dir"}"
      done`,
    ),
    (reals) => new Map(Arr.zip(paths, reals)),
  );

const measureSome = (host: Host, root: string, days: number, some: readonly Candidate[]) =>
  Effect.gen(function* () {
    const paths = some.map(({ path }) => path);
    const [reals, [types = "", sizes = "", ...changed]] = yield* Effect.all(
      [
        resolved(host, [root, ...paths]),
        fieldsFrom(
          host,
          sh`set --
          for path in ${paths}; do
            if [ -L "$path" ]; then printf l; elif [ -e "$path" ]; then printf e; set -- "$@" "$path"; else printf n; fi
          done
          printf '\\0'
          [ $# -gt 0 ] && ${String(!some.every(({ foreign }) => foreign))} || exit 0
          du -sk "$@" 2>/dev/null
          printf '\\0'
          [ ${String(days)} = 0 ] || find "$@" -maxdepth 2 -mmin -${String(Math.ceil(days * 1440))} -print0 || printf '?\\0'`,
        ),
      ],
      together,
    );
    const bytes = new Map([...sizes.matchAll(/^(\d+)\t(.*)$/gm)].map(([, size, path]) => [path, Number(size) * 1024]));
    return some.flatMap((candidate, index): Item[] => {
      if (types[index] === "n") return [];
      const { path } = candidate;
      const real = reals.get(path) ?? path;
      // The way to the root is the user's own choice, links and all.
      const isLinked =
        types[index] === "l" || (isWithin(path, root) && real !== reals.get(root) + path.slice(root.length));
      const keep = [
        isLinked && "it is, or lies behind, a symbolic link",
        candidate.keep,
        changed.some((each) => isWithin(each, path)) && `it changed in the last ${days === 1 ? "day" : `${days} days`}`,
        changed.includes("?") && "it could not all be read",
      ].find(Boolean);
      return [{ ...candidate, real, bytes: bytes.get(path) ?? null, keep: keep || undefined }];
    });
  });

/**
 * The candidates that exist, with their sizes. Links are kept, and so is what has changed lately, by the host's clock
 * and two levels deep. Those measured in one `batch` must not lie in each other.
 */
export const measure = (
  host: Host,
  root: string,
  days: number,
  candidates: readonly Candidate[],
  batch: number,
): Effect.Effect<Item[], HostError> =>
  Effect.map(
    Effect.forEach(Arr.chunksOf(candidates, batch), (some) => measureSome(host, root, days, some), { concurrency: 8 }),
    Arr.flatten,
  );
