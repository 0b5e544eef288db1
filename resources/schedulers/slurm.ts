// The Slurm dialect: submits with sbatch, follows with squeue and sacct, and cancels with scancel.
import * as Effect from "effect/Effect";
import { type HostError, type JobState, type Output, type Scheduler, type Submission, sh } from "../../graph/index.ts";
import {
  type Ask,
  asOperand,
  clockTime,
  complaint,
  type Dialect,
  deaths,
  endingFor,
  hasToken,
  idReused,
  largestArray,
  mebibytes,
} from "./batch.ts";

/** A path as `--output` takes it. Slurm expands `%`, except in a path with a backslash, where it unescapes instead. */
const literalPath = (path: string): string =>
  path.includes("\\") ? path.replaceAll("\\", "\\\\") : path.replaceAll("%", "%%");

/**
 * The `--export` that takes a job's `variables` to it, by name, so that no value is on the command line. sbatch keeps
 * only its last `--export`, so this one repeats what the user's asks for.
 */
function exportOption({ variables, options = [] }: Submission): readonly string[] {
  if (variables.length === 0) return [];
  const given = options.flatMap((word, at) =>
    options[at - 1] === "--export" ? word : (/^--export=(.*)/s.exec(word)?.[1] ?? []),
  );
  const items = (given.at(-1) ?? "ALL").split(",").filter((item) => !/^(NONE|NIL|)$/i.test(item));
  return [`--export=${[...items, ...(items.includes("ALL") ? [] : variables)].join(",")}`];
}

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
    ...option("cpus-per-task", job.threads),
    ...option("gpus-per-node", job.gpus),
    ...option("mem", job.memory && `${mebibytes(job.memory)}M`),
    ...option("constraint", job.constraint),
    ...option("signal", job.warning && `B:USR1@${job.warning}`),
    ...option("output", job.log && literalPath(job.log) + (job.elements ? ".%a" : "")),
    ...option("array", job.elements && `0-${job.elements - 1}`),
    ...(job.options ?? []),
    ...exportOption(job),
    `--comment=${job.token}`,
    asOperand(job.script),
  ];
}

/** The id in sbatch's output. A bare number (`--parsable`) counts only without an error, since a banner may hold one. */
function idIn(output: string): string | null {
  const announced = /Submitted batch job (\d+)/.exec(output) ?? /^(\d+);[\w.-]+\r?$/m.exec(output);
  if (announced) return announced[1] ?? null;
  return /^sbatch: error/m.test(output) ? null : (output.match(/^\d+$/gm)?.at(-1) ?? null);
}

const unheard = /timed out|zero bytes were transmitted|\((send|receive|shutdown) failure\)|connection reset/i;
const passing = [
  /(Max|Grp)Submit|controller \(connect failure\)|controller in standby mode/,
  /submission failed: (Resource temporarily unavailable|System submissions disabled|Unable to create job record)/,
];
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
  if (/Invalid job array specification/.test(output)) return "smaller";
  if (passing.some((words) => words.test(output))) return "later";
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
  PREEMPTED: deaths.preempted,
};

/** `detail` is a reason from squeue, or CODE:SIGNAL from sacct. Slurm reports a failed launch as signal 53. */
function whyFailed(detail: string): string | undefined {
  const signal = Number(/^(?:\d+|RaisedSignal):(\d+)/.exec(detail)?.[1] ?? 0);
  if (signal === 53 || detail === "JobLaunchFailure") return deaths.launch;
  if (detail === "OutOfMemory") return deaths.memory;
  return signal ? deaths.signal(signal) : undefined;
}

function stateOf(state: string, end: string, detail: string, now: number, [start, nodes]: readonly string[]): JobState {
  const word = state.split(" ")[0] ?? "";
  if (word in endings) {
    const killed = word === "FAILED" ? whyFailed(detail) : endings[word];
    return endingFor(killed, now - Number(end) || undefined, {
      began: 1000 * Number(start),
      ended: 1000 * Number(end),
      nodes: Number(nodes),
    });
  }
  if (word === "RUNNING") return { phase: "running" };
  if (word === "PENDING") return { phase: "queued", reason: detail === "None" ? undefined : detail };
  return { phase: /^(REQUEUE|RESV|SPECIAL|REVOKED)/.test(word) ? "queued" : "running", reason: word.toLowerCase() };
}

