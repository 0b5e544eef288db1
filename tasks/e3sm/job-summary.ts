// Writes to the job summary of a GitHub Actions run.
import { appendFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import { Failed, messageOf } from "../../graph/index.ts";

/** Adds to the page of the run, on GitHub. */
export const appendToSummary = (markdown: string): Effect.Effect<void, Failed> =>
  Effect.try({
    try: () => {
      const file = process.env.GITHUB_STEP_SUMMARY;
      if (file) appendFileSync(file, `${markdown}\n\n`);
    },
    catch: (error) => new Failed({ reason: `cannot write the job summary: ${messageOf(error)}` }),
  });
