// What the user asked for, and what all targets of that command share.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { Journal } from "../history/journal.ts";
import type { LastBuild } from "../history/last-build.ts";
import type { StateRecorder } from "../history/last-states.ts";
import { Blocked, type HostError, type Mistake, Waiting, Withheld } from "../model/errors.ts";
import type { Snapshot } from "../model/files.ts";
import type { Event, Outcome } from "../model/outcome.ts";
import type { PlanContext } from "../plan/producers.ts";
import type { Caller } from "../plan/scope.ts";
import type { TargetGraph } from "../plan/target-graph.ts";
import type { Containers } from "../services/container.ts";
import type { HashCache } from "../services/hash-cache.ts";
import type { Host, Hosts } from "../services/host.ts";
import type { Signal } from "../services/signal.ts";
import type { AnyTaskKind } from "../services/task.ts";

export interface Request extends Caller {
  /** Selectors such as `suite:aurora`. */
  readonly goals: readonly string[];
  readonly subject: string;
  readonly gates: ReadonlySet<string>;
  readonly rerun: readonly string[];
  readonly jobs: number;
  /** The addresses of the shared stores, in the order in which they are read. */
  readonly stores: readonly string[];
  /** Decide, and change nothing. */
  readonly dryRun: boolean;
  /** In a dry run, keep the goals' present results under their new keys. */
  readonly accept?: boolean | undefined;
  /** In a dry run, give this pipeline's name to the nameless state that matches its keys, as a real run does. */
  readonly takesOverState?: boolean | undefined;
  /** In a dry run, task kinds that work on this computer do run, so that the keys behind them are known. */
  readonly runTasks?: boolean | undefined;
  /** Start nothing once a target has failed. */
  readonly failFast?: boolean | undefined;
  /** When to stop waiting, in milliseconds since 1970. */
  readonly deadline?: number | undefined;
  /** Stop waiting for whatever no longer needs this computer. The caller starts a deputy where one takes over. */
  readonly detach?:
    | {
        takesOver(host: Host): Effect.Effect<boolean, HostError>;
        /** The engine notes here what the patterns of `send` named, for the deputy. */
        readonly sent?: Map<string, Snapshot>;
      }
    | undefined;
  /** Build only this host's targets, on top of results from elsewhere. */
  readonly deputy?:
    | {
        readonly host: string;
        readonly known: Readonly<Record<string, Outcome>>;
        readonly sent?: Readonly<Record<string, Snapshot>> | undefined;
      }
    | undefined;
  /** Outcomes to take as they are, by label. */
  readonly known?: Readonly<Record<string, Outcome>> | undefined;
  readonly lastBuild?: LastBuild | undefined;
  /** The caller needs no events of the targets that `lastBuild.passedOver` can count. */
  readonly mayPassOver?: boolean | undefined;
  /** What the globs in `for` match. The engine adds those that it lacks. */
  readonly globs: Map<string, readonly string[]>;
  emit(event: Event): void;
}

export interface Command extends Request, PlanContext {
  readonly graph: TargetGraph;
  readonly journal: Journal;
  /** A digest of the parameters, and of the variables that the pipeline reads. */
  readonly paramsDigest: string;
  /** Under `--fail-fast`, the first target that failed. */
  readonly firstFailure: Signal<Outcome | undefined>;
  readonly states: StateRecorder;
  readonly hashes: HashCache;
  readonly hosts: Hosts["Type"];
  readonly containers: Containers["Type"];
  /** A task kind, with its services provided. */
  kind(name: string): Effect.Effect<AnyTaskKind, Mistake>;
}

export const isOverdue = ({ deadline }: Pick<Request, "deadline">): Effect.Effect<boolean> =>
  deadline === undefined ? Effect.succeed(false) : Effect.map(Clock.currentTimeMillis, (now) => now >= deadline);

/** Waits for something, unless the deadline of `--wait` comes first. */
export function pause<A, E>(
  { deadline }: Pick<Request, "deadline">,
  until: Effect.Effect<A, E>,
  reason: string,
): Effect.Effect<A, E | Waiting> {
  if (deadline === undefined) return until;
  const giveUp = Effect.fail(new Waiting({ reason }));
  return Effect.flatMap(Clock.currentTimeMillis, (now) =>
    now >= deadline ? giveUp : Effect.raceFirst(until, Effect.delay(giveUp, deadline - now)),
  );
}

/** Stops a deputy at a target that runs elsewhere. */
export const insistOnOwnHost = ({ deputy }: Request, on: string | undefined): Effect.Effect<void, Waiting> =>
  deputy && on !== deputy.host ? new Waiting({ reason: "it is not this host's" }) : Effect.void;

/** Holds an action back unless its gate's flag was given. */
export const permit = (
  { gates }: Request,
  gate: string | undefined,
  action: () => string,
): Effect.Effect<void, Withheld> =>
  gate === undefined || gates.has(gate) ? Effect.void : Effect.fail(new Withheld({ gate, action: action() }));

/** Call as soon as a target has failed for good, before it gives up a slot that another could take. */
export function noteFailure({ failFast, firstFailure }: Command, target: string, reason: string): void {
  if (failFast && !firstFailure.value) firstFailure.set({ target, state: "failed", reason });
}

/** Stops what is about to start, if `--fail-fast` has seen a failure. */
export const mayStart = ({ firstFailure }: Command): Effect.Effect<void, Blocked> =>
  Effect.suspend(() => (firstFailure.value ? new Blocked({ by: firstFailure.value, isFailFast: true }) : Effect.void));

/** Waits for a turn to start something, unless `--fail-fast` sees a failure first. */
export function awaitTurn<A, E, R>(command: Command, turn: Effect.Effect<A, E, R>): Effect.Effect<A, E | Blocked, R> {
  if (!command.failFast) return turn;
  const failure = Effect.flatMap(
    command.firstFailure.until((by) => by),
    (by) => new Blocked({ by, isFailFast: true }),
  );
  return Effect.tap(Effect.raceFirst(failure, turn), mayStart(command));
}
