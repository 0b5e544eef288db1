// Sets up one command, builds its goals, and saves what it has learned.

import * as Effect from "effect/Effect";
import * as Runtime from "effect/Runtime";
import { RuntimeMetrics } from "effect/RuntimeFlags";
import type { Scope as EffectScope } from "effect/Scope";
import { Journal } from "../history/journal.ts";
import { StateRecorder, statesName } from "../history/last-states.ts";
import { located } from "../language/load.ts";
import { attempting, Mistake, messageOf } from "../model/errors.ts";
import { canonical, sha256 } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import type { Event, Outcome } from "../model/outcome.ts";
import { many, type Pipeline, splitSelector, variablesRead, wholeText } from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";
import { expandStatic } from "../plan/expand.ts";
import { Owners } from "../plan/owners.ts";
import { TargetGraph } from "../plan/target-graph.ts";
import { Containers } from "../services/container.ts";
import { hashCacheIn } from "../services/hash-cache.ts";
import { Hosts } from "../services/host.ts";
import type { Runners } from "../services/runner.ts";
import { Signal } from "../services/signal.ts";
import type { AnyTaskKind, TaskKinds } from "../services/task.ts";
import type { Command, Request } from "./command.ts";
import { BuildScheduler } from "./scheduler.ts";

function checkSelectors(pipeline: Pipeline, { goals, rerun }: Request): void {
  for (const [name] of [...goals, ...rerun].map(splitSelector)) {
    if (Object.hasOwn(pipeline.targets, name)) continue;
    const cure = name.includes("=")
      ? `Give a parameter as --${name.replace("=", " ")}.`
      : suggest(name, Object.keys(pipeline.targets));
    throw new Mistake({ message: `${name} is not a target of ${pipeline.file}. ${cure}` });
  }
}

/** A dry run with the same parameters, and none of the options that act. */
function dryRunOf({ params, env, subject, jobs, stores, globs }: Request): Omit<Request, "goals" | "emit"> {
  return { params, env, subject, jobs, stores, globs, gates: new Set(), rerun: [], dryRun: true };
}

/** Builds the goals on the given runners, telling `emit` how each target ends. It fails only if it could not begin. */
export const makeOn = <Services, RunnerServices>(
  runnersFor: (command: Command) => Effect.Effect<Runners, Mistake, RunnerServices>,
  pipeline: Pipeline,
  kinds: TaskKinds<Services>,
  request: Request,
): Effect.Effect<void, Mistake, Services | Exclude<RunnerServices, EffectScope> | Hosts | Containers> =>
  Effect.gen(function* () {
    const graph = new TargetGraph(pipeline, request.goals);
    const beside = request.rerun.filter((selector) => !graph.targets.has(splitSelector(selector)[0]));
    const goals = [...request.goals, ...beside];
    const recalled = new Set(Object.values(pipeline.targets).flatMap((target) => many(target.recalls)));
    const isRecalled = (label: string) => recalled.size > 0 && recalled.has(splitSelector(label)[0]);
    const clock = yield* Effect.clock;
    const wants = Object.values(pipeline.targets).flatMap((target) => (target.uses ? many(target.wants) : []));
    const wanted = new Set(wants.map((selector) => splitSelector(selector)[0]));
    const isWanted = (label: string) => wanted.size > 0 && wanted.has(splitSelector(label)[0]);
    const now = () => clock.unsafeCurrentTimeMillis();
    const states = new StateRecorder(
      pipeline.state,
      statesName(pipeline, request.params, request.subject),
      isRecalled,
      now,
      isWanted,
    );
    const userKinds = new Map<string, Promise<AnyTaskKind>>();
    const command: Command = {
      ...request,
      goals,
      emit(event) {
        if (!request.dryRun) states.observe(event);
        request.emit(event);
      },
      pipeline,
      states,
      firstFailure: new Signal<Outcome | undefined>(undefined),
      graph: beside.length === 0 ? graph : new TargetGraph(pipeline, goals),
      owners: new Owners(),
      listings: new Map(),
      hashes: request.lastBuild?.hashes ?? hashCacheIn(pipeline.state),
      journal: new Journal(pipeline.state),
      paramsDigest: sha256(canonical([request.params, variablesRead(pipeline.variables)])).slice(0, 12),
      hosts: yield* Hosts,
      containers: yield* Containers,
      kind: (name) => {
        const sources = pipeline.userKinds?.[name];
        if (!sources) return Effect.promise(() => kinds[name]?.() as Promise<AnyTaskKind>);
        const load = async () =>
          (await import("../library/load.ts")).loadUserKind(pipeline.dir, sources, pipeline.kindPackages?.[name]);
        return Effect.tryPromise({
          try: () => memo(userKinds, name, load),
          catch: (error) => new Mistake({ message: messageOf(error) }),
        });
      },
    };
    const families = yield* attempting(() => {
      checkSelectors(pipeline, request);
      return expandStatic(command, request.lastBuild?.isRepeated(wholeText(pipeline)));
    });
    const save = () => {
      command.journal.close();
      states.save();
      if (!request.dryRun) command.hashes.save();
    };
    // Fibers forked from this runtime carry every service, which is what lets kinds be stored without their needs.
    const runtime = Runtime.disableRuntimeFlag(yield* Effect.runtime<Services>(), RuntimeMetrics);
    const services = yield* Effect.context<Services | Exclude<RunnerServices, EffectScope> | Hosts | Containers>();
    const foresee = (labels: readonly string[], known: Request["known"]) =>
      Effect.suspend(() => {
        const outcomes = new Map<string, Outcome>();
        const emit = (event: Event) => event.type === "ended" && outcomes.set(event.outcome.target, event.outcome);
        const looking = makeOn(runnersFor, pipeline, kinds, { ...dryRunOf(request), goals: labels, known, emit });
        return Effect.as(Effect.provide(looking, services), outcomes);
      });
    const scheduler = new BuildScheduler(command, yield* runnersFor(command), families, runtime, foresee);
    yield* Effect.ensuring(scheduler.build, Effect.ignore(attempting(save)));
  }).pipe(
    Effect.scoped,
    Effect.catchAll((error) => {
      const mistake = error._tag === "Mistake" ? error : new Mistake({ message: error.reason });
      return Effect.flatMap(
        Effect.promise(() => located(pipeline, mistake)),
        Effect.fail,
      );
    }),
  ) as never;
