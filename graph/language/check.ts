// Finds every mistake in a pipeline that can be found without parameters or files.

import { dirname, resolve } from "node:path";
import { describeCycle, findCycle } from "../model/cycle.ts";
import { ambiguousWalltime, isBareNumber } from "../model/duration.ts";
import { Mistake, type Place } from "../model/errors.ts";
import { asText, isObject, type Json } from "../model/json.ts";
import {
  type Checked,
  type Definitions,
  type HostChoices,
  many,
  type Source,
  splitSelector,
  type TargetDefinition,
  type TaskCall,
} from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";
import type { AnyTaskKind, TaskKinds } from "../services/task.ts";
import { compose } from "./compose.ts";
import { decodeAt, fieldNames } from "./decode.ts";
import { layersOf } from "./includes.ts";
import { loadKinds } from "./kinds.ts";
import { checkHost, checkNames, type Known, noExpressionInSetup } from "./names.ts";
import { defaultOf } from "./params.ts";
import { pipelineSchema } from "./schema.ts";
import { eachString, hasExpression } from "./template.ts";

/** What a pipeline is checked against. */
export interface Vocabulary {
  readonly kinds: TaskKinds<unknown>;
  readonly hosts: HostChoices;
  /** The command's own flags, which no parameter or gate may take. */
  readonly flags: readonly string[];
  /** The files of the pipelines that `include` knows by name. */
  readonly packaged?: Readonly<Record<string, string>>;
}

/** Every pipeline accepts these, so that no parameter can pose as one. */
const standardGates = ["push", "submit", "post", "bless", "upload"];

function insist(holds: unknown, at: Place, message: string): asserts holds {
  if (!holds) throw new Mistake({ message, at });
}

function checkCall(call: TaskCall, at: Place, known: Known): AnyTaskKind<unknown> {
  const kind = known.kinds.get(call.uses) as AnyTaskKind<unknown>;
  const args = call.with ?? {};
  const holdsExpression = ([key]: Place) => hasExpression(JSON.stringify(args[key ?? ""] ?? null));
  decodeAt(kind.args, args, [...at, "with"], holdsExpression);
  return kind;
}

function checkTarget(name: string, target: TargetDefinition, known: Known): void {
  const at = (...steps: Place) => ["targets", name, ...steps];
  const { run, uses, on, adopt } = target;
  insist(
    /^[A-Za-z_][\w.-]*$/.test(name),
    at(),
    "a target's name starts with a letter and has only letters, digits, _ . and -.",
  );
  insist(run === undefined || uses === undefined, at("uses"), "a target has run or uses, not both. Split it in two.");
  const gathers = target.needs ?? target.wants ?? target["waits-for"];
  insist(run ?? uses ?? gathers, at(), `${name} does nothing. Give it run, uses or needs.`);
  insist(
    uses ?? !target.with,
    at("with"),
    "with gives arguments to uses, and this target has none. Pass values to a script through env.",
  );
  insist(
    !hasExpression(run ?? ""),
    at("run"),
    "${{ }} is not allowed in run, so that data never becomes code. Set a variable under env, and use $NAME here.",
  );
  insist(!hasExpression(target.setup ?? ""), at("setup"), noExpressionInSetup);
  const kind = uses === undefined ? undefined : checkCall({ uses, with: target.with }, at(), known);
  if (adopt) {
    const finder = checkCall(adopt, at("adopt"), known);
    insist(
      fieldNames([finder.value.ast])?.includes("job"),
      at("adopt", "uses"),
      `${adopt.uses} does not look for results, so it cannot adopt one.`,
    );
    insist(target.dir, at("adopt"), "adopt needs dir, the place to build in when nothing is found.");
    insist(!kind || kind.collect, at("adopt"), `${uses} cannot take over a result made elsewhere. Remove adopt.`);
  }
  for (const key of ["temporary", "fetch"] as const)
    insist(
      !target[key] || target.outputs,
      at(key),
      `${key} chooses among outputs, and there are none. List the files there.`,
    );
  insist(
    !target.fetch || on,
    at("fetch"),
    "fetch copies from a host, and this target has no on. Add on, or remove fetch.",
  );
  insist(
    !target.temporary || !adopt,
    at("temporary"),
    "an adopted result was made elsewhere, and is never deleted. Remove temporary or adopt.",
  );
  if (target["may-need"]) {
    insist(uses, at("may-need"), "only a task kind can ask for targets while it runs. Use needs or wants.");
    for (const key of ["on", "dir", "job", "lock", "cores", "outputs"] as const) {
      const message = `a target with may-need cannot have ${key}. Move ${key} to a second target that reads this one's value.`;
      insist(target[key] === undefined, at(key), message);
    }
  }
  insist(
    !target["shared-as"] || (on && target.dir),
    at("shared-as"),
    "shared-as lets targets share a directory on a host. Add on and dir, or remove shared-as.",
  );
  insist(
    on || !many(target.lock).some((lock) => isObject(lock) && (lock.places ?? lock.until)),
    at("lock"),
    "a lock with places or until works only on a host. Add on; the host may be this computer.",
  );
  const walltime = isObject(target.job) ? asText(target.job.walltime) : "";
  insist(!isBareNumber(walltime), at("job", "walltime"), ambiguousWalltime(walltime));
  if (on !== undefined && !hasExpression(on)) {
    const hosts = Object.keys(known.hosts ?? {});
    insist(hosts.includes(on), at("on"), `${on} is not under hosts. ${suggest(on, hosts)}`);
  }
  for (const [index, selector] of many(target.after).entries()) {
    const [other] = splitSelector(selector);
    insist(target.job, at("after"), "after orders jobs, and this target has no job. Use needs.");
    insist(known.targets[other]?.job, at("after", index), `${other} is not a job. Put it under needs.`);
  }
  for (const [index, other] of many(target.recalls).entries()) {
    const names = Object.keys(known.targets);
    insist(
      names.includes(other),
      at("recalls", index),
      `${other} is not a target's name (write it without :ID). ${suggest(other, names)}`,
    );
  }
  const variables = [
    ...Object.keys(target.env ?? {}).map((variable) => [variable, at("env", variable)] as const),
    ...many(target["pass-env"]).map(
      (variable, index) => [variable.replace(/(.)\*$/, "$1"), at("pass-env", index)] as const,
    ),
  ];
  for (const [variable, place] of variables) {
    insist(/^[A-Za-z_]\w*$/.test(variable), place, `${variable} cannot name a variable. Use letters, digits and _.`);
    insist(variable !== "VALUE", place, "VALUE names the file for the script's value. Choose another name.");
  }
}

