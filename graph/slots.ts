import * as Effect from "effect/Effect";

/** A first-come semaphore. Effect's own wakes every waiter at each release, which is quadratic in a wide graph. */
export class Slots {
  #free: number;
  readonly #waiting: (() => boolean)[] = [];
  #next = 0;

  constructor(count: number) {
    this.#free = count;
  }

  #release(): void {
    while (this.#next < this.#waiting.length) if (this.#waiting[this.#next++]?.()) return;
    this.#free++;
  }

  with<A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.suspend(() => {
      let state: "asking" | "holding" | "gone" = "asking";
      const take = Effect.async<void>((resume) => {
        const grant = () => {
          if (state === "gone") return false;
          state = "holding";
          resume(Effect.void);
          return true;
        };
        if (this.#free === 0) this.#waiting.push(grant);
        else {
          this.#free--;
          grant();
        }
      });
      const leave = Effect.sync(() => {
        const held = state === "holding";
        state = "gone";
        if (held) this.#release();
      });
      return Effect.ensuring(Effect.zipRight(take, work), leave);
    });
  }
}
