// Formats the outcomes of `make` as JSON.
import { nodeHoursOf, type Outcome, totalRequest, valueIn } from "../../graph/index.ts";
import { workedOn } from "./summary.ts";

function asJson(outcome: Outcome): object {
  const { target, state, key = null, reason, action, gate, detail, host, dir, log, job, cause } = outcome;
  const value = state === "pending" ? null : (outcome.verdict ?? valueIn(outcome));
  return {
    target,
    state,
    key,
    reason: action ? `${reason} to do this: ${action}` : reason,
    value,
    gate,
    action,
    cause: cause?.target,
    detail,
    host,
    dir,
    log,
    job,
    nodeHours: nodeHoursOf([outcome]) || undefined,
    nodeHoursAsked: outcome.request?.nodeHours,
  };
}

/** What `make --json` prints. */
export const jsonOf = (outcomes: readonly Outcome[], next: string | null): string =>
  `${JSON.stringify({ targets: outcomes.map(asJson), next, nodeHours: nodeHoursOf(workedOn(outcomes)) || undefined, nodeHoursAsked: totalRequest(outcomes).nodeHours || undefined })}\n`;
