import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { Match } from "../adoption.ts";
import {
  announce,
  begin,
  type Ending,
  permitOutward,
  reasonFor,
  retrying,
  surroundingsOf,
  unmatched,
} from "../begin.ts";
import { conductOf } from "../conduct.ts";
import { Again, Failed, type Stop } from "../errors.ts";
import { together } from "../host.ts";
import type { Json } from "../json.ts";
import { exclusively } from "../local/foreground.ts";
import type { ResultRecord } from "../record.ts";
import type { Run } from "../run.ts";
import type { Result } from "../task.ts";
import type { Work } from "../work.ts";
import { carryOut, commit, judge, takeOver } from "./attempt.ts";
import { survey } from "./files.ts";
import { type Attempt, ledgerOn } from "./ledger.ts";
import { foresee, glanceAt, lookAt, search } from "./look.ts";
import { abandon, openAttempt, spare } from "./open.ts";
import { forSubject, isDetached, place, redone, type Spot, spotOf } from "./spot.ts";

function have(spot: Spot, state: Ending["state"], reason: string, record: ResultRecord): Effect.Effect<Ending, Stop> {
  const { run, work, ledger, cwd } = spot;
  place(spot, record.dir, record.attempt);
  work.node.facts.log = record.log;
  const where = () => Effect.succeed(surroundingsOf(run, work, ledger.host, record.dir ?? cwd));
  const announced = work.adopt
    ? Effect.void
    : Effect.flatMap(work.means, ({ call }) => announce(run, call, record.value, where));
  return Effect.as(announced, { state, reason, record });
}

/** Ends, with its name, when a job that this one runs after has failed or is being redone. */
function predecessorLost({ after }: Work): Effect.Effect<string> {
  const losses = after.map(({ node, attempt }) =>
    node.standing.until(({ placement }) => (placement?.attempt === attempt ? undefined : node.instance.label)),
  );
  return losses.length > 0 ? Effect.raceAll(losses) : Effect.never;
}

const fail = (
  { run, work, ledger, watch }: Spot,
  attempt: Attempt,
  failure: Failed,
  retries: number,
): Effect.Effect<never, Stop | Again> =>
  Effect.gen(function* () {
    const verdict = yield* ledger.verdict(attempt);
    if (verdict?.failure === null) return yield* new Again();
    // While work goes on, or may have been done, the attempt stays open for the next command to look at.
    if (!verdict && (failure.unsettled || (yield* ledger.isLive(attempt)))) return yield* failure;
    const { reason, cutShort } = failure;
    if (!verdict) yield* ledger.close(attempt, { failure: reason, cutShort, log: failure.log ?? work.node.facts.log });
    work.node.standing.set({});
    if (verdict?.cancelled) return yield* new Failed({ reason: verdict.failure });
    const unwatched = cutShort && work.node.facts.attached && !watch.sawLive;
    if (!unwatched || (work.job && !run.gates.has("submit"))) return yield* retrying(run, work, failure, retries);
    run.emit({ type: "note", target: work.label, text: `${reason}; doing it again` });
    return yield* new Again();
  });

/** Sees an attempt through to its record. */
const see = (
  spot: Spot,
  attempt: Attempt,
  reason: string,
  doing: Effect.Effect<Result<Json>, Stop>,
  retries: number,
): Effect.Effect<Ending, Stop | Again> =>
  Effect.gen(function* () {
    const { run, work, ledger } = spot;
    yield* ledger.join(attempt, run.subject);
    place(spot, attempt.dir, attempt.id);
    begin(run, work, reason);
    const judged = Effect.flatMap(doing, (result) => judge(spot, attempt, result));
    const record = yield* Effect.raceFirst(predecessorLost(work), judged).pipe(
      Effect.catchTag("Failed", (failure) => fail(spot, attempt, failure, retries)),
    );
    if (typeof record === "string") {
      work.node.standing.set({});
      yield* abandon(spot, attempt, `${record}, which it ran after, did not succeed`);
      return yield* new Again();
    }
    // A command that slept through the end of the attempt has judged files that may be a later one's.
    if (yield* ledger.verdict(attempt)) return yield* new Again();
    yield* commit(ledger, attempt, record);
    run.workspace.forgetListings();
    return yield* attempt.adopted
      ? have(spot, "adopted", `found in ${attempt.dir}`, record)
      : have(spot, "built", reason, record);
  });

