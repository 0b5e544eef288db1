// The `cancel` command: ends detached scripts, jobs and deputies.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import {
  type AttemptStore,
  type Cancellation,
  cancelOn,
  canonical,
  type HostError,
  isDetached,
  Journal,
  type JsonObject,
  type LastState,
  lastStates,
  Mistake,
  many,
  noteStates,
  type Outcome,
  type Pipeline,
  parseStored,
  probe,
  reasonOf,
  requestStop,
  rootOf,
  type StoredAttempt,
  splitSelector,
  statesName,
} from "../../graph/index.ts";
import type { Invocation } from "../boot/invocation.ts";
import { type Foresight, foresee, perform } from "../boot/perform.ts";
import { type Brief, deputiesIn } from "../detach/brief.ts";
import { onEveryHost, statusOfVisits, type Visit } from "./every-host.ts";

/** Whether the present parameters and pins are certain not to lead to this key. */
function isSuperseded(now: Outcome | undefined, key: string | undefined): boolean {
  if (now?.key) return now.key !== key;
  // If this target would first have to build a need on a host, then its running work used an older result of that need.
  const root = now && rootOf(now);
  return now?.state === "skipped" || (root?.state === "pending" && root.host !== undefined);
}

/** A target that does no detached work itself, such as a report, stands for all that it depends on. */
function labelsMeant({ pipeline, targets }: Invocation, { goals, outcomes }: Foresight): (label: string) => boolean {
  const labels = new Set(goals.map(({ target }) => target));
  const gathering = new Set([...labels].filter((label) => !isDetached(pipeline, splitSelector(label)[0])));
  for (const label of gathering) for (const link of outcomes.get(label)?.links ?? []) gathering.add(link);
  const isNamed = (label: string) =>
    targets.some((target) => `${label}/`.startsWith(target.includes(":") ? `${target}/` : `${target}:`));
  return (label) => labels.has(label) || gathering.has(label) || isNamed(label);
}

/** What the named targets' task kinds may have asked for, which no dry run shows. A named id narrows it to the ids below. */
function mayBeAskedFor({ pipeline, targets }: Invocation): string[] {
  return targets.map(splitSelector).flatMap(([name, id]) => {
    const reached = new Set([name]);
    for (const each of reached) for (const other of pipeline.edges[each] ?? []) reached.add(other);
    const asked = isDetached(pipeline, name)
      ? []
      : [...reached].flatMap((each) => many(pipeline.targets[each]?.["may-need"]));
    return asked.map((selector) => splitSelector(selector)[0] + (id === undefined ? "" : `:${id}`));
  });
}

/** A deputy's instructions as comparable text: the targets on hosts, and the parameters that those read directly. */
function deputyInstructions({ targets }: Pipeline, params: JsonObject): string {
  const hosted = canonical(Object.entries(targets).filter(([, { on }]) => on !== undefined));
  return hosted + canonical(Object.entries(params).filter(([name]) => hosted.includes(`params.${name}`)));
}

/** Ends the chosen deputies, which would otherwise start again what was cancelled. Returns how many were ended. */
const endDeputies = (
  { host, state }: AttemptStore,
  isChosen: (brief: Brief) => boolean,
): Effect.Effect<number, HostError> =>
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

interface Ended {
  readonly deputies: number;
  readonly cancellations: readonly Cancellation[];
}

