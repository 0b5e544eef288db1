// What a family of task kinds offers to the command line, which knows no family by name.
import type { Command } from "commander";
import type * as Effect from "effect/Effect";
import type {
  Claim,
  Containers,
  Failed,
  Host,
  HostError,
  Hosts,
  JsonObject,
  Layout,
  LocalShell,
  Mistake,
  Outcome,
  Pipeline,
  Settled,
  Stores,
  TaskKinds,
} from "../graph/index.ts";
import type { Git } from "../resources/git.ts";
import type { GitHub } from "../resources/github.ts";
import type { Finding } from "../resources/hosts/health.ts";
import type { Settings } from "../resources/settings.ts";
import type { Section, Styled } from "./page-blocks.ts";
import type { StatusView } from "./target-status.ts";

/** The services that task kinds may ask for. */
export type TaskServices = Hosts | Stores | Settings | Git | GitHub;

/** The services that a command on a pipeline runs with. */
export type CommandServices = TaskServices | LocalShell | Containers;

/** Every command loads every family's index, so an index holds only names, and imports its code on demand. */
export interface Family {
  readonly kinds: TaskKinds<TaskServices>;
  /** Loaded only if the pipeline uses one of `kinds`. A part that does not apply to that pipeline gives undefined. */
  readonly parts?: { readonly [Name in keyof Parts]?: () => Promise<(pipeline: Pipeline) => Parts[Name] | undefined> };
  /** Commands that read a pipeline's results. */
  readonly queries?: readonly Query[];
  /** Commands that need no pipeline. */
  readonly commands?: readonly (() => Promise<Command>)[];
}

/** What a family can add to each of these commands. */
export interface Parts {
  readonly status: StatusPart;
  readonly doctor: DoctorPart;
  readonly clean: CleanPart;
  readonly summary: SummaryPart;
  readonly page: PagePart;
}

/**
 * Writes the end of `make` in the family's own terms, or gives undefined to leave that to `make`. It is not asked after
 * a dry run, an interruption or a wrong call. If several families have a summary, the first is shown.
 */
export type SummaryPart = (call: SummaryCall) => Summary | undefined;

export interface SummaryCall {
  readonly pipeline: Pipeline;
  readonly params: Settled;
  /** The labels of the instances that were asked for. */
  readonly goals: readonly string[];
  /** How each instance that this command looked at ended, by label. */
  readonly outcomes: ReadonlyMap<string, Outcome>;
  /** The gates that this command opened. */
  readonly gates: ReadonlySet<string>;
  readonly verbose: boolean;
  /** What `make` would propose by itself. */
  readonly next: readonly NextStep[];
  /** A command for this pipeline and subject, as in `command(["make", "post"], ["--post"])`. */
  command(words: readonly string[], flags?: readonly string[]): string;
}

export interface Summary {
  /** Whole lines. They follow the failures, the withheld actions and the counts, and replace the list of goals. */
  readonly text: string;
  /** The commands to propose, best first, in place of `make`'s own. The first is `next` under `--json`. */
  readonly next: readonly NextStep[];
  /** Failed targets that `text` accounts for. Their logs' ends are then shown only under `--verbose`. */
  readonly explained?: readonly string[] | undefined;
}

export interface NextStep {
  readonly command: string;
  /** A few words on what the command is for, or on what to change before it. */
  readonly remark?: string | undefined;
}

/** Replaces the list of targets that `status` shows. If several families have one, the first is shown. */
export interface StatusPart {
  /** The error for a call that has neither a subject nor `--all`. */
  readonly withoutSubject: string;
  /** The subjects that `--all` covers. If they cannot be found out, it covers those that were worked on here. */
  readonly subjects: Effect.Effect<readonly string[], Failed, CommandServices>;
  statusOf(call: StatusCall): Effect.Effect<Status, Mistake, CommandServices>;
}

export interface StatusCall {
  readonly pipeline: Pipeline;
  readonly params: Settled;
  /** How these goals stand, and all that they need. It runs nothing. */
  view(goals: readonly string[]): Effect.Effect<StatusView, Mistake, CommandServices>;
  /** The `make` command that takes these goals further, or null if they are up to date. */
  nextFor(goals: readonly string[], outcomes: StatusView["outcomes"]): string | null;
  /** The `make` command for these goals, however they stand. */
  commandFor(goals: readonly string[], gate?: string): string | null;
}

export interface Status {
  readonly json: object;
  readonly text: string;
  /** The cells of the one line that stands for `text` under `--all`. */
  readonly line?: readonly string[];
  readonly next: string | null;
}

/** Sections that come before those that `page` has for any pipeline. */
export interface PagePart {
  /** The targets to show if none is named, in place of all. */
  goals(params: Settled): readonly string[];
  contentOf(call: PageCall): PageContent;
}

export interface PageCall {
  readonly params: Settled;
  /** How the page's targets stand, and all that they need. */
  readonly view: StatusView;
}

export interface PageContent {
  /** The sentence that the page opens with, in place of the count of targets. */
  readonly headline?: Styled | undefined;
  readonly sections: readonly Section[];
}

/** Checks that `doctor` adds to its own. They run only once the settings file has been found and read. */
export interface DoctorPart {
  /** A host that the user has no way to reach is a note, and not a problem. */
  readonly hostsAreOptional: boolean;
  /** These checks must include the free space where the family keeps its files. */
  checkThisComputer(host: Host): Effect.Effect<Finding[], HostError | Mistake, CommandServices>;
  checkHost(host: Host, params: JsonObject): Effect.Effect<Finding[], never, CommandServices>;
}

/** Finds out, once for each `clean`, which files the family knows beyond the pipeline's own records. */
export type CleanPart = Effect.Effect<FamilyFiles, never, CommandServices>;

export interface FamilyFiles {
  /** Paths that must stay, on whichever host they lie. */
  readonly claims: readonly Claim[];
  /** Present if `claims` may be incomplete: the error to print, and the reason to list beside all that is then kept. */
  readonly failure?: { readonly error: string; readonly keep: string } | undefined;
  /** The directories that might go. `name` is the host's name in the pipeline, and undefined for this computer. */
  layoutOn(host: Host, name: string | undefined): Effect.Effect<Layout, HostError | Mistake, CommandServices>;
}

/** A command that reads a pipeline's results and changes nothing. It takes `--json` and the pipeline's parameters. */
export interface Query {
  readonly name: string;
  readonly description: string;
  /** The shell completes the argument with the instance ids of the target named by `idsOf`. */
  readonly argument: { readonly usage: string; readonly description: string; readonly idsOf: string };
  load(): Promise<(call: QueryCall) => Effect.Effect<Answer, Mistake, CommandServices>>;
}

export interface QueryCall {
  readonly args: readonly string[];
  readonly params: Settled;
  /** What `make -n` would say of these goals and of all that they need. */
  dryRun(goals: readonly string[]): Effect.Effect<ReadonlyMap<string, Outcome>, Mistake, CommandServices>;
}

export interface Answer {
  readonly json: object;
  readonly text: string;
  readonly exitStatus: number;
}
