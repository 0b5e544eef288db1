// The step `resolve`: builds what an instance depends on, and evaluates its expressions.

import * as Effect from "effect/Effect";
import { asCondition, hasExpression, parseTemplate, referencesIn } from "../language/template.ts";
import { allOrWorst, attempting, Mistake, type Stop } from "../model/errors.ts";
import { asText, canonical, dictionary, type Json, type JsonObject, sha256, textsIn } from "../model/json.ts";
import type { Outcome } from "../model/outcome.ts";
import { quoteName, unquote } from "../model/patterns.ts";
import { many, type Pipeline, type TaskCall } from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";
import type { Instance } from "../plan/instances.ts";
import { copiesOwned, here, pathsOwned, patternsChosen, producersOf, scriptsRunBy } from "../plan/producers.ts";
import type { Call, Recipe, ResolvedTarget } from "../services/target.ts";
import type { Command } from "./command.ts";
import { Dependencies } from "./dependencies.ts";
import { jobIngredients, limitsOf } from "./limits.ts";
import { mayNeedOf } from "./may-need.ts";
import type { Build, Node } from "./node.ts";

export interface Skip {
  readonly skip: string;
}

/** Adds the cure to a mistake about an argument that reads a parameter which was not given. */
function withMissingFlag({ params }: Command, written: TaskCall, { message, at }: Mistake): Mistake {
  const text = asText(written.with?.[String(at?.at(-1))] ?? "");
  const references = hasExpression(text) ? referencesIn(parseTemplate(text)) : [];
  const [, name] = references.find(([first, name = ""]) => first === "params" && params[name] === null) ?? [];
  return new Mistake({ message: name ? `${message} Give --${name} VALUE.` : message, at });
}

const callOf = (
  command: Command,
  links: Dependencies,
  name: string,
  written: TaskCall,
  key: "with" | "adopt",
): Effect.Effect<Call, Stop> =>
  Effect.gen(function* () {
    const given = (yield* links.scope.evaluate(written.with ?? {}, key)) as JsonObject;
    const kind = yield* command.kind(written.uses);
    const { decodeAt } = yield* Effect.promise(() => import("../language/decode.ts"));
    const at = ["targets", name, ...new Set([key, "with"])];
    const args = yield* Effect.mapError(
      attempting(() => decodeAt(kind.args, given, at)),
      (stop) => (stop._tag === "Mistake" ? withMissingFlag(command, written, stop) : stop),
    );
    const keyed = Object.entries(given).filter(([argument]) => !kind.unkeyed?.includes(argument));
    const ingredients = Object.fromEntries(keyed.map(([argument, value]) => [`${key} ${argument}`, canonical(value)]));
    for (const [path, hash] of Object.entries(kind.sources ?? {})) ingredients[`code ${path}`] = hash;
    for (const [name, version] of Object.entries(kind.packages ?? {})) ingredients[`package ${name}`] = version;
    return {
      kind,
      args,
      ingredients: { [key === "with" ? "uses" : "adopt"]: `${kind.name} ${kind.version}`, ...ingredients },
    };
  });

/** A script gets its scalar `for` values as variables, with `_` for what a variable's name cannot hold. */
function variablesOf({ instance }: Node): Record<string, string> {
  if (instance.definition.run === undefined) return {};
  const scalars = Object.entries(instance.fields).filter(([, value]) => value === null || typeof value !== "object");
  return Object.fromEntries(scalars.map(([name, value]) => [name.replace(/\W|^\d/g, "_"), asText(value)]));
}

