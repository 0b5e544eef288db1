import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { describeWork, permit } from "../begin.ts";
import { fileNameFor } from "../disk.ts";
import { Blocked, Failed, type Stop } from "../errors.ts";
import { together } from "../host.ts";
import { settled } from "../links.ts";
import { memo } from "../memo.ts";
import { describeJob, type JobState } from "../scheduler.ts";
import { firstError } from "../script.ts";
import { commandLine, sh } from "../shell.ts";
import { Slots } from "../slots.ts";
import type { Job, JobEnd, Submitter } from "../task.ts";
import { passedOf } from "../work.ts";
import { tokenOf } from "./ledger.ts";
import { hostVariables, probe } from "./runtime.ts";
import type { Session, Watch } from "./session.ts";
import { awaitStep, startStep, stepDir } from "./steps.ts";

/** A submit command that hangs is ended, and its job looked for by its token. */
const submitLimit = { seconds: 60, reason: "the submit command did not answer" };

/** A submitter may first have to fetch the job's input. */
const submitterLimit = { ...submitLimit, seconds: 3600 };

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

/** Until when the files of each target's ended job may still be on their way. */
const filesDue = new WeakMap<Watch, number>();

/** Follows a job until a listing that succeeded says that it has ended. */
export const awaitJob = (
  watch: Watch,
  id: string,
  justSubmitted = false,
): Effect.Effect<JobState & { phase: "ended" }, Stop> =>
  Effect.gen(function* () {
    const { ledger, work } = watch;
    const { node } = work;
    node.facts.job = id;
    let state: JobState = justSubmitted ? { phase: "queued" } : yield* ledger.host.scheduler.state(id);
    while (state.phase !== "ended") {
      watch.sawLive = true;
      node.facts.detached = true;
      if (node.standing.value.job !== id) {
        watch.run.emit({ type: "queued", target: work.label, job: id });
        node.standing.set({ ...node.standing.value, job: id });
      }
      yield* watch.wait("job", describeJob(id, state));
      state = yield* ledger.host.scheduler.state(id);
    }
    node.facts.detached = false;
    filesDue.set(watch, state.killed ? 0 : Date.now() + ledger.host.scheduler.grace - 1000 * (state.ago ?? 0));
    if (watch.sawLive) {
      ledger.jobTicks.hurry();
      ledger.jobsEnded.set(ledger.jobsEnded.value + 1);
    }
    return state;
  });

/** The jobs to queue behind. One that is itself withheld is named instead, for the command that is only printed. */
const predecessorJobs = ({ run, work }: Session): Effect.Effect<readonly string[], Stop> =>
  Effect.gen(function* () {
    const jobs: string[] = [];
    for (const { node } of work.after) {
      const sameQueue = node.facts.host === work.node.facts.host;
      const { job, outcome } = yield* node.standing.until((now) =>
        now.outcome || (now.job && sameQueue) ? now : undefined,
      );
      if (outcome?.record) continue;
      if (job && sameQueue) jobs.push(job);
      else if (outcome?.gate === "submit" && !run.gates.has("submit")) jobs.push(`<${node.instance.label}>`);
      else if (outcome) return yield* new Blocked({ by: outcome });
    }
    return jobs;
  });

/** What came of calling the submit command: a job, or the scheduler's words and advice to try later. */
type Reply = { readonly id: string } | { readonly later: string };

/** How many submissions may come to nothing, for no reason that we know, before the target fails. */
const mostUntaken = 4;

/** Reads the reply to one submission. If it was lost, looks for the job by its token. */
const replyTo = (session: Session, job: Job, number: number): Effect.Effect<Reply, Stop> =>
  Effect.gen(function* () {
    const { ledger, watch, attempt } = session;
    const { host } = ledger;
    const step = stepDir(session, `submit.${number}`);
    const log = `${step}/log`;
    yield* awaitStep(session, step, "submitting", "moment");
    const read = (file: string) => host.read(`${step}/${file}`);
    const [words, lookedUp, untaken] = yield* Effect.forEach(["log", "id", "untaken"], read, together);
    const hasToken = typeof job.script === "string";
    const id = lookedUp ?? (hasToken ? host.scheduler.idIn(words ?? "") : null);
    if (id) return { id };
    const said = firstError(words ?? "")?.replaceAll("\n", " ") ?? "no reply";
    const refusal = host.scheduler.refusal(words ?? "");
    if (refusal === "later" || untaken) return { later: said };
    if (refusal === "refused") return yield* new Failed({ reason: `the scheduler refused the job: ${said}`, log });
    if (!hasToken) {
      const reason = `its submit command named no job (${said}), but may have submitted one. Look in the queue, then use --rerun ${session.work.label}`;
      return yield* new Failed({ reason, log, unsettled: true });
    }
    const token = tokenOf(attempt, number);
    for (;;) {
      const state = yield* probe(host, step);
      const age = "age" in state ? state.age : 0;
      const found = yield* host.scheduler.find(token);
      if (found) return yield* Effect.as(host.write(`${step}/id`, found), { id: found });
      const isAbsent = found === null && !(age * 1000 < host.scheduler.grace);
      if (isAbsent && !(age < host.scheduler.listedFor())) {
        const reason = `the reply to its submission was lost, and no job has the token ${token} now, so it may have run. Look in ${session.cwd}, then use --rerun ${session.work.label}`;
        return yield* new Failed({ reason, log, unsettled: true });
      }
      if (isAbsent) {
        yield* host.write(`${step}/untaken`, said);
        if (++watch.untaken < mostUntaken) return { later: said };
        return yield* new Failed({ reason: `the scheduler did not take the job: ${said}. Run make again`, log });
      }
      yield* watch.wait("turn", `looking for its job, since the reply to the submission was lost (${said})`);
    }
  });

