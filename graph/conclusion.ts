import * as Cause from "effect/Cause";
import { Failed, messageOf, type Stop } from "./errors.ts";
import type { Node } from "./node.ts";
import { type Outcome, rootOf } from "./outcome.ts";

/** How an instance ended, as whoever built it can tell. */
export type Conclusion = Omit<Outcome, "target">;

export function concludeFrom(stop: Stop): Conclusion {
  switch (stop._tag) {
    case "Mistake":
      return { state: "failed", reason: stop.message, mistake: true };
    case "Failed": {
      const { reason, code, detail, unsettled, needsUser, log } = stop;
      return { state: "failed", reason, code, detail, unsettled, needsUser, ...(log && { log }) };
    }
    case "Withheld":
      return { state: "withheld", reason: `it needs --${stop.gate}`, gate: stop.gate, action: stop.action };
    case "Waiting":
      return { state: "waiting", reason: stop.reason, unreachable: stop.unreachable };
    case "Blocked": {
      const cause = rootOf(stop.by);
      if (cause.state === "pending") return { state: "pending", reason: `it depends on ${cause.target}`, cause };
      if (cause.state === "waiting") return { state: "waiting", reason: `it waits for ${cause.target}`, cause };
      return {
        state: "blocked",
        reason: `${cause.target} ${cause.state === "failed" ? "failed" : "is withheld"}`,
        cause,
      };
    }
  }
}

export function concludeAbnormally({ facts, began }: Node, cause: Cause.Cause<never>): Conclusion {
  if (!Cause.isInterruptedOnly(cause)) return concludeFrom(new Failed({ reason: messageOf(Cause.squash(cause)) }));
  if (facts.detached) return { state: "waiting", reason: "it goes on by itself" };
  return { state: began === undefined ? "blocked" : "failed", reason: "interrupted" };
}
