import * as Effect from "effect/Effect";
import { fileNameFor } from "../disk.ts";
import { Failed, type Stop } from "../errors.ts";
import { together } from "../host.ts";
import { exclusively, runForeground, timedOut, within } from "../local/foreground.ts";
import { lockPath } from "../local/locks.ts";
import { inheritedVariables } from "../local/shell.ts";
import { exportsOf, sh } from "../shell.ts";
import type { Step, StepEnd } from "../task.ts";
import { passedOf, scriptOf } from "../work.ts";
import { call, probe, type StepSettings, type StepState, writeStep } from "./runtime.ts";
import { type Awaited, type Session, stillOurs } from "./session.ts";

export const stepDir = ({ ledger, attempt }: Session, name: string): string =>
  `${ledger.dirOf(attempt)}/${fileNameFor(name)}`;

export function settingsOf(session: Session, name: string, step: Step): StepSettings {
  const { work, ledger, means, conduct, cwd } = session;
  const env = { ...means.env, ...step.env };
  const locks = [...conduct.locks, ...(step.lock === undefined ? [] : [`lock-${step.lock}`])];
  return {
    step: stepDir(session, name),
    who: work.label.replaceAll("\n", " "),
    script: scriptOf(work, ledger.host.root, cwd, step.script, env),
    cwd,
    env,
    locks: locks.map((lock) => lockPath(ledger.state, lock)),
    limit: conduct.timeout === undefined ? undefined : { seconds: conduct.timeout, reason: timedOut(conduct.timeout) },
  };
}

/** Writes and starts a detached step. `variables` is bash for the names of those that it gets from the host's session. */
export const startStep = (session: Session, settings: StepSettings, variables: string): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { work, ledger, watch } = session;
    yield* Effect.all([stillOurs(session), writeStep(ledger.host, settings)], together);
    watch.sawLive = true;
    work.node.facts.detached = true;
    yield* call(ledger.host, `${exportsOf(passedOf(work))}${sh`start ${settings.step}`} ${variables}`);
    ledger.stepTicks.hurry();
  });

/** Whether a step has ended is a cheap question. Whether it is still alive is asked only this often, in milliseconds. */
const probeInterval = 1000;

export const awaitStep = (
  { work, ledger, watch }: Session,
  step: string,
  doing: string,
  awaited: Awaited = "step",
): Effect.Effect<Exclude<StepState, { is: "running" }>, Stop> =>
  Effect.gen(function* () {
    for (;;) {
      const state = yield* probe(ledger.host, step);
      if (state.is !== "running") return state;
      watch.sawLive = true;
      work.node.facts.detached = true;
      const reason = state.waitingFor ? `waiting for ${state.waitingFor}` : doing;
      const due = Date.now() + probeInterval;
      do yield* watch.wait(awaited, reason, ledger.stepTicks.next);
      while (Date.now() < due && !(yield* ledger.host.stat(`${step}/exit`)));
    }
  });

/** How a step that is no longer running ended, as its task sees it. */
export function endOf(state: Exclude<StepState, { is: "running" }>, step: string): Effect.Effect<StepEnd, Failed> {
  const log = `${step}/log`;
  if (state.is !== "ended") {
    return Effect.fail(
      new Failed({ reason: "its script stopped without a trace, as when a node goes down", log, cutShort: true }),
    );
  }
  return state.stopped
    ? Effect.fail(new Failed({ reason: state.stopped, log }))
    : Effect.succeed({ status: state.status, log });
}

const takeSlot = ({ run, ledger, watch, conduct }: Session, step: string): Effect.Effect<void, Stop> =>
  ledger.starting.with(
    Effect.gen(function* () {
      const isFull = () =>
        ledger.running.size > 0 &&
        [...ledger.running.values()].reduce((sum, cores) => sum + cores, conduct.cores) > run.jobs;
      for (let checked = Date.now(); isFull(); ) {
        yield* watch.wait("turn", `waiting for one of the ${run.jobs} slots that -j gives`, ledger.stepTicks.next);
        if (Date.now() - checked < probeInterval) continue;
        // Under --detach nobody else looks at them.
        checked = Date.now();
        for (const other of [...ledger.running.keys()]) {
          if ((yield* probe(ledger.host, other)).is !== "running") ledger.running.delete(other);
        }
      }
      ledger.running.set(step, conduct.cores);
    }),
  );

const giveWay = ({ work, ledger, watch }: Session): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const since = performance.now();
    for (
      let other = ledger.contenders.ahead(work.node, since);
      other;
      other = ledger.contenders.ahead(work.node, since)
    ) {
      yield* watch.wait("turn", `waiting for ${other} to have its turn`, ledger.stepTicks.next);
    }
  });

export const runStep = (session: Session, name: string, step: Step): Effect.Effect<StepEnd, Stop> =>
  Effect.gen(function* () {
    const { run, work, ledger, means, conduct, cwd } = session;
    const settings = settingsOf(session, name, step);
    const log = `${settings.step}/log`;
    work.node.facts.log = step.shows ?? log;
    if (work.on === undefined && !work.job) {
      yield* ledger.show(session.attempt, step.shows ?? log);
      const command = { script: step.script, dir: cwd, env: { ...means.env, ...step.env }, log };
      const running = within(work, conduct.timeout, runForeground(run, work, command));
      const status = yield* step.lock ? exclusively(run, work, [`lock-${step.lock}`], () => running, 0) : running;
      return { status, log };
    }
    const follow = awaitStep(session, settings.step, `running on ${ledger.host.name}`);
    const variables = [...inheritedVariables, ...Object.keys(passedOf(work))].join(" ");
    const start = startStep(session, settings, variables);
    // A lock already bounds how many run at once, and waiting for it must not use up a slot.
    const counts = settings.locks.length === 0;
    if (!(yield* ledger.host.stat(`${settings.step}/owner`))) {
      yield* counts ? takeSlot(session, settings.step) : giveWay(session);
      if (step.shows) yield* ledger.host.write(`${settings.step}/shows`, step.shows);
      yield* start;
    } else if (counts) ledger.running.set(settings.step, conduct.cores);
    ledger.contenders.go(work.node);
    const state = yield* follow;
    ledger.contenders.leave(work.node);
    ledger.running.delete(settings.step);
    work.node.facts.detached = false;
    return yield* endOf(state, settings.step);
  });
