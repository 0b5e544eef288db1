import * as Effect from "effect/Effect";
import { Mistake } from "../../graph/errors.ts";
import { subjectsSeen } from "../../graph/local/seen.ts";
import { settleParams } from "../../graph/params.ts";
import type { Invocation } from "../boot/invocation.ts";
import type { Services } from "../boot/layers.ts";
import { perform } from "../boot/perform.ts";
import { table } from "../display/style.ts";
import { describeLocal, lookAround, nextFor } from "./status-local.ts";

export interface Status {
  readonly json: object;
  readonly text: string;
  readonly next: string | null;
}

const targetsStatus = (invocation: Invocation): Effect.Effect<Status, Mistake, Services> =>
  Effect.map(lookAround(invocation, Object.keys(invocation.pipeline.targets)), ({ outcomes, local }) => {
    const { subject } = invocation.params;
    const targets = [...outcomes.keys()].sort().flatMap((label) => local(label) ?? []);
    return {
      json: { subject: subject || null, targets },
      text: `${subject && `${subject}:\n`}${table(targets.map((each) => [each.target, describeLocal(each)]))}`,
      next: nextFor(invocation, Object.keys(invocation.pipeline.targets).slice(0, 1), outcomes),
    };
  });

/** The call as it would be for each subject that a command has worked on. */
function forEverySubject(invocation: Invocation): readonly Invocation[] {
  const { pipeline, params } = invocation;
  const name = Object.entries(pipeline.params ?? {}).find(([, { subject }]) => subject)?.[0];
  if (name === undefined) return [invocation];
  return [...new Set([...subjectsSeen(pipeline.state), params.subject])]
    .filter(Boolean)
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((subject) => {
      const given = new Map([[name, [subject]]]);
      return { ...invocation, given, params: settleParams(pipeline, given) };
    });
}

export async function statusCommand(invocation: Invocation): Promise<number> {
  const { pipeline, params, options } = invocation;
  const isOmega = pipeline.targets.post?.uses === "omega.post";
  if (isOmega && !params.subject && !options.all) {
    throw new Mistake({ message: "status is of a pull request. Name it with --pr, or add --all." });
  }
  const statusOf = isOmega ? (await import("./status-pull.ts")).pullStatus : targetsStatus;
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
