import * as Effect from "effect/Effect";
import { attempting, Mistake, type Stop } from "./errors.ts";

import { asText, isObject, type Json, textsIn } from "./json.ts";
import { ambiguousWalltime, durationHint, isBareNumber, parseDuration } from "./language/duration.ts";
import type { QueueOptions } from "./scheduler.ts";
import { suggest } from "./suggest.ts";
import type { Work } from "./work.ts";

/** How a target is run, none of which enters its key. */
export interface Conduct {
  readonly locks: readonly string[];
  /** Seconds. */
  readonly timeout: number | undefined;
  readonly retries: number;
  readonly cores: number;
  readonly queue: QueueOptions;
  readonly chain: string | undefined;
}

const jobKeys = ["queue", "qos", "account", "walltime", "nodes", "tasks", "options", "chain"];

function interpret(work: Work, [lock, timeout, retries, cores]: readonly Json[]): Conduct {
  const refuse = (key: string, message: string) =>
    new Mistake({ message: `for ${work.label}, ${message}`, at: ["targets", work.node.instance.name, key] });
  const text = (value: Json | undefined) => asText(value) || undefined;
  const seconds = (key: string, value: Json | undefined) => {
    const parsed = text(value) === undefined ? undefined : parseDuration(asText(value));
    if (parsed === null) throw refuse(key, `"${asText(value)}" is not a duration. ${durationHint}`);
    return parsed || undefined;
  };
  const count = (key: string, value: Json | undefined) => {
    if (!/^\d*$/.test(asText(value))) throw refuse(key, `"${asText(value)}" is not a whole number.`);
    return text(value) === undefined ? undefined : Number(value);
  };
  const job = isObject(work.job) ? work.job : typeof work.job === "string" ? { queue: work.job } : {};
  const unknown = Object.keys(job).find((key) => !jobKeys.includes(key));
  if (unknown) throw refuse("job", `${unknown} is not a key of job. ${suggest(unknown, jobKeys)}`);
  if (isBareNumber(asText(job.walltime))) throw refuse("job", ambiguousWalltime(asText(job.walltime)));
  return {
    locks: textsIn(lock).map((name) => `lock-${name}`),
    timeout: seconds("timeout", timeout),
    retries: count("retries", retries) ?? 0,
    cores: count("cores", cores) ?? 1,
    queue: {
      queue: text(job.queue),
      qos: text(job.qos),
      account: text(job.account),
      walltime: seconds("job", job.walltime),
      nodes: count("job", job.nodes),
      tasks: count("job", job.tasks ?? (job.nodes ? null : cores)),
      options: textsIn(job.options),
    },
    chain: text(job.chain),
  };
}

export function conductOf(work: Work): Effect.Effect<Conduct, Stop> {
  const { lock = null, timeout = null, retries = null, cores = null } = work.node.instance.definition;
  return Effect.flatMap(work.scope.evaluate([lock, timeout, retries, cores], "lock"), (values) =>
    attempting(() => interpret(work, values as Json[])),
  );
}
