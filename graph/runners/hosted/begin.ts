// Opens an attempt at a hosted target, or joins the one that is open, and makes its place ready.

import { randomBytes } from "node:crypto";
import { posix } from "node:path";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { Restart, type Stop, Withheld } from "../../model/errors.ts";
import { find, type Marks, stampName } from "../../model/files.ts";
import { canonical, parseStored } from "../../model/json.ts";
import { above, isWithin, parentsOf, relativeTo, under, unquote } from "../../model/patterns.ts";
import { sh } from "../../model/shell.ts";
import { namesIn } from "../../model/shipment.ts";
import { parseStamp, stampIsBuilt } from "../../model/stamp.ts";
import type { Tools } from "../../model/tools.ts";
import { requestFor } from "../../model/usage.ts";
import { askTogether } from "../../services/host.ts";
import type { Order } from "../../services/runner.ts";
import { runsDetached } from "../../services/target.ts";
import { type AttemptState, redone, type StoredAttempt } from "./attempt.ts";
import { changedSince, deliverAll } from "./deliver.ts";
import { awaitQuiet, belongsTo, claimDir, insistOnDir, resumeIn } from "./directory.ts";
import { failHosted } from "./end.ts";
import { type HostedObservation, witnessesKnown } from "./observe.ts";
import { clearOutputs } from "./outputs.ts";
import { claimingOutputs, keepsOutputs } from "./resume.ts";
import { shell } from "./runtime.ts";
import { spansSinceSuccess } from "./spans.ts";
import type { HostedTarget, OpenAttempt } from "./target.ts";

/** Ends an open attempt that no longer counts, and waits until nothing of it is at work. Another pipeline's is not ended. */
export const abandon = (hosted: HostedTarget, attempt: StoredAttempt, reason: string): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { store, root } = hosted;
    root.jobTicks.hurry();
    if (!store.isOurs(attempt) && !attempt.adopted) yield* awaitQuiet(hosted, [attempt]);
    while (!attempt.adopted && (yield* store.isLive(attempt))) {
      yield* store.stop(attempt, reason);
      const theirs = yield* store.othersJob(attempt);
      yield* theirs
        ? hosted.wait("turn", `waiting for job ${theirs}, which something else submitted from its directory`)
        : hosted.wait("moment", `ending its earlier attempt, since ${reason}`);
    }
    hosted.at({ detached: false });
    yield* store.close(attempt, { failure: reason });
  });

/** Whether starting in this place would displace another key's result, or its job. */
const isTaken = (
  { target, store, root, host, dir, cwd }: HostedTarget,
  own: StoredAttempt | undefined,
): Effect.Effect<boolean, Stop> =>
  Effect.gen(function* () {
    const stored = dir && relativeTo(host.root, dir);
    const others = dir
      ? (yield* root.openAttempts).filter((other) => other.dir === stored || other.dir === dir)
      : yield* store.openAttempts(target.label);
    for (const other of dir || target.outputs.length > 0 ? others : []) {
      const isRival = other.id !== own?.id && (dir || store.isOurs(other) || !other.pipeline);
      if (isRival && (yield* store.submissions(other)) > 0) return true;
    }
    if (!dir) return !own && (yield* root.files.look(find(cwd, target.outputs, "outputs"))).entries.size > 0;
    const stamp = yield* host.read(`${dir}/${stampName}`);
    return stampIsBuilt(stamp ?? "") && parseStamp(stamp)?.attempt !== own?.id;
  });