/** Follows every field of a listing. Slurm prints comments and paths unescaped, so `|` or a newline would not do. */
const separator = "<|>";

const wholeJob = (id: string): string => String(Number.parseInt(id, 10));

/** A job, or one part of an array or of a heterogeneous job. */
interface Row {
  /** The whole job's. */
  readonly id: string;
  /** Such as `12_3`, for an element. */
  readonly fullId: string;
  readonly state: JobState;
  /** The fields that can hold a token: from squeue the comment and the script, from sacct the submit command. */
  readonly marks: readonly string[];
}

/**
 * Reads a listing of id, state, end, detail, marks, start and nodes; null unless it is whole. Banners may come before its heading
 * and after its last row.
 */
function parseListing({ status, stdout }: Output): readonly Row[] | null {
  const records = stdout.replaceAll("\r\n", "\n").split(`${separator}\n`);
  const rest = records.pop() ?? "";
  const [heading = "", ...rows] = records;
  if (status !== 0 || !heading.toUpperCase().includes(`JOBID${separator}`) || /^\d|<\|>/.test(rest)) return null;
  const now = Number(/^now (\d+)$/m.exec(heading)?.[1]);
  const table = rows.map((row) => row.split(separator));
  if (!table.every(([id = "", state = ""]) => /^\d/.test(id) && /^[A-Z_]+( by \d+)?$/.test(state))) return null;
  return table.map(([id = "", state = "", end = "", detail = "", ...marks]) => ({
    id: wholeJob(id),
    fullId: id,
    state: stateOf(state, end, detail, now, marks.slice(-2)),
    marks,
  }));
}

const carriesToken = ({ marks }: Row, token: string): boolean => marks.some((text) => hasToken(text, token));

/** A job is at work while any of its parts is, and was killed if any of them was. */
function stateOfParts(parts: readonly Row[]): JobState | undefined {
  const states = parts.map(({ state }) => state);
  return (
    states.findLast(({ phase }) => phase !== "ended") ??
    states.findLast((state) => state.phase === "ended" && state.killed) ??
    states.at(-1)
  );
}

/**
 * A job that squeue has forgotten has ended. sacct's records can lag, so they only say how. They are ignored if they
 * show a submit command that lacks the token, since they then describe another job with the same id.
 */
function stateOfForgotten(records: readonly Row[], token: string | undefined): JobState {
  const known = records.filter(({ marks: [submitLine] }) => submitLine);
  const isAnother = token && known.length > 0 && !known.some((row) => carriesToken(row, token));
  const state = isAnother ? undefined : stateOfParts(records);
  return state?.phase === "ended" ? state : { phase: "ended" };
}

function groupById(rows: readonly Row[]): ReadonlyMap<string, readonly Row[]> {
  const groups = new Map<string, Row[]>();
  for (const row of rows) {
    for (const id of new Set([row.id, row.fullId])) groups.get(id)?.push(row) ?? groups.set(id, [row]);
  }
  return groups;
}

/** Bash to run before a client: drops the user's defaults, which could filter a listing, and prints the host's time. */
const clientSetup = `unset \${!SQUEUE_*} \${!SACCT_*} \${!SCANCEL_*}; export SLURM_TIME_FORMAT=%s; date '+now %s'`;

const ofUser = '--user="$(id -u)"';

const squeueFormat = ["%i", "%T", "%e", "%r", "%k", "%o", "%S", "%D"].map((field) => field + separator).join("");

/** Up to this many jobs that are not among the user's are asked for one by one. */
const mostSingly = 10;

