// What follows from the links between targets as they are written.

import { memo } from "../model/memo.ts";
import { isDetached, many, type Pipeline, splitSelector } from "../model/pipeline.ts";

/** A job waits in a queue and then runs for long, so it outweighs any likely number of other targets. */
const jobWeight = 10;

/** The targets that one command's goals lead to. */
export class TargetGraph {
  readonly targets: ReadonlySet<string>;
  #feeders: ReadonlySet<string> | undefined;
  #jobFeeders: ReadonlySet<string> | undefined;
  #beforeSenders: ReadonlySet<string> | undefined;
  #ranks: Map<string, number> | undefined;
  readonly #contained = new Map<string, boolean>();

  constructor(
    private readonly pipeline: Pipeline,
    goals: readonly string[],
  ) {
    this.targets = this.#reach(goals.map((selector) => splitSelector(selector)[0]));
  }

  #edges(name: string): readonly string[] {
    return this.pipeline.edges[name] ?? [];
  }

  /** Without those of `may-need`. `--detach` hands over what has been asked for, and does not stay for the next question. */
  #firmEdges = (name: string): readonly string[] => {
    const asked = many(this.pipeline.targets[name]?.["may-need"]).map((selector) => splitSelector(selector)[0]);
    return this.#edges(name).filter((edge) => !asked.includes(edge));
  };

  #reach(from: Iterable<string>, edgesOf = (name: string) => this.#edges(name)): ReadonlySet<string> {
    const reached = new Set(from);
    for (const name of reached) for (const other of edgesOf(name)) reached.add(other);
    return reached;
  }

  #isDetached = (name: string): boolean => isDetached(this.pipeline, name);

  /** Whether detached work has to wait for this target's end, other than in a queue, before it can be started. */
  feedsDetachedWork(name: string): boolean {
    this.#feeders ??= this.#feeding(this.#isDetached);
    return this.#feeders.has(name);
  }

  /** The same for a job or a script, and not just a task kind that reads the result, which the next `make` can run. */
  feedsJobOrScript(name: string): boolean {
    const { targets } = this.pipeline;
    this.#jobFeeders ??= this.#feeding(
      (other) => this.#isDetached(other) && Boolean(targets[other]?.job ?? targets[other]?.run),
    );
    return this.#jobFeeders.has(name);
  }

  #feeding(isChosen: (name: string) => boolean): ReadonlySet<string> {
    const awaited = [...this.targets].filter(isChosen).flatMap((other) => {
      const queued = many(this.pipeline.targets[other]?.after).map((selector) => splitSelector(selector)[0]);
      return this.#edges(other).filter((edge) => !queued.includes(edge));
    });
    return this.#reach(awaited, this.#firmEdges);
  }

  /** Each target is ranked once all that wait for it have been. */
  #rankAll(): Map<string, number> {
    const ranks = new Map<string, number>();
    const waiters = new Map<string, number>();
    for (const target of this.targets) {
      for (const need of this.#edges(target)) waiters.set(need, (waiters.get(need) ?? 0) + 1);
    }
    const ready = [...this.targets].filter((target) => !waiters.has(target));
    for (const target of ready) {
      const weight = (ranks.get(target) ?? 0) + (this.pipeline.targets[target]?.job ? jobWeight : 1);
      for (const need of this.#edges(target)) {
        ranks.set(need, Math.max(ranks.get(need) ?? 0, weight));
        const left = (waiters.get(need) ?? 0) - 1;
        waiters.set(need, left);
        if (left === 0) ready.push(need);
      }
    }
    return ranks;
  }

  /** The weight of the heaviest chain of targets that waits for this one. */
  rankOf(name: string): number {
    this.#ranks ??= this.#rankAll();
    return this.#ranks.get(name) ?? 0;
  }

  /** Whether a host can finish this target and what follows it alone: its result never travels on to other detached work. */
  isSelfContained(name: string): boolean {
    // In a product of lists, `${{ row.site }}` is the field that is `${{ site }}` in a single list.
    const hostOf = (target: string) =>
      this.pipeline.targets[target]?.on?.replace(/^\$\{\{\s*([\w-]+)\.([\w-]+)\s*\}\}$/, (whole, axis, field) =>
        Object.hasOwn(Object(this.pipeline.targets[target]?.for), axis) ? `\${{ ${field} }}` : whole,
      );
    const on = hostOf(name) ?? "";
    return memo(this.#contained, on, () => {
      const detached = [...this.targets].filter(this.#isDetached);
      const elsewhere = [...this.#reach(detached)].filter((target) => hostOf(target) !== on);
      return ![...this.#reach(elsewhere, this.#firmEdges)].some((target) => hostOf(target) === on);
    });
  }

  /** Whether a target with `send` waits for this one, and so cannot have its files before this one has ended. */
  feedsSender(name: string): boolean {
    const isSender = (other: string) => this.pipeline.targets[other]?.send !== undefined;
    this.#beforeSenders ??= this.#reach([...this.targets].filter(isSender).flatMap((other) => this.#edges(other)));
    return this.#beforeSenders.has(name);
  }

  /** The targets of this computer that a target on a host may come to read, itself or through others there. */
  localSources(name: string): readonly string[] {
    const edgesOf = (target: string) => (this.#isDetached(target) ? this.#edges(target) : []);
    return [...this.#reach([name], edgesOf)].filter((target) => !this.#isDetached(target));
  }
}
