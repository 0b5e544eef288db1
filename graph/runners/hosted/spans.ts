// Works out when the attempts at a hosted target were at work, and on how many nodes.

import * as Effect from "effect/Effect";
import type { Stop } from "../../model/errors.ts";
import type { Span } from "../../model/usage.ts";
import { askTogether } from "../../services/host.ts";
import type { AttemptState, StoredAttempt } from "./attempt.ts";
import type { HostedTarget } from "./target.ts";

/** The runs of an attempt's script, as its step's files date them. A job that was requeued has several. */
export const runsOf = ({ host, store, target }: HostedTarget, attempt: StoredAttempt): Effect.Effect<Span[], Stop> => {
  const step = `${store.homeOf(attempt)}/run`;
  const stat = (file: string) => host.stat(`${step}/${file}`);
  const requeued = target.job ? host.read(`${step}/earlier`) : Effect.succeed(null);
  return Effect.map(
    askTogether([stat("owner"), stat("exit"), stat("beat"), requeued]),
    ([owner, exit, beat, earlier]) =>
      [
        ...[...(earlier ?? "").matchAll(/^(\d+) (\d+)$/gm)].map(([, began, ended]) => [Number(began), Number(ended)]),
        ...(owner ? [[owner.modified, (exit ?? beat ?? owner).modified]] : []),
      ].map(([began = 0, ended = 0]) => ({ began: Math.round(1000 * began), ended: Math.round(1000 * ended) })),
  );
};

/** An attempt's work so far, after that of the failed tries before it. The scheduler's account of a job comes first. */
export const spansOf = (hosted: HostedTarget, attempt: StoredAttempt): Effect.Effect<readonly Span[], Stop> =>
  Effect.gen(function* () {
    const { target, store, endedJob, endedScript } = hosted;
    const { earlier = [] } = attempt;
    if (attempt.adopted) return earlier;
    const runs = endedScript?.attempt === attempt.id ? endedScript.runs : yield* runsOf(hosted, attempt);
    const ours = endedJob?.attempt === attempt.id ? endedJob : undefined;
    if (!target.job || (runs.length === 0 && !ours?.ran)) return [...earlier, ...runs];
    const job = ours?.job ?? (yield* store.jobOf(attempt));
    // A scheduler may give an id to another job, but no two have the same token as well.
    const place = { job: `${job?.id} ${job?.token ?? attempt.id}`, nodes: ours?.ran?.nodes ?? (target.job.nodes || 1) };
    const isWhole = ours?.ran && !job?.pack && ours.ran.ended > ours.ran.began;
    const own = isWhole && ours.ran ? [...runs.slice(0, -1), ours.ran] : runs;
    return [...earlier, ...own.map((span) => ({ ...span, ...place }))];
  });

/** The work of a key's attempts since its last success. An attempt that was cancelled has it only in its files. */
export const spansSinceSuccess = (hosted: HostedTarget, latest: AttemptState): Effect.Effect<readonly Span[], Stop> =>
  latest.is === "none" || latest.is === "succeeded"
    ? Effect.succeed([])
    : latest.verdict?.spans
      ? Effect.succeed(latest.verdict.spans)
      : spansOf(hosted, latest.attempt);
