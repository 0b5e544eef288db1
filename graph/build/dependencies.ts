// One instance's ties to the others: `needs`, `wants`, `waits-for`, `may-need`, `recalls`, `after`, and its expressions.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { type LastState, movedOn, pastEndingOf, pastOf } from "../history/last-states.ts";
import { subtractionHint } from "../language/template.ts";
import { allOrWorst, attempting, Blocked, Mistake, type Place, type Stop } from "../model/errors.ts";
import { asText, byText, canonical, type Json, sha256 } from "../model/json.ts";
import { isSettled, type Outcome, rootOf, valueIn, worstOf } from "../model/outcome.ts";
import { many, type SelectorKey, splitSelector } from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";
import { selectorsOf } from "../plan/expand.ts";
import { type Instance, select } from "../plan/instances.ts";
import type { Waiter } from "../plan/ownership.ts";
import { Scope } from "../plan/scope.ts";
import { localDisk } from "../services/disk.ts";
import { openHost } from "../services/host.ts";
import type { Predecessor, Standing } from "../services/target.ts";
import type { Recalled, Wanted } from "../services/task.ts";
import { insistOnOwnHost } from "./command.ts";
import { endingOf } from "./ending.ts";
import { neededFiles, type Reader, readsNeededPaths } from "./needed.ts";
import type { Build, Node } from "./node.ts";

/** The instances that one name or selector stands for. */
interface Selection {
  readonly name: string;
  readonly nodes: readonly Node[];
  /** An expression reads it as one value, not as a list. */
  readonly single: boolean;
  /** For `wants`: how the target ended if its `for` could not be made out, so that it has no instances. */
  readonly unexpanded?: Outcome | undefined;
}

const hasEnded = (outcome: Outcome): boolean => {
  const root = rootOf(outcome);
  return isSettled(outcome) || (root.state === "failed" && !root.mistake && !root.defect);
};

function wantedOf(outcome: Outcome): Omit<Wanted, "earlier"> {
  const [name, id = ""] = splitSelector(outcome.target);
  const state = outcome.record ? "built" : (outcome.state as Wanted["state"]);
  const root = state === "built" ? undefined : rootOf(outcome);
  return {
    target: outcome.target,
    name,
    id,
    state,
    value: valueIn(outcome),
    cause: state === "skipped" ? null : (root?.target ?? null),
    code: root?.code ?? null,
    reason: root?.reason ?? null,
    detail: root?.detail ?? null,
    log: (root ?? outcome).log ?? null,
  };
}

/** What the key of a target that `wants` another takes from how that one ended. */
export function wantIngredient(outcome: Outcome): string {
  const { state, reason, detail } = wantedOf(outcome);
  return outcome.record?.result ?? `${state} ${sha256(canonical([reason, detail]))}`;
}

const outcomeOf = (node: Node): Outcome => (node.offered ?? node.ended) as Outcome;

const shaped = (values: readonly Json[], single: boolean): Json => (single ? (values[0] ?? null) : values);

/** The root from which a job's `dir` starts. There is none if that is absolute, or if the job was adopted from elsewhere. */
function rootBehind({ dir, key }: Predecessor): string[] {
  const written = key.ingredients.dir ?? ".";
  const root = posix.resolve(dir, posix.relative(posix.join(dir, written), dir));
  return root !== "/" && posix.join(root, written, ".") === dir ? [root] : [];
}

export class Dependencies {
  readonly scope: Scope;
  /** Every result that was needed or read. */
  readonly used: Outcome[] = [];
  private readonly instance: Instance | undefined;
  /** The directories that paths under `needs.NAME` may begin with, once an expression has read those. */
  #roots: readonly string[] = [];
  /** The same for `after.NAME.dir`. */
  #rootsBefore: readonly string[] = [];

