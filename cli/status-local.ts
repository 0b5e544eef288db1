import * as Effect from "effect/Effect";
import type { Mistake } from "../graph/errors.ts";
import type { Json } from "../graph/json.ts";
import { lastSeen } from "../graph/local/seen.ts";
import { type Outcome, rootOf, type State } from "../graph/outcome.ts";
import type { Invocation } from "./invocation.ts";
import type { Services } from "./layers.ts";
import { foresee } from "./perform.ts";
import { nextCommand } from "./summary.ts";

/** How a target stands. */
export interface Local {
  readonly target: string;
  readonly state: State;
  readonly reason: string;
  readonly job?: string | undefined;
  /** As the last command that watched it saw it. */
  readonly progress?: string | undefined;
  /** Present if its host is out of reach: when all this was last known to be so. */
  readonly asOf?: string | undefined;
  /** Its own work is going on. */
  readonly live?: boolean | undefined;
  readonly value?: Json | undefined;
}

export interface View {
  readonly outcomes: ReadonlyMap<string, Outcome>;
  local(target: string): Local | undefined;
}

/** A dry run calls an `always` target pending, although it has a result that is expected to hold. */
const isUpToDate = ({ always, record }: Outcome): boolean => Boolean(always && record);

export const lookAround = (invocation: Invocation, goals: readonly string[]): Effect.Effect<View, Mistake, Services> =>
  Effect.map(foresee(invocation, goals), ({ outcomes }) => {
    const before = lastSeen(invocation.pipeline.state, invocation.params.subject);
    const local = (target: string): Local | undefined => {
      const [now, seen] = [outcomes.get(target), before[target]];
      if (seen && (!now || rootOf(now).unreachable)) {
        const { state, reason, job, progress, live, value, at } = seen;
        return { target, state, reason, job, progress, live, value, asOf: new Date(at).toISOString() };
      }
      if (!now) return undefined;
      const { job, detached: live, failedBefore, record } = now;
      const state = failedBefore ? "failed" : live ? "waiting" : isUpToDate(now) ? "cached" : now.state;
      const progress = live && seen?.job === job ? seen?.progress : undefined;
      return { target, state, reason: failedBefore ?? now.reason, job, progress, live, value: record?.value };
    };
    return { outcomes, local };
  });

export const isDone = ({ state }: Local): boolean => ["built", "cached", "restored", "adopted"].includes(state);

export function describeLocal(local: Local): string {
  const { state, reason, job, progress, asOf } = local;
  const notes = isDone(local) ? [] : [job && !reason.includes(job) && `job ${job}`, reason, progress].filter(Boolean);
  const age = asOf ? ` (last seen ${asOf.slice(0, 16).replace("T", " ")} UTC)` : "";
  return `${state}${notes.length > 0 ? `: ${notes.join(", ")}` : ""}${age}`;
}

/** The `make` that takes these targets further, or null if they need none. */
export function nextFor(invocation: Invocation, targets: readonly string[], outcomes: View["outcomes"]): string | null {
  const wanted = new Set(
    [...outcomes.keys()].filter((label) => targets.some((it) => `${label}:`.startsWith(`${it}:`))),
  );
  for (const label of wanted) for (const link of outcomes.get(label)?.links ?? []) wanted.add(link);
  const open = [...wanted].flatMap((label) => outcomes.get(label) ?? []).filter((outcome) => !isUpToDate(outcome));
  return nextCommand({ ...invocation, targets }, open, false);
}
