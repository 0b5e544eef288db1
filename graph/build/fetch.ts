// The step `fetch`: brings a result's files to this computer, and keeps here the records that it rests on.

import * as Effect from "effect/Effect";
import { keepRecord } from "../history/fetched.ts";
import { attempting, type Stop } from "../model/errors.ts";
import type { Ending, Outcome } from "../model/outcome.ts";
import type { ResultRecord } from "../model/record.ts";
import { openHost } from "../services/host.ts";
import type { KeyedTarget } from "./key.ts";

/** The results whose records have been kept, so that many instances share the walk to their needs. */
const kept = new WeakSet<Outcome>();

const keepRecords = ({ build, node, target }: KeyedTarget, record: ResultRecord): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { pipeline, hosts } = build.command;
    const keep = (on: string | undefined, made: ResultRecord) =>
      Effect.flatMap(openHost(hosts, pipeline, on), ({ root }) => attempting(() => keepRecord(pipeline, root, made)));
    yield* keep(target.on, record);
    const labels = new Set(node.links);
    for (const label of labels) {
      const outcome = build.outcomeOf(label);
      if (!outcome?.record || kept.has(outcome)) continue;
      kept.add(outcome);
      if (outcome.host !== undefined) yield* keep(outcome.host, outcome.record);
      for (const link of outcome.links ?? []) labels.add(link);
    }
  });

/** The record is stored before this, so a transfer that fails costs no work. */
export function fetchFiles(keyed: KeyedTarget, ending: Ending): Effect.Effect<Ending, Stop> {
  const { build, node, target, runner } = keyed;
  const { dryRun, deputy } = build.command;
  const { record } = ending;
  if (!runner.fetch || !record || deputy) return Effect.succeed(ending);
  const keeping = target.fetch.length > 0 && !dryRun ? keepRecords(keyed, record) : Effect.void;
  return Effect.map(Effect.zipRight(keeping, runner.fetch(record)), (fetched): Ending => {
    node.evaluation = { ...node.evaluation, copies: fetched?.copies };
    if (!fetched?.isNew || ending.state !== "cached") return ending;
    return dryRun
      ? { state: "pending", reason: "its outputs would be fetched", record }
      : { state: "restored", reason: `its outputs were fetched from ${target.on}`, record };
  });
}
