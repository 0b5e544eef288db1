// Wakes all who poll one host together, so that their questions travel as one, and less often as time passes.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import { Signal } from "../../services/signal.ts";

export interface Pace {
  /** Milliseconds between ticks: at first, and once nothing has happened for a while. */
  readonly first: number;
  readonly settled: number;
  /** In between, the share of the time since something last happened. */
  readonly share: number;
}

export class Ticker {
  /** When something last happened; undefined if that is just now. */
  #since: number | undefined;
  readonly #hurried = new Signal(0);
  readonly #ticks = new Signal(0);
  #timer: Fiber.RuntimeFiber<void> | undefined;
  #waiters = 0;

  constructor(private readonly pace: Pace) {}

  readonly #tick: Effect.Effect<void> = Effect.gen(this, function* () {
    const { first, settled, share } = this.pace;
    const now = yield* Clock.currentTimeMillis;
    this.#since ??= now;
    const delay = Math.min(settled, Math.max(first, share * (now - this.#since)));
    const hurried = this.#hurried.until(() => (this.#since === undefined ? true : undefined));
    yield* delay > first
      ? Effect.raceFirst(Effect.sleep(delay), Effect.zipRight(hurried, Effect.sleep(first)))
      : Effect.sleep(delay);
    this.#timer = undefined;
    this.#ticks.set(this.#ticks.value + 1);
  });

  readonly next: Effect.Effect<void> = Effect.acquireUseRelease(
    Effect.gen(this, function* () {
      this.#waiters++;
      this.#timer ??= yield* Effect.forkDaemon(Effect.interruptible(this.#tick));
      return this.#ticks.value;
    }),
    (seen) => Effect.asVoid(this.#ticks.until((ticks) => ticks > seen || undefined)),
    () => {
      const timer = --this.#waiters === 0 ? this.#timer : undefined;
      if (timer) this.#timer = undefined;
      return timer ? Fiber.interruptFork(timer) : Effect.void;
    },
  );

  /** Wakes those who wait, ahead of the next tick. */
  tickNow(): void {
    this.#ticks.set(this.#ticks.value + 1);
  }

  /** Something has just happened, so more may follow soon. */
  hurry(): void {
    this.#since = undefined;
    this.#hurried.set(0);
  }
}
