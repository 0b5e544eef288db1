// The records of fetched results and of all that they rest on, kept on this computer so that they outlast a host's scratch.

import { rmSync } from "node:fs";
import type { Definitions } from "../model/pipeline.ts";
import { parseRecord, type ResultRecord, recordPath } from "../model/record.ts";
import { readIfThere, writeAtomically } from "../services/fs.ts";

const pathOf = (state: string, key: string): string => recordPath(`${state}/fetched`, key);

/** The records count only while the pipeline still fetches something. */
export const isFetching = ({ targets }: Definitions): boolean => Object.values(targets).some(({ fetch }) => fetch);

export const keptRecord = (state: string, key: string): ResultRecord | null =>
  parseRecord(readIfThere(pathOf(state, key)));

export function keepRecord(state: string, record: ResultRecord): void {
  const text = JSON.stringify(record);
  if (readIfThere(pathOf(state, record.key)) !== text) writeAtomically(pathOf(state, record.key), text);
}

export const dropRecord = (state: string, key: string): void => rmSync(pathOf(state, key), { force: true });
