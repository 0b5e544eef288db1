// A host's batch queue.

import type * as Effect from "effect/Effect";
import type { Failed, Waiting } from "../model/errors.ts";
import type { Span } from "../model/usage.ts";

export interface QueueOptions {
  readonly queue?: string | undefined;
  readonly qos?: string | undefined;
  readonly account?: string | undefined;
  /** Seconds. */
  readonly walltime?: number | undefined;
  readonly nodes?: number | undefined;
  readonly tasks?: number | undefined;
  /** For each task. */
  readonly threads?: number | undefined;
  /** For each node. */
  readonly gpus?: number | undefined;
  /** Bytes, for each node. */
  readonly memory?: number | undefined;
  /** The kind of node, in the site's words. */
  readonly constraint?: string | undefined;
  /** Seconds before the end of its wall time at which the batch script is to get SIGUSR1. */
  readonly warning?: number | undefined;
  /** Passed to the scheduler as they are. */
  readonly options?: readonly string[] | undefined;
}

export interface Submission extends QueueOptions {
  /** Relative to the directory that the command is run in. */
  readonly script: string;
  /** Unique to this submission; `find` looks it up. */
  readonly token: string;
  /** Jobs that must have ended first, however they end. */
  readonly behind: readonly string[];
  /** Each element of an array adds its index to this name. */
  readonly log?: string | undefined;
  /** Makes it an array of this many elements, counted from 0. */
  readonly elements?: number | undefined;
  /** Variables of the submitting shell that the job must get. */
  readonly variables: readonly string[];
}

/** A job is known by its token too, since a scheduler may give its id to another. */
export interface QueuedJob {
  readonly id: string;
  readonly token?: string | undefined;
}

/** What the engine must know of batch systems in general, before it has a host. */
export interface BatchSystems {
  /** The schedulers' own programs, which are no target's tools. */
  readonly commands: readonly string[];
  /** Bash for the names of the host's variables that a submit command gets. */
  readonly submitVariables: string;
  /** Bash for the names of the allocation's variables that a job's script gets. */
  readonly jobVariables: string;
  /** Bash that a batch script runs first. */
  readonly jobPrelude: string;
  /** The variables that tell a job where it was submitted from. */
  readonly submitDirVariables: readonly string[];
  /** Bash for the number of processors that a job has been given on its node. */
  readonly cpus: string;
  /** The variables that tell programs and launchers how many threads each task has. */
  readonly threadVariables: readonly string[];
  /** What the header of a batch script asks for. */
  requestIn(script: string): Pick<QueueOptions, "nodes" | "walltime">;
  /** Those of a job's `options` that shape its computation, and so enter its key. */
  shapingOptions(options: readonly string[]): readonly string[];
  isArray(options: readonly string[]): boolean;
  /** Whether a file has the name that a scheduler gives a job's output by default. */
  isOutputOf(id: string, file: string): boolean;
}

export interface JobEnding {
  readonly phase: "ended";
  /** The scheduler's account of a job that it, or someone, stopped: a time limit, memory, a lost node. */
  readonly killed?: string | undefined;
  /** It was killed only because its time was up, or because another job needed its nodes. */
  readonly isInterrupted?: boolean | undefined;
  /** It used up its time or its memory, as it would if it were submitted again unchanged. */
  readonly ranOut?: boolean | undefined;
  /** It never started, because a job that it queued behind was deleted. */
  readonly dropped?: boolean | undefined;
  /** Seconds since it ended, if the scheduler says. */
  readonly ago?: number | undefined;
  /** When it ran and on how many nodes, if the scheduler says. */
  readonly ran?: Omit<Span, "job"> | undefined;
}

export type JobState =
  | {
      readonly phase: "queued" | "running";
      readonly reason?: string | undefined;
      /** For a job that the scheduler will hold for ever: how it counts once its owner has cancelled it. */
      readonly stuck?: JobEnding | undefined;
    }
  | JobEnding
  /** The scheduler did not answer. */
  | { readonly phase: "unknown"; readonly reason: string };

export interface JobArrays {
  /** The most elements that the site lets an array have. */
  readonly largest: Effect.Effect<number, Waiting | Failed>;
  /** The variable that tells an element its index. */
  readonly indexVariable: string;
  /** The id by which one element is followed and cancelled. */
  elementId(id: string, index: number): string;
}

export interface Scheduler {
  readonly arrays?: JobArrays | undefined;
  /** It sends the signal that `warning` asks for. */
  readonly canWarn?: boolean | undefined;
  /** Puts in place whatever the submit command needs. */
  readonly prepare: Effect.Effect<void, Waiting | Failed>;
  /** The command that submits, word by word. */
  submitCommand(submission: Submission): readonly string[];
  /** The job's id in that command's output, among any banners. */
  idIn(output: string): string | null;
  /**
   * Why a submit command failed: a limit or an outage that will pass, an array that is too large, a refusal for good,
   * or a reply that may have been lost.
   */
  refusal(output: string): "later" | "smaller" | "refused" | "unsure";
  /** The job that carries a token, null if a successful listing has none, undefined without a listing. */
  find(token: string): Effect.Effect<string | null | undefined, Waiting | Failed>;
  /** Seconds for which `find` still knows a job that has ended, as far as the listings so far have shown. */
  listedFor(): number;
  /**
   * A job's state now. Calls made at the same time share one query. With the token of its submission, a job whose id
   * now belongs to another job has ended. Give no token for a job that `submitCommand` did not submit.
   */
  state(id: string, token?: string): Effect.Effect<JobState, Waiting | Failed>;
  cancel(id: string): Effect.Effect<void, Waiting | Failed>;
  /** Bash that removes what the queue keeps of a job whose result has been recorded. */
  forget?(id: string): string;
  /** Milliseconds between polls: at least, and once nothing has changed for a while. */
  readonly pace: { readonly first: number; readonly settled: number };
  /** Milliseconds that a job's files may take to appear after it has left the queue. */
  readonly grace: number;
}

export const stuckEnding = (state: JobState): JobEnding | undefined =>
  state.phase === "queued" ? state.stuck : undefined;

export function describeJob(id: string, state: JobState): string {
  const [how, why] =
    state.phase === "ended"
      ? ["has ended", state.killed]
      : [state.phase === "unknown" ? "is in an unknown state" : `is ${state.phase}`, state.reason];
  return `job ${id} ${how}${why ? ` (${why})` : ""}`;
}
