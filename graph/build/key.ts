// The step `key`: adds to a target's ingredients what only files can tell.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { Failed, type Stop } from "../model/errors.ts";
import { type Contents, digestOf, firstDifference, hashIn, recorded, type Snapshot } from "../model/files.ts";
import { dictionary } from "../model/json.ts";
import { keyOf } from "../model/key.ts";
import type { Evaluation } from "../model/outcome.ts";
import { quoteName, relativeTo, takesIn, tidy, under } from "../model/patterns.ts";
import { mentionsIn, programsIn, type Tools } from "../model/tools.ts";
import { ownedAt } from "../plan/producers.ts";
import type { Freshness } from "../services/files.ts";
import type { Order, Runner } from "../services/runner.ts";
import {
  isPlain,
  passedOf,
  type Recipe,
  type ResolvedTarget,
  runsDetached,
  type TargetKey,
} from "../services/target.ts";
import { arrayIngredients, arraysOf, arraysReadBy } from "./arrays.ts";
import { isSetupFailure, pathAfterSetup } from "./environment.ts";
import type { Build, Node } from "./node.ts";
import { releasedKeyOf } from "./released-key.ts";
import { type Sent, sentBy, watching, withSentInputs } from "./send.ts";

/** A target with the runner at its place. */
export interface PlacedTarget {
  readonly build: Build;
  readonly node: Node;
  readonly target: ResolvedTarget;
  readonly runner: Runner;
  /** Known once its key is being made. */
  readonly sent?: Sent | undefined;
}

export interface KeyedTarget extends PlacedTarget {
  readonly key: TargetKey;
  /** Its `inputs`, and the project's files that its script runs. */
  readonly patterns: readonly string[];
  readonly inputs: Snapshot;
  /** The files that its script may run by path and that are not there. */
  readonly absent: readonly string[];
  /** Those that are there, but are no programs. */
  readonly data: readonly string[];
}

/** The tools that these names stand for on the `PATH` that the target's script gets. */
function toolsOf(
  { target, runner }: PlacedTarget,
  names: readonly string[],
  all: boolean,
  env = target.env ?? {},
): Effect.Effect<Tools, Stop> {
  const { setup } = target;
  const { cwd } = runner;
  const look = (path: string) => runner.files.tools(cwd, path, names, all);
  if (!setup) return look(env.PATH ?? runner.path);
  const environment = { setup, cwd, env: { ...passedOf(target), ...env }, isDetached: runsDetached(target) };
  return Effect.flatMap(runner.host, (host) => Effect.flatMap(pathAfterSetup(host, environment), look));
}

/** The sent files that a target's `setup` runs or sources. */
function sentToSetup({ target, sent }: PlacedTarget): Contents {
  const paths = sent && target.setup ? mentionsIn(target.setup).run : [];
  return Object.fromEntries(paths.map((path) => [path, sent?.contentAt(path) ?? ""]).filter(([, content]) => content));
}

/** Whether `setup` would find the sent files that are in the key, and not older copies or none. */
function canTrySetup(placed: PlacedTarget): Effect.Effect<boolean, Stop> {
  const { files, cwd } = placed.runner;
  const expected = sentToSetup(placed);
  if (Object.keys(expected).length === 0) return Effect.succeed(true);
  return Effect.map(files.look(recorded(cwd, expected)), ({ contents }) => !firstDifference(expected, contents));
}

/** What these guessed tools are now. If `setup` cannot be tried or no longer works, none is found, so none has changed. */
export const toolsNow = (placed: PlacedTarget, names: readonly string[]): Effect.Effect<Tools, Stop> =>
  Effect.flatMap(canTrySetup(placed), (can) =>
    can ? Effect.catchIf(toolsOf(placed, names, true), isSetupFailure, () => Effect.succeed({})) : Effect.succeed({}),
  );

/** The programs that a script and its variables name, unless the target lists its own or has them from an image. */
export function guessTools(placed: PlacedTarget, recipe: Recipe | undefined): Effect.Effect<Tools, Stop> {
  const { build, target, runner } = placed;
  const { run: script } = target.definition;
  if (script === undefined || !recipe || target.tools || target.container) return Effect.succeed({});
  const { commands } = build.command.hosts.batchSystems;
  const named = new Set([...mentionsIn(script).programs, ...Object.values(recipe.env).flatMap(programsIn)]);
  const isOwn = (name: string) => name[0] === "/" && takesIn(target.outputs)(relativeTo(runner.cwd, name));
  const names = [...named].filter((name) => !commands.includes(name) && !isOwn(name));
  const look = (home = "~") =>
    toolsOf(
      placed,
      names.map((name) => name.replace(/^~/, () => home)),
      false,
      recipe.env,
    );
  const looking = () =>
    names.some((name) => name[0] === "~") ? Effect.flatMap(runner.host, ({ env }) => look(env.HOME)) : look();
  return Effect.flatMap(canTrySetup(placed), (can) => (can ? looking() : Effect.succeed({})));
}

