// The one way in which a target waits for another. Inputs that a value names can close a cycle that no check could see
// beforehand, so every wait is noted, and one that can never end fails.

import * as Effect from "effect/Effect";
import { findCycle } from "../model/cycle.ts";
import type { Mistake } from "../model/errors.ts";
import { memo } from "../model/memo.ts";
import type { Pipeline } from "../model/pipeline.ts";
import { cycleMistake, type Waiter } from "../plan/ownership.ts";
import type { Signal } from "../services/signal.ts";

interface Wait {
  readonly on: Waiter;
  readonly signal: Signal<unknown>;
  cycle?: Mistake;
}

/** Milliseconds between searches for a cycle. One search after many new waits keeps the cost linear. */
const searchInterval = 500;

export class Waits {
  readonly #waits = new Map<Waiter, Set<Wait>>();
  #hasNew = false;

  constructor(private readonly edges: Pipeline["edges"]) {}

  /** Waits until `pick` makes something of the other's signal. Without a waiter, it is the command that waits. */
  until<A, B>(
    waiter: Waiter | undefined,
    on: Waiter,
    signal: Signal<A>,
    pick: (value: A) => B | undefined,
  ): Effect.Effect<B, Mistake> {
    return Effect.suspend(() => {
      const now = pick(signal.value);
      if (now !== undefined) return Effect.succeed(now);
      if (!waiter) return signal.until(pick);
      const wait: Wait = { on, signal: signal as Signal<unknown> };
      const own = memo(this.#waits, waiter, () => new Set());
      own.add(wait);
      this.#hasNew = true;
      return Effect.flatMap(
        Effect.ensuring(
          signal.until((value) => wait.cycle ?? pick(value)),
          Effect.sync(() => own.delete(wait)),
        ),
        (picked) => (wait.cycle ? Effect.fail(wait.cycle) : Effect.succeed(picked as B)),
      );
    });
  }

  #breakCycle(): void {
    const waitsOf = (waiter: Waiter) => [...(this.#waits.get(waiter) ?? [])];
    const cycle = findCycle(this.#waits.keys(), (waiter) => waitsOf(waiter).map(({ on }) => on));
    this.#hasNew = cycle !== null;
    const wait = cycle?.[0] && waitsOf(cycle[0]).find(({ on }) => on === cycle[1]);
    if (!wait) return;
    wait.cycle = cycleMistake(this.edges, cycle.slice(0, -1));
    wait.signal.set(wait.signal.value);
  }

  /** Run this beside the build. */
  readonly watch: Effect.Effect<never> = Effect.forever(
    Effect.delay(
      Effect.sync(() => this.#hasNew && this.#breakCycle()),
      searchInterval,
    ),
  );
}
