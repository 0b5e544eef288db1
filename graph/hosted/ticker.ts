import * as Effect from "effect/Effect";
import { Signal } from "../signal.ts";

export interface Pace {
  /** Milliseconds between ticks: at first, and once nothing has happened for a while. */
  readonly first: number;
  readonly settled: number;
  /** In between, the share of the time since something last happened. */
  readonly share: number;
}

/** Wakes all who poll one host together, so that their questions travel as one, and less often as time passes. */
export class Ticker {
  #since = Date.now();
  #timer: NodeJS.Timeout | undefined;
  #waiters = 0;
  #due = 0;
  readonly #ticks = new Signal(0);

  constructor(private readonly pace: Pace) {}

  #schedule(): void {
    const { first, settled, share } = this.pace;
    const delay = Math.min(settled, Math.max(first, share * (Date.now() - this.#since)));
    if (this.#timer && this.#due <= Date.now() + delay) return;
    clearTimeout(this.#timer);
    this.#due = Date.now() + delay;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#ticks.set(this.#ticks.value + 1);
    }, delay);
  }

  readonly next: Effect.Effect<void> = Effect.suspend(() => {
    const now = this.#ticks.value;
    this.#waiters++;
    if (!this.#timer) this.#schedule();
    const leave = () => {
      if (--this.#waiters > 0) return;
      clearTimeout(this.#timer);
      this.#timer = undefined;
    };
    return Effect.ensuring(Effect.asVoid(this.#ticks.until((ticks) => ticks > now || undefined)), Effect.sync(leave));
  });

  /** Something has just happened, so more may follow soon. */
  hurry(): void {
    this.#since = Date.now();
    if (this.#timer) this.#schedule();
  }
}
