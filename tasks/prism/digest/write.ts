// Makes the digest of some checkpoints, using several threads for large ones.
import { once } from "node:events";
import { statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { checkpointsIn, ghostWidthIn, stepOf } from "./checkpoints.ts";
import { formatDigest } from "./format.ts";
import { AbsentFile, accessFile, BadFile, byCodePoint } from "./source.ts";
import { type DigestJob, type NonFinite, type Summary, summarise } from "./summary.ts";
import { addTo, type Totals } from "./totals.ts";

export interface DigestOptions {
  /** Ghost cells to drop from both ends of each axis. */
  readonly ngc?: number | undefined;
  /** Also look for NaN and infinities in every dataset: ghost cells, `div_*`, groups and odd names included. */
  readonly scan?: boolean | undefined;
  /** At most this many threads; by default, as many as there are cores. */
  readonly threads?: number | undefined;
}

export interface Digest {
  readonly text: string;
  readonly rows: number;
  readonly files: readonly string[];
  /** Empty without `scan`. */
  readonly nonFinite: readonly NonFinite[];
}

/** Each thread has its own copy of HDF5, which costs memory, and time that only this much input repays. */
const [mostThreads, bytesPerThread] = [4, 64e6];

function sizeOfCheckpoint(path: string): number {
  const stats = accessFile(path, (at) => statSync(at));
  if (stepOf(path) === undefined) throw new AbsentFile(path, "a checkpoint's name must end in -STEP-procRANK.h5");
  if (!stats.isFile()) throw new AbsentFile(path, "not a file");
  if (stats.size === 0) throw new BadFile(path, "the file is empty: it was truncated, or never written");
  return stats.size;
}

async function summariseInWorker(workerData: DigestJob): Promise<Summary[]> {
  // build.js puts the worker among the chunks, where this code is too.
  const [done] = await once(new Worker(`${import.meta.dirname}/digest-worker.js`, { workerData }), "message");
  return done;
}

/** The digest of these checkpoints, in whatever order and however often they are given. One without rows is refused. */
export async function digestFiles(files: readonly string[], options: DigestOptions = {}): Promise<Digest> {
  const { ngc = 0, scan = false, threads = availableParallelism() } = options;
  const paths = [...new Set(files)].sort(byCodePoint);
  const bytes = paths.reduce((sum, path) => sum + sizeOfCheckpoint(path), 0);
  const work = { paths, ngc, scan, next: new Int32Array(new SharedArrayBuffer(4)) };
  const workers = Math.min(threads, mostThreads, paths.length, Math.floor(bytes / bytesPerThread)) - 1;
  const done = await Promise.all([...Array.from({ length: workers }, () => summariseInWorker(work)), summarise(work)]);

  const steps = new Map<string, Map<string, Totals>>();
  const nonFinite: (readonly NonFinite[])[] = [];
  for (const summary of done.flat().sort((a, b) => a.index - b.index)) {
    const path = paths[summary.index] as string;
    if ("problem" in summary) throw new BadFile(path, summary.problem);
    const step = stepOf(path) as string;
    const variables = steps.get(step) ?? new Map();
    steps.set(step, variables);
    for (const [variable, totals] of summary.totals) addTo(variables, variable, totals);
    nonFinite.push(summary.nonFinite);
  }
  const rows = [...steps].flatMap(([step, variables]) =>
    [...variables].map(([variable, totals]) => ({ ...totals, step, variable, count: `${totals.count}` })),
  );
  if (rows.length === 0) {
    const problem = `nothing to digest: no dataset named BLOCK-RANK-VARIABLE has cells at a ghost width of ${ngc}`;
    throw new BadFile(paths.join(", "), problem);
  }
  return { text: formatDigest(rows), rows: rows.length, files: paths, nonFinite: nonFinite.flat() };
}

/** The digest of a directory's checkpoints, of which there must be one. `ngc` defaults to that of its INIs. */
export async function digestDirectory(
  dir: string,
  options: DigestOptions & { readonly basenames?: readonly string[] | undefined } = {},
): Promise<Digest> {
  const files = checkpointsIn(dir, options.basenames).map(({ path }) => path);
  if (files.length === 0) {
    throw new AbsentFile(dir, `holds no checkpoint named ${options.basenames?.join(" or ") ?? "*"}-STEP-procRANK.h5`);
  }
  return digestFiles(files, { ...options, ngc: options.ngc ?? ghostWidthIn(dir) });
}
