import type { Json } from "./json.ts";
import type { Change } from "./key.ts";
import type { Contents, ResultRecord } from "./record.ts";

export type State =
  "built" | "cached" | "restored" | "adopted" | "skipped" | "failed" | "blocked" | "withheld" | "waiting" | "pending";

export const hasResult = (state: State): boolean => ["built", "cached", "restored", "adopted"].includes(state);

/** What is known of a target's work while it goes on, and stays known however it ends. */
export interface Facts {
  key?: string | undefined;
  /** The name under `hosts`; absent without `on`. */
  host?: string | undefined;
  dir?: string | undefined;
  log?: string | undefined;
  job?: string | undefined;
  /** How its key differs from the one it last ran with. */
  changes?: readonly Change[] | undefined;
  /** Work of its own is going on, and outlives this command. */
  detached?: boolean | undefined;
  /** The flag that it lacks or, under a dry run, would need. */
  gate?: string | undefined;
  always?: boolean | undefined;
  /** For a plain script: its patterns, and the inputs that its key was made from. Nothing else outside it had a say. */
  files?:
    | { readonly inputs: readonly string[]; readonly outputs: readonly string[]; readonly read: Contents }
    | undefined;
  /** The instances that it named. */
  links?: Set<string> | undefined;
  /** It was left for a deputy on its host to take further. */
  handedOver?: boolean | undefined;
  /** Under a dry run: why the last attempt at this key failed. */
  failedBefore?: string | undefined;
  /** An earlier command began it. */
  attached?: boolean | undefined;
  /** The value of its result, kept for `--json` if the task kind then fails the target for that verdict. */
  verdict?: Json | undefined;
}

/** How a target ended in this command. */
export interface Outcome extends Readonly<Facts> {
  readonly target: string;
  readonly state: State;
  readonly reason: string;
  /** Present with a result; under a dry run, also with the result that a pending target is expected to have. */
  readonly record?: ResultRecord | undefined;
  readonly code?: string | undefined;
  readonly detail?: string | undefined;
  /** For a withheld target: what the flag would allow. */
  readonly action?: string | undefined;
  /** For a target held back by another: the first one, which stopped for a reason of its own. */
  readonly cause?: Outcome | undefined;
  /** It failed for a wrong call, pipeline or setting, which is no verdict on the work. */
  readonly mistake?: boolean | undefined;
  readonly needsUser?: boolean | undefined;
  readonly unreachable?: boolean | undefined;
  /** It failed, and only `--rerun` may try again. */
  readonly unsettled?: boolean | undefined;
  /** `--rerun` named it, and has not had its effect. */
  readonly rerunOwed?: boolean | undefined;
  /** How long it worked in this command. */
  readonly seconds?: number | undefined;
}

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
