import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import type { Ending } from "./begin.ts";
import { cycleMistake } from "./chart.ts";
import { type Conclusion, concludeAbnormally, concludeFrom } from "./conclusion.ts";
import { findCycle } from "./cycle.ts";
import { upToDate } from "./decide.ts";
import { type Again, attempting, type Failed, type Mistake, type Stop, Waiting } from "./errors.ts";
import { expandWith } from "./expand.ts";
import { type Family, type Instance, select } from "./instances.ts";
import { located } from "./language/load.ts";
import { splitSelector } from "./language/pipeline.ts";
import { Links } from "./links.ts";
import type { Undisturbed } from "./local/observations.ts";
import { buildPlain } from "./local/plain.ts";
import { memo } from "./memo.ts";
import { type Graph, Node } from "./node.ts";
import type { Outcome } from "./outcome.ts";
import { isOverdue, pause, type Run } from "./run.ts";
import { Signal } from "./signal.ts";
import { resolve } from "./work.ts";

/** Milliseconds between looks for targets that wait for each other. */
const cycleInterval = 2000;

/** A suspending scheduler: a fiber per instance, started when something first asks for it. */
export class Engine implements Graph {
  readonly #nodes = new Map<Instance, Node>();
  readonly #expansions = new Map<string, Fiber.RuntimeFiber<Family, Stop>>();
  readonly #running = new Map<Node, Fiber.RuntimeFiber<unknown, unknown>>();
  readonly #unfinished = new Signal(0);
  readonly #unstarted: Node[] = [];
  readonly #undisturbed: ReadonlyMap<string, Undisturbed> | undefined;

  constructor(
    private readonly run: Run,
    private readonly families: Map<string, Family>,
    private readonly fork: <A, E>(effect: Effect.Effect<A, E>) => Fiber.RuntimeFiber<A, E>,
  ) {
    // A `for` that reads other targets links them to no instance, so there nothing is known to be undisturbed.
    const isStatic = families.size === Object.keys(run.pipeline.targets).length;
    const actsOnBuiltTargets = run.rerun.length > 0 || run.gates.has("upload");
    this.#undisturbed =
      isStatic && !actsOnBuiltTargets ? run.undisturbed?.(run.workspace, run.shape.targets) : undefined;
  }

