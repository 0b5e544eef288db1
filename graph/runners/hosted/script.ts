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
import { askTogether } from "../../services/host.ts";
import { namesOf, secretsOf } from "../../services/target.ts";
import type { Step, StepEnd } from "../../services/task.ts";
import { runJob } from "./jobs.ts";
import { selfWarning } from "./resume.ts";
import { probe, runtime, type StepSettings, tailOn } from "./runtime.ts";
import { runsOf } from "./spans.ts";
import { endOf, programFor, runStep, settingsOf, variablesFor } from "./steps.ts";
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

/**
 * A job that is requeued starts its script again, unless that had succeeded before any signal came. Its place is cleared
 * for that, unless it has `resume`.
 */
function afterRequeue(
  { hosted }: OpenAttempt,
  { locks = [], env, log = "" }: Pick<StepSettings, "locks" | "env" | "log">,
): string {
  const { target, store, cwd } = hosted;
  const clearing = `${sh`aside=${replacedDir(store.state, target.label, "requeued")}.$$.$RANDOM && mkdir -p "$aside" && mv -f ${log} "$aside/log"`}
  for left in ${leftovers(hosted)}; do
    [ ! -e "$left" ] || [ "\${left##*/}" = ${stampName} ] || mv "$left" "$(mktemp -d "$aside/XXXXXX")" || exit
  done
  ${sh`mkdir -p ${[cwd, ...parentsOf(cwd, target.outputs)]}`}`;
  return `if [ -e "$step/owner" ] && { [ -e "$step/signalled" ] || [ "$(cat "$step/exit" 2>/dev/null)" != 0 ]; }; then
  ${sh`unlock ${namesOf(locks)}`}
  echo "$(date -r "$step/owner" +%s) $(date -r "$step/beat" +%s)" >>"$step/earlier"
  ${target.job?.resume ? "" : clearing}
  ${sh`rm -f "$step/exit" "$step/stop" "$step/waiting" "$step/owner" "$step/script" "$step/pid" "$step/steady" "$step/signalled" "$step/late" ${env?.VALUE ?? []}`}
fi`;
}

/** Runs a step inside a batch job, where it takes its locks and keeps its time as it would on the login node. */
export const runAsJob: (open: OpenAttempt, step: Step) => Effect.Effect<StepEnd, Stop> = Effect.fnUntraced(
  function* (open, step) {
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
    const variables = `${variablesFor(hosted)} ${jobVariables}`;
    const body = () => {
      const settings = settingsOf(open, "run", step, sh`echo $$ 2>/dev/null >${home}/run/pid; `);
      const running = `${sh`run_in_job "$step" ${programFor(open, "run", settings)}`} ${variables}`;
      return [sh`step=${home}/run`, afterRequeue(open, settings), running].join("\n");
    };
    const write = Effect.suspend(() =>
      host.write(script, `#!/bin/bash\n${runtime}\n${jobPrelude}\n${selfWarning(open)}${body()}\n`),
    );
    const job = { script, log: `${home}/job.log`, check: write, runs: { step: `${home}/run`, body } };
    const { id, killed, isInterrupted, ranOut } = yield* runJob(open, job);
    const cutShort = (reason: string, transient = true) =>
      Effect.flatMap(
        tailOn(host, log),
        (tail) => new Failed({ reason, log, detail: firstError(tail), cutShort: true, transient }),
      );
    const endedEarly = (why: string, isOutOfTime: boolean | undefined, transient: boolean) =>
      Effect.gen(function* () {
        if (isOutOfTime && (yield* host.stat(`${home}/run/late`))) {
          const reason = `job ${id}, which ran other instances first, was ended: ${why}`;
          return yield* new Failed({ reason, log, cutShort: true, isBlameless: true, transient: true });
        }
        // A job with `resume` goes on from where its time ran out.
        const goesOn = Boolean(target.job?.resume && isOutOfTime);
        const kept = target.job?.resume ? ". Its files are kept" : "";
        return yield* cutShort(`job ${id} was ended: ${why}${kept}`, transient || goesOn);
      });
    if (killed) return yield* endedEarly(killed, isInterrupted, !ranOut);
    const ended = Effect.flatMap(probe(host, `${home}/run`), (state) =>
      state.is === "ended"
        ? Effect.succeed(state)
        : Effect.zipRight(stillOurs(open), cutShort(`job ${id} left the queue without finishing its script`)),
    );
    const state = yield* hosted.patiently(ended);
    // A script that was warned may have stopped early, which its exit status does not tell.
    if (target.job?.resume && !state.stopped && (yield* host.stat(`${home}/run/signalled`)))
      return yield* endedEarly("it was warned that its time was nearly up", true, false);
    return yield* endOf(open, "run", state);
  },
);

export const valueFileOf = ({ hosted, attempt }: Pick<OpenAttempt, "hosted" | "attempt">): string =>
  `${hosted.store.homeOf(attempt)}/value`;

/** Runs a target's `run`, and gives its value. */
export const runScript: (open: OpenAttempt, script: string) => Effect.Effect<Json, Stop> = Effect.fnUntraced(
  function* (open, script) {
    const { hosted, attempt } = open;
    const { target, host } = hosted;
    const step = { script, env: { VALUE: valueFileOf(open) } };
    const { status, log } = yield* target.job ? runAsJob(open, step) : runStep(open, "run", step);
    if (status !== 0) return yield* scriptFailure(status, log, yield* tailOn(host, log));
    const [runs, stat] = yield* askTogether([runsOf(hosted, attempt), host.stat(step.env.VALUE)]);
    hosted.endedScript = { attempt: attempt.id, runs };
    if (!stat) return null;
    yield* attempting(() => checkValueSize(stat.size, log));
    const written = yield* host.read(step.env.VALUE);
    return yield* attempting(() => parseValue(written, secretsOf(target), log));
  },
);
