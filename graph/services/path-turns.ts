// Lets work on paths go on side by side, unless one path lies within the other.

import * as Effect from "effect/Effect";
import { isWithin } from "../model/patterns.ts";

export class PathTurns {
  readonly #queue = new Set<{ readonly path: string; readonly ended: Effect.Latch }>();

  /** Does the work once all that was asked for earlier, on an overlapping path, has ended. */
  with<A, E>(path: string, work: Effect.Effect<A, E>): Effect.Effect<A, E> {
    const enter = () => {
      const before = [...this.#queue].filter((other) => isWithin(path, other.path) || isWithin(other.path, path));
      const own = { path, ended: Effect.unsafeMakeLatch() };
      this.#queue.add(own);
      return { own, before };
    };
    return Effect.acquireUseRelease(
      Effect.sync(enter),
      ({ before }) =>
        Effect.zipRight(
          Effect.forEach(before, ({ ended }) => ended.await, { discard: true }),
          work,
        ),
      ({ own }) =>
        Effect.zipRight(
          Effect.sync(() => this.#queue.delete(own)),
          own.ended.open,
        ),
    );
  }
}
