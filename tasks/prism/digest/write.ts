// Makes the digest of some checkpoints, using several threads for large ones.
import { statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { checkpointsIn, ghostWidthIn, stepOf } from "./checkpoints.ts";
import { isMetadata } from "./compare.ts";
import { formatDigest } from "./format.ts";
import { formatPositions } from "./positions.ts";
import { addPlaced, type Placed } from "./projection.ts";
import { AbsentFile, accessFile, BadFile, byCodePoint } from "./source.ts";
import type { NonFinite } from "./summary.ts";
import { summariseOnThreads } from "./threads.ts";
import { addTo, type Totals } from "./totals.ts";

export interface DigestOptions {
  /** Ghost cells to drop from both ends of each axis. */
  readonly ngc?: number | undefined;
  /** Also look for NaN and infinities in every dataset: ghost cells, `div_*`, groups and odd names included. */
  readonly scan?: boolean | undefined;
  /** False leaves out the positions, and so the reading of `div_*`. */
  readonly positions?: boolean | undefined;
  /** At most this many threads; by default, as many as there are cores. */
  readonly threads?: number | undefined;
}

export interface Digest {
  readonly text: string;
  /** The text of the positions file, if one was asked for. */
  readonly positions: string | undefined;
  readonly rows: number;
  readonly files: readonly string[];
  /** Empty without `scan`. */
  readonly nonFinite: readonly NonFinite[];
}

function sizeOfCheckpoint(path: string): number {
  const stats = accessFile(path, (at) => statSync(at));
  if (stepOf(path) === undefined) throw new AbsentFile(path, "a checkpoint's name must end in -STEP-procRANK.h5");
  if (!stats.isFile()) throw new AbsentFile(path, "not a file");
  if (stats.size === 0) throw new BadFile(path, "the file is empty: it was truncated, or never written");
  return stats.size;
}

/** The digest of these checkpoints, in whatever order and however often they are given. One without fields is refused. */
export async function digestFiles(files: readonly string[], options: DigestOptions = {}): Promise<Digest> {
  const { ngc = 0, scan = false, positions = true, threads = availableParallelism() } = options;
  const paths = [...new Set(files)].sort(byCodePoint);
  const bytes = paths.reduce((sum, path) => sum + sizeOfCheckpoint(path), 0);
  const done = await summariseOnThreads({ paths, ngc, scan, positions }, bytes, threads);

  const steps = new Map<string, { totals: Map<string, Totals>; placed: Map<string, Placed> }>();
  const nonFinite: (readonly NonFinite[])[] = [];
  for (const summary of done) {
    const path = paths[summary.index] as string;
    if ("problem" in summary) throw new BadFile(path, summary.problem);
    const step = stepOf(path) as string;
    const sofar = steps.get(step) ?? { totals: new Map(), placed: new Map() };
    steps.set(step, sofar);
    for (const [variable, totals] of summary.totals) addTo(sofar.totals, variable, totals);
    for (const [variable, placed] of summary.placed) addPlaced(sofar.placed, variable, placed);
    nonFinite.push(summary.nonFinite);
  }
  const rows = [...steps].flatMap(([step, { totals }]) =>
    [...totals].map(([variable, each]) => ({ ...each, step, variable, count: `${each.count}` })),
  );
  if (rows.every(isMetadata)) {
    const problem = `nothing to digest: no field named BLOCK-RANK-VARIABLE has cells at a ghost width of ${ngc}`;
    throw new BadFile(paths.join(", "), problem);
  }
  const fields = [...steps].flatMap(([step, { placed }]) =>
    [...placed].map(([variable, each]) => ({ ...each, step, variable })),
  );
  const text = formatDigest(rows);
  return {
    text,
    positions: positions ? formatPositions(fields, text) : undefined,
    rows: rows.length,
    files: paths,
    nonFinite: nonFinite.flat(),
  };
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
