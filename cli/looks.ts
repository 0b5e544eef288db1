import { upToDate } from "../graph/decide.ts";
import { splitSelector } from "../graph/language/pipeline.ts";
import type { Observation } from "../graph/local/observations.ts";
import type { Outcome } from "../graph/outcome.ts";
import type { Request } from "../graph/run.ts";
import type { Invocation } from "./invocation.ts";
import { jsonOf } from "./json.ts";
import { endLine } from "./lines.ts";
import { painterFor } from "./style.ts";
import { describeEnding, describeParams } from "./summary.ts";

const observationOf = ({ target, record, links, files }: Outcome): Observation => ({
  target,
  key: record?.key,
  result: record?.result,
  links: [...(links ?? [])],
  inputs: files?.inputs ?? [],
  read: files?.read ?? {},
  outputs: files?.outputs ?? [],
});

/**
 * After a success, leaves what the command looked at for its repetition, provided that only files and variables could
 * make that go otherwise.
 */
export function leaveLooks(invocation: Invocation, request: Request, outcomes: readonly Outcome[]): void {
  const { pipeline, params, options, repetition } = invocation;
  const declared = Object.values(pipeline.params ?? {});
  const isPlain = ({ target, state, files, always }: Outcome) =>
    (state === "skipped" || files) && !always && !pipeline.targets[splitSelector(target)[0]]?.recalls;
  const isSpecial = options.trace || request.rerun.length > 0 || request.gates.size > 0;
  // A parameter that a variable gave may be a secret, which the kept text would show.
  const hasOwnSource = declared.some(({ remember, subject, env }) => remember || subject || (env && process.env[env]));
  if (isSpecial || hasOwnSource || !outcomes.every(isPlain)) return;
  const again = outcomes.map((each): Outcome => (each.record ? { ...each, state: "cached", reason: upToDate } : each));
  const paint = painterFor(process.stderr);
  repetition.keep(pipeline.text, {
    variables: [...pipeline.variables, ...declared.flatMap(({ env }) => env?.toLowerCase() ?? [])],
    params: params.values,
    globs: [...request.globs],
    observations: outcomes.map(observationOf),
    stdout: options.json ? jsonOf(again, null) : "",
    stderr:
      describeParams(params) + again.map((outcome) => endLine(outcome, paint)).join("") + describeEnding(again, paint),
  });
}
