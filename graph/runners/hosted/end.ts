// Ends an attempt at a hosted target, with a record or with a failure.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { Failed, Restart, type Stop } from "../../model/errors.ts";
import { find, stampName } from "../../model/files.ts";
import type { Json } from "../../model/json.ts";
import type { ResultRecord } from "../../model/record.ts";
import { sh } from "../../model/shell.ts";
import { stampText } from "../../model/stamp.ts";
import { askTogether } from "../../services/host.ts";
import { runsDetached } from "../../services/target.ts";
import type { Result } from "../../services/task.ts";
import { claimingOutputs, isStillUnfinished } from "./resume.ts";
import { shell } from "./runtime.ts";
import { valueFileOf } from "./script.ts";
import { spansOf } from "./spans.ts";
import { type OpenAttempt, stillOurs } from "./target.ts";

/** When the attempt's work in its directory ended. A script's step tells; a task kind may have written until now. */
const endOfWork = ({ hosted, attempt }: OpenAttempt): Effect.Effect<number | undefined, Stop> =>
  Effect.gen(function* () {
    const { target, store, host, dir } = hosted;
    if (!dir || attempt.adopted) return undefined;
    if (target.definition.run !== undefined && runsDetached(target)) return yield* store.lastSignOfLife(attempt);
    const now = `${store.homeOf(attempt)}/now`;
    yield* host.write(now, "");
    return 1000 * ((yield* host.stat(now))?.modified ?? 0);
  });

/** Milliseconds by which a file system may date a script's last write after its end. */
const writeLag = 50;

/** The outputs outside a `dir` that are younger than the end of a script that no command watched. */
const writtenLater = ({ hosted, attempt }: OpenAttempt): Effect.Effect<string[] | undefined, Stop> =>
  Effect.gen(function* () {
    const { target, store, root, dir, cwd } = hosted;
    if (dir || hosted.hasSeenLive || target.definition.run === undefined || target.outputs.length === 0)
      return undefined;
    const ended = (yield* store.lastSignOfLife(attempt)) + writeLag;
    const { entries } = yield* root.files.look(find(cwd, target.outputs, "outputs"));
    const later = [...entries].filter(([, { kind, changed }]) => kind !== "dir" && changed > ended);
    return later.length > 0 ? later.map(([path]) => path) : undefined;
  });

export const commitHosted = (
  open: OpenAttempt,
  made: ResultRecord,
  result: Result<Json>,
): Effect.Effect<ResultRecord, Stop | Restart> =>
  Effect.gen(function* () {
    const { hosted, attempt } = open;
    const { target, store, root, host, cwd } = hosted;
    const { job } = hosted.whereabouts;
    const log =
      target.job && target.definition.run === undefined ? yield* store.logOf(attempt, job) : hosted.whereabouts.log;
    // Without a directory, only a verdict can stand in the way, and committing finds that by itself.
    const [timed] = yield* askTogether([spansOf(hosted, attempt), attempt.dir ? stillOurs(open) : Effect.void]);
    const dir = store.dirOf(attempt) ?? cwd;
    // Work that left no times on the host is dated by this command's clock.
    const isTimed = timed.length > (attempt.earlier?.length ?? 0);
    const spans = isTimed ? timed : [...timed, ...(made.spans ?? [])];
    const record: ResultRecord = {
      ...made,
      spans,
      pipeline: attempt.pipeline,
      log: log && posix.relative(store.state, log),
      dir: attempt.dir ?? ".",
      attempt: attempt.id,
      signatures: root.files.signaturesOf(dir, made.outputs),
      writtenLater: yield* writtenLater(open),
      witnesses: result.witnesses,
      after: attempt.after,
      origin: attempt.adopted?.dir,
      only: result.private ? (yield* store.subscribers(attempt)).map(({ subject }) => subject) : undefined,
    };
    const stamp = stampText({ attempt: attempt.id, pipeline: attempt.pipeline }, true);
    const stamping = attempt.dir && !attempt.adopted ? sh`replace ${dir}/${stampName} ${stamp} || exit` : "";
    const isOwnJob = job && !attempt.adopted && (target.job?.pack ?? 1) === 1;
    const forgetting = (isOwnJob && host.scheduler.forget?.(job)) || "";
    const tidying = target.job?.resume ? `${claimingOutputs(hosted, undefined)}\n${forgetting}` : forgetting;
    // A command that slept through the end of the attempt has judged files that may be a later one's.
    if (!(yield* store.commit(attempt, record, yield* endOfWork(open), stamping, tidying)))
      return yield* Effect.zipRight(stillOurs(open), new Restart());
    hosted.at({ log, spans });
    return record;
  });

export const failHosted = (
  open: OpenAttempt,
  failure: Failed,
): Effect.Effect<{ isWitnessed: boolean }, Stop | Restart> =>
  Effect.gen(function* () {
    const { hosted, attempt } = open;
    const { command, target, store, host, standing } = hosted;
    const verdict = yield* store.verdict(attempt);
    if (verdict?.failure === null) return yield* new Restart();
    // While work goes on, or may have been done, the attempt stays open for the next command to look at.
    if (!verdict && (failure.unsettled || (yield* store.isLive(attempt)))) return yield* failure;
    const { reason, cutShort, log = hosted.whereabouts.log } = failure;
    const isWitnessed = !hosted.whereabouts.attached || hosted.hasSeenLive;
    // Work that was ended while nobody watched gets another try in any case, unless its tries are meant to end so.
    const isOwed = failure.isBlameless || (cutShort && !isWitnessed && !target.job?.resume);
    if (!verdict) {
      const { retried = 0 } = attempt;
      const isRetried = isOwed || retried < target.limits.retries;
      const spans = yield* spansOf(hosted, attempt);
      hosted.at({ spans });
      // A script that was killed has had no chance to take a secret out of its value.
      yield* shell(host, sh`rm -f ${valueFileOf(open)}`);
      yield* store.close(attempt, {
        failure: reason,
        cutShort: cutShort || (yield* isStillUnfinished(open)) || undefined,
        spans,
        retried: target.job && isRetried ? retried + (failure.isBlameless ? 0 : 1) : undefined,
        log: log && posix.relative(store.state, log),
        ended: yield* endOfWork(open),
      });
    }
    standing.set({});
    if (verdict?.cancelled) return yield* new Failed({ reason: verdict.failure, transient: true });
    if (!isOwed || (target.job && !command.gates.has("submit"))) return { isWitnessed };
    hosted.note(`${reason}; doing it again`);
    return yield* new Restart();
  });
