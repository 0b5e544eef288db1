// The PBS dialect: submits with qsub, follows with qstat, and cancels with qdel.
import * as Effect from "effect/Effect";
import { type HostError, type JobState, type Output, type Scheduler, type Submission, sh } from "../../graph/index.ts";
import { type Ask, asOperand, clockTime, type Dialect, idReused, largestArray, mebibytes } from "./batch.ts";
import { isAccountedFor, merged, type Qstat, readDependencies } from "./pbs-dependencies.ts";
import { carriesToken, idPattern, numberOf, parseQstat, stateOf, tokenVariable, wholeJob } from "./pbs-listing.ts";

/** Whether qsub's options set a resource, as in `-l place=pack` or `-lwalltime=60,place=pack`. */
const setsResource = (options: readonly string[], name: string): boolean =>
  options
    .flatMap((word, index) => (options[index - 1] === "-l" ? word : word.startsWith("-l") ? word.slice(2) : []))
    .some((list) => list.split(",").some((item) => item.trim().toLowerCase().startsWith(`${name}=`)));

/** The options that ask for a job's nodes: one chunk of resources for each. */
function selection({ nodes, tasks, threads, gpus, memory, constraint, options = [] }: Submission): readonly string[] {
  const count = nodes || 1;
  const ranks = tasks && Math.ceil(tasks / count);
  const amounts = {
    ncpus: threads ? (ranks || 1) * threads : ranks,
    mpiprocs: ranks,
    ompthreads: threads,
    ngpus: gpus,
    mem: memory && `${mebibytes(memory)}mb`,
  };
  const chunk = Object.entries(amounts).flatMap(([name, value]) => (value ? `${name}=${value}` : []));
  // A bare word names a resource that a node has or lacks.
  if (constraint) chunk.push(constraint.includes("=") ? constraint : `${constraint}=true`);
  if (!nodes && chunk.length === 0) return [];
  // PBS packs chunks onto one node unless it is told to scatter them.
  const scatters = count > 1 && !setsResource(options, "place");
  return ["-l", `select=${[count, ...chunk].join(":")}`, ...(scatters ? ["-l", "place=scatter"] : [])];
}

function submitCommand(job: Submission): readonly string[] {
  const option = (flag: string, value: string | undefined) => (value ? [flag, value] : []);
  // qsub keeps only its last -v, so the user's variables are moved into ours.
  const options = (job.options ?? []).flatMap((word) => (/^-v./.test(word) ? ["-v", word.slice(2)] : word));
  const theirs = options.filter((_, index) => options[index - 1] === "-v");
  return [
    "qsub",
    ...(job.behind.length > 0 ? ["-W", `depend=afterany:${job.behind.join(":")}`] : []),
    ...option("-A", job.account),
    ...option("-q", job.queue),
    ...(job.walltime ? ["-l", `walltime=${clockTime(job.walltime)}`] : []),
    ...selection(job),
    ...(job.log ? ["-j", "oe", "-o", job.log + (job.elements ? ".^array_index^" : "")] : []),
    // PBS takes an array only if it may be rerun, which some sites do not make the default.
    ...(job.elements ? ["-J", `0-${job.elements - 1}`, "-r", "y"] : []),
    ...options.filter((word, index) => word !== "-v" && options[index - 1] !== "-v"),
    ...["-v", [`${tokenVariable}=${job.token}`, ...job.variables, ...theirs].join(",")],
    asOperand(job.script),
  ];
}

/** The id in qsub's output. A bare number counts only if qsub reported no error, since a banner may hold one. */
const idIn = (output: string): string | null =>
  output.match(/^\d+(\[\])?\.[a-z][\w.-]*$/gim)?.at(-1) ??
  (/^qsub: /m.test(output) ? null : (output.match(/^\d+$/gm)?.at(-1) ?? null));

const unheard = [
  /timed out|End of File|Communication failure|Connection reset|Broken pipe|Protocol/i,
  /qsub: (Error \(?\d|System error|PBS server internal error)|background qsub/i,
];
const passing =
  /qsub: (would exceed .*limit|Maximum number of jobs|cannot connect to server|No free connections|.*Server shutting down)/i;

/** A site's hooks reject jobs in words of their own, so any other complaint of qsub is a refusal. */
const refusal: Scheduler["refusal"] = (output) => {
  if (unheard.some((words) => words.test(output))) return "unsure";
  if (passing.test(output)) return "later";
  if (/\bqsub: .*\barray/i.test(output)) return "smaller";
  return /\bqsub: |^usage: qsub/im.test(output) ? "refused" : "unsure";
};

const dropped = { phase: "ended", dropped: true, killed: "a job that it queued behind never ran" } as const;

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
  const subjobs = (ids: readonly string[]) => (ids.some((id) => id.includes("[")) ? ["-t"] : []);
  const describe = (options: readonly string[], ids: readonly string[]) =>
    Effect.map(
      withHistory((flags) => sh`qstat -f -F json ${[...options, ...flags, ...subjobs(ids), ...ids]}`),
      parseQstat,
    );
  // qstat connects anew for each id, unless it has -E. With -E it passes over unknown jobs in silence, so those are asked for again.
  const qstat: Qstat = (ids) =>
    Effect.gen(function* () {
      if (ids.length === 1) return yield* describe([], ids);
      const listing = yield* describe(["-E"], ids);
      const rest = ids.filter((id) => !isAccountedFor(listing, id));
      return rest.length === 0 || rest.length === ids.length ? listing : merged(listing, yield* describe([], rest));
    });
  return {
    submitCommand,
    idIn,
    refusal,
    idPattern,
    arrays: {
      largest: largestArray(ask, "qstat -B -f", /\bmax_array_size *= *(\d+)/g),
      indexVariable: "PBS_ARRAY_INDEX",
      elementId: (id, index) => id.replace("[]", `[${index}]`),
    },
    list: (ids) =>
      Effect.gen(function* () {
        const asked = yield* qstat([...new Set(ids.map(wholeJob))]);
        const { listing, isStranded, isDropped } = yield* readDependencies(qstat, asked);
        return (id: string, token?: string): JobState => {
          const whole = asked.jobs.get(numberOf(wholeJob(id)));
          const job = asked.jobs.get(numberOf(id));
          if (token && whole && !carriesToken(whole, token)) return idReused;
          if (!job)
            return asked.gone.has(numberOf(wholeJob(id))) || whole?.state === "F"
              ? { phase: "ended" }
              : { phase: "unknown", reason: asked.trouble };
          if (isStranded(job))
            return { phase: "queued", reason: "held behind a job that will never run", stuck: dropped };
          const wasDropped = isDropped(job);
          if (wasDropped === undefined) return { phase: "unknown", reason: listing.trouble };
          return wasDropped ? dropped : stateOf(job);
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
        const listing = yield* qstat(ids);
        const found = [...listing.jobs.values()].find((job) => carriesToken(job, token));
        return (found && wholeJob(found.id)) ?? (ids.every((id) => isAccountedFor(listing, id)) ? null : undefined);
      }),
    // A server that keeps finished jobs does so for days, so an hour is safe.
    listedFor: () => (hasHistory ? 3600 : 0),
    cancel: (id) => ask(sh`qdel ${id}`),
    alreadyEnded: /Unknown Job Id|Job has finished|Request invalid for state/i,
  };
}
