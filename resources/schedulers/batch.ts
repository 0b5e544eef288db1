// What Slurm and PBS share: time limits on their clients, one query for many jobs, and the words for a job's end.
import * as Effect from "effect/Effect";
import type * as Either from "effect/Either";
import {
  Failed,
  type HostError,
  type JobEnding,
  type JobState,
  type Output,
  type Scheduler,
  Slots,
  sh,
} from "../../graph/index.ts";
import type { Transport } from "../hosts/transport.ts";

/** Runs bash that calls the scheduler's clients, and ends it if they hang. */
export type Ask = (script: string) => Effect.Effect<Output, HostError>;

/** A job's state according to one listing, with the arguments of `Scheduler.state`. */
export type Lookup = (id: string, token?: string) => JobState;

/** What sets one batch system apart from another. */
export interface Dialect
  extends Pick<Scheduler, "submitCommand" | "idIn" | "refusal" | "find" | "listedFor" | "arrays" | "canWarn"> {
  /** What a job id looks like. Anything else is kept out of queries, since it would make them fail for every job. */
  readonly idPattern: RegExp;
  /** Asks about all of these jobs at once. */
  list(ids: readonly string[]): Effect.Effect<Lookup, HostError>;
  cancel(id: string): Effect.Effect<Output, HostError>;
  /** The error with which the cancel command says that the job had already ended. */
  readonly alreadyEnded: RegExp;
}

/** Why a job was killed, in the same words for every scheduler. */
export const deaths = {
  time: "it reached its wall time",
  memory: "it ran out of memory",
  node: "its node failed",
  preempted: "it was preempted",
  cancelled: "it was cancelled",
  launch: "it could not be launched",
  signal: (signal: number): string => `it got signal ${signal}`,
} as const;

/** The ending of a job that was killed for this reason, if any. */
export const endingFor = (killed: string | undefined, ago: number | undefined, ran?: JobEnding["ran"]): JobEnding => ({
  ...{ phase: "ended", killed, ago },
  ...(ran && ran.began > 0 && ran.ended > ran.began && ran.nodes && { ran }),
  ...((killed === deaths.time || killed === deaths.preempted) && { isInterrupted: true }),
  ...((killed === deaths.time || killed === deaths.memory) && { ranOut: true }),
});

/** A site's limit on arrays, asked for once. If the site does not say, its refusals will. */
export const largestArray = (ask: Ask, script: string, limits: RegExp): Effect.Effect<number> =>
  Effect.runSync(
    Effect.cached(
      Effect.match(
        Effect.suspend(() => ask(script)),
        {
          onFailure: () => Infinity,
          onSuccess: ({ stdout }) =>
            Math.max(1, Math.min(...[...stdout.matchAll(limits)].map(([, size]) => Number(size)))),
        },
      ),
    ),
  );

/** The state of our job when the scheduler lists another job under its id. As with any forgotten job, its files tell the rest. */
export const idReused: JobState = { phase: "ended" };

/** Whether a token is anywhere in a text, to which a site may have added. Token `x-1` is not in `x-12`. */
export const hasToken = (text: string, token: string): boolean =>
  text
    .split(token)
    .slice(1)
    .some((after) => !/^\d/.test(after));

/** A script's path as an argument, which must not look like an option. */
export const asOperand = (path: string): string => (path.startsWith("-") ? `./${path}` : path);

/** Bytes as whole mebibytes, rounded up. */
export const mebibytes = (bytes: number): number => Math.ceil(bytes / 2 ** 20);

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

/** Default times in seconds, by the environment variable that overrides each. */
const defaultTimes = { OMEGA_PIPELINE_POLL: 30, OMEGA_PIPELINE_GRACE: 45, OMEGA_PIPELINE_QUERY_TIMEOUT: 20 };

/** Milliseconds between polls at least, since all of a machine's users share its scheduler. */
const shortestPoll = 10_000;

/** Milliseconds that a query is delayed, so that it also covers jobs that are asked about just after. */
const gathering = 10;

/** `Scheduler.state` with one query for all jobs that are being followed. A listing is reused for `maxAge` ms. */
function sharedStates(dialect: Dialect, maxAge: number): Scheduler["state"] {
  const turn = new Slots(1);
  const followed = new Set<string>();
  const listings = new Map<string, { readonly at: number; readonly lookup: Either.Either<Lookup, HostError> }>();
  const refresh = Effect.gen(function* () {
    yield* Effect.sleep(gathering);
    const ids = [...followed];
    const lookup = yield* Effect.either(dialect.list(ids));
    for (const id of ids) {
      listings.set(id, { at: performance.now(), lookup });
      if (lookup._tag === "Right" && lookup.right(id).phase === "ended") followed.delete(id);
    }
  });
  return (id, token) =>
    Effect.suspend(() => {
      if (!dialect.idPattern.test(id)) return Effect.succeed<JobState>({ phase: "ended" });
      const since = performance.now() - maxAge;
      const listing: Effect.Effect<Lookup, HostError> = Effect.suspend(() => {
        const known = listings.get(id);
        if (known && known.at >= since) return known.lookup;
        followed.add(id);
        return Effect.zipRight(refresh, listing);
      });
      if (!((listings.get(id)?.at ?? -Infinity) >= since)) followed.add(id);
      return Effect.map(turn.with(listing), (lookup) => {
        const state = lookup(id, token);
        if (state === idReused) followed.delete(id);
        return state;
      });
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
  const first = Math.min(shortestPoll, settled);
  const { submitCommand, idIn, refusal, find, listedFor, arrays, canWarn } = dialect;
  return {
    ...{ submitCommand, idIn, refusal, find, listedFor, arrays, canWarn },
    prepare: wrong
      ? Effect.fail(new Failed({ reason: `${wrong} is "${env[wrong]}". Set it to a number of seconds above 0` }))
      : Effect.void,
    state: sharedStates(dialect, Math.min(first / 2, 500)),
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
