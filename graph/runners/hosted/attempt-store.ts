// The records and attempts under one root. All coordination between commands goes through these files:
//
//     records/KEY.json      a result
//     work/KEY/N.json       attempt N, while it is open
//     work/KEY/N/           its steps, and who waits for it; removed after a success
//     work/KEY/N.STEP.log   a step's output
//     work/KEY/N.end        the attempt with its verdict
//     open/TARGET/KEY.N     lists it among those that may be at work
//     batches/ID/           a submission for several attempts

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { HostError } from "../../model/errors.ts";
import { sha256 } from "../../model/json.ts";
import { memo } from "../../model/memo.ts";
import { parseRecord, type ResultRecord, recordPath } from "../../model/record.ts";
import { sh } from "../../model/shell.ts";
import { processTag } from "../../services/fs.ts";
import { askTogether, type Host, together } from "../../services/host.ts";
import type { BatchSystems, QueuedJob } from "../../services/scheduler.ts";
import {
  type AttemptState,
  clearingStep,
  isSubmission,
  parseAttempt,
  type StoredAttempt,
  submitLimit,
  tokenOf,
  type Verdict,
} from "./attempt.ts";
import { type BatchPlace, batchDir, batchIn, isPackIdle, readBatch } from "./batch.ts";
import { namelessOpenAttempts, releasedHome } from "./released.ts";
import { call, probe, requestStop, shell } from "./runtime.ts";

/** A subject of a pipeline that waits for an attempt. */
export interface Subscriber {
  readonly subject: string;
  readonly pipeline: string | undefined;
}

/** One call of the submit command for an attempt. */
export interface StoredSubmission {
  /** The directory of the step that made it. */
  readonly step: string;
  readonly token: string;
  readonly batch?: BatchPlace | undefined;
}

/** The job that runs an attempt. */
export interface AttemptJob extends QueuedJob {
  /** All the attempts that it runs, if there are several. */
  readonly pack?: readonly string[] | undefined;
}

export const jobIdIn = (text: string | null): string | undefined => /^\d[\w.-]*/.exec(text ?? "")?.[0];

export class AttemptStore {
  readonly #batches = new Map<string, Effect.Effect<ReadonlyMap<string, BatchPlace>, HostError>>();
  /** The packs' jobs that this command has cancelled. */
  readonly #cancelled = new Set<string>();
  /** Open attempts by their entry under `open`. They never change. */
  readonly #open = new Map<string, StoredAttempt>();
  #records: Effect.Effect<readonly ResultRecord[], HostError> | undefined;

  constructor(
    readonly host: Host,
    readonly state: string,
    /** This pipeline's name, and any that it had before. */
    readonly names: readonly string[],
    /** The first release has worked under this root. */
    readonly hasReleased: boolean,
    private readonly batchSystems: BatchSystems,
  ) {}

  isOurs({ pipeline }: { readonly pipeline?: string | undefined }): boolean {
    return pipeline !== undefined && this.names.includes(pipeline);
  }

  /** Where a stored path leads. */
  resolve(path: string): string {
    return posix.resolve(this.host.root, path);
  }

  /** The directory that an attempt owns or has adopted. */
  dirOf({ dir }: StoredAttempt): string | null {
    return dir === null ? null : this.resolve(dir);
  }

  /** What the names of an attempt's files begin with. */
  stemOf({ key, number }: Pick<StoredAttempt, "key" | "number">): string {
    return `${this.state}/work/${key}/${number}`;
  }

  /** The directory of an attempt's steps. */
  homeOf(attempt: StoredAttempt): string {
    return attempt.released ? releasedHome(this.state, attempt.released.key, attempt.number) : this.stemOf(attempt);
  }

  stepLog(attempt: StoredAttempt, step: string): string {
    const isKept = !attempt.released && !isSubmission(step) && step !== clearingStep;
    return isKept ? `${this.stemOf(attempt)}.${step}.log` : `${this.homeOf(attempt)}/${step}/log`;
  }

  /** The directory that lists a target's open attempts. */
  openDir(target: string): string {
    return `${this.state}/open/${sha256(target).slice(0, 16)}`;
  }

  openPath({ target, key, number }: StoredAttempt): string {
    return `${this.openDir(target)}/${key}.${number}`;
  }

