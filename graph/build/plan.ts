// The steps `observe` and `decide`, and the other places where a result may be found: shared stores and `adopt`.

import * as Effect from "effect/Effect";
import { type Decision, decide } from "../model/decide.ts";
import { Failed, type Stop } from "../model/errors.ts";
import type { Change } from "../model/key.ts";
import type { Ending } from "../model/outcome.ts";
import { quote } from "../model/shell.ts";
import { changedTool } from "../model/tools.ts";
import { isSelected } from "../plan/instances.ts";
import type { Match } from "../services/adoption.ts";
import type { Observation, SharedStores } from "../services/runner.ts";
import { isPlain, type ResolvedTarget } from "../services/target.ts";
import { askForFiles } from "./demand.ts";
import { explainChanges, unfold } from "./explain.ts";
import { type KeyedTarget, toolsNow } from "./key.ts";
import { hasActedSince } from "./notes.ts";
import { checked, contextFor } from "./run.ts";
import { writtenSince } from "./verify.ts";

export interface Plan {
  readonly observed: Observation;
  readonly decision: Decision;
  /** The decision's reason in the user's terms. */
  readonly reason: string;
  readonly changes: readonly Change[] | undefined;
  /** An open attempt is to be joined, and it has started its work or is adopting a directory. */
  readonly hasBegun: boolean;
  readonly isAdopting: boolean;
  /** The shared store that the record came from. */
  readonly source?: string | undefined;
}

/** Why a target's files must be where it makes them. As a goal, a fetched result needs only its copies. */
function demandOn({ build, node, target }: KeyedTarget): string | undefined {
  if (node.demandedBy) return `${node.demandedBy} needs it`;
  return target.fetch.length === 0 && isSelected(node.instance, build.command.goals) ? "it is a goal" : undefined;
}

export const observeAndDecide: (keyed: KeyedTarget) => Effect.Effect<Plan, Stop> = Effect.fnUntraced(function* (keyed) {
  const { node, target, runner, key } = keyed;
  let observed = yield* runner.observe(key);
  if (observed.marks && !observed.outdated) {
    const written = yield* writtenSince(keyed, observed.marks);
    if (written) observed = { ...observed, outdated: `${written} changed after it had started` };
  }
  const { record } = observed;
  const isOutward = target.definition.outward !== undefined;
  const guessed = isOutward ? [] : Object.keys(record?.tools ?? {});
  const decision = decide(key, observed, {
    rerun: node.rerun,
    always: target.always,
    isJob: target.job !== undefined,
    demand: observed.excused && demandOn(keyed),
    changedTool: guessed.length > 0 ? changedTool(record?.tools ?? {}, yield* toolsNow(keyed, guessed)) : undefined,
    superseded: isOutward && record !== null && (yield* hasActedSince(keyed)),
  });
  const changes = decision.do === "run" && decision.changes ? unfold(keyed, decision.changes) : undefined;
  const isAttaching = decision.do === "attach";
  return {
    observed,
    decision,
    changes,
    reason: changes ? explainChanges(target, changes) : decision.reason,
    hasBegun: isAttaching && observed.hasBegun === true,
    isAdopting: isAttaching && observed.underWay === "adopting",
  };
});

/** The shared stores, if this target's result can stand for another's: a plain script's, with no side effect, and not temporary. */
export const storesFor = ({ build, target }: KeyedTarget): SharedStores | undefined =>
  isPlain(target) &&
  target.definition.run &&
  !target.definition.outward &&
  !target.always &&
  target.temporary.length === 0 &&
  !build.command.dryRun
    ? build.runners.shared
    : undefined;

/** Decides again if a shared store has what would have to be built. */
export function consultStores(keyed: KeyedTarget, plan: Plan): Effect.Effect<Plan, Stop> {
  const stores = plan.decision.do === "run" && !keyed.node.rerun ? storesFor(keyed) : undefined;
  if (!stores) return Effect.succeed(plan);
  return Effect.flatMap(
    stores.fetch(keyed.target, keyed.key, (names) => toolsNow(keyed, names)),
    (source) =>
      source ? Effect.map(observeAndDecide(keyed), (again) => ({ ...again, source })) : Effect.succeed(plan),
  );
}

/** Looks for the result elsewhere, if the target has `adopt` and no job of its own yet. */
export function searchForResult(keyed: KeyedTarget, { decision, observed }: Plan): Effect.Effect<Match | null, Stop> {
  const { adopt } = keyed.target;
  if (!adopt || keyed.node.rerun || (decision.do !== "run" && observed.underWay !== "held"))
    return Effect.succeed(null);
  return Effect.gen(function* () {
    const context = yield* contextFor(keyed, adopt);
    const spoiled = yield* observed.spoiled ?? Effect.succeed([]);
    return (yield* checked(adopt.kind, adopt.kind.run(adopt.args, { ...context, spoiled }))).value as Match | null;
  });
}

/** What a dry run reports. Where the result can be foreseen, dependents are judged by it. */
export const foresee = (keyed: KeyedTarget, plan: Plan, match: Match | null): Effect.Effect<Ending, Stop> =>
  Effect.gen(function* () {
    const { node, target, runner } = keyed;
    const { decision, observed } = plan;
    const { reason = plan.reason, failedBefore } = yield* runner.foresee(decision, match);
    if (match) return { state: "pending", reason: `it would adopt ${match.dir}`, adoptable: true, failedBefore };
    if (decision.do === "ask") return { state: "pending", reason: askAboutTool(target, reason).reason };
    if (decision.do === "restore") {
      runner.files.assume(runner.cwd, decision.record.outputs);
      return { state: "pending", reason: `${reason}, and would be restored`, record: decision.record };
    }
    // The needs of a target that nothing was found for are part of what would be done.
    if (target.adopt && decision.do === "run") yield* Effect.ignore(target.recipe);
    const needsGate = decision.do === "run" || observed.underWay === "held";
    if (needsGate) askForFiles(keyed);
    const gate = needsGate ? (target.definition.outward ?? (target.job && "submit")) : undefined;
    const record = (target.always && !node.rerun && observed.record) || undefined;
    return { state: "pending", reason, record, gate, failedBefore };
  });

/** A job costs too much to repeat on a guess. */
export const askAboutTool = ({ label }: ResolvedTarget, change: string): Failed =>
  new Failed({
    reason: `${change} since its job ran. Run it again with --rerun ${quote(label)}, or keep its result with \`omega-pipeline accept ${quote(label)}\``,
    needsUser: true,
  });
