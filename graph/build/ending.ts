// Turns whatever stopped a target into the way that it ended.

import * as Cause from "effect/Cause";
import { messageOf, type Stop } from "../model/errors.ts";
import { type Ending, rootOf } from "../model/outcome.ts";
import type { Node } from "./node.ts";

export function endingOf(stop: Stop): Ending {
  switch (stop._tag) {
    case "Mistake":
      return { state: "failed", reason: stop.message, mistake: true };
    case "Failed": {
      const { reason, code, detail, unsettled, needsUser, transient, log } = stop;
      return { state: "failed", reason, code, detail, unsettled, needsUser, transient, ...(log && { log }) };
    }
    case "Withheld":
      return {
        state: "withheld",
        reason: `it needs --${stop.gate}`,
        gate: stop.gate,
        action: stop.action,
        request: stop.request,
      };
    case "Waiting":
      return { state: "waiting", reason: stop.reason, unreachable: stop.unreachable };
    case "Blocked": {
      const cause = rootOf(stop.by);
      if (stop.isFailFast)
        return { state: "blocked", reason: `not started, since ${cause.target} failed`, cause, unstarted: true };
      if (cause.state === "pending") return { state: "pending", reason: `it depends on ${cause.target}`, cause };
      if (cause.state === "waiting") return { state: "waiting", reason: `it waits for ${cause.target}`, cause };
      const reason = `${cause.target} ${cause.state === "failed" ? "failed" : "is withheld"}`;
      return { state: "blocked", reason, cause };
    }
  }
}

/** The ending after Ctrl-C, or after an exception that nothing expected. */
export function abnormalEnding({ instance, runner, began }: Node, cause: Cause.Cause<never>): Ending {
  if (Cause.isInterruptedOnly(cause)) {
    if (runner?.whereabouts.detached) return { state: "waiting", reason: "it goes on by itself" };
    const isUnsubmitted = runner?.whereabouts.job === undefined && instance.definition.job;
    return began === undefined || isUnsubmitted
      ? { state: "blocked", reason: "interrupted" }
      : { state: "failed", reason: "interrupted", interrupted: true, transient: true };
  }
  const error = Cause.squash(cause);
  // An error with a code is the system's, such as a full disk.
  if (!(error instanceof Error) || "code" in error) return { state: "failed", reason: messageOf(error) };
  const reason = `${error.message}. This is a fault in omega-pipeline; please report it`;
  return { state: "failed", reason, detail: error.stack, defect: true };
}
