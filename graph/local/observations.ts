import { splitSelector } from "../language/pipeline.ts";
import { memo } from "../memo.ts";
import { type Contents, type ResultRecord, readRecord } from "../record.ts";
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
}

export function firstDifference(a: Contents, b: Contents): string | undefined {
  for (const path in a) if (a[path] !== b[path]) return path;
  for (const path in b) if (a[path] === undefined) return path;
  return undefined;
}

/** The observations of these targets' instances, and of all that those named, whether in writing or by reading a file. */
export function leadingTo(targets: ReadonlySet<string>, observations: readonly Observation[]): Observation[] {
  const byLabel = new Map(observations.map((each) => [each.target, each]));
  const reached = new Set(observations.filter(({ target }) => targets.has(splitSelector(target)[0])));
  for (const { links } of reached) for (const link of links) reached.add(byLabel.get(link) as Observation);
  return [...reached];
}

/** A target for which all is still as observed, as it is for all that it names. */
export interface Undisturbed extends Observation {
  /** Evaluating it again would give the same key and find this. Null if it was skipped. */
  readonly record: ResultRecord | null;
}

export function undisturbed(workspace: Workspace, observations: readonly Observation[]): Map<string, Undisturbed> {
  const found = new Map<string, Undisturbed>();
  const disturbed = new Set<string>();
  for (const observation of observations) {
    const { target, key, result, inputs, read, outputs } = observation;
    const record = key === undefined ? null : readRecord(workspace.state, key);
    const { contents, unmatched } = workspace.inputs(inputs);
    const holds =
      record?.result === result &&
      unmatched.length === 0 &&
      firstDifference(contents, read) === undefined &&
      firstDifference(workspace.outputs(outputs).contents, record?.outputs ?? {}) === undefined;
    if (holds) found.set(target, Object.assign(observation, { record }));
    else disturbed.add(target);
  }
  if (disturbed.size === 0) return found;
  const namers = new Map<string, string[]>();
  for (const { target, links } of observations) for (const link of links) memo(namers, link, () => []).push(target);
  for (const target of disturbed) {
    found.delete(target);
    for (const namer of namers.get(target) ?? []) disturbed.add(namer);
  }
  return found;
}
