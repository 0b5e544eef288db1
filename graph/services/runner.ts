// What the lifecycle asks of the place where a target runs. `runners/` has the two real ones, and tests fake it.

import type * as Effect from "effect/Effect";
import type { Scope } from "effect/Scope";
import type { Decision, Observed } from "../model/decide.ts";
import type { Failed, HostError, Mistake, Restart, Stop } from "../model/errors.ts";
import type { Contents, Marks, Snapshot } from "../model/files.ts";
import type { Json } from "../model/json.ts";
import type { Whereabouts } from "../model/outcome.ts";
import type { ResultRecord } from "../model/record.ts";
import type { Manifest, Sending } from "../model/shipment.ts";
import type { Tools } from "../model/tools.ts";
import type { Match } from "./adoption.ts";
import type { Files } from "./files.ts";
import type { Host } from "./host.ts";
import type { Signal } from "./signal.ts";
import type { Recipe, ResolvedTarget, Standing, TargetKey } from "./target.ts";
import type { Result, TaskContext } from "./task.ts";

/** What a new attempt is for, or what one that is under way should turn out to be. */
export interface Order {
  readonly key: TargetKey;
  readonly decision: Decision;
  /** What to run, or the directory to adopt. Neither, to go on adopting. */
  readonly recipe: Recipe | undefined;
  readonly match: Match | null;
  readonly inputs: Snapshot;
  readonly sent?: Sending | undefined;
  /** Of the inputs and of the results that the target uses. */
  readonly marks: Marks;
  /** The guessed tools. Ask once the files have been sent. */
  readonly tools: Effect.Effect<Tools, Stop>;
  readonly rerun: boolean;
  /** Files that a failed script left, with their signatures. They are no loss. */
  readonly leftovers: Readonly<Record<string, string>> | undefined;
}

/** One try at one key, with its place made ready. */
export interface Attempt extends Pick<TaskContext, "step" | "patiently" | "progress" | "resumed"> {
  /** Absent unless the target has `job`. */
  readonly job?: TaskContext["job"] | undefined;
  /** Where its outputs are. */
  readonly dir: string;
  /** Present if it only reads a result that was made elsewhere, perhaps by a job that has yet to end. */
  readonly adopted?: { whenFinished<A>(read: Effect.Effect<A, Stop>): Effect.Effect<A, Stop> } | undefined;
  /** As they were when it was opened, which an earlier command may have done. */
  readonly marks: Effect.Effect<Marks, Stop>;
  readonly tools: Tools;
  /** If the key has been tried before in this place, what tells this attempt from the others. */
  readonly repeat?: string | undefined;
  /** The tries that have failed just before it, if the runner counts them from one command to the next. */
  readonly retried?: number | undefined;
  /** Runs the target's `run`, and gives its value. */
  script(script: string): Effect.Effect<Json, Stop>;
  /** Surrounds all of the work, to end it at a timeout or when a job that it runs after is lost. */
  supervise<A>(work: Effect.Effect<A, Stop>): Effect.Effect<A, Stop | Restart>;
  /** An input that came or went while the script ran with no command watching. */
  strayInput(): Effect.Effect<string | undefined, Stop>;
  /** Keeps the result, and returns its record with what the runner adds. */
  commit(record: ResultRecord, result: Result<Json>): Effect.Effect<ResultRecord, Stop | Restart>;
  /**
   * Ends the attempt, and says whether this command saw the failure happen. It fails instead if the target must not
   * be tried again, or must start over whatever its `retries`.
   */
  fail(failure: Failed): Effect.Effect<{ readonly isWitnessed: boolean }, Stop | Restart>;
}

