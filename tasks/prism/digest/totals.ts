// Sums a dataset's statistics in the same order as numpy.
import type { Cells } from "./cells.ts";
import type { Statistic } from "./format.ts";
import { windowSize } from "./hdf5.ts";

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

const sums = new Float64Array(8);
const squares = new Float64Array(8);
const joined = (lanes: Float64Array, at: number): number =>
  (lanes[at] as number) + (lanes[at + 1] as number) + ((lanes[at + 2] as number) + (lanes[at + 3] as number));

function leaf(values: Float64Array, start: number, count: number): Totals {
  const end = start + count;
  const leftovers = end - (count % 8);
  let min = Infinity;
  let max = -Infinity;
  for (let lane = 0; lane < 8; lane++) {
    let sum = 0;
    let square = 0;
    for (let at = start + lane; at < leftovers; at += 8) {
      const value = values[at] as number;
      sum += value;
      square += value * value;
      if (value < min) min = value;
      if (value > max) max = value;
    }
    sums[lane] = sum;
    squares[lane] = square;
  }
  let sum = joined(sums, 0) + joined(sums, 4);
  let sum_sq = joined(squares, 0) + joined(squares, 4);
  for (let at = leftovers; at < end; at++) {
    const value = values[at] as number;
    sum += value;
    sum_sq += value * value;
    if (value < min) min = value;
    if (value > max) max = value;
  }
  return { count, min, max, sum, sum_sq };
}

function inMemory(values: Float64Array, start: number, count: number): Totals {
  if (count <= leafSize) return leaf(values, start, count);
  const half = firstHalf(count);
  return fold(inMemory(values, start, half), inMemory(values, start + half, count - half));
}

function onDisk(cells: Cells, start: number, count: number): Totals {
  if (count <= windowSize) return inMemory(cells.read(start, count), 0, count);
  const half = firstHalf(count);
  return fold(onDisk(cells, start, half), onDisk(cells, start + half, count - half));
}

export function totalsOf(cells: Cells): Totals {
  const totals = onDisk(cells, 0, cells.count);
  // Squares cannot cancel, so their sum is NaN only if a value is.
  return Number.isNaN(totals.sum_sq) ? { ...totals, min: NaN, max: NaN } : totals;
}

export function addTo(totals: Map<string, Totals>, key: string, more: Totals): void {
  const before = totals.get(key);
  totals.set(key, before ? fold(before, more) : more);
}
