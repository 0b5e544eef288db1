// Starts an attempt's steps, and follows them to their ends.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { mayStart, type Request } from "../../build/command.ts";
import { Failed, type Stop, timedOut } from "../../model/errors.ts";
import { exportsOf, sh } from "../../model/shell.ts";
import { fileNameFor } from "../../services/fs.ts";
import { inheritedVariables } from "../../services/local-shell.ts";
import { passedOf, runsDetached, scriptOf } from "../../services/target.ts";
import type { Step, StepEnd } from "../../services/task.ts";
import { lockPath } from "../local/locks.ts";
import { inTime } from "../local/workspace.ts";
import { call, probe, type StepSettings, type StepState, stepProgram } from "./runtime.ts";
import { inputsToCheck, watchedDirs } from "./stray-inputs.ts";
import { type HostedTarget, type OpenAttempt, stillOurs, type WaitKind } from "./target.ts";

type Finished = Exclude<StepState, { is: "running" }>;

const stepDir = ({ hosted, attempt }: OpenAttempt, name: string): string => `${hosted.store.homeOf(attempt)}/${name}`;

/** `first` is bash to run in the script's own process before it. */
export function settingsOf(
  open: OpenAttempt,
  name: string,
  step: Step,
  first?: string,
): Omit<StepSettings, "step" | "who" | "cwd"> {
  const { hosted, attempt } = open;
  const { target, store, host, cwd } = hosted;
  const { locks, timeout } = target.limits;
  const threads = target.job?.threads;
  const counts = threads ? hosted.command.hosts.batchSystems.threadVariables.map((name) => [name, `${threads}`]) : [];
  const env = { ...Object.fromEntries(counts), ...open.env, ...step.env };
  return {
    script: scriptOf(target, host.root, cwd, { ...step, env }, first),
    env,
    log: store.stepLog(attempt, name),
    locks: [...locks, ...(step.lock === undefined ? [] : [{ name: `lock-${step.lock}`, places: 1 }])].map((lock) => ({
      ...lock,
      name: lockPath(store.state, lock.name),
    })),
    limit: timeout === undefined ? undefined : { seconds: timeout, reason: timedOut(timeout) },
    watched: watchedDirs(hosted),
    inputs: inputsToCheck(hosted, attempt),
  };
}

/** Bash for the settings of one of an attempt's steps. */
export const programFor = (
  open: OpenAttempt,
  name: string,
  settings: Omit<StepSettings, "step" | "who" | "cwd">,
): string =>
  stepProgram({
    ...settings,
    step: stepDir(open, name),
    who: open.hosted.target.label.replaceAll("\n", " "),
    cwd: open.hosted.cwd,
    attempt: open.hosted.store.stemOf(open.attempt),
  });

/** Bash for the names of the host's variables that a target's scripts get. With `setup`, those are the login's. */
export const variablesFor = ({ target, command }: HostedTarget): string =>
  [
    ...(target.setup ? [command.hosts.batchSystems.submitVariables] : inheritedVariables),
    ...Object.keys(passedOf(target)),
  ].join(" ");

/** Starts a detached step. `variables` is bash for the names of those that it gets from the host's session. */
export const startStep = (
  open: OpenAttempt,
  name: string,
  settings: Omit<StepSettings, "step" | "who" | "cwd">,
  variables: string,
): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { hosted } = open;
    if (hosted.dir) yield* stillOurs(open);
    hosted.at({ detached: true });
    yield* call(
      hosted.host,
      `${open.preparation ?? ""}${exportsOf(passedOf(hosted.target))}${sh`start ${stepDir(open, name)} ${programFor(open, name, settings)}`} ${variables}`,
    );
    hosted.root.stepTicks.hurry();
  });

/** Whether a step has ended is a cheap question. Whether it is still alive is asked only this often, in milliseconds. */
const probeInterval = 1000;

/** Waits for the end of the step with this name, or in this directory. */
export const awaitStep = (
  open: OpenAttempt,
  name: string,
  doing: string,
  awaited: WaitKind = "step",
  limit?: Pick<Request, "deadline">,
): Effect.Effect<Finished, Stop> =>
  Effect.gen(function* () {
    const { hosted } = open;
    const { host, root } = hosted;
    for (const step = name.startsWith("/") ? name : stepDir(open, name); ; ) {
      const state = yield* probe(host, step);
      if (state.is !== "running") return state;
      hosted.at({ detached: true });
      const { label } = hosted.target;
      if (root.lockQueue.isGoing(label) && (yield* host.stat(`${step}/script`))) root.lockQueue.hold(label);
      const reason = state.waitingFor ? `waiting for ${state.waitingFor}` : doing;
      const due = (yield* Clock.currentTimeMillis) + probeInterval;
      do yield* hosted.wait(awaited, reason, root.stepTicks.next, limit);
      while ((yield* Clock.currentTimeMillis) < due && !(yield* host.stat(`${step}/exit`)));
    }
  });

