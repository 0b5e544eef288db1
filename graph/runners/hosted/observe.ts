// Observes a hosted target: its record, its files, and its latest attempt.

import * as Effect from "effect/Effect";
import { isFetching, keptRecord } from "../../history/fetched.ts";
import type { Stop } from "../../model/errors.ts";
import { type Key, keyOf } from "../../model/key.ts";
import { takesIn, under } from "../../model/patterns.ts";
import type { ResultRecord } from "../../model/record.ts";
import { setAsideAt } from "../../model/stamp.ts";
import { askTogether, together } from "../../services/host.ts";
import type { Observation } from "../../services/runner.ts";
import { runsDetached, type TargetKey } from "../../services/target.ts";
import { type AttemptState, clearingStep, isSubmission, redone, type StoredAttempt } from "./attempt.ts";
import type { AttemptStore } from "./attempt-store.ts";
import { areFetched } from "./fetch.ts";
import { sourcesOf } from "./outputs.ts";
import { writtenSinceRelease } from "./released.ts";
import type { Surveyed } from "./root.ts";
import { marksInForce } from "./stray-inputs.ts";
import type { HostedTarget } from "./target.ts";
import { upgradeHosted } from "./upgrade.ts";

export interface HostedObservation extends Observation {
  readonly latest: AttemptState;
}

/** The files that earlier results of this key needed, by their directories. */
export const witnessesKnown = (
  store: AttemptStore,
  { record, latest }: HostedObservation,
): StoredAttempt["witnesses"] => ({
  ...latest.attempt?.witnesses,
  ...(record?.witnesses && { [store.resolve(record.dir ?? ".")]: record.witnesses }),
});

/** The directories of earlier results that have lost files. They may still look whole to a search. */
function spoiledDirs({ store, host }: HostedTarget, observed: HostedObservation): Effect.Effect<string[], Stop> {
  const isSpoiled = ([dir, witnesses]: [string, readonly string[]]) =>
    Effect.exists(witnesses, (path) => Effect.map(host.stat(under(dir, path)), (stat) => !stat), together);
  const spoiled = Effect.filter(Object.entries(witnessesKnown(store, observed)), isSpoiled, together);
  return Effect.map(spoiled, (found) => found.map(([dir]) => dir));
}

/** Why an open attempt no longer counts, if it does not. */
const outdated = (
  { target, root, store, host, dir }: HostedTarget,
  attempt: StoredAttempt,
): Effect.Effect<string | undefined, Stop> =>
  Effect.gen(function* () {
    if (attempt.adopted) return undefined;
    if (!runsDetached(target)) return "it was interrupted";
    const [prepared, written] = yield* Effect.all(
      [host.stat(`${store.homeOf(attempt)}/prepared`), writtenSinceRelease(host, attempt)],
      together,
    );
    const lost = prepared && dir ? yield* root.lostDir(dir, attempt.id) : undefined;
    const isSetAside = lost && dir && !(yield* root.lostDir(setAsideAt(dir, attempt.id), attempt.id));
    return (
      redone(target, attempt.after) ??
      (isSetAside ? undefined : lost) ??
      (written && `${written} changed after it had started`)
    );
  });

const observeAttempt = (hosted: HostedTarget, attempt: StoredAttempt): Effect.Effect<Observation, Stop> =>
  Effect.map(
    Effect.all([hosted.store.steps(attempt), outdated(hosted, attempt), marksInForce(hosted, attempt)], together),
    ([steps, why, marks]) => {
      const isHeld = hosted.target.job && !steps.some(isSubmission);
      return {
        record: null,
        underWay: attempt.adopted ? "adopting" : isHeld ? "held" : "started",
        hasBegun: steps.some((step) => step !== clearingStep),
        marks: attempt.adopted ? undefined : marks,
        outdated: why,
      };
    },
  );

/** Whether a damaged record's files were set aside or kept whole. */
function isRestorable(hosted: HostedTarget, record: ResultRecord): Effect.Effect<boolean, Stop> {
  const { root, dir } = hosted;
  if (record.origin || !hosted.store.isOurs(record)) return Effect.succeed(false);
  if (dir) return Effect.map(root.damageTo(record, setAsideAt(dir, record.attempt ?? "")), (damage) => !damage);
  return Effect.map(sourcesOf(hosted, record), (sources) => sources !== undefined);
}

