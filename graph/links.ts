import * as Effect from "effect/Effect";
import { allOrWorst, attempting, Blocked, Mistake, type Place, type Stop } from "./errors.ts";
import { selectorsOf } from "./expand.ts";
import { type Instance, select } from "./instances.ts";
import { byText, type Json } from "./json.ts";
import { many, splitSelector } from "./language/pipeline.ts";
import { movedOn, type Seen } from "./local/seen.ts";
import type { Graph, Node, Placement } from "./node.ts";
import { isSettled, type Outcome, rootOf, valueIn, worstOf } from "./outcome.ts";
import type { Run } from "./run.ts";
import { Scope } from "./scope.ts";
import { suggest } from "./suggest.ts";
import type { Recalled, Wanted } from "./task.ts";

/** The instances that one name or selector stands for. */
interface Selection {
  readonly name: string;
  readonly nodes: readonly Node[];
  /** An expression reads it as one value, not as a list. */
  readonly single: boolean;
}

/** A job that this one runs after. */
export interface Predecessor extends Placement {
  readonly node: Node;
}

/** The outcomes of all these, which must be such that a dependent can go on from them. */
export const settled = (nodes: readonly Node[], accept = isSettled): Effect.Effect<readonly Outcome[], Blocked> =>
  Effect.flatMap(
    Effect.forEach(nodes, (node) => node.outcome),
    (outcomes) => {
      const by = worstOf(outcomes.filter((outcome) => !accept(outcome)));
      return by ? Effect.fail(new Blocked({ by })) : Effect.succeed(outcomes);
    },
  );

const hasEnded = (outcome: Outcome): boolean => {
  const root = rootOf(outcome);
  return isSettled(outcome) || (root.state === "failed" && !root.mistake);
};

function wantedOf({ instance }: Node, outcome: Outcome): Wanted {
  const state = outcome.record ? "built" : (outcome.state as Wanted["state"]);
  const root = state === "built" ? undefined : rootOf(outcome);
  return {
    target: instance.label,
    name: instance.name,
    id: instance.id,
    state,
    value: valueIn(outcome),
    cause: state === "skipped" ? null : (root?.target ?? null),
    code: root?.code ?? null,
    reason: root?.reason ?? null,
    detail: root?.detail ?? null,
    log: (root ?? outcome).log ?? null,
  };
}

const shaped = ({ nodes, single }: Selection, read: (node: Node) => Json): Json =>
  single ? (nodes[0] ? read(nodes[0]) : null) : nodes.map(read);

/** One instance's ties to the others. With no instance, those of a target's `for`. */
export class Links {
  readonly scope: Scope;
  /** Every result that was needed or read. */
  readonly used: Outcome[] = [];

  constructor(
    private readonly run: Run,
    private readonly graph: Graph,
    name: string,
    private readonly instance?: Instance,
  ) {
    this.scope = new Scope(name, run, instance, (other, at) => this.#fetch(other, at));
  }

  /** Starts these instances on this one's behalf. */
  reach(others: readonly Instance[]): readonly Node[] {
    if (this.instance) {
      const { facts } = this.graph.node(this.instance);
      facts.links ??= new Set();
      for (const { label } of others) facts.links.add(label);
    }
    return others.map((other) => this.graph.node(other));
  }

  #select(selector: string, at: Place): Effect.Effect<Selection, Stop> {
    const [name, id] = splitSelector(selector);
    const { instance, graph } = this;
    return Effect.flatMap(graph.family(name), (family) =>
      attempting(() => {
        const meant = select(family, id, instance, at);
        const single =
          id !== undefined
            ? meant[0]?.id === id
            : instance
              ? family.isSingleFor(instance, meant)
              : !family.definition.for;
        return { name, nodes: this.reach(meant), single };
      }),
    );
  }

  /** Starts what a key lists, without waiting for it. */
  start(key: "needs" | "wants" | "after"): Effect.Effect<readonly Selection[], Stop> {
    const { instance } = this;
    if (!instance?.definition[key]) return Effect.succeed([]);
    return Effect.flatMap(
      attempting(() => selectorsOf(this.scope, instance, key)),
      (selectors) => Effect.forEach(selectors, (selector) => this.#select(selector, ["targets", instance.name, key])),
    );
  }

  #nodes(key: "needs" | "wants" | "after"): Effect.Effect<readonly Node[], Stop> {
    return Effect.map(this.start(key), (selections) => [...new Set(selections.flatMap(({ nodes }) => nodes))]);
  }

