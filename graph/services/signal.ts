// A changing value that fibers can wait on.

import * as Effect from "effect/Effect";

export class Signal<A> {
  #listeners: Set<() => void> | undefined;

  constructor(public value: A) {}

  set(value: A): void {
    this.value = value;
    if (this.#listeners) for (const listener of [...this.#listeners]) listener();
  }

  /** Waits until `pick` makes something of the value. */
  until<B>(pick: (value: A) => B | undefined): Effect.Effect<B> {
    return Effect.async((resume) => {
      const look = (): boolean => {
        const picked = pick(this.value);
        if (picked === undefined) return false;
        this.#listeners?.delete(look);
        resume(Effect.succeed(picked));
        return true;
      };
      if (look()) return;
      this.#listeners ??= new Set();
      this.#listeners.add(look);
      return Effect.sync(() => this.#listeners?.delete(look));
    });
  }
}
