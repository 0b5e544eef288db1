// A batch is one submission for several attempts: a job array, a pack, or an array of packs. Its files are:
//
//     batches/ID/           the step that submits it
//     batches/ID/members    its attempts, element by element
//     batches/ID/I.sh       what element I runs
//
// Before it submits, the step claims each attempt by linking its own `owner` into the attempt's `submit.N`. So an
// attempt has one submission N, in a batch or alone, and the count of links tells when a batch has no more use.

import * as Effect from "effect/Effect";
import type { HostError } from "../../model/errors.ts";
import { parseStored } from "../../model/json.ts";
import { sh } from "../../model/shell.ts";
import type { Host } from "../../services/host.ts";

export interface StoredBatch {
  readonly format: 1;
  /** Attempts, as `KEY/N`. */
  readonly elements: readonly (readonly string[])[];
}

/** An attempt's place in a batch. */
export interface BatchPlace {
  /** Its element's index, unless the batch is a single job. */
  readonly index: number | undefined;
  /** The attempts that share its element, if there are several. */
  readonly pack: readonly string[] | undefined;
}

export const batchDir = (state: string, id: string): string => `${state}/batches/${id}`;

/** How a batch's step names itself in `owner`. No label has a space before its colon. */
export const batchOwner = (id: string): string => `batch ${id}`;

export const batchIn = (owner: string | null): string | undefined =>
  /^\S+ \S+ \S+ batch (\w+)$/m.exec(owner ?? "")?.[1];

export const readBatch = (host: Host, dir: string): Effect.Effect<ReadonlyMap<string, BatchPlace>, HostError> =>
  Effect.map(host.read(`${dir}/members`), (text) => {
    const elements = parseStored<StoredBatch>(text, 1)?.elements ?? [];
    const placeOf = (members: readonly string[], index: number): BatchPlace => ({
      index: elements.length > 1 ? index : undefined,
      pack: members.length > 1 ? members : undefined,
    });
    return new Map(elements.flatMap((members, index) => members.map((member) => [member, placeOf(members, index)])));
  });

/**
 * Bash that claims these submissions, given as `KEY/N/submit.M`, or ends the step. They are claimed in sorted order,
 * so that of two commands with the same attempts one gets them all.
 */
export const claiming = (state: string, dir: string, submissions: readonly string[]): string =>
  `${sh`(cd ${state}/work && set -- ${[...submissions].sort()}`} &&
  for each; do [ ! -e "\${each%/*}.end" ] || exit; done && mkdir -p "$@" &&
  ${sh`for each; do ln ${dir}/owner "$each/owner" || exit; done) || { echo >${dir}/untaken; exit 1; }`}`;

/** Bash that succeeds if none of a pack's attempts has anything left to do in its job. */
export const isPackIdle = (state: string, pack: readonly string[]): string =>
  `${sh`cd ${state}/work && for each in ${pack}`}; do
    [ ! -d "$each" ] || [ -e "$each.end" ] || [ -e "$each/run/exit" ] || [ -e "$each/run/stop" ] || exit
  done`;

/** Bash that lists, each ended by a zero byte, the batches that no attempt refers to any more or that never started. */
export const spentBatches = (state: string): string =>
  `${sh`cd ${state}/batches`} 2>/dev/null || exit 0
  find . -maxdepth 2 \\( -name owner -links 1 -o -name members -mtime +0 \\) | while IFS=/ read -r _ id file; do
    case $file in (owner) [ -e "$id/exit" ] ;; (*) [ ! -e "$id/owner" ] ;; esac && printf '%s\\0' "$id"
  done; true`;

export const sweepBatches = (state: string): string =>
  `(${spentBatches(state)}) | while IFS= read -r -d '' id; do ${sh`rm -rf ${state}/batches/`}"\${id:?}"; done
  ${sh`rmdir ${state}/batches`} 2>/dev/null; true`;
