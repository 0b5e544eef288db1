import { memo } from "../memo.ts";
import type { Contents } from "../record.ts";
import type { Workspace } from "./workspace.ts";

/** What a plain script's key and its being built rested on, besides the pipeline and the parameters. */
export interface Observation {
  readonly target: string;
  /** Absent if it was skipped. */
  readonly key?: string | undefined;
  /** What its record held. A rerun can give the same key another. */
  readonly result?: string | undefined;
  /** The targets that it named. */
  readonly links: readonly string[];
  readonly inputs: readonly string[];
  readonly read: Contents;
  readonly outputs: readonly string[];
  readonly written: Contents;
}

export function firstDifference(a: Contents, b: Contents): string | undefined {
  for (const path in a) if (a[path] !== b[path]) return path;
  for (const path in b) if (a[path] === undefined) return path;
  return undefined;
}

/**
 * The targets for which all is still as observed, as it is for all that they name.
 * Evaluating one again would give the same key and find it built.
 */
export function undisturbed(
  workspace: Workspace,
  observations: readonly Observation[],
  resultOf: (key: string) => string | undefined,
): Map<string, Observation> {
  const namers = new Map<string, string[]>();
  const disturbed = new Set<string>();
  for (const { target, key, result, links, inputs, read, outputs, written } of observations) {
    for (const link of links) memo(namers, link, () => []).push(target);
    const { contents, unmatched } = workspace.inputs(inputs);
    const holds =
      (key === undefined || resultOf(key) === result) &&
      unmatched.length === 0 &&
      firstDifference(contents, read) === undefined &&
      firstDifference(workspace.outputs(outputs).contents, written) === undefined;
    if (!holds) disturbed.add(target);
  }
  for (const target of disturbed) for (const namer of namers.get(target) ?? []) disturbed.add(namer);
  return new Map(observations.filter(({ target }) => !disturbed.has(target)).map((each) => [each.target, each]));
}
