// Measures what `clean` lists.

import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import type { HostError } from "../model/errors.ts";
import { above, isWithin } from "../model/patterns.ts";
import { sh } from "../model/shell.ts";
import { shell } from "../runners/hosted/runtime.ts";
import { type Host, together } from "../services/host.ts";
import type { Candidate, Item } from "./item.ts";
import { lineage } from "./paths.ts";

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

/**
 * Prints a letter for each path (link, exists or none), then what `du` says, and then each file that has changed
 * lately. A path that could not all be read is printed among those, after a question mark.
 */
const survey = (paths: readonly string[], days: number, isOurs: boolean): string => sh`set --
  for path in ${paths}; do
    if [ -L "$path" ]; then printf l; elif [ -e "$path" ]; then printf e; set -- "$@" "$path"; else printf n; fi
  done
  printf '\\0'
  [ $# -gt 0 ] && ${String(isOurs)} || exit 0
  du -sk "$@" 2>/dev/null
  printf '\\0'
  [ ${String(days)} = 0 ] || find "$@" -maxdepth 2 -mmin -${String(Math.ceil(days * 1440))} -print0 ||
    for path; do find "$path" -maxdepth 2 -mmin -1 >/dev/null || printf '?%s\\0' "$path"; done`;

const measureBatch = (host: Host, root: string, days: number, batch: readonly Candidate[]) =>
  Effect.gen(function* () {
    const paths = batch.map(({ path }) => path);
    const [reals, [types = "", sizes = "", ...found]] = yield* Effect.all(
      [resolved(host, [root, ...paths]), fieldsFrom(host, survey(paths, days, !batch[0]?.foreign))],
      together,
    );
    const bytes = new Map([...sizes.matchAll(/^(\d+)\t(.*)$/gm)].map(([, size, path]) => [path, Number(size) * 1024]));
    const marked = new Set(found.flatMap(lineage));
    return batch.flatMap((candidate, index): Item[] => {
      if (types[index] === "n") return [];
      const { path } = candidate;
      const real = reals.get(path) ?? path;
      // The way to the root is the user's own choice, links and all.
      const isLinked =
        types[index] === "l" || (isWithin(path, root) && real !== reals.get(root) + path.slice(root.length));
      const keep = [
        isLinked && "it is, or lies behind, a symbolic link",
        candidate.keep,
        marked.has(path) && `it changed in the last ${days === 1 ? "day" : `${days} days`}`,
        marked.has(`?${path}`) && "it could not all be read",
      ].find(Boolean);
      return [{ ...candidate, real, bytes: bytes.get(path) ?? null, keep: keep || undefined }];
    });
  });

const [atOnce, largestBatch] = [8, 200];

/** `du` counts a file once, so a batch has paths of one depth, none of which can lie in another. */
function batchesOf(candidates: readonly Candidate[]): Candidate[][] {
  const alike = Arr.groupBy(candidates, ({ path, foreign }) => `${above(path).length} ${Boolean(foreign)}`);
  return Object.values(alike).flatMap((group) =>
    Arr.chunksOf(group, Math.min(largestBatch, Math.ceil(group.length / atOnce))),
  );
}

/**
 * The candidates that exist, with their sizes. Links are kept, and so is what has changed lately, by the host's clock
 * and two levels deep.
 */
export const measure = (
  host: Host,
  root: string,
  days: number,
  candidates: readonly Candidate[],
): Effect.Effect<Item[], HostError> =>
  Effect.forEach(batchesOf(candidates), (batch) => measureBatch(host, root, days, batch), { concurrency: atOnce }).pipe(
    Effect.map(Arr.flatten),
  );
