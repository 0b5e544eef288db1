// Submits an attempt's job exactly once, and follows it to its end.

import { posix } from "node:path";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { Blocked, Failed, type Stop } from "../../model/errors.ts";
import { isSettled, worstOf } from "../../model/outcome.ts";
import { sh } from "../../model/shell.ts";
import { describeJob, type JobEnding, type JobState, stuckEnding } from "../../services/scheduler.ts";
import type { JobEnd } from "../../services/task.ts";
import { type AttemptJob, jobIdIn } from "./attempt-store.ts";
import { batcherOn } from "./batcher.ts";
import { type JobOrder, type Reply, replyTo, submit } from "./submit.ts";
import { type HostedTarget, type OpenAttempt, stillOurs } from "./target.ts";

/** Whether a step of a pack has ended by itself. One that the scheduler signalled is judged by how the whole job ends. */
const hasHadTurn = ({ host }: HostedTarget, step: string): Effect.Effect<boolean, Stop> =>
  Effect.flatMap(host.stat(`${step}/exit`), (exit) =>
    exit ? Effect.map(host.stat(`${step}/signalled`), (signal) => !signal) : Effect.succeed(false),
  );

/**
 * Follows a job until a listing that succeeded says that it has ended, or in a pack, until the attempt's `step` has.
 * A job that is stuck is cancelled, unless it is adopted.
 */
export const awaitJob: (
  hosted: HostedTarget,
  job: AttemptJob,
  origin: "just submitted" | "submitted earlier" | "adopted",
  step?: string,
) => Effect.Effect<JobEnding, Stop> = Effect.fnUntraced(function* (hosted, job, origin, step) {
  const { command, target, root, host, standing } = hosted;
  const { id, token } = job;
  hosted.endTurn();
  batcherOn(root).forget(hosted);
  hosted.unjudgedJob = id;
  // Under `--fail-fast`, a job's place is free only once it is known not to have failed.
  const isHeld = command.failFast ? () => hosted.unjudgedJob === id : undefined;
  if (hosted.mostJobs && origin !== "adopted") root.jobLimit.note(job, isHeld);
  hosted.at({ job: id });
  const look = Effect.flatMap(host.scheduler.state(id, token), (state) =>
    job.pack && step && state.phase !== "queued"
      ? Effect.map(hasHadTurn(hosted, step), (isOver): JobState => (isOver ? { phase: "ended" } : state))
      : Effect.succeed(state),
  );
  let state: JobState = origin === "just submitted" ? { phase: "queued" } : yield* look;
  while (state.phase !== "ended") {
    const ending = origin === "adopted" ? undefined : stuckEnding(state);
    if (ending) {
      standing.set({ ...standing.value, job: undefined });
      state = yield* Effect.as(host.scheduler.cancel(id), ending);
      break;
    }
    hosted.at({ detached: true });
    if (standing.value.job?.id !== id) {
      command.emit({ type: "queued", target: target.label, job: id });
      standing.set({ ...standing.value, job, host: target.on });
    }
    yield* hosted.wait("job", describeJob(id, state));
    state = yield* look;
  }
  hosted.jobEnded(state.killed ? 0 : (yield* Clock.currentTimeMillis) + host.scheduler.grace - 1000 * (state.ago ?? 0));
  if (hosted.hasSeenLive) {
    root.jobTicks.hurry();
    root.jobsEnded.set(root.jobsEnded.value + 1);
  }
  return state;
});

/** How many submissions may come to nothing, for no reason that we know, before the target fails. */
const mostUntaken = 4;

/** The same for batches that were refused as a whole. Each halves the next, or yields to another command's. */
const mostRefusedInARow = 40;

/** Whether a pack's job ended before it came to this attempt. Its first attempt always counts, so that there is progress. */
const missedTurn = (
  { hosted, attempt }: OpenAttempt,
  { pack }: AttemptJob,
  { killed, isInterrupted }: JobEnding,
): Effect.Effect<boolean, Stop> =>
  !pack || pack[0] === `${attempt.key}/${attempt.number}` || (killed && !isInterrupted)
    ? Effect.succeed(false)
    : Effect.map(hosted.store.steps(attempt), (steps) => !steps.includes("run"));

