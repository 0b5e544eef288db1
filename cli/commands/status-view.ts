// Works out how targets stand, from a dry run and from what earlier commands saw.
import * as Effect from "effect/Effect";
import { lastStates, type Mistake, type Outcome, rootOf, type State, statesName } from "../../graph/index.ts";
import type { StatusView, TargetStatus } from "../../tasks/target-status.ts";
import type { Invocation } from "../boot/invocation.ts";
import type { Services } from "../boot/layers.ts";
import { foresee } from "../boot/perform.ts";
import { nextCommand } from "../display/summary.ts";

/** A dry run calls an `always` target pending, although it has a result that is expected to hold. */
const isUpToDate = ({ always, record }: Outcome): boolean => Boolean(always && record);

function stateOf(outcome: Outcome): State {
  if (outcome.failedBefore) return "failed";
  if (outcome.detached) return "waiting";
  return isUpToDate(outcome) ? "cached" : outcome.state;
}

export const viewStatus = (
  invocation: Invocation,
  goals: readonly string[],
): Effect.Effect<StatusView, Mistake, Services> =>
  Effect.map(foresee(invocation, goals), ({ outcomes }) => {
    const { pipeline, params } = invocation;
    const before = lastStates(pipeline.state, statesName(pipeline, params.values, params.subject));
    const targetStatus = (target: string): TargetStatus | undefined => {
      const [now, seen] = [outcomes.get(target), before[target]];
      if (seen && (!now || rootOf(now).unreachable)) {
        const { state, reason, job, progress, live, value, at } = seen;
        return { target, state, reason, job, progress, live, value, asOf: new Date(at).toISOString() };
      }
      if (!now) return undefined;
      const { job, detached: live, failedBefore, record } = now;
      const state = stateOf(now);
      const progress = live && seen?.job === job ? seen?.progress : undefined;
      return { target, state, reason: failedBefore ?? now.reason, job, progress, live, value: record?.value };
    };
    return { outcomes, before, targetStatus };
  });

/** The `make` that takes these targets further, or null if they need none. */
export function nextFor(
  invocation: Invocation,
  targets: readonly string[],
  outcomes: StatusView["outcomes"],
): string | null {
  const wanted = new Set(
    [...outcomes.keys()].filter((label) => targets.some((it) => `${label}:`.startsWith(`${it}:`))),
  );
  for (const label of wanted) for (const link of outcomes.get(label)?.links ?? []) wanted.add(link);
  const open = [...wanted].flatMap((label) => outcomes.get(label) ?? []).filter((outcome) => !isUpToDate(outcome));
  return nextCommand({ ...invocation, targets }, open, false);
}
