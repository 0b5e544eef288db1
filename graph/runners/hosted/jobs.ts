// Submits an attempt's job exactly once, and follows it to its end.

import { posix } from "node:path";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { permit } from "../../build/command.ts";
import { Blocked, Failed, type Stop } from "../../model/errors.ts";
import { memo } from "../../model/memo.ts";
import { isSettled, worstOf } from "../../model/outcome.ts";
import { firstError } from "../../model/script.ts";
import { commandLine, sh } from "../../model/shell.ts";
import { fileNameFor } from "../../services/fs.ts";
import { together } from "../../services/host.ts";
import { describeJob, type JobEnding, type JobState, type QueuedJob, stuckEnding } from "../../services/scheduler.ts";
import { Slots } from "../../services/slots.ts";
import { describeWork, type JobOptions, passedOf, type Standing } from "../../services/target.ts";
import type { Job, JobEnd, Submitter } from "../../services/task.ts";
import { submitSeconds, tokenOf } from "./attempt.ts";
import { call } from "./runtime.ts";
import { awaitStep, startStep } from "./steps.ts";
import { type HostedTarget, type OpenAttempt, stillOurs } from "./target.ts";

/**
 * A submit command that hangs is ended, and its job looked for by its token. A submitter has no limit, since it may
 * first fetch the job's input, or wait for room in the queue.
 */
const submitLimit = { seconds: submitSeconds, reason: "the submit command did not answer" };

/**
 * Bash that runs a submitter, and leaves the id in the step's directory, where it is found without knowing the submitter.
 */
const keepingId = (command: string, { idAfter }: Submitter, step: string): string =>
  `{ ${command}\n} 2>&1 | while IFS= read -r line || [ -n "$line" ]; do
    printf '%s\\n' "$line"
    ${sh`if [[ $line =~ ${idAfter}([0-9][[:alnum:]._-]*) ]]; then`}
      ${sh`printf %s "\${BASH_REMATCH[1]}" >${step}/id.new && mv ${step}/id.new ${step}/id`}
    fi
  done`;

/** Follows a job until a listing that succeeded says that it has ended. One that is stuck is cancelled, unless it is adopted. */
export const awaitJob = (
  hosted: HostedTarget,
  job: QueuedJob,
  origin: "just submitted" | "submitted earlier" | "adopted",
): Effect.Effect<JobEnding, Stop> =>
  Effect.gen(function* () {
    const { command, target, root, host, standing } = hosted;
    const { id, token } = job;
    hosted.endTurn();
    hosted.at({ job: id });
    let state: JobState = origin === "just submitted" ? { phase: "queued" } : yield* host.scheduler.state(id, token);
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
      state = yield* host.scheduler.state(id, token);
    }
    hosted.jobEnded(
      state.killed ? 0 : (yield* Clock.currentTimeMillis) + host.scheduler.grace - 1000 * (state.ago ?? 0),
    );
    if (hosted.hasSeenLive) {
      root.jobTicks.hurry();
      root.jobsEnded.set(root.jobsEnded.value + 1);
    }
    return state;
  });

/** The jobs to queue behind. One that is itself withheld is named instead, for the command that is only printed. */
const predecessorJobs = (hosted: HostedTarget): Effect.Effect<readonly QueuedJob[], Stop> =>
  Effect.gen(function* () {
    const { command, target, host } = hosted;
    const jobs: QueuedJob[] = [];
    // The jobs ahead may need the turn that this one holds.
    if (target.after.length > 0) hosted.endTurn();
    for (const { label, until } of target.after) {
      const isQueuedHere = ({ job, host }: Standing) => job && host === target.on;
      const next = (lost?: string) =>
        until((now) => (now.outcome || (isQueuedHere(now) && now.job?.id !== lost) ? now : undefined));
      let standing = yield* next();
      // A job that was killed or is stuck would hold nothing back, so its successor or its verdict is waited for.
      while (standing.job && !standing.outcome) {
        const state = yield* host.scheduler.state(standing.job.id, standing.job.token);
        if (!(state.phase === "ended" ? state.killed : stuckEnding(state))) break;
        standing = yield* next(standing.job.id);
      }
      const { job, outcome } = standing;
      if (outcome?.record) continue;
      if (job && isQueuedHere(standing)) jobs.push(job);
      else if (outcome?.gate === "submit" && !command.gates.has("submit")) jobs.push({ id: `<${label}>` });
      else if (outcome) return yield* new Blocked({ by: outcome });
    }
    return jobs;
  });

