import { closeSync, fstatSync, mkdirSync, openSync, readSync, statSync } from "node:fs";
import { dirname } from "node:path";
import * as Effect from "effect/Effect";
import { ifThere } from "../disk.ts";
import { attempting, Failed, type Stop, Waiting } from "../errors.ts";
import { formatDuration } from "../language/duration.ts";
import { memo } from "../memo.ts";
import { isOverdue, pause, type Run } from "../run.ts";
import { logWindow } from "../script.ts";
import { Slots } from "../slots.ts";
import { passedOf, scriptOf, type Work } from "../work.ts";
import type { ShellCommand } from "./shell.ts";

/** The end of a log on this computer. */
export const tailOf = (log: string): string =>
  ifThere(() => {
    if (statSync(log).size === 0) return "";
    const file = openSync(log, "r");
    try {
      const { size } = fstatSync(file);
      const bytes = Buffer.allocUnsafe(Math.min(size, logWindow));
      return bytes.toString("utf8", 0, readSync(file, bytes, 0, bytes.length, size - bytes.length));
    } finally {
      closeSync(file);
    }
  }) ?? "";

const madeDirs = new Set<string>();

/** Runs a script that ends with this command. */
export const runForeground = (run: Run, work: Work, command: ShellCommand): Effect.Effect<number, Stop> =>
  Effect.suspend(() => {
    const dir = dirname(command.log);
    if (!madeDirs.has(dir)) mkdirSync(dir, { recursive: true });
    madeDirs.add(dir);
    const running = run.shell.run({
      ...command,
      script: scriptOf(work, run.pipeline.dir, command.dir, command.script, command.env),
      env: { ...passedOf(work), ...command.env },
    });
    return Effect.ensuring(
      running,
      Effect.sync(() => run.workspace.forgetListings()),
    );
  });

export const within = <A, E>(
  work: Work,
  seconds: number | undefined,
  body: Effect.Effect<A, E>,
): Effect.Effect<A, E | Failed> =>
  seconds === undefined
    ? body
    : Effect.timeoutFail(body, {
        duration: seconds * 1000,
        onTimeout: () => new Failed({ reason: timedOut(seconds), log: work.node.facts.log }),
      });

export const timedOut = (seconds: number): string => `it ran past its timeout of ${formatDuration(seconds)}`;

const inProcess = new WeakMap<Run, Map<string, Slots>>();

/** Runs `body` with these locks, and with that many of the `-j` slots. Waiting for another process takes no slot. */
export function exclusively<A, E>(
  run: Run,
  work: Work,
  locks: readonly string[],
  body: (giveBack: () => void) => Effect.Effect<A, E>,
  cores: number,
): Effect.Effect<A, E | Stop> {
  const { label } = work;
  let told: string | undefined;
  const once = (giveBack: () => void) =>
    Effect.acquireUseRelease(
      attempting(() => run.locks.tryTake(locks)),
      (holder): Effect.Effect<{ done: A } | { holder: string }, E | Stop> => {
        if (holder !== null) return Effect.succeed({ holder });
        if (isOverdue(run) && work.node.instance.definition.run !== undefined) {
          return Effect.fail(new Waiting({ reason: "the time given by --wait ran out before it could start" }));
        }
        return Effect.map(body(giveBack), (done) => ({ done }));
      },
      (holder) => Effect.sync(() => holder === null && run.locks.release(locks)),
    );
  const keepTrying: Effect.Effect<A, E | Stop> = Effect.flatMap(
    cores > 0 ? run.slots.lend(once, cores) : once(() => {}),
    (result) => {
      if ("done" in result) return Effect.succeed(result.done);
      const text = `waiting for ${result.holder}`;
      if (text !== told) run.emit({ type: "status", target: label, text });
      told = text;
      run.workspace.forgetListings();
      return Effect.zipRight(pause(run, Effect.sleep(50), text), keepTrying);
    },
  );
  // Targets of this command queue for a shared lock in memory, so that they need not poll for it.
  const queues = inProcess.get(run) ?? new Map<string, Slots>();
  inProcess.set(run, queues);
  const shared = locks.filter((lock) => lock.startsWith("lock-")).toSorted();
  return shared.reduceRight((inner, lock) => memo(queues, lock, () => new Slots(1)).with(inner), keepTrying);
}