const submit = (session: Session, job: Job, number: number): Effect.Effect<Reply, Stop> =>
  Effect.gen(function* () {
    const { run, work, ledger, attempt, conduct, cwd } = session;
    const { host } = ledger;
    const after = yield* predecessorJobs(session);
    if (job.check) yield* job.check;
    const chainFile = conduct.chain && `${ledger.state}/chains/${fileNameFor(conduct.chain)}`;
    const inTurn = Effect.gen(function* () {
      const last = chainFile ? yield* host.read(chainFile) : null;
      // PBS deletes a job that is told to wait for one that it has forgotten or deleted.
      const isAhead = (id: string) =>
        id.startsWith("<")
          ? Effect.succeed(true)
          : Effect.map(host.scheduler.state(id), (now) => now.phase !== "ended");
      const behind = yield* Effect.filter(new Set(last ? [...after, last] : after), isAhead, together);
      const secrets = Object.keys(passedOf(work));
      const { script: given, log } = job;
      const ours = { ...conduct.queue, log, token: tokenOf(attempt, number), behind, variables: secrets };
      const command =
        typeof given === "string"
          ? commandLine(host.scheduler.submitCommand({ ...ours, script: given }))
          : given.command(behind, ours);
      const action = `${work.on === undefined ? "" : `on ${work.on}: `}${sh`cd ${cwd}`} && ${command}`;
      const isScript = work.node.instance.definition.run !== undefined;
      yield* permit(
        run,
        "submit",
        isScript ? `${action}\nThe job runs:\n${describeWork(work, session.means.env)}` : action,
      );
      yield* host.scheduler.prepare;
      const step = stepDir(session, `submit.${number}`);
      const how =
        typeof given === "string"
          ? { script: command, limit: submitLimit }
          : { script: keepingId(command, given, step), limit: submitterLimit };
      const settings = { ...how, step, who: work.label, cwd, env: {}, locks: [] };
      yield* startStep(session, settings, `${hostVariables} ${secrets.join(" ")}`);
      const reply = yield* replyTo(session, job, number);
      if (chainFile && "id" in reply) yield* host.write(chainFile, reply.id);
      ledger.jobTicks.hurry();
      return reply;
    });
    return yield* chainFile ? memo(ledger.chains, chainFile, () => new Slots(1)).with(inTurn) : inTurn;
  });

/**
 * Submits the attempt's job unless that has been done, and waits for its end and for the verdict on the jobs before it.
 * Each call of the submit command is a detached step, whose directory records the intent and whose log has the id.
 */
export const runJob = (session: Session, job: Job): Effect.Effect<JobEnd, Stop> =>
  Effect.gen(function* () {
    const { work, ledger, watch, attempt, cwd } = session;
    let number = yield* ledger.submissions(attempt);
    for (let isNew = number === 0; ; isNew = true) {
      const ended = ledger.jobsEnded.value;
      const reply = yield* isNew ? submit(session, job, ++number) : replyTo(session, job, number);
      work.node.facts.detached = false;
      if ("later" in reply) {
        // The user's other jobs count against a limit too, so ours ending is not the only way for it to lift.
        const anyEnds = ledger.jobsEnded.until((count) => count > ended || undefined);
        const delay = Math.min(4 * ledger.host.scheduler.pace.settled, ledger.host.scheduler.pace.first * 2 ** number);
        const room = Effect.raceFirst(anyEnds, Effect.sleep(delay));
        if (isNew) yield* watch.wait("turn", `to be submitted when the scheduler takes it (${reply.later})`, room);
        continue;
      }
      if (job.idFile) yield* ledger.host.write(posix.resolve(cwd, job.idFile), `${reply.id}\n`);
      const end = yield* awaitJob(watch, reply.id, isNew);
      if (end.dropped) {
        const text = `the scheduler deleted job ${reply.id} along with a job ahead of it, so it has to be submitted again`;
        session.run.emit({ type: "note", target: work.label, text });
        work.node.standing.set({ ...work.node.standing.value, job: undefined });
        continue;
      }
      yield* settled(work.after.map(({ node }) => node));
      return { id: reply.id, killed: end.killed };
    }
  });

/** Repeats a look at the files of a job that has just ended, for as long as they may be on their way. */
export const patiently = <A, R>(watch: Watch, look: Effect.Effect<A, Stop, R>): Effect.Effect<A, Stop, R> =>
  Effect.suspend(() => {
    const until = filesDue.get(watch) ?? Date.now() + watch.ledger.host.scheduler.grace;
    const again: Effect.Effect<A, Stop, R> = Effect.catchTag(look, "Failed", (failure) =>
      Date.now() >= until
        ? Effect.fail(failure)
        : Effect.zipRight(watch.wait("moment", "waiting for its job's files", Effect.sleep(500)), again),
    );
    return again;
  });
