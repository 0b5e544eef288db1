import * as Effect from "effect/Effect";
import type { Output } from "../../graph/host.ts";
import type { JobState, Scheduler, Submission } from "../../graph/scheduler.ts";
import { sh } from "../../graph/shell.ts";
import { type Ask, clockTime, complaint, type Dialect, deaths } from "./batch.ts";

function submitCommand(job: Submission): readonly string[] {
  const option = (name: string, value: string | number | undefined) => (value ? [`--${name}=${value}`] : []);
  return [
    "sbatch",
    ...(job.behind.length > 0 ? [`--dependency=afterany:${job.behind.join(":")}`, "--kill-on-invalid-dep=yes"] : []),
    ...option("account", job.account),
    ...option("partition", job.queue),
    ...option("qos", job.qos),
    ...option("time", job.walltime && clockTime(job.walltime)),
    ...option("nodes", job.nodes),
    ...option("ntasks", job.tasks),
    ...option("output", job.log?.replaceAll("%", "%%")),
    ...(job.variables.length > 0 ? ["--export=ALL"] : []),
    ...(job.options ?? []),
    `--comment=${job.token}`,
    job.script,
  ];
}

/** A number alone is what `--parsable` prints, but beside an error it is part of a banner. */
function idIn(output: string): string | null {
  const announced = /Submitted batch job (\d+)/.exec(output) ?? /^(\d+);[\w.-]+\r?$/m.exec(output);
  if (announced) return announced[1] ?? null;
  return /^sbatch: error/m.test(output) ? null : (output.match(/^\d+$/gm)?.at(-1) ?? null);
}

