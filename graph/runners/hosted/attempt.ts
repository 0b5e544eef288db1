// An attempt at a hosted target as it is stored, and the states that it goes through.

import type { Marks } from "../../model/files.ts";
import { parseStored } from "../../model/json.ts";
import type { Span } from "../../model/usage.ts";
import type { Match } from "../../services/adoption.ts";
import type { ResolvedTarget } from "../../services/target.ts";

/** One try at one key. Whoever finds it open attaches to it. Directories are relative where they lie within the root. */
export interface StoredAttempt {
  readonly format: 2;
  /** Absent from an attempt in format 1 that no pipeline has taken over. */
  readonly pipeline: string | undefined;
  /** The name of the pipeline's file. Files without a `name` in one folder are one pipeline. */
  readonly file?: string | undefined;
  readonly target: string;
  readonly key: string;
  readonly number: number;
  /** Unique, even after a purge. Jobs carry it in their token. */
  readonly id: string;
  /** Milliseconds since 1970. */
  readonly began: number;
  /** The directory that it owns or has adopted. */
  readonly dir: string | null;
  /** Its `outputs`, if it has no directory. */
  readonly outputs: readonly string[];
  /** The paths that it reads: its inputs, and the directories of other targets. */
  readonly reads: readonly string[];
  /** The attempts that it runs after, by target. */
  readonly after: Readonly<Record<string, string>>;
  readonly marks: Marks;
  /** Those of the key's earlier results, by directory. */
  readonly witnesses: Readonly<Record<string, readonly string[]>>;
  readonly adopted: Match | null;
  /** The attempt whose directory it goes on in. */
  readonly resumes: string | null;
  /** The tries that failed just before it and were retried. The `attempt` of expressions is one more. */
  readonly retried?: number | undefined;
  /** The work of the key's attempts since its last success. */
  readonly earlier?: readonly Span[] | undefined;
  /** For one that format 1 began: where its steps are, and when each file that it read was modified, in seconds. */
  readonly released?: { readonly key: string; readonly marks: Readonly<Record<string, number | null>> } | undefined;
}

export interface Verdict {
  /** Null after a success. */
  readonly failure: string | null;
  /** It was ended from outside, so its directory may hold something to resume. */
  readonly cutShort?: boolean | undefined;
  /** `retried` for the next attempt, if that is a retry and no fresh start. */
  readonly retried?: number | undefined;
  /** After a failure: its `earlier` work and its own. */
  readonly spans?: readonly Span[] | undefined;
  readonly cancelled?: boolean | undefined;
  readonly log?: string | undefined;
  /** For one with a directory: when its work there ended, in milliseconds by the host's clock. */
  readonly ended?: number | undefined;
}

/** Where a key's latest attempt stands. docs/architecture.md has the diagram. */
export type AttemptState =
  | { readonly is: "none"; readonly attempt?: undefined; readonly verdict?: undefined }
  | { readonly is: "open"; readonly attempt: StoredAttempt; readonly verdict?: undefined }
  | { readonly is: "succeeded" | "failed"; readonly attempt: StoredAttempt; readonly verdict: Verdict };

export const stateOfAttempt = (attempt: StoredAttempt, verdict: Verdict | null | undefined): AttemptState =>
  verdict ? { is: verdict.failure === null ? "succeeded" : "failed", attempt, verdict } : { is: "open", attempt };

/** An attempt's file holds its verdict too, once it has one. */
export function parseAttempt(text: string | null): AttemptState {
  const stored = parseStored<StoredAttempt & { readonly verdict?: Verdict }>(text, 2);
  if (!stored) return { is: "none" };
  const { verdict, ...attempt } = stored;
  return stateOfAttempt(attempt, verdict);
}

export const tokenOf = ({ id }: { readonly id: string }, submission: number): string =>
  `omega-pipeline-${id}-${submission}`;

/** The step that moves earlier outputs away. It is the engine's, and none of the target's own work. */
export const clearingStep: string = "clear-outputs";

export const isSubmission = (step: string): boolean => /^submit\.\d+$/.test(step);

/** Why something that ran after these attempts no longer counts, if it does not. */
export function redone({ after }: ResolvedTarget, then: Readonly<Record<string, string>> = {}): string | undefined {
  const other = after.find(({ label, attempt }) => then[label] !== attempt);
  return other && `${other.label}, which it runs after, has run again`;
}

/**
 * A submit command that hangs is ended, and its job looked for by its token. A task kind's submitter has no limit, since
 * it may first fetch the job's input, or wait for room in the queue.
 */
export const submitLimit = { seconds: 60, reason: "the submit command did not answer" } as const;