function recipeOf(build: Build, node: Node, links: Dependencies): Effect.Effect<Recipe, Stop> {
  const { command } = build;
  const { name, definition } = node.instance;
  const { uses, env: declared, needs, wants, run: script } = definition;
  const ingredients = dictionary(script === undefined ? undefined : { run: script });
  const recipe: { -readonly [Field in keyof Recipe]: Recipe[Field] } = {
    call: undefined,
    env: variablesOf(node),
    needs: [],
    wants: [],
    recalled: [],
    ingredients,
    skipped: undefined,
  };
  const takeNeeds = (outcomes: readonly Outcome[]) => {
    recipe.needs = outcomes;
    for (const { target, record } of outcomes) {
      if (record) ingredients[`need ${target}`] = record.result;
      else recipe.skipped ??= target;
    }
  };
  const takeWants = (wanted: Effect.Effect.Success<ReturnType<Dependencies["wants"]>>) => {
    recipe.wants = wanted;
    for (const { target, result, key, state, earlier } of wanted) {
      if (earlier.length > 0) ingredients[`past of ${target}`] = sha256(canonical(earlier.map(({ id }) => id)));
      // A script may read what a failed target left, which another key may have left otherwise.
      if (script !== undefined && state === "failed" && key) ingredients[`failure of ${target}`] = key;
      ingredients[`want ${target}`] = result;
    }
  };
  const takeRecalled = (recalled: Effect.Effect.Success<ReturnType<Dependencies["recalls"]>>) => {
    recipe.recalled = recalled;
    for (const { target, result } of recalled) ingredients[`want ${target}`] ??= result;
  };
  const takeEnv = (values: Json) => {
    const texts = Object.entries(values as JsonObject).map(([variable, value]) => [variable, asText(value)]);
    recipe.env = { ...recipe.env, ...Object.fromEntries(texts) };
  };
  const takeCall = (call: Call) => {
    recipe.call = call;
    Object.assign(ingredients, call.ingredients);
  };
  let unmet: Stop | undefined;
  const noteUnmet = (stop: Stop) => Effect.sync(() => (unmet = stop));
  const parts = [
    needs && Effect.map(Effect.tapError(links.needs(), noteUnmet), takeNeeds),
    wants && Effect.map(links.wants(), takeWants),
    definition.recalls && Effect.map(links.recalls(), takeRecalled),
    definition["may-need"] && Effect.map(mayNeedOf(build, node, links), (mayNeed) => (recipe.mayNeed = mayNeed)),
    declared && Effect.map(links.scope.evaluate(declared, "env"), takeEnv),
    uses && Effect.map(callOf(command, links, name, { uses, with: definition.with }, "with"), takeCall),
  ].filter((part) => typeof part === "object");
  const finish = (): Recipe => {
    for (const [variable, value] of Object.entries(recipe.env)) ingredients[`env ${variable}`] = value;
    links.leaveOutRoots(ingredients);
    return recipe;
  };
  if (parts.length === 0) return Effect.sync(finish);
  // A need that was skipped or not built may read as null, which may not suit the arguments. What became of the need counts.
  const excuse = (stop: Stop) => {
    if (stop._tag !== "Mistake") return Effect.fail(stop);
    return recipe.skipped ? Effect.succeed(recipe) : Effect.fail(unmet ?? stop);
  };
  return Effect.catchAll(Effect.map(allOrWorst(parts), finish), excuse);
}

const placeKeys = [
  "on",
  "dir",
  "shared-as",
  "inputs",
  "send",
  "outputs",
  "temporary",
  "fetch",
  "tools",
  "always",
  "job",
  "container",
  "lock",
  "timeout",
  "retries",
  "cores",
] as const;

type Values = Partial<Record<(typeof placeKeys)[number], Json>>;

/** Whether a text reads a parameter, directly or through the value of a target that has nothing else to go by. */
function readsParameter(pipeline: Pipeline, text: string): boolean {
  const isFromParameters = (name: string) => {
    const { inputs, always, env, with: args } = pipeline.targets[name] ?? {};
    const texts = [...Object.values(env ?? {}), ...Object.values(args ?? {})].map(asText);
    return (
      !inputs && !always && pipeline.edges[name]?.length === 0 && texts.some((each) => readsParameter(pipeline, each))
    );
  };
  const references = hasExpression(text) ? referencesIn(parseTemplate(text)) : [];
  return references.some(([first = ""]) => first === "params" || first === "env" || isFromParameters(first));
}

/** Checks where a target runs and what it writes, and gives the targets that write what it reads. Throws a mistake. */
function claimFiles(command: Command, instance: Instance, values: Values): Instance[] {
  const { name, label, definition } = instance;
  for (const key of ["on", "dir"] as const) {
    if (definition[key] === undefined || (typeof values[key] === "string" && values[key] !== "")) continue;
    const message = `${key} must be text, but for ${label} it is ${canonical(values[key])}.`;
    throw new Mistake({ message, at: ["targets", name, key] });
  }
  const site = { host: values.on as string | undefined, dir: values.dir as string | undefined };
  const hosts = Object.keys(command.pipeline.hosts ?? {});
  if (site.host !== undefined && !hosts.includes(site.host)) {
    throw new Mistake({
      message: `${site.host} is not under hosts. ${suggest(site.host, hosts)}`,
      at: ["targets", name, "on"],
    });
  }
  const outputs = textsIn(values.outputs);
  const paths = [...pathsOwned(command, name, site, outputs), ...copiesOwned(command, site, outputs, values.fetch)];
  command.owners.declare(instance, paths, true);
  command.owners.insistAlone(instance, paths);
  const programs = [...scriptsRunBy(definition), ...textsIn(values.tools).filter((tool) => tool.includes("/"))];
  const producers = producersOf(command, instance, site, [...textsIn(values.inputs), ...programs.map(quoteName)]);
  if (values.send === undefined) return producers;
  if (site.host === undefined && site.dir === undefined)
    throw new Mistake({
      message: "send needs a place to send to. Add on or dir, or use inputs.",
      at: ["targets", name, "send"],
    });
  return [...new Set([...producers, ...producersOf(command, instance, here, textsIn(values.send))])];
}

