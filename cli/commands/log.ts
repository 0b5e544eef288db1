// The `log` command: prints or follows a target's log.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { commandLine, Hosts, Journal, Mistake, type Outcome, openHost } from "../../graph/index.ts";
import type { Invocation } from "../boot/invocation.ts";
import { foresee, perform } from "../boot/perform.ts";
import { logOf } from "../display/summary.ts";

const write = (bytes: Uint8Array) =>
  Effect.async<void>((resume) => void process.stdout.write(bytes, () => resume(Effect.void)));

const tailInterval = 500;

/** Prints each target's log: that of its present key if there is one, else the last that this computer saw. */
export async function logCommand(invocation: Invocation): Promise<number> {
  const { pipeline, targets, options, place } = invocation;
  const journal = new Journal(pipeline.state);
  const printed = new Map<string, number>();
  const print = (target: string, name: string | undefined, log: string) =>
    Effect.gen(function* () {
      const host = yield* openHost(yield* Hosts, pipeline, name);
      const where = logOf({ host: name, log });
      if (!(yield* host.stat(log))) return;
      if (!printed.has(where)) {
        process.stderr.write(`==> ${target}: ${where}\n`);
        printed.set(where, 0);
      }
      yield* Stream.runForEach(host.stream(log, printed.get(where)), (bytes) => {
        printed.set(where, (printed.get(where) ?? 0) + bytes.length);
        return write(bytes);
      });
    });
  const printAll = (goals: readonly Outcome[]) =>
    Effect.gen(function* () {
      for (const goal of goals) {
        const { host, log } = goal.log ? goal : (journal.get(goal.target) ?? goal);
        if (log) yield* print(goal.target, host, log);
      }
    });
  const following = Effect.gen(function* () {
    let { goals } = yield* foresee(invocation, targets);
    yield* printAll(goals);
    // Reading a file costs little. Asking whether a job has ended costs its scheduler, so that is done ever less often.
    for (let pause = tailInterval; options.follow && goals.some(({ detached }) => detached); ) {
      for (const due = Date.now() + pause; Date.now() < due; ) yield* Effect.delay(printAll(goals), tailInterval);
      ({ goals } = yield* foresee(invocation, targets));
      yield* printAll(goals);
      pause = goals.some(({ job }) => job) ? Math.min(30_000, 1.5 * pause) : tailInterval;
    }
    if (printed.size > 0) return 0;
    if (goals.length > 0 && goals.every(({ target, record }) => record ?? journal.get(target)?.key)) {
      process.stderr.write(`${targets.join(", ")} printed nothing.\n`);
      return 0;
    }
    const stuck = goals.find(({ unreachable, mistake }) => unreachable || mistake);
    if (stuck) {
      process.stderr.write(`${stuck.reason}\n`);
      return stuck.mistake ? 2 : 4;
    }
    const make = commandLine(["omega-pipeline", "make", ...targets, ...place]);
    return yield* new Mistake({ message: `${targets.join(", ")} has no log yet. \`${make}\` runs it.` });
  });
  return (await perform(invocation, following))?.value ?? 130;
}
