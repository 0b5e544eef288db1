import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { describeCycle, findCycle } from "./cycle.ts";
import { attempting, Mistake, type Place, type Stop } from "./errors.ts";
import { Family, type Instance, type Items } from "./instances.ts";
import { asText, isList, isObject, type Json } from "./json.ts";
import { limits, many, splitSelector, type TargetDefinition } from "./language/pipeline.ts";
import { asCondition, hasExpression } from "./language/template.ts";
import { memo } from "./memo.ts";
import { ownedPath } from "./owners.ts";
import { covers, isGlob, splitPatterns, tidy } from "./patterns.ts";
import type { Run } from "./run.ts";
import { Scope } from "./scope.ts";
import { suggest } from "./suggest.ts";

type Ground = Pick<Run, "pipeline" | "params" | "env" | "globs" | "workspace" | "owners">;

const noTargets = () => Effect.die("this scope reads no targets");

/** A scope in which other targets are never known. */
const staticScope = (run: Ground, name: string, instance?: Instance) => new Scope(name, run, instance, noTargets);

/** A list of texts from a value in which lists may nest and nulls stand for nothing. */
export function textsIn(value: Json | undefined, texts: string[] = []): string[] {
  if (isList(value)) for (const item of value) textsIn(item, texts);
  else if (value !== null && value !== undefined && value !== "") texts.push(asText(value));
  return texts;
}

function itemsOf(run: Ground, name: string, written: Json, evaluated: Json): Items {
  const at: Place = ["targets", name, "for"];
  const list = (source: Json | undefined, value: Json): readonly Json[] => {
    if (value === null || isList(value)) return value ?? [];
    if (typeof value !== "string" || (hasExpression(asText(source)) && !isGlob(value))) {
      throw new Mistake({ message: `for needs a list or a glob, but this is ${asText(value).slice(0, 60)}.`, at });
    }
    const found = memo(run.globs, value, () => run.workspace.items(value));
    if (found.length > 0) return found;
    throw new Mistake({ message: `${value} matches nothing. Correct the glob, or write a list such as [a, b].`, at });
  };
  if (!isObject(written) || !isObject(evaluated)) return list(written, evaluated);
  return Object.fromEntries(Object.entries(evaluated).map(([field, value]) => [field, list(written[field], value)]));
}

export const definitionOf = (run: Pick<Run, "pipeline">, name: string): TargetDefinition =>
  run.pipeline.targets[name] as TargetDefinition;

/** The instances of a target whose `for` reads other targets. */
export const expandWith = (run: Ground, name: string, scope: Scope): Effect.Effect<Family, Stop> => {
  const definition = definitionOf(run, name);
  return Effect.flatMap(scope.evaluate(definition.for ?? null, "for"), (evaluated) =>
    attempting(() => {
      const family = new Family(name, definition, itemsOf(run, name, definition.for ?? null, evaluated));
      survey(run, new Map([[name, family]]));
      return family;
    }),
  );
};

/** The instances that a selector in `needs`, `wants` or `after` means. Throws a mistake if it names none. */
export function select(
  family: Family,
  id: string | undefined,
  from: Instance | undefined,
  at?: Place,
): readonly Instance[] {
  if (id === undefined) return from ? family.meantBy(from) : family.instances;
  const found = family.withId(id);
  if (found.length > 0) return found;
  const hint =
    family.definition.for === undefined
      ? `Write just ${family.name}.`
      : suggest(
          `${family.name}:${id}`,
          family.instances.map(({ label }) => label),
        );
  throw new Mistake({ message: `${family.name}:${id} is not a target. ${hint}`, at });
}

interface Site {
  readonly host: string | undefined;
  readonly dir: string | undefined;
}

/** How `Owners` names a target's file. On a host that is this computer, that is as it would be without the host. */
function ownedAt({ pipeline }: Ground, { host, dir }: Site, path: string): string {
  if (host === undefined && dir === undefined) return ownedPath(undefined, tidy(path));
  const { ssh, machines, detect, root = "." } = (host && pipeline.hosts?.[host]) || {};
  const isHere = !ssh && !machines && !detect && !/^[~$]/.test(root);
  const joined = [dir ?? ".", path].reduce(
    (base, step) => (step.startsWith("/") ? step : posix.join(base, step)),
    isHere ? root : ".",
  );
  return ownedPath(isHere ? undefined : host, tidy(joined));
}

/** The paths that a target writes. Throws a mistake if they take in the directory that it runs in. */
export function pathsOwned(run: Ground, name: string, site: Site, outputs: readonly string[]): string[] {
  if (site.dir !== undefined) return [ownedAt(run, site, ".")];
  const { adding, keeps } = splitPatterns(outputs);
  const file = posix.basename(run.pipeline.file);
  const greedy = adding.find(
    (path) => /^(\.\.?|\/|[./]*\.git)$|^(\.\.\/)+\.\.$/.test(path) || (covers(path, file) && keeps(file)),
  );
  if (greedy === undefined) return adding.map((path) => ownedAt(run, site, path));
  const message = `the output ${greedy} takes in the project's own files, and outputs are cleared before a run. Name only what the script writes.`;
  throw new Mistake({ message, at: ["targets", name, "outputs"] });
}

