// Makes one submission of an attempt's job, and reads the scheduler's reply.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { mayStart } from "../../build/command.ts";
import { Blocked, Failed, type Stop, Withheld } from "../../model/errors.ts";
import { memo } from "../../model/memo.ts";
import { firstError } from "../../model/script.ts";
import { commandLine, sh } from "../../model/shell.ts";
import { type JobRequest, requestFor } from "../../model/usage.ts";
import { fileNameFor } from "../../services/fs.ts";
import { together } from "../../services/host.ts";
import { type QueuedJob, stuckEnding } from "../../services/scheduler.ts";
import { Slots } from "../../services/slots.ts";
import { describeWork, type JobOptions, passedOf, type Standing } from "../../services/target.ts";
import type { Job, Submitter } from "../../services/task.ts";
import { submitLimit, tokenOf } from "./attempt.ts";
import type { AttemptJob } from "./attempt-store.ts";
import { batcherOn } from "./batcher.ts";
import { call } from "./runtime.ts";
import { awaitStep, startStep } from "./steps.ts";
import { type HostedTarget, type OpenAttempt, stillOurs } from "./target.ts";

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

/** A job, as a task kind describes it or as the engine does for a script. */
export interface JobOrder extends Job {
  /** The step that the job runs, and bash that runs it given the functions of `runtime.sh`. */
  readonly runs?: { readonly step: string; body(): string } | undefined;
}

/** Why there is no job yet. */
export interface Delay {
  readonly later: string;
  /** The scheduler has never heard of the job. */
  readonly isUntaken?: boolean;
  /** No submission was made, so its number is still free. */
  readonly isUnsent?: boolean;
  /** Another try need not wait, since it will be in another batch. */
  readonly isBatchRefused?: boolean;
}

export type Reply = AttemptJob | Delay;

/** The searches for lost replies, by the submission's token. A batch's attempts share one. */
const searches = new Map<string, Effect.Effect<readonly [age: number, found: string | null | undefined], Stop>>();

/** Reads the reply to one submission. If it was lost, looks for the job by its token. */
export const replyTo = (open: OpenAttempt, job: Job, number: number): Effect.Effect<Reply, Stop> =>
  Effect.gen(function* () {
    const { hosted, attempt } = open;
    const { host, store, root, target, cwd } = hosted;
    const submission = yield* store.submission(attempt, number);
    if (!submission) {
      yield* stillOurs(open);
      return { later: "its batch was not submitted", isUnsent: true, isBatchRefused: true };
    }
    const { step, batch } = submission;
    root.hasBatches ||= batch !== undefined;
    const log = `${step}/log`;
    // `--wait` must not leave before a chain knows of its latest job.
    const isChained = target.job?.chain && typeof job.script === "string";
    const end = yield* awaitStep(open, step, "submitting", "moment", isChained ? {} : undefined);
    const read = (file: string) => host.read(`${step}/${file}`);
    const [words, lookedUp, untaken] = yield* Effect.forEach(["log", "id", "untaken"], read, together);
    const token = typeof job.script === "string" ? submission.token : undefined;
    const id = lookedUp ?? (token ? host.scheduler.idIn(words ?? "") : null);
    if (id) return token ? store.jobIn(submission, id) : { id };
    // With no reply at all, another command may have finished the attempt and removed its steps.
    if (!words) yield* stillOurs(open);
    const said = firstError(words ?? "")?.replaceAll("\n", " ") ?? "no reply";
    if (typeof job.script !== "string" && end.is === "ended" && !words?.includes(job.script.announcement)) {
      const detail = words?.trimEnd().split("\n").slice(-8).join("\n");
      const reason =
        "its submit command failed before it reached the scheduler. Fix the error in its log, and run make again";
      return yield* new Failed({ reason, detail, log });
    }
    const refusal = host.scheduler.refusal(words ?? "");
    const isArray = batch?.index !== undefined;
    if (refusal === "later" || untaken || (refusal === "smaller" && isArray))
      return { later: said, isBatchRefused: isArray || (batch !== undefined && untaken !== null) };
    // A submit command that was cut off, or that succeeded, may have printed its complaint as a mere warning.
    const hasFailed = end.is === "ended" && end.status !== 0 && !end.stopped;
    if (refusal !== "unsure" && hasFailed)
      return yield* new Failed({ reason: `the scheduler refused the job: ${said}`, log });
    if (!token) {
      const reason = `its submit command named no job (${said}), but may have submitted one. Look in the queue, then use --rerun ${target.label}`;
      return yield* new Failed({ reason, log, unsettled: true });
    }
    const looking = Effect.all([
      Effect.map(call(host, sh`age_of ${step}/exit || age_of ${step}/beat || echo Infinity`), Number),
      Effect.tap(host.scheduler.find(token), (found) => (found ? host.write(`${step}/id`, found) : Effect.void)),
    ]);
    const search = memo(searches, token, () => Effect.runSync(Effect.cachedWithTTL(looking, 200)));
    for (;;) {
      const [age, found] = yield* search;
      if (found) return store.jobIn(submission, found);
      const isAbsent = found === null && age * 1000 >= host.scheduler.grace;
      if (isAbsent && age >= host.scheduler.listedFor()) {
        const reason = `the reply to its submission was lost, and no job has the token ${token} now, so it may have run. Look in ${cwd}, then use --rerun ${target.label}`;
        return yield* new Failed({ reason, log, unsettled: true });
      }
      if (isAbsent) return yield* Effect.as(host.write(`${step}/untaken`, said), { later: said, isUntaken: true });
      yield* hosted.wait("turn", `looking for its job, since the reply to the submission was lost (${said})`);
    }
  });

