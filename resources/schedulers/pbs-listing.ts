// Reads the output of PBS's qstat into jobs and their states.
import { type JobEnding, type JobState, type Output, parseDuration } from "../../graph/index.ts";
import { complaint, deaths, endingFor, hasToken } from "./batch.ts";

export const tokenVariable = "OMEGA_PIPELINE_TOKEN";

export const idPattern: RegExp = /^\d+(\[\d*\])?(\.[\w.-]+)?$/;

export interface PbsJob {
  readonly id: string;
  readonly state: string;
  readonly substate: number;
  readonly comment: string | undefined;
  /** Absent if it never ran. */
  readonly exit: number | undefined;
  /** Seconds since it ended. */
  readonly ago: number | undefined;
  readonly ran: JobEnding["ran"];
  /** The jobs that it was submitted to wait for. */
  readonly parents: readonly string[];
  /** The jobs for which it is held now. */
  readonly awaited: readonly string[];
  /** Its token variable and qsub's arguments. Either shows the token, should a site's hook remove the other. */
  readonly marks: string;
}

export const carriesToken = (job: PbsJob, token: string): boolean => hasToken(job.marks, token);

/** Jobs by their number: those described, and those that qstat says it no longer has. */
export interface Listing {
  readonly jobs: ReadonlyMap<string, PbsJob>;
  readonly gone: ReadonlySet<string>;
  /** Why a job is in neither. */
  readonly trouble: string;
}

/** The number in a job id, with a subjob's index. Jobs are compared by it, since PBS sometimes shortens the server's name. */
export const numberOf = (id: string): string => /^\d+(\[\d+\])?/.exec(id)?.[0] ?? "";

/** The id of a subjob's array. */
export const wholeJob = (id: string): string => id.replace(/\[\d+\]/, "[]");

function field(text: string, name: string): string | undefined {
  const match = new RegExp(`"${name}"\\s*:\\s*(?:"((?:[^"\\\\\\n]|\\\\.)*)"|(-?\\d+))`).exec(text);
  return match?.[1] ?? match?.[2];
}

/** PBS prints a job's start in the server's time zone, so it is counted back from the end. */
function runOf(text: string): JobEnding["ran"] {
  const used = /"resources_used"\s*:\s*\{([^}]*)\}/.exec(text)?.[1] ?? "";
  const seconds = parseDuration(field(used, "walltime") ?? "");
  const ended = 1000 * Number(field(text, "history_timestamp"));
  return seconds ? { began: ended - 1000 * seconds, ended, nodes: Number(field(text, "nodect")) } : undefined;
}

const parentsIn = (text: string): readonly string[] =>
  [...text.matchAll(/\bafter(?:any|ok|notok):(\d[\w.:@[\]-]*)/g)]
    .flatMap(([, list = ""]) => list.replace(/@[\w.-]*(:\d{5}(?![\d.@]))?/g, "").split(":"))
    .filter((id) => idPattern.test(id));

/**
 * Reads `qstat -f -F json`. A backslash in any job's variables makes the whole invalid as JSON for as long as that job
 * is listed, so the few fields that matter are picked out of the text. The exit status is ignored, since qstat
 * fails if even one of the ids is unknown.
 */
export function parseQstat({ status, stdout, stderr }: Output): Listing {
  const isWhole = status !== 124 && /^\}|\}\s*\}\s*\}\s*$/m.test(stdout);
  const [head = "", ...parts] = isWhole ? stdout.split(/"(\d+(?:\[\d*\])?(?:\.[\w.-]+)?)"\s*:\s*\{/) : [];
  const jobs = new Map<string, PbsJob>();
  for (let index = 0; index < parts.length; index += 2) {
    const [id = "", whole = ""] = parts.slice(index, index + 2);
    const text = whole.replace(/^([ \t]+)"Variable_List"\s*:\s*\{\n[\s\S]*?^\1\}/m, "");
    const state = field(text, "job_state");
    if (!state || !/^[A-Z]$/.test(state)) continue;
    const exit = field(text, "Exit_status");
    const submitArguments = field(text, "Submit_arguments") ?? "";
    const depend = field(text, "depend") ?? "";
    jobs.set(numberOf(id), {
      id,
      state,
      substate: Number(field(text, "substate")),
      comment: field(text, "comment"),
      exit: exit === undefined ? undefined : Number(exit),
      ago: Number(field(head, "timestamp")) - Number(field(text, "history_timestamp")) || undefined,
      ran: runOf(text),
      parents: parentsIn(`${depend} ${submitArguments}`),
      awaited: state === "H" ? parentsIn(depend) : [],
      marks: `${field(whole, tokenVariable) ?? ""} ${submitArguments}`,
    });
  }
  const gone = [...stderr.matchAll(/Unknown Job Id:? (\d+)|(\d+)\S* Job has finished/g)];
  return {
    jobs,
    gone: new Set(gone.map(([, unknown, finished]) => unknown ?? finished ?? "")),
    trouble: complaint("qstat", { status, stdout, stderr }),
  };
}

export const wasDeletedUnstarted = (job: PbsJob): boolean => job.state === "F" && job.exit === undefined;

/** Whether PBS has stopped trying to launch a job. Only an operator can lift that hold. */
export const isGivenUp = (job: PbsJob): boolean =>
  job.state === "H" && /too many failed attempts to run/i.test(job.comment ?? "");

/** The exit statuses by which PBS says that it ended a job. */
const endedBy: Readonly<Record<number, string>> = {
  [-1]: deaths.launch,
  [-2]: deaths.launch,
  [-3]: deaths.launch,
  [-4]: deaths.node,
  [-14]: deaths.node,
  [-20]: deaths.node,
  [-26]: deaths.memory,
  [-27]: deaths.memory,
  [-29]: deaths.time,
};

const substates = { terminated: 91, finished: 92 };

function whyKilled({ id, exit, substate }: PbsJob): string | undefined {
  // PBS may keep no more of an ended subjob than its substate.
  if (exit === undefined)
    return id === wholeJob(id) || substate === substates.terminated ? deaths.cancelled : undefined;
  if (exit < 0) return endedBy[exit] ?? `PBS ended it with status ${exit}`;
  if (substate === substates.terminated) return deaths.cancelled;
  return exit > 256 ? deaths.signal(exit - 256) : undefined;
}

const waits: Readonly<Record<string, string>> = {
  H: "held",
  W: "waiting for its start time",
  T: "in transit",
  M: "moved to another server",
  S: "suspended",
  U: "suspended",
};

export function stateOf(job: PbsJob): JobState {
  const { state, awaited, comment } = job;
  if (state === "F" || state === "X") return endingFor(whyKilled(job), job.ago, job.ran);
  if (state === "M" && job.substate === substates.finished) return { phase: "ended" };
  if ("RBE".includes(state)) return { phase: "running" };
  if (isGivenUp(job))
    return { phase: "queued", reason: comment, stuck: { phase: "ended", killed: `${deaths.launch} (${comment})` } };
  const behind = awaited.length > 0 ? `held behind ${awaited.join(", ")}` : undefined;
  return {
    phase: "queued",
    reason: behind ?? (state === "Q" || state === "H" ? comment : undefined) ?? waits[state],
  };
}
