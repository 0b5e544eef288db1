import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { Container } from "./container.ts";
import { allOrWorst, attempting, Mistake, type Stop } from "./errors.ts";
import { asText, canonical, type Json, type JsonObject, sha256, textsIn } from "./json.ts";
import type { Ingredients } from "./key.ts";
import { many, type TaskCall } from "./language/pipeline.ts";
import { asCondition } from "./language/template.ts";
import { Links, type Predecessor } from "./links.ts";
import { masking } from "./model/secrets.ts";
import type { Graph, Node } from "./node.ts";
import type { Outcome } from "./outcome.ts";
import type { Run } from "./run.ts";
import type { Scope } from "./scope.ts";
import { pathsOwned, producersOf } from "./sites.ts";
import { suggest } from "./suggest.ts";
import type { AnyTaskKind, Recalled, Wanted } from "./task.ts";

/** A task kind with its decoded arguments. */
export interface Call {
  readonly kind: AnyTaskKind;
  readonly args: unknown;
  readonly ingredients: Ingredients;
}

/** What it takes to make a result. */
export interface Means {
  readonly call: Call | undefined;
  readonly env: Readonly<Record<string, string>>;
  readonly wants: readonly Wanted[];
  readonly recalled: readonly Recalled[];
  readonly ingredients: Ingredients;
  /** A need that was skipped, which skips this target too. */
  readonly skipped: string | undefined;
}

/** An instance with its expressions evaluated, up to the contents of its inputs. */
export interface Work {
  readonly node: Node;
  readonly label: string;
  readonly scope: Scope;
  readonly on: string | undefined;
  readonly dir: string | undefined;
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  readonly always: boolean;
  readonly job: Json;
  readonly container: Container | undefined;
  readonly adopt: Call | undefined;
  readonly after: readonly Predecessor[];
  readonly ingredients: Ingredients;
  /** Already at hand, except with `adopt`: there nothing is built for them until they are asked for. */
  readonly means: Effect.Effect<Means, Stop>;
  readonly used: readonly Outcome[];
}

export interface Skip {
  readonly skip: string;
}

