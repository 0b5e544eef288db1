// The ways in which work on a target can stop.

import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import { isDefect } from "./defect.ts";
import { formatDuration } from "./duration.ts";
import { type Outcome, worstOf } from "./outcome.ts";
import type { JobRequest } from "./usage.ts";

/** The keys and indexes that lead to a node of the pipeline file. */
export type Place = readonly (string | number)[];

/** A wrong call, pipeline or setting. It ends the command with status 2; the message gives the cause and the cure. */
export class Mistake extends Data.TaggedError("Mistake")<{
  readonly message: string;
  /** Where in the pipeline file, until the message has been given its line and column. */
  readonly at?: Place | undefined;
}> {}

/** The work did not reach a verdict. */
export class Failed extends Data.TaggedError("Failed")<{
  /** One line: the cause, and the cure where there is one. */
  readonly reason: string;
  /** A word by which a task kind tells its failures apart. */
  readonly code?: string | undefined;
  /** A few lines of evidence, such as a compiler's first errors. */
  readonly detail?: string | undefined;
  /** The file to read next, on the target's host. */
  readonly log?: string | undefined;
  /** The work was ended from outside, so its directory may hold something to resume. */
  readonly cutShort?: boolean | undefined;
  /** It had no fair try, so it starts over whatever its `retries`. */
  readonly isBlameless?: boolean | undefined;
  /** The same command would fail the same way: the user has to decide something first. */
  readonly needsUser?: boolean | undefined;
  /** The same command may well succeed, as after a lost node or a file that changed meanwhile. */
  readonly transient?: boolean | undefined;
  /** Doing it again could do it twice, so only `--rerun` may. */
  readonly unsettled?: boolean | undefined;
}> {}

/** An outward action lacks its flag. */
export class Withheld extends Data.TaggedError("Withheld")<{
  readonly gate: string;
  readonly action: string;
  /** For a submission. */
  readonly request?: JobRequest | undefined;
}> {}

/** The outcome is not known yet: the host is out of reach, or the command has stopped waiting. */
export class Waiting extends Data.TaggedError("Waiting")<{
  readonly reason: string;
  readonly unreachable?: boolean | undefined;
}> {}

/** Another target that this one needs has no result. */
export class Blocked extends Data.TaggedError("Blocked")<{
  readonly by: Outcome;
  /** It does not need the other, whose failure stops it only under `--fail-fast`. */
  readonly isFailFast?: boolean | undefined;
}> {}

export type Stop = Mistake | Failed | Withheld | Waiting | Blocked;

/** The lifecycle must begin again, since what it had observed no longer holds. */
export class Restart extends Data.TaggedError("Restart") {
  /** `wait` says what has to end first. The target holds no lock or slot while it waits for that. */
  constructor(readonly wait?: string) {
    super();
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Runs plain code that throws a `Mistake` or a `Failed`. Another error, such as a full disk, becomes a failure. */
export const attempting = <A>(body: () => A): Effect.Effect<A, Mistake | Failed> =>
  Effect.suspend(() => {
    try {
      return Effect.succeed(body());
    } catch (error) {
      if (error instanceof Mistake || error instanceof Failed) return Effect.fail(error);
      return isDefect(error) ? Effect.die(error) : Effect.fail(new Failed({ reason: messageOf(error) }));
    }
  });

/** Runs effects side by side, each to its end. If several stop, the reason given does not depend on which was first. */
export function allOrWorst<A>(effects: readonly Effect.Effect<A, Stop>[]): Effect.Effect<readonly A[], Stop> {
  const [only] = effects;
  if (only && effects.length === 1) return Effect.map(only, (value) => [value]);
  return Effect.flatMap(
    Effect.partition(effects, (effect) => effect, { concurrency: "unbounded" }),
    ([stops, values]) => {
      const by = worstOf(stops.flatMap((stop) => (stop._tag === "Blocked" ? [stop.by] : [])));
      const stop = stops.find(({ _tag }) => _tag !== "Blocked") ?? (by && new Blocked({ by }));
      return stop ? Effect.fail(stop) : Effect.succeed(values);
    },
  );
}

export const reasonOf = (error: Mistake | Failed | Waiting): string =>
  error._tag === "Mistake" ? error.message : error.reason;

/** `Waiting`: the host is out of reach. `Failed`: it answered with an error, such as a full disk. */
export type HostError = Waiting | Failed;

export const timedOut = (seconds: number): string => `it ran past its timeout of ${formatDuration(seconds)}`;
