import * as Effect from "effect/Effect";

interface Claim {
  readonly count: number;
  state: "asking" | "holding" | "gone";
  grant(): void;
}

/** A first-come semaphore. Effect's own wakes every waiter at each release, which is quadratic in a wide graph. */
export class Slots {
  #free: number;
  readonly #claims: (Claim | undefined)[] = [];
  #next = 0;

  constructor(private readonly total: number) {
    this.#free = total;
  }

  #serve(): void {
    for (let claim = this.#claims[this.#next]; claim; claim = this.#claims[this.#next]) {
      if (claim.state === "asking" && claim.count > this.#free) return;
      this.#claims[this.#next++] = undefined;
      if (claim.state === "gone") continue;
      this.#free -= claim.count;
      claim.state = "holding";
      claim.grant();
    }
  }

  /** Work that wants more slots than there are takes them all. */
  with<A, E, R>(work: Effect.Effect<A, E, R>, count: number = 1): Effect.Effect<A, E, R> {
    return this.lend(() => work, count);
  }

  /** The same for work that can give them back before it ends. */
  lend<A, E, R>(work: (giveBack: () => void) => Effect.Effect<A, E, R>, count: number): Effect.Effect<A, E, R> {
    return Effect.suspend(() => {
      const claim: Claim = { count: Math.min(count, this.total), state: "asking", grant() {} };
      const take = Effect.async<void>((resume) => {
        claim.grant = () => resume(Effect.void);
        this.#claims.push(claim);
        this.#serve();
      });
      const giveBack = () => {
        if (claim.state === "holding") this.#free += claim.count;
        claim.state = "gone";
        this.#serve();
      };
      return Effect.ensuring(
        Effect.flatMap(take, () => work(giveBack)),
        Effect.sync(giveBack),
      );
    });
  }
}
