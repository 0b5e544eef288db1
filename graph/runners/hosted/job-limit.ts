// Keeps a pipeline's jobs in a host's queue within `max-jobs`, whichever command submitted them.

import * as Effect from "effect/Effect";
import type { HostError, Stop } from "../../model/errors.ts";
import { memo } from "../../model/memo.ts";
import { together } from "../../services/host.ts";
import type { QueuedJob } from "../../services/scheduler.ts";
import { Slots } from "../../services/slots.ts";
import type { AttemptStore } from "./attempt-store.ts";
import type { Ticker } from "./ticker.ts";

export class JobLimit {
  readonly #turn = new Slots(1);
  /** Jobs that are not known to have left the queue. A job can outlast its attempt. */
  readonly #queued = new Map<string, QueuedJob>();
  readonly #holds = new Map<string, (() => boolean)[]>();
  /** Submissions whose jobs have been noted. */
  readonly #known = new Set<string>();

  constructor(
    private readonly store: AttemptStore,
    private readonly ticks: Ticker,
  ) {}

  /** A job keeps its place after its end for as long as `isHeld` says so. */
  note(job: QueuedJob, isHeld?: () => boolean): void {
    this.#queued.set(job.id, job);
    if (isHeld) memo(this.#holds, job.id, () => []).push(isHeld);
  }

  /** The free places. The scheduler is asked only if there may be fewer than are wanted. */
  #room(most: number, wanted: number): Effect.Effect<number, HostError> {
    const { store } = this;
    return Effect.gen(this, function* () {
      const unknown = (yield* store.submitted()).filter(({ submission }) => !this.#known.has(submission));
      const areUnderWay = yield* Effect.forEach(
        unknown,
        ({ attempt, submission }) =>
          Effect.flatMap(store.jobOf(attempt), (job) => {
            if (!job) return store.isLive(attempt);
            this.#known.add(submission);
            this.note(job);
            return Effect.succeed(false);
          }),
        together,
      );
      const room = () => most - this.#queued.size - areUnderWay.filter(Boolean).length;
      const check = ({ id, token }: QueuedJob) =>
        Effect.map(
          store.host.scheduler.state(id, token),
          ({ phase }) =>
            phase === "ended" && !this.#holds.get(id)?.some((isHeld) => isHeld()) && this.#queued.delete(id),
        );
      if (room() < wanted) yield* Effect.forEach([...this.#queued.values()], check, together);
      return room();
    });
  }

  /** Waits until the queue has room for a job, and keeps all the free places for `submit`. Callers are served in order. */
  withRoom<A>(
    most: number | undefined,
    wanted: number,
    wait: (reason: string, until: Effect.Effect<void>) => Effect.Effect<void, Stop>,
    submit: (room: number) => Effect.Effect<A, Stop>,
  ): Effect.Effect<A, Stop> {
    if (most === undefined) return submit(wanted);
    const reason = `waiting for room in the queue, since max-jobs is ${most}`;
    return Effect.acquireUseRelease(
      Effect.sync(() => this.#turn.ask()),
      (ticket) =>
        Effect.gen(this, function* () {
          if (!ticket.isGranted()) yield* wait("waiting for its turn to be submitted", ticket.granted);
          for (;;) {
            const room = yield* this.#room(most, wanted);
            if (room > 0) return yield* submit(room);
            yield* wait(reason, this.ticks.next);
          }
        }),
      (ticket) => Effect.sync(ticket.release),
    );
  }
}
