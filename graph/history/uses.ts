// When plain targets were at work on top of a `dir`. What appeared there meanwhile is the pipeline's doing, not a user's.

import { appendFileSync } from "node:fs";
import { creating, readIfThere } from "../services/fs.ts";

/** From when to when, in milliseconds since 1970. */
export type Span = readonly [began: number, ended: number];

export const usesPath = (state: string, attempt: string): string => `${state}/uses/${attempt}`;

export function noteUse(state: string, attempt: string, span: Span): void {
  const path = usesPath(state, attempt);
  creating(path, () => appendFileSync(path, `1 ${span.join(" ")}\n`));
}

export const usesOf = (state: string, attempt: string): Span[] =>
  [...(readIfThere(usesPath(state, attempt)) ?? "").matchAll(/^1 (\d+) (\d+)$/gm)].map(([, began, ended]) => [
    Number(began),
    Number(ended) + 1,
  ]);
