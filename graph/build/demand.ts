// Results that stand although their files are absent, because they are `temporary` or were purged behind a fetched result.
// Keys go by the recorded hashes. Only a target that must run has the files made again.

import * as Effect from "effect/Effect";
import { Blocked, Restart, type Stop } from "../model/errors.ts";
import type { Contents } from "../model/files.ts";
import { type Outcome, worstOf } from "../model/outcome.ts";
import { isGathering, splitSelector } from "../model/pipeline.ts";
import type { PlacedTarget } from "./key.ts";
import type { Node } from "./node.ts";

/** Whether a target would read a result's files where they were made, and not their fetched copies. */
function readsInPlace({ target, runner }: PlacedTarget, { host, isLocal, copies, absent = [] }: Outcome): boolean {
  if (host === target.on) return true;
  if ("send" in target.definition) return !copies || absent.some((path) => !(path in copies));
  return !copies && Boolean(isLocal && runner.whereabouts.isLocal);
}

/** The results whose files a target may read: those that it uses, directly or through gathering targets, or runs after. */
function resultsRead(placed: PlacedTarget): (readonly [Node, Outcome])[] {
  const { build, target } = placed;
  const { targets } = build.command.pipeline;
  if (!build.mayLackFiles || isGathering(target.definition)) return [];
  const labels = new Set([...target.used.map((used) => used.target), ...target.after.map(({ label }) => label)]);
  const results: (readonly [Node, Outcome])[] = [];
  for (const label of labels) {
    const node = build.knownNode(label);
    const result = node?.absent ?? node?.ended;
    if (!node || !result?.record) continue;
    if (isGathering(targets[splitSelector(label)[0]])) for (const used of result.used ?? []) labels.add(used);
    else if (readsInPlace(placed, result)) results.push([node, result]);
  }
  return results;
}

/** Has looks at inputs find an absent result's files as they were recorded, until they have been made again. */
export function assumeFiles(node: Node, { files, cwd }: Pick<PlacedTarget["runner"], "files" | "cwd">): void {
  const { absent: paths = [], record } = node.absent ?? {};
  const contents: Contents = Object.fromEntries(paths.map((path) => [path, record?.outputs[path] as string]));
  files.assume(cwd, contents);
  node.forgetFiles = () => files.forget(cwd, contents);
}

/** Asks for the absent files that a target reads, and gives the nodes that make them. A dry run needs no more. */
export function askForFiles(placed: PlacedTarget): Node[] {
  const lacking = resultsRead(placed).flatMap(([other, { absent }]) => (absent ? other : []));
  for (const other of lacking) placed.build.demand(other, placed.target.label);
  return lacking;
}

/** The step `demand`: has the absent files that a target reads made again, and then starts it over. */
export const demandFiles = (placed: PlacedTarget): Effect.Effect<void, Stop | Restart> =>
  Effect.suspend(() => {
    const { build, node, target } = placed;
    const hasReturned = (used: Outcome) => used.absent !== undefined && !build.knownNode(used.target)?.absent;
    if (node.isStale || target.used.some(hasReturned)) return new Restart();
    const lacking = askForFiles(placed);
    if (lacking.length === 0) return Effect.void;
    const ended = (other: Node) =>
      build.waits.until(node.instance, other.instance, other.standing, (now) => now.outcome);
    return Effect.flatMap(Effect.forEach(lacking, ended), (outcomes): Effect.Effect<never, Stop | Restart> => {
      const by = worstOf(outcomes.filter(({ record }) => !record));
      return by ? new Blocked({ by }) : new Restart();
    });
  });

/** Starts a target over if it could not begin because another command has deleted a temporary file that it reads. */
export const restartIfDeleted = (placed: PlacedTarget): Effect.Effect<void, Stop | Restart> =>
  Effect.gen(function* () {
    const { build, node, runner } = placed;
    if (node.began !== undefined || build.command.dryRun) return;
    const isDeleted = ([{ temporary }, { absent, state }]: readonly [Node, Outcome]) =>
      temporary && !absent && state !== "pending" && temporary.runner.files === runner.files
        ? Effect.map(runner.files.areThere(temporary.runner.cwd, temporary.paths), (areThere) => !areThere)
        : Effect.succeed(false);
    const deleted = yield* Effect.filter(resultsRead(placed), isDeleted);
    for (const [other] of deleted) build.reopen(other);
    if (deleted.length > 0) return yield* new Restart();
  });
