// A task kind: what `uses:` names, and what the engine offers it.

import type * as Effect from "effect/Effect";
import type * as Schema from "effect/Schema";
import type { Failed, Stop, Withheld } from "../model/errors.ts";
import type { Ended, PastEnding } from "../model/outcome.ts";
import type { HostSpec } from "../model/pipeline.ts";
import type { Host } from "./host.ts";
import type { QueueOptions } from "./scheduler.ts";

/** How a target named in `wants` ended. */
export interface Wanted extends Ended {
  /** As in `suite:aurora/intel`. */
  readonly target: string;
  /** The part before the colon. */
  readonly name: string;
  /** The part after it; empty without `for`. */
  readonly id: string;
  /** `built` stands for every kind of success. */
  readonly state: "built" | "failed" | "blocked" | "skipped";
  /** For a blocked target, these two and `code`, `detail` and `log` describe the failure that blocked it. */
  readonly cause: string | null;
  readonly reason: string | null;
  /** Its other results and coded failures, for this subject and on this computer, oldest first. See `remembers`. */
  readonly earlier: readonly PastEnding[];
}

/** The latest result, for this subject and on this computer, of a target named in `recalls`. */
export interface Recalled extends Pick<Wanted, "target" | "name" | "id" | "value"> {
  /** This command made it: no earlier one had this result. */
  readonly isNew: boolean;
  /** A target that it was made from, and that has since been redone or is being redone. */
  readonly overtakenBy: string | undefined;
}

/** `exists` covers a result that would be adopted, and work that is under way. `failed` is a failure that is kept. */
export type Prospect = "exists" | "failed" | "missing";

/** The targets under `may-need`, by their labels. None is built until it is asked for. */
export interface MayNeed {
  readonly targets: readonly string[];
  /** Builds these side by side, and tells how each ended, as for `wants`. It stops if one is withheld or still going on. */
  ask(targets: readonly string[]): Effect.Effect<readonly Wanted[], Stop>;
  /** What a dry run finds of these. */
  look(targets: readonly string[]): Effect.Effect<ReadonlyMap<string, Prospect>, Stop>;
  /** Says that a failure, named by a `cause`, is an answer that the kind has taken in. It then does not fail the command. */
  tolerate(target: string): void;
}

/** What earlier commands saw of a target that is on a host, or that some target wants or recalls. */
export interface LastSeen {
  readonly target: string;
  readonly job: string | undefined;
  /** Its work was going on, or was left to a host by `--detach`, and no command has seen it end. */
  readonly isUnread: boolean;
  /** Milliseconds since 1970. */
  readonly at: number;
  /** When `--rerun` last made it run again, if ever. Unlike the rest, this also tells of the present command. */
  readonly rerunAt?: number | undefined;
  /** Oldest first. Of a target that no task kind wants, only the latest result is kept. */
  readonly endings: readonly PastEnding[];
}

export interface Step {
  /** Bash, run with `errexit` and `pipefail` in the target's directory. */
  readonly script: string;
  /** How data reaches the script. It also sees PATH, HOME, USER, TMPDIR, LANG, TERM and the target's variables. */
  readonly env?: Readonly<Record<string, string>>;
  /** A file that tells more of its progress than its output does, for `log` to show. */
  readonly shows?: string | undefined;
  /** If the target has `job`, this step is that job. At most one step of a task may say so. */
  readonly inJob?: boolean | undefined;
  /** Held while it runs, as is the target's own `lock`. */
  readonly lock?: string;
}

export interface StepEnd {
  readonly status: number;
  /** The path of its output. */
  readonly log: string;
}

/** A program that submits a job itself. Its job carries no token, so a lost reply is settled only by `--rerun`. */
export interface Submitter {
  /** Bash that submits once, behind these jobs however they end. */
  command(behind: readonly string[], options: QueueOptions): string;
  /** The words that stand just before the job's id in its output. */
  readonly idAfter: string;
  /** Words that it prints before it calls the scheduler. If it ends without them, there is no job. */
  readonly announcement: string;
}

export interface Job {
  /** A batch script, relative to the target's directory, from which it is submitted; or what submits one. */
  readonly script: string | Submitter;
  /** A file that gets the job's id and a newline. If someone else has put an id there first, that job is followed instead. */
  readonly idFile?: string;
  /** Runs just before a submission, which may be days after the script was written, and never once there is a job. */
  readonly check?: Effect.Effect<void, Stop>;
  /** Where the scheduler puts the job's output, if the script does not say. */
  readonly log?: string;
}

export interface JobEnd {
  readonly id: string;
  /** Why the scheduler stopped it, if it did. Absence never means success: judge the files. */
  readonly killed?: string | undefined;
  /** It used up its time or its memory, as it would if it were submitted again unchanged. */
  readonly ranOut?: boolean | undefined;
}