/** One target at its place. */
export interface Runner {
  readonly host: Effect.Effect<Host>;
  /** Where its records lie, and where its script runs. */
  readonly state: string;
  readonly cwd: string;
  readonly files: Files;
  /** The `PATH` that its script gets unless it sets one. */
  readonly path: string;
  readonly whereabouts: Whereabouts;
  /** What this pipeline has sent to its root. Absent where nothing can be sent. */
  readonly manifests?: Effect.Effect<readonly Manifest[], Stop> | undefined;
  /** The key's record, any damage to it, and any work under way. It changes no result. */
  observe(key: TargetKey): Effect.Effect<Observation, Stop>;
  /** What a dry run can add about the last observation, such as the state of a job. */
  foresee(decision: Decision, match: Match | null): Effect.Effect<{ reason?: string; failedBefore?: string }, Stop>;
  /** Waits for the target's locks and slots, and holds them until the scope closes. */
  claim(decision: Decision, isAdopting: boolean): Effect.Effect<void, Stop, Scope>;
  /** Puts a record's files back. */
  restore(record: ResultRecord, order: Pick<Order, "inputs" | "leftovers">): Effect.Effect<void, Stop | Restart>;
  /** Opens an attempt on the last observation, or joins the one that is open. */
  begin(order: Order): Effect.Effect<Attempt, Stop | Restart, Scope>;
  /** Stores a record that no attempt has just made. */
  save(record: ResultRecord): Effect.Effect<void, Stop>;
  /** Deletes those of these outputs that are as recorded, with every copy, unless one of their readers is at work. */
  discard(record: ResultRecord, paths: readonly string[], readers: Readers): Effect.Effect<void, HostError | Mistake>;
  /** On a host: brings this computer's copies of a result up to date. A dry run only looks. */
  fetch?(record: ResultRecord): Effect.Effect<Fetched | undefined, Stop>;
  /** On a host: the target's latest record, if this computer keeps it against a purge. */
  keptHere?(): ResultRecord | null;
}

/** The dependents of a result by label, each with its record if this command knows it. */
export type Readers = ReadonlyMap<string, ResultRecord | undefined>;

export interface Fetched {
  readonly copies: Contents;
  /** Some were not in place. */
  readonly isNew: boolean;
}

export interface Observation extends Observed {
  /** Those that the open attempt started from. */
  readonly marks?: Marks | undefined;
  /** The open attempt has started a script or a submission. */
  readonly hasBegun?: boolean | undefined;
  /** The shared result does not serve this subject, which needs one of its own. */
  readonly isForOthers?: boolean | undefined;
  /** Directories that were adopted before and have lost files since. */
  readonly spoiled?: Effect.Effect<readonly string[], Stop> | undefined;
}

/** The outputs of a target that no instance declares any more. */
export interface Orphans {
  readonly label: string;
  readonly host: string | undefined;
  readonly isPlain: boolean;
  /** The patterns under which they were written, and the keys of the target's last two attempts. */
  readonly patterns: readonly string[];
  readonly keys: readonly string[];
  /** If they are fetched copies, what those held. */
  readonly copies?: Contents | undefined;
  /** Whether a file is still declared, and so stays. */
  isDeclared(path: string): boolean;
  /** Whether a target that is at work may be using them. */
  isUsedBy(label: string): boolean;
  /** No target can bring them back, since theirs has left the pipeline. */
  readonly isForGood: boolean;
}

export interface Runners {
  /** `standing` is where the runner tells the jobs that run after this one how far it has come. */
  open(target: ResolvedTarget, standing: Signal<Standing>): Effect.Effect<Runner, Stop>;
  /** Stores orphans or sets them aside. Gives how many were moved, or null if live work uses them. */
  retire(orphans: Orphans): Effect.Effect<number | null, Stop>;
  /** This computer's files. */
  readonly filesHere: Files;
  /** The stores that `--store` names, if any. */
  readonly shared: SharedStores | undefined;
}

export interface SharedStores {
  /** Makes a result from the first store that has one restorable here, and returns that store's address. */
  fetch(
    target: ResolvedTarget,
    key: TargetKey,
    toolsNow: (names: readonly string[]) => Effect.Effect<Tools, Stop>,
  ): Effect.Effect<string | undefined>;
  /** Gives a result to each store that lacks it. `renew` replaces what they have. */
  upload(target: ResolvedTarget, record: ResultRecord, renew: boolean): Effect.Effect<void>;
}
