// Evaluates how a target is run: its locks, timeout, retries and cores, and the options of its job.

import { ambiguousWalltime, durationHint, isBareNumber, parseDuration } from "../model/duration.ts";
import { Mistake } from "../model/errors.ts";
import { asText, isObject, type Json, type JsonObject, textsIn } from "../model/json.ts";
import type { Ingredients } from "../model/key.ts";
import { memoryHint, parseMemory } from "../model/memory.ts";
import { many } from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";
import type { Instance } from "../plan/instances.ts";
import type { BatchSystems } from "../services/scheduler.ts";
import type { JobOptions, Limits, Lock } from "../services/target.ts";

const jobKeys = [
  "queue",
  "qos",
  "account",
  "walltime",
  "nodes",
  "tasks",
  "threads",
  "gpus",
  "memory",
  "constraint",
  "options",
  "chain",
  "pack",
  "resume",
];

/** Seconds between the warning to a job with `resume` and the end of its wall time, unless that is over half of it. */
const usualWarning = 120;

const mostPlaces = 100;

const mostPacked = 10_000;

const text = (value: Json | undefined): string | undefined => asText(value) || undefined;

/** A target's `job` over its host's: what the target leaves out or empty comes from the host, and `options` add up. */
function withDefaults(own: Json, defaults: JsonObject): JsonObject {
  const job = isObject(own) ? own : typeof own === "string" ? { queue: own } : {};
  const given = Object.entries(job).filter(([key, value]) => asText(value) !== "" || !(key in defaults));
  return {
    ...defaults,
    ...Object.fromEntries(given),
    options: [...textsIn(defaults.options), ...textsIn(job.options)],
  };
}

/** `defaults` is the `job` of its host. Throws a mistake about a value that an expression gave. */
export function limitsOf(
  { name, label, definition }: Instance,
  values: Readonly<Partial<Record<"lock" | "timeout" | "retries" | "cores" | "job", Json>>>,
  defaults: JsonObject = {},
): { limits: Limits; job: JobOptions | undefined } {
  const refuse = (key: string, message: string) =>
    new Mistake({ message: `for ${label}, ${message}`, at: ["targets", name, key] });
  const seconds = (key: string, value: Json | undefined) => {
    const parsed = text(value) === undefined ? undefined : parseDuration(asText(value));
    if (parsed === null) throw refuse(key, `"${asText(value)}" is not a duration. ${durationHint}`);
    return parsed || undefined;
  };
  const count = (key: string, value: Json | undefined) => {
    if (!/^\d*$/.test(asText(value))) throw refuse(key, `"${asText(value)}" is not a whole number.`);
    return text(value) === undefined ? undefined : Number(value);
  };
  const locksIn = (written: Json): Lock[] => {
    const { name, places, until }: JsonObject = isObject(written) ? written : { name: written };
    const terms = {
      places: count("lock", places) ?? 1,
      until: isObject(until) ? { file: asText(until.file), has: asText(until.has) } : undefined,
    };
    if (terms.places < 1 || terms.places > mostPlaces)
      throw refuse("lock", `a lock has from 1 to ${mostPlaces} places.`);
    return textsIn(name).map((each) => ({ name: `lock-${each}`, ...terms }));
  };
  const limits = {
    locks: many(values.lock ?? []).flatMap(locksIn),
    timeout: seconds("timeout", values.timeout),
    retries: count("retries", values.retries) ?? 0,
    cores: count("cores", values.cores) ?? 1,
  };
  if (!values.job) return { limits, job: undefined };
  const job = withDefaults(values.job, defaults);
  const unknown = Object.keys(job).find((key) => !jobKeys.includes(key));
  if (unknown) throw refuse("job", `${unknown} is not a key of job. ${suggest(unknown, jobKeys)}`);
  if (isBareNumber(asText(job.walltime))) throw refuse("job", ambiguousWalltime(asText(job.walltime)));
  const pack = count("job", job.pack) || undefined;
  if (pack && pack > mostPacked)
    throw refuse("job", `pack is ${pack}, but a job holds at most ${mostPacked} instances.`);
  if (pack && pack > 1 && (definition.run === undefined || definition.after || text(job.chain)))
    throw refuse(
      "job",
      "pack is for a target with run, and without after or chain. Remove pack, or the key that conflicts with it.",
    );
  const memory = text(job.memory) === undefined ? undefined : parseMemory(asText(job.memory));
  if (memory === null) throw refuse("job", `"${asText(job.memory)}" is not an amount of memory. ${memoryHint}`);
  if (!/^(true|false|)$/.test(asText(job.resume)))
    throw refuse("job", `resume is "${asText(job.resume)}". Make it true or false.`);
  // A task kind says itself whether it can go on from its files.
  const resume = asText(job.resume) === "true" && definition.run !== undefined;
  const walltime = seconds("job", job.walltime);
  return {
    limits,
    job: {
      queue: text(job.queue),
      qos: text(job.qos),
      account: text(job.account),
      walltime,
      nodes: count("job", job.nodes),
      tasks: count("job", job.tasks ?? (job.nodes ? null : values.cores)),
      threads: count("job", job.threads),
      gpus: count("job", job.gpus),
      memory,
      constraint: text(job.constraint),
      resume,
      warning: resume ? Math.min(usualWarning, Math.ceil((walltime ?? Infinity) / 2)) : undefined,
      options: textsIn(job.options),
      chain: text(job.chain),
      pack,
    },
  };
}

/** What shapes a job's computation enters its key. Where, for whom and for how long it may run does not. */
export function jobIngredients(job: JobOptions, batch: BatchSystems): Ingredients {
  const { nodes, tasks, threads, gpus, constraint, options = [] } = job;
  const shape = { nodes, tasks, threads, gpus, constraint, options: batch.shapingOptions(options).join(" ") };
  return Object.fromEntries(
    Object.entries(shape).flatMap(([name, value]) => (value ? [[`job ${name}`, String(value)]] : [])),
  );
}
