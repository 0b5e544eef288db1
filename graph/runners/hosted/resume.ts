// What `job.resume` needs: when a job is warned of its end, and whose the files in its place are.

import * as Effect from "effect/Effect";
import type { HostError } from "../../model/errors.ts";
import { sha256 } from "../../model/json.ts";
import { sh } from "../../model/shell.ts";
import type { HostedTarget, OpenAttempt } from "./target.ts";

/** Bash with which a batch script gives itself the warning, where the scheduler cannot. */
export const selfWarning = ({ hosted, job }: OpenAttempt): string =>
  job?.warning && job.walltime && !hosted.host.scheduler.canWarn
    ? `warn_after ${Math.floor(job.walltime - job.warning)}\n`
    : "";

/** The file that names the key whose unfinished outputs are in place. A `dir` has its stamp for that. */
const claimPath = ({ store, target }: HostedTarget): string =>
  `${store.state}/unfinished/${sha256(`${store.names[0]} ${target.label}`).slice(0, 16)}`;

/** Bash that says whose unfinished outputs are in place from now on: this key's, or nobody's. */
export function claimingOutputs(hosted: HostedTarget, key: string | undefined): string {
  const path = claimPath(hosted);
  return key && hosted.target.job?.resume && hosted.target.outputs.length > 0
    ? sh`mkdir -p ${hosted.store.state}/unfinished && printf %s ${key} >${path}`
    : sh`[ ! -e ${path} ] || rm -f ${path}`;
}

/** Whether an attempt goes on from the outputs in place. It does not if another key has been there since. */
export const keepsOutputs = ({ hosted, attempt }: OpenAttempt): Effect.Effect<boolean, HostError> =>
  attempt.resumes && hosted.target.job?.resume
    ? Effect.map(hosted.host.read(claimPath(hosted)), (key) => key === attempt.key)
    : Effect.succeed(false);

/**
 * Whether a failed attempt was to resume and never reached its script, as when the scheduler refuses the job. The
 * checkpoint is then as good as it was, and the next attempt goes on from it.
 */
export const isStillUnfinished = ({ hosted, attempt }: OpenAttempt): Effect.Effect<boolean, HostError> =>
  attempt.resumes && hosted.target.job?.resume
    ? Effect.map(hosted.store.steps(attempt), (steps) => !steps.includes("run"))
    : Effect.succeed(false);