/** What came of calling the submit command: a job, or the scheduler's words and advice to try later. */
type Reply = QueuedJob | { readonly later: string; readonly isUntaken?: boolean };

/** How many submissions may come to nothing, for no reason that we know, before the target fails. */
const mostUntaken = 4;

/** Reads the reply to one submission. If it was lost, looks for the job by its token. */
const replyTo = (open: OpenAttempt, job: Job, number: number): Effect.Effect<Reply, Stop> =>
  Effect.gen(function* () {
    const { hosted, attempt } = open;
    const { host, store, target, cwd } = hosted;
    const step = `${store.homeOf(attempt)}/submit.${number}`;
    const log = `${step}/log`;
    // `--wait` must not leave before a chain knows of its latest job.
    const isChained = target.job?.chain && typeof job.script === "string";
    const end = yield* awaitStep(open, `submit.${number}`, "submitting", "moment", isChained ? {} : undefined);
    const read = (file: string) => host.read(`${step}/${file}`);
    const [words, lookedUp, untaken] = yield* Effect.forEach(["log", "id", "untaken"], read, together);
    const token = typeof job.script === "string" ? tokenOf(attempt, number) : undefined;
    const id = lookedUp ?? (token ? host.scheduler.idIn(words ?? "") : null);
    if (id) return { id, token };
    // With no reply at all, another command may have finished the attempt and removed its steps.
    if (!words) yield* stillOurs(open);
    const said = firstError(words ?? "")?.replaceAll("\n", " ") ?? "no reply";
    if (typeof job.script !== "string" && end.is === "ended" && !words?.includes(job.script.announcement)) {
      const detail = words?.trimEnd().split("\n").slice(-8).join("\n");
      const reason =
        "its submit command failed before it reached the scheduler. Mend what its log shows, and run make again";
      return yield* new Failed({ reason, detail, log });
    }
    const refusal = host.scheduler.refusal(words ?? "");
    if (refusal === "later" || untaken) return { later: said };
    // A submit command that was cut off, or that succeeded, may have printed its complaint as a mere warning.
    const hasFailed = end.is === "ended" && end.status !== 0 && !end.stopped;
    if (refusal === "refused" && hasFailed)
      return yield* new Failed({ reason: `the scheduler refused the job: ${said}`, log });
    if (!token) {
      const reason = `its submit command named no job (${said}), but may have submitted one. Look in the queue, then use --rerun ${target.label}`;
      return yield* new Failed({ reason, log, unsettled: true });
    }
    for (;;) {
      const age = Number(yield* call(host, sh`age_of ${step}/exit || age_of ${step}/beat || echo Infinity`));
      const found = yield* host.scheduler.find(token);
      if (found) return yield* Effect.as(host.write(`${step}/id`, found), { id: found, token });
      const isAbsent = found === null && age * 1000 >= host.scheduler.grace;
      if (isAbsent && age >= host.scheduler.listedFor()) {
        const reason = `the reply to its submission was lost, and no job has the token ${token} now, so it may have run. Look in ${cwd}, then use --rerun ${target.label}`;
        return yield* new Failed({ reason, log, unsettled: true });
      }
      if (isAbsent) return yield* Effect.as(host.write(`${step}/untaken`, said), { later: said, isUntaken: true });
      yield* hosted.wait("turn", `looking for its job, since the reply to the submission was lost (${said})`);
    }
  });

