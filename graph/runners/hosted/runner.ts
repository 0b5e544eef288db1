// Runs a target with `on`, `dir` or `job`. Its result stays where it is made, and so does its record.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { addFinalizer, type Scope as EffectScope } from "effect/Scope";
import { dropRecord, isFetching, keptRecord } from "../../history/fetched.ts";
import type { Decision } from "../../model/decide.ts";
import { attempting, Failed, type HostError, Restart, type Stop } from "../../model/errors.ts";
import { memo } from "../../model/memo.ts";
import type { Whereabouts } from "../../model/outcome.ts";
import { parseRecord, type ResultRecord, recordPath } from "../../model/record.ts";
import type { Match } from "../../services/adoption.ts";
import type { Files } from "../../services/files.ts";
import { type Host, openHost, together } from "../../services/host.ts";
import type { Attempt, Fetched, Observation, Order, Orphans, Readers, Runner } from "../../services/runner.ts";
import { describeJob } from "../../services/scheduler.ts";
import type { Signal } from "../../services/signal.ts";
import { Slots } from "../../services/slots.ts";
import { namesOf, type ResolvedTarget, runsDetached, type Standing, type TargetKey } from "../../services/target.ts";
import { claimOn } from "../local/locks.ts";
import type { Workspace } from "../local/workspace.ts";
import { sweepBatches } from "./batch.ts";
import { batcherOn } from "./batcher.ts";
import { abandon, beginHosted } from "./begin.ts";
import { claimDir } from "./directory.ts";
import { commitHosted, failHosted } from "./end.ts";
import { fetchCopies } from "./fetch.ts";
import { awaitJob, runJob } from "./jobs.ts";
import { openStore, stateOn } from "./names.ts";
import { type HostedObservation, keptHere, observeHosted } from "./observe.ts";
import { discardOutputs, restoreOutputs, retireHosted } from "./outputs.ts";
import { claimingOutputs } from "./resume.ts";
import { HostedRoot } from "./root.ts";
import { shell } from "./runtime.ts";
import { runAsJob, runScript } from "./script.ts";
import { spansSinceSuccess } from "./spans.ts";
import { runStep } from "./steps.ts";
import { marksInForce, strayInput } from "./stray-inputs.ts";
import { HostedTarget, type OpenAttempt } from "./target.ts";

/** How many attempts are set up at once for jobs, and for each lock. */
const setUpAtOnce = 16;

class HostedRunner implements Runner {
  readonly host: Effect.Effect<Host>;
  readonly state: string;
  readonly cwd: string;
  readonly files: Files;
  #last: { key: TargetKey; observed: HostedObservation } | undefined;
  #isClaimed = false;

  constructor(private readonly hosted: HostedTarget) {
    this.host = Effect.succeed(hosted.host);
    this.state = hosted.store.state;
    this.cwd = hosted.cwd;
    this.files = hosted.root.files;
    batcherOn(hosted.root).expect(hosted);
  }

  get path(): string {
    return this.hosted.host.env.PATH ?? "";
  }

  get whereabouts(): Whereabouts {
    return this.hosted.whereabouts;
  }

  get manifests(): Runner["manifests"] {
    return this.hosted.root.manifests.ours;
  }