/** Fails if a new attempt would give up what is not this command's to give up. */
const insistOnPlace = (
  hosted: HostedTarget,
  { record, latest, underWay, damage, excused }: HostedObservation,
  rerun: boolean,
): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { command, target, store, root, dir, cwd } = hosted;
    const nest = dir ? [...above(dir).filter((outer) => isWithin(posix.dirname(outer), store.host.root)), dir] : [];
    const insistOn = (each: string) => Effect.flatMap(root.stampIn(each), (stamp) => insistOnDir(hosted, each, stamp));
    yield* askTogether(nest.map(insistOn));
    const [output] = Object.keys(record?.outputs ?? {});
    if (record && !dir && output && !damage && !store.isOurs(record))
      return yield* belongsTo(under(cwd, output), record.pipeline);
    // Without `--submit`, no job and no job's result is given up for one that could not then be submitted.
    if (!target.job || command.gates.has("submit")) return;
    if (target.job.resume && latest.verdict?.cutShort && !rerun) return;
    const open =
      latest.is === "open" && underWay !== "held" && !redone(target, latest.attempt.after) ? latest.attempt : undefined;
    // A result stands although its files are temporary or purged, and opening an attempt would give up its record.
    const isAtStake =
      (record && (!damage || excused) && !redone(target, record.after) && !target.always) ||
      (rerun && record) ||
      (open && (yield* store.isLive(open)));
    // Outside a `dir`, the outputs in place count as this key's own only while its attempt is open.
    const own = dir || latest.is === "open" ? latest.attempt : undefined;
    if (!isAtStake && !(yield* isTaken(hosted, own))) return;
    const action = excused
      ? `submit its job again, to bring back ${excused[0] ?? "its files"} in ${cwd}`
      : `give up the earlier job or result in ${cwd}, and submit a new job there`;
    // A task kind's request may be in the header of a script that it has yet to write.
    const request = target.definition.run === undefined ? undefined : requestFor(target.job);
    return yield* new Withheld({ gate: "submit", action, request });
  });

/** The paths that a target reads on its host, which nothing may set aside or clean while it is at work. */
function readsOf({ target, host, cwd }: HostedTarget, { inputs, sent }: Order): string[] {
  const near = target.used.filter(({ host: name, record }) => name === target.on && record?.attempt);
  const paths = [
    ...[...target.after, ...near].flatMap(({ dir }) => dir ?? []),
    ...near.flatMap(({ record }) => Object.keys(record?.outputs ?? {}).filter(posix.isAbsolute)),
    ...Object.keys(inputs.contents).map((name) => posix.resolve(cwd, name)),
    ...(sent?.deliveries ?? []).flatMap(({ shipment, dir }) =>
      namesIn(shipment).map((name) => posix.resolve(dir, name)),
    ),
  ];
  return [...new Set(paths.map((path) => relativeTo(host.root, path)))];
}

const openAttempt = (
  hosted: HostedTarget,
  observed: HostedObservation,
  order: Order,
  id: string,
): Effect.Effect<AttemptState & { isAlone?: boolean }, Stop> =>
  Effect.gen(function* () {
    const { command, target, store, host, dir } = hosted;
    const { match, recipe, rerun } = order;
    // Where the survey vouched for the record, its attempts were not looked at.
    const latest =
      observed.record && observed.latest.is === "none" ? yield* store.latest(order.key.hash) : observed.latest;
    if (latest !== observed.latest && latest.attempt && latest.attempt.id !== observed.record?.attempt)
      return { is: "none" };
    const { attempt: earlier, verdict } = latest;
    const after = Object.fromEntries(target.after.map(({ label, attempt }) => [label, attempt]));
    const canResume = recipe?.call?.kind.resumable || target.job?.resume;
    const resumes = canResume && !rerun && verdict?.cutShort && canonical(earlier?.after) === canonical(after);
    const proposed: StoredAttempt = {
      ...{ format: 2, pipeline: store.names[0], target: target.label, key: order.key.hash, after },
      number: (earlier?.number ?? 0) + 1,
      id,
      began: yield* Clock.currentTimeMillis,
      dir: match?.dir ?? (dir && relativeTo(host.root, dir)),
      outputs: dir ? [] : target.outputs,
      reads: readsOf(hosted, order),
      marks: match ? {} : order.marks,
      file: posix.basename(command.pipeline.file),
      witnesses: witnessesKnown(store, observed),
      adopted: match,
      resumes: (resumes && earlier?.id) || null,
      retried: rerun ? undefined : verdict?.retried,
      earlier: yield* spansSinceSuccess(hosted, latest),
    };
    return yield* store.open(proposed, command.subject);
  });

/** How things were when an attempt's place was made ready. */
interface Prepared {
  readonly tools: Tools;
  /** The marks of the files that were sent. */
  readonly sent?: Marks | undefined;
}

