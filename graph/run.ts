import * as Effect from "effect/Effect";
import type { Containers } from "./container.ts";
import { Waiting } from "./errors.ts";
import type { Host, HostError, Hosts } from "./host.ts";
import type { Ledger } from "./hosted/ledger.ts";
import type { JsonObject } from "./json.ts";
import type { Pipeline } from "./language/pipeline.ts";
import type { Journal } from "./local/journal.ts";
import type { Locks } from "./local/locks.ts";
import type { Undisturbed } from "./local/observations.ts";
import type { Witness } from "./local/seen.ts";
import type { SharedCache } from "./local/shared-cache.ts";
import type { LocalShell } from "./local/shell.ts";
import type { ContentStore } from "./local/store.ts";
import type { Workspace } from "./local/workspace.ts";
import type { Event, Outcome } from "./outcome.ts";
import type { Owners } from "./owners.ts";
import type { Shape } from "./shape.ts";
import type { Slots } from "./slots.ts";
import type { AnyTaskKind } from "./task.ts";

/** What the user asked for. */
export interface Request {
  /** Selectors such as `suite:aurora`. */
  readonly goals: readonly string[];
  readonly params: JsonObject;
  readonly subject: string;
  readonly gates: ReadonlySet<string>;
  readonly rerun: readonly string[];
  readonly jobs: number;
  /** The addresses of the shared stores, in the order in which they are read. */
  readonly stores: readonly string[];
  /** Decide, and change nothing. */
  readonly dryRun: boolean;
  /** When to stop waiting, in milliseconds since 1970. */
  readonly deadline?: number | undefined;
  /** Under a dry run, task kinds that work on this computer do run, so that the keys behind them are known. */
  readonly runTasks?: boolean | undefined;
  /** Stop waiting for whatever no longer needs this computer. The caller starts a deputy where one takes over. */
  readonly detach?: { takesOver(host: Host): Effect.Effect<boolean, HostError> } | undefined;
  /** Build only this host's targets, on top of results from elsewhere. */
  readonly deputy?: { readonly host: string; readonly known: Readonly<Record<string, Outcome>> } | undefined;
  /** One that the caller has already been looking at. */
  readonly workspace?: Workspace | undefined;
  /** By label, the instances of these targets that the caller finds to be as they were when they last ended well. */
  undisturbed?(workspace: Workspace, targets: ReadonlySet<string>): ReadonlyMap<string, Undisturbed> | undefined;
  /** The caller's variables. */
  readonly env: Readonly<Record<string, string | undefined>>;
  /** What the globs in `for` match. The engine adds those that it lacks. */
  readonly globs: Map<string, readonly string[]>;
  emit(event: Event): void;
}

/** What all targets of one command share. */
export interface Run extends Request {
  readonly pipeline: Pipeline;
  readonly workspace: Workspace;
  readonly store: ContentStore;
  readonly journal: Journal;
  readonly witness: Witness;
  readonly locks: Locks;
  readonly owners: Owners;
  readonly shape: Shape;
  /** For work that ends with this command. */
  readonly slots: Slots;
  readonly hosts: Hosts["Type"];
  readonly containers: Containers["Type"];
  /** Set if there are stores. */
  shared?: SharedCache;
  readonly shell: LocalShell["Type"];
  readonly ledgers: Map<string, Ledger>;
  /** A task kind, with its services provided. */
  kind(name: string): Effect.Effect<AnyTaskKind>;
}

/** What is at hand before anything runs. */
export type Ground = Pick<Run, "pipeline" | "params" | "env" | "globs" | "workspace" | "owners">;

export const isOverdue = (run: Request): boolean => run.deadline !== undefined && Date.now() >= run.deadline;

/** Waits for something, unless the deadline comes first. */
export function pause<A>(run: Request, until: Effect.Effect<A>, reason: string): Effect.Effect<A, Waiting> {
  if (run.deadline === undefined) return until;
  const giveUp = Effect.fail(new Waiting({ reason }));
  return isOverdue(run) ? giveUp : Effect.raceFirst(until, Effect.delay(giveUp, run.deadline - Date.now()));
}