/**
 * The guess for an order. It is made at once, so that a `setup` that fails has disturbed nothing, unless the `setup`
 * needs files that the runner has yet to send.
 */
export const toolsToRecord = (placed: PlacedTarget, recipe: Recipe | undefined): Effect.Effect<Order["tools"], Stop> =>
  Object.keys(sentToSetup(placed)).length > 0
    ? Effect.succeed(Effect.suspend(() => guessTools(placed, recipe)))
    : Effect.map(guessTools(placed, recipe), Effect.succeed);

/** The project's files that a script runs by path, and those that it would run if they were there or executable. */
function programsOf({
  build,
  target,
  runner,
  sent,
}: PlacedTarget): Effect.Effect<{ present: string[]; absent: string[]; data: string[] }, Stop> {
  const { run: own } = target.definition;
  const script = own !== undefined && target.setup ? `${target.setup}\n${own}` : own;
  const { run: named = [], passed = [], called = [] } = script === undefined || target.adopt ? {} : mentionsIn(script);
  const run = [...named, ...called.flatMap((variable) => mentionsIn(target.env?.[variable] ?? "").run)];
  if (run.length + passed.length === 0) return Effect.succeed({ present: [], absent: [], data: [] });
  const generated = build.command.journal.get(target.label)?.generated ?? [];
  const isOutput = takesIn(target.outputs);
  const isOwn = (path: string) =>
    (target.dir !== undefined && !path.startsWith("../")) || isOutput(path) || generated.includes(path);
  const paths = [...new Set([...run, ...passed])].filter((path) => !isOwn(path));
  const isSentProgram = (path: string) =>
    hashIn(sent?.contentAt(path) ?? "") !== undefined && (run.includes(path) || sent?.contentAt(path)?.endsWith("+x"));
  return Effect.map(runner.files.entries(runner.cwd, paths), (entries) => {
    const isProgram = (path: string, index: number) =>
      sent?.omission.has(path)
        ? isSentProgram(path)
        : entries[index]?.kind === "file" && (run.includes(path) || (entries[index].mode & 0o100) !== 0);
    return {
      present: paths.filter(isProgram),
      absent: paths.filter((path, index) => !entries[index] && !sent?.contentAt(path)),
      data: paths.filter((path, index) => entries[index] && !isProgram(path, index)),
    };
  });
}

const isSentTool = ({ sent }: PlacedTarget, name: string): boolean =>
  name.includes("/") && sent?.contentAt(tidy(name)) !== undefined;

function declaredTools(placed: PlacedTarget, isLenient: boolean): Effect.Effect<Tools, Stop> {
  const { tools = [], container, on } = placed.target;
  // The image's digest stands for the programs in it.
  const listed = container ? tools.filter((name) => name.includes("/")) : tools;
  // A tool that is yet to be sent enters the key as an input.
  const names = listed.filter((name) => !isSentTool(placed, name));
  if (names.length === 0) return Effect.succeed({});
  return Effect.flatMap(toolsOf(placed, names, true), (found) => {
    const missing = names.find((name) => found[name] === undefined);
    const where = `${missing?.includes("/") ? "no executable file" : "not on PATH"}${on ? ` on ${on}` : ""}`;
    return missing && !isLenient
      ? new Failed({ reason: `its tool ${missing} is ${where}. Install it, or correct tools` })
      : Effect.succeed(found);
  });
}

/** A target's inputs. An empty directory that it mounts counts as absent, since running the target creates that. */
export function inputsNow(
  { target, runner, sent }: PlacedTarget,
  patterns: readonly string[],
  freshness: Freshness,
): Effect.Effect<Snapshot, Stop> {
  const onHost = runner.files.inputs(runner.cwd, patterns, freshness, sent?.omission);
  const looking = sent ? Effect.map(onHost, (seen) => withSentInputs(sent, runner.cwd, patterns, seen)) : onHost;
  const mounted = target.container?.mounted.map((source) => posix.resolve(runner.cwd, source));
  if (!mounted) return looking;
  const counts = ([path, content]: [string, string]) =>
    content !== "dir" || !mounted.includes(posix.resolve(runner.cwd, path));
  return Effect.map(looking, (inputs) => ({
    ...inputs,
    contents: Object.fromEntries(Object.entries(inputs.contents).filter(counts)),
  }));
}

