// The names of PRISM's checkpoints and datasets, and the ghost width in its INIs.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { accessFile, byCodePoint, linesOf, type Source } from "./source.ts";

export interface Checkpoint {
  readonly path: string;
  /** Digits, with their leading zeros. */
  readonly step: string;
}

export const stepOf = (path: string): string | undefined => /-(\d+)-proc\d+\.h5$/.exec(path)?.[1];

/** All that follows the second dash of a dataset's name. */
export const variableOf = (dataset: string): string | undefined => /^[^-]*-[^-]*-(.*)$/s.exec(dataset)?.[1];

export const isDivergence = (variable: string): boolean => variable.startsWith("div_");

const namesIn = (dir: string): string[] => accessFile(dir, (at) => readdirSync(at)).sort(byCodePoint);

/** The files `BASENAME-*STEP-procRANK.h5` in name order; without `basenames`, of any basename. There may be none. */
export function checkpointsIn(dir: string, basenames?: readonly string[]): Checkpoint[] {
  return namesIn(dir).flatMap((name) => {
    const step = stepOf(name);
    const isWanted = basenames?.some((basename) => name.startsWith(`${basename}-`)) ?? true;
    return step !== undefined && isWanted ? [{ path: join(dir, name), step }] : [];
  });
}

/** The first `ngc = N` in these INIs, else 0. */
export function ghostWidth(inis: readonly Source[]): number {
  for (const ini of inis) {
    for (const line of linesOf(ini)) {
      const width = /^\s*ngc\s*=\s*(\d+)/i.exec(line)?.[1];
      if (width) return Number(width);
    }
  }
  return 0;
}

/** The ghost width in a directory's `*.ini`, taken in name order. */
export const ghostWidthIn = (dir: string): number =>
  ghostWidth(namesIn(dir).flatMap((name) => (name.endsWith(".ini") ? [join(dir, name)] : [])));
