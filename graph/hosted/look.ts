import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { Match } from "../adoption.ts";
import { contextOf, type Ending, gateOf, reasonFor, surroundingsOf } from "../begin.ts";
import { type Decision, decide, type Observed } from "../decide.ts";
import type { Stop } from "../errors.ts";
import { together } from "../host.ts";
import type { ResultRecord } from "../record.ts";
import { describeJob } from "../scheduler.ts";
import { damageTo, lostDir, writtenSince } from "./files.ts";
import type { Attempt, History } from "./ledger.ts";
import { isDetached, place, redone, type Spot } from "./spot.ts";

export interface Look {
  readonly decision: Decision;
  readonly record: ResultRecord | null;
  readonly history: History | null;
  /** The open attempt is a job's that has not been submitted. */
  readonly isHeld?: boolean;
}

/** Why an open attempt no longer counts, if it does not. */
const outdated = (spot: Spot, attempt: Attempt): Effect.Effect<string | undefined, Stop> =>
  Effect.gen(function* () {
    const { ledger, work, dir } = spot;
    if (attempt.adopted) return undefined;
    if (!isDetached(work)) return "it was interrupted";
    const [prepared, written] = yield* Effect.all(
      [ledger.host.stat(`${ledger.dirOf(attempt)}/prepared`), writtenSince(ledger.host, attempt.marks)],
      together,
    );
    const lost = prepared && dir ? yield* lostDir(ledger.host, dir, attempt.id) : undefined;
    return redone(spot, attempt.after) ?? lost ?? (written && `${written} changed after it had started`);
  });

const decideOn = (spot: Spot, record: ResultRecord, seen?: Pick<Observed, "damage" | "previous">): Decision => {
  const { node, always } = spot.work;
  return decide(spot.key, record, { rerun: node.rerun, always, ...seen, outdated: redone(spot, record.after) });
};

/** What went into the result that this computer last saw. */
function previousOf({ run, work, ledger }: Spot): Effect.Effect<Observed["previous"], Stop> {
  const last = run.journal.entries.get(work.label)?.key;
  return last ? Effect.map(ledger.record(last), (record) => record?.ingredients) : Effect.succeed(undefined);
}

/** Observes the host, and decides. */
export const lookAt = (spot: Spot): Effect.Effect<Look, Stop> =>
  Effect.gen(function* () {
    const { work, ledger, key } = spot;
    const asked = { rerun: work.node.rerun, always: work.always };
    let record = yield* ledger.record(key.hash);
    let history = record ? null : yield* ledger.latest(key.hash);
    // Another command may have finished it between those two looks.
    if (history?.verdict?.failure === null) record = yield* ledger.record(key.hash);
    if (record) {
      const damage = yield* damageTo(ledger.host, record);
      const decision = decideOn(spot, record, { damage, previous: damage ? yield* previousOf(spot) : undefined });
      if (decision.do === "cached") return { decision, record, history };
      history = yield* ledger.latest(key.hash);
      // An open attempt other than the record's own is newer than the record.
      if (!history || history.verdict || history.attempt.id === record.attempt) return { decision, record, history };
    }
    if (history && !history.verdict) {
      const { attempt } = history;
      const isHeld = Boolean(work.job) && !attempt.adopted && (yield* ledger.submissions(attempt)) === 0;
      const underWay = isHeld ? "its job had not been submitted" : "an earlier command started it";
      const decision = decide(key, null, { ...asked, underWay, outdated: yield* outdated(spot, attempt) });
      return { decision, record: null, history, isHeld };
    }
    const previous = yield* previousOf(spot);
    work.node.facts.log = history?.verdict?.log;
    const failure = history?.verdict?.failure ?? undefined;
    return { decision: decide(key, null, { ...asked, failure, previous }), record, history };
  });

/** The same without a round trip, if the survey made on connecting shows the target to be cached. */
export const glanceAt = (spot: Spot): Effect.Effect<Look | undefined, Stop> =>
  Effect.map(spot.ledger.wholeRecords, (whole) => {
    const record = whole.get(spot.work.label);
    const decision = record?.key === spot.key.hash ? decideOn(spot, record) : undefined;
    return record && decision?.do === "cached" ? { decision, record, history: null } : undefined;
  });

export const witnessesKnown = ({ record, history }: Look): Attempt["witnesses"] => ({
  ...history?.attempt.witnesses,
  ...(record?.dir && record.witnesses && { [record.dir]: record.witnesses }),
});

/** Looks for the result elsewhere, if the target has `adopt`. */
export const search = ({ run, work, ledger, cwd }: Spot, look: Look): Effect.Effect<Match | null, Stop> =>
  Effect.gen(function* () {
    if (!work.adopt || work.node.rerun) return null;
    // A directory that has lost files may still look whole to a search.
    const isSpoiled = ([dir, witnesses]: [string, readonly string[]]) =>
      Effect.exists(
        witnesses,
        (path) => Effect.map(ledger.host.stat(posix.resolve(dir, path)), (stat) => !stat),
        together,
      );
    const spoiled = (yield* Effect.filter(Object.entries(witnessesKnown(look)), isSpoiled, together)).map(
      ([dir]) => dir,
    );
    const context = contextOf(run, work.adopt, surroundingsOf(run, work, ledger.host, cwd));
    return (yield* work.adopt.kind.run(work.adopt.args, { ...context, spoiled })).value as Match | null;
  });

/** What a dry run reports. */
export const foresee = (spot: Spot, look: Look, match: Match | null): Effect.Effect<Ending, Stop> =>
  Effect.gen(function* () {
    const { work, ledger } = spot;
    const { decision, record, history, isHeld } = look;
    const { facts } = work.node;
    let reason = match ? `it would adopt ${match.dir}` : reasonFor(work, decision);
    if (decision.do === "attach" && history && !match) {
      const { attempt } = history;
      place(spot, attempt.dir, attempt.id);
      const job = (yield* ledger.jobOf(attempt)) ?? undefined;
      const [detached, log, state] = yield* Effect.all(
        [ledger.isLive(attempt), ledger.logOf(attempt, job), job ? ledger.host.scheduler.state(job) : Effect.void],
        together,
      );
      Object.assign(facts, { attached: !isHeld, detached, job, log });
      if (job && state) reason = describeJob(job, state);
    } else if (history && !history.verdict && spot.run.locks.isHeld(`target-${work.label}`)) {
      reason = "another command is running it";
      Object.assign(facts, { detached: true, log: (yield* ledger.shown(history.attempt)) ?? undefined });
    } else {
      place(spot, match?.dir);
      facts.failedBefore = history?.verdict?.failure ?? undefined;
      // The needs of a target that nothing was found for are part of what would be done.
      if (work.adopt && !match) yield* Effect.ignore(work.means);
    }
    if (!match && (decision.do === "run" || isHeld)) facts.gate = gateOf(work);
    return { state: "pending", reason, record: (work.always && !work.node.rerun && record) || undefined };
  });