/** Makes submission `number`, in a batch if the target's instances can share one. */
export const submit = (open: OpenAttempt, job: JobOrder, number: number): Effect.Effect<Reply, Stop> =>
  Effect.gen(function* () {
    const { hosted } = open;
    if (!job.runs || !hosted.isBatched) return yield* submitAlone(open, job, number);
    if (hosted.dir) yield* stillOurs(open);
    const answer = yield* batcherOn(hosted.root).join(open, number, job.runs.body);
    if (typeof answer === "object") return { ...answer, isUnsent: true };
    if (answer === "alone") return yield* submitAlone(open, job, number);
    hosted.at({ detached: true });
    return yield* replyTo(open, job, number);
  });

/** What a job asks for, with the header of a task kind's script. */
const requestOf = (
  { hosted, job: options }: OpenAttempt,
  { script, runs }: JobOrder,
): Effect.Effect<JobRequest, Stop> =>
  Effect.gen(function* () {
    const { command, host, cwd } = hosted;
    const text = typeof script === "string" && !runs ? yield* host.read(posix.resolve(cwd, script)) : null;
    return requestFor(options, command.hosts.batchSystems.requestIn(text ?? ""));
  });

const submitAlone = (open: OpenAttempt, job: Job, number: number): Effect.Effect<Reply, Stop> =>
  Effect.gen(function* () {
    const { hosted, attempt } = open;
    const { command, target, root, store, host, cwd } = hosted;
    const after = yield* predecessorJobs(hosted);
    if (job.check) yield* job.check;
    const { chain, ...options } = open.job as JobOptions;
    const chainFile = chain && `${store.state}/chains/${fileNameFor(chain)}`;
    const submitting = Effect.gen(function* () {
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
      if (!command.gates.has("submit")) {
        const work = target.definition.run === undefined ? "" : `\nThe job runs:\n${describeWork(target, open.env)}`;
        return yield* new Withheld({ gate: "submit", action: action + work, request: yield* requestOf(open, job) });
      }
      yield* host.scheduler.prepare;
      const name = `submit.${number}`;
      const settings =
        typeof given === "string"
          ? { script: line, limit: submitLimit }
          : { script: keepingId(line, given, `${store.homeOf(attempt)}/${name}`) };
      yield* Effect.zipRight(stillOurs(open), mayStart(command));
      yield* startStep(open, name, settings, `${command.hosts.batchSystems.submitVariables} ${secrets.join(" ")}`);
      const reply = yield* replyTo(open, job, number);
      if (chainFile && "id" in reply) yield* host.write(chainFile, `${reply.id} ${reply.token ?? ""}`.trim());
      root.jobTicks.hurry();
      return reply;
    });
    const waitForRoom = (reason: string, until: Effect.Effect<void>) =>
      Effect.suspend(() => {
        hosted.endTurn();
        return hosted.wait("turn", reason, until);
      });
    const most = command.gates.has("submit") ? hosted.mostJobs : undefined;
    const inTurn = root.jobLimit.withRoom(most, 1, waitForRoom, () => submitting);
    return yield* chainFile ? memo(root.queues, chainFile, () => new Slots(1)).with(inTurn) : inTurn;
  });
