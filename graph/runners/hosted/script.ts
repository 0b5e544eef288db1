// Runs a script of a hosted target, as a detached step or inside a batch job.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { replacedDir } from "../../model/clearing.ts";
import { attempting, Failed, Mistake, type Stop } from "../../model/errors.ts";
import { stampName } from "../../model/files.ts";
import type { Json } from "../../model/json.ts";
import { isGlob, parentsOf, quoteName, splitPatterns, unquote } from "../../model/patterns.ts";
import { firstError, scriptFailure } from "../../model/script.ts";
import { quote, sh } from "../../model/shell.ts";
import { checkValueSize, parseValue } from "../../model/value.ts";
import { inheritedVariables } from "../../services/local-shell.ts";
import { passedOf, secretsOf } from "../../services/target.ts";
import type { Step, StepEnd } from "../../services/task.ts";
import { runJob } from "./jobs.ts";
import { probe, runtime, type StepSettings, tailOn } from "./runtime.ts";
import { endOf, programFor, runStep, settingsOf } from "./steps.ts";
import { type HostedTarget, type OpenAttempt, stillOurs } from "./target.ts";

/** Bash words for what a first start may have left half written. Only a glob's wildcards stay unquoted. */
function leftovers({ target, dir, cwd }: HostedTarget): string {
  if (dir) return ["*", ".[!.]*", "..?*"].map((glob) => `${quote(cwd)}/${glob}`).join(" ");
  const { adding } = splitPatterns(target.outputs);
  // A wildcard among the directories could lead through a link.
  const isSafe = (output: string) => !isGlob(posix.dirname(output));
  return adding
    .filter(isSafe)
    .map((output) => posix.resolve(quoteName(cwd), output).replace(/[^*?]+/g, (text) => quote(unquote(text))))
    .join(" ");
}

/** A job that is requeued starts its script again. Unless the step had succeeded, its place is cleared for that. */
function afterRequeue(
  { hosted }: OpenAttempt,
  { locks = [], env, log = "" }: Pick<StepSettings, "locks" | "env" | "log">,
): string {
  const { target, store, cwd } = hosted;
  return `if [ -e "$step/owner" ] && [ "$(cat "$step/exit" 2>/dev/null)" != 0 ]; then
  ${sh`for lock in ${locks}; do [ "$(readlink "$lock")" != "$step" ] || rm -f "$lock"; done`}
  ${sh`aside=${replacedDir(store.state, target.label, "requeued")}.$$.$RANDOM && mkdir -p "$aside" && mv -f ${log} "$aside/log"`}
  for left in ${leftovers(hosted)}; do
    [ ! -e "$left" ] || [ "\${left##*/}" = ${stampName} ] || mv "$left" "$(mktemp -d "$aside/XXXXXX")" || exit
  done
  ${sh`mkdir -p ${[cwd, ...parentsOf(cwd, target.outputs)]}`}
  ${sh`rm -f "$step/exit" "$step/stop" "$step/waiting" "$step/owner" "$step/script" "$step/pid" "$step/steady" "$step/signalled" "$step/late" ${env?.VALUE ?? []}`}
fi`;
}

/** Runs a step inside a batch job, where it takes its locks and keeps its time as it would on the login node. */
export const runAsJob = (open: OpenAttempt, step: Step): Effect.Effect<StepEnd, Stop> =>
  Effect.gen(function* () {
    const { hosted, attempt } = open;
    const { command, target, store, host } = hosted;
    const { jobPrelude, jobVariables, isArray } = command.hosts.batchSystems;
    if (isArray(target.job?.options ?? [])) {
      const message =
        "a job array would run the script once and call it done. Use for: instead, whose instances go in as one array.";
      return yield* new Mistake({ message, at: ["targets", target.name, "job"] });
    }
    const home = store.homeOf(attempt);
    const log = store.stepLog(attempt, "run");
    hosted.at({ log });
    // A scheduler names the job after this file.
    const script = `${home}/${target.label.replace(/[^\w.-]+/g, "_").slice(0, 60)}.${attempt.pipeline}.sh`;
    const variables = [...inheritedVariables, ...Object.keys(passedOf(target)), jobVariables].join(" ");
    const body = () => {
      const settings = settingsOf(open, "run", step, sh`echo $$ 2>/dev/null >${home}/run/pid; `);
      const running = `${sh`run_in_job "$step" ${programFor(open, "run", settings)}`} ${variables}`;
      return [sh`step=${home}/run`, afterRequeue(open, settings), running].join("\n");
    };
    const write = Effect.suspend(() => host.write(script, `#!/bin/bash\n${runtime}\n${jobPrelude}\n${body()}\n`));
    const job = { script, log: `${home}/job.log`, check: write, runs: { step: `${home}/run`, body } };
    const { id, killed, isInterrupted } = yield* runJob(open, job);
    if (isInterrupted && (yield* host.stat(`${home}/run/late`))) {
      const reason = `job ${id}, which ran other instances first, was ended: ${killed}`;
      return yield* new Failed({ reason, log, cutShort: true, isBlameless: true });
    }
    const cutShort = (reason: string) =>
      Effect.flatMap(
        tailOn(host, log),
        (tail) => new Failed({ reason, log, detail: firstError(tail), cutShort: true }),
      );
    if (killed) return yield* cutShort(`job ${id} was ended: ${killed}`);
    const ended = Effect.flatMap(probe(host, `${home}/run`), (state) =>
      state.is === "ended"
        ? Effect.succeed(state)
        : Effect.zipRight(stillOurs(open), cutShort(`job ${id} left the queue without finishing its script`)),
    );
    return yield* endOf(open, "run", yield* hosted.patiently(ended));
  });

export const valueFileOf = ({ hosted, attempt }: Omit<OpenAttempt, "env">): string =>
  `${hosted.store.homeOf(attempt)}/value`;

/** Runs a target's `run`, and gives its value. */
export const runScript = (open: OpenAttempt, script: string): Effect.Effect<Json, Stop> =>
  Effect.gen(function* () {
    const { target, host } = open.hosted;
    const step = { script, env: { VALUE: valueFileOf(open) } };
    const { status, log } = yield* target.job ? runAsJob(open, step) : runStep(open, "run", step);
    if (status !== 0) return yield* scriptFailure(status, log, yield* tailOn(host, log));
    const stat = yield* host.stat(step.env.VALUE);
    if (!stat) return null;
    yield* attempting(() => checkValueSize(stat.size, log));
    const written = yield* host.read(step.env.VALUE);
    return yield* attempting(() => parseValue(written, secretsOf(target), log));
  });