/** A record that this computer keeps against a purge. */
export function keptHere(
  { command: { pipeline }, target, host }: HostedTarget,
  key: string | undefined,
): ResultRecord | null {
  return key && target.on !== undefined && isFetching(pipeline) ? keptRecord(pipeline, host.root, key) : null;
}

/** A record's missing files, if they may be: they are temporary, or the record is kept here with any copies of them. */
function excusedIn(
  hosted: HostedTarget,
  { record, missing, lacksMore }: Surveyed,
): Effect.Effect<readonly string[] | undefined, Stop> {
  if (!missing) return Effect.succeed(undefined);
  const isTemporary = !lacksMore && missing.every(takesIn(hosted.target.temporary));
  if (!isTemporary && keptHere(hosted, record.key)?.result !== record.result) return Effect.succeed(undefined);
  return Effect.map(areFetched(hosted, record, missing), (areHere) => (areHere ? missing : undefined));
}

const observeFully = (hosted: HostedTarget, key: TargetKey): Effect.Effect<HostedObservation, Stop> =>
  Effect.gen(function* () {
    const { command, target, store, root, cwd } = hosted;
    const last = command.journal.get(target.label)?.key;
    const earlier = last === key.hash ? undefined : last;
    let [record, latest, earlierRecord] = yield* askTogether([
      store.record(key.hash),
      store.latest(key.hash),
      earlier ? store.record(earlier) : Effect.void,
    ]);
    if (record?.format !== 2 && latest.is === "none") {
      ({ record, latest } = store.hasReleased ? yield* upgradeHosted(hosted, key) : { record: null, latest });
    }
    // Another command may have finished it between those two looks.
    if (!record && latest.is === "succeeded") record = yield* store.record(key.hash);
    // An open attempt other than the record's own is newer than the record.
    if (latest.is === "open" && latest.attempt.id !== record?.attempt)
      return { ...(yield* observeAttempt(hosted, latest.attempt)), latest };
    const kept = keptHere(hosted, key.hash);
    // A later attempt at the key has given the record up.
    if (latest.is === "none" || (latest.is === "succeeded" && latest.attempt.id === kept?.attempt)) record ??= kept;
    const found = record && { record, ...(yield* root.inspect(record, record.origin ?? cwd, target.outputs)) };
    const damage = found?.damage;
    const previous = !record || damage ? (earlierRecord ?? keptHere(hosted, earlier)) : null;
    return {
      record,
      latest,
      damage,
      previous: previous ?? undefined,
      excused: found ? yield* excusedIn(hosted, found) : undefined,
      restorable: record && damage ? yield* isRestorable(hosted, record) : false,
      outdated: record ? redone(target, record.after) : undefined,
      failure: record ? undefined : (latest.verdict?.failure ?? undefined),
    };
  });

/** A target that `isClaimed` looks at once, and does not queue behind those that have yet to be looked at. */
export const observeHosted = (
  hosted: HostedTarget,
  key: TargetKey,
  isClaimed: boolean,
): Effect.Effect<HostedObservation, Stop> =>
  Effect.gen(function* () {
    const { command, target, store, root } = hosted;
    const surveyed = yield* root.surveyed(key.hash);
    const { record: seen = null, damage } = surveyed ?? {};
    const excused = surveyed && (yield* excusedIn(hosted, surveyed));
    const isEnough =
      seen && (!damage || excused) && !redone(target, seen.after) && command.rerun.length === 0 && !target.always;
    const observing = isEnough
      ? Effect.succeed<HostedObservation>({ record: seen, damage, excused, latest: { is: "none" } })
      : isClaimed
        ? observeFully(hosted, key)
        : root.looking.with(observeFully(hosted, key));
    const isShared = target.adopt && key.ingredients.subject === undefined;
    const own = (of: Key) => keyOf({ ...of.ingredients, subject: command.subject }).hash;
    const [observed, ownRecord] = yield* askTogether([observing, isShared ? store.record(own(key)) : Effect.void]);
    const { record, latest } = observed;
    const log = record ? record.log : latest.verdict?.log;
    hosted.at({ dir: record?.origin ?? hosted.cwd, log: log && under(store.state, log) });
    if (!target.adopt) return observed;
    return {
      ...observed,
      isForOthers: Boolean(isShared && (ownRecord || (record?.only && !record.only.includes(command.subject)))),
      spoiled: Effect.suspend(() => spoiledDirs(hosted, observed)),
    };
  });
