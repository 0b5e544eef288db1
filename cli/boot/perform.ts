// Runs a command's Effect with the real services and signal handling, and makes dry runs.
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { type Mistake, make, type Outcome, type Request } from "../../graph/index.ts";
import { settingsLayer } from "../../resources/settings.ts";
import { taskKinds } from "../../tasks/kinds.ts";
import { type Invocation, lookingAt } from "./invocation.ts";
import { type Services, services } from "./layers.ts";

const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/**
 * Runs a command's Effect. Gives null if a signal interrupted it. A second signal exits without waiting for clean-up.
 */
export async function perform<A, E>(
  invocation: Invocation,
  effect: Effect.Effect<A, E, Services>,
): Promise<{ value: A } | null> {
  const interruption = new AbortController();
  const interrupt = () => (interruption.signal.aborted ? process.exit(130) : interruption.abort());
  for (const signal of signals) process.on(signal, interrupt);
  const exit = await Effect.runPromiseExit(
    Effect.provide(effect, services(settingsLayer(invocation.config), invocation.pipeline)),
    {
      signal: interruption.signal,
    },
  );
  for (const signal of signals) process.off(signal, interrupt);
  if (Exit.isSuccess(exit)) return { value: exit.value };
  if (interruption.signal.aborted) return null;
  throw Cause.squash(exit.cause);
}

/** What `make -n` would say of these targets and of all that they lead to. */
export const foresee = (
  invocation: Invocation,
  goals: readonly string[],
  more?: Pick<Request, "runTasks" | "accept" | "takesOverState">,
): Effect.Effect<Foresight, Mistake, Services> =>
  Effect.suspend(() => {
    const outcomes = new Map<string, Outcome>();
    let chosen: readonly string[] = [];
    const request = lookingAt(invocation, goals, (event) => {
      if (event.type === "ended") outcomes.set(event.outcome.target, event.outcome);
      if (event.type === "goals") chosen = event.targets;
    });
    return Effect.map(make(invocation.pipeline, taskKinds, { ...request, ...more }), () => ({
      outcomes,
      goals: chosen.flatMap((target) => outcomes.get(target) ?? []),
    }));
  });

export interface Foresight {
  readonly outcomes: ReadonlyMap<string, Outcome>;
  /** The outcomes of the instances that were asked for. */
  readonly goals: readonly Outcome[];
}
