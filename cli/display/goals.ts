// Says what became of the targets that `make` was asked for.
import { asText, isObject, type Outcome, splitSelector, valueIn } from "../../graph/index.ts";
import { oneLine } from "../../tasks/text/plain.ts";
import { byTarget, type Group } from "./alike.ts";

const shownOutputs = 3;
const longestValue = 100;
const shownInstances = 5;

/** The outputs, or else the value if it is short and no mapping, which is meant for other targets. */
function productOf(outcome: Outcome): string {
  const files = Object.keys(outcome.record?.outputs ?? {});
  const more = files.length > shownOutputs ? ` and ${files.length - shownOutputs} more` : "";
  if (files.length > 0) return `${files.slice(0, shownOutputs).join(", ")}${more}`;
  const value = isObject(valueIn(outcome)) ? "" : asText(valueIn(outcome));
  return value.length <= longestValue ? value : "";
}

/** There is no line for a goal that failed or was withheld, since it has been described above. */
function describeGoal(outcome: Outcome): string[] {
  const { target, state, reason, record, cause } = outcome;
  if (state === "skipped") return [`${target} was skipped: ${reason}`];
  if (!record) return cause || state === "waiting" ? [`${target} is not ready: ${reason}`] : [];
  const product = productOf(outcome);
  return [`${target} is ${state === "cached" ? "up to date" : product ? "ready" : "done"}${product && `: ${product}`}`];
}

function describeInstances(instances: Group): string[] {
  const asked = instances.filter(({ state }) => state !== "skipped");
  const shown = asked.length > 0 ? asked : instances;
  if (shown.length <= shownInstances) return shown.flatMap(describeGoal);
  const [name] = splitSelector(instances[0].target);
  if (asked.length === 0) return [`${name} was skipped: ${instances[0].reason}`];
  return [`${name}: ${asked.filter(({ record }) => record).length} of ${asked.length} are ready`];
}

export function describeGoals(outcomes: readonly Outcome[], goals: readonly string[]): string {
  const asked = new Set(goals);
  return byTarget(outcomes.filter(({ target }) => asked.has(target)))
    .flatMap(describeInstances)
    .map((line) => `${oneLine(line)}\n`)
    .join("");
}