/** What to do about inputs that match nothing. They may lie on the other side of a connection. */
const cureFor = ({ build, target }: PlacedTarget, patterns: readonly string[], unmatched: readonly string[]) =>
  Effect.gen(function* () {
    const { pipeline, owners, deputy } = build.command;
    if (unmatched.some((name) => quoteName(name) !== name && patterns.includes(quoteName(name))))
      return "It came from an expression's value, so it is a name and not a pattern. Create it, or write the pattern in the pipeline file";
    if (target.on === undefined) {
      const [writer] = Object.keys(pipeline.hosts ?? {}).flatMap((host) =>
        unmatched.flatMap(
          (name) => owners.feeding(ownedAt(build.command, { host, dir: undefined }, name), () => true).owners,
        ),
      );
      if (writer) return `${writer.name} writes it on its host. Give ${writer.name} fetch: true, to bring it here`;
    } else if (
      !deputy &&
      (yield* build.runners.filesHere.inputs(pipeline.dir, unmatched, "current")).unmatched.length === 0
    )
      return `Inputs are looked for on ${target.on}. To take it there from this computer, list it under send instead`;
    return "Create it, correct the pattern, or need the target that makes it";
  });

/** It fails if an input or a tool is missing, unless it is to go by whatever is there. */
export const keyFor: (opened: PlacedTarget, lenient?: "whatever is there") => Effect.Effect<KeyedTarget, Stop> =
  Effect.fnUntraced(function* (opened, lenient) {
    const { target, runner } = opened;
    const sent = yield* sentBy(opened);
    const placed = sent ? { ...opened, sent } : opened;
    const { present, absent, data } = yield* programsOf(placed);
    const sentTools = (target.tools ?? []).filter((name) => isSentTool(placed, name));
    const patterns = [...target.inputs, ...[...present, ...sentTools].map((path) => `?${quoteName(path)}`)];
    const inputs = yield* inputsNow(placed, patterns, "current");
    if (inputs.unmatched.length > 0 && !lenient) {
      const reason = `no file matches the input ${inputs.unmatched.join(", ")}. ${yield* cureFor(placed, patterns, inputs.unmatched)}`;
      return yield* new Failed({ reason });
    }
    const ingredients = dictionary(target.ingredients);
    if (!target.adopt) {
      for (const { shipment } of sent?.own ?? [])
        for (const [path, content] of Object.entries(shipment.keyed.contents)) ingredients[`send ${path}`] = content;
      for (const path in inputs.contents) ingredients[`input ${path}`] = inputs.contents[path] as string;
      if (arraysReadBy(target.definition.run ?? "").length > 0)
        Object.assign(ingredients, arrayIngredients(arraysOf(placed, inputs, yield* target.recipe), runner.cwd));
      if (target.tools)
        for (const [name, hash] of Object.entries(yield* declaredTools(placed, Boolean(lenient))))
          ingredients[`tool ${name}`] = hash;
    }
    const key = keyOf(ingredients);
    return {
      build: opened.build,
      node: opened.node,
      target,
      runner,
      sent: sent && watching(sent, runner.cwd, patterns),
      patterns,
      inputs,
      absent,
      data,
      key: { ...key, released: releasedKeyOf(target, runner, key, inputs, present) },
    };
  });

/** The same target for a subject that the shared result does not serve. */
export const forSubject = (target: ResolvedTarget, subject: string): ResolvedTarget => ({
  ...target,
  dir: `${target.dir}.${subject.replace(/[^\w.-]/g, "_") || "own"}`,
  ingredients: { ...target.ingredients, subject },
});

export function evaluationOf({ build, target, runner, key, patterns, inputs, absent, data }: KeyedTarget): Evaluation {
  const { definition, container, tools, outputs, used, env } = target;
  const isAllInFiles = isPlain(target) && !definition.uses && !target.setup && !container && !tools?.length;
  const watched = [...patterns, ...absent.map((path) => `?${quoteName(path)}`)];
  return {
    key: key.hash,
    always: target.always || undefined,
    files: isAllInFiles
      ? {
          inputs: watched,
          outputs,
          read: digestOf(inputs.contents),
          path: env?.PATH,
          data: data.length > 0 ? data : undefined,
        }
      : undefined,
    reads: build.command.dryRun ? Object.keys(inputs.contents).map((path) => under(runner.cwd, path)) : undefined,
    used: used.map(({ target }) => target),
  };
}
