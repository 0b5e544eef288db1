import * as Effect from "effect/Effect";
import type { Decision } from "./decide.ts";
import { Again, Failed, type Stop, Withheld } from "./errors.ts";
import type { Host } from "./host.ts";
import type { Json } from "./json.ts";
import { describeChanges } from "./key.ts";
import { eachString, parseTemplate, referencesIn } from "./language/template.ts";
import type { Outcome } from "./outcome.ts";
import type { Run } from "./run.ts";
import { quote } from "./shell.ts";
import type { Surroundings, TaskContext } from "./task.ts";
import type { Call, Work } from "./work.ts";

/** What building an instance comes to, before the facts about it are added. */
export type Ending = Pick<Outcome, "state" | "reason" | "record">;

/** The parameters that an ingredient such as `env OPT` reads. */
function paramsBehind({ node }: Work, ingredient: string): readonly string[] {
  const { env, with: args, adopt, dir, outputs } = node.instance.definition;
  const [key = "", name = ""] = ingredient.split(" ");
  const written: Record<string, Json | undefined> = {
    env: env?.[name],
    with: args?.[name],
    adopt: adopt?.with?.[name],
    dir,
    outputs,
  };
  const params = new Set<string>();
  eachString(written[key], (text) => {
    for (const [first, param] of referencesIn(parseTemplate(text))) if (first === "params" && param) params.add(param);
  });
  return [...params];
}

export function reasonFor(work: Work, decision: Decision): string {
  const changes = decision.do === "run" ? decision.changes : undefined;
  work.node.facts.changes = changes;
  return changes ? describeChanges(changes, (name) => paramsBehind(work, name)) : decision.reason;
}

export function begin(run: Run, { node, label }: Work, reason: string): void {
  node.began ??= performance.now();
  run.emit({ type: "started", target: label, reason, expected: run.journal.entries.get(label)?.seconds });
}

export const permit = (run: Run, gate: string | undefined, action: string): Effect.Effect<void, Withheld> =>
  gate === undefined || run.gates.has(gate) ? Effect.void : Effect.fail(new Withheld({ gate, action }));

/** A target's variables and its script or task kind, for someone who is asked to allow it. */
export function describeWork({ node, label }: Work, env: Readonly<Record<string, string>>): string {
  const { run: script, uses } = node.instance.definition;
  const variables = Object.entries(env).map(([name, value]) => `${name}=${quote(value)}\n`);
  return `${variables.join("")}${script?.trimEnd() ?? uses ?? label}`;
}

/** Holds back a target with `outward` before any of it has run. */
export function permitOutward(
  run: Run,
  work: Work,
  env: Readonly<Record<string, string>>,
): Effect.Effect<void, Withheld> {
  const { outward } = work.node.instance.definition;
  return outward === undefined ? Effect.void : permit(run, outward, describeWork(work, env));
}

export const surroundingsOf = (
  run: Run,
  { label: target, container }: Work,
  host: Host,
  dir: string,
): Surroundings => ({
  target,
  host,
  dir,
  image: container?.digest,
  stores: run.stores,
  goals: run.goals,
  hosts: run.pipeline.hosts ?? {},
  note: (text) => run.emit({ type: "note", target, text }),
  suggest: (targets, gate) => run.emit({ type: "suggestion", targets, gate }),
  lastSeenLive: () =>
    Object.entries(run.witness.before).flatMap(([label, { live, job }]) => (live ? [{ target: label, job }] : [])),
  print: (text) => run.emit({ type: "print", target, text }),
});

/** A context that can look, but start nothing. */
export const contextOf = (run: Run, { kind }: Call, surroundings: Surroundings): TaskContext => ({
  ...surroundings,
  wants: [],
  recalled: [],
  resumed: false,
  spoiled: [],
  permit: (action) => (kind.gate ? permit(run, kind.gate, action) : Effect.die(`${kind.name} has no gate`)),
  step: () => Effect.fail(new Failed({ reason: `${kind.name} runs scripts, so it cannot stand under adopt` })),
  job: () => Effect.fail(new Failed({ reason: `${kind.name} submits a job. Add job: true to the target` })),
  patiently: (look) => look,
  progress: () => {},
});

/** Lets a task kind print or remark on a result, new or not. */
export const announce = (
  run: Run,
  call: Call | undefined,
  value: Json,
  where: () => Effect.Effect<Surroundings, Stop>,
): Effect.Effect<void, Stop> =>
  call?.kind.announce && !run.dryRun
    ? Effect.flatMap(where(), (surroundings) => call.kind.announce?.(value, call.args, surroundings) ?? Effect.void)
    : Effect.void;

/** Starts the target over if it has a retry left. */
export function retrying(run: Run, work: Work, failure: Failed, retries: number): Effect.Effect<never, Failed | Again> {
  if (failure.unsettled || work.node.retried >= retries) return Effect.fail(failure);
  const text = `${failure.reason}; trying again (${++work.node.retried} of ${retries})`;
  run.emit({ type: "note", target: work.label, text });
  return Effect.fail(new Again());
}

export const unmatched = (what: "input" | "output", patterns: readonly string[], log?: string): Failed =>
  new Failed({
    reason:
      what === "input"
        ? `no file matches the input ${patterns.join(", ")}. Create it, correct the pattern, or need the target that makes it`
        : `it did not write the output ${patterns.join(", ")}. Correct the script or outputs`,
    log,
  });

export const changedMeanwhile = (path: string): Failed =>
  new Failed({ reason: `${path} changed while it ran, so the result is not kept. Run make again` });

/** The flag that a target is sure to need if it runs. */
export const gateOf = ({ node, job }: Work): string | undefined =>
  node.instance.definition.outward ?? (job ? "submit" : undefined);
