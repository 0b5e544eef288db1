// A scheduler is polled seldom, since all of a machine's users share it. Files cost it nothing, so they are watched
// instead: once the scripts of all the followed jobs have ended, the next poll comes at once.

import * as Effect from "effect/Effect";
import type { Scope } from "effect/Scope";
import type { Host } from "../../services/host.ts";
import { Ticker } from "./ticker.ts";

/** Milliseconds before each early poll. A job stays in the queue for a moment after its script. */
const delays = [300, 1000, 3000];

export class ScriptEnds {
  readonly #ticks = new Ticker({ first: 200, settled: 10_000, share: 0.05 });
  readonly #running = new Set<string>();
  #followed = 0;
  #earlyPolls = 0;
  #isWatching = false;

  constructor(
    private readonly host: Host,
    private readonly polls: Ticker,
  ) {}

  readonly #watch: Effect.Effect<void> = Effect.gen(this, function* () {
    while (this.#followed > 0) {
      yield* this.#ticks.next;
      // One script that is still running settles the question, however many there are.
      for (const step of this.#running) {
        if (!(yield* Effect.orElseSucceed(this.host.stat(`${step}/exit`), () => null))) break;
        this.#running.delete(step);
        this.#ticks.hurry();
      }
      const delay = this.#running.size === 0 && this.#followed > 0 ? delays[this.#earlyPolls++] : undefined;
      if (delay) yield* Effect.sleep(delay);
      if (delay) this.polls.tickNow();
    }
    this.#isWatching = false;
  });

  /** Watches the step that a job runs for as long as `following` lasts. The watcher lives in `scope`. */
  during<A, E>(step: string, scope: Scope, following: Effect.Effect<A, E>): Effect.Effect<A, E> {
    if (this.host.scheduler.pace.settled <= 1000) return following;
    const enter = Effect.suspend(() => {
      this.#running.add(step);
      this.#followed++;
      this.#earlyPolls = 0;
      this.#ticks.hurry();
      if (this.#isWatching) return Effect.void;
      this.#isWatching = true;
      return Effect.forkIn(Effect.interruptible(this.#watch), scope);
    });
    const leave = Effect.sync(() => {
      this.#running.delete(step);
      this.#followed--;
    });
    return Effect.acquireUseRelease(
      enter,
      () => following,
      () => leave,
    );
  }
}