  /** Without a node, the waiter is a target's `for`. */
  constructor(
    private readonly build: Build,
    private readonly waiter: Waiter,
    private readonly node?: Node,
  ) {
    this.instance = node?.instance;
    this.scope = new Scope(waiter.name, build.command, this.instance, (other, at) => this.#fetch(other, at));
  }

  /** Starts these instances on this one's behalf. */
  reach(others: readonly Instance[]): readonly Node[] {
    for (const { label } of others) this.node?.links.add(label);
    return others.map((other) => this.build.node(other));
  }

  #until<A>(other: Node, pick: (standing: Standing) => A | undefined): Effect.Effect<A, Mistake> {
    const { instance, standing } = other;
    if (this.node && this.build.mayLackFiles) other.readers.add(this.node);
    return this.build.waits.until(this.waiter, instance, standing, pick);
  }

  /** The outcomes of these nodes, which must be such that a dependent can go on from them. */
  #settled(nodes: readonly Node[], accept = isSettled): Effect.Effect<readonly Outcome[], Stop> {
    return Effect.flatMap(
      Effect.forEach(nodes, (node) => this.#until(node, () => node.offered)),
      (outcomes) => {
        const by = worstOf(outcomes.filter((outcome) => !accept(outcome)));
        return by ? Effect.fail(new Blocked({ by })) : Effect.succeed(outcomes);
      },
    );
  }

