import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { stampName } from "../adoption.ts";
import { attempting, Failed, Mistake, type Stop } from "../errors.ts";
import type { Json } from "../json.ts";
import { inheritedVariables } from "../local/shell.ts";
import { parseValue } from "../model/value.ts";
import { parentOf, splitPatterns } from "../patterns.ts";
import { firstError, scriptFailure } from "../script.ts";
import { quote, sh } from "../shell.ts";
import type { Result, Step, StepEnd } from "../task.ts";
import { passedOf, secretsOf } from "../work.ts";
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

/** Bash words for what a first start may have left half written. Only a glob's wildcards stay unquoted. */
function leftovers({ attempt, work, cwd }: Session): string {
  if (attempt.dir) return ["*", ".[!.]*", "..?*"].map((glob) => `${quote(cwd)}/${glob}`).join(" ");
  const { adding } = splitPatterns(work.outputs);
  return adding.map((output) => posix.resolve(cwd, output).replace(/[^*?]+/g, quote)).join(" ");
}

/** A job that is requeued starts its script again. Unless the step had succeeded, its place is cleared for that. */
function afterRequeue(session: Session, { step, locks, env }: StepSettings): string {
  const parents = splitPatterns(session.work.outputs).adding.map((output) => parentOf(session.cwd, output));
  return `${sh`step=${step}`}
if [ -e "$step/owner" ] && [ "$(cat "$step/exit" 2>/dev/null)" != 0 ]; then
  ${sh`for lock in ${locks}; do [ "$(readlink "$lock")" != "$step" ] || rm -f "$lock"; done`}
  aside=$(mktemp -d "$step/requeued.XXXXXX") && mv -f "$step/log" "$aside/log"
  for left in ${leftovers(session)}; do
    [ ! -e "$left" ] || [ "\${left##*/}" = ${stampName} ] || mv "$left" "$(mktemp -d "$aside/XXXXXX")" || exit
  done
  ${sh`mkdir -p ${[session.cwd, ...parents]}`}
  ${sh`rm -f "$step/exit" "$step/stop" "$step/waiting" "$step/owner" ${env.VALUE ?? []}`}
fi`;
}

/** Runs a step inside a batch job, where it takes its locks and keeps its time as it would on the login node. */
export const runAsJob = (session: Session, step: Step): Effect.Effect<StepEnd, Stop> =>
  Effect.gen(function* () {
    const { work, ledger, watch, attempt } = session;
    const { host } = ledger;
    const settings = settingsOf(session, "run", step);
    const log = `${settings.step}/log`;
    const script = `${ledger.dirOf(attempt)}/${work.label.replace(/[^\w.-]+/g, "_").slice(0, 60)}.sh`;
    const variables = [...inheritedVariables, ...Object.keys(passedOf(work)), allocationVariables].join(" ");
    if (session.conduct.queue.options?.some((word) => /^(--array|-a|-J *\d+-\d|\d+-\d+(:\d+)?$)/.test(word))) {
      const message = "a job array would run the script once and call it done. Use for: to get a job per item.";
      return yield* new Mistake({ message, at: ["targets", work.node.instance.name, "job"] });
    }
    work.node.facts.log = log;
    yield* writeStep(host, settings);
    yield* host.write(
      script,
      `#!/bin/bash\n${runtime}\n${afterRequeue(session, settings)}\nrun_in_job "$step" ${variables}\n`,
    );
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
