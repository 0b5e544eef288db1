// A first-come semaphore. Effect's own wakes every waiter at each release, which is quadratic in a wide graph.

import * as Effect from "effect/Effect";

/** A place in the queue for slots, and then the slots themselves. */
export interface Ticket {
  /** Ends once the slots are held. */
  readonly granted: Effect.Effect<void>;
  isGranted(): boolean;
  /** Gives up the slots, or the place in the queue. It may be called again. */
  release(): void;
}

interface Claim {
  readonly count: number;
  state: "asking" | "holding" | "gone";
  grant?(): void;
}

export class Slots {
  #free: number;
  readonly #claims: (Claim | undefined)[] = [];
  #next = 0;

  constructor(private readonly total: number) {
    this.#free = total;
  }

  get hasQueue(): boolean {
    return this.#next < this.#claims.length;
  }

  #serve(): void {
    for (let claim = this.#claims[this.#next]; claim; claim = this.#claims[this.#next]) {
      if (claim.state === "asking" && claim.count > this.#free) return;
      this.#claims[this.#next++] = undefined;
      if (claim.state === "gone") continue;
      this.#free -= claim.count;
      claim.state = "holding";
      claim.grant?.();
    }
  }

  /** Asks for slots; for all of them, if it wants more than there are. Work that `isRunning` already skips the queue. */
  ask(count: number = 1, isRunning: boolean = false): Ticket {
    const claim: Claim = { count: Math.min(count, this.total), state: isRunning ? "holding" : "asking" };
    if (isRunning) this.#free -= claim.count;
    else this.#claims.push(claim);
    this.#serve();
    return {
      granted: Effect.async<void>((resume) => {
        claim.grant = () => resume(Effect.void);
        if (claim.state === "holding") claim.grant();
      }),
      isGranted: () => claim.state === "holding",
      release: () => {
        if (claim.state === "holding") this.#free += claim.count;
        claim.state = "gone";
        this.#serve();
      },
    };
  }

  with<A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.suspend(() => {
      const ticket = this.ask();
      return Effect.ensuring(Effect.zipRight(ticket.granted, work), Effect.sync(ticket.release));
    });
  }
}