  #select(selector: string, at: Place): Effect.Effect<Selection, Stop> {
    const [name, id] = splitSelector(selector);
    const { instance } = this;
    return Effect.flatMap(this.build.family(name, this.waiter), (family) =>
      attempting(() => {
        const meant = select(family, id, instance, at);
        const isSingle = () => (instance ? family.isSingleFor(instance, meant) : !family.definition.for);
        return { name, nodes: this.reach(meant), single: id === undefined ? isSingle() : meant[0]?.id === id };
      }),
    );
  }

  /** A wanted target whose `for` was blocked by a failure has ended as surely as one whose instances were. */
  #selectWanted(selector: string, at: Place): Effect.Effect<Selection, Stop> {
    return Effect.catchTag(this.#select(selector, at), "Blocked", (blocked) => {
      const [name, id] = splitSelector(selector);
      const unexpanded = { target: selector, ...endingOf(blocked) };
      return hasEnded(unexpanded) ? Effect.succeed({ name, nodes: [], single: id !== undefined, unexpanded }) : blocked;
    });
  }

  /** Starts what a key lists, without waiting for it. */
  start(key: SelectorKey): Effect.Effect<readonly Selection[], Stop> {
    const { instance } = this;
    if (!instance?.definition[key]) return Effect.succeed([]);
    return Effect.flatMap(
      attempting(() => selectorsOf(this.scope, instance, key)),
      (selectors) => {
        const at = ["targets", instance.name, key];
        return Effect.forEach(selectors, (each) =>
          key === "wants" || key === "waits-for" ? this.#selectWanted(each, at) : this.#select(each, at),
        );
      },
    );
  }

  #nodes(key: SelectorKey): Effect.Effect<readonly Node[], Stop> {
    return Effect.map(this.start(key), (selections) => [...new Set(selections.flatMap(({ nodes }) => nodes))]);
  }

  needs(): Effect.Effect<readonly Outcome[], Stop> {
    return Effect.flatMap(this.#nodes("needs"), (nodes) => this.use(nodes));
  }

  /** Waits until what `waits-for` lists has ended in any way. A dry run need not know how. */
  waitsFor(): Effect.Effect<readonly Outcome[], Stop> {
    const isOver = (outcome: Outcome) => hasEnded(outcome) || outcome.state === "pending";
    return Effect.flatMap(this.#nodes("waits-for"), (nodes) => this.#settled(nodes, isOver));
  }

  use(nodes: readonly Node[], accept = isSettled): Effect.Effect<readonly Outcome[], Stop> {
    return Effect.map(this.#settled(nodes, accept), (outcomes) => {
      for (const outcome of outcomes) this.used.push(outcome);
      for (const other of this.node ? [] : nodes) {
        const { record } = outcomeOf(other);
        if (record) other.expands ??= { target: this.waiter.name, value: record.value };
      }
      return outcomes;
    });
  }

  /** How a wanted target ended before, other than as it has now, if this instance's kind `remembers`. */
  #earlier(): Effect.Effect<(outcome: Outcome) => Wanted["earlier"], Stop> {
    const { command } = this.build;
    const uses = this.instance?.definition.uses;
    if (uses === undefined) return Effect.succeed(() => []);
    return Effect.map(command.kind(uses), ({ remembers }) => (outcome) => {
      const now = pastEndingOf(outcome)?.id;
      return remembers ? pastOf(command.states.before[outcome.target]).filter(({ id }) => id !== now) : [];
    });
  }

  wants(): Effect.Effect<readonly (Wanted & { readonly key: string | undefined; readonly result: string })[], Stop> {
    return Effect.flatMap(this.start("wants"), (selections) => {
      const nodes = [...new Set(selections.flatMap(({ nodes }) => nodes))];
      const unexpanded = selections.flatMap(({ unexpanded }) => unexpanded ?? []);
      return Effect.map(Effect.zip(this.use(nodes, hasEnded), this.#earlier()), ([outcomes, earlierOf]) =>
        [...outcomes, ...unexpanded].map((outcome) => ({
          ...wantedOf(outcome),
          earlier: earlierOf(outcome),
          key: outcome.key,
          result: wantIngredient(outcome),
        })),
      );
    });
  }

  /** The instances that `may-need` lists. None is started. */
  mayNeed(): Effect.Effect<readonly Instance[], Stop> {
    const instance = this.instance as Instance;
    const listed = ([name, id]: ReturnType<typeof splitSelector>) =>
      Effect.flatMap(this.build.family(name, this.waiter), (family) =>
        attempting(() => select(family, id, instance, ["targets", instance.name, "may-need"])),
      );
    return Effect.flatMap(
      attempting(() => selectorsOf(this.scope, instance, "may-need").map(splitSelector)),
      (selectors) => Effect.map(Effect.forEach(selectors, listed), (all) => all.flat()),
    );
  }

  /** Builds instances that a running task kind asks for, and tells how each ended. */
  ask(instances: readonly Instance[]): Effect.Effect<readonly Wanted[], Stop> {
    return Effect.map(
      Effect.suspend(() => this.use(this.reach(instances), hasEnded)),
      (outcomes) => outcomes.map((outcome) => ({ ...wantedOf(outcome), earlier: [] })),
    );
  }

  /** Builds nothing, but waits for those that this command is making anyway. */
  recalls(): Effect.Effect<readonly (Recalled & { readonly result: string })[], Stop> {
    const names = many(this.instance?.definition.recalls);
    const { before } = this.build.command.states;
    const ended = Effect.flatMap(this.build.goals(names, this.waiter), (nodes) => this.#settled(nodes, hasEnded));
    return Effect.map(ended, (outcomes) => {
      const latest = new Map<string, Pick<LastState, "value" | "result"> | undefined>(Object.entries(before));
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
    const placed = (node: Node): Effect.Effect<Predecessor[], Stop> =>
      Effect.flatMap(
        this.#until(node, (standing) => (standing.placement || standing.outcome ? standing : undefined)),
        ({ placement, outcome }) => {
          if (placement)
            return Effect.succeed<Predecessor[]>([
              { ...placement, label: node.instance.label, until: (pick) => this.#until(node, pick) },
            ]);
          return outcome?.state === "skipped"
            ? Effect.succeed([])
            : Effect.fail(new Blocked({ by: outcome as Outcome }));
        },
      );
    return Effect.flatMap(this.#nodes("after"), (nodes) =>
      Effect.map(allOrWorst(nodes.map(placed)), (all) => all.flat()),
    );
  }

  #byName(key: SelectorKey, read: (selection: Selection) => Json[]): Effect.Effect<Json, Stop> {
    return Effect.map(this.start(key), (selections) =>
      Object.fromEntries(
        selections.map(({ name, single }) => {
          const all = selections.filter((selection) => selection.name === name);
          return [name, shaped(all.flatMap(read), single && all.length === 1)];
        }),
      ),
    );
  }

  /** `needs`, as an expression reads it. */
  #needed(more: (outcome: Outcome) => object = () => ({})): Effect.Effect<Json, Stop> {
    const read = ({ nodes }: Selection) =>
      nodes.map(outcomeOf).map((each) => ({ value: valueIn(each), ...more(each) }));
    return Effect.zipRight(this.needs(), this.#byName("needs", read));
  }

  /** Where this instance will run. Its `on` and `dir` cannot read paths, which depend on them. */
  #reader(): Effect.Effect<Reader, Stop> {
    return Effect.gen(this, function* () {
      const { command } = this.build;
      const { definition, name } = this.waiter;
      const scope = new Scope(name, command, this.instance, (other, at) =>
        other === "needs" ? this.#needed() : this.#fetch(other, at),
      );
      const on = asText(yield* scope.evaluate(definition.on ?? null, "on")) || undefined;
      const dir = asText(yield* scope.evaluate(definition.dir ?? null, "dir"));
      yield* insistOnOwnHost(command, on);
      const host = yield* openHost(command.hosts, command.pipeline, on);
      const isLocal = host.disk === localDisk;
      this.#roots = [host.root, command.pipeline.dir].filter((root) => root !== "/");
      return { on, isLocal, cwd: posix.resolve(host.root, dir.replace(/^~(?=\/)/, host.env.HOME ?? "~")) };
    });
  }

  /** Keeps the place of the project out of a key, where a path from `needs.NAME` or `after.NAME` has brought it in. */
  leaveOutRoots(ingredients: Record<string, string>): void {
    for (const root of this.#roots.concat(this.#rootsBefore)) {
      for (const [name, text] of Object.entries(ingredients))
        if (/^(env|with) /.test(name)) ingredients[name] = text.replaceAll(root, "ROOT");
    }
  }

  #fetch(name: string, at: Place): Effect.Effect<Json, Stop> {
    const { targets } = this.build.command.pipeline;
    if (name === "needs" && !Object.hasOwn(targets, name)) {
      if (!readsNeededPaths(this.waiter.definition)) return this.#needed();
      return Effect.flatMap(Effect.zipRight(this.needs(), this.#reader()), (reader) =>
        this.#needed((outcome) => neededFiles(this.build, reader, outcome)),
      );
    }
    if (name === "wants") {
      const read = ({ nodes, unexpanded }: Selection) =>
        (unexpanded ? [unexpanded] : nodes.map(outcomeOf)).map(wantedOf);
      return Effect.zipRight(this.wants(), this.#byName("wants", read as never));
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
      return Effect.flatMap(this.after(), (predecessors) => {
        this.#rootsBefore = predecessors.flatMap(rootBehind);
        return this.#byName("after", ({ nodes }) =>
          nodes.map(({ instance }) => {
            const dir = predecessors.find(({ label }) => label === instance.label)?.dir;
            return dir === undefined ? null : { dir };
          }),
        );
      });
    }
    if (!Object.hasOwn(targets, name) || name === this.instance?.name) {
      const names = [...(this.instance?.family.fieldNames ?? []), ...Object.keys(targets)];
      const hint = subtractionHint(name, (start) => names.includes(start)) ?? suggest(name, names);
      return Effect.fail(new Mistake({ message: `${name} means nothing here. ${hint}`, at }));
    }
    return Effect.flatMap(this.#select(name, at), (selection) =>
      Effect.map(this.use(selection.nodes), (outcomes) => shaped(outcomes.map(valueIn), selection.single)),
    );
  }
}
