import { upToDate } from "../../graph/decide.ts";
import { many, splitSelector } from "../../graph/language/pipeline.ts";
import type { Observation } from "../../graph/local/observations.ts";
import type { Outcome } from "../../graph/outcome.ts";
import type { Request } from "../../graph/run.ts";
import { jsonOf } from "../display/json.ts";
import { endLine } from "../display/lines.ts";
import { painterFor } from "../display/style.ts";
import { describeEnding, describeParams } from "../display/summary.ts";
import type { Invocation } from "./invocation.ts";

const observationOf = ({ target, record, links, files }: Outcome): Observation => ({
  target,
  key: record?.key,
  result: record?.result,
  links: [...(links ?? [])],
  inputs: files?.inputs ?? [],
  read: files?.read ?? {},
  outputs: files?.outputs ?? [],
});

/** Whether only files and variables could make this command go otherwise, and doing it again would leave no trace. */
function isRepeatable({ pipeline, options }: Invocation, request: Request, outcomes: readonly Outcome[]): boolean {
  if (options.trace || request.rerun.length > 0 || request.gates.size > 0) return false;
  // A parameter that a variable gave may be a secret, which the kept text would show.
  const params = Object.values(pipeline.params ?? {});
  if (params.some(({ remember, subject, env }) => remember || subject || (env && process.env[env]))) return false;
  const remembering = new Set(
    Object.entries(pipeline.targets).flatMap(([name, { recalls }]) => (recalls ? [name, ...many(recalls)] : [])),
  );
  return outcomes.every(
    ({ target, state, files, always }) =>
      (state === "skipped" || files) && !always && !remembering.has(splitSelector(target)[0]),
  );
}

/** After a success, leaves what the command looked at for later ones to start from. */
export function leaveLooks(invocation: Invocation, request: Request, outcomes: readonly Outcome[]): void {
  if (!isRepeatable(invocation, request, outcomes)) return;
  const { pipeline, params, options, repetition } = invocation;
  const paramVariables = Object.values(pipeline.params ?? {}).flatMap(({ env }) => env?.toLowerCase() ?? []);
  const again = outcomes.map((each): Outcome => (each.record ? { ...each, state: "cached", reason: upToDate } : each));
  const paint = painterFor(process.stderr);
  repetition.keep(pipeline.text, params.values, {
    variables: [...pipeline.variables, ...paramVariables],
    globs: [...request.globs],
    observations: outcomes.map(observationOf),
    stdout: options.json ? jsonOf(again, null) : "",
    stderr:
      describeParams(params) + again.map((outcome) => endLine(outcome, paint)).join("") + describeEnding(again, paint),
  });
}
