// The `status` command: shows how the work stands, by target or in a family's own view.
import * as Effect from "effect/Effect";
import { flagOfSubject, knownSubjects, Mistake, nodeHoursOf, type Outcome, settleParams } from "../../graph/index.ts";
import type { Status, StatusCall, StatusPart } from "../../tasks/family.ts";
import { partsOf } from "../../tasks/kinds.ts";
import { describeStatus } from "../../tasks/target-status.ts";
import { table } from "../../tasks/text/plain.ts";
import type { Invocation } from "../boot/invocation.ts";
import type { Services } from "../boot/layers.ts";
import { perform } from "../boot/perform.ts";
import { describeUsage, suggested } from "../display/summary.ts";
import { nextFor, viewStatus } from "./status-view.ts";

type View = (goals: readonly string[]) => ReturnType<typeof viewStatus>;

const statusCallOf = (invocation: Invocation, view: View): StatusCall => ({
  pipeline: invocation.pipeline,
  params: invocation.params,
  view,
  nextFor: (goals, outcomes) => nextFor(invocation, goals, outcomes),
  commandFor: (targets, gate) => suggested(invocation, [{ type: "suggestion", targets, gate }]),
});

const targetsStatus = (invocation: Invocation, view: View): Effect.Effect<Status, Mistake, Services> =>
  Effect.map(view(Object.keys(invocation.pipeline.targets)), ({ outcomes, targetStatus }) => {
    const { subject } = invocation.params;
    const targets = [...outcomes.keys()].sort().flatMap((label) => targetStatus(label) ?? []);
    return {
      json: { subject: subject || null, targets },
      text: `${subject && `${subject}:\n`}${table(targets.map((each) => [each.target, describeStatus(each)]))}`,
      next: nextFor(invocation, Object.keys(invocation.pipeline.targets).slice(0, 1), outcomes),
    };
  });

/** The family's view or the plain one, with the node-hours of all the targets that it looked at. */
function statusOf(invocation: Invocation, part: StatusPart | undefined) {
  const seen = new Map<string, Outcome>();
  const view: View = (goals) =>
    Effect.tap(viewStatus(invocation, goals), ({ outcomes }) => {
      for (const [label, outcome] of outcomes) seen.set(label, outcome);
    });
  const viewing = part ? part.statusOf(statusCallOf(invocation, view)) : targetsStatus(invocation, view);
  return Effect.map(viewing, (status) => ({
    ...status,
    json: { ...status.json, nodeHours: nodeHoursOf(seen.values()) || undefined },
    text: status.text + describeUsage(seen.values()),
  }));
}

/** The family's subjects, or else those that a command has worked on. */
function subjectsOf(
  { pipeline, params }: Invocation,
  part: StatusPart | undefined,
): Effect.Effect<readonly string[], never, Services> {
  const here = Effect.sync(() => [...knownSubjects(pipeline.state), params.subject]);
  const warn = (reason: string) =>
    process.stderr.write(`${reason} The list has only the work done from this computer.\n`);
  return part ? Effect.catchAll(part.subjects, ({ reason }) => Effect.tap(here, () => warn(reason))) : here;
}

/** The call as it would be for each of these subjects. */
function forEverySubject(invocation: Invocation, subjects: readonly string[]): readonly Invocation[] {
  const { pipeline } = invocation;
  if (!invocation.params.subjectFlag) return [invocation];
  return [...new Set(subjects)]
    .filter(Boolean)
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((subject) => {
      const [name = "", word = ""] = flagOfSubject(pipeline, subject) ?? [];
      const given = new Map([[name, [word]]]);
      return { ...invocation, given, params: settleParams(pipeline, given) };
    });
}

export async function statusCommand(invocation: Invocation): Promise<number> {
  const { pipeline, params, options } = invocation;
  const [part] = await partsOf("status", pipeline);
  if (part && !params.subject && !options.all) throw new Mistake({ message: part.withoutSubject });
  const calls = options.all
    ? Effect.map(subjectsOf(invocation, part), (subjects) => forEverySubject(invocation, subjects))
    : Effect.succeed([invocation]);
  const asking = Effect.flatMap(calls, (each) =>
    Effect.forEach(each, (call) => statusOf(call, part), { concurrency: 4 }),
  );
  const found = (await perform(invocation, asking))?.value;
  if (!found) return 130;
  const objects = found.map(({ json, next }) => ({ ...json, next }));
  const texts = found.map(({ text, next }) => `${text}${next ? `Next: ${next}\n` : ""}`);
  const lines = options.all ? table(found.flatMap(({ line }) => (line ? [line] : []))) : "";
  process.stdout.write(
    options.json
      ? `${JSON.stringify(options.all ? { subjects: objects } : objects[0])}\n`
      : lines || texts.join("\n") || "There is nothing to show.\n",
  );
  return 0;
}
