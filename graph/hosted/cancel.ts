import * as Effect from "effect/Effect";
import { type HostError, together } from "../host.ts";
import { sh } from "../shell.ts";
import type { Attempt, Ledger } from "./ledger.ts";
import { shell } from "./runtime.ts";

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

const end = (ledger: Ledger, attempt: Attempt): Effect.Effect<Cancellation["state"], HostError> =>
  Effect.gen(function* () {
    // The verdict comes first, so that no command that is watching takes this for an accident and tries again.
    yield* ledger.pronounce(attempt, { failure: reason, cancelled: true });
    for (const until = Date.now() + patience; Date.now() < until; yield* ledger.jobTicks.next) {
      yield* ledger.stop(attempt, reason);
      if (!(yield* ledger.isLive(attempt)))
        return yield* Effect.as(ledger.close(attempt, { failure: reason }), "cancelled" as const);
    }
    return "ending" as const;
  });

/**
 * Ends a subject's chosen work on one host, and the jobs queued after it. Work that another subject waits for goes on.
 * Work that has already ended is left for the next `make` to judge, and a job that was only adopted is not ours.
 */
export const cancelOn = (
  ledger: Ledger,
  subject: string,
  isChosen: (attempt: Attempt) => boolean,
): Effect.Effect<readonly Cancellation[], HostError> =>
  Effect.gen(function* () {
    const describe = (attempt: Attempt) =>
      Effect.all(
        {
          subjects: ledger.subjects(attempt),
          job: ledger.jobOf(attempt),
          live: ledger.isLive(attempt),
          tries: ledger.submissions(attempt),
        },
        together,
      ).pipe(Effect.map((known) => ({ ...known, attempt, others: known.subjects.filter((each) => each !== subject) })));
    const described = yield* Effect.forEach(
      (yield* ledger.active()).filter(({ adopted }) => !adopted),
      describe,
      together,
    );
    // One that the scheduler has put off is not at work, but a command may be about to submit it again.
    const ours = described.filter(
      ({ live, job, tries, subjects }) => (live || (tries > 0 && !job)) && subjects.includes(subject),
    );
    const chosen = new Set(ours.filter(({ attempt }) => isChosen(attempt)));
    for (const { attempt, others } of chosen) {
      const followers = ours.filter((other) => Object.values(other.attempt.after).includes(attempt.id));
      if (others.length === 0) for (const follower of followers) chosen.add(follower);
    }
    const settle = ({ attempt, job, others }: (typeof ours)[number]) => {
      const leave = shell(ledger.host, sh`rm -f ${ledger.subjectPath(attempt, subject)}`);
      const settled = others.length > 0 ? Effect.as(leave, "spared" as const) : end(ledger, attempt);
      return Effect.map(settled, (state) => ({
        target: attempt.target,
        job: job ?? undefined,
        state,
        wantedBy: others,
      }));
    };
    return yield* Effect.forEach(chosen, settle, together);
  });
