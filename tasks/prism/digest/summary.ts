// Summarises checkpoints one file at a time, on any thread.
import { setImmediate } from "node:timers/promises";
import { cellsOf, windowsOf } from "./cells.ts";
import { isDivergence, variableOf } from "./checkpoints.ts";
import { type Dataset, type Hdf5File, windowSize } from "./hdf5/file.ts";
import { withHdf5 } from "./hdf5/open.ts";
import { addPlaced, type Placed, Projector } from "./projection.ts";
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
  readonly positions: boolean;
  /** Shared by the threads: the index of the first path that none has taken. */
  readonly next: Int32Array;
}

interface Contents {
  readonly totals: Map<string, Totals>;
  readonly placed: Map<string, Placed>;
  readonly nonFinite: NonFinite[];
}

/** What one file gave. A problem is plain text, so that it can pass between threads. */
export type Summary = { readonly index: number } & (Contents | { readonly problem: string });

/** False only if every value is finite. A sum shows that sooner than a test of each value does. */
function mayHoldNonFinite(values: Float64Array): boolean {
  let even = 0;
  let odd = 0;
  let at = 0;
  for (; at + 3 < values.length; at += 4) {
    even += (values[at] as number) + (values[at + 1] as number);
    odd += (values[at + 2] as number) + (values[at + 3] as number);
  }
  for (; at < values.length; at++) even += values[at] as number;
  return !Number.isFinite(even + odd);
}

function countNonFinite(dataset: Dataset): number {
  let count = 0;
  for (const [, values] of windowsOf(cellsOf(dataset, 0))) {
    if (mayHoldNonFinite(values)) for (const value of values) if (!Number.isFinite(value)) count++;
  }
  return count;
}

/** Reads a small dataset once for several uses, between which nothing else may be read. */
function held(dataset: Dataset): Dataset {
  if (dataset.size > windowSize) return dataset;
  const values = dataset.read(0, dataset.size);
  return { ...dataset, read: (start, length) => values.subarray(start, start + length) };
}

function contentsOf(file: Hdf5File, path: string, { ngc, scan, positions }: DigestJob): Contents {
  const contents: Contents = { totals: new Map(), placed: new Map(), nonFinite: [] };
  const projector = new Projector(file, ngc);
  for (const name of file.names(scan)) {
    const variable = name.includes("/") ? undefined : variableOf(name);
    const isWanted = variable !== undefined && (positions || !isDivergence(variable));
    let dataset = isWanted || scan ? file.dataset(name) : undefined;
    if (!dataset) continue;
    const hasPlace =
      isWanted && positions && dataset.isNumeric && (dataset.shape.length === 3 || isDivergence(variable));
    const projection = hasPlace ? projector.start(name.slice(0, name.length - variable.length), dataset) : undefined;
    if (scan && dataset.isNumeric) {
      dataset = held(dataset);
      const count = countNonFinite(dataset);
      const line = `NONFINITE ${path} / ${name}: ${count} of ${dataset.size} values`;
      if (count) contents.nonFinite.push({ file: path, dataset: name, count, line });
    }
    const cells = cellsOf(dataset, ngc);
    if (!isWanted || cells.count === 0 || (isDivergence(variable) && !projection)) continue;
    const totals = totalsOf(cells, projection?.add);
    if (!isDivergence(variable)) addTo(contents.totals, variable, totals);
    if (projection) addPlaced(contents.placed, variable, projection.end(totals));
  }
  return contents;
}

/** Takes files until none is left. A bad file ends the work of all threads. */
export async function summarise(job: DigestJob): Promise<Summary[]> {
  const { paths, next } = job;
  const done: Summary[] = [];
  for (;;) {
    const index = Atomics.add(next, 0, 1);
    const path = paths[index];
    if (path === undefined) return done;
    const summary = await withHdf5(path, (file) => ({ index, ...contentsOf(file, path, job) })).catch((error) => {
      if (!(error instanceof BadFile)) throw error;
      Atomics.store(next, 0, paths.length);
      return { index, problem: error.problem };
    });
    // Between files, the caller's timers and signals get their turn.
    done.push(await setImmediate(summary));
  }
}
