// The `accept` command: keeps targets' present results under their new keys.

import { type Outcome, rootOf } from "../../graph/index.ts";
import { indented } from "../../tasks/text/plain.ts";
import type { Invocation } from "../boot/invocation.ts";
import { foresee, perform } from "../boot/perform.ts";
import { painterFor } from "../display/style.ts";
import { describeParams } from "../display/summary.ts";
import { describeDifferences } from "./why.ts";

/** Why a target has no accepted result, if it has none. */
function refusalOf(outcome: Outcome): string | undefined {
  const { target, state, reason, cause, mistake } = outcome;
  if (state === "cached" || state === "skipped") return undefined;
  if (!cause) return mistake ? reason : `${target} cannot be accepted: ${reason}`;
  return `${target} cannot be accepted before ${cause.target} is up to date: ${cause.reason}. Make that first, or accept it too.`;
}

export async function acceptCommand(invocation: Invocation): Promise<number> {
  const { params, targets, options } = invocation;
  params.insistOnSubject("accept");
  process.stderr.write(describeParams(params));
  const seen = await perform(invocation, foresee(invocation, targets, { accept: true }));
  if (!seen) return 130;
  const { goals } = seen.value;
  const paint = painterFor(process.stdout);
  const lines = goals.flatMap((outcome) => {
    const { target, state, reason, changes } = outcome;
    if (refusalOf(outcome)) return [];
    if (!changes) return `${target} is ${state === "cached" ? "up to date already" : "skipped"}\n`;
    return [
      `${target} is ${reason}\n`,
      ...describeDifferences(changes, paint).map((text) => `${indented(text, "  ")}\n`),
    ];
  });
  (options.json ? process.stderr : process.stdout).write(lines.join(""));
  for (const refusal of new Set(goals.flatMap((outcome) => refusalOf(outcome) ?? [])))
    process.stderr.write(`error: ${refusal}\n`);
  if (options.json) {
    const told = goals.map((outcome) => {
      const { target, key = null, reason, changes = [] } = outcome;
      return {
        target,
        accepted: outcome.state === "cached" && changes.length > 0,
        key,
        reason: refusalOf(outcome) ?? reason,
        changes,
      };
    });
    process.stdout.write(`${JSON.stringify({ targets: told })}\n`);
  }
  if (goals.some((outcome) => rootOf(outcome).unreachable)) return 4;
  return goals.some(refusalOf) ? 2 : 0;
}
