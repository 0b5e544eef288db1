import * as Effect from "effect/Effect";
import { attempting, Failed, type Stop } from "../errors.ts";
import type { Json } from "../json.ts";
import { inheritedVariables } from "../local/shell.ts";
import { firstError, parseValue, scriptFailure } from "../script.ts";
import { sh } from "../shell.ts";
import type { Result, Step, StepEnd } from "../task.ts";
import { secretsOf } from "../work.ts";
import { tailOn } from "./files.ts";
import { patiently, runJob } from "./jobs.ts";
import { probe, runtime, type StepSettings, writeStep } from "./runtime.ts";
import type { Session } from "./session.ts";
import { endOf, runStep, settingsOf } from "./steps.ts";

/** What a scheduler tells a job about its allocation, without which srun and mpirun would not find it. */
const allocationVariables = [
  "SLURM_",
  "SLURMD_",
  "PBS_",
  "PALS_",
  "PMI_",
  "CUDA_VISIBLE_",
  "ROCR_VISIBLE_",
  "OMEGA_PIPELINE_JOB_",
]
  .map((prefix) => `\${!${prefix}*}`)
  .join(" ");

/** A job that is requeued starts its script again. Unless the step had succeeded, it is cleared for that. */
const afterRequeue = ({ step, locks, env }: StepSettings): string => sh`step=${step}
if [ -e "$step/owner" ] && [ "$(cat "$step/exit" 2>/dev/null)" != 0 ]; then
  for lock in ${locks}; do [ "$(readlink "$lock")" != "$step" ] || rm -f "$lock"; done
  mv -f "$step/log" "$step/log.requeued"
  rm -f "$step/exit" "$step/stop" "$step/waiting" "$step/owner" ${env.VALUE ?? []}
fi`;

/** Runs a step inside a batch job, where it takes its locks and keeps its time as it would on the login node. */
const runAsJob = (session: Session, step: Step): Effect.Effect<StepEnd, Stop> =>
  Effect.gen(function* () {
    const { work, ledger, watch, attempt } = session;
    const { host } = ledger;
    const settings = settingsOf(session, "run", step);
    const log = `${settings.step}/log`;
    const script = `${ledger.dirOf(attempt)}/${work.label.replace(/[^\w.-]+/g, "_").slice(0, 60)}.sh`;
    const variables = [...inheritedVariables, ...Object.keys(secretsOf(work)), allocationVariables].join(" ");
    work.node.facts.log = log;
    yield* writeStep(host, settings);
    yield* host.write(script, `#!/bin/bash\n${runtime}\n${afterRequeue(settings)}\nrun_in_job "$step" ${variables}\n`);
    const { id, killed } = yield* runJob(session, { script, log: `${ledger.dirOf(attempt)}/job.log` });
    const cutShort = (reason: string) =>
      Effect.flatMap(
        tailOn(host, log),
        (tail) => new Failed({ reason, log, detail: firstError(tail), cutShort: true }),
      );
    if (killed) return yield* cutShort(`job ${id} was ended: ${killed}`);
    const ended = Effect.flatMap(probe(host, settings.step), (state) =>
      state.is === "ended" ? Effect.succeed(state) : cutShort(`job ${id} left the queue without finishing its script`),
    );
    return yield* endOf(yield* patiently(watch, ended), settings.step);
  });

/** A target's `run`, in its place on a host. */
export const runScript = (session: Session, script: string): Effect.Effect<Result<Json>, Stop> =>
  Effect.gen(function* () {
    const { work, ledger, attempt } = session;
    const valueFile = `${ledger.dirOf(attempt)}/value`;
    const step = { script, env: { VALUE: valueFile } };
    const { status, log } = yield* work.job ? runAsJob(session, step) : runStep(session, "run", step);
    if (status !== 0) return yield* scriptFailure(status, log, yield* tailOn(ledger.host, log));
    const written = yield* ledger.host.read(valueFile);
    return { value: yield* attempting(() => parseValue(written, secretsOf(work), log)) };
  });
