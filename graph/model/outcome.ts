// How a target ends in one command, and the events that tell the display.

import type { Contents } from "./files.ts";
import type { Json } from "./json.ts";
import type { Change } from "./key.ts";
import type { ResultRecord } from "./record.ts";
import type { JobRequest, Span } from "./usage.ts";

/** Where a target's work is. It is known while the work goes on, and stays known however it ends. */
export interface Whereabouts {
  /** The name under `hosts`; absent without `on`. */
  readonly host?: string | undefined;
  /** Its files are on this computer. */
  readonly isLocal?: boolean | undefined;
  /** Where it runs, unless it is a plain target. */
  readonly dir?: string | undefined;
  readonly log?: string | undefined;
  readonly job?: string | undefined;
  /** A hosted target's work at its present key, with that of failed tries. */
  readonly spans?: readonly Span[] | undefined;
  /** Work of its own is going on, and outlives this command. */
  readonly detached?: boolean | undefined;
  /** An earlier command began the work. */
  readonly attached?: boolean | undefined;
  /** It was left for a deputy on its host to take further. */
  readonly handedOver?: boolean | undefined;
}

/** All that a plain script's key rested on, besides the pipeline and the parameters. */
export interface FilesUsed {
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  /** The digest of what the inputs held. */
  readonly read: string;
  /** The `PATH` of its `env`, if it sets one. */
  readonly path?: string | undefined;
  /** Paths in its script that would be inputs if they were executable files. */
  readonly data?: readonly string[] | undefined;
}

/** What the lifecycle had worked out about a target by the time that it ended. */
export interface Evaluation {
  readonly key?: string | undefined;
  /** How its key differs from the one that it last ran with. */
  readonly changes?: readonly Change[] | undefined;
  readonly always?: boolean | undefined;
  readonly files?: FilesUsed | undefined;
  /** In a dry run, the absolute paths of its inputs. */
  readonly reads?: readonly string[] | undefined;
  /** The targets whose results it used. */
  readonly used?: readonly string[] | undefined;
  /** The outputs that are not where they were made. Its result stands all the same. */
  readonly absent?: readonly string[] | undefined;
  /** Its fetched copies, by their paths from the pipeline's directory. */
  readonly copies?: Contents | undefined;
  /** It, or a result that it rests on, was kept by `accept` and not built. */
  readonly restsOnAccepted?: boolean | undefined;
  /** The value of its result, kept for `--json` if the task kind then fails the target for that verdict. */
  readonly verdict?: Json | undefined;
}

type Endings =
  | { readonly state: "built" | "cached" | "restored" | "adopted"; readonly record: ResultRecord }
  | { readonly state: "skipped" }
  | {
      readonly state: "failed";
      readonly code?: string | undefined;
      readonly detail?: string | undefined;
      /** The call, the pipeline or a setting was wrong, which is no verdict on the work. */
      readonly mistake?: boolean | undefined;
      /** This program has a fault, which is no verdict on the work either. */
      readonly defect?: boolean | undefined;
      readonly needsUser?: boolean | undefined;
      /** The same command may well succeed. */
      readonly transient?: boolean | undefined;
      /** Ctrl-C ended it. */
      readonly interrupted?: boolean | undefined;
      /** Only `--rerun` may try again. */
      readonly unsettled?: boolean | undefined;
    }
  /** `cause` is the first target in the way, which stopped for a reason of its own. */
  | {
      readonly state: "blocked";
      readonly cause?: Outcome | undefined;
      /** Nothing but `--fail-fast` kept it from starting. */
      readonly unstarted?: boolean | undefined;
    }
  /** `action` is what the flag `gate` would allow. */
  | {
      readonly state: "withheld";
      readonly gate: string;
      readonly action: string;
      readonly request?: JobRequest | undefined;
    }
  | { readonly state: "waiting"; readonly cause?: Outcome | undefined; readonly unreachable?: boolean | undefined }
  /** Only in a dry run. `record` is the result that it is expected to have, and `gate` the flag that it would need. */
  | {
      readonly state: "pending";
      readonly cause?: Outcome | undefined;
      readonly record?: ResultRecord | undefined;
      readonly gate?: string | undefined;
      /** It would take over a result that was made elsewhere. */
      readonly adoptable?: boolean | undefined;
      /** Why the last attempt at this key failed. */
      readonly failedBefore?: string | undefined;
    };