/** The targets that declare among their outputs a file that is among this one's inputs. */
export function producersOf(run: Ground, instance: Instance, site: Site, inputs: readonly string[]): Instance[] {
  if (inputs.length === 0) return [];
  const { adding, keeps } = splitPatterns(inputs, (path) => ownedAt(run, site, path));
  const producers = new Set<Instance>();
  for (const pattern of adding) for (const owner of run.owners.feeding(pattern, keeps, instance)) producers.add(owner);
  return [...producers];
}

/** Registers what these instances write, as far as is known yet, and throws a mistake on a clash or a cycle. */
function survey(run: Ground, families: ReadonlyMap<string, Family>): void {
  const known = [...families.values()].flatMap(({ name, definition, instances }) =>
    instances.flatMap((instance) => {
      const scope = staticScope(run, name, instance);
      const now = (key: "on" | "dir" | "inputs" | "outputs" | "needs" | "wants" | "after") => {
        const written = definition[key];
        if (written === undefined) return [];
        const value = scope.now(written, key);
        return value === undefined ? undefined : textsIn(value);
      };
      const mayRun = definition.if === undefined || scope.now(asCondition(definition.if), "if");
      if (mayRun !== undefined && !mayRun) return [];
      const [on, dir, outputs] = [now("on"), now("dir"), now("outputs")];
      const place = on && dir && { host: on[0], dir: dir[0] };
      const paths = place && outputs && mayRun ? pathsOwned(run, name, place, outputs) : [];
      run.owners.declare(instance, paths);
      return [{ instance, now, place, paths }];
    }),
  );
  // The check of the file saw only links between targets. Here come those within one, and those made by files.
  const namedBy = new Map<string, ReadonlySet<string>>();
  const links = new Map<Instance, readonly Instance[]>();
  for (const { instance, now, place, paths } of known) {
    run.owners.insistAlone(instance, paths);
    const chosen: (readonly Instance[])[] = [place ? producersOf(run, instance, place, now("inputs") ?? []) : []];
    for (const key of ["needs", "wants", "after"] as const) {
      for (const selector of now(key) ?? []) {
        const [name, id] = splitSelector(selector);
        const family = id === undefined ? undefined : families.get(name);
        if (family) chosen.push(select(family, id, instance, ["targets", instance.name, key]));
      }
    }
    if (chosen.every(({ length }) => length === 0)) continue;
    const named = memo(namedBy, instance.name, () => new Set(run.pipeline.edges[instance.name]));
    const further = chosen.flat().filter((other) => !named.has(other.name));
    if (further.length > 0) links.set(instance, further);
  }
  const cycle = findCycle<Instance | string>(links.keys(), (node) => {
    if (typeof node === "string") return families.get(node)?.instances ?? run.pipeline.edges[node] ?? [];
    return [...(links.get(node) ?? []), ...(run.pipeline.edges[node.name] ?? [])];
  });
  if (!cycle) return;
  const members = cycle.slice(1).filter((node) => typeof node !== "string");
  const labels = [...members, ...members.slice(0, 1)].map(({ label }) => label);
  throw new Mistake({ message: describeCycle(labels), at: ["targets", members[0]?.name ?? ""] });
}

/** The instances of every target whose `for` can be evaluated before anything runs. Throws a mistake. */
export function expandStatic(run: Ground): Map<string, Family> {
  const families = new Map<string, Family>();
  let count = 0;
  for (const [name, definition] of Object.entries(run.pipeline.targets)) {
    const written = definition.for;
    const evaluated = written === undefined ? null : staticScope(run, name).now(written, "for");
    if (evaluated === undefined) continue;
    const family = new Family(
      name,
      definition,
      written === undefined ? undefined : itemsOf(run, name, written, evaluated),
    );
    families.set(name, family);
    count += family.instances.length;
    if (count > limits.instances) {
      throw new Mistake({
        message: `the pipeline has over ${limits.instances} instances.`,
        at: ["targets", name, "for"],
      });
    }
  }
  survey(run, families);
  return families;
}

/** The selectors under a key, which read nothing but parameters and the instance's own fields. */
export const selectorsOf = (scope: Scope, instance: Instance, key: "needs" | "wants" | "after"): readonly string[] =>
  many(instance.definition[key]).flatMap((selector) => {
    const value = scope.now(selector, key);
    if (value !== undefined) return textsIn(value);
    const message = `${selector} reads a name that ${instance.label} does not have. Use params or a field of its for.`;
    throw new Mistake({ message, at: ["targets", instance.name, key] });
  });
