import * as Effect from "effect/Effect";
import * as Runtime from "effect/Runtime";
import { Containers } from "./container.ts";
import { Engine } from "./engine.ts";
import { attempting, Mistake } from "./errors.ts";
import { expandStatic } from "./expand.ts";
import { Hosts } from "./host.ts";
import { located } from "./language/load.ts";
import { many, type Pipeline, splitSelector } from "./language/pipeline.ts";
import { Journal } from "./local/journal.ts";
import { Locks } from "./local/locks.ts";
import { Witness } from "./local/seen.ts";
import { LocalShell } from "./local/shell.ts";
import { ContentStore } from "./local/store.ts";
import { Workspace } from "./local/workspace.ts";
import { Owners } from "./owners.ts";
import type { Request, Run } from "./run.ts";
import { Shape } from "./shape.ts";
import { Slots } from "./slots.ts";
import { Stores } from "./store.ts";
import { suggest } from "./suggest.ts";
import type { AnyTaskKind, TaskKinds } from "./task.ts";

function checkSelectors(pipeline: Pipeline, { goals, rerun }: Request): void {
  for (const [name] of [...goals, ...rerun].map(splitSelector)) {
    if (Object.hasOwn(pipeline.targets, name)) continue;
    const cure = name.includes("=")
      ? `Give a parameter as --${name.replace("=", " ")}.`
      : suggest(name, Object.keys(pipeline.targets));
    throw new Mistake({ message: `${name} is not a target of ${pipeline.file}. ${cure}` });
  }
}

/** Builds the goals, telling `emit` how each target ends. It fails only if it could not begin. */
export const make = <Services>(
  pipeline: Pipeline,
  kinds: TaskKinds<Services>,
  asked: Request,
): Effect.Effect<void, Mistake, Services | Hosts | LocalShell | Containers | Stores> =>
  Effect.gen(function* () {
    const shape = new Shape(pipeline, asked.goals);
    const beside = asked.rerun.filter((selector) => !shape.targets.has(splitSelector(selector)[0]));
    const request = { ...asked, goals: [...asked.goals, ...beside] };
    // Fibers forked from this runtime carry every service, which is what lets kinds be stored without their needs.
    const runtime = yield* Effect.runtime<Services>();
    const workspace = request.workspace ?? new Workspace(pipeline.dir, pipeline.state);
    const recalled = new Set(Object.values(pipeline.targets).flatMap((target) => many(target.recalls)));
    const witness = new Witness(
      pipeline.state,
      request.subject,
      (label) => recalled.size > 0 && recalled.has(splitSelector(label)[0]),
    );
    const run: Run = {
      ...request,
      witness,
      emit(event) {
        if (!request.dryRun) witness.observe(event);
        request.emit(event);
      },
      pipeline,
      workspace,
      store: new ContentStore(pipeline.state, workspace),
      journal: new Journal(`${pipeline.state}/journal`),
      locks: new Locks(pipeline.state),
      owners: new Owners(),
      shape: beside.length === 0 ? shape : new Shape(pipeline, request.goals),
      slots: new Slots(request.jobs),
      hosts: yield* Hosts,
      shell: yield* LocalShell,
      containers: yield* Containers,
      ledgers: new Map(),
      kind: (name) => Effect.promise(() => kinds[name]?.() as Promise<AnyTaskKind>),
    };
    const families = yield* attempting(() => {
      checkSelectors(pipeline, request);
      return expandStatic(run);
    });
    if (request.stores.length > 0) {
      const stores = yield* Effect.forEach(request.stores, (yield* Stores).open);
      run.shared = new (yield* Effect.promise(() => import("./local/shared-cache.ts"))).SharedCache(run, stores);
    }
    const save = () => {
      run.locks.close();
      run.journal.save();
      witness.save();
      if (!run.dryRun) workspace.hashes.save();
    };
    const engine = new Engine(run, families, Runtime.runFork(runtime));
    yield* Effect.ensuring(engine.build, Effect.ignore(attempting(save)));
  }).pipe(
    Effect.catchAll((error) => {
      const mistake = error._tag === "Mistake" ? error : new Mistake({ message: error.reason });
      return Effect.flatMap(
        Effect.promise(() => located(pipeline, mistake)),
        Effect.fail,
      );
    }),
  );