/**
 * Submits the attempt's job unless that has been done, and waits for its end and for the verdict on the jobs before it.
 * Each call of the submit command is a detached step, whose directory records the intent and whose log has the id.
 */
export const runJob: (
  open: OpenAttempt,
  job: JobOrder,
) => Effect.Effect<JobEnd & Pick<JobEnding, "isInterrupted">, Stop> = Effect.fnUntraced(function* (open, job) {
  const { hosted, attempt } = open;
  const { target, root, store, host, standing, cwd } = hosted;
  const idFile = job.idFile && posix.resolve(cwd, job.idFile);
  if (idFile) yield* store.noteIdFile(attempt, idFile);
  /** The number of the last submission whose reply has been read. */
  let judged = 0;
  // How often the scheduler has put the job off, has never heard of it, and has refused its batch.
  let [delays, untaken, refused] = [0, 0, 0];
  for (;;) {
    batcherOn(root).expect(hosted);
    hosted.unjudgedJob = undefined;
    const latest = yield* store.submissions(attempt);
    const isNew = latest <= judged;
    const number = isNew ? judged + 1 : latest;
    const ended = root.jobsEnded.value;
    const theirs = isNew && idFile ? jobIdIn(yield* host.read(idFile)) : undefined;
    if (theirs) hosted.note(`following job ${theirs}, which something else submitted from ${cwd}`);
    const reply: Reply = theirs
      ? { id: theirs }
      : yield* isNew ? submit(open, job, number) : replyTo(open, job, number);
    hosted.at({ detached: false });
    if (!theirs && !("later" in reply && reply.isUnsent)) judged = number;
    if ("later" in reply) {
      refused = reply.isBatchRefused ? refused + 1 : 0;
      if ((reply.isUntaken && ++untaken === mostUntaken) || (reply.isUnsent && refused >= mostRefusedInARow)) {
        const log = (yield* store.submission(attempt, number))?.step;
        const reason = `the scheduler did not take the job: ${reply.later}. Run make again`;
        return yield* new Failed({ reason, log: log && `${log}/log`, transient: true });
      }
      if (!isNew || reply.isBatchRefused) continue;
      // The user's other jobs count against a limit too, so ours ending is not the only way for it to lift.
      const anyEnds = root.jobsEnded.until((count) => count > ended || undefined);
      const { first, settled } = host.scheduler.pace;
      const room = Effect.raceFirst(anyEnds, Effect.sleep(Math.min(4 * settled, first * 2 ** ++delays)));
      batcherOn(root).forget(hosted);
      yield* hosted.wait("turn", `to be submitted when the scheduler takes it (${reply.later})`, room);
      continue;
    }
    if (idFile && !theirs) yield* host.write(idFile, `${reply.id}\n`);
    const step = job.runs?.step;
    const following = awaitJob(
      hosted,
      reply,
      theirs ? "adopted" : isNew ? "just submitted" : "submitted earlier",
      step,
    );
    const end = yield* step ? root.scriptEnds.during(step, hosted.commandScope, following) : following;
    hosted.endedJob = { attempt: attempt.id, job: reply, ran: end.ran };
    const hasMissed = yield* missedTurn(open, reply, end);
    if (hasMissed || end.dropped) {
      if (hasMissed) yield* stillOurs(open);
      if (idFile) yield* host.exec(sh`rm -f ${idFile}`);
      hosted.note(
        hasMissed
          ? `job ${reply.id} ended before it reached this instance, so it is submitted again`
          : `job ${reply.id} could not start, since a job ahead of it never ran, so it has to be submitted again`,
      );
      standing.set({ ...standing.value, job: undefined });
      continue;
    }
    const before = yield* Effect.forEach(target.after, ({ until }) => until(({ outcome }) => outcome));
    const by = worstOf(before.filter((outcome) => !isSettled(outcome)));
    return by
      ? yield* new Blocked({ by })
      : { id: reply.id, killed: end.killed, isInterrupted: end.isInterrupted, ranOut: end.ranOut };
  }
});
