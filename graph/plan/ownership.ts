// Refuses outputs that clash and files that close a cycle, before anything runs.

import { asCondition } from "../language/template.ts";
import { describeCycle, findCycle } from "../model/cycle.ts";
import { Mistake } from "../model/errors.ts";
import { textsIn } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import { type Pipeline, type SelectorKey, selectorKeys, splitSelector } from "../model/pipeline.ts";
import { type Family, type Instance, select } from "./instances.ts";
import { copiesOwned, here, type PlanContext, pathsOwned, producersOf, type Site } from "./producers.ts";
import { staticScope } from "./scope.ts";

type Key = "on" | "dir" | "inputs" | "send" | "outputs" | SelectorKey;

/** As much of an instance as can be evaluated before anything runs. */
interface Sketch {
  readonly instance: Instance;
  /** The texts under a key, unless it takes another target to tell. */
  now(key: Key): readonly string[] | undefined;
  readonly site: Site | undefined;
  /** What it is sure to write. */
  readonly paths: readonly string[];
}

/** Registers what an instance writes. Null if it is sure to be skipped. */
function sketchOf(context: PlanContext, instance: Instance): Sketch | null {
  const { name, definition } = instance;
  const scope = staticScope(context, name, instance);
  const condition = definition.if === undefined || scope.now(asCondition(definition.if), "if");
  const isSure = condition !== undefined;
  if (isSure && !condition) return null;
  const now = (key: Key) => {
    const written = definition[key];
    if (written === undefined) return [];
    const value = scope.now(written, key);
    return value === undefined ? undefined : textsIn(value);
  };
  const [on, dir, outputs] = [now("on"), now("dir"), now("outputs")];
  const site = on && dir && { host: on[0], dir: dir[0] };
  const fetch = definition.fetch === undefined ? false : scope.now(definition.fetch, "fetch");
  const paths =
    site && outputs && fetch !== undefined
      ? [...pathsOwned(context, name, site, outputs), ...copiesOwned(context, site, outputs, fetch)]
      : undefined;
  if (paths) context.owners.declare(instance, paths, isSure);
  if (!paths || !isSure) context.owners.isComplete = false;
  return { instance, now, site, paths: (isSure && paths) || [] };
}

/** The instances that one is linked to by its inputs, or by a selector with an id. */
function linksOf(
  context: PlanContext,
  families: ReadonlyMap<string, Family>,
  { instance, now, site }: Sketch,
): Instance[] {
  const links = site ? producersOf(context, instance, site, now("inputs") ?? []) : [];
  if (instance.definition.send)
    for (const other of producersOf(context, instance, here, now("send") ?? [])) links.push(other);
  for (const key of selectorKeys) {
    for (const selector of now(key) ?? []) {
      const [name, id] = splitSelector(selector);
      const family = id === undefined ? undefined : families.get(name);
      for (const other of family ? select(family, id, instance, ["targets", instance.name, key]) : [])
        links.push(other);
    }
  }
  return links;
}

/** An instance, or a target's `for`, which may have to wait for other targets. */
export type Waiter = Pick<Instance, "label" | "name" | "definition">;

/** The mistake for waiters of which each waits for the next, and the last for the first. */
export function cycleMistake(edges: Pipeline["edges"], members: readonly Waiter[]): Mistake {
  const ring = [...members, ...members.slice(0, 1)];
  const byFiles = members.flatMap((reader, index) => {
    const writer = ring[index + 1] as Waiter;
    const isNamed = writer.name === reader.name || edges[reader.name]?.includes(writer.name);
    const { inputs, send } = reader.definition;
    if (isNamed || (inputs ?? send) === undefined) return [];
    if (send)
      return `${reader.label} sends or reads a file that ${writer.label} writes. To leave it out, add the pattern "!PATH".`;
    return `${reader.label}'s inputs match a file that ${writer.label} writes. To leave it out, add "!PATH" to inputs.`;
  });
  const message = [describeCycle(ring.map(({ label }) => label)), ...byFiles.slice(0, 3)].join(" ");
  return new Mistake({ message, at: ["targets", members[0]?.name ?? ""] });
}

/** The check of the file saw only links between targets. Here come those within one, and those made by files. */
function insistOnNoCycle(
  { pipeline: { edges } }: PlanContext,
  families: ReadonlyMap<string, Family>,
  links: ReadonlyMap<Instance, readonly Instance[]>,
): void {
  const cycle = findCycle<Instance | string>(links.keys(), (node) => {
    if (typeof node === "string") return families.get(node)?.instances ?? edges[node] ?? [];
    return [...(links.get(node) ?? []), ...(edges[node.name] ?? [])];
  });
  if (!cycle) return;
  const members = cycle.slice(1).filter((node) => typeof node !== "string");
  throw cycleMistake(edges, members);
}

/**
 * Registers what these instances write, as far as is known yet, and throws a mistake on a clash or a cycle. That search
 * is left out if the same instances `havePassed` it before.
 */
export function checkOwnership(
  context: PlanContext,
  families: ReadonlyMap<string, Family>,
  havePassed: boolean = false,
): void {
  const sketches: Sketch[] = [];
  for (const { instances } of families.values()) {
    for (const instance of instances) {
      const sketch = sketchOf(context, instance);
      if (sketch && !havePassed) sketches.push(sketch);
    }
  }
  if (havePassed) return;
  const namedBy = new Map<string, ReadonlySet<string>>();
  const unwritten = new Map<Instance, readonly Instance[]>();
  // From the end, so that of two that clash the later is blamed.
  for (const sketch of sketches.reverse()) {
    const { instance, paths } = sketch;
    context.owners.insistAlone(instance, paths);
    const isNamed = ({ name }: Instance) =>
      memo(namedBy, instance.name, () => new Set(context.pipeline.edges[instance.name])).has(name);
    const links = linksOf(context, families, sketch).filter((other) => !isNamed(other));
    if (links.length > 0) unwritten.set(instance, links);
  }
  insistOnNoCycle(context, families, new Map([...unwritten].reverse()));
}
