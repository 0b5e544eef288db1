// Forgets remembered parameters once the value that they are `about` has changed.
import {
  type Event,
  isSettled,
  make,
  type Outcome,
  type Pipeline,
  type Request,
  settleParams,
  splitSelector,
} from "../../graph/index.ts";
import { taskKinds } from "../../tasks/kinds.ts";
import type { Invocation } from "../boot/invocation.ts";
import { perform } from "../boot/perform.ts";

export interface Checked {
  /** The call, without the parameters that have lapsed and the reruns that are done. */
  readonly invocation: Invocation;
  /** What the check did, and what it forgot. */
  readonly events: readonly Event[];
  /** Present if nothing could be checked, so that nothing more may be built. */
  readonly stopped?: "failed" | "interrupted";
}

/** These targets, and all that they name. */
function reachedFrom({ edges }: Pipeline, selectors: readonly string[]): Set<string> {
  const names = new Set(selectors.map((selector) => splitSelector(selector)[0]));
  for (const name of names) for (const other of edges[name] ?? []) names.add(other);
  return names;
}

/** Builds the targets that remembered parameters are about, ahead of the goals, which may read those parameters. */
export async function checkRemembered(invocation: Invocation, request: Request): Promise<Checked> {
  const { pipeline, params, given, options } = invocation;
  const needed = reachedFrom(pipeline, request.goals);
  const goals = params.watched.filter((name) => needed.has(name));
  if (goals.length === 0 || request.dryRun) return { invocation, events: [] };

  const early = reachedFrom(pipeline, goals);
  const rerun = request.rerun.filter((selector) => early.has(splitSelector(selector)[0]));
  const events: Event[] = [];
  const emit = (event: Event) => void events.push(event);
  const finished = await perform(invocation, make(pipeline, taskKinds, { ...request, goals, rerun, emit }));
  const ended = events.flatMap((event): Outcome[] => (event.type === "ended" ? [event.outcome] : []));
  if (!finished || !ended.every(isSettled)) return { invocation, events, stopped: finished ? "failed" : "interrupted" };

  const lapsed = ended.flatMap((outcome) =>
    params.lapsedBy(outcome, rerun.length > 0).map((name) => ({ name, target: outcome.target })),
  );
  const notes = [...new Set(lapsed.map(({ target }) => target))].map((target): Event => {
    const flags = lapsed.filter((each) => each.target === target).map(({ name }) => `--${name}`);
    const text = `Its result has changed, so this is forgotten: ${flags.join(", ")}. Give a flag again if it still applies.`;
    return { type: "note", target, text };
  });
  return {
    invocation: {
      ...invocation,
      params: settleParams(pipeline, given, new Set(lapsed.map(({ name }) => name))),
      options: { ...options, rerun: request.rerun.filter((selector) => !rerun.includes(selector)) },
    },
    events: [...events.filter(({ type }) => type !== "goals" && type !== "print"), ...notes],
  };
}