  needs(): Effect.Effect<readonly Outcome[], Stop> {
    return Effect.flatMap(this.#nodes("needs"), (nodes) => this.use(nodes));
  }

  use(nodes: readonly Node[], accept = isSettled): Effect.Effect<readonly Outcome[], Stop> {
    return Effect.map(settled(nodes, accept), (outcomes) => {
      for (const outcome of outcomes) this.used.push(outcome);
      return outcomes;
    });
  }

  wants(): Effect.Effect<readonly (Wanted & { readonly result?: string | undefined })[], Stop> {
    return Effect.flatMap(this.#nodes("wants"), (nodes) =>
      Effect.map(this.use(nodes, hasEnded), (outcomes) =>
        outcomes.map((outcome, index) => ({
          ...wantedOf(nodes[index] as Node, outcome),
          result: outcome.record?.result,
        })),
      ),
    );
  }

  /** Builds nothing, but waits for those that this command is making anyway. */
  recalls(): Effect.Effect<readonly (Recalled & { readonly result: string })[], Stop> {
    const names = many(this.instance?.definition.recalls);
    const { before } = this.run.witness;
    const ended = Effect.flatMap(this.graph.goals(names), (nodes) => settled(nodes, hasEnded));
    return Effect.map(ended, (outcomes) => {
      const latest = new Map<string, Pick<Seen, "value" | "result"> | undefined>(Object.entries(before));
      for (const { target, record } of outcomes) latest.set(target, record);
      const madeNow = new Set(outcomes.map(({ target }) => target));
      return [...latest]
        .sort(([a], [b]) => byText(a, b))
        .flatMap(([target, { value = null, result } = {}]) => {
          const [name, id = ""] = splitSelector(target);
          if (!result || !names.includes(name)) return [];
          const earlier = before[target];
          const overtakenBy = earlier && !madeNow.has(target) ? movedOn(earlier, before) : undefined;
          return [{ target, name, id, value, result, overtakenBy, isNew: result !== earlier?.result }];
        });
    });
  }

  /** Waits only until it is known where each will put its files. Skipped ones are left out. */
  after(): Effect.Effect<readonly Predecessor[], Stop> {
    const placed = (node: Node): Effect.Effect<Predecessor[], Blocked> =>
      Effect.flatMap(
        node.standing.until((standing) => (standing.placement || standing.outcome ? standing : undefined)),
        ({ placement, outcome }) => {
          if (placement) return Effect.succeed([{ ...placement, node }]);
          return outcome?.state === "skipped"
            ? Effect.succeed([])
            : Effect.fail(new Blocked({ by: outcome as Outcome }));
        },
      );
    return Effect.flatMap(this.#nodes("after"), (nodes) =>
      Effect.map(allOrWorst(nodes.map(placed)), (all) => all.flat()),
    );
  }

  #byName(key: "wants" | "after", read: (node: Node) => Json): Effect.Effect<Json, Stop> {
    return Effect.map(this.start(key), (selections) =>
      Object.fromEntries(
        selections.map(({ name, single }) => {
          const all = selections.filter((selection) => selection.name === name);
          return [
            name,
            shaped({ name, nodes: all.flatMap(({ nodes }) => nodes), single: single && all.length === 1 }, read),
          ];
        }),
      ),
    );
  }

  #fetch(name: string, at: Place): Effect.Effect<Json, Stop> {
    const outcomeOf = (node: Node) => node.standing.value.outcome as Outcome;
    if (name === "wants") {
      return Effect.zipRight(
        this.wants(),
        this.#byName("wants", (node) => wantedOf(node, outcomeOf(node)) as never),
      );
    }
    if (name === "recalls") {
      const named = (all: readonly Recalled[], other: string) =>
        all.filter((each) => each.name === other).map(({ id, value }) => ({ id, value }));
      const names = many(this.instance?.definition.recalls);
      return Effect.map(
        this.recalls(),
        (all) => Object.fromEntries(names.map((other) => [other, named(all, other)])) as Json,
      );
    }
    if (name === "after") {
      return Effect.flatMap(this.after(), (predecessors) =>
        this.#byName("after", (node) => {
          const dir = predecessors.find((predecessor) => predecessor.node === node)?.dir;
          return dir === undefined ? null : { dir };
        }),
      );
    }
    const { targets } = this.run.pipeline;
    if (!Object.hasOwn(targets, name) || name === this.instance?.name) {
      const hint = suggest(name, [...(this.instance?.family.fieldNames ?? []), ...Object.keys(targets)]);
      return Effect.fail(new Mistake({ message: `${name} means nothing here. ${hint}`, at }));
    }
    return Effect.flatMap(this.#select(name, at), (selection) =>
      Effect.map(this.use(selection.nodes), () => shaped(selection, (node) => valueIn(outcomeOf(node)))),
    );
  }
}
