import * as Effect from "effect/Effect";
import { stampName } from "../adoption.ts";
import { changedMeanwhile, contextOf, surroundingsOf, unmatched } from "../begin.ts";
import { Failed, type Stop } from "../errors.ts";
import type { Json } from "../json.ts";
import { type ResultRecord, recordOf, recordPath } from "../record.ts";
import type { Result } from "../task.ts";
import { prepare } from "./claim.ts";
import { stampOf, survey, writtenSince } from "./files.ts";
import { awaitJob, patiently, runJob } from "./jobs.ts";
import type { Attempt, Ledger } from "./ledger.ts";
import { runAsJob, runScript } from "./script.ts";
import { type Session, stillOurs, type Watch } from "./session.ts";
import type { Spot } from "./spot.ts";
import { runStep } from "./steps.ts";

/** Runs the target's script or task in an attempt, joining whatever of it was started before. */
export const carryOut = (session: Session): Effect.Effect<Result<Json>, Stop> =>
  Effect.gen(function* () {
    const { run, work, ledger, watch, attempt, means, cwd } = session;
    yield* prepare(session);
    const { call } = means;
    const script = work.node.instance.definition.run;
    if (!call) return script === undefined ? { value: null } : yield* runScript(session, script);
    const context = contextOf(run, call, surroundingsOf(run, work, ledger.host, cwd));
    return yield* call.kind.run(call.args, {
      ...context,
      wants: means.wants,
      recalled: means.recalled,
      resumed: attempt.resumes !== null,
      step: (name, step) => (step.inJob && work.job ? runAsJob(session, step) : runStep(session, name, step)),
      job: work.job ? (job) => runJob(session, job) : context.job,
      patiently: (look) => patiently(watch, look),
      progress: (measure) => {
        watch.measure = measure;
      },
    });
  });

/** Waits for an adopted directory's job, if it has one, and reads the result there. */
export const takeOver = (
  watch: Watch,
  { dir, job }: NonNullable<Attempt["adopted"]>,
): Effect.Effect<Result<Json>, Stop> =>
  Effect.gen(function* () {
    const { run, work, ledger } = watch;
    const { uses } = work.node.instance.definition;
    const kind = uses === undefined ? undefined : yield* run.kind(uses);
    const collect = kind?.collect?.(surroundingsOf(run, work, ledger.host, dir)) ?? Effect.succeed({ value: null });
    if (job === null) return yield* collect;
    const { killed } = yield* awaitJob(watch, job);
    return yield* Effect.mapError(patiently(watch, collect), (stop) =>
      stop._tag === "Failed" && killed ? new Failed({ ...stop, reason: `job ${job} was ended: ${killed}` }) : stop,
    );
  });

/** Checks that a result is what the key promises, and describes it. */
export const judge = (
  { work, ledger, watch, cwd, key, inputs }: Spot,
  attempt: Attempt,
  result: Result<Json>,
): Effect.Effect<ResultRecord, Stop> =>
  Effect.gen(function* () {
    const { host } = ledger;
    const log = work.job ? yield* ledger.logOf(attempt, work.node.facts.job) : work.node.facts.log;
    yield* stillOurs({ ledger, attempt });
    const dir = attempt.dir ?? cwd;
    const whole = Effect.filterOrFail(
      survey(host, dir, [...work.outputs, ...(result.files ?? [])]),
      (found) => found.unmatched.length === 0,
      (found) => unmatched("output", found.unmatched, log),
    );
    const made = yield* work.job ? patiently(watch, whole) : whole;
    const now = yield* survey(host, cwd, work.inputs, inputs);
    const paths = new Set([...Object.keys(inputs.contents), ...Object.keys(now.contents)]);
    const changed =
      [...paths].find((path) => inputs.contents[path] !== now.contents[path]) ??
      (yield* writtenSince(host, attempt.marks));
    if (changed) return yield* changedMeanwhile(changed);
    return {
      ...recordOf(work.label, key, result.value, made.contents),
      log,
      dir,
      attempt: attempt.id,
      signatures: made.signatures,
      inputs: { contents: now.contents, signatures: now.signatures },
      witnesses: result.witnesses,
      after: attempt.after,
      origin: attempt.adopted?.dir,
      only: result.private ? yield* ledger.subjects(attempt) : undefined,
    };
  });

/** The record comes before the verdict, so that whoever finds the attempt closed also finds the record. */
export const commit = (ledger: Ledger, attempt: Attempt, record: ResultRecord): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { host } = ledger;
    if (attempt.dir && !attempt.adopted)
      yield* host.write(`${attempt.dir}/${stampName}`, `${stampOf(attempt.id)}\nbuilt\n`);
    yield* host.write(recordPath(ledger.state, record.key), JSON.stringify(record));
    yield* ledger.close(attempt, { failure: null });
  });
