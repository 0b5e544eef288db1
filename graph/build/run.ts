// The step `run`: a target's script or its task kind, and what a task kind is given to work with.

import * as Effect from "effect/Effect";
import { attempting, Failed, type Stop } from "../model/errors.ts";
import type { Json } from "../model/json.ts";
import { parseValue } from "../model/value.ts";
import type { Attempt } from "../services/runner.ts";
import { type Call, type Recipe, secretsOf } from "../services/target.ts";
import type { AnyTaskKind, Result, Surroundings, TaskContext } from "../services/task.ts";
import { runWithArrays } from "./arrays.ts";
import { permit } from "./command.ts";
import type { KeyedTarget, PlacedTarget } from "./key.ts";
import { nothingToAskFor } from "./may-need.ts";

export const surroundingsOf = (
  { build, target, runner }: PlacedTarget,
  dir = runner.cwd,
): Effect.Effect<Surroundings> =>
  Effect.map(runner.host, (host) => {
    const { emit, stores, goals, pipeline, states } = build.command;
    const { label } = target;
    return {
      target: label,
      host,
      dir,
      state: pipeline.state,
      image: target.container?.digest,
      stores,
      goals,
      hosts: pipeline.hosts ?? {},
      note: (text) => emit({ type: "note", target: label, text }),
      suggest: (targets, gate) => emit({ type: "suggestion", targets, gate }),
      lastSeen: (which) => (which ? states.lastSeenByDefault() : states.lastSeen()),
      print: (text) => emit({ type: "print", target: label, text }),
    };
  });

/** A context that can look, but start nothing. */
export const contextFor = (placed: PlacedTarget, { kind }: Call): Effect.Effect<TaskContext> =>
  Effect.map(surroundingsOf(placed), (surroundings) => ({
    ...surroundings,
    wants: [],
    recalled: [],
    mayNeed: nothingToAskFor,
    resumed: false,
    spoiled: [],
    permit: (action) =>
      kind.gate ? permit(placed.build.command, kind.gate, () => action) : Effect.die(`${kind.name} has no gate`),
    step: () =>
      Effect.fail(
        new Failed({
          reason: `${kind.name} runs scripts, so it cannot be used under adopt. Name a kind that only looks for files, such as files.find`,
        }),
      ),
    job: () => Effect.fail(new Failed({ reason: `${kind.name} submits a job. Add job: true to the target` })),
    patiently: (look) => look,
    progress: () => {},
  }));

/** A task kind's result, once its value has been checked against the kind's Schema. */
export const checked = (
  kind: AnyTaskKind,
  running: Effect.Effect<Result<Json>, Stop>,
): Effect.Effect<Result<Json>, Stop> =>
  Effect.tap(running, ({ value, skipped }) =>
    skipped ? Effect.void : Effect.promise(async () => (await import("../language/decode.ts")).checkValue(kind, value)),
  );

export const run = (
  keyed: KeyedTarget,
  attempt: Attempt,
  recipe: Recipe | undefined,
): Effect.Effect<Result<Json>, Stop> =>
  Effect.suspend(() => {
    const { run: script } = keyed.target.definition;
    if (attempt.adopted) return collect(keyed, attempt, attempt.adopted);
    if (script !== undefined) return Effect.map(runWithArrays(keyed, attempt, script, recipe), (value) => ({ value }));
    if (!recipe?.call) return Effect.succeed({ value: null });
    const { call, wants, recalled, mayNeed = nothingToAskFor } = recipe;
    const { step, job, patiently, progress, resumed } = attempt;
    return Effect.flatMap(contextFor(keyed, call), (context) => {
      const given = {
        ...context,
        wants,
        recalled,
        mayNeed,
        resumed,
        step,
        patiently,
        progress,
        job: job ?? context.job,
      };
      const running = checked(call.kind, call.kind.run(call.args, given));
      if (!call.kind.sources) return running;
      // A user's kind is held to the same limits as a script's `$VALUE`.
      return Effect.tap(running, ({ value = null }) =>
        attempting(() => parseValue(JSON.stringify(value), secretsOf(keyed.target), undefined)),
      );
    });
  });

/** Reads the result in an adopted directory. */
const collect = (
  keyed: KeyedTarget,
  attempt: Attempt,
  adopted: NonNullable<Attempt["adopted"]>,
): Effect.Effect<Result<Json>, Stop> =>
  Effect.gen(function* () {
    const { uses } = keyed.target.definition;
    const kind = uses === undefined ? undefined : yield* keyed.build.command.kind(uses);
    const surroundings = yield* surroundingsOf(keyed, attempt.dir);
    return yield* adopted.whenFinished(
      kind?.collect ? checked(kind, kind.collect(surroundings)) : Effect.succeed({ value: null }),
    );
  });