const cancelEverywhere = (invocation: Invocation) =>
  Effect.gen(function* () {
    const { pipeline, params, targets, options } = invocation;
    const detached = Object.keys(pipeline.targets).filter((name) => isDetached(pipeline, name));
    // Work that the first release began is ours only once a key of ours has matched it.
    const isNameless = (store: AttemptStore) =>
      Effect.map(store.openAttempts(), (open) => open.some((each) => !each.pipeline));
    const hasNameless = (yield* onEveryHost(pipeline, isNameless)).some(({ result }) => Either.getOrNull(result));
    if (hasNameless) yield* foresee(invocation, detached, { takesOverState: true });
    const meant =
      targets.length > 0 ? yield* foresee(invocation, [...targets, ...mayBeAskedFor(invocation)]) : undefined;
    const now = options.superseded ? (yield* foresee(invocation, detached, { runTasks: true })).outcomes : undefined;
    const mistake = [...(now?.values() ?? [])].find((outcome) => outcome.mistake);
    if (mistake) return yield* new Mistake({ message: mistake.reason });
    const isMeant = meant
      ? labelsMeant(invocation, meant)
      : (label: string) => detached.includes(splitSelector(label)[0]);
    // With `shared-as`, an attempt bears the label of whichever target asked first.
    const keysOf = (outcomes: Iterable<Outcome> = []) => new Set([...outcomes].map(({ key }) => key));
    const meantKeys = keysOf([...(meant?.outcomes.values() ?? [])].filter(({ target }) => isMeant(target)));
    const presentKeys = keysOf(now?.values());
    const isChosen = ({ target, key }: StoredAttempt) =>
      (isMeant(target) || meantKeys.has(key)) &&
      (!now || ((now.get(target)?.key === key || !presentKeys.has(key)) && isSuperseded(now.get(target), key)));
    const isOutdated = (brief: Brief) =>
      deputyInstructions(brief.pipeline, brief.params) !== deputyInstructions(pipeline, params.values) ||
      Object.values(brief.known).some(({ target, record }) => {
        const present = now?.get(target)?.record;
        return present && present.result !== record?.result;
      });
    return yield* onEveryHost(pipeline, (store, host) => {
      const isConcerned = !meant || [...meant.outcomes.values()].some((outcome) => outcome.host === host);
      const isOurs = ({ pipeline: { identity, dir } }: Brief) =>
        identity ? store.isOurs({ pipeline: identity.name }) : dir === pipeline.dir;
      const deputies = endDeputies(
        store,
        (brief) =>
          isConcerned &&
          isOurs(brief) &&
          brief.subject === params.subject &&
          brief.goals.every((goal) => pipeline.targets[splitSelector(goal)[0]]) &&
          (!now || isOutdated(brief)),
      );
      return Effect.all({ deputies, cancellations: cancelOn(store, params.subject, isChosen) });
    });
  });

function linesOf({ host = "this computer", result }: Visit<Ended>): string[] {
  if (Either.isLeft(result)) return [`unknown    ${host}  ${reasonOf(result.left)}`];
  const lines = result.right.cancellations.map(({ target, job, state, wantedBy }) => {
    const notes = [
      job && `job ${job}`,
      state === "spared" && `also wanted for ${wantedBy.map((each) => each || "no subject").join(", ")}`,
    ];
    return `${state.padEnd(10)} ${target}  ${notes.filter(Boolean).join("; ")}`.trimEnd();
  });
  if (result.right.deputies === 0) return lines;
  return [`cancelled  what --detach left running on ${host}; run make to go on with the work`, ...lines];
}

const cancellationsIn = (visits: readonly Visit<Ended>[]) =>
  visits.flatMap(
    ({ host, result }) => Either.getOrNull(result)?.cancellations.map((each) => ({ ...each, host })) ?? [],
  );

/** Records the cancellations on this computer, so that `status` shows them even when the host is out of reach. */
function noteEnds({ pipeline, params, targets }: Invocation, visits: readonly Visit<Ended>[]): void {
  const changes = new Map<string, Partial<LastState>>();
  const name = statesName(pipeline, params.values, params.subject);
  // A `cancel` without targets ends everything on the hosts that it reached, so nothing there is still running.
  if (targets.length === 0) {
    const looked = new Set(visits.filter(({ result }) => Either.isRight(result)).map(({ host }) => host));
    const journal = new Journal(pipeline.state);
    for (const [label, { live }] of Object.entries(lastStates(pipeline.state, name))) {
      if (live && looked.has(journal.get(label)?.host)) changes.set(label, { live: false });
    }
  }
  for (const { target } of cancellationsIn(visits)) {
    changes.set(target, { state: "failed", reason: "it was cancelled", live: false, unread: false });
  }
  if (changes.size > 0) noteStates(pipeline.state, name, changes, Date.now());
}

export async function cancelCommand(invocation: Invocation): Promise<number> {
  const { params, options } = invocation;
  params.insistOnSubject("cancel");
  const visits = (await perform(invocation, cancelEverywhere(invocation)))?.value;
  if (!visits) return 130;
  if (!options.superseded) noteEnds(invocation, visits);
  const text = visits.flatMap(linesOf).join("\n") || "Nothing was going on.";
  (options.json ? process.stderr : process.stdout).write(`${text}\n`);
  const targets = cancellationsIn(visits);
  if (options.json) process.stdout.write(`${JSON.stringify({ targets })}\n`);
  return statusOfVisits(visits, { waiting: targets.some(({ state }) => state === "ending") });
}