  family(name: string): Effect.Effect<Family, Stop> {
    const known = this.families.get(name);
    if (known) return Effect.succeed(known);
    const expand = () => this.fork(expandWith(this.run, name, new Links(this.run, this, name).scope));
    return Effect.suspend(() => Fiber.join(memo(this.#expansions, name, expand)));
  }

  goals(names: readonly string[]): Effect.Effect<readonly Node[], Stop> {
    const selectors = this.run.goals.map(splitSelector).filter(([name]) => names.includes(name));
    const nodesOf = ([name, id]: (typeof selectors)[number]) =>
      Effect.flatMap(this.family(name), (family) =>
        attempting(() => select(family, id, undefined).map((instance) => this.node(instance))),
      );
    return Effect.map(Effect.forEach(selectors, nodesOf), (nodes) => nodes.flat());
  }

  node(instance: Instance): Node {
    return memo(this.#nodes, instance, () => {
      const rerun = this.run.rerun.map(splitSelector).some(([name, id]) => {
        return name === instance.name && select(instance.family, id, undefined).includes(instance);
      });
      const node = new Node(instance, rerun);
      this.#unfinished.value++;
      this.run.emit({ type: "wanted", target: instance.label });
      // Started from a fresh stack, so that a chain may be of any length.
      if (this.#unstarted.push(node) === 1) queueMicrotask(() => this.#startAll());
      return node;
    });
  }

  #startAll(): void {
    for (const node of this.#unstarted) {
      if (this.#recall(node)) continue;
      const known = this.run.deputy?.known[node.instance.label];
      const building = known ? Effect.succeed(known) : this.#build(node);
      const fiber = this.fork(this.run.detach ? Effect.tap(building, (end) => this.#provideFor(node, end)) : building);
      this.#running.set(node, fiber);
      fiber.addObserver((exit) => {
        if (!this.#running.delete(node)) return;
        this.#end(node, Exit.isSuccess(exit) ? exit.value : concludeAbnormally(node, exit.cause));
      });
    }
    this.#unstarted.length = 0;
  }

  /** Ends an undisturbed target without evaluating it. */
  #recall(node: Node): boolean {
    const observation = this.#undisturbed?.get(node.instance.label);
    // Outputs that take another target to tell have yet to be checked against the others'.
    if (!observation?.record || !this.run.owners.isSureOf(node.instance)) return false;
    const { record } = observation;
    for (const [other, id] of observation.links.map(splitSelector)) {
      for (const instance of select(this.families.get(other) as Family, id, undefined)) this.node(instance);
    }
    Object.assign(node.facts, {
      key: record.key,
      log: record.log,
      files: observation,
      links: new Set(observation.links),
    });
    this.#end(node, { state: "cached", reason: upToDate, record });
    return true;
  }

  #build(node: Node): Effect.Effect<Conclusion> {
    const { run } = this;
    const once = Effect.flatMap(resolve(run, this, node), (work): Effect.Effect<Ending, Stop | Again> => {
      if ("skip" in work) return Effect.succeed({ state: "skipped", reason: work.skip });
      if (run.deputy && work.on !== run.deputy.host)
        return Effect.fail(new Waiting({ reason: "it is not this host's" }));
      if (work.on === undefined && work.dir === undefined && !work.job) return buildPlain(run, work);
      return Effect.flatMap(
        Effect.promise(() => import("./hosted/target.ts")),
        ({ buildHosted }) => buildHosted(run, work),
      );
    });
    return Effect.catchAll(once, (stop): Effect.Effect<Conclusion> => {
      if (stop._tag === "Again") return this.#build(node);
      if (stop._tag === "Mistake") return Effect.promise(async () => concludeFrom(await located(run.pipeline, stop)));
      if (stop._tag !== "Waiting" || !stop.unreachable || run.deadline === undefined || isOverdue(run)) {
        return Effect.succeed(concludeFrom(stop));
      }
      // With time to spare, the user may yet log in again.
      run.emit({ type: "status", target: node.instance.label, text: stop.reason });
      return Effect.matchEffect(pause(run, Effect.sleep("2 seconds"), stop.reason), {
        onSuccess: () => this.#build(node),
        onFailure: () => Effect.succeed(concludeFrom(stop)),
      });
    });
  }

  /** A deputy cannot come back to ask, so whatever a target left to one may read on this computer is built now. */
  #provideFor({ instance, facts }: Node, { cause }: Conclusion): Effect.Effect<void> {
    if (!(facts.handedOver || cause?.handedOver) || instance.definition.on === undefined) return Effect.void;
    const start = (family: Family) => family.meantBy(instance).map((other) => this.node(other));
    const sources = this.run.shape.localSources(instance.name);
    return Effect.forEach(sources, (name) => Effect.ignore(Effect.map(this.family(name), start)), { discard: true });
  }

  #end(node: Node, conclusion: Conclusion): void {
    const { run } = this;
    const target = node.instance.label;
    const seconds = node.began === undefined ? undefined : (performance.now() - node.began) / 1000;
    const outcome: Outcome = {
      target,
      ...node.facts,
      seconds,
      rerunOwed: node.rerun && conclusion.state !== "skipped",
      ...conclusion,
    };
    if (!run.dryRun) run.journal.note(outcome);
    run.emit({ type: "ended", outcome });
    node.standing.set({ ...node.standing.value, outcome });
    this.#unfinished.set(this.#unfinished.value - 1);
  }

  /** Builds the goals, and whatever was started on their behalf. */
  readonly build: Effect.Effect<void, Mistake | Failed> = Effect.gen(this, function* () {
    const { run } = this;
    // Every name is checked before any goal starts, as far as the pipeline allows.
    const chosen = yield* Effect.forEach([...run.goals, ...run.rerun], (selector) => {
      const [name, id] = splitSelector(selector);
      return Effect.flatMap(this.family(name), (family) => attempting(() => select(family, id, undefined))).pipe(
        Effect.catchAll((stop) => (stop._tag === "Mistake" ? Effect.fail(stop) : Effect.succeed(stop))),
      );
    });
    const targets = run.goals.flatMap((target, index) => {
      const found = chosen[index] ?? [];
      if (!("_tag" in found)) return found.map((instance) => this.node(instance).instance.label);
      run.emit({ type: "ended", outcome: { target, ...concludeFrom(found) } });
      return target;
    });
    run.emit({ type: "goals", targets: [...new Set(targets)] });
  }).pipe(
    Effect.onExit((exit) => (Exit.isInterrupted(exit) ? Effect.void : Effect.interruptible(this.#idle()))),
    Effect.ensuring(
      Effect.suspend(() => Fiber.interruptAll([...this.#running.values(), ...this.#expansions.values()])),
    ),
  );

  #idle(): Effect.Effect<unknown> {
    const watching = Effect.forever(
      Effect.delay(
        Effect.promise(() => this.#breakCycle()),
        cycleInterval,
      ),
    );
    return Effect.raceFirst(
      this.#unfinished.until((count) => count === 0 || undefined),
      watching,
    );
  }

  /** Inputs that another target's value names can close a cycle that no check could see beforehand. */
  async #breakCycle(): Promise<void> {
    const waiting = new Map([...this.#running.keys()].map((node) => [node.instance.label, node]));
    const awaited = ({ facts }: Node) => [...(facts.links ?? [])].flatMap((label) => waiting.get(label) ?? []);
    const members = findCycle(waiting.values(), awaited)?.slice(1);
    if (!members?.[0]) return;
    const { pipeline } = this.run;
    const mistake = await located(
      pipeline,
      cycleMistake(
        pipeline.edges,
        members.map(({ instance }) => instance),
      ),
    );
    const fiber = this.#running.get(members[0]);
    if (!fiber) return;
    this.#running.delete(members[0]);
    this.fork(Fiber.interrupt(fiber));
    this.#end(members[0], concludeFrom(mistake));
  }
}
