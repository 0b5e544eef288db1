// Sums a dataset's statistics in the same order as numpy.
import type { Cells } from "./cells.ts";
import type { Statistic } from "./format.ts";
import { windowSize } from "./hdf5/file.ts";

export type Totals = Readonly<Record<Statistic | "count", number>>;

/** As with Python's `min` and `max`, a NaN extreme stays only if it comes first. */
const fold = (a: Totals, b: Totals): Totals => ({
  count: a.count + b.count,
  // biome-ignore lint/complexity/useMathMinMax: Math.min treats NaN and -0 otherwise
  min: b.min < a.min ? b.min : a.min,
  // biome-ignore lint/complexity/useMathMinMax: as does Math.max
  max: b.max > a.max ? b.max : a.max,
  sum: a.sum + b.sum,
  sum_sq: a.sum_sq + b.sum_sq,
});

// Where a sum cancels, the order of its additions can change a verdict. So this is numpy's order exactly: halve the
// values down to leaves of at most 128, and add a leaf in eight lanes.
const leafSize = 128;
const firstHalf = (count: number): number => 8 * Math.floor(count / 16);

/** The extremes so far, and the sums of the part that was added last. An object for each leaf would double the time. */
const running = new Float64Array(4);
const MIN = 0;
const MAX = 1;
const SUM = 2;
const SQUARES = 3;

function leaf(values: Float64Array, start: number, count: number): void {
  const end = start + count;
  const leftovers = end - (count % 8);
  let min = running[MIN] as number;
  let max = running[MAX] as number;
  let sum = 0;
  let squares = 0;
  // Four lanes at a time, which is as many as fit in the processor's registers.
  for (let first = start; first < start + 8; first += 4) {
    let s0 = 0;
    let s1 = 0;
    let s2 = 0;
    let s3 = 0;
    let q0 = 0;
    let q1 = 0;
    let q2 = 0;
    let q3 = 0;
    for (let at = first; at < leftovers; at += 8) {
      const v0 = values[at] as number;
      const v1 = values[at + 1] as number;
      const v2 = values[at + 2] as number;
      const v3 = values[at + 3] as number;
      s0 += v0;
      s1 += v1;
      s2 += v2;
      s3 += v3;
      q0 += v0 * v0;
      q1 += v1 * v1;
      q2 += v2 * v2;
      q3 += v3 * v3;
      if (v0 < min || v1 < min || v2 < min || v3 < min) min = Math.min(v0, v1, v2, v3);
      if (v0 > max || v1 > max || v2 > max || v3 > max) max = Math.max(v0, v1, v2, v3);
    }
    sum += s0 + s1 + (s2 + s3);
    squares += q0 + q1 + (q2 + q3);
  }
  for (let at = leftovers; at < end; at++) {
    const value = values[at] as number;
    sum += value;
    squares += value * value;
    if (value < min) min = value;
    if (value > max) max = value;
  }
  running[MIN] = min;
  running[MAX] = max;
  running[SUM] = sum;
  running[SQUARES] = squares;
}

/** Halves a range down to parts of at most `most` values, has `add` sum each, and joins the sums. */
function pairwise(start: number, count: number, most: number, add: (start: number, count: number) => void): void {
  if (count <= most) {
    add(start, count);
    return;
  }
  const half = firstHalf(count);
  pairwise(start, half, most, add);
  const sum = running[SUM] as number;
  const squares = running[SQUARES] as number;
  pairwise(start + half, count - half, most, add);
  running[SUM] = sum + (running[SUM] as number);
  running[SQUARES] = squares + (running[SQUARES] as number);
}

/** `also` sees each window of values as it is read, so that nothing need be read twice. */
export function totalsOf(cells: Cells, also?: (start: number, values: Float64Array) => void): Totals {
  running[MIN] = Infinity;
  running[MAX] = -Infinity;
  pairwise(0, cells.count, windowSize, (start, count) => {
    const values = cells.read(start, count);
    also?.(start, values);
    pairwise(0, count, leafSize, (from, length) => leaf(values, from, length));
  });
  const sum_sq = running[SQUARES] as number;
  // Squares cannot cancel, so their sum is NaN only if a value is.
  const extreme = (which: number) => (Number.isNaN(sum_sq) ? NaN : (running[which] as number));
  return { count: cells.count, min: extreme(MIN), max: extreme(MAX), sum: running[SUM] as number, sum_sq };
}

export function addTo(totals: Map<string, Totals>, key: string, more: Totals): void {
  const before = totals.get(key);
  totals.set(key, before ? fold(before, more) : more);
}