const submit = (open: OpenAttempt, job: Job, number: number): Effect.Effect<Reply, Stop> =>
  Effect.gen(function* () {
    const { hosted, attempt } = open;
    const { command, target, root, store, host, cwd } = hosted;
    const after = yield* predecessorJobs(hosted);
    if (job.check) yield* job.check;
    const { chain, ...options } = target.job as JobOptions;
    const chainFile = chain && `${store.state}/chains/${fileNameFor(chain)}`;
    const inTurn = Effect.gen(function* () {
      const [last, lastToken] = (chainFile ? yield* host.read(chainFile) : null)?.split(" ") ?? [];
      // Some schedulers delete a job that is told to wait for one that they have forgotten or deleted.
      const isAhead = ({ id, token }: QueuedJob) =>
        id.startsWith("<")
          ? Effect.succeed(true)
          : Effect.map(host.scheduler.state(id, token), (now) => now.phase !== "ended" && !stuckEnding(now));
      const ahead = yield* Effect.filter(last ? [...after, { id: last, token: lastToken }] : after, isAhead, together);
      const behind = [...new Set(ahead.map(({ id }) => id))];
      const secrets = Object.keys(passedOf(target));
      const { script: given, log } = job;
      const ours = { ...options, log, token: tokenOf(attempt, number), behind, variables: secrets };
      const line =
        typeof given === "string"
          ? commandLine(host.scheduler.submitCommand({ ...ours, script: given }))
          : given.command(behind, ours);
      const action = `${target.on === undefined ? "" : `on ${target.on}: `}${sh`cd ${cwd}`} && ${line}`;
      yield* permit(command, "submit", () =>
        target.definition.run === undefined ? action : `${action}\nThe job runs:\n${describeWork(target, open.env)}`,
      );
      yield* host.scheduler.prepare;
      const name = `submit.${number}`;
      const settings =
        typeof given === "string"
          ? { script: line, limit: submitLimit }
          : { script: keepingId(line, given, `${store.homeOf(attempt)}/${name}`) };
      yield* stillOurs(open);
      yield* startStep(open, name, settings, `${command.hosts.batchSystems.submitVariables} ${secrets.join(" ")}`);
      const reply = yield* replyTo(open, job, number);
      if (chainFile && "id" in reply) yield* host.write(chainFile, `${reply.id} ${reply.token ?? ""}`.trim());
      root.jobTicks.hurry();
      return reply;
    });
    return yield* chainFile ? memo(root.queues, chainFile, () => new Slots(1)).with(inTurn) : inTurn;
  });

/**
 * Submits the attempt's job unless that has been done, and waits for its end and for the verdict on the jobs before it.
 * Each call of the submit command is a detached step, whose directory records the intent and whose log has the id.
 */
export const runJob = (open: OpenAttempt, job: Job): Effect.Effect<JobEnd, Stop> =>
  Effect.gen(function* () {
    const { hosted, attempt } = open;
    const { target, root, store, host, standing, cwd } = hosted;
    const idFile = job.idFile && posix.resolve(cwd, job.idFile);
    let number = yield* store.submissions(attempt);
    for (let [isNew, untaken] = [number === 0, 0]; ; isNew = true) {
      const ended = root.jobsEnded.value;
      const theirs = isNew && idFile ? /^\d[\w.-]*/.exec((yield* host.read(idFile)) ?? "")?.[0] : undefined;
      if (theirs) hosted.note(`following job ${theirs}, which something else submitted from ${cwd}`);
      const reply: Reply = theirs
        ? { id: theirs }
        : yield* isNew ? submit(open, job, ++number) : replyTo(open, job, number);
      hosted.at({ detached: false });
      if ("later" in reply) {
        if (reply.isUntaken && ++untaken === mostUntaken) {
          const log = store.stepLog(attempt, `submit.${number}`);
          return yield* new Failed({
            reason: `the scheduler did not take the job: ${reply.later}. Run make again`,
            log,
          });
        }
        // The user's other jobs count against a limit too, so ours ending is not the only way for it to lift.
        const anyEnds = root.jobsEnded.until((count) => count > ended || undefined);
        const { first, settled } = host.scheduler.pace;
        const room = Effect.raceFirst(anyEnds, Effect.sleep(Math.min(4 * settled, first * 2 ** number)));
        if (isNew) yield* hosted.wait("turn", `to be submitted when the scheduler takes it (${reply.later})`, room);
        continue;
      }
      if (idFile && !theirs) yield* host.write(idFile, `${reply.id}\n`);
      const end = yield* awaitJob(hosted, reply, theirs ? "adopted" : isNew ? "just submitted" : "submitted earlier");
      if (end.dropped) {
        if (idFile) yield* host.exec(sh`rm -f ${idFile}`);
        hosted.note(
          `job ${reply.id} could not start, since a job ahead of it never ran, so it has to be submitted again`,
        );
        standing.set({ ...standing.value, job: undefined });
        continue;
      }
      const before = yield* Effect.forEach(target.after, ({ until }) => until(({ outcome }) => outcome));
      const by = worstOf(before.filter((outcome) => !isSettled(outcome)));
      return by ? yield* new Blocked({ by }) : { id: reply.id, killed: end.killed };
    }
  });
