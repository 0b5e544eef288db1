// The records of fetched results and of all that they rest on, kept on this computer so that they outlast a host's scratch.

import { rmSync } from "node:fs";
import { relativeTo } from "../model/patterns.ts";
import type { Definitions, Pipeline } from "../model/pipeline.ts";
import { parseRecord, type ResultRecord, recordPath } from "../model/record.ts";
import { readIfThere, writeAtomically } from "../services/fs.ts";

const pathOf = (state: string, key: string): string => recordPath(`${state}/fetched`, key);

/** The records count only while the pipeline still fetches something. */
export const isFetching = ({ targets }: Definitions): boolean => Object.values(targets).some(({ fetch }) => fetch);

type Folder = Pick<Pipeline, "state" | "dir">;

/** A record names its root, from the pipeline's directory if it lies within that. */
type KeptRecord = ResultRecord & { readonly root?: string };

/** The record of a key that was built under this root. Another root has not been purged: it is another place. */
export function keptRecord({ state, dir }: Folder, root: string, key: string): ResultRecord | null {
  const kept: KeptRecord | null = parseRecord(readIfThere(pathOf(state, key)));
  if (kept?.root !== relativeTo(dir, root)) return null;
  const { root: _, ...record } = kept;
  return record;
}

export function keepRecord({ state, dir }: Folder, root: string, record: ResultRecord): void {
  const text = JSON.stringify({ ...record, root: relativeTo(dir, root) });
  if (readIfThere(pathOf(state, record.key)) !== text) writeAtomically(pathOf(state, record.key), text);
}

export const dropRecord = (state: string, key: string): void => rmSync(pathOf(state, key), { force: true });
