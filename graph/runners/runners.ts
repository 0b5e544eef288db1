// Gives each target the runner for its place, and `make` its real runners.

import * as Effect from "effect/Effect";
import type { Command, Request } from "../build/command.ts";
import { makeOn } from "../build/make.ts";
import { attempting, type Mistake } from "../model/errors.ts";
import type { Pipeline } from "../model/pipeline.ts";
import type { Containers } from "../services/container.ts";
import type { Hosts } from "../services/host.ts";
import { LocalShell } from "../services/local-shell.ts";
import type { Runners } from "../services/runner.ts";
import { Stores } from "../services/store.ts";
import { isPlain } from "../services/target.ts";
import type { TaskKinds } from "../services/task.ts";
import { retireLocal } from "./local/clear.ts";
import { LocalRunner } from "./local/runner.ts";
import { Workspace } from "./local/workspace.ts";

const runnersFor = (command: Command) =>
  Effect.gen(function* () {
    const workspace = new Workspace(command, yield* LocalShell);
    yield* Effect.addFinalizer(() => Effect.ignore(attempting(() => workspace.close())));
    const stores = yield* Effect.forEach(command.stores, (yield* Stores).open);
    const shared =
      stores.length > 0
        ? new (yield* Effect.promise(() => import("./local/shared-cache.ts"))).SharedCache(workspace, stores)
        : undefined;
    // A pipeline of plain scripts does not pay for loading the hosted runner.
    const scope = yield* Effect.scope;
    const hosted = yield* Effect.cached(
      Effect.promise(async () => new (await import("./hosted/runner.ts")).HostedRunners(workspace, scope)),
    );
    const runners: Runners = {
      shared,
      filesHere: workspace.filesOn(),
      open: (target, standing) =>
        isPlain(target)
          ? Effect.succeed(new LocalRunner(workspace, target))
          : Effect.flatMap(hosted, (each) => each.open(target, standing)),
      retire: (orphans) =>
        orphans.isPlain ? retireLocal(workspace, orphans) : Effect.flatMap(hosted, (each) => each.retire(orphans)),
    };
    return runners;
  });

/** Builds the goals, telling the request's `emit` how each target ends. It fails only if it could not begin. */
export const make = <Services>(
  pipeline: Pipeline,
  kinds: TaskKinds<Services>,
  request: Request,
): Effect.Effect<void, Mistake, Services | Hosts | LocalShell | Containers | Stores> =>
  makeOn(runnersFor, pipeline, kinds, request);
