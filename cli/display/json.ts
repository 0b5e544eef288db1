// Formats the outcomes of `make` as JSON.
import { type Outcome, valueIn } from "../../graph/index.ts";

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
  };
}

/** What `make --json` prints. */
export const jsonOf = (outcomes: readonly Outcome[], next: string | null): string =>
  `${JSON.stringify({ targets: outcomes.map(asJson), next })}\n`;
