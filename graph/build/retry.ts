// What follows a failed attempt: its verdict, and another try if one is left.

import * as Effect from "effect/Effect";
import { type Failed, Restart, type Stop } from "../model/errors.ts";
import type { Attempt } from "../services/runner.ts";
import { noteFailure } from "./command.ts";
import type { KeyedTarget } from "./key.ts";
import { noteGenerated, noteLeftovers } from "./notes.ts";

/** Ends a failed attempt, and starts over if the target has a retry left. */
export const failOrRetry = (
  keyed: KeyedTarget,
  attempt: Attempt,
  failure: Failed,
): Effect.Effect<never, Stop | Restart> =>
  Effect.gen(function* () {
    const { build, node, target } = keyed;
    const { isWitnessed } = yield* attempt.fail(failure);
    yield* noteGenerated(keyed, isWitnessed);
    // What a job with `resume` leaves may be days of work, so it is set aside and never deleted.
    if (isWitnessed && !target.job?.resume) yield* noteLeftovers(keyed);
    const { retries } = target.limits;
    node.retried = Math.max(node.retried, attempt.retried ?? 0);
    if (failure.unsettled || node.retried >= retries || build.command.firstFailure.value) {
      if (!node.isStale) noteFailure(build.command, target.label, failure.reason);
      return yield* failure;
    }
    build.command.emit({
      type: "note",
      target: target.label,
      text: `${failure.reason}; trying again (${++node.retried} of ${retries})`,
    });
    return yield* new Restart();
  });