const callOf = (
  run: Run,
  links: Links,
  name: string,
  written: TaskCall,
  key: "with" | "adopt",
): Effect.Effect<Call, Stop> =>
  Effect.gen(function* () {
    const given = (yield* links.scope.evaluate(written.with ?? {}, key)) as JsonObject;
    const kind = yield* run.kind(written.uses);
    const { decodeAt } = yield* Effect.promise(() => import("./language/decode.ts"));
    const at = ["targets", name, ...new Set([key, "with"])];
    const args = yield* attempting(() => decodeAt(kind.args, given, at));
    const keyed = Object.entries(given).filter(([argument]) => !kind.unkeyed?.includes(argument));
    const ingredients = Object.fromEntries(keyed.map(([argument, value]) => [`${key} ${argument}`, canonical(value)]));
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

function meansOf(run: Run, node: Node, links: Links): Effect.Effect<Means, Stop> {
  const { name, definition } = node.instance;
  const { uses, env: declared, needs, wants, run: script } = definition;
  const ingredients: Record<string, string> = script === undefined ? {} : { run: script };
  const means: { -readonly [Field in keyof Means]: Means[Field] } = {
    call: undefined,
    env: variablesOf(node),
    wants: [],
    recalled: [],
    ingredients,
    skipped: undefined,
  };
  const takeNeeds = (outcomes: readonly Outcome[]) => {
    for (const { target, record } of outcomes) {
      if (record) ingredients[`need ${target}`] = record.result;
      else means.skipped ??= target;
    }
  };
  const takeWants = (wanted: Effect.Effect.Success<ReturnType<Links["wants"]>>) => {
    means.wants = wanted;
    for (const { target, result, state, reason, detail } of wanted) {
      ingredients[`want ${target}`] = result ?? `${state} ${sha256(canonical([reason, detail]))}`;
    }
  };
  const takeRecalled = (recalled: Effect.Effect.Success<ReturnType<Links["recalls"]>>) => {
    means.recalled = recalled;
    for (const { target, result } of recalled) ingredients[`want ${target}`] ??= result;
  };
  const takeEnv = (values: Json) => {
    const texts = Object.entries(values as JsonObject).map(([variable, value]) => [variable, asText(value)]);
    means.env = { ...means.env, ...Object.fromEntries(texts) };
  };
  const takeCall = (call: Call) => {
    means.call = call;
    Object.assign(ingredients, call.ingredients);
  };
  const parts = [
    needs && Effect.map(links.needs(), takeNeeds),
    wants && Effect.map(links.wants(), takeWants),
    definition.recalls && Effect.map(links.recalls(), takeRecalled),
    declared && Effect.map(links.scope.evaluate(declared, "env"), takeEnv),
    uses && Effect.map(callOf(run, links, name, { uses, with: definition.with }, "with"), takeCall),
  ].filter((part) => typeof part === "object");
  const finish = (): Means => {
    for (const [variable, value] of Object.entries(means.env)) ingredients[`env ${variable}`] = value;
    return means;
  };
  if (parts.length === 0) return Effect.sync(finish);
  // A skipped need reads as null, which may not suit the arguments; the skip is what counts.
  const excuse = (stop: Stop) => (stop._tag === "Mistake" && means.skipped ? Effect.succeed(means) : Effect.fail(stop));
  return Effect.catchAll(Effect.map(allOrWorst(parts), finish), excuse);
}

/** Builds what an instance depends on and evaluates it. `if` comes first, before any need or connection. */
export const resolve = (run: Run, graph: Graph, node: Node): Effect.Effect<Work | Skip, Stop> =>
  Effect.gen(function* () {
    const { instance } = node;
    const { name, label, definition } = instance;
    const links = new Links(run, graph, name, instance);
    const { scope } = links;
    if (definition.if !== undefined && !(yield* scope.evaluate(asCondition(definition.if), "if"))) {
      return { skip: `its condition is false: ${definition.if}` };
    }
    if (definition.after) yield* links.start("after");
    const means = definition.adopt ? undefined : yield* meansOf(run, node, links);
    if (means?.skipped) return { skip: `${means.skipped} is skipped` };
    const adopt = definition.adopt && (yield* callOf(run, links, name, definition.adopt, "adopt"));
    const after = definition.after ? yield* links.after() : [];

    const written = { ...definition, always: definition.always && asCondition(definition.always) };
    const values: Partial<Record<(typeof placeKeys)[number], Json>> = {};
    for (const key of placeKeys) {
      const value = written[key];
      if (value !== undefined) values[key] = yield* scope.evaluate(value, key);
    }
    const always = Boolean(values.always || means?.call?.kind.always);
    if (always) node.facts.always = true;
    const [on] = textsIn(values.on);
    const [dir] = textsIn(values.dir);
    const inputs = textsIn(values.inputs);
    const outputs = textsIn(values.outputs);
    const producers = yield* attempting(() => {
      for (const key of ["on", "dir"] as const) {
        if (definition[key] === undefined || (typeof values[key] === "string" && values[key] !== "")) continue;
        const message = `${key} must be text, but for ${label} it is ${canonical(values[key])}.`;
        throw new Mistake({ message, at: ["targets", name, key] });
      }
      const hosts = Object.keys(run.pipeline.hosts ?? {});
      if (on !== undefined && !hosts.includes(on)) {
        throw new Mistake({ message: `${on} is not under hosts. ${suggest(on, hosts)}`, at: ["targets", name, "on"] });
      }
      const paths = pathsOwned(run, name, { host: on, dir }, outputs);
      run.owners.declare(instance, paths, true);
      run.owners.insistAlone(instance, paths);
      return producersOf(run, instance, { host: on, dir }, inputs);
    });
    if (producers.length > 0) yield* links.use(links.reach(producers));

    const ingredients: Record<string, string> = { target: label, ...(adopt ?? means)?.ingredients };
    if (on !== undefined || values.job) ingredients.on = on ?? "";
    if (dir !== undefined) ingredients.dir = dir;
    const image = values.container;
    const contained = image
      ? yield* Effect.flatMap(
          Effect.promise(() => import("./contain.ts")),
          ({ containerOf }) => containerOf(run, name, on, image),
        )
      : undefined;
    if (contained) Object.assign(ingredients, contained.ingredients);
    if (outputs.length > 0) ingredients.outputs = outputs.toSorted().join("\n");
    for (const predecessor of after) ingredients[`after ${predecessor.node.instance.label}`] = predecessor.key;
    return {
      node,
      label,
      scope,
      on,
      dir,
      inputs,
      outputs,
      always,
      job: values.job || null,
      container: contained?.container,
      adopt,
      after,
      ingredients,
      means: means ? Effect.succeed(means) : meansOf(run, node, links),
      used: links.used,
    };
  });

const placeKeys = ["on", "dir", "inputs", "outputs", "always", "job", "container"] as const;

/** The caller's variables that entries of `pass-env` name. An entry may end in `*`. */
export const variablesNamed = (entries: readonly string[]): Readonly<Record<string, string>> =>
  Object.fromEntries(
    entries
      .flatMap((entry) =>
        entry.endsWith("*")
          ? Object.keys(process.env).filter((name) => name.startsWith(entry.slice(0, -1)) && /^\w+$/.test(name))
          : entry,
      )
      .flatMap((name) => (process.env[name] === undefined ? [] : [[name, process.env[name]]])),
  );

export const passedOf = ({ node }: Work): Readonly<Record<string, string>> =>
  variablesNamed(many(node.instance.definition["pass-env"]));

/** Of those, the ones to mask: each that is named in full, and each that a pattern matches and that sounds secret. */
export function secretsOf(work: Work): Readonly<Record<string, string>> {
  const entries = many(work.node.instance.definition["pass-env"]);
  const isSecret = ([name]: [string, string]) =>
    entries.includes(name) || /TOKEN|SECRET|PASSW|KEY|CRED|AUTH|JWT/i.test(name);
  return Object.fromEntries(Object.entries(passedOf(work)).filter(isSecret));
}

/** The bash that runs one of a target's scripts: in its container, and with its secrets masked. */
export function scriptOf(
  work: Work,
  root: string,
  cwd: string,
  script: string,
  env: Readonly<Record<string, string>>,
): string {
  const contained = work.container?.wrap({
    script,
    cwd,
    variables: [...Object.keys(passedOf(work)), ...Object.keys(env)],
    shared: [root, cwd, ...(env.VALUE ? [posix.dirname(env.VALUE)] : [])].filter(
      (dir) => dir === root || !dir.startsWith(`${root}/`),
    ),
  });
  return masking(contained ?? script, secretsOf(work));
}
