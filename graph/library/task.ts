// Offers a task's context to an async function, as promises.

import { posix } from "node:path";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Runtime from "effect/Runtime";
import type { Stop } from "../model/errors.ts";
import { scriptFailure } from "../model/script.ts";
import { sh } from "../model/shell.ts";
import type { JobEnd, StepEnd, TaskContext, Wanted } from "../services/task.ts";

export interface StepOptions {
  /** How data reaches the script. */
  readonly env?: Readonly<Record<string, string | number | boolean>>;
  /** If the target has `job`, this step is that job. At most one step may say so. */
  readonly inJob?: boolean;
  /** With false, a status other than 0 is returned, and does not fail the target. */
  readonly check?: boolean;
}

/**
 * What `run` can do. Paths are on the target's host, relative to `dir`. When a call cannot be answered, because a step
 * failed or the command has stopped waiting, the target ends there and `run` goes no further.
 */
export interface Task {
  /** The instance's label, such as `mean:2024`. */
  readonly target: string;
  /** The target's `dir`, else its host's root, else the pipeline's directory. Absolute. */
  readonly dir: string;
  /** How each target under `wants` ended. */
  readonly wants: readonly Wanted[];
  /** Tells the user something. */
  note(text: string): void;
  /** Call just before the action behind the kind's gate, saying what it is. It throws unless the flag was given. */
  permit(action: string): void;
  /** A small file as UTF-8. It is an error if there is no such file. */
  read(path: string): Promise<string>;
  exists(path: string): Promise<boolean>;
  /** Replaces a file atomically, creating its directory. */
  write(path: string, text: string): Promise<void>;
  /** Runs bash in `dir`, once for each attempt and name. A later command joins it, and does not start it again. */
  step(name: string, script: string, options?: StepOptions): Promise<StepEnd>;
  /** Submits a batch script once, behind `--submit`, and waits for its end. Judge it by the files that it leaves. */
  job(script: string): Promise<JobEnd>;
}

function insist(holds: unknown, message: string): asserts holds {
  if (!holds) throw new Error(message);
}

/** Runs an async function as an Effect. What it throws is a defect, for the caller to explain. */
export const runAsync = <A>(context: TaskContext, body: (task: Task) => A | Promise<A>): Effect.Effect<A, Stop> =>
  Effect.scoped(
    Effect.gen(function* () {
      const runtime = yield* Effect.runtime();
      const scope = yield* Effect.scope;
      const ending = yield* Deferred.make<A, Stop>();
      const end = (exit: Exit.Exit<A, Stop>) => Deferred.unsafeDone(ending, exit);
      const { host, dir, target, wants } = context;
      const steps = new Set<string>();
      let unanswered = 0;
      let hasJob = false;

      // The promise never rejects, so no `catch` of the user's can turn "not known yet" into a result.
      const ask = <B>(effect: Effect.Effect<B, Stop>): Promise<B> =>
        new Promise((resolve) => {
          unanswered++;
          const answer = (exit: Exit.Exit<B, Stop>) => {
            if (Exit.isFailure(exit)) return end(Exit.failCause(exit.cause));
            unanswered--;
            resolve(exit.value);
          };
          const unlessEnded = Effect.flatMap(Deferred.isDone(ending), (isOver) => (isOver ? Effect.interrupt : effect));
          Runtime.runFork(runtime)(unlessEnded, { scope }).addObserver(answer);
        });
      const claimJob = () => {
        insist(!hasJob, "a target has at most one job. Give the second a target of its own");
        hasJob = true;
      };
      const checked = (ended: StepEnd) =>
        ended.status === 0
          ? Effect.succeed(ended)
          : Effect.flatMap(host.exec(sh`tail -c 8192 ${ended.log}`), ({ stdout }) =>
              scriptFailure(ended.status, ended.log, stdout),
            );

      const task: Task = {
        ...{ target, dir, wants },
        note: (text) => context.note(String(text)),
        permit(action) {
          const permitted = Effect.runSyncExit(context.permit(String(action)));
          if (Exit.isSuccess(permitted)) return;
          end(Exit.failCause(permitted.cause));
          throw new Error(`withheld: ${action}`);
        },
        async read(path) {
          const text = await ask(host.read(posix.resolve(dir, path)));
          insist(text !== null, `there is no file ${posix.resolve(dir, path)}`);
          return text;
        },
        exists: (path) => ask(Effect.map(host.stat(posix.resolve(dir, path)), Boolean)),
        write(path, text) {
          insist(typeof text === "string", "write takes a path and a text");
          return ask(host.write(posix.resolve(dir, path), text));
        },
        step(name, script, { env = {}, inJob, check = true } = {}) {
          insist(typeof name === "string" && typeof script === "string", "step takes a name and a script");
          insist(!steps.has(name), `two steps are called ${name}. Give each a name of its own`);
          steps.add(name);
          if (inJob) claimJob();
          const variables = Object.entries(env).map(([variable, value]) => {
            insist(/^[A-Za-z_]\w*$/.test(variable), `${variable} cannot name a variable. Use letters, digits and _`);
            insist(/string|number|boolean/.test(typeof value), `env.${variable} must be a text, a number or a boolean`);
            return [variable, String(value)];
          });
          // The prefix keeps the name apart from those of the engine's own steps.
          const running = context.step(`step-${name}`, { script, inJob, env: Object.fromEntries(variables) });
          return ask(check ? Effect.flatMap(running, checked) : running);
        },
        job(script) {
          insist(typeof script === "string", "job takes the path of a batch script");
          claimJob();
          return ask(Effect.map(context.job({ script }), ({ id, killed }) => ({ id, killed })));
        },
      };
      const finish = async () => {
        const value = await body(task);
        insist(
          unanswered === 0,
          "run returned before all of its work had ended. Put await before each call of the task",
        );
        return value;
      };
      finish().then(
        (value) => end(Exit.succeed(value)),
        (error) => end(Exit.die(error)),
      );
      return yield* Deferred.await(ending);
    }),
  );
