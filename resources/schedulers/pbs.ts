// The PBS dialect: submits with qsub, follows with qstat, and cancels with qdel.
import * as Effect from "effect/Effect";
import { type HostError, type JobState, type Output, type Scheduler, type Submission, sh } from "../../graph/index.ts";
import { type Ask, asOperand, clockTime, complaint, type Dialect, idReused } from "./batch.ts";
import {
  carriesToken,
  type Listing,
  numberOf,
  parseQstat,
  stateOf,
  tokenVariable,
  wasDeletedUnstarted,
} from "./pbs-listing.ts";

function submitCommand(job: Submission): readonly string[] {
  const option = (flag: string, value: string | undefined) => (value ? [flag, value] : []);
  const { nodes, tasks } = job;
  const perNode = tasks && Math.ceil(tasks / (nodes || 1));
  const select = `select=${nodes || 1}${perNode ? `:ncpus=${perNode}:mpiprocs=${perNode}` : ""}`;
  // qsub keeps only its last -v, so the user's variables are moved into ours.
  const options = (job.options ?? []).flatMap((word) => (/^-v./.test(word) ? ["-v", word.slice(2)] : word));
  const theirs = options.filter((_, index) => options[index - 1] === "-v");
  return [
    "qsub",
    ...(job.behind.length > 0 ? ["-W", `depend=afterany:${job.behind.join(":")}`] : []),
    ...option("-A", job.account),
    ...option("-q", job.queue),
    ...(job.walltime ? ["-l", `walltime=${clockTime(job.walltime)}`] : []),
    ...(nodes || tasks ? ["-l", select] : []),
    ...(job.log ? ["-j", "oe", "-o", job.log] : []),
    ...options.filter((word, index) => word !== "-v" && options[index - 1] !== "-v"),
    ...["-v", [`${tokenVariable}=${job.token}`, ...job.variables, ...theirs].join(",")],
    asOperand(job.script),
  ];
}

/** The id in qsub's output. A bare number counts only if qsub reported no error, since a banner may hold one. */
const idIn = (output: string): string | null =>
  output.match(/^\d+(\[\])?\.[a-z][\w.-]*$/gim)?.at(-1) ??
  (/^qsub: /m.test(output) ? null : (output.match(/^\d+$/gm)?.at(-1) ?? null));

const unheard = /timed out|End of File|Communication failure|Connection reset|Protocol/i;
const passing = /qsub: (would exceed .*limit|Maximum number of jobs|cannot connect to server)/i;
const rejections = [
  /qsub: .*(Unknown (queue|resource)|illegal|invalid|violates|rejected|Unauthorized|Bad UID|not enabled|denied)/i,
  /qsub: (script file|directive error|No default queue|cannot send environment|command not found)/i,
  /^usage: qsub/im,
];

const refusal: Scheduler["refusal"] = (output) => {
  if (unheard.test(output)) return "unsure";
  if (passing.test(output)) return "later";
  return rejections.some((words) => words.test(output)) ? "refused" : "unsure";
};

/** How many of the user's latest finished jobs are searched for a token. */
const searched = 200;

export function pbs(ask: Ask): Dialect {
  let hasHistory = true;
  /** Runs a query with `-x`, which includes finished jobs, unless the server has said that it keeps no history. */
  const withHistory = (script: (flags: readonly string[]) => string): Effect.Effect<Output, HostError> =>
    Effect.gen(function* () {
      const output = yield* ask(script(hasHistory ? ["-x"] : []));
      if (!/not configured to maintain job history/i.test(output.stderr)) return output;
      hasHistory = false;
      return yield* ask(script([]));
    });
  const qstat = (ids: readonly string[]): Effect.Effect<Listing & { readonly output: Output }, HostError> =>
    Effect.map(
      withHistory((flags) => sh`qstat -f -F json ${flags} ${ids}`),
      (output) => ({ ...parseQstat(output), output }),
    );
  return {
    submitCommand,
    idIn,
    refusal,
    idPattern: /^\d+(\[\])?(\.[\w.-]+)?$/,
    list: (ids) =>
      Effect.gen(function* () {
        const { jobs, gone, output } = yield* qstat(ids);
        // PBS deletes a job when one that it waits for is deleted. Only that job's state tells this from a user's qdel.
        const parents = [...jobs.values()].filter(wasDeletedUnstarted).flatMap((job) => job.parents);
        const earlier = parents.length > 0 ? yield* qstat([...new Set(parents)]) : undefined;
        return (id: string, token?: string): JobState => {
          const job = jobs.get(numberOf(id));
          if (!job && gone.has(numberOf(id))) return { phase: "ended" };
          if (!job) return { phase: "unknown", reason: complaint("qstat", output) };
          if (token && !carriesToken(job, token)) return idReused;
          const state = stateOf(job);
          if (state.phase !== "ended" || !earlier || !wasDeletedUnstarted(job)) return state;
          const fates = job.parents.map(numberOf).map((parent) => {
            const listed = earlier.jobs.get(parent);
            return listed ? wasDeletedUnstarted(listed) : earlier.gone.has(parent) || undefined;
          });
          if (fates.includes(true))
            return { ...state, dropped: true, killed: "it was deleted with a job that it queued behind" };
          return fates.includes(undefined) ? { phase: "unknown", reason: complaint("qstat", earlier.output) } : state;
        };
      }),
    find: (token) =>
      Effect.gen(function* () {
        const selected = yield* withHistory(
          (flags) => sh`set -o pipefail
            qselect -u "$(id -un)" && qselect ${flags} -u "$(id -un)" | tail -n ${String(searched)}`,
        );
        if (selected.status !== 0) return undefined;
        const ids = [...new Set(selected.stdout.match(/^\d+(\[\])?\.[a-z][\w.-]*$|^\d+$/gim))];
        if (ids.length === 0) return selected.stdout.trim() === "" ? null : undefined;
        const { jobs, gone } = yield* qstat(ids);
        const found = [...jobs.values()].find((job) => carriesToken(job, token));
        return found?.id ?? (ids.map(numberOf).every((id) => jobs.has(id) || gone.has(id)) ? null : undefined);
      }),
    // A server that keeps finished jobs does so for days, so an hour is safe.
    listedFor: () => (hasHistory ? 3600 : 0),
    cancel: (id) => ask(sh`qdel ${id}`),
    alreadyEnded: /Unknown Job Id|Job has finished|Request invalid for state/i,
  };
}
