// The `cime.conclude` task kind, which tells a CI run why it failed.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type TaskKind } from "../../graph/index.ts";
import { annotate } from "../baselines/messages.ts";
import { plain } from "../text/markdown.ts";
import { appendToSummary } from "./job-summary.ts";

const Args = Schema.Struct({});

export const conclude: TaskKind<typeof Args.Type, null> = {
  name: "cime.conclude",
  description: "Fails if a target that it `wants` has, and puts the cause in the job summary and an annotation.",
  version: 1,
  args: Args,
  value: Schema.Null,
  run: (_, context) =>
    Effect.gen(function* () {
      const failure = context.wants.find(({ state }) => state === "failed" || state === "blocked");
      if (!failure) {
        const skipped = context.wants.find(({ state }) => state === "skipped");
        return { value: null, skipped: skipped && `${skipped.target} is skipped` };
      }
      const cause = failure.cause ?? failure.target;
      const text = `${cause} failed: ${failure.reason}`;
      annotate("error", text);
      yield* appendToSummary(`**Error:** ${plain(text)}`);
      return yield* new Failed({ reason: `${cause} failed`, needsUser: true });
    }),
};
