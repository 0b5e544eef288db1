import * as Effect from "effect/Effect";
import type { Match } from "../adoption.ts";
import type { Mistake } from "../errors.ts";
import { type Host, type HostError, openHost, together } from "../host.ts";
import { parseStored } from "../json.ts";
import { stateDirName } from "../language/pipeline.ts";
import { memo } from "../memo.ts";
import { parseRecord, type ResultRecord, recordPath } from "../record.ts";
import type { Run } from "../run.ts";
import { sh } from "../shell.ts";
import { Signal } from "../signal.ts";
import { Slots } from "../slots.ts";
import { Contenders } from "./contenders.ts";
import { damageTo } from "./files.ts";
import { call, probe, requestStop } from "./runtime.ts";
import { Ticker } from "./ticker.ts";

/** One try at one key. Whoever finds it open attaches to it. */
export interface Attempt {
  readonly format: 1;
  readonly target: string;
  readonly key: string;
  readonly number: number;
  /** Unique, even after a purge. Jobs carry it as their token. */
  readonly id: string;
  /** The directory that it owns or has adopted. */
  readonly dir: string | null;
  /** Other targets' directories that it reads. */
  readonly reads: readonly string[];
  /** The attempts that it runs after, by target. */
  readonly after: Readonly<Record<string, string>>;
  /** When each input, and each output of a need, was last modified as the attempt began. By absolute path. */
  readonly marks: Readonly<Record<string, number | null>>;
  /** Those of the key's earlier results, by directory. */
  readonly witnesses: Readonly<Record<string, readonly string[]>>;
  readonly adopted: Match | null;
  /** The attempt whose directory it goes on in. */
  readonly resumes: string | null;
}

export interface Verdict {
  readonly format: 1;
  /** Null after a success. */
  readonly failure: string | null;
  readonly cutShort?: boolean | undefined;
  readonly cancelled?: boolean | undefined;
  readonly log?: string | undefined;
}

export interface History {
  readonly attempt: Attempt;
  /** Null while the attempt is open. */
  readonly verdict: Verdict | null;
}

/** The step that moves earlier outputs away. It is the engine's, and none of the target's own work. */
export const clearingStep: string = "clear-outputs";

const isClearing = (step: string): boolean => step.endsWith(`/${clearingStep}`);
const isSubmission = (step: string): boolean => /\/submit\.\d+$/.test(step);

/** Milliseconds for which what was seen on connecting may stand for the present. */
const surveyLife = 20_000;

/** The records and attempts that lie on one host, and what this command shares among its targets there. */
export class Ledger {
  readonly stepTicks: Ticker = new Ticker({ first: 15, settled: 5000, share: 0.03 });
  readonly jobTicks: Ticker;
  /** Counts the jobs seen to end. */
  readonly jobsEnded: Signal<number> = new Signal(0);
  readonly chains: Map<string, Slots> = new Map();
  /** The steps that count against `-j`, with their cores. They go on counting when the command no longer waits for them. */
  readonly running: Map<string, number> = new Map();
  readonly starting: Slots = new Slots(1);

  readonly contenders: Contenders = new Contenders();
  /** The record that each target had when this computer last saw it. All are read in one round trip. */
  readonly latestRecords: Effect.Effect<ReadonlyMap<string, ResultRecord>>;
  readonly #wholeRecords: Effect.Effect<ReadonlyMap<string, ResultRecord>>;
  #surveyHoldsUntil = Date.now() + surveyLife;

