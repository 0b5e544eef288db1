// The end of `make`'s output: failures, withheld actions, counts, the exit status and the next command.

import {
  asText,
  commandLine,
  type Event,
  isList,
  isObject,
  type Json,
  nodeHoursOf,
  type Outcome,
  type Settled,
  type State,
  totalRequest,
} from "../../graph/index.ts";
import { withoutCredentials } from "../../resources/credentials.ts";
import type { NextStep } from "../../tasks/family.ts";
import { indented } from "../../tasks/text/plain.ts";
import type { Invocation } from "../boot/invocation.ts";
import { alike, byTarget, type Group, labelsOf } from "./alike.ts";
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
    const [flag, word = ""] = params.subjectFlag ?? [];
    if (subject) return name === flag && (word || given.has(name)) ? [`--${name}`, word] : [];
    if (remember && remembered && !params.isAlone) return [];
    return (given.get(name) ?? []).flatMap((word) => {
      if (type !== "boolean") return [`--${name}`, word];
      return word === "true" ? `--${name}` : `--${name}=${word}`;
    });
  });
}

/** The `make` command that takes the work further, or null if none would. */
export function nextCommand(invocation: Invocation, outcomes: readonly Outcome[], interrupted: boolean): string | null {
  const { targets, gates, options, place } = invocation;
  const status = statusOf(outcomes);
  const isPending = outcomes.some(({ state }) => state === "pending");
  if (status === 2 || (status === 0 && !isPending && !interrupted)) return null;
  const own = outcomes.filter(({ state, cause }) => !cause && ["failed", "withheld", "waiting"].includes(state));
  const isStuck = (each: Outcome) => each.state === "failed" && !each.unsettled && !each.transient;
  if (own.length > 0 && own.every(isStuck) && !interrupted) return null;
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

const givenApart = ({ pipeline, given }: Invocation): Invocation["given"] =>
  new Map([...given].filter(([name]) => pipeline.params?.[name]?.apart));

/** A command for the same pipeline, subject and parameters with `apart`. */
export const commandFor = (invocation: Invocation, words: readonly string[], flags: readonly string[] = []): string =>
  commandLine([
    ...["omega-pipeline", ...words, ...invocation.place],
    ...paramsToRepeat({ ...invocation, given: givenApart(invocation) }, true),
    ...flags,
  ]);

/** Where no `make` would get further, the way forward is to read why the first target failed. */
export function logStep(invocation: Invocation, outcomes: readonly Outcome[]): NextStep[] {
  const failed = outcomes.find(
    ({ state, log, needsUser, mistake }) => state === "failed" && log && !needsUser && !mistake,
  );
  if (!failed) return [];
  // The parameters that are not remembered choose the attempt whose log is meant.
  const words = ["omega-pipeline", "log", failed.target, ...invocation.place, ...paramsToRepeat(invocation, true)];
  return [{ command: commandLine(words), remark: "then fix the cause, and run make again" }];
}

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

/** Alike instances together, or under `--verbose` each alone. */
const grouped = (instances: Group, verbose: boolean, textOf: (outcome: Outcome) => string): Group[] =>
  verbose ? instances.map((each) => [each]) : alike(instances, textOf);

const shownLabels = 4;

const likewise = ([, ...rest]: Group): string =>
  rest.length > 0 ? `    Likewise ${rest.length} more: ${labelsOf(rest, shownLabels)}\n` : "";

const nodeHoursText = (hours: number): string =>
  `${hours < 0.01 ? "under 0.01" : Number(hours.toFixed(hours < 10 ? 2 : 1))} node-hour${hours === 1 ? "" : "s"}`;

/** A line with the node-hours that these targets' jobs have used, if any. */
export function describeUsage(outcomes: Iterable<Outcome>): string {
  const hours = nodeHoursOf(outcomes);
  return hours > 0 ? `Jobs have used ${nodeHoursText(hours)}.\n` : "";
}

/** The targets whose work counts toward a command's node-hours: all but those that it found finished. */
export const workedOn = (outcomes: readonly Outcome[]): Outcome[] =>
  outcomes.filter(({ state }) => state !== "cached" && state !== "restored");

function describeRequest(outcomes: readonly Outcome[]): string {
  const { jobs, nodeHours, withoutWalltime } = totalRequest(outcomes);
  if (jobs === withoutWalltime) return "";
  const rest = withoutWalltime > 0 ? `, not counting ${withoutWalltime} without a walltime` : "";
  return `${jobs === 1 ? "That job asks" : `Those ${jobs} jobs ask`} for ${nodeHoursText(nodeHours)}${rest}.\n`;
}

/** What was held back, exactly as it would be done. Actions that are alike are shown once. */
export const describeWithheld = (outcomes: readonly Outcome[], verbose: boolean): string =>
  byTarget(outcomes.filter(({ state }) => state === "withheld"))
    .flatMap((instances) => grouped(instances, verbose, ({ gate, action }) => `${gate} ${action}`))
    .map((group) => {
      const [{ target, gate, action = "" }] = group;
      return `With --${gate}, ${target} would do this:\n${indented(action)}\n${likewise(group)}`;
    })
    .join("") + describeRequest(outcomes);

function describeFailure(group: Group, paint: Paint): string {
  const [outcome] = group;
  const evidence = [outcome.detail, outcome.log && `log: ${logOf(outcome)}`].filter(Boolean).join("\n");
  const heading = `${paint("red", `${outcome.target} failed:`)} ${outcome.reason}\n`;
  return `${heading}${evidence && `${indented(evidence)}\n`}${likewise(group)}`;
}

/** How many different failures of one target are shown without `--verbose`. */
const shownFailures = 3;

function describeFailures(instances: Group, paint: Paint, verbose: boolean): string {
  const groups = grouped(instances, verbose, ({ reason, detail }) => `${reason}\n${detail}`);
  const shown = verbose ? groups : groups.slice(0, shownFailures);
  const rest = groups.slice(shown.length).flat();
  const more = `${rest.length} more failed in other ways, which --verbose shows: ${labelsOf(rest, shownLabels)}\n`;
  return `${shown.map((group) => describeFailure(group, paint)).join("")}${rest.length > 0 ? more : ""}`;
}

const shownDetached = 8;

function describeDetached(outcomes: readonly Outcome[], invocation: Invocation): string {
  const targets = outcomes.filter(({ state, detached }) => state === "waiting" && detached);
  if (targets.length === 0) return "";
  // A bare `cancel` is about the remembered subject.
  const own = invocation.params.isAlone ? [...invocation.targets, ...paramsToRepeat(invocation, true)] : [];
  const cancel = commandLine(["omega-pipeline", "cancel", ...own, ...invocation.place]);
  return `Still going on, detached: ${labelsOf(targets, shownDetached)}. \`${cancel}\` ends them.\n`;
}

function describeUnstarted(outcomes: readonly Outcome[]): string {
  const targets = outcomes.filter(({ unstarted }) => unstarted);
  return targets.length > 0 ? `Not started, because of --fail-fast: ${labelsOf(targets, shownDetached)}.\n` : "";
}

/** The failures with their evidence, what is still going on, and the count of each state. */
export function describeEnding(
  outcomes: readonly Outcome[],
  paint: Paint,
  invocation: Invocation,
  /** The states of further targets, which have no outcomes. */
  others: readonly State[],
  explained: readonly string[] = [],
): string {
  const verbose = Boolean(invocation.options.verbose);
  const own = outcomes.filter(({ cause }) => !cause);
  const mistakes = new Set(
    own.filter(({ mistake }) => mistake).map(({ reason }) => `${paint("red", "error:")} ${reason}\n`),
  );
  const failures = byTarget(
    own
      .filter(({ state, mistake, interrupted }) => state === "failed" && !mistake && !interrupted)
      .filter(({ target }) => verbose || !explained.includes(target)),
  ).map((instances) => describeFailures(instances, paint, verbose));
  const unreachable = new Set(own.filter(({ unreachable }) => unreachable).map(({ reason }) => `${reason}\n`));
  const states = [...outcomes.map(({ state }) => state), ...others];
  const counts = (Object.keys(colourOf) as State[]).flatMap((state) => {
    const count = states.filter((each) => each === state).length;
    return count > 0 ? paint(colourOf[state], `${count} ${state}`) : [];
  });
  const told = [
    ...mistakes,
    ...failures,
    ...unreachable,
    describeUnstarted(outcomes),
    describeDetached(own, invocation),
  ].join("");
  return `${told && `\n${told}\n`}${describeUsage(workedOn(outcomes))}${counts.join(", ") || "nothing to build"}\n`;
}

/** The flags that would give a parameter this value. */
function flagsFor(name: string, value: Json): string[] {
  const flag = `--${name}`;
  if (typeof value === "boolean") return [value ? flag : `--no-${name}`];
  if (isObject(value)) return Object.entries(value).flatMap(([where, each]) => [flag, `${where}=${asText(each)}`]);
  return [flag, isList(value) ? value.join(",") : asText(value)];
}

export function describeParams({ inForce }: Settled): string {
  const told = inForce.map(
    ({ name, value, remembered }) => `${commandLine(flagsFor(name, value))}${remembered ? " (remembered)" : ""}`,
  );
  return told.length > 0 ? withoutCredentials(`Parameters: ${told.join(", ")}\n`) : "";
}
