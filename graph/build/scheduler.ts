// A suspending scheduler: one fiber for each instance, started when something first asks for it.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Runtime from "effect/Runtime";
import type { Unchanged } from "../history/last-build.ts";
import { located } from "../language/load.ts";
import { upToDate } from "../model/decide.ts";
import { attempting, type Failed, type Mistake, type Stop, Waiting } from "../model/errors.ts";
import { memo } from "../model/memo.ts";
import type { Ending, Outcome } from "../model/outcome.ts";
import { under } from "../model/patterns.ts";
import { isGathering, splitSelector, type TargetDefinition, wholeText } from "../model/pipeline.ts";
import { expandWith } from "../plan/expand.ts";
import { type Family, type Instance, isSelected, select } from "../plan/instances.ts";
import type { Waiter } from "../plan/ownership.ts";
import { readRecord } from "../services/local-files.ts";
import type { Runners } from "../services/runner.ts";
import { Signal } from "../services/signal.ts";
import { type Command, noteFailure, pause } from "./command.ts";
import { assumeFiles } from "./demand.ts";
import { Dependencies } from "./dependencies.ts";
import { abnormalEnding, endingOf } from "./ending.ts";
import { lifecycle } from "./lifecycle.ts";
import { type Build, Node } from "./node.ts";
import { asLatest } from "./notes.ts";
import { Temporaries } from "./temporary.ts";
import { Waits } from "./waits.ts";

/** How often a target may start over in one command, besides its `retries`, before something must be wrong. */
const mostRestarts = 100;

export class BuildScheduler implements Build {
  readonly waits: Waits;
  readonly mayLackFiles: boolean;
  readonly #temporaries: Temporaries | undefined;
  readonly #nodes = new Map<string, Node>();
  readonly #expansions = new Map<string, { waiter: Waiter; result: Signal<Exit.Exit<Family, Stop> | undefined> }>();
  readonly #fibers = new Set<Fiber.RuntimeFiber<unknown, unknown>>();
  readonly #unfinished = new Signal(0);
  readonly #unstarted: Node[] = [];
  #isOver = false;
  #hasWorked = false;
  #unchanged: Unchanged | undefined;
  /** What only unchanged targets name is not started at all. */
  readonly #passesOver: boolean;

  constructor(
    readonly command: Command,
    readonly runners: Runners,
    private readonly families: Map<string, Family>,
    private readonly runtime: Runtime.Runtime<never>,
    private readonly dryRun: (goals: readonly string[], known: Record<string, Outcome>) => ReturnType<Build["foresee"]>,
  ) {
    const { pipeline, params, graph } = command;
    this.waits = new Waits(pipeline.edges);
    const definitions = Object.values(pipeline.targets);
    this.mayLackFiles = definitions.some(({ temporary, fetch }) => temporary || fetch);
    const deletes = !command.dryRun && definitions.some(({ temporary }) => temporary);
    this.#temporaries = deletes ? new Temporaries(this, families) : undefined;
    // A `for` that reads other targets links them to no instance, so there nothing is known to be unchanged.
    const isStatic = families.size === Object.keys(pipeline.targets).length;
    const actsOnBuiltTargets = command.rerun.length > 0 || command.gates.has("upload") || command.accept;
    this.#unchanged =
      isStatic && !actsOnBuiltTargets
        ? command.lastBuild?.unchanged(wholeText(pipeline), params, graph.targets)
        : undefined;
    // Task kinds, `temporary` and `fetch` look further back than a target's own needs.
    const looksBack = this.mayLackFiles || definitions.some(({ uses }) => uses);
    const isRepeated = command.lastBuild?.isRepeated(wholeText(pipeline));
    this.#passesOver = Boolean(command.mayPassOver && isRepeated && command.owners.isComplete && !looksBack);
  }

  #fork<A, E>(effect: Effect.Effect<A, E>, onExit: (exit: Exit.Exit<A, E>, now: number) => void): void {
    const fiber = Runtime.runFork(this.runtime)(effect);
    this.#fibers.add(fiber);
    fiber.addObserver((exit) => {
      this.#fibers.delete(fiber);
      onExit(exit, this.#clock.unsafeCurrentTimeMillis());
    });
  }

  #clock: Clock.Clock = Clock.make();

