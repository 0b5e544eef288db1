// The stamp by which a target claims its `dir`.

import { posix } from "node:path";

export interface Stamp {
  readonly attempt: string;
  /** Absent from the stamps of the first release. */
  readonly pipeline: string | undefined;
}

/** Earlier contents of a `dir` go to a directory of this name beside it, where searches for results do not look. */
export const asideName: string = ".set-aside";

export const stampLine = (attempt: string): string => `omega-pipeline 1 ${attempt}`;

export const stampText = ({ attempt, pipeline }: Stamp, isBuilt = false): string =>
  [stampLine(attempt), ...(pipeline ? [`pipeline ${pipeline}`] : []), ...(isBuilt ? ["built"] : [])].join("\n");

export function parseStamp(text: string | null): Stamp | undefined {
  if (text === null) return undefined;
  return { attempt: /^.* (\w+)$/m.exec(text)?.[1] ?? "unknown", pipeline: /^pipeline (.+)$/m.exec(text)?.[1] };
}

/** Whether a stamp's text says that the work in its directory succeeded. Never adopt a stamped directory otherwise. */
export const stampIsBuilt = (stamp: string): boolean => /^built$/m.test(stamp);

/** The directory that holds an attempt's `dir` once that has been set aside. */
export const asideOf = (dir: string, attempt: string): string => posix.join(posix.dirname(dir), asideName, attempt);

/** Where an attempt's `dir` is once it has been set aside. */
export const setAsideAt = (dir: string, attempt: string): string => `${asideOf(dir, attempt)}/${posix.basename(dir)}`;
