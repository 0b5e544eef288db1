// What one command's targets share on one host.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { damageBetween, filesInPlace, onlyMissing } from "../../model/clearing.ts";
import type { HostError } from "../../model/errors.ts";
import { recorded, stampName } from "../../model/files.ts";
import { under } from "../../model/patterns.ts";
import type { ResultRecord } from "../../model/record.ts";
import { parseStamp, type Stamp } from "../../model/stamp.ts";
import type { Files } from "../../services/files.ts";
import { askTogether, together } from "../../services/host.ts";
import { PathTurns } from "../../services/path-turns.ts";
import { Signal } from "../../services/signal.ts";
import { Slots } from "../../services/slots.ts";
import type { StoredAttempt } from "./attempt.ts";
import type { AttemptStore } from "./attempt-store.ts";
import { JobLimit } from "./job-limit.ts";
import { LockQueue } from "./lock-queue.ts";
import { Manifests } from "./manifests.ts";
import { ScriptEnds } from "./script-ends.ts";
import { Ticker } from "./ticker.ts";

/** Milliseconds for which what was seen on connecting may stand for the present. */
const surveyLife = 20_000;

export interface Inspection {
  readonly damage: string | undefined;
  /** The outputs that are missing, if there is damage and nothing has been altered. */
  readonly missing: readonly string[] | undefined;
  /** More than outputs is missing, such as the target's directory. */
  readonly lacksMore: boolean;
}

export interface Surveyed extends Inspection {
  readonly record: ResultRecord;
}

const goneText = (dir: string): string => `${dir} is gone`;

export class HostedRoot {
  readonly stepTicks: Ticker = new Ticker({ first: 10, settled: 5000, share: 0.03 });
  readonly jobTicks: Ticker;
  /** Counts the jobs seen to end. */
  readonly jobsEnded: Signal<number> = new Signal(0);
  readonly scriptEnds: ScriptEnds;
  readonly jobLimit: JobLimit;
  readonly manifests: Manifests;
  /** Keeps deliveries to the same paths apart. */
  readonly sending: PathTurns = new PathTurns();
  /** This command has followed a job that is part of a batch. */
  hasBatches: boolean = false;
  readonly lockQueue: LockQueue;
  /** The `-j` slots, which go on counting a step when the command no longer waits for it. */
  readonly slots: Slots;
  /** Bounds the looks in flight, so that the first targets start while thousands of others have yet to be looked at. */
  readonly looking: Slots = new Slots(24);
  /** Bounds the attempts that are being set up for a job or for a lock, and gives each chain one submission at a time. */
  readonly queues: Map<string, Slots> = new Map();
  /** Every open attempt, from a listing begun after the question. Those who ask together share it. */
  readonly openAttempts: Effect.Effect<readonly StoredAttempt[], HostError>;
  #survey: Effect.Effect<ReadonlyMap<string, Surveyed>> | undefined;

  constructor(
    readonly store: AttemptStore,
    readonly files: Files,
    jobs: number,
    private readonly connectedAt: number,
    /** The records that this computer last saw here. */
    latest: readonly ResultRecord[],
    /** Those of them that the host has lost, and that this computer keeps. */
    lost: readonly ResultRecord[],
  ) {
    this.manifests = new Manifests(store);
    this.slots = new Slots(jobs);
    this.lockQueue = new LockQueue(connectedAt);
    this.jobTicks = new Ticker({ ...store.host.scheduler.pace, share: 0.5 });
    this.scriptEnds = new ScriptEnds(store.host, this.jobTicks);
    this.jobLimit = new JobLimit(store, this.jobTicks);
    const surveying = Effect.gen(this, function* () {
      const isUntried = ({ key }: ResultRecord) => Effect.map(store.latest(key), ({ is }) => is === "none");
      const records = [
        ...latest.filter(({ format }) => format === 2),
        ...(yield* Effect.filter(lost, isUntried, together)),
      ];
      const entry = (record: ResultRecord) =>
        Effect.map(this.inspect(record), (found) => [record.key, { record, ...found }] as const);
      return new Map(yield* Effect.forEach(records, entry, together));
    });
    this.#survey = Effect.runSync(Effect.cached(Effect.orElseSucceed(surveying, () => new Map())));
    const turn = new Slots(1);
    let [asked, listed] = [0, { upTo: 0, attempts: [] as readonly StoredAttempt[] }];
    this.openAttempts = Effect.suspend(() => {
      const question = ++asked;
      const listing = Effect.gen(function* () {
        if (listed.upTo < question) listed = { upTo: asked, attempts: yield* store.openAttempts() };
        return listed.attempts;
      });
      return turn.with(listing);
    });
  }

  /** A key's record and its files as they were on connecting. One round trip serves a graph of any depth. */
  surveyed(key: string): Effect.Effect<Surveyed | undefined> {
    return Effect.flatMap(Clock.currentTimeMillis, (now) =>
      this.#survey && now < this.connectedAt + surveyLife
        ? Effect.map(this.#survey, (records) => records.get(key))
        : Effect.succeed(undefined),
    );
  }

  /** Call before changing anything on the host. */
  forgetSurvey(): void {
    this.#survey = undefined;
  }

  stampIn(dir: string): Effect.Effect<Stamp | undefined, HostError> {
    return Effect.map(this.store.host.read(`${dir}/${stampName}`), parseStamp);
  }

  /** What became of a directory, if it is no longer that attempt's. */
  lostDir(dir: string, attempt: string | undefined): Effect.Effect<string | undefined, HostError> {
    return Effect.map(this.stampIn(dir), (stamp) =>
      stamp && stamp.attempt === attempt ? undefined : stamp ? `${dir} now holds another result` : goneText(dir),
    );
  }

  /**
   * What is wrong with the files that a record speaks for, if anything. In a target's own directory other files do not
   * matter. Elsewhere they do if its outputs name them, which `outputs` tells more exactly than the record.
   */
  damageTo(
    record: ResultRecord,
    dir?: string,
    outputs?: readonly string[],
  ): Effect.Effect<string | undefined, HostError> {
    return Effect.map(this.inspect(record, dir, outputs), ({ damage }) => damage);
  }

  /** As `damageTo`, in more detail. */
  inspect(
    record: ResultRecord,
    dir: string = this.store.resolve(record.dir ?? "."),
    outputs?: readonly string[],
  ): Effect.Effect<Inspection, HostError> {
    const { files, store } = this;
    const { ingredients, witnesses = [] } = record;
    files.learn(dir, record);
    const looks = [
      ingredients.dir && !record.origin ? this.lostDir(dir, record.attempt) : Effect.succeed(undefined),
      ingredients.dir
        ? Effect.map(files.look(recorded(dir, record.outputs)), ({ contents }) => contents)
        : files.look(filesInPlace(dir, outputs ?? ingredients.outputs?.split("\n") ?? [], record)),
      askTogether(witnesses.map((path) => store.host.stat(under(dir, path)))),
    ] as const;
    return Effect.map(askTogether(looks), ([lost, present, stats]) => {
      const gone = witnesses.find((_, index) => !stats[index]);
      const damage = lost ?? damageBetween(record.outputs, present) ?? (gone && `${gone} is missing`);
      const isTaken = lost !== undefined && lost !== goneText(dir);
      const missing = damage && !isTaken ? onlyMissing(record.outputs, present) : undefined;
      return { damage, missing, lacksMore: Boolean(lost ?? gone) };
    });
  }
}
