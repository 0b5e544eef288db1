// The life of a target, wherever it runs:
//
//     resolve → key → observe → decide → permit → demand → claim → run → verify → record → fetch
//
// A step that finds the world changed under it fails with `Restart`, and the scheduler begins again from the top.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { Restart, type Stop } from "../model/errors.ts";
import type { Ending } from "../model/outcome.ts";
import type { ResultRecord } from "../model/record.ts";
import { isSelected } from "../plan/instances.ts";
import type { Match } from "../services/adoption.ts";
import type { Attempt } from "../services/runner.ts";
import { describeWork, isPlain, type Recipe, type ResolvedTarget } from "../services/target.ts";
import { accept } from "./accept.ts";
import { awaitTurn, insistOnOwnHost, mayStart, permit } from "./command.ts";
import { demandFiles, restartIfDeleted } from "./demand.ts";
import { evaluationOf, forSubject, type KeyedTarget, type PlacedTarget, toolsToRecord } from "./key.ts";
import type { Build, Node } from "./node.ts";
import { noteBegun, noteStart } from "./notes.ts";
import { retireOrphanedInputs, retireOrphans } from "./orphans.ts";
import { askAboutTool, consultStores, foresee, observeAndDecide, type Plan, searchForResult } from "./plan.ts";
import { keyDespitePurge } from "./purge.ts";
import { present, recordFor } from "./record.ts";
import { resolve } from "./resolve.ts";
import { failOrRetry } from "./retry.ts";
import { run } from "./run.ts";
import { changedInput, marksBeforeRun, verify } from "./verify.ts";

type Life = Effect.Effect<Ending, Stop | Restart>;

export const lifecycle = (build: Build, node: Node): Life =>
  Effect.flatMap(resolve(build, node), (target) =>
    "skip" in target
      ? Effect.succeed<Ending>({ state: "skipped", reason: target.skip })
      : atItsPlace(build, node, target),
  );

const atItsPlace: (build: Build, node: Node, target: ResolvedTarget) => Life = Effect.fnUntraced(
  function* (build, node, target) {
    yield* insistOnOwnHost(build.command, target.on);
    node.runner = yield* build.runners.open(target, node.standing);
    const placed = { build, node, target, runner: node.runner };
    return yield* Effect.tapErrorTag(decideAndAct(placed), "Failed", () => restartIfDeleted(placed));
  },
);

const decideAndAct: (placed: PlacedTarget) => Life = Effect.fnUntraced(function* (placed) {
  const { build, node, target } = placed;
  const { command } = build;
  const keyed = yield* keyDespitePurge(placed);
  node.evaluation = evaluationOf(keyed);
  if (command.accept && isSelected(node.instance, command.goals)) return yield* accept(keyed);

  const first = yield* observeAndDecide(keyed);
  if (first.observed.isForOthers) return yield* atItsPlace(build, node, forSubject(target, command.subject));
  if (!first.hasBegun) yield* retireOrphanedInputs(keyed);
  const plan = yield* consultStores(keyed, first);
  const { decision } = plan;
  if (decision.do === "cached") {
    node.evaluation = { ...node.evaluation, absent: decision.absent };
    return yield* present(keyed, "cached", plan.reason, decision.record, plan.source);
  }
  node.evaluation = { ...node.evaluation, changes: plan.changes };
  const match = yield* searchForResult(keyed, plan);
  if (command.dryRun && !(command.runTasks && isPlain(target) && target.definition.uses))
    return yield* foresee(keyed, plan, match);
  if (decision.do === "ask") return yield* askAboutTool(target, decision.reason);

  // With `adopt`, the needs are built only here, once nothing has been found.
  const recipe = match || decision.do === "restore" || plan.isAdopting ? undefined : yield* target.recipe;
  if (recipe?.skipped) return { state: "skipped", reason: `${recipe.skipped} is skipped` };
  // An open attempt may rest on a result that building those needs has just replaced.
  const again = target.adopt && recipe && decision.do === "attach" ? yield* observeAndDecide(keyed) : plan;
  const final = again.decision.do === "run" ? again : plan;
  if (recipe && !final.hasBegun) {
    yield* permit(command, target.definition.outward, () => describeWork(target, recipe.env));
    yield* Effect.zipRight(mayStart(command), demandFiles(keyed));
  }
  return yield* Effect.scoped(perform(keyed, final, recipe, match));
});

/** The part of the lifecycle that holds the target's place. */
const perform = Effect.fnUntraced(function* (
  keyed: KeyedTarget,
  plan: Plan,
  recipe: Recipe | undefined,
  match: Match | null,
) {
  const { build, node, target, runner, key, inputs, sent } = keyed;
  const claiming = runner.claim(plan.decision, match !== null || plan.isAdopting);
  // A target with `may-need` waits for others while it runs, so it must hold nothing that they could need.
  if (!recipe?.mayNeed) yield* recipe && !plan.hasBegun ? awaitTurn(build.command, claiming) : claiming;
  // The claim may have taken hours, in which another command may have been here.
  const { decision, observed } = yield* observeAndDecide(keyed);
  if (node.isStale || decision.do !== plan.decision.do || (yield* changedInput(keyed, "recent")))
    return yield* new Restart();
  if (!plan.hasBegun) yield* retireOrphans(keyed, observed.previous);
  const { leftovers } = yield* noteStart(keyed);
  if (decision.do === "restore") {
    yield* runner.restore(decision.record, { inputs, leftovers });
    return yield* present(keyed, "restored", plan.reason, decision.record, plan.source);
  }

  const { rerun } = node;
  const marks = yield* marksBeforeRun(keyed, decision);
  const tools = yield* toolsToRecord(keyed, recipe);
  const attempt = yield* runner.begin({ key, decision, recipe, match, inputs, sent, marks, tools, rerun, leftovers });
  const began = yield* noteBegun(keyed, plan.reason);
  const working = work(keyed, attempt, recipe, observed.record, began);
  const record = yield* Effect.catchTag(working, "Failed", (failure) => failOrRetry(keyed, attempt, failure));
  if (typeof record === "string") return { state: "skipped", reason: record } satisfies Ending;

  if (attempt.adopted) return yield* present(keyed, "adopted", `found in ${attempt.dir}`, record);
  // A task kind that always runs, with no directory or job, is a check. If it finds all as it was, nothing was built.
  const isCheck = target.always && target.dir === undefined && !target.job && recipe?.call && !rerun;
  return yield* isCheck && observed.record?.result === record.result
    ? present(keyed, "cached", "checked again, and unchanged", record)
    : present(keyed, "built", plan.reason, record, undefined, rerun);
});

/** Runs, verifies and records. Gives the record, or why the target's task kind skipped it. */
const work = Effect.fnUntraced(function* (
  keyed: KeyedTarget,
  attempt: Attempt,
  recipe: Recipe | undefined,
  before: ResultRecord | null,
  began: number,
) {
  const result = yield* attempt.supervise(run(keyed, attempt, recipe));
  if (result.skipped) return result.skipped;
  const outputs = yield* verify(keyed, attempt, result);
  const made = recordFor(keyed, attempt, result.value, outputs, before);
  return yield* attempt.commit({ ...made, spans: [{ began, ended: yield* Clock.currentTimeMillis }] }, result);
});