export interface Surroundings {
  readonly target: string;
  /** The host named by `on`, else this computer. */
  readonly host: Host;
  /** The target's `dir`, else the host's root, else the pipeline's directory. Absolute. */
  readonly dir: string;
  /** The directory of the pipeline's state on this computer. */
  readonly state: string;
  /** The digest of the image that its steps run in, if it has `container`. */
  readonly image: string | undefined;
  /** The addresses that `--store` gave, in order. */
  readonly stores: readonly string[];
  /** The selectors that the command was given. */
  readonly goals: readonly string[];
  /** The pipeline's `hosts`. */
  readonly hosts: Readonly<Record<string, HostSpec>>;
  /** Tells the user something. */
  note(text: string): void;
  /** Names targets worth making next, and the gate that they need. */
  suggest(targets: readonly string[], gate?: string): void;
  /**
   * What earlier commands on this computer saw of this subject's targets. None of it enters the key. The commands are
   * those whose parameters with `apart` were as they are now, or with `"by default"` were at their defaults.
   */
  lastSeen(which?: "by default"): readonly LastSeen[];
  /** Prints a product, such as a report, exactly as given. */
  print(text: string): void;
}

/**
 * An attempt outlives the command. The next command attaches by running the task's Effect again from the top: steps
 * and the job that were started are then joined, not repeated. So everything else in it must be safe to repeat.
 */
export interface TaskContext extends Surroundings {
  readonly wants: readonly Wanted[];
  readonly recalled: readonly Recalled[];
  readonly mayNeed: MayNeed;
  /** The directory holds an earlier attempt that was cut short. Only for `resumable` kinds. */
  readonly resumed: boolean;
  /** For a kind under `adopt`: directories that were used before and have lost files since. */
  readonly spoiled: readonly string[];
  /** Call just before the action behind the kind's gate, saying exactly what it is. */
  permit(action: string): Effect.Effect<void, Withheld>;
  /** Runs a script once per attempt and name, detached if the target has `on`. A status other than 0 is no error. */
  step(name: string, step: Step): Effect.Effect<StepEnd, Stop>;
  /** Submits once per attempt, behind `--submit`, with the target's `job` and `after`, and waits for the end. */
  job(job: Job): Effect.Effect<JobEnd, Stop>;
  /** Repeats a look at a finished job's files while it fails, for as long as they may still be on their way. */
  patiently<A, R>(look: Effect.Effect<A, Stop, R>): Effect.Effect<A, Stop, R>;
  /** Has a measure such as "12 of 25 tasks" shown beside the target while it waits for a step or a job. */
  progress(measure: Effect.Effect<string | null, Stop>): void;
}

export interface Result<Value> {
  readonly value: Value;
  /** Files that the value speaks for, absolute or relative to the directory. If one goes or changes, so does the result. */
  readonly files?: readonly string[];
  /** Files in its `dir` that must merely still be there, being too large to hash. */
  readonly witnesses?: readonly string[];
  /** There turned out to be nothing to do, for this reason. Nothing is recorded. Only without `on`, `dir` and `job`. */
  readonly skipped?: string | undefined;
  /** The result serves only the subjects (pull requests) that waited for it. */
  readonly private?: boolean;
}

/** What `uses:` names. */
export interface TaskKind<Args, Value, Services = never> {
  readonly name: string;
  readonly description: string;
  /** Enters the key: raise it when the same arguments would give another result. */
  readonly version: number;
  /** The hashes of a user's kind's files, by path. They enter the key. */
  readonly sources?: Readonly<Record<string, string>>;
  /** The versions of the packages that a user's kind imports, by name. They enter the key too. */
  readonly packages?: Readonly<Record<string, string>>;
  // biome-ignore lint/suspicious/noExplicitAny: any encoding will do
  readonly args: Schema.Schema<Args, any>;
  /** Values are stored as JSON, and are never secret. */
  readonly value: Schema.Schema<Value>;
  /** Arguments that say how to get the result and not what it is. They stay out of the key. */
  readonly unkeyed?: readonly (keyof Args & string)[];
  /** The files that these arguments name. They are inputs, as if the target listed them. */
  reads?(args: Args): readonly string[];
  /** The flag that `permit` asks for. */
  readonly gate?: string;
  /** It looks at things that no key covers, so its targets run every time, as with `always: true`. */
  readonly always?: boolean;
  /** It can go on in the directory of an attempt that was cut short. */
  readonly resumable?: boolean;
  /** It reads `earlier` of the targets that it `wants`. That is empty for other kinds, since it enters the key. */
  readonly remembers?: boolean;
  /** The failure that a value stands for. The result is kept like any other, and fails its target until `--rerun`. */
  failure?(value: Value, target: string): Failed | undefined;
  run(args: Args, context: TaskContext): Effect.Effect<Result<Value>, Stop, Services>;
  /** Reads a finished result in `context.dir`, for a target that has adopted that directory. */
  collect?(context: Surroundings): Effect.Effect<Result<Value>, Stop, Services>;
  /** Called in every real run that has the result, new or cached, to print it or to remark on it. */
  announce?(value: Value, args: Args, context: Surroundings): Effect.Effect<void, Failed, Services>;
}

// biome-ignore lint/suspicious/noExplicitAny: the engine checks arguments and values against the kind's own schemas
export type AnyTaskKind<Services = never> = TaskKind<any, any, Services>;

/** Task kinds by name, each loaded when a pipeline first uses it. */
export type TaskKinds<Services = never> = Readonly<Record<string, () => Promise<AnyTaskKind<Services>>>>;
