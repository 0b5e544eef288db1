// Summarises checkpoints one file at a time, on any thread.
import { setImmediate } from "node:timers/promises";
import { cellsOf, windowsOf } from "./cells.ts";
import { variableOf } from "./checkpoints.ts";
import { type Hdf5File, withHdf5 } from "./hdf5.ts";
import { BadFile } from "./source.ts";
import { addTo, type Totals, totalsOf } from "./totals.ts";

/** A dataset that holds NaN or an infinity. */
export interface NonFinite {
  readonly file: string;
  readonly dataset: string;
  readonly count: number;
  /** As the command prints it. */
  readonly line: string;
}

export interface DigestJob {
  readonly paths: readonly string[];
  readonly ngc: number;
  readonly scan: boolean;
  /** Shared by the threads: the index of the first path that none has taken. */
  readonly next: Int32Array;
}

/** What one file gave. A problem is plain text, so that it can pass between threads. */
export type Summary = { readonly index: number } & (
  | { readonly totals: ReadonlyMap<string, Totals>; readonly nonFinite: readonly NonFinite[] }
  | { readonly problem: string }
);

function totalsByVariable(file: Hdf5File, ngc: number): Map<string, Totals> {
  const totals = new Map<string, Totals>();
  for (const name of file.names()) {
    const variable = variableOf(name);
    if (variable === undefined || variable.startsWith("div_")) continue;
    const dataset = file.dataset(name);
    const cells = dataset && cellsOf(dataset, ngc);
    if (cells?.count) addTo(totals, variable, totalsOf(cells));
  }
  return totals;
}

function countNonFinite(values: Float64Array): number {
  let count = 0;
  for (let at = 0; at < values.length; at++) if (!Number.isFinite(values[at])) count++;
  return count;
}

function nonFiniteIn(file: Hdf5File, path: string): NonFinite[] {
  return file.names(true).flatMap((name) => {
    const dataset = file.dataset(name);
    if (!dataset?.isNumeric) return [];
    let count = 0;
    for (const [, values] of windowsOf(cellsOf(dataset, 0))) count += countNonFinite(values);
    const line = `NONFINITE ${path} / ${name}: ${count} of ${dataset.size} values`;
    return count ? [{ file: path, dataset: name, count, line }] : [];
  });
}

/** Takes files until none is left. A bad file ends the work of all threads. */
export async function summarise({ paths, ngc, scan, next }: DigestJob): Promise<Summary[]> {
  const done: Summary[] = [];
  for (;;) {
    const index = Atomics.add(next, 0, 1);
    const path = paths[index];
    if (path === undefined) return done;
    const summary = await withHdf5(path, (file) => ({
      index,
      totals: totalsByVariable(file, ngc),
      nonFinite: scan ? nonFiniteIn(file, path) : [],
    })).catch((error) => {
      if (!(error instanceof BadFile)) throw error;
      Atomics.store(next, 0, paths.length);
      return { index, problem: error.problem };
    });
    // Between files, the caller's timers and signals get their turn.
    done.push(await setImmediate(summary));
  }
}
