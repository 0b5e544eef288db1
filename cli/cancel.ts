import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { Mistake, reasonOf } from "../graph/errors.ts";
import type { HostError } from "../graph/host.ts";
import { cancelOn } from "../graph/hosted/cancel.ts";
import type { Attempt, Ledger } from "../graph/hosted/ledger.ts";
import { probe, requestStop } from "../graph/hosted/runtime.ts";
import { canonical, type JsonObject, parseStored } from "../graph/json.ts";
import { type Pipeline, splitSelector } from "../graph/language/pipeline.ts";
import { Journal } from "../graph/local/journal.ts";
import { lastSeen, noteSeen, type Seen } from "../graph/local/seen.ts";
import { type Outcome, rootOf } from "../graph/outcome.ts";
import { type Brief, deputiesIn } from "./brief.ts";
import { onEveryHost } from "./hosts.ts";
import type { Invocation } from "./invocation.ts";
import { type Foresight, foresee, perform } from "./perform.ts";

/** Whether the present parameters and pins are certain not to lead to this key. */
function isSuperseded(now: Outcome | undefined, key: string | undefined): boolean {
  if (now?.key) return now.key !== key;
  // Work cannot have begun on top of a need that has yet to be built.
  const root = now && rootOf(now);
  return now?.state === "skipped" || (root?.state === "pending" && root.host !== undefined);
}

/** A target that does no detached work itself, such as a report, stands for all that it depends on. */
function labelsMeant({ pipeline, targets }: Invocation, { goals, outcomes }: Foresight): (label: string) => boolean {
  const labels = new Set(goals.map(({ target }) => target));
  const gathering = new Set(
    goals
      .filter(
        ({ target }) =>
          !pipeline.targets[splitSelector(target)[0]]?.on && !pipeline.targets[splitSelector(target)[0]]?.job,
      )
      .map(({ target }) => target),
  );
  for (const label of gathering) for (const link of outcomes.get(label)?.links ?? []) gathering.add(link);
  const isNamed = (label: string) =>
    targets.some((target) => `${label}/`.startsWith(target.includes(":") ? `${target}/` : `${target}:`));
  return (label) => labels.has(label) || gathering.has(label) || isNamed(label);
}

/** The targets on hosts, and the parameters that they read themselves. */
function remitOf({ targets }: Pipeline, params: JsonObject): string {
  const hosted = canonical(Object.entries(targets).filter(([, { on }]) => on !== undefined));
  return hosted + canonical(Object.entries(params).filter(([name]) => hosted.includes(`params.${name}`)));
}

/** A deputy left running would go on to start what was just cancelled. Returns how many were ended. */
const endDeputies = ({ host, state }: Ledger, isChosen: (brief: Brief) => boolean): Effect.Effect<number, HostError> =>
  Effect.gen(function* () {
    const owners = (yield* host.list(deputiesIn(state), 2)).filter((file) => file.endsWith("/owner"));
    const endOne = (step: string) =>
      Effect.gen(function* () {
        const isRunning = Effect.map(probe(host, step), ({ is }) => is === "running");
        const brief = (yield* isRunning) ? parseStored<Brief>(yield* host.read(`${step}/brief.json`), 1) : null;
        if (!brief || !isChosen(brief)) return false;
        yield* requestStop(host, step, "it was cancelled");
        while (yield* isRunning) yield* Effect.sleep(200);
        return true;
      });
    const steps = owners.map((file) => `${deputiesIn(state)}/${file.slice(0, -"/owner".length)}`);
    return (yield* Effect.filter(steps, endOne, { concurrency: "unbounded" })).length;
  });

