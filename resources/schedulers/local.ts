// The local queue.

import * as Effect from "effect/Effect";
import {
  type HostError,
  type JobEnding,
  type JobState,
  probe,
  requestStop,
  runtime,
  type Scheduler,
  type StepState,
  sh,
  shell,
  stateDirName,
  together,
} from "../../graph/index.ts";
import type { Transport } from "../hosts/transport.ts";
import { idReused } from "./batch.ts";
import submitProgram from "./local-submit.sh";

function stateOf(step: StepState): JobState {
  if (step.is === "running")
    return step.waitingFor ? { phase: "queued", reason: `behind ${step.waitingFor}` } : { phase: "running" };
  if (step.is !== "ended") return { phase: "ended", killed: step.is === "lost" ? "its process is gone" : undefined };
  return {
    phase: "ended",
    ...(step.stopped.startsWith("it ran out of its") && { isInterrupted: true, ranOut: true }),
    killed: step.stopped || ([137, 143].includes(step.status) ? `killed by signal ${step.status - 128}` : undefined),
  };
}

/** When a job ran, as its step's files date it. The queue has one node. */
const runOf = (host: Transport, step: string): Effect.Effect<Pick<JobEnding, "ran">, HostError> =>
  Effect.map(
    Effect.forEach(["script", "exit"], (file) => host.stat(`${step}/${file}`), together),
    ([script, exit]) =>
      script && exit
        ? { ran: { began: Math.round(1000 * script.modified), ended: Math.round(1000 * exit.modified), nodes: 1 } }
        : {},
  );

/** Whether a job has ended is a cheap question. Whether it is still alive is asked only this often, in milliseconds. */
const probeInterval = 1000;

/** A queue with no daemon, for a host without a batch system: each job is a detached script that waits its turn. */
export function localScheduler(host: Transport, root: string): Scheduler {
  const queue = `${root}/${stateDirName}/queue`;
  const lastSeen = new Map<string, { state: JobState; at: number }>();
  let isPrepared = false;
  return {
    prepare: Effect.suspend(() =>
      isPrepared
        ? Effect.void
        : Effect.tap(host.write(`${queue}/submit.sh`, `${runtime}\n${submitProgram}`), () => {
            isPrepared = true;
          }),
    ),
    submitCommand: ({ script, token, behind, walltime, log }) => [
      ...["bash", `${queue}/submit.sh`, "--token", token],
      ...behind.flatMap((id) => ["--after", id]),
      ...(walltime ? ["--time", String(Math.ceil(walltime))] : []),
      ...(log ? ["--output", log] : []),
      script,
    ],
    idIn: (output) => /^Queued job (\d+)$/m.exec(output)?.[1] ?? null,
    refusal: (output) => (/^refused: /m.test(output) ? "refused" : "unsure"),
    find: (token) =>
      Effect.map(
        shell(
          host,
          sh`for job in ${queue}/*/; do
            { read -r token <"$job/token"; } 2>/dev/null && [ "$token" = ${token} ] && [ -e "$job/owner" ] && basename "$job"
          done; true`,
        ),
        (id) => id || null,
      ),
    listedFor: () => 240,
    state: (id, token) =>
      Effect.gen(function* () {
        // A purge of the queue makes its ids start again.
        if (token && !lastSeen.has(id) && (yield* host.read(`${queue}/${id}/token`))?.trim() !== token) return idReused;
        const last = lastSeen.get(id);
        if (last && Date.now() - last.at < probeInterval && !(yield* host.stat(`${queue}/${id}/exit`)))
          return last.state;
        const found = stateOf(yield* probe(host, `${queue}/${id}`));
        const state = found.phase === "ended" ? { ...found, ...(yield* runOf(host, `${queue}/${id}`)) } : found;
        lastSeen.set(id, { state, at: Date.now() });
        return state;
      }),
    cancel: (id) => requestStop(host, `${queue}/${id}`, "cancelled"),
    forget: (id) => sh`rm -rf ${queue}/${id}`,
    pace: { first: 25, settled: 250 },
    grace: 0,
  };
}
