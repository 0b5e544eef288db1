// The step `record`, and what is done with a result once a target has one.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { chosenAmong } from "../model/copies.ts";
import { Failed, type Stop } from "../model/errors.ts";
import type { Contents } from "../model/files.ts";
import { canonical, type Json } from "../model/json.ts";
import type { Ending } from "../model/outcome.ts";
import { relativeTo, splitPatterns, takesIn, unquote } from "../model/patterns.ts";
import { isEmpty, linkEnds, type ResultRecord, recordOf, resultWith } from "../model/record.ts";
import { changedTool } from "../model/tools.ts";
import type { Attempt } from "../services/runner.ts";
import { fetchFiles } from "./fetch.ts";
import { guessTools, type KeyedTarget } from "./key.ts";
import { noteOutputs } from "./notes.ts";
import { storesFor } from "./plan.ts";
import { surroundingsOf } from "./run.ts";

/** What stands for the part of a result that its outputs do not show: the rest of its `dir`, or what a link leads to. */
function hiddenPart(
  { target, runner, key }: KeyedTarget,
  outputs: Contents,
  repeat: Attempt["repeat"],
): Json | undefined {
  if (target.definition.run === undefined || target.always) return undefined;
  const isOutput = takesIn(target.outputs);
  const ends = linkEnds(runner.cwd, outputs).filter((end) => !isOutput(relativeTo(runner.cwd, end)));
  // Links give a place many paths, so a `dir` is known by its last name, and any file that was read may be meant.
  const leadsInside = (end: string) => end.split("/").includes(posix.basename(runner.cwd));
  if (target.dir !== undefined && (target.outputs.length === 0 || ends.some(leadsInside)))
    return repeat ? [key.hash, repeat] : key.hash;
  if (ends.length === 0) return undefined;
  return Object.fromEntries(
    Object.entries(key.ingredients).filter(([name]) => /^(input|send|need|want|after|tool) /.test(name)),
  );
}

/** `before` is the record that the same key had, if the target has run again. */
export function recordFor(
  keyed: KeyedTarget,
  { tools, repeat }: Attempt,
  value: Json,
  outputs: Contents,
  before: ResultRecord | null,
): ResultRecord {
  const { build, key } = keyed;
  const record = { ...recordOf(build.command.pipeline.identity.name, key, value, outputs), tools };
  const hidden = hiddenPart(keyed, outputs, repeat);
  if (hidden) return isEmpty(record) && !repeat ? record : { ...record, result: resultWith(record.result, hidden) };
  if (!before || before.accepted || !isEmpty(record) || !isEmpty(before)) return record;
  // With no outputs and no value to show that other tools made it, dependents must still learn of that.
  return { ...record, result: changedTool(before.tools ?? {}, tools) ? resultWith(key.hash, tools) : before.result };
}

/** Fails on a pattern under `fetch` or `temporary` that chooses nothing, which is most likely misspelt. */
function insistOnChoices({ target }: KeyedTarget, { outputs }: ResultRecord): Effect.Effect<void, Failed> {
  for (const key of ["fetch", "temporary"] as const) {
    if (target[key].length === 0 || target[key] === target.outputs) continue;
    const { adding, optional } = splitPatterns(target[key]);
    const idle = adding.find((pattern) => !optional.includes(pattern) && chosenAmong(outputs, [pattern]).length === 0);
    if (idle === undefined) continue;
    const reason = `none of its outputs matches ${unquote(idle)} in ${key}. Correct the pattern, or start it with ? if it may match nothing. Its result is kept`;
    return new Failed({ reason, needsUser: true });
  }
  return Effect.void;
}

/** Fails if a result was made again with another value than a `for` has read, since a command expands a target only once. */
function insistOnValueRead({ node }: KeyedTarget, { value }: ResultRecord): Effect.Effect<void, Failed> {
  if (!node.expands || canonical(node.expands.value) === canonical(value)) return Effect.void;
  const reason = `it was made again with another value, after ${node.expands.target} had made its instances from the old one. Its result is kept. Run make again`;
  return new Failed({ reason, transient: true });
}

/** Tells the jobs that run after this target where its result is. */
export function publishPlace({ node, runner, key }: KeyedTarget, { attempt }: ResultRecord): void {
  if (attempt)
    node.standing.set({
      ...node.standing.value,
      placement: { key, dir: runner.whereabouts.dir ?? runner.cwd, attempt },
    });
}

/** Ends a target with a result, new or not: uploads it if asked, lets its task kind print it or remark on it, and fetches it. */
export const present: (
  keyed: KeyedTarget,
  state: "built" | "cached" | "restored" | "adopted",
  reason: string,
  found: ResultRecord,
  source?: string,
  renew?: boolean,
) => Effect.Effect<Ending, Stop> = Effect.fnUntraced(function* (keyed, state, reason, found, source, renew = false) {
  const { build, node, target, runner } = keyed;
  const { command } = build;
  let record = found;
  if (!record.tools && !command.dryRun) {
    // Format 1 recorded no tools, and is taken to have used today's.
    record = { ...record, tools: target.env ? yield* guessTools(keyed, yield* target.recipe) : {} };
    yield* runner.save(record);
  }
  const { uses } = target.definition;
  const failure = uses && (yield* command.kind(uses)).failure?.(record.value, target.label);
  if (failure) {
    node.evaluation = { ...node.evaluation, verdict: record.value };
    return yield* failure;
  }
  publishPlace(keyed, record);
  if (!command.dryRun) noteOutputs(keyed);
  yield* insistOnValueRead(keyed, record);
  if (record.accepted || target.used.some(({ restsOnAccepted }) => restsOnAccepted)) {
    node.evaluation = { ...node.evaluation, restsOnAccepted: true };
  } else if (command.gates.has("upload") && !record.modes && !isEmpty(record)) {
    yield* storesFor(keyed)?.upload(target, record, renew) ?? Effect.void;
  }
  const call = uses && !target.adopt ? (yield* target.recipe).call : undefined;
  if (call?.kind.announce && !command.dryRun) {
    node.evaluation = { ...node.evaluation, verdict: record.value };
    yield* call.kind.announce(record.value, call.args, yield* surroundingsOf(keyed, runner.whereabouts.dir));
  }
  yield* insistOnChoices(keyed, record);
  const paths = chosenAmong(record.outputs, target.temporary);
  node.temporary = paths.length > 0 ? { runner, paths } : undefined;
  const ending: Ending = source ? { state: "restored", reason: `from ${source}`, record } : { state, reason, record };
  return yield* fetchFiles(keyed, ending);
});