/** `if` comes first, before any need or connection. */
export const resolve: (build: Build, node: Node) => Effect.Effect<ResolvedTarget | Skip, Stop> = Effect.fnUntraced(
  function* (build, node) {
    const { command } = build;
    const { instance } = node;
    const { name, label, definition } = instance;
    const links = new Dependencies(build, instance, node);
    const { scope } = links;
    if (definition.if !== undefined && !(yield* scope.evaluate(asCondition(definition.if), "if"))) {
      return { skip: `its condition is false: ${definition.if}` };
    }
    if (definition.after) yield* links.start("after");
    if (definition["waits-for"]) yield* links.start("waits-for");
    const recipe = definition.adopt ? undefined : yield* recipeOf(build, node, links);
    if (recipe?.skipped) return { skip: `${recipe.skipped} is skipped` };
    const waited = definition["waits-for"] ? yield* links.waitsFor() : undefined;
    const adopt = definition.adopt && (yield* callOf(command, links, name, definition.adopt, "adopt"));
    const after = definition.after ? yield* links.after() : [];

    const values: Values = {};
    const readsAttempt = definition.job !== undefined && !Object.hasOwn(command.pipeline.targets, "attempt");
    if (readsAttempt) scope.bind("attempt", 1);
    for (const key of placeKeys) {
      const written = key === "always" && definition.always ? asCondition(definition.always) : definition[key];
      if (written !== undefined) values[key] = yield* scope.evaluate(written, key);
    }
    const read = recipe?.call?.kind.reads?.(recipe.call.args);
    if (read) values.inputs = [values.inputs ?? null, ...read.map(quoteName)];
    const producers = yield* attempting(() => claimFiles(command, instance, values));
    const [on, dir] = [values.on as string | undefined, values.dir as string | undefined];
    const host = on === undefined ? {} : yield* command.hosts.settled(on, command.pipeline.hosts?.[on] ?? {});
    const limitsWith = (job: Json) =>
      Effect.flatMap(job && host.job ? scope.evaluate(host.job, "job") : Effect.succeed({}), (defaults) =>
        attempting(() => limitsOf(instance, { ...values, job }, defaults as JsonObject)),
      );
    const { limits, job } = yield* limitsWith(values.job ?? null);
    const jobAt = (attempt: number) =>
      Effect.gen(function* () {
        if (attempt === 1 || !job || !readsAttempt) return job;
        scope.bind("attempt", attempt);
        return (yield* limitsWith(yield* scope.evaluate(definition.job ?? null, "job"))).job;
      });
    const setup = [host.setup, definition.setup].filter(Boolean).join("\n") || undefined;
    if (producers.length > 0) yield* links.use(links.reach(producers));
    const environment = setup ? { setup, env: recipe?.env ?? {}, isDetached: on !== undefined || !!job } : undefined;
    const image = values.container
      ? yield* Effect.flatMap(
          Effect.promise(() => import("./image.ts")),
          ({ containerOf }) => containerOf(command, name, on, values.container as Json, environment),
        )
      : undefined;

    const outputs = textsIn(values.outputs);
    const isTransient = (written: string) => dir === undefined && !readsParameter(command.pipeline, written);
    const transient = many(definition.outputs).every(isTransient)
      ? outputs
      : textsIn(scope.now(many(definition.outputs).filter(isTransient), "outputs"));
    const ingredients = dictionary(
      { target: asText(values["shared-as"]) || label },
      (adopt ?? recipe)?.ingredients,
      image?.ingredients,
    );
    if (on !== undefined || job) ingredients.on = on ?? "";
    if (job) Object.assign(ingredients, jobIngredients(job, command.hosts.batchSystems));
    if (setup) ingredients.setup = setup;
    if (dir !== undefined) ingredients.dir = dir;
    if (outputs.length > 0) ingredients.outputs = outputs.map(unquote).sort().join("\n");
    for (const predecessor of after) ingredients[`after ${predecessor.label}`] = predecessor.key.hash;
    return {
      ...{ label, name, definition, on, dir, outputs, transient, setup, job, jobAt, limits, adopt, after, ingredients },
      inputs: textsIn(values.inputs),
      send: values.send === undefined ? undefined : textsIn(values.send),
      temporary: patternsChosen(values.temporary, outputs),
      fetch: patternsChosen(values.fetch, outputs),
      tools: definition.tools === undefined ? undefined : textsIn(values.tools),
      // What it asks for is not in its key, so it must ask again in every command.
      always: Boolean(values.always || recipe?.mayNeed || recipe?.call?.kind.always),
      container: image?.container,
      env: recipe?.env,
      recipe: recipe ? Effect.succeed(recipe) : Effect.suspend(() => recipeOf(build, node, links)),
      used: links.used,
      waited,
    };
  },
);