  /** The file by which a subject of this pipeline waits for an attempt. */
  subscriberPath(attempt: StoredAttempt, subject: string): string {
    return `${this.homeOf(attempt)}/for.${encodeURIComponent(subject)}${this.isOurs(attempt) ? "" : `@${this.names[0]}`}`;
  }

  record(key: string): Effect.Effect<ResultRecord | null, HostError> {
    return Effect.map(this.host.read(recordPath(this.state, key)), parseRecord);
  }

  save(record: ResultRecord): Effect.Effect<void, HostError> {
    return this.host.write(recordPath(this.state, record.key), JSON.stringify(record));
  }

  /** Every hosted result under the root, as first seen by this command. */
  get records(): Effect.Effect<readonly ResultRecord[], HostError> {
    const all = sh`cd ${this.state}/records 2>/dev/null || exit 0; find . -name '*.json' -exec grep -h '"attempt":' {} +; true`;
    this.#records ??= Effect.runSync(
      Effect.cached(
        Effect.map(shell(this.host, all), (text) => text.split("\n").flatMap((line) => parseRecord(line) ?? [])),
      ),
    );
    return this.#records;
  }

  verdict(attempt: StoredAttempt): Effect.Effect<Verdict | undefined, HostError> {
    return Effect.map(this.host.read(`${this.stemOf(attempt)}.end`), (text) => parseAttempt(text).verdict);
  }

  latest(key: string): Effect.Effect<AttemptState, HostError> {
    return Effect.gen(this, function* () {
      const files = yield* this.host.list(`${this.state}/work/${key}`, 1);
      const number = Math.max(0, ...files.map((file) => Number(/^(\d+)\.(json|end)$/.exec(file)?.[1] ?? 0)));
      if (number === 0) return { is: "none" };
      // In this order, since the verdict is written before the other file goes.
      const stem = this.stemOf({ key, number });
      const [open, ended] = yield* askTogether([this.host.read(`${stem}.json`), this.host.read(`${stem}.end`)]);
      return parseAttempt(ended ?? open ?? null);
    });
  }

  /**
   * Opens an attempt, and with that gives up the key's record. If another command was first, the attempt is theirs.
   * `isAlone` says that its target then had no other open attempt.
   */
  open(proposed: StoredAttempt, subject: string): Effect.Effect<AttemptState & { isAlone?: boolean }, HostError> {
    const entry = this.openPath(proposed);
    const places = [this.stemOf(proposed), recordPath(this.state, proposed.key), entry];
    const script = sh`open_attempt ${places} ${this.subscriberPath(proposed, subject)} ${JSON.stringify(proposed)}`;
    return Effect.map(call(this.host, script), (said) => {
      const [text = "", company] = said.split("\n");
      const state = parseAttempt(text);
      if (state.is === "open") this.#open.set(entry, state.attempt);
      return { ...state, isAlone: company === "alone" && !this.hasReleased };
    });
  }

  /** Notes that a subject waits for an attempt that is open already. */
  join(attempt: StoredAttempt, subject: string): Effect.Effect<unknown, HostError> {
    return call(
      this.host,
      sh`join_attempt ${this.stemOf(attempt)} ${this.openPath(attempt)} ${this.subscriberPath(attempt, subject)}`,
    );
  }

  subscribers(attempt: StoredAttempt): Effect.Effect<readonly Subscriber[], HostError> {
    return Effect.map(this.host.list(this.homeOf(attempt), 1), (files) =>
      files.flatMap((file) => {
        const [, subject, pipeline = attempt.pipeline] = /^for\.([^@]*)(?:@(.*))?$/.exec(file) ?? [];
        return subject === undefined || file.endsWith(".tmp")
          ? []
          : [{ subject: decodeURIComponent(subject), pipeline }];
      }),
    );
  }

  #pronouncing(attempt: StoredAttempt, verdict: Verdict): string {
    return sh`create_once ${this.stemOf(attempt)}.end ${JSON.stringify({ ...attempt, verdict })}`;
  }

  /** Gives the verdict on an attempt that may still be at work. The first verdict stands. */
  pronounce(attempt: StoredAttempt, verdict: Verdict): Effect.Effect<unknown, HostError> {
    return call(this.host, `${this.#pronouncing(attempt, verdict)} || true`);
  }

  /** When an attempt's scripts were last known to be at work, by the host's clock. */
  lastSignOfLife(attempt: StoredAttempt): Effect.Effect<number, HostError> {
    return Effect.gen(this, function* () {
      const home = this.homeOf(attempt);
      const signs = (yield* this.steps(attempt)).flatMap((step) => [`${home}/${step}/exit`, `${home}/${step}/beat`]);
      const paths = [...signs, `${home}/prepared`, this.stepLog(attempt, "run")];
      const stats = yield* askTogether(paths.map((path) => this.host.stat(path)));
      return 1000 * Math.max(0, ...stats.map((stat) => stat?.modified ?? 0));
    });
  }

  /** Gives the verdict on an attempt that is no longer at work, which then no longer counts as open. */
  close(attempt: StoredAttempt, verdict: Verdict): Effect.Effect<unknown, HostError> {
    const timing =
      attempt.dir && verdict.ended === undefined ? this.lastSignOfLife(attempt) : Effect.succeed(verdict.ended);
    return Effect.flatMap(timing, (ended) => {
      const closing = sh`close_attempt ${this.stemOf(attempt)} ${this.openPath(attempt)}`;
      return call(this.host, `${this.#pronouncing(attempt, { ...verdict, ended })}; ${closing}`);
    });
  }

  /**
   * Closes an attempt with a success, and says whether it was still open. The record comes before the verdict, so that
   * whoever finds the attempt closed also finds the record. `before` and `after` are more bash.
   */
  commit(
    attempt: StoredAttempt,
    record: ResultRecord,
    ended: number | undefined,
    before: string,
    after: string,
  ): Effect.Effect<boolean, HostError> {
    const stem = this.stemOf(attempt);
    // A long text is quicker to send as a file than in a script.
    const [text, draft] = [JSON.stringify(record), `${stem}.${processTag}.tmp`];
    const isLong = text.length > 16_384;
    const path = recordPath(this.state, record.key);
    const script = `${sh`[ ! -e ${stem}.end ] || { rm -f ${draft}; echo closed; exit 0; }`}
      ${before}
      ${sh`[ -d ${this.state}/records ] || mkdir -p ${this.state}/records`}
      ${isLong ? sh`mv -f ${draft} ${path}` : sh`replace ${path} ${text}`} || exit
      ${this.#pronouncing(attempt, { failure: null, ended })}
      ${sh`close_attempt ${stem} ${this.openPath(attempt)} ${stem}`}
      ${after}`;
    const drafting = isLong ? this.host.write(draft, text) : Effect.void;
    return Effect.map(Effect.zipRight(drafting, call(this.host, script)), (said) => {
      this.#open.delete(this.openPath(attempt));
      return said !== "closed";
    });
  }

  /** The attempts that may be at work: all, or those of one target. Any pipeline's count, and so do nameless ones. */
  openAttempts(target?: string): Effect.Effect<readonly StoredAttempt[], HostError> {
    return Effect.gen(this, function* () {
      const dir = target === undefined ? `${this.state}/open` : this.openDir(target);
      const paths = (yield* this.host.list(dir, 2)).map((file) => `${dir}/${file}`);
      const read = (path: string) =>
        Effect.map(this.host.read(path), (text) => {
          const { attempt } = parseAttempt(text);
          if (attempt) this.#open.set(path, attempt);
        });
      yield* askTogether(paths.filter((path) => !this.#open.has(path)).map(read));
      const nameless = this.hasReleased ? yield* namelessOpenAttempts(this.host, this.state) : [];
      return [
        ...paths.flatMap((path) => this.#open.get(path) ?? []),
        ...nameless.filter((each) => target === undefined || each.target === target),
      ];
    });
  }

  /** The names of the steps that an attempt has started. */
  steps(attempt: StoredAttempt): Effect.Effect<readonly string[], HostError> {
    return Effect.map(this.host.list(this.homeOf(attempt), 2), (files) =>
      files.flatMap((file) => /^(.*)\/owner$/.exec(file)?.[1] ?? []),
    );
  }

  /** How many times an attempt has called the submit command. Only the last can have left a job. */
  submissions(attempt: StoredAttempt): Effect.Effect<number, HostError> {
    return Effect.map(this.steps(attempt), (steps) =>
      Math.max(0, ...steps.filter(isSubmission).map((step) => Number(step.slice("submit.".length)))),
    );
  }

  /** The open attempts of this pipeline that have called the submit command, each with a name for its latest call. */
  submitted(): Effect.Effect<readonly { attempt: StoredAttempt; submission: string }[], HostError> {
    const listing = `${sh`cd ${this.state}`} 2>/dev/null || exit 0; for entry in open/*/*; do
      name=\${entry##*/} && set -- "work/\${name%.*}/\${name##*.}"/submit.*/owner && [ -e "$1" ] && echo "$name $#"
    done; true`;
    return Effect.map(Effect.all([shell(this.host, listing), this.openAttempts()], together), ([text, open]) => {
      const counts = new Map(text.split("\n").map((line) => line.split(" ") as [string, string]));
      return open.flatMap((attempt) => {
        const count = counts.get(`${attempt.key}.${attempt.number}`);
        return this.isOurs(attempt) && (count || attempt.released)
          ? { attempt, submission: `${attempt.id} ${count}` }
          : [];
      });
    });
  }

  /** An attempt's submission with this number, or null if no step has made one. */
  submission(attempt: StoredAttempt, number: number): Effect.Effect<StoredSubmission | null, HostError> {
    const own = `${this.homeOf(attempt)}/submit.${number}`;
    return Effect.flatMap(this.host.read(`${own}/owner`), (owner) => {
      const id = batchIn(owner);
      if (!id) return Effect.succeed(owner === null ? null : { step: own, token: tokenOf(attempt, number) });
      const step = batchDir(this.state, id);
      const places = memo(this.#batches, id, () => Effect.runSync(Effect.cached(readBatch(this.host, step))));
      return Effect.map(
        Effect.tapError(places, () => Effect.sync(() => this.#batches.delete(id))),
        (all): StoredSubmission => ({
          step,
          token: tokenOf({ id }, 1),
          batch: all.get(`${attempt.key}/${attempt.number}`),
        }),
      );
    });
  }

  #lastSubmission(attempt: StoredAttempt): Effect.Effect<StoredSubmission | null, HostError> {
    return Effect.flatMap(this.submissions(attempt), (count) =>
      count === 0 ? Effect.succeed(null) : this.submission(attempt, count),
    );
  }

  /** An attempt's own part of the job that a submission got. */
  jobIn({ token, batch }: StoredSubmission, id: string): AttemptJob {
    const element = batch?.index === undefined ? id : this.host.scheduler.arrays?.elementId(id, batch.index);
    return { id: element ?? id, token, pack: batch?.pack };
  }

  /** An attempt's job, null if it has none, and undefined if the scheduler would have to say and does not. */
  jobOf(attempt: StoredAttempt): Effect.Effect<AttemptJob | null | undefined, HostError> {
    return Effect.gen(this, function* () {
      if (attempt.adopted) return attempt.adopted.job === null ? null : { id: attempt.adopted.job };
      const submission = yield* this.#lastSubmission(attempt);
      if (!submission) return null;
      const { step, token, batch } = submission;
      const { scheduler } = this.host;
      const read = (file: string) => this.host.read(`${step}/${file}`);
      const [log, known, script] = yield* Effect.forEach(["log", "id", ...(batch ? [] : ["script"])], read, together);
      const reply = log ?? "";
      const id =
        known ?? scheduler.idIn(reply) ?? (scheduler.refusal(reply) === "unsure" ? yield* scheduler.find(token) : null);
      if (typeof id !== "string") return id;
      // A program that submits for a task kind passes no token on.
      return batch || script?.includes(token) ? this.jobIn(submission, id) : { id };
    });
  }

  /** Notes where anyone else who submits the attempt's job script leaves the job's id. */
  noteIdFile(attempt: StoredAttempt, path: string): Effect.Effect<void, HostError> {
    return this.host.write(`${this.homeOf(attempt)}/id-file`, posix.relative(this.host.root, path));
  }

  /** The job that someone else has submitted for an attempt, if it may still be at work. It is not ours to cancel. */
  othersJob(attempt: StoredAttempt): Effect.Effect<string | undefined, HostError> {
    return Effect.gen(this, function* () {
      const { host } = this;
      const file = yield* host.read(`${this.homeOf(attempt)}/id-file`);
      const id = file === null ? undefined : jobIdIn(yield* host.read(this.resolve(file)));
      if (id === undefined || id === (yield* this.jobOf(attempt))?.id) return undefined;
      return (yield* host.scheduler.state(id)).phase === "ended" ? undefined : id;
    });
  }

  /** Whether any script or job of an attempt may still be at work. A pack's job counts until the attempt's turn in it is over. */
  isLive(attempt: StoredAttempt): Effect.Effect<boolean, HostError> {
    return Effect.gen(this, function* () {
      const { host } = this;
      const home = this.homeOf(attempt);
      const [steps, last] = yield* Effect.all([this.steps(attempt), this.#lastSubmission(attempt)], together);
      const dirs = [...steps.filter((step) => !isSubmission(step)).map((step) => `${home}/${step}`), last?.step ?? []];
      const states = yield* Effect.forEach(dirs.flat(), (dir) => probe(host, dir), together);
      if (states.some(({ is }) => is === "running")) return true;
      if (last?.batch?.pack && (steps.includes("run") || (yield* host.stat(`${home}/run/stop`)))) return false;
      if (yield* this.othersJob(attempt)) return true;
      const job = yield* this.jobOf(attempt);
      return job !== null && (job === undefined || (yield* host.scheduler.state(job.id, job.token)).phase !== "ended");
    });
  }

  /** Asks an attempt's scripts and job to end. A pack's job goes on for as long as another of its attempts needs it. */
  stop(attempt: StoredAttempt, reason: string): Effect.Effect<void, HostError> {
    return Effect.gen(this, function* () {
      const { host } = this;
      const home = this.homeOf(attempt);
      // A submission is left to name its job, unless it has taken so long that it must be waiting for something.
      const mayStop = (step: string) =>
        isSubmission(step)
          ? Effect.map(
              call(host, sh`age_of ${home}/${step}/owner || echo 0`),
              (age) => Number(age) > submitLimit.seconds,
            )
          : Effect.succeed(true);
      const steps = yield* Effect.filter(yield* this.steps(attempt), mayStop);
      yield* Effect.forEach(steps, (step) => requestStop(host, `${home}/${step}`, reason), together);
      const job = attempt.adopted ? null : yield* this.jobOf(attempt);
      if (job?.pack) {
        yield* shell(host, sh`mkdir -p ${home}/run`);
        yield* requestStop(host, `${home}/run`, reason);
        if ((yield* host.exec(isPackIdle(this.state, job.pack))).status !== 0 || this.#cancelled.has(job.id)) return;
        this.#cancelled.add(job.id);
      }
      const phase = job && (yield* host.scheduler.state(job.id, job.token)).phase;
      // While the scheduler does not answer, nothing shows that the id is still that of our job.
      if (job && (phase === "queued" || phase === "running")) yield* host.scheduler.cancel(job.id);
    });
  }

  /** The file that best tells how an attempt is going: its job's output, else that of its latest step. */
  logOf(attempt: StoredAttempt, job: string | undefined): Effect.Effect<string | undefined, HostError> {
    return Effect.gen(this, function* () {
      const { host } = this;
      const [dir, home] = [this.dirOf(attempt), this.homeOf(attempt)];
      const output = job && dir && (yield* host.list(dir, 1)).find((file) => this.batchSystems.isOutputOf(job, file));
      if (output) return `${dir}/${output}`;
      const steps = (yield* this.steps(attempt)).filter((step) => !isSubmission(step) && step !== clearingStep);
      const startOf = (step: string) => Effect.map(host.stat(`${home}/${step}/owner`), (stat) => stat?.modified ?? 0);
      const started = yield* Effect.forEach(steps, startOf, together);
      const step = steps[started.indexOf(Math.max(...started))];
      // A script that ends with its command leaves no step, only this note.
      const shown = yield* host.read(step ? `${home}/${step}/shows` : `${home}/shows`);
      return shown ?? (step && this.stepLog(attempt, step));
    });
  }
}