  knownFamily(name: string): Family | undefined {
    return this.families.get(name);
  }

  family(name: string, waiter?: Waiter): Effect.Effect<Family, Stop> {
    return Effect.suspend(() => {
      const known = this.families.get(name);
      if (known) return Effect.succeed(known);
      const { waiter: own, result } = this.#expansions.get(name) ?? this.#expand(name);
      return Effect.flatten(this.waits.until(waiter, own, result, (exit) => exit));
    });
  }

  #expand(name: string) {
    const waiter = { name, label: name, definition: this.command.pipeline.targets[name] as TargetDefinition };
    const result = new Signal<Exit.Exit<Family, Stop> | undefined>(undefined);
    this.#expansions.set(name, { waiter, result });
    this.#fork(expandWith(this.command, name, new Dependencies(this, waiter).scope), (exit) => {
      if (Exit.isSuccess(exit)) this.families.set(name, exit.value);
      result.set(exit);
    });
    return { waiter, result };
  }

  #select(selector: string, waiter?: Waiter): Effect.Effect<readonly Instance[], Stop> {
    const [name, id] = splitSelector(selector);
    return Effect.flatMap(this.family(name, waiter), (family) => attempting(() => select(family, id, undefined)));
  }

  goals(names: readonly string[], waiter: Waiter): Effect.Effect<readonly Node[], Stop> {
    const selectors = this.command.goals.filter((goal) => names.includes(splitSelector(goal)[0]));
    return Effect.map(
      Effect.forEach(selectors, (selector) => this.#select(selector, waiter)),
      (instances) => instances.flat().map((instance) => this.node(instance)),
    );
  }

  foresee(labels: readonly string[]): ReturnType<Build["foresee"]> {
    // Another command may have replaced the record of a target that always runs.
    const checked = [...this.#nodes].flatMap(([label, { offered }]) =>
      offered?.always && offered.record ? [[label, offered]] : [],
    );
    return this.dryRun(labels, Object.fromEntries(checked));
  }

  knownNode(label: string): Node | undefined {
    return this.#nodes.get(label);
  }

  outcomeOf(label: string): Outcome | undefined {
    return this.#nodes.get(label)?.offered;
  }

  node(instance: Instance): Node {
    return memo(this.#nodes, instance.label, () => {
      const node = new Node(instance, isSelected(instance, this.command.rerun));
      this.#start(node);
      return node;
    });
  }

  #start(node: Node): void {
    this.#unfinished.value++;
    this.command.emit({ type: "wanted", target: node.instance.label });
    // Started from a fresh stack, so that a chain may be of any length.
    if (this.#unstarted.push(node) === 1) queueMicrotask(() => this.#startAll());
  }

  demand(node: Node, by: string): void {
    if (node.demandedBy) return;
    node.demandedBy = by;
    this.reopen(node);
  }

  reopen(node: Node): void {
    node.isStale = true;
    if (!node.standing.value.outcome) return;
    node.began = undefined;
    node.standing.set({});
    this.#start(node);
  }

  /** Reopens all that went by a result, and all that went by those, before any of them can be built on. */
  #reopenReaders({ readers }: Node): void {
    const stale = new Set(readers);
    for (const node of stale) for (const reader of node.readers) stale.add(reader);
    for (const node of stale) this.reopen(node);
  }

  #startAll(): void {
    const { detach } = this.command;
    for (const node of this.#unstarted) {
      node.isStale = false;
      if (!node.ended && this.#endUnchanged(node)) continue;
      const known = (this.command.deputy ?? this.command).known?.[node.instance.label];
      const building: Effect.Effect<Ending> = known ? Effect.succeed({ ...known, isLocal: false }) : this.#build(node);
      this.#fork(detach ? Effect.tap(building, (ending) => this.#provideFor(node, ending)) : building, (exit, now) =>
        this.#end(node, Exit.isSuccess(exit) ? exit.value : abnormalEnding(node, exit.cause), now),
      );
    }
    this.#unstarted.length = 0;
  }

  /** Ends a target that the fast path found unchanged, without evaluating it. */
  #endUnchanged(node: Node): boolean {
    const found = this.#unchanged?.get(node.instance.label);
    // A gathering target stands for the files of those that it names, so it must not end before they have.
    if (!found?.key || isGathering(node.instance.definition)) return false;
    // If its `outputs` read another target, only evaluating it shows whether they clash with another's.
    if (!this.command.owners.isSureOf(node.instance)) return false;
    const record = readRecord(this.command.pipeline.state, found.key);
    if (!record || record.result !== found.result) return false;
    const { links } = found;
    for (const link of links) node.links.add(link);
    for (const [name, id] of this.#passesOver ? [] : links.map(splitSelector))
      for (const instance of select(this.families.get(name) as Family, id, undefined)) this.node(instance);
    node.evaluation = { key: record.key, files: found, used: links };
    const log = record.log && under(this.command.pipeline.state, record.log);
    this.#end(node, { state: "cached", reason: upToDate, record, log }, 0, true);
    return true;
  }

  /**
   * Work may change any file, so a target that is first reached afterwards is evaluated. One that was passed over has
   * been gone by already, and stays as it was found.
   */
  #noteWork(): void {
    if (this.#hasWorked || !this.#unchanged) return;
    this.#hasWorked = true;
    const passed = this.command.lastBuild?.passedOver([...this.#nodes.values()].flatMap(({ ended }) => ended ?? []));
    this.#unchanged = new Map(passed?.map((grounds) => [grounds.target, grounds]));
  }

  /** Runs the lifecycle to an ending. This is the one place where a target starts over. */
  #build(node: Node, restarts = 0): Effect.Effect<Ending> {
    const { command } = this;
    const living = Effect.suspend(() => {
      node.isStale = false;
      return lifecycle(this, node);
    });
    // A node that is reopened waits for any deletion of its files.
    const inTurn = node.temporary ? Effect.zipRight(node.filesTurn.with(Effect.void), living) : living;
    return Effect.catchAll(inTurn, (stop): Effect.Effect<Ending> => {
      if (node.isStale) return Effect.suspend(() => this.#build(node, restarts));
      if (stop._tag === "Restart") {
        node.runner?.files.changed();
        if (stop.wait) return this.#retryLater(node, restarts, new Waiting({ reason: stop.wait }), !command.detach);
        if (restarts < mostRestarts + node.retried) return this.#build(node, restarts + 1);
        return Effect.succeed({
          state: "failed",
          reason: "its files keep changing before it can start. Run make again",
          transient: true,
        });
      }
      if (stop._tag === "Mistake") return Effect.promise(async () => endingOf(await located(command.pipeline, stop)));
      if (stop._tag !== "Waiting") return Effect.succeed(endingOf(stop));
      // With time to spare, the user may yet log in again.
      return this.#retryLater(node, restarts, stop, Boolean(stop.unreachable) && command.deadline !== undefined);
    });
  }

  #retryLater(node: Node, restarts: number, waiting: Waiting, isWorthIt: boolean): Effect.Effect<Ending> {
    const giveUp = Effect.sync(() => endingOf(waiting));
    if (!isWorthIt) return giveUp;
    this.command.emit({ type: "status", target: node.instance.label, text: waiting.reason });
    return Effect.matchEffect(pause(this.command, Effect.sleep("2 seconds"), waiting.reason), {
      onSuccess: () => this.#build(node, restarts),
      onFailure: () => giveUp,
    });
  }

  /** A deputy cannot come back to ask, so whatever a target left to one may read on this computer is built now. */
  #provideFor({ instance, runner }: Node, { cause }: Ending): Effect.Effect<void> {
    if (!(runner?.whereabouts.handedOver || cause?.handedOver) || instance.definition.on === undefined)
      return Effect.void;
    const start = (family: Family) => family.meantBy(instance).map((other) => this.node(other));
    const sources = this.command.graph.localSources(instance.name);
    return Effect.forEach(sources, (name) => Effect.ignore(Effect.map(this.family(name), start)), { discard: true });
  }

  #end(node: Node, ending: Ending, now: number, isRecalled = false): void {
    const outcome: Outcome = {
      target: node.instance.label,
      ...node.runner?.whereabouts,
      ...node.evaluation,
      links: [...node.links],
      tolerated: node.tolerated,
      seconds: node.began === undefined ? undefined : (now - node.began) / 1000,
      rerunOwed: node.rerun && ending.state !== "skipped",
      ...ending,
    };
    const { runner, ended: before, absent } = node;
    if (outcome.record && !this.command.dryRun) node.forgetFiles?.();
    if (outcome.record) node.absent = outcome.absent && outcome;
    if (outcome.absent && outcome.record && runner) assumeFiles(node, runner);
    if (outcome.state === "failed") noteFailure(this.command, outcome.target, outcome.reason);
    node.runner = undefined;
    node.ended = outcome;
    if (hasWorked(outcome)) this.#noteWork();
    if (!this.command.dryRun && !isRecalled) noteOutcome(this.command, outcome, now);
    this.command.emit({ type: "ended", outcome });
    const recorded = (absent ?? before)?.record;
    if (recorded && outcome.record && outcome.record.result !== recorded.result) this.#reopenReaders(node);
    if (node.isStale && !this.#isOver) this.#start(node);
    else node.standing.set({ ...node.standing.value, outcome });
    for (const used of this.#temporaries?.noteUse(node, outcome) ?? []) this.#deleteIfSpent(used, false);
    this.#unfinished.set(this.#unfinished.value - 1);
  }

  #deleteIfSpent(node: Node, isAtEnd: boolean): void {
    if (!this.#temporaries || !node.temporary || this.#isOver) return;
    this.#unfinished.value++;
    const deleting = Effect.zipRight(Effect.yieldNow(), this.#temporaries.deleteIfSpent(node, isAtEnd));
    this.#fork(deleting, () => this.#unfinished.set(this.#unfinished.value - 1));
  }

  /** Builds the goals, and whatever was started on their behalf. */
  readonly build: Effect.Effect<void, Mistake | Failed> = Effect.gen(this, function* () {
    const { command } = this;
    this.#clock = yield* Effect.clock;
    const idle = this.#unfinished.until((count) => count === 0 || undefined);
    // Every name is checked before any goal starts, as far as the pipeline allows.
    const choosing = Effect.forEach([...command.goals, ...command.rerun], (selector) =>
      Effect.catchAll(this.#select(selector), (stop) =>
        stop._tag === "Mistake" ? Effect.fail(stop) : Effect.succeed(stop),
      ),
    );
    const chosen = yield* Effect.tapError(choosing, () => idle);
    const targets = command.goals.flatMap((target, index) => {
      const found = chosen[index] ?? [];
      if (!("_tag" in found)) return found.map((instance) => this.node(instance).instance.label);
      command.emit({ type: "ended", outcome: { target, ...endingOf(found) } });
      return target;
    });
    command.emit({ type: "goals", targets: [...new Set(targets)] });
    yield* idle;
    // Whether the goals lead to an instance that `--rerun` names by its id shows only now.
    for (const [index, found] of chosen.slice(command.goals.length).entries()) {
      if ("_tag" in found || !command.rerun[index]?.includes(":")) continue;
      if (!found.some(({ label }) => this.#nodes.has(label))) for (const instance of found) this.node(instance);
    }
    yield* idle;
    for (const node of this.#nodes.values()) this.#deleteIfSpent(node, true);
    yield* idle;
  }).pipe(
    (building) =>
      Effect.raceFirst(
        building,
        Effect.suspend(() => this.waits.watch),
      ),
    Effect.ensuring(
      Effect.suspend(() => {
        this.#isOver = true;
        return Fiber.interruptAll([...this.#fibers]);
      }),
    ),
  );
}

const hasWorked = ({ seconds, state }: Outcome): boolean => seconds !== undefined || state === "restored";

/** Enters how a target ended, if this command worked on it or found another result than its latest. */
function noteOutcome(command: Command, outcome: Outcome, now: number): void {
  const { journal } = command;
  const { target, state, key, host, log, seconds, record, attached, reason, spans } = outcome;
  if (!key || !(hasWorked(outcome) || (record && journal.get(target)?.key !== key))) return;
  journal.update(target, {
    ...(record && { ...asLatest(command, target, key), leftovers: undefined }),
    ...(state === "built" && !attached && { seconds }),
    tried: key,
    failure: state === "failed" ? reason : undefined,
    spans: state === "failed" ? (spans ?? [{ began: now - 1000 * (seconds ?? 0), ended: now }]) : undefined,
    host,
    log,
  });
}
