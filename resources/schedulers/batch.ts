import * as Effect from "effect/Effect";
import type * as Either from "effect/Either";
import { Failed } from "../../graph/errors.ts";
import type { HostError, Output } from "../../graph/host.ts";
import type { JobState, Scheduler } from "../../graph/scheduler.ts";
import { sh } from "../../graph/shell.ts";
import { Slots } from "../../graph/slots.ts";
import type { Transport } from "../hosts/transport.ts";

/** Runs bash that calls the scheduler's clients, and ends it if they hang. */
export type Ask = (script: string) => Effect.Effect<Output, HostError>;

/** What sets one batch system apart from another. */
export interface Dialect extends Pick<Scheduler, "submitCommand" | "idIn" | "refusal" | "find" | "listedFor"> {
  /** Other text names no job, and would spoil a query for the rest. */
  readonly idPattern: RegExp;
  /** Asks about all of these jobs at once. */
  list(ids: readonly string[]): Effect.Effect<(id: string) => JobState, HostError>;
  cancel(id: string): Effect.Effect<Output, HostError>;
  /** How that says that there was nothing left to cancel. */
  readonly alreadyEnded: RegExp;
}

/** The words for a death, whichever scheduler tells of it. */
export const deaths = {
  time: "it reached its wall time",
  memory: "it ran out of memory",
  node: "its node failed",
  cancelled: "it was cancelled",
  launch: "it could not be launched",
  signal: (signal: number): string => `it got signal ${signal}`,
} as const;

/** Seconds as HH:MM:SS. */
export function clockTime(seconds: number): string {
  const whole = Math.ceil(seconds);
  return [whole / 3600, (whole / 60) % 60, whole % 60].map((n) => String(Math.floor(n)).padStart(2, "0")).join(":");
}

/** Why a client's output was of no use, in one line. */
export function complaint(program: string, { status, stderr }: Output): string {
  if (status === 124 || status === 137) return `${program} did not answer in time`;
  if (status === 0) return `the listing from ${program} could not be read`;
  return stderr.trim().split("\n").at(-1)?.slice(0, 200) || `${program} exited with status ${status}`;
}

/** Seconds, each of which the variable of its name can change. */
const defaultTimes = { OMEGA_PIPELINE_POLL: 30, OMEGA_PIPELINE_GRACE: 45, OMEGA_PIPELINE_QUERY_TIMEOUT: 20 };

/** Milliseconds that a query waits for others who want to join it. */
const gathering = 10;

/** Lets all who ask together share a query, and for `moment` milliseconds after it, its answers. */
function sharedStates(dialect: Dialect, moment: number): Scheduler["state"] {
  const turn = new Slots(1);
  const followed = new Set<string>();
  const answers = new Map<string, { readonly at: number; readonly state: Either.Either<JobState, HostError> }>();
  const refresh = Effect.gen(function* () {
    yield* Effect.sleep(gathering);
    const ids = [...followed];
    const listing = yield* Effect.either(dialect.list(ids));
    for (const id of ids) {
      const state = yield* Effect.either(Effect.map(listing, (stateOf) => stateOf(id)));
      answers.set(id, { at: performance.now(), state });
      if (state._tag === "Right" && state.right.phase === "ended") followed.delete(id);
    }
  });
  return (id) =>
    Effect.suspend(() => {
      if (!dialect.idPattern.test(id)) return Effect.succeed<JobState>({ phase: "ended" });
      const since = performance.now() - moment;
      const answer: Effect.Effect<JobState, HostError> = Effect.suspend(() => {
        const known = answers.get(id);
        if (known && known.at >= since) return known.state;
        followed.add(id);
        return Effect.zipRight(refresh, answer);
      });
      if (!((answers.get(id)?.at ?? -Infinity) >= since)) followed.add(id);
      return turn.with(answer);
    });
}

/** A scheduler that is reached through its client programs on the host. */
export function batchScheduler(host: Transport, dialectOf: (ask: Ask) => Dialect, env: NodeJS.ProcessEnv): Scheduler {
  const wrong = Object.keys(defaultTimes).find((name) => env[name] && !(Number(env[name]) > 0));
  const seconds = (name: keyof typeof defaultTimes) => (Number(env[name]) > 0 ? Number(env[name]) : defaultTimes[name]);
  const ask: Ask = (script) =>
    host.exec(sh`LC_ALL=C timeout -k 2 ${String(seconds("OMEGA_PIPELINE_QUERY_TIMEOUT"))} "$BASH" --norc -c ${script}`);
  const dialect = dialectOf(ask);
  const settled = 1000 * seconds("OMEGA_PIPELINE_POLL");
  const first = Math.min(1000, settled);
  const { submitCommand, idIn, refusal, find, listedFor } = dialect;
  return {
    ...{ submitCommand, idIn, refusal, find, listedFor },
    prepare: wrong
      ? Effect.fail(new Failed({ reason: `${wrong} is "${env[wrong]}". Set it to a number of seconds above 0` }))
      : Effect.void,
    state: sharedStates(dialect, first / 2),
    cancel: (id) =>
      Effect.gen(function* () {
        const output = yield* dialect.cancel(id);
        if (output.status === 0 || dialect.alreadyEnded.test(output.stderr)) return;
        const reason = `job ${id} could not be cancelled: ${complaint("the scheduler", output)}. Try again`;
        return yield* new Failed({ reason });
      }),
    pace: { first, settled },
    grace: 1000 * seconds("OMEGA_PIPELINE_GRACE"),
  };
}
