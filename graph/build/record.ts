// The step `record`, and what is done with a result once a target has one.

import * as Effect from "effect/Effect";
import type { Stop } from "../model/errors.ts";
import type { Contents } from "../model/files.ts";
import { canonical, type Json, sha256 } from "../model/json.ts";
import type { Ending } from "../model/outcome.ts";
import { isEmpty, type ResultRecord, recordOf } from "../model/record.ts";
import { changedTool } from "../model/tools.ts";
import type { Attempt } from "../services/runner.ts";
import { guessTools, type KeyedTarget } from "./key.ts";
import { noteOutputs } from "./notes.ts";
import { storesFor } from "./plan.ts";
import { surroundingsOf } from "./run.ts";

/** `before` is the record that the same key had, if the target has run again. */
export function recordFor(
  { build, key }: KeyedTarget,
  { tools }: Attempt,
  value: Json,
  outputs: Contents,
  before: ResultRecord | null,
): ResultRecord {
  const record = { ...recordOf(build.command.pipeline.identity.name, key, value, outputs), tools };
  if (!before || !isEmpty(record) || !isEmpty(before)) return record;
  // With no outputs and no value to show that other tools made it, dependents must still learn of that.
  return {
    ...record,
    result: changedTool(before.tools ?? {}, tools) ? sha256(canonical([key.hash, tools])) : before.result,
  };
}

/** Tells the jobs that run after this target where its result is. */
export function publishPlace({ node, runner, key }: KeyedTarget, { attempt }: ResultRecord): void {
  if (attempt)
    node.standing.set({
      ...node.standing.value,
      placement: { key, dir: runner.whereabouts.dir ?? runner.cwd, attempt },
    });
}

/** Ends a target with a result, new or not: uploads it if asked, and lets its task kind print it or remark on it. */
export const present = (
  keyed: KeyedTarget,
  state: "built" | "cached" | "restored" | "adopted",
  reason: string,
  found: ResultRecord,
  source?: string,
  renew: boolean = false,
): Effect.Effect<Ending, Stop> =>
  Effect.gen(function* () {
    const { build, node, target, runner } = keyed;
    const { command } = build;
    let record = found;
    if (!record.tools && !command.dryRun) {
      // Format 1 recorded no tools, and is taken to have used today's.
      record = { ...record, tools: target.env ? yield* guessTools(keyed, yield* target.recipe) : {} };
      yield* runner.save(record);
    }
    publishPlace(keyed, record);
    if (!command.dryRun) noteOutputs(keyed);
    if (record.accepted || target.used.some(({ restsOnAccepted }) => restsOnAccepted)) {
      node.evaluation = { ...node.evaluation, restsOnAccepted: true };
    } else if (command.gates.has("upload") && !record.modes && !isEmpty(record)) {
      yield* storesFor(keyed)?.upload(target, record, renew) ?? Effect.void;
    }
    const call = target.definition.uses && !target.adopt ? (yield* target.recipe).call : undefined;
    if (call?.kind.announce && !command.dryRun) {
      node.evaluation = { ...node.evaluation, verdict: record.value };
      yield* call.kind.announce(record.value, call.args, yield* surroundingsOf(keyed, runner.whereabouts.dir));
    }
    return source ? { state: "restored", reason: `from ${source}`, record } : { state, reason, record };
  });
