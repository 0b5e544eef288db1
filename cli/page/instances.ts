// What the page knows of each instance: a dry run's outcome, with what earlier commands saw.
import * as Arr from "effect/Array";
import {
  hasResult,
  type Journal,
  type Outcome,
  type Pipeline,
  rootOf,
  type Span,
  splitSelector,
} from "../../graph/index.ts";
import type { Styled, Tone } from "../../tasks/page-blocks.ts";
import { lastSeenNote, type StatusView } from "../../tasks/target-status.ts";

/** The states that the page tells apart, from the one that most needs a look. */
export const tones = {
  failed: "bad",
  unknown: "doubtful",
  blocked: "doubtful",
  waiting: "busy",
  pending: "neutral",
  built: "good",
  skipped: "neutral",
} as const satisfies Record<string, Tone>;
export type PageState = keyof typeof tones;
export const pageStates = Object.keys(tones) as readonly PageState[];

export interface Instance {
  readonly label: string;
  readonly state: PageState;
  /** Empty if the state says it all. */
  readonly reason: string;
  readonly host: string | undefined;
  readonly log: string | undefined;
  readonly spans: readonly Span[];
  readonly outcome: Outcome;
}

/** A target with its instances, the gravest first. It has none if they are not known yet. */
export interface Target {
  readonly name: string;
  readonly needs: readonly string[];
  readonly instances: readonly Instance[];
}

export function instancesIn(view: StatusView, journal: Journal): Instance[] {
  const lastTry = ({ target, key }: Outcome) => {
    const entry = journal.get(target);
    return key !== undefined && entry?.tried === key ? entry : undefined;
  };
  const failureOf = ({ state, reason, failedBefore }: Outcome) => (state === "failed" ? reason : failedBefore);
  const standingOf = (outcome: Outcome): Pick<Instance, "state" | "reason"> => {
    const status = view.targetStatus(outcome.target);
    const [root, failure] = [rootOf(outcome), failureOf(outcome)];
    if (failure !== undefined) return { state: "failed", reason: failure };
    if (root.unreachable) {
      const last = status?.asOf
        ? `; it was ${hasResult(status.state) ? "built" : status.state}${lastSeenNote(status)}`
        : "";
      return { state: "unknown", reason: `${root.host ?? "a host"} is out of reach${last}` };
    }
    if (failureOf(root) !== undefined) return { state: "blocked", reason: `${root.target} failed` };
    const { state, reason } = status ?? outcome;
    if (hasResult(state))
      return { state: "built", reason: outcome.record?.accepted ? "accepted, not built again" : "" };
    return { state: pageStates.find((each) => each === state) ?? "pending", reason };
  };
  return [...view.outcomes.values()].map((outcome) => {
    const standing = standingOf(outcome);
    const tried = standing.state === "failed" ? lastTry(outcome) : undefined;
    const spans = [outcome.spans, tried?.spans, outcome.record?.spans].find((each) => each?.length) ?? [];
    return { label: outcome.target, ...standing, host: outcome.host, log: outcome.log ?? tried?.log, spans, outcome };
  });
}

const { compare: byName } = new Intl.Collator("en", { numeric: true });
export const gravityOf = (instance: Instance | undefined): number => pageStates.indexOf(instance?.state ?? "pending");

/** The targets of these instances and all that those name, in the pipeline's order. */
export function targetsOf({ targets, edges }: Pipeline, instances: readonly Instance[]): Target[] {
  const sorted = instances.toSorted((a, b) => gravityOf(a) - gravityOf(b) || byName(a.label, b.label));
  const own = new Map(Object.entries(Arr.groupBy(sorted, ({ label }) => `:${splitSelector(label)[0]}`)));
  const names = new Set([...own.keys()].map((name) => name.slice(1)));
  // What a target needs shows in no outcome until the targets before it have run.
  for (const name of names)
    if (own.get(`:${name}`)?.some(({ outcome }) => outcome.cause) ?? true)
      for (const need of edges[name] ?? []) names.add(need);
  return Object.keys(targets)
    .filter((name) => names.has(name))
    .map((name) => ({
      name,
      needs: (edges[name] ?? []).filter((need) => names.has(need) && need !== name),
      instances: own.get(`:${name}`) ?? [],
    }));
}

/** How many are in each state, as in `2 failed`, the gravest first. */
export function tally(instances: readonly Instance[]): [Styled, ...Styled[]] {
  const counts = pageStates.flatMap((state) => {
    const { length } = instances.filter((each) => each.state === state);
    const text = instances.length === 1 ? state : `${length.toLocaleString("en")} ${state}`;
    return length > 0 ? { text, tone: tones[state] } : [];
  });
  return [counts[0] ?? { text: "pending", tone: "neutral" }, ...counts.slice(1)];
}

export const secondsIn = (spans: readonly Span[]): number =>
  spans.reduce((sum, { began, ended }) => sum + Math.max(0, ended - began), 0) / 1000;