/** `stateDir` is the directory on the host in which the engine writes its own job scripts. */
export function slurm(ask: Ask, stateDir: string): Dialect {
  const query = (script: string) => ask(`${clientSetup}; ${script}`);
  const squeue = sh`squeue --all --array --states=all --format=${squeueFormat}`;
  const sacct = sh`sacct --allusers -X --parsable --delimiter=${separator} --format=JobID,State,End,ExitCode,SubmitLine,Start,NNodes`;
  /** Whether a job's comment was replaced: it runs a script that only the engine submits, yet shows no token at all. */
  const lostItsToken = ({ marks: [comment = "", script = ""] }: Row): boolean =>
    script.startsWith(`${stateDir}/`) && !/omega-pipeline-\w+-\d/.test(`${comment} ${script.slice(stateDir.length)}`);
  /** The rows of these jobs, or why there are none. */
  const listing = (ids: readonly string[], filter = ""): Effect.Effect<readonly Row[] | string, HostError> =>
    Effect.map(query(`${squeue} ${filter} ${sh`--jobs=${ids.join(",")}`}`), (output) => {
      // squeue leaves forgotten jobs out of a listing, but fails if it was asked for just one.
      const isForgotten = ids.length === 1 && output.status === 1 && /Invalid job id specified/.test(output.stderr);
      return isForgotten ? [] : (parseListing(output) ?? complaint("squeue", output));
    });
  /**
   * `listing`, at little cost to the controller: squeue loads every job of the machine unless it is given one user or
   * one id. A job that is not among the user's may be forgotten, or another user's.
   */
  const lightListing = (ids: readonly string[]): Effect.Effect<readonly Row[] | string, HostError> =>
    Effect.gen(function* () {
      const own = ids.length > 1 ? yield* listing(ids, ofUser) : [];
      if (typeof own === "string") return own;
      const listed = groupById(own);
      const others = ids.filter((id) => !listed.has(id));
      const rows = [...own];
      for (const group of others.length > mostSingly ? [others] : others.map((id) => [id])) {
        const more = yield* listing(group);
        if (typeof more === "string") return more;
        rows.push(...more);
      }
      return rows;
    });
  return {
    submitCommand,
    idIn,
    refusal,
    canWarn: true,
    idPattern: /^[1-9]\d{0,8}(_\d{1,7})?$/,
    arrays: {
      largest: largestArray(ask, "scontrol show config", /\b(?:MaxArraySize|max_array_tasks) *= *(\d+)/g),
      indexVariable: "SLURM_ARRAY_TASK_ID",
      elementId: (id, index) => `${id}_${index}`,
    },
    list: (ids) =>
      Effect.gen(function* () {
        const rows = yield* lightListing([...new Set(ids.map(wholeJob))]);
        if (typeof rows === "string") return (): JobState => ({ phase: "unknown", reason: rows });
        const listed = groupById(rows);
        const forgotten = [...new Set(ids.filter((id) => !listed.has(id)).map(wholeJob))].join(",");
        const records = forgotten ? parseListing(yield* query(`${sacct} ${sh`--jobs=${forgotten}`}`)) : null;
        const accounts = groupById(records ?? []);
        return (id: string, token?: string): JobState => {
          const parts = listed.get(id) ?? [];
          const state = stateOfParts(parts);
          if (!state) return stateOfForgotten(accounts.get(id) ?? [], token);
          return !token || parts.some((row) => carriesToken(row, token) || lostItsToken(row)) ? state : idReused;
        };
      }),
    find: (token) =>
      Effect.map(query(`${squeue} ${ofUser}`), (output) => {
        const rows = parseListing(output);
        return rows ? (rows.find((row) => carriesToken(row, token))?.id ?? null) : undefined;
      }),
    // Slurm lists an ended job for 300 seconds by default (MinJobAge), less the 60 that a submission may take.
    listedFor: () => 240,
    cancel: (id) => query(sh`scancel ${id}`),
    alreadyEnded: /Invalid job id specified|already completing or completed/,
  };
}