  constructor(
    readonly host: Host,
    readonly state: string,
    latestKeys: readonly string[],
  ) {
    const once = (records: Effect.Effect<readonly (ResultRecord | null)[], HostError>) =>
      Effect.orElseSucceed(records, () => []).pipe(
        Effect.map((found) => new Map(found.flatMap((record) => (record ? [[record.target, record]] : [])))),
        Effect.cached,
        Effect.runSync,
      );
    const isWhole = (record: ResultRecord) => Effect.map(damageTo(host, record), (damage) => !damage);
    this.latestRecords = once(Effect.forEach(latestKeys, (key) => this.record(key), together));
    this.#wholeRecords = once(
      Effect.flatMap(this.latestRecords, (records) => Effect.filter(records.values(), isWhole, together)),
    );
    this.jobTicks = new Ticker({ ...host.scheduler.pace, share: 0.5 });
  }

  /** Those of them whose files are all there, found in one more, so that a graph of any depth is checked in two. */
  get wholeRecords(): Effect.Effect<ReadonlyMap<string, ResultRecord>> {
    return Date.now() < this.#surveyHoldsUntil ? this.#wholeRecords : Effect.succeed(new Map());
  }

  /** Call before changing anything on the host. */
  forgetSurvey(): void {
    this.#surveyHoldsUntil = 0;
  }

  subjectPath(attempt: Attempt, subject: string): string {
    return `${this.dirOf(attempt)}/for.${encodeURIComponent(subject)}`;
  }

  dirOf({ key, number }: Pick<Attempt, "key" | "number">): string {
    return `${this.state}/attempts/${key}/${number}`;
  }

  #activePath({ key, number }: Attempt): string {
    return `${this.state}/active/${key}.${number}`;
  }

  record(key: string): Effect.Effect<ResultRecord | null, HostError> {
    return Effect.map(this.host.read(recordPath(this.state, key)), parseRecord);
  }

  verdict(attempt: Pick<Attempt, "key" | "number">): Effect.Effect<Verdict | null, HostError> {
    return Effect.map(this.host.read(`${this.dirOf(attempt)}/verdict.json`), (text) => parseStored<Verdict>(text, 1));
  }

  latest(key: string): Effect.Effect<History | null, HostError> {
    return Effect.gen(this, function* () {
      const files = yield* this.host.list(`${this.state}/attempts/${key}`, 2);
      const number = Math.max(0, ...files.map((file) => Number(/^(\d+)\/attempt\.json$/.exec(file)?.[1] ?? 0)));
      if (number === 0) return null;
      const [text, verdict] = yield* Effect.all(
        [this.host.read(`${this.dirOf({ key, number })}/attempt.json`), this.verdict({ key, number })],
        together,
      );
      const attempt = parseStored<Attempt>(text, 1);
      return attempt && { attempt, verdict };
    });
  }

  /** Opens an attempt, and with that gives up the key's record. If another command was first, the attempt is theirs. */
  open(proposed: Attempt): Effect.Effect<Attempt, HostError> {
    const dir = this.dirOf(proposed);
    const script = sh`set -e
      mkdir -p ${dir} ${this.state}/active
      if [ ! -e ${dir}/attempt.json ]; then
        rm -f ${recordPath(this.state, proposed.key)}
        create_once ${dir}/attempt.json ${JSON.stringify(proposed)} || true
      fi
      cat ${dir}/attempt.json`;
    return Effect.map(call(this.host, script), (text) => parseStored<Attempt>(text, 1) ?? proposed);
  }

  /** Lists an attempt as active, and notes that a subject is waiting for it. */
  join(attempt: Attempt, subject: string): Effect.Effect<void, HostError> {
    const files = [this.#activePath(attempt), this.subjectPath(attempt, subject)];
    return Effect.forEach(files, (file) => this.host.write(file, JSON.stringify(attempt)), {
      ...together,
      discard: true,
    });
  }

  subjects(attempt: Attempt): Effect.Effect<readonly string[], HostError> {
    return Effect.map(this.host.list(this.dirOf(attempt), 1), (files) =>
      files.flatMap((file) =>
        /^for\./.test(file) && !file.endsWith(".tmp") ? [decodeURIComponent(file.slice(4))] : [],
      ),
    );
  }

  #pronouncing(attempt: Attempt, verdict: Omit<Verdict, "format">): string {
    return sh`create_once ${this.dirOf(attempt)}/verdict.json ${JSON.stringify({ format: 1, ...verdict })} || true`;
  }

  /** Gives the verdict on an attempt that may still be at work. The first verdict stands. */
  pronounce(attempt: Attempt, verdict: Omit<Verdict, "format">): Effect.Effect<unknown, HostError> {
    return call(this.host, this.#pronouncing(attempt, verdict));
  }

  /** The same for one that is not, which then no longer counts as active. */
  close(attempt: Attempt, verdict: Omit<Verdict, "format">): Effect.Effect<unknown, HostError> {
    return call(this.host, `${this.#pronouncing(attempt, verdict)}; ${sh`rm -f ${this.#activePath(attempt)}`}`);
  }

  /** The file that best tells how an attempt is going: its job's output, else that of its latest step. */
  logOf(attempt: Attempt, job: string | undefined): Effect.Effect<string | undefined, HostError> {
    return Effect.gen(this, function* () {
      const { host } = this;
      const number = job?.split(".")[0];
      const beside = number && attempt.dir ? yield* host.list(attempt.dir, 1) : [];
      const output = beside.find((file) => file.endsWith(`.o${number}`) || file === `slurm-${number}.out`);
      if (output) return `${attempt.dir}/${output}`;
      const steps = (yield* this.steps(attempt)).filter((step) => !isSubmission(step) && !isClearing(step));
      const started = yield* Effect.forEach(
        steps,
        (step) => Effect.map(host.stat(`${step}/owner`), (stat) => stat?.modified ?? 0),
        together,
      );
      const step = steps[started.indexOf(Math.max(...started))];
      return step && ((yield* host.read(`${step}/shows`)) ?? `${step}/log`);
    });
  }

  /** Notes the log of a script that ends with its command, and so leaves no step to find it by. */
  show(attempt: Attempt, log: string): Effect.Effect<void, HostError> {
    return this.host.write(`${this.dirOf(attempt)}/shows`, log);
  }

  shown(attempt: Attempt): Effect.Effect<string | null, HostError> {
    return this.host.read(`${this.dirOf(attempt)}/shows`);
  }

  /** The attempts that have no verdict yet. */
  active(): Effect.Effect<readonly Attempt[], HostError> {
    return Effect.gen(this, function* () {
      const files = yield* this.host.list(`${this.state}/active`, 1);
      const texts = yield* Effect.forEach(files, (file) => this.host.read(`${this.state}/active/${file}`), together);
      return texts.flatMap((text) => parseStored<Attempt>(text, 1) ?? []);
    });
  }

  /** The directories of the steps that an attempt has started. */
  steps(attempt: Attempt): Effect.Effect<readonly string[], HostError> {
    const dir = this.dirOf(attempt);
    return Effect.map(this.host.list(dir, 2), (files) =>
      files.filter((file) => file.endsWith("/owner")).map((file) => `${dir}/${file.slice(0, -"/owner".length)}`),
    );
  }

  /** Whether any of the target's own work has been started. */
  hasBegun(attempt: Attempt): Effect.Effect<boolean, HostError> {
    return Effect.map(this.steps(attempt), (steps) => steps.some((step) => !isClearing(step)));
  }

  /** How many times an attempt has called the submit command. Only the last can have left a job. */
  submissions(attempt: Attempt): Effect.Effect<number, HostError> {
    return Effect.map(this.steps(attempt), (steps) =>
      Math.max(0, ...steps.map((step) => Number(/\/submit\.(\d+)$/.exec(step)?.[1] ?? 0))),
    );
  }

  /** The id of an attempt's job, null if it has none, and undefined if the scheduler would have to say and does not. */
  jobOf(attempt: Attempt): Effect.Effect<string | null | undefined, HostError> {
    return Effect.gen(this, function* () {
      if (attempt.adopted) return attempt.adopted.job;
      const count = yield* this.submissions(attempt);
      if (count === 0) return null;
      const { scheduler } = this.host;
      const read = (file: string) => this.host.read(`${this.dirOf(attempt)}/submit.${count}/${file}`);
      const [log, known] = yield* Effect.forEach(["log", "id"], read, together);
      const reply = log ?? "";
      const id = known ?? scheduler.idIn(reply);
      return id ?? (scheduler.refusal(reply) === "unsure" ? yield* scheduler.find(tokenOf(attempt, count)) : null);
    });
  }

  /** Whether any script or job of an attempt may still be at work. */
  isLive(attempt: Attempt): Effect.Effect<boolean, HostError> {
    return Effect.gen(this, function* () {
      const states = yield* Effect.forEach(yield* this.steps(attempt), (step) => probe(this.host, step), together);
      if (states.some(({ is }) => is === "running")) return true;
      const job = yield* this.jobOf(attempt);
      return job !== null && (job === undefined || (yield* this.host.scheduler.state(job)).phase !== "ended");
    });
  }

  /** Asks an attempt's scripts and job to end. A submission is left to finish, or its job would be unknown. */
  stop(attempt: Attempt, reason: string): Effect.Effect<void, HostError> {
    return Effect.gen(this, function* () {
      const steps = (yield* this.steps(attempt)).filter((step) => !isSubmission(step));
      yield* Effect.forEach(steps, (step) => requestStop(this.host, step, reason), together);
      const job = attempt.adopted ? null : yield* this.jobOf(attempt);
      if (job && (yield* this.host.scheduler.state(job)).phase !== "ended") yield* this.host.scheduler.cancel(job);
    });
  }
}

export const tokenOf = (attempt: Attempt, submission: number): string => `omega-pipeline-${attempt.id}-${submission}`;

/** The ledger of a host under `hosts`, or of this computer. */
export function ledgerOn(
  run: Pick<Run, "pipeline" | "hosts" | "ledgers" | "journal">,
  name: string | undefined,
): Effect.Effect<Ledger, HostError | Mistake> {
  const { pipeline } = run;
  return Effect.map(openHost(run.hosts, pipeline, name), (host) => {
    const state = name === undefined ? pipeline.state : `${host.root}/${stateDirName}`;
    return memo(run.ledgers, name ?? "", () => {
      const seen = [...run.journal.entries.values()].filter((entry) => name !== undefined && entry.host === name);
      return new Ledger(
        host,
        state,
        seen.flatMap(({ key }) => key ?? []),
      );
    });
  });
}