const unheard = /timed out|zero bytes were transmitted|\((send|receive|shutdown) failure\)|connection reset/i;
const passing = /(Max|Grp)Submit|controller \(connect failure\)|submission failed: Resource temporarily unavailable/;
const rejections = [
  /submission failed: (Invalid|Requested|Job violates|Job dependency|Node count|More processors|Memory|Access|User's)/,
  /submission failed: (No partition|Required partition|Missing|Time limit|Unspecified error|Pathname)/,
  /sbatch: (unrecognized|invalid) option|sbatch: option .* (requires an argument|is ambiguous)/,
  /sbatch: error: (Invalid|Unable to open file|This does not look like a batch|Batch script)/i,
  /sbatch: fatal: Could not establish a configuration source/,
  /sbatch: (command not found|Permission denied)/,
];

const refusal: Scheduler["refusal"] = (output) => {
  if (unheard.test(output)) return "unsure";
  if (passing.test(output)) return "later";
  return rejections.some((words) => words.test(output)) ? "refused" : "unsure";
};

/** The states that a job never leaves, and why it died in each. A requeued job goes straight back to PENDING. */
const endings: Readonly<Record<string, string | undefined>> = {
  COMPLETED: undefined,
  FAILED: undefined,
  TIMEOUT: deaths.time,
  OUT_OF_MEMORY: deaths.memory,
  NODE_FAIL: deaths.node,
  BOOT_FAIL: deaths.node,
  CANCELLED: deaths.cancelled,
  DEADLINE: "it could not finish before its deadline",
  PREEMPTED: "it was preempted",
};

/** `detail` is a reason from squeue, or CODE:SIGNAL from sacct. Slurm reports a failed launch as signal 53. */
function whyFailed(detail: string): string | undefined {
  const signal = Number(/^(?:\d+|RaisedSignal):(\d+)/.exec(detail)?.[1] ?? 0);
  if (signal === 53 || detail === "JobLaunchFailure") return deaths.launch;
  if (detail === "OutOfMemory") return deaths.memory;
  return signal ? deaths.signal(signal) : undefined;
}

function stateOf([state = "", end, detail = ""]: readonly string[], now: number): JobState {
  const word = state.split(" ")[0] ?? "";
  if (word in endings) {
    const killed = word === "FAILED" ? whyFailed(detail) : endings[word];
    return { phase: "ended", killed, ago: now - Number(end) || undefined };
  }
  if (word === "RUNNING") return { phase: "running" };
  if (word === "PENDING") return { phase: "queued", reason: detail === "None" ? undefined : detail };
  return { phase: /^(REQUEUE|RESV|SPECIAL|REVOKED)/.test(word) ? "queued" : "running", reason: word.toLowerCase() };
}

/**
 * The rows of a listing as their job's number and their other fields; null unless it is whole. The heading proves
 * that it is a listing, and sets it apart from banners.
 */
function rowsOf({ status, stdout }: Output, row: RegExp): (readonly [string, string[]])[] | null {
  const lines = stdout.split(/\r?\n/);
  const heading = lines.findIndex((line) => /^JOBID\|/i.test(line));
  if (status !== 0 || heading < 0) return null;
  const rows = lines.slice(heading + 1).filter((line) => /^\d|\|/.test(line));
  if (!rows.every((line) => row.test(line))) return null;
  return rows.map((line) => [String(Number.parseInt(line, 10)), line.split("|").slice(1)]);
}

/** The jobs in a listing of id, state, end and detail. An array is at work while any of its parts is. */
function parseListing(output: Output): ReadonlyMap<string, JobState> | null {
  const rows = rowsOf(output, /^\d[^|]*\|[A-Z_]+( by \d+)?\|[^|]*\|/);
  const now = Number(/^now (\d+)$/m.exec(output.stdout)?.[1]);
  const weight = (state: JobState) => (state.phase !== "ended" ? 2 : state.killed ? 1 : 0);
  const states = rows?.map(([id, fields]) => [id, stateOf(fields, now)] as const);
  return states ? new Map(states.sort(([, a], [, b]) => weight(a) - weight(b))) : null;
}

/** The user's own defaults could filter or reshape a listing. */
const plainly = `unset \${!SQUEUE_*} \${!SACCT_*} \${!SCANCEL_*}; export SLURM_TIME_FORMAT=%s; date '+now %s'`;

export function slurm(ask: Ask): Dialect {
  const query = (words: readonly string[]) => ask(`${plainly}; ${sh`${words}`}`);
  const squeue = (...words: string[]) => query(["squeue", "--all", "--states=all", ...words]);
  const sacct = (ids: readonly string[]) =>
    query(["sacct", "--allusers", "-X", "-P", `--jobs=${ids.join(",")}`, "--format=JobID,State,End,ExitCode"]);
  return {
    submitCommand,
    idIn,
    refusal,
    idPattern: /^[1-9]\d{0,8}$/,
    list: (ids) =>
      Effect.gen(function* () {
        const output = yield* squeue(`--jobs=${ids.join(",")}`, "--format=%i|%T|%e|%r");
        // Forgotten jobs are left out of a list, but one alone is an error.
        const isForgotten = ids.length === 1 && output.status === 1 && /Invalid job id specified/.test(output.stderr);
        const listed = isForgotten ? new Map<string, JobState>() : parseListing(output);
        if (!listed) return (): JobState => ({ phase: "unknown", reason: complaint("squeue", output) });
        const forgotten = ids.filter((id) => !listed.has(id));
        const accounts = forgotten.length > 0 ? parseListing(yield* sacct(forgotten)) : null;
        return (id: string): JobState => {
          // The accounts can lag, so they only say how a job ended, never whether.
          const account = accounts?.get(id);
          return listed.get(id) ?? (account?.phase === "ended" ? account : { phase: "ended" });
        };
      }),
    find: (token) =>
      Effect.map(ask(`${plainly}; squeue --all --states=all --user="$(id -u)" '--format=%i|%k'`), (output) => {
        const rows = rowsOf(output, /^\d[^|]*\|/);
        return rows ? (rows.find(([, [comment]]) => comment === token)?.[0] ?? null) : undefined;
      }),
    // Slurm's MinJobAge is 300 unless a site lowers it, and a submission may take the other 60.
    listedFor: () => 240,
    cancel: (id) => query(["scancel", id]),
    alreadyEnded: /Invalid job id specified|already completing or completed/,
  };
}