  get #observed(): HostedObservation {
    return this.#last?.observed as HostedObservation;
  }

  observe(key: TargetKey): Effect.Effect<Observation, Stop> {
    const { command, target, root, standing } = this.hosted;
    const observing = Effect.tap(observeHosted(this.hosted, key, this.#isClaimed), ({ record, latest }) =>
      Effect.map(
        record || !target.job ? Effect.succeed(record?.spans) : spansSinceSuccess(this.hosted, latest),
        (spans) => this.hosted.at({ spans }),
      ),
    );
    return Effect.tap(observing, (observed) => {
      this.#last = { key, observed };
      if (target.job || (observed.record && (!observed.damage || observed.excused))) return;
      const hasEnded = () => standing.value.outcome !== undefined;
      root.lockQueue.enter(target.label, {
        locks: namesOf(target.limits.locks),
        rank: command.graph.rankOf(target.name),
        hasEnded,
      });
    });
  }

  foresee(decision: Decision, match: Match | null): Effect.Effect<{ reason?: string; failedBefore?: string }, Stop> {
    return Effect.gen(this, function* () {
      const { hosted } = this;
      const { workspace, target, store, host, standing } = hosted;
      const { latest, underWay, record } = this.#observed;
      const place = (dir: string | null | undefined, attempt = "to come") => {
        hosted.at({ dir: dir ?? this.cwd });
        standing.set({ placement: { key: this.#last?.key as TargetKey, dir: dir ?? this.cwd, attempt } });
      };
      if (latest.is === "open" && decision.do === "attach" && !match) {
        const { attempt } = latest;
        place(store.dirOf(attempt), attempt.id);
        const job = yield* store.jobOf(attempt);
        const looks = [
          store.isLive(attempt),
          store.logOf(attempt, job?.id),
          job ? host.scheduler.state(job.id, job.token) : Effect.void,
        ] as const;
        const [detached, log, state] = yield* Effect.all(looks, together);
        hosted.at({ attached: underWay !== "held", detached, job: job?.id, log });
        return job && state ? { reason: describeJob(job.id, state) } : {};
      }
      if (latest.is === "open" && workspace.locks.isAtWork(target.label)) {
        hosted.at({ detached: true, log: yield* store.logOf(latest.attempt, undefined) });
        return { reason: "another command is running it" };
      }
      place(match?.dir, decision.do === "restore" ? record?.attempt : undefined);
      return { failedBefore: latest.verdict?.failure ?? undefined };
    });
  }

  claim(decision: Decision, isAdopting: boolean): Effect.Effect<void, Stop, EffectScope> {
    return Effect.gen(this, function* () {
      const { hosted } = this;
      const { workspace, target, root } = hosted;
      const [locks, cores] = [namesOf(target.limits.locks), target.limits.cores];
      if (!runsDetached(target)) yield* workspace.hold(target, [claimOn(target.label), ...locks], cores);
      else if (decision.do === "run" && !isAdopting) {
        // An attempt is opened only once it can go on, so that a thousand targets do not all compete for the host.
        yield* Effect.addFinalizer(() => Effect.sync(() => hosted.endTurn()));
        const queue = (name: string) => memo(root.queues, name, () => new Slots(setUpAtOnce));
        const isScript = target.definition.run !== undefined;
        if (target.job && isScript) yield* hosted.takeTurn(queue("jobs"), 1, "waiting for its turn to be submitted");
        else if (isScript && locks.length > 0)
          yield* hosted.takeTurn(queue(`${target.name} ${locks}`), 1, "waiting for its lock");
        else if (!target.job && locks.length === 0) yield* hosted.takeSlots();
      }
      root.forgetSurvey();
      this.#isClaimed = true;
    });
  }

  restore(record: ResultRecord, order: Pick<Order, "inputs" | "leftovers">): Effect.Effect<void, Stop | Restart> {
    return Effect.gen(this, function* () {
      const { hosted } = this;
      const { root, target, dir } = hosted;
      if (dir) yield* claimDir(hosted, dir, { attempt: record.attempt ?? "", pipeline: record.pipeline }, true);
      else yield* restoreOutputs(hosted, record, order, this.#observed.previous);
      if (target.job && !dir) yield* shell(hosted.host, claimingOutputs(hosted, undefined));
      this.files.changed();
      if (yield* root.damageTo(record, this.cwd, target.outputs)) return yield* new Restart();
    });
  }

  begin(order: Order): Effect.Effect<Attempt, Stop | Restart, EffectScope> {
    const { hosted } = this;
    const { target, store } = hosted;
    const beginning = Effect.zipRight(
      Effect.addFinalizer(() =>
        Effect.sync(() => {
          hosted.endTurn();
          hosted.unjudgedJob = undefined;
        }),
      ),
      Effect.tap(beginHosted(hosted, this.#observed, order), () =>
        attempting(() => dropRecord(hosted.command.pipeline.state, order.key.hash)),
      ),
    );
    return Effect.map(beginning, (open): Attempt => {
      const { attempt } = open;
      const { adopted } = attempt;
      return {
        dir: store.dirOf(attempt) ?? this.cwd,
        marks: marksInForce(hosted, attempt),
        tools: open.tools,
        repeat: attempt.number > 1 ? attempt.id : undefined,
        retried: attempt.retried,
        resumed: attempt.resumes !== null,
        adopted: adopted
          ? { whenFinished: (read) => (adopted.job === null ? read : afterAdoptedJob(hosted, adopted.job, read)) }
          : undefined,
        script: (script) => runScript(open, script),
        step: (name, step) => (step.inJob && target.job ? runAsJob(open, step) : runStep(open, name, step)),
        job: target.job && ((job) => runJob(open, job)),
        patiently: (look) => hosted.patiently(look),
        progress: (measure) => hosted.showProgress(measure),
        supervise: (work) => unlessPredecessorLost(open, work),
        strayInput: () =>
          Effect.flatMap(open.changedSent, (path) => (path ? Effect.succeed(path) : strayInput(open, order.inputs))),
        commit: (record, result) => commitHosted(open, record, result),
        fail: (failure) => failHosted(open, failure),
      };
    });
  }

  save(record: ResultRecord): Effect.Effect<void, Stop> {
    return this.hosted.store.save(record);
  }

  discard(record: ResultRecord, paths: readonly string[], readers: Readers): Effect.Effect<void, HostError> {
    return discardOutputs(this.hosted, record, paths, readers);
  }

  fetch(record: ResultRecord): Effect.Effect<Fetched | undefined, Stop> {
    return fetchCopies(this.hosted, record);
  }

  keptHere(): ResultRecord | null {
    const { command, target } = this.hosted;
    return keptHere(this.hosted, command.journal.get(target.label)?.key);
  }
}

const afterAdoptedJob = <A>(hosted: HostedTarget, id: string, read: Effect.Effect<A, Stop>): Effect.Effect<A, Stop> =>
  Effect.flatMap(awaitJob(hosted, { id }, "adopted"), ({ killed, ranOut }) =>
    Effect.mapError(hosted.patiently(read), (stop) =>
      stop._tag === "Failed" && killed
        ? new Failed({ ...stop, reason: `job ${id} was ended: ${killed}`, transient: !ranOut })
        : stop,
    ),
  );

/** Gives the attempt up, and starts over, when a job that it runs after has failed or is being redone. */
function unlessPredecessorLost<A>(
  { hosted, attempt }: OpenAttempt,
  work: Effect.Effect<A, Stop>,
): Effect.Effect<A, Stop | Restart> {
  const { after } = hosted.target;
  if (after.length === 0) return work;
  const losses = after.map(({ label, attempt: theirs, until }) =>
    until(({ placement }) => (placement?.attempt === theirs ? undefined : { lost: label })),
  );
  return Effect.flatMap(
    Effect.raceFirst(
      Effect.raceAll(losses),
      Effect.map(work, (done) => ({ done })),
    ),
    (ended) => {
      if ("done" in ended) return Effect.succeed(ended.done);
      hosted.standing.set({});
      return Effect.zipRight(
        abandon(hosted, attempt, `${ended.lost}, which it ran after, did not succeed`),
        new Restart(),
      );
    },
  );
}

/** The hosted side of `Runners`. */
export class HostedRunners {
  readonly #roots = new Map<string | undefined, { turn: Slots; root?: HostedRoot }>();

  constructor(
    private readonly workspace: Workspace,
    private readonly commandScope: EffectScope,
  ) {}

  #root(name: string | undefined): Effect.Effect<HostedRoot, Stop> {
    const { workspace, commandScope } = this;
    const { command } = workspace;
    const entry = memo(this.#roots, name, (): { turn: Slots; root?: HostedRoot } => ({ turn: new Slots(1) }));
    const connecting = Effect.gen(function* () {
      if (entry.root) return entry.root;
      const host = yield* openHost(command.hosts, command.pipeline, name);
      const keys = command.journal.entries.flatMap(
        (each) => (name !== undefined && each.host === name && each.key) || [],
      );
      const read = (key: string) =>
        Effect.map(host.read(recordPath(stateOn(command.pipeline, name, host), key)), parseRecord);
      const [store, latest] = yield* Effect.all(
        [openStore(command, name), Effect.forEach(keys, read, together)],
        together,
      );
      const records = latest.flatMap((record) => record ?? []);
      const unfound = isFetching(command.pipeline) ? keys.filter((_, index) => !latest[index]) : [];
      const lost = unfound.flatMap((key) => keptRecord(command.pipeline, host.root, key) ?? []);
      entry.root = new HostedRoot(
        store,
        workspace.filesOn(host.disk),
        command.jobs,
        yield* Clock.currentTimeMillis,
        records,
        lost,
      );
      const { root } = entry;
      workspace.pools.push(root.slots);
      const sweeping = Effect.ignore(Effect.timeout(Effect.interruptible(host.exec(sweepBatches(store.state))), 5000));
      yield* addFinalizer(
        commandScope,
        Effect.when(sweeping, () => root.hasBatches),
      );
      return root;
    });
    return entry.root ? Effect.succeed(entry.root) : entry.turn.with(connecting);
  }

  open(target: ResolvedTarget, standing: Signal<Standing>): Effect.Effect<Runner, Stop> {
    return Effect.map(
      this.#root(target.on),
      (root) => new HostedRunner(new HostedTarget(this.workspace, root, target, standing, this.commandScope)),
    );
  }

  retire(orphans: Orphans): Effect.Effect<number | null, Stop> {
    return Effect.flatMap(this.#root(orphans.host), (root) => {
      root.forgetSurvey();
      return retireHosted(this.workspace.command, root, orphans);
    });
  }
}