export async function cancelCommand(invocation: Invocation): Promise<number> {
  const { pipeline, params, targets, options } = invocation;
  params.insistOnSubject("cancel");
  const cancelling = Effect.gen(function* () {
    const detached = Object.keys(pipeline.targets).filter(
      (name) => pipeline.targets[name]?.on ?? pipeline.targets[name]?.job,
    );
    const meant = targets.length > 0 ? yield* foresee(invocation, targets) : undefined;
    const now = options.superseded ? (yield* foresee(invocation, detached, { runTasks: true })).outcomes : undefined;
    const mistake = [...(now?.values() ?? [])].find((outcome) => outcome.mistake);
    if (mistake) return yield* new Mistake({ message: mistake.reason });
    const isMeant = meant
      ? labelsMeant(invocation, meant)
      : (label: string) => detached.includes(splitSelector(label)[0]);
    const isChosen = ({ target, key }: Attempt) => isMeant(target) && (!now || isSuperseded(now.get(target), key));
    const isOutdated = (brief: Brief) =>
      remitOf(brief.pipeline, brief.params) !== remitOf(pipeline, params.values) ||
      Object.values(brief.known).some(({ target, record }) => {
        const present = now?.get(target)?.record;
        return present && present.result !== record?.result;
      });
    return yield* onEveryHost(pipeline, (ledger, host) => {
      const isConcerned = !meant || [...meant.outcomes.values()].some((outcome) => outcome.host === host);
      const deputies = endDeputies(
        ledger,
        (brief) =>
          isConcerned &&
          brief.subject === params.subject &&
          brief.goals.every((goal) => pipeline.targets[splitSelector(goal)[0]]) &&
          (!now || isOutdated(brief)),
      );
      return Effect.all({ deputies, cancellations: cancelOn(ledger, params.subject, isChosen) });
    });
  });
  const visits = (await perform(invocation, cancelling))?.value;
  if (!visits) return 130;
  const lines = visits.flatMap(({ host = "this computer", result }) => {
    if (Either.isLeft(result)) return [`unknown    ${host}  ${reasonOf(result.left)}`];
    const told = result.right.cancellations.map(({ target, job, state, wantedBy }) => {
      const notes = [
        job && `job ${job}`,
        state === "spared" && `also wanted for ${wantedBy.map((each) => each || "no subject").join(", ")}`,
      ];
      return `${state.padEnd(10)} ${target}  ${notes.filter(Boolean).join("; ")}`.trimEnd();
    });
    return result.right.deputies > 0
      ? [`cancelled  what --detach had left going on ${host}; make takes up the rest`, ...told]
      : told;
  });
  const cancellations = visits.flatMap(
    ({ host, result }) => Either.getOrNull(result)?.cancellations.map((each) => ({ ...each, host })) ?? [],
  );
  const ended = { state: "failed", reason: "it was cancelled", live: false } as const;
  const looked = new Set(visits.flatMap(({ host, result }) => (Either.isRight(result) ? [host] : [])));
  const { entries } = new Journal(`${pipeline.state}/journal`);
  // After a cancel of everything on a host, what was last seen at work there no longer is.
  const quiet = Object.entries(targets.length > 0 || options.superseded ? {} : lastSeen(pipeline.state, params.subject))
    .filter(([label, { live }]) => live && looked.has(entries.get(label)?.host))
    .map(([label]) => [label, { live: false }] as const);
  const changes = new Map<string, Partial<Seen>>([
    ...quiet,
    ...cancellations.map(({ target }) => [target, ended] as const),
  ]);
  if (changes.size > 0 && !options.superseded) noteSeen(pipeline.state, params.subject, changes);
  (options.json ? process.stderr : process.stdout).write(`${lines.join("\n") || "Nothing was going on."}\n`);
  if (options.json) process.stdout.write(`${JSON.stringify({ targets: cancellations })}\n`);
  const errors = visits.flatMap(({ result }) => (Either.isLeft(result) ? result.left._tag : []));
  if (errors.includes("Mistake")) return 2;
  return errors.includes("Failed")
    ? 1
    : errors.length > 0 || cancellations.some(({ state }) => state === "ending")
      ? 4
      : 0;
}
