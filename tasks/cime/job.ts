import { appendFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import { Failed, messageOf } from "../../graph/errors.ts";
import type { Surroundings } from "../../graph/task.ts";

const onGitHub = (): boolean => process.env.GITHUB_ACTIONS === "true";

/** A workflow command, in which no text can end the line or the title. */
export const annotation = (level: "warning" | "error", title: string, text: string): string =>
  `::${level} title=${title.replace(/[%\r\n:,]/g, encodeURIComponent)}::${text.replace(/[%\r\n]/g, encodeURIComponent)}`;

export function warn({ target, print, note }: Surroundings, text: string): void {
  if (onGitHub()) print(annotation("warning", target, text));
  else note(`warning: ${text}`);
}

/** Elsewhere, the command's own account of a failure is enough. */
export function annotateFailure({ target, print }: Surroundings, text: string): void {
  if (onGitHub()) print(annotation("error", target, text));
}

export const appendToSummary = (markdown: string): Effect.Effect<void, Failed> =>
  Effect.try({
    try: () => {
      const file = process.env.GITHUB_STEP_SUMMARY;
      if (file) appendFileSync(file, `${markdown}\n\n`);
    },
    catch: (error) => new Failed({ reason: `cannot write the job summary: ${messageOf(error)}` }),
  });