/** Acts on a fresh look, since finding or building the means took time in which others may have been here. */
const act = (spot: Spot, match: Match | null): Effect.Effect<Ending, Stop | Again> =>
  Effect.gen(function* () {
    const { run, work, ledger } = spot;
    ledger.forgetSurvey();
    const look = yield* lookAt(spot);
    const { decision, history } = look;
    if (decision.do === "cached") return yield* new Again();
    const reason = reasonFor(work, decision);
    const open = history && !history.verdict ? history.attempt : undefined;
    const attached = decision.do === "attach" && !(look.isHeld && match) ? open : undefined;
    const adopted = attached ? attached.adopted : match;
    work.node.facts.attached = attached !== undefined && !look.isHeld;
    if (!attached && !match) yield* spare(spot, look);
    const means = adopted ? undefined : yield* work.means;
    if (means?.skipped) return { state: "skipped", reason: `${means.skipped} is skipped` };
    const hasBegun = attached && (yield* ledger.hasBegun(attached));
    if (means && !hasBegun) yield* permitOutward(run, work, means.env);
    const conduct = yield* conductOf(work);
    if (open && !attached) yield* abandon(spot, open, reason);
    const attempt = attached ?? (yield* openAttempt(spot, look, adopted, means?.call?.kind.resumable ?? false));
    if (attempt.adopted) return yield* see(spot, attempt, reason, takeOver(spot.watch, attempt.adopted), 0);
    if (!means || redone(spot, attempt.after)) return yield* new Again();
    return yield* see(spot, attempt, reason, carryOut({ ...spot, attempt, means, conduct }), conduct.retries);
  });

const build = (spot: Spot): Effect.Effect<Ending, Stop | Again> =>
  Effect.gen(function* () {
    const { run, work, ledger, key } = spot;
    const own = work.adopt && key.ingredients.subject === undefined ? forSubject(spot) : undefined;
    const looking = Effect.flatMap(glanceAt(spot), (glance) => (glance ? Effect.succeed(glance) : lookAt(spot)));
    const [look, ownRecord] = yield* Effect.all([looking, own ? ledger.record(own.key.hash) : Effect.void], together);
    const { decision, record } = look;
    if (ownRecord || (record?.only && !record.only.includes(run.subject))) return yield* build(own ?? forSubject(spot));
    Object.assign(work.node.facts, { key: key.hash, dir: spot.cwd });
    if (decision.do === "cached") return yield* have(spot, "cached", decision.reason, decision.record);
    const { locks, cores } = yield* conductOf(work);
    if (!run.dryRun && !work.job) ledger.contenders.enter(work.node, locks, run.shape.rankOf(work.node.instance.name));
    const match = decision.do === "run" || look.isHeld ? yield* search(spot, look) : null;
    if (run.dryRun) return yield* foresee(spot, look, match);
    if (!match && !(decision.do === "attach" && look.history?.attempt.adopted)) yield* work.means;
    if (isDetached(work)) return yield* act(spot, match);
    return yield* exclusively(run, work, [`target-${work.label}`, ...locks], () => act(spot, match), cores);
  });

export const buildHosted = (run: Run, work: Work): Effect.Effect<Ending, Stop | Again> =>
  Effect.gen(function* () {
    work.node.facts.host = work.on;
    const ledger = yield* ledgerOn(run, work.on);
    const { host } = ledger;
    const home = () => host.env.HOME ?? "~";
    const dir = work.dir === undefined ? null : posix.resolve(host.root, work.dir.replace(/^~(?=\/)/, home));
    const known = (yield* ledger.latestRecords).get(work.label)?.inputs;
    const inputs = yield* survey(host, dir ?? host.root, work.inputs, known);
    if (inputs.unmatched.length > 0) return yield* unmatched("input", inputs.unmatched);
    const ingredients = { ...work.ingredients };
    for (const [path, content] of work.adopt ? [] : Object.entries(inputs.contents))
      ingredients[`input ${path}`] = content;
    return yield* build(spotOf({ run, work, ledger, inputs }, dir, ingredients));
  });
