// Keeps a pipeline's jobs in a host's queue within `max-jobs`, whichever command submitted them.

import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type { Scope } from "effect/Scope";
import type { HostError, Stop } from "../../model/errors.ts";
import { memo } from "../../model/memo.ts";
import { sh } from "../../model/shell.ts";
import { fileNameFor } from "../../services/fs.ts";
import { together } from "../../services/host.ts";
import type { QueuedJob } from "../../services/scheduler.ts";
import { Slots } from "../../services/slots.ts";
import type { AttemptStore } from "./attempt-store.ts";
import { call } from "./runtime.ts";
import type { Ticker } from "./ticker.ts";

/** Seconds after which a lease that has not been renewed is taken for that of a killed command. */
const leaseLife = 15;

export class JobLimit {
  readonly #turn = new Slots(1);
  readonly #token = randomUUID();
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

  /**
   * Keeps other commands from counting and submitting until the scope ends. It is a lease and not a lock, since this
   * command may have no process on the host by which to tell that it lives.
   */
  #lease(pause: Effect.Effect<void, Stop>): Effect.Effect<void, Stop, Scope> {
    const { host, state, names } = this.store;
    const file = `${state}/submitting/${fileNameFor(names[0] ?? "")}/${this.#token}.lease`;
    const tryTo = (script: string) =>
      Effect.ignore(Effect.timeout(Effect.interruptible(host.exec(script)), "5 seconds"));
    return Effect.gen(function* () {
      yield* Effect.addFinalizer(() => tryTo(sh`rm -f ${file}`));
      while (!(yield* call(host, sh`take_lease ${file} ${String(leaseLife)}`))) yield* pause;
      const renew = Effect.delay(tryTo(sh`touch -c ${file}`), `${leaseLife / 5} seconds`);
      yield* Effect.forkScoped(Effect.interruptible(Effect.forever(renew)));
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
    const inLine = "waiting for its turn to be submitted";
    const reason = `waiting for room in the queue, since max-jobs is ${most}`;
    return Effect.acquireUseRelease(
      Effect.sync(() => this.#turn.ask()),
      (ticket) =>
        Effect.gen(this, function* () {
          if (!ticket.isGranted()) yield* wait(inLine, ticket.granted);
          const submitIfRoom = this.#lease(Effect.suspend(() => wait(inLine, Effect.sleep(200)))).pipe(
            Effect.flatMap(() => this.#room(most, wanted)),
            Effect.flatMap((room) => (room > 0 ? Effect.asSome(submit(room)) : Effect.succeedNone)),
            Effect.scoped,
          );
          for (;;) {
            const submitted = yield* submitIfRoom;
            if (Option.isSome(submitted)) return submitted.value;
            yield* wait(reason, this.ticks.next);
          }
        }),
      (ticket) => Effect.sync(ticket.release),
    );
  }
}