/** Makes the place ready for an attempt's first script, once. */
const prepare = (
  open: OpenAttempt,
  observed: HostedObservation,
  order: Order,
  wasAlone: boolean,
): Effect.Effect<Prepared & Pick<OpenAttempt, "preparation">, Stop> =>
  Effect.gen(function* () {
    const { hosted, attempt } = open;
    const { target, store, root, host, dir, cwd } = hosted;
    const prepared = `${store.homeOf(attempt)}/prepared`;
    const stamp = { attempt: attempt.id, pipeline: attempt.pipeline };
    const noted = open.isNew ? null : yield* host.read(prepared);
    if (noted !== null) {
      if (dir && (yield* root.lostDir(dir, attempt.id))) yield* claimDir(hosted, dir, stamp, true);
      return parseStored<Prepared & { format: 2 }>(noted, 2) ?? { tools: yield* order.tools };
    }
    // A job that cannot be submitted leaves its place alone, since anything may be put there before it is.
    if (target.job && target.definition.run !== undefined && !hosted.command.gates.has("submit"))
      return { tools: yield* order.tools };
    if (dir) yield* Effect.zipRight(resumeIn(open, dir), claimDir(hosted, dir, stamp, false));
    const sent = order.sent && (yield* deliverAll(hosted, attempt, order.sent));
    const tools = yield* order.tools;
    const isOutside = (output: string) => !dir || !isWithin(under(cwd, unquote(output.replace(/^[?!]/, ""))), dir);
    const outside = target.outputs.filter(isOutside);
    const isKept = outside.length > 0 && (yield* keepsOutputs(open));
    if (isKept && !dir) hosted.note("resuming from the files that its last try left");
    // Claiming a directory and sending files may have taken hours, in which another attempt may have been opened.
    const isAlone = wasAlone && !dir && !order.sent;
    if (outside.length > 0 && !isKept)
      yield* clearOutputs(open, outside, order, [observed.record, observed.previous], isAlone);
    const preparation =
      `${claimingOutputs(hosted, attempt.key)} || exit\n` +
      sh`for dir in ${[cwd, ...parentsOf(cwd, target.outputs)]}; do [ -d "$dir" ] || mkdir -p "$dir" || exit; done
        printf %s ${JSON.stringify({ format: 2, tools, sent })} >${prepared} || exit\n`;
    const startsAtOnce = target.definition.run !== undefined && runsDetached(target) && !target.job;
    if (startsAtOnce && target.limits.locks.length === 0) return { tools, sent, preparation };
    yield* shell(host, preparation);
    return { tools, sent };
  });

export const beginHosted = (
  hosted: HostedTarget,
  observed: HostedObservation,
  order: Order,
): Effect.Effect<
  OpenAttempt & { readonly tools: Tools; readonly changedSent: Effect.Effect<string | undefined, Stop> },
  Stop | Restart
> =>
  Effect.gen(function* () {
    const { command, target, store, standing } = hosted;
    const { key, decision, match, recipe } = order;
    const found = observed.latest.is === "open" && observed.underWay ? observed.latest.attempt : undefined;
    const isAttaching = found && decision.do === "attach" && !(observed.underWay === "held" && match);
    hosted.at({ attached: Boolean(isAttaching) && observed.underWay !== "held" });
    if (!isAttaching && !match) yield* insistOnPlace(hosted, observed, order.rerun);
    if (isAttaching) yield* store.join(found, command.subject);
    else if (found) yield* abandon(hosted, found, decision.reason);
    const id = randomBytes(8).toString("hex");
    const opened = isAttaching ? observed.latest : yield* openAttempt(hosted, observed, order, id);
    if (opened.is !== "open") return yield* new Restart();
    const { attempt } = opened;
    // Another command may have opened it for another purpose.
    if (!attempt.adopted && (!recipe || redone(target, attempt.after))) return yield* new Restart();
    const dir = store.dirOf(attempt) ?? hosted.cwd;
    hosted.at({ dir, log: undefined });
    standing.set({ placement: { key, dir, attempt: attempt.id } });
    const { retried = 0 } = attempt;
    hosted.willResume = Boolean(target.job?.resume) && retried < target.limits.retries;
    const isNew = attempt.id === id;
    const open = { hosted, attempt, isNew, env: recipe?.env ?? {}, job: yield* target.jobAt(retried + 1) };
    if (attempt.adopted) return { ...open, tools: yield* order.tools, changedSent: Effect.succeed(undefined) };
    const preparing = prepare(open, observed, order, "isAlone" in opened && opened.isAlone === true);
    const {
      tools,
      sent = {},
      preparation,
    } = yield* Effect.catchTag(preparing, "Failed", (failure) => Effect.zipRight(failHosted(open, failure), failure));
    hosted.hasToSend = false;
    return {
      ...open,
      tools,
      preparation,
      changedSent: order.sent ? changedSince(hosted, order.sent, sent) : Effect.succeed(undefined),
    };
  });
