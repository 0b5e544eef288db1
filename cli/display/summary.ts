// The end of `make`'s output: failures, withheld actions, counts, the exit status and the next command.

import {
  asText,
  commandLine,
  type Event,
  isList,
  isObject,
  type Json,
  type Outcome,
  type Settled,
  type State,
} from "../../graph/index.ts";
import { withoutCredentials } from "../../resources/credentials.ts";
import type { NextStep } from "../../tasks/family.ts";
import { indented } from "../../tasks/text/plain.ts";
import type { Invocation } from "../boot/invocation.ts";
import { colourOf, type Paint } from "./style.ts";

/** The exit status: 2 for a mistake, else the first that applies of 1 (failed), 3 (withheld) and 4 (waiting). */
export function statusOf(outcomes: readonly Outcome[]): number {
  if (outcomes.some(({ mistake }) => mistake)) return 2;
  const any = (state: State) => outcomes.some((outcome) => outcome.state === state);
  if (any("failed")) return 1;
  if (any("withheld")) return 3;
  return any("waiting") ? 4 : 0;
}

export const logOf = ({ host, log }: Pick<Outcome, "host" | "log">): string => `${log}${host ? ` (on ${host})` : ""}`;

/** The parameters that a later command must spell again: the subject, and those that are not remembered. */
function paramsToRepeat({ pipeline, params, given }: Invocation, remembered: boolean): string[] {
  return Object.entries(pipeline.params ?? {}).flatMap(([name, { subject, remember, type }]) => {
    if (subject) return params.subject || given.has(name) ? [`--${name}`, params.subject] : [];
    if (remember && remembered) return [];
    return (given.get(name) ?? []).flatMap((word) => {
      if (type !== "boolean") return [`--${name}`, word];
      return word === "true" ? `--${name}` : `--${name}=${word}`;
    });
  });
}

/** The command that takes the work further, or null if there is nothing left to do. */
export function nextCommand(invocation: Invocation, outcomes: readonly Outcome[], interrupted: boolean): string | null {
  const { targets, gates, options, place } = invocation;
  const status = statusOf(outcomes);
  const isPending = outcomes.some(({ state }) => state === "pending");
  if (status === 2 || (status === 0 && !isPending && !interrupted)) return null;
  const own = outcomes.filter(({ state, cause }) => !cause && ["failed", "withheld", "waiting"].includes(state));
  if (own.length > 0 && own.every(({ needsUser }) => needsUser)) return null;
  const wanted = new Set([...gates, ...outcomes.flatMap(({ gate }) => gate ?? [])]);
  const owed = outcomes.filter((outcome) => outcome.unsettled || outcome.rerunOwed).map(({ target }) => target);
  const rerun: readonly string[] = options.dryRun ? (options.rerun ?? []) : owed;
  return commandLine([
    ...["omega-pipeline", "make", ...targets, ...place],
    ...paramsToRepeat(invocation, !options.dryRun),
    ...rerun.flatMap((target) => ["--rerun", target]),
    ...[...wanted].map((gate) => `--${gate}`),
  ]);
}

/** A command for the same pipeline and subject. */
export const commandFor = (invocation: Invocation, words: readonly string[], flags: readonly string[] = []): string =>
  commandLine([
    ...["omega-pipeline", ...words, ...invocation.place],
    ...paramsToRepeat({ ...invocation, given: new Map() }, true),
    ...flags,
  ]);

/** A remark is written as a shell comment, so that the whole line can be pasted. */
export const describeNext = (steps: readonly NextStep[]): string =>
  steps
    .map(
      ({ command, remark }, index) => `${index === 0 ? "Next" : "  or"}: ${command}${remark ? `  # ${remark}` : ""}\n`,
    )
    .join("");

export type Suggestion = Extract<Event, { type: "suggestion" }>;

/** The command that the targets themselves propose, once there is nothing left to do for them. */
export function suggested(invocation: Invocation, suggestions: readonly Suggestion[]): string | null {
  if (suggestions.length === 0) return null;
  const targets = new Set(suggestions.flatMap(({ targets }) => targets).sort());
  const gates = new Set(suggestions.flatMap(({ gate }) => (gate ? `--${gate}` : [])));
  return commandFor(invocation, ["make", ...targets], [...gates]);
}

/** What was held back, exactly as it would be done. */
export const describeWithheld = (outcomes: readonly Outcome[]): string =>
  outcomes
    .filter(({ state }) => state === "withheld")
    .map(({ target, gate, action = "" }) => `With --${gate}, ${target} would do this:\n${indented(action)}\n`)
    .join("");

function describeFailure(outcome: Outcome, paint: Paint): string {
  const evidence = [outcome.detail, outcome.log && `log: ${logOf(outcome)}`].filter(Boolean).join("\n");
  return `${paint("red", `${outcome.target} failed:`)} ${outcome.reason}\n${evidence && `${indented(evidence)}\n`}`;
}

const shownDetached = 8;

function describeDetached(outcomes: readonly Outcome[], place: readonly string[]): string {
  const targets = outcomes.filter(({ state, detached }) => state === "waiting" && detached).map(({ target }) => target);
  if (targets.length === 0) return "";
  const more = targets.length > shownDetached ? ` and ${targets.length - shownDetached} more` : "";
  const cancel = commandLine(["omega-pipeline", "cancel", ...place]);
  return `Still going on, detached: ${targets.slice(0, shownDetached).join(", ")}${more}. \`${cancel}\` ends them.\n`;
}

/** The failures with their evidence, what is still going on, and the count of each state. `place` is the invocation's. */
export function describeEnding(outcomes: readonly Outcome[], paint: Paint, place: readonly string[] = []): string {
  const own = outcomes.filter(({ cause }) => !cause);
  const mistakes = new Set(
    own.filter(({ mistake }) => mistake).map(({ reason }) => `${paint("red", "error:")} ${reason}\n`),
  );
  const failures = own
    .filter(({ state, mistake, reason }) => state === "failed" && !mistake && reason !== "interrupted")
    .map((outcome) => describeFailure(outcome, paint));
  const unreachable = new Set(own.filter(({ unreachable }) => unreachable).map(({ reason }) => `${reason}\n`));
  const counts = (Object.keys(colourOf) as State[]).flatMap((state) => {
    const count = outcomes.filter((outcome) => outcome.state === state).length;
    return count > 0 ? paint(colourOf[state], `${count} ${state}`) : [];
  });
  const told = [...mistakes, ...failures, ...unreachable, describeDetached(own, place)].join("");
  return `${told && `\n${told}\n`}${counts.join(", ") || "nothing to build"}\n`;
}

/** The flags that would give a parameter this value. */
function flagsFor(name: string, value: Json): string[] {
  const flag = `--${name}`;
  if (value === true) return [flag];
  if (isObject(value)) return Object.entries(value).flatMap(([where, each]) => [flag, `${where}=${asText(each)}`]);
  return [flag, isList(value) ? value.join(",") : asText(value)];
}

export function describeParams({ inForce }: Settled): string {
  const told = inForce.map(
    ({ name, value, remembered }) => `${commandLine(flagsFor(name, value))}${remembered ? " (remembered)" : ""}`,
  );
  return told.length > 0 ? withoutCredentials(`Parameters: ${told.join(", ")}\n`) : "";
}