function checkParams({ params = {}, targets }: Definitions, taken: readonly string[]): void {
  const subjects = Object.keys(params).filter((name) => params[name]?.subject);
  const preset = subjects.length > 1 && subjects.find((name) => params[name]?.default !== undefined);
  insist(
    !preset,
    ["params", preset || ""],
    "several parameters have subject: true, and a command takes only one of them. Remove this default.",
  );
  for (const [name, param] of Object.entries(params)) {
    const at = ["params", name];
    insist(
      /^[A-Za-z][\w-]*$/.test(name),
      at,
      "a parameter's name starts with a letter and has only letters, digits, _ and -.",
    );
    insist(!taken.includes(name), at, `--${name} is a flag of the command or a gate. Give the parameter another name.`);
    insist(
      !param["names-subject"] || subjects[0],
      at,
      "names-subject needs a parameter with subject: true. Add one, or remove names-subject.",
    );
    if (param.about !== undefined) {
      const [target = ""] = param.about.split(".");
      const place = [...at, "about"];
      insist(Boolean(param.remember), place, "about says how long a value is remembered. Add remember: true.");
      insist(
        Object.hasOwn(targets, target),
        place,
        `${target} is not a target. ${suggest(target, Object.keys(targets))}`,
      );
      insist(targets[target]?.for === undefined, place, `${target} has instances. Name a target without for.`);
    }
    try {
      defaultOf(name, param, ".");
    } catch (error) {
      throw error instanceof Mistake ? new Mistake({ message: error.message, at: [...at, "default"] }) : error;
    }
  }
}

/** Finds every mistake that can be found without parameters or files. Rejects with the first, and its line. */
export async function checkPipeline(source: Source, vocabulary: Vocabulary): Promise<Checked> {
  const layers = layersOf(source, vocabulary.packaged ?? {});
  const { data, locate } = compose(layers);
  const included = layers.slice(0, -1).map(({ source: { file, text } }) => ({ file: resolve(file), text }));
  const checked = await checkData(data, dirname(resolve(source.file)), vocabulary).catch((error) => {
    throw error instanceof Mistake ? locate(error) : error;
  });
  return { ...checked, included };
}

async function checkData(data: Json, dir: string, vocabulary: Vocabulary): Promise<Omit<Checked, "included">> {
  const { name, params, vars, hosts, targets = {} } = decodeAt(pipelineSchema(vocabulary.hosts), data, []);
  const names = Object.keys(targets);
  insist(names.length > 0, ["targets"], "there are no targets. Add one.");
  insist(!vars || !targets.vars, ["targets", "vars"], "vars names the pipeline's data. Give this target another name.");
  eachString(vars, (text, below) =>
    insist(
      !hasExpression(text),
      ["vars", ...below],
      "vars holds plain data. Put the expression in a target or a template.",
    ),
  );
  const { kinds, userKinds, kindPackages } = await loadKinds(targets, dir, vocabulary);
  const known: Known = {
    params,
    vars,
    hosts,
    targets,
    kinds,
    variables: new Set(),
  };
  const gates = new Set([...standardGates, ...[...known.kinds.values()].flatMap(({ gate }) => gate ?? [])]);
  const named = new Map<string, Map<string, Place>>();
  for (const [name, target] of Object.entries(targets)) {
    named.set(name, checkNames(name, target, known));
    checkTarget(name, target, known);
    if (target.outward === undefined) continue;
    const place = ["targets", name, "outward"];
    insist(
      !vocabulary.flags.includes(target.outward),
      place,
      `--${target.outward} is a flag of the command. Choose another.`,
    );
    gates.add(target.outward);
  }
  for (const [name, host] of Object.entries(hosts ?? {})) checkHost(name, host, known);
  checkParams(known, [...vocabulary.flags, ...gates]);
  const edges = Object.fromEntries([...named].map(([name, others]) => [name, [...others.keys()]]));
  const cycle = findCycle(names, (name) => [...(edges[name] ?? []), ...many(targets[name]?.recalls)]);
  if (cycle) throw new Mistake({ message: describeCycle(cycle), at: named.get(cycle[0] ?? "")?.get(cycle[1] ?? "") });
  return {
    name,
    params,
    vars,
    hosts,
    targets,
    edges,
    variables: [...known.variables],
    gates: [...gates],
    userKinds,
    kindPackages,
  };
}