/** How a step that is no longer running ended, as its task sees it. */
export function endOf({ hosted, attempt }: OpenAttempt, name: string, state: Finished): Effect.Effect<StepEnd, Failed> {
  const log = hosted.store.stepLog(attempt, name);
  if (state.is !== "ended")
    return new Failed({
      reason: "its script stopped without a trace, as when a node goes down",
      log,
      cutShort: true,
      transient: true,
    });
  return state.stopped ? new Failed({ reason: state.stopped, log }) : Effect.succeed({ status: state.status, log });
}

/** Lets a more urgent target have a lock first. */
const giveWay = (hosted: HostedTarget): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { root, target } = hosted;
    const since = yield* Clock.currentTimeMillis;
    for (;;) {
      const other = root.lockQueue.ahead(target.label, since, yield* Clock.currentTimeMillis);
      if (!other) return;
      yield* hosted.wait("turn", `waiting for ${other} to have its turn`, root.stepTicks.next);
    }
  });

/** A step that the command has stopped waiting for keeps its slots until it ends. */
function leaveRunning(hosted: HostedTarget, step: string): Effect.Effect<unknown> {
  const ticket = hosted.passTurn();
  if (!ticket) return Effect.void;
  const { root, host } = hosted;
  const watching = Effect.gen(function* () {
    do yield* root.stepTicks.next;
    while (!root.slots.hasQueue || (yield* probe(host, step)).is === "running");
  });
  return Effect.forkIn(
    Effect.interruptible(Effect.ensuring(Effect.ignore(watching), Effect.sync(ticket.release))),
    hosted.commandScope,
  );
}

const runInForeground = (
  { hosted, attempt, env }: OpenAttempt,
  name: string,
  step: Step,
): Effect.Effect<StepEnd, Stop> =>
  Effect.gen(function* () {
    const { workspace, store, host, target, cwd } = hosted;
    const log = store.stepLog(attempt, name);
    yield* host.write(`${store.homeOf(attempt)}/shows`, step.shows ?? log);
    return {
      status: yield* inTime(target, workspace.runStep(target, cwd, { ...step, env: { ...env, ...step.env } }, log)),
      log,
    };
  });

/** Runs a step once per attempt, joining it if it was started before. */
export const runStep = (open: OpenAttempt, given: string, step: Step): Effect.Effect<StepEnd, Stop> =>
  Effect.gen(function* () {
    const { hosted, attempt } = open;
    const { target, root, host, store } = hosted;
    const name = fileNameFor(given);
    hosted.at({ log: step.shows ?? store.stepLog(attempt, name) });
    if (!runsDetached(target)) return yield* runInForeground(open, name, step);
    const [dir, settings] = [stepDir(open, name), settingsOf(open, name, step)];
    // A lock already bounds how many run at once, and waiting for it must not use up a slot.
    const takesSlots = !settings.locks?.length;
    if (!takesSlots && target.limits.locks.length === 0) hosted.endTurn();
    // A task kind may ask for one step twice.
    const isFirst = open.isNew && target.definition.run !== undefined;
    const isStarted = !isFirst && (yield* host.stat(`${dir}/owner`)) !== null;
    if (takesSlots) yield* hosted.takeSlots(isStarted);
    if (!isStarted) {
      if (!takesSlots) yield* giveWay(hosted);
      if (target.definition.run !== undefined) yield* mayStart(hosted.command);
      if (step.shows) yield* host.write(`${dir}/shows`, step.shows);
      yield* startStep(open, name, settings, variablesFor(hosted));
    }
    root.lockQueue.go(target.label);
    const following = awaitStep(open, name, `running on ${host.name}`);
    const state = yield* Effect.tapError(following, () => (takesSlots ? leaveRunning(hosted, dir) : Effect.void));
    root.lockQueue.leave(target.label);
    // Under `--fail-fast`, the slots are free only once the step is known not to have failed its target.
    if (!hosted.command.failFast) hosted.endTurn();
    hosted.at({ detached: false });
    return yield* endOf(open, name, state);
  });