type FieldsOf<Union> = Union extends unknown ? keyof Union : never;

/** A union whose members lack each other's fields in so many words, so that any field can be asked for. */
type Exclusive<Union, All = Union> = Union extends unknown
  ? Union & { readonly [Field in Exclude<FieldsOf<All>, keyof Union>]?: undefined }
  : never;

export type Ending = Exclusive<Endings> & { readonly reason: string; readonly log?: string | undefined };

export type State = Ending["state"];

export type Outcome = Ending &
  Whereabouts &
  Evaluation & {
    readonly target: string;
    /** The instances that it named. */
    readonly links?: readonly string[] | undefined;
    /** The failed targets that its task kind asked for and took as answers. They do not fail the command. */
    readonly tolerated?: readonly string[] | undefined;
    /** `--rerun` named it, and has not had its effect. */
    readonly rerunOwed?: boolean | undefined;
    /** How long it worked in this command. */
    readonly seconds?: number | undefined;
  };

/** A target's value, or what its failure said. */
export interface Ended {
  readonly value: unknown;
  readonly code: string | null;
  readonly detail: string | null;
  readonly log: string | null;
}

/** How a target ended in some earlier command. Two with one `id` are the same. */
export interface PastEnding extends Ended {
  readonly id: string;
  readonly dir: string | null;
  /** When a command last saw it, in milliseconds since 1970. Old states lack it. */
  readonly at?: number | undefined;
}

export const hasResult = (state: State): boolean => ["built", "cached", "restored", "adopted"].includes(state);

export const valueIn = (outcome: Outcome): Json => outcome.record?.value ?? null;

export const rootOf = (outcome: Outcome): Outcome => outcome.cause ?? outcome;

/** Whether dependents can go on from it. */
export const isSettled = (outcome: Outcome): boolean => outcome.record !== undefined || outcome.state === "skipped";

/** Of several obstacles, the one to name: a failure will not lift by itself, a gate might, and waiting will. */
export function worstOf(outcomes: readonly Outcome[]): Outcome | undefined {
  const rank = (outcome: Outcome) => {
    const root = rootOf(outcome);
    return root.mistake ? -1 : ["failed", "withheld", "waiting", "pending"].indexOf(root.state);
  };
  return outcomes.reduce<Outcome | undefined>(
    (worst, each) => (worst && rank(worst) <= rank(each) ? worst : each),
    undefined,
  );
}

/** What the engine tells the display. */
export type Event =
  | { readonly type: "goals"; readonly targets: readonly string[] }
  | { readonly type: "wanted"; readonly target: string }
  | {
      readonly type: "started";
      readonly target: string;
      readonly reason: string;
      readonly expected?: number | undefined;
    }
  /** What it is doing or waiting for now. */
  | { readonly type: "status"; readonly target: string; readonly text: string }
  | { readonly type: "queued"; readonly target: string; readonly job: string }
  /** Under `--detach`: it keeps this command waiting. */
  | { readonly type: "staying"; readonly target: string; readonly why: string }
  /** How far it has come. */
  | { readonly type: "progress"; readonly target: string; readonly text: string }
  | { readonly type: "note"; readonly target: string; readonly text: string }
  | { readonly type: "suggestion"; readonly targets: readonly string[]; readonly gate: string | undefined }
  /** A product of the target, to be shown exactly. */
  | { readonly type: "print"; readonly target: string; readonly text: string }
  /** What a plain script wrote. */
  | { readonly type: "output"; readonly target: string; readonly text: string }
  | { readonly type: "ended"; readonly outcome: Outcome };
