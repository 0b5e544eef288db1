// The `status` command: shows how the work stands, by target or in a family's own view.
import * as Effect from "effect/Effect";
import { knownSubjects, Mistake, settleParams } from "../../graph/index.ts";
import type { Status, StatusCall } from "../../tasks/family.ts";
import { partsOf } from "../../tasks/kinds.ts";
import { describeStatus } from "../../tasks/target-status.ts";
import { table } from "../../tasks/text/plain.ts";
import type { Invocation } from "../boot/invocation.ts";
import type { Services } from "../boot/layers.ts";
import { perform } from "../boot/perform.ts";
import { suggested } from "../display/summary.ts";
import { nextFor, viewStatus } from "./status-view.ts";

const statusCallOf = (invocation: Invocation): StatusCall => ({
  pipeline: invocation.pipeline,
  params: invocation.params,
  view: (goals) => viewStatus(invocation, goals),
  nextFor: (goals, outcomes) => nextFor(invocation, goals, outcomes),
  commandFor: (targets, gate) => suggested(invocation, [{ type: "suggestion", targets, gate }]),
});

const targetsStatus = (invocation: Invocation): Effect.Effect<Status, Mistake, Services> =>
  Effect.map(viewStatus(invocation, Object.keys(invocation.pipeline.targets)), ({ outcomes, targetStatus }) => {
    const { subject } = invocation.params;
    const targets = [...outcomes.keys()].sort().flatMap((label) => targetStatus(label) ?? []);
    return {
      json: { subject: subject || null, targets },
      text: `${subject && `${subject}:\n`}${table(targets.map((each) => [each.target, describeStatus(each)]))}`,
      next: nextFor(invocation, Object.keys(invocation.pipeline.targets).slice(0, 1), outcomes),
    };
  });

/** The call as it would be for each subject that a command has worked on. */
function forEverySubject(invocation: Invocation): readonly Invocation[] {
  const { pipeline, params } = invocation;
  const name = Object.entries(pipeline.params ?? {}).find(([, { subject }]) => subject)?.[0];
  if (name === undefined) return [invocation];
  return [...new Set([...knownSubjects(pipeline.state), params.subject])]
    .filter(Boolean)
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((subject) => {
      const given = new Map([[name, [subject]]]);
      return { ...invocation, given, params: settleParams(pipeline, given) };
    });
}

export async function statusCommand(invocation: Invocation): Promise<number> {
  const { pipeline, params, options } = invocation;
  const [part] = await partsOf("status", pipeline);
  if (part && !params.subject && !options.all) throw new Mistake({ message: part.withoutSubject });
  const statusOf = (call: Invocation) => (part ? part.statusOf(statusCallOf(call)) : targetsStatus(call));
  const calls = options.all ? forEverySubject(invocation) : [invocation];
  const found = (await perform(invocation, Effect.forEach(calls, statusOf, { concurrency: 4 })))?.value;
  if (!found) return 130;
  const objects = found.map(({ json, next }) => ({ ...json, next }));
  const texts = found.map(({ text, next }) => `${text}${next ? `Next: ${next}\n` : ""}`);
  process.stdout.write(
    options.json
      ? `${JSON.stringify(options.all ? { subjects: objects } : objects[0])}\n`
      : texts.join("\n") || "Nothing has been made yet.\n",
  );
  return 0;
}
