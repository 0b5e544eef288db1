// Ends detached work.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { HostError } from "../../model/errors.ts";
import { sh } from "../../model/shell.ts";
import { together } from "../../services/host.ts";
import type { StoredAttempt } from "./attempt.ts";
import type { AttemptStore, Subscriber } from "./attempt-store.ts";
import { shell } from "./runtime.ts";
import { Ticker } from "./ticker.ts";

export interface Cancellation {
  readonly target: string;
  readonly job: string | undefined;
  readonly state: "cancelled" | "spared" | "ending";
  /** For a spared one: the other subjects that wait for it. */
  readonly wantedBy: readonly string[];
}

const reason = "it was cancelled";

/** Milliseconds to wait for work to end. What takes longer is left to end by itself. */
const patience = 45_000;

const end = (
  store: AttemptStore,
  ticks: Ticker,
  attempt: StoredAttempt,
): Effect.Effect<Cancellation["state"], HostError> =>
  Effect.gen(function* () {
    // The verdict comes first, so that no command that is watching takes this for an accident and tries again.
    const ended = (yield* Clock.currentTimeMillis) + 2000;
    yield* store.pronounce(attempt, { failure: reason, cancelled: true, ended });
    for (const until = ended + patience; (yield* Clock.currentTimeMillis) < until; yield* ticks.next) {
      yield* store.stop(attempt, reason);
      if (!(yield* store.isLive(attempt)))
        return yield* Effect.as(store.close(attempt, { failure: reason, ended }), "cancelled" as const);
    }
    return "ending" as const;
  });

/**
 * Ends a subject's chosen work on one host, and the jobs queued after it. Work that another subject or pipeline waits
 * for goes on. Work that has already ended is left for the next `make` to judge, and a job that something else submitted is not ours.
 */
export const cancelOn = (
  store: AttemptStore,
  subject: string,
  isChosen: (attempt: StoredAttempt) => boolean,
): Effect.Effect<readonly Cancellation[], HostError> =>
  Effect.gen(function* () {
    const { first, settled } = store.host.scheduler.pace;
    // The user is waiting, and the polls last only as long as `patience`, so they may begin sooner than usual.
    const ticks = new Ticker({ first: Math.min(first, 1000), settled, share: 0.5 });
    const isUs = (each: Subscriber) => each.subject === subject && store.isOurs(each);
    const nameOf = (each: Subscriber) => (store.isOurs(each) ? each.subject : `the pipeline ${each.pipeline}`);
    const describe = (attempt: StoredAttempt) =>
      Effect.gen(function* () {
        const subscribers = yield* store.subscribers(attempt);
        if (!subscribers.some(isUs) || (yield* store.othersJob(attempt))) return [];
        const [job, isLive, tries] = yield* Effect.all(
          [store.jobOf(attempt), store.isLive(attempt), store.submissions(attempt)],
          together,
        );
        // One that the scheduler has put off is not at work, but a command may be about to submit it again.
        return isLive || (tries > 0 && !job)
          ? [{ attempt, job, others: subscribers.filter((each) => !isUs(each)).map(nameOf) }]
          : [];
      });
    const open = (yield* store.openAttempts()).filter(({ adopted }) => !adopted);
    const ours = (yield* Effect.forEach(open, describe, together)).flat();
    const chosen = new Set(ours.filter(({ attempt }) => isChosen(attempt)));
    for (const { attempt, others } of chosen) {
      const followers = ours.filter((other) => Object.values(other.attempt.after).includes(attempt.id));
      if (others.length === 0) for (const follower of followers) chosen.add(follower);
    }
    const settle = ({ attempt, job, others }: (typeof ours)[number]) => {
      const leave = shell(store.host, sh`rm -f ${store.subscriberPath(attempt, subject)}`);
      const settled = others.length > 0 ? Effect.as(leave, "spared" as const) : end(store, ticks, attempt);
      return Effect.map(settled, (state) => ({ target: attempt.target, job: job?.id, state, wantedBy: others }));
    };
    return yield* Effect.forEach(chosen, settle, together);
  });
