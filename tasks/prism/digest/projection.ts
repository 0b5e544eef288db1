// Sums a field's cells with weights that depend on where each cell lies in space.
//
// A cell is multiplied by a complex number of size 1, whose angle is a pseudo-random function of the cell's centre. So
// the sum changes when cells move, a change in one cell shows at its full size, and blocks and ranks play no part. Each
// field gets two such sums. The weights are part of the stored format: a change to them needs a new version of it.
import type { Dataset, Hdf5File } from "./hdf5/file.ts";
import type { Totals } from "./totals.ts";

export interface Placed {
  readonly count: number;
  /** The largest magnitude of a cell. */
  readonly peak: number;
  /** The shortest edge of a cell. */
  readonly spacing: number;
  /** The real and imaginary parts of the first sum, and of the second. */
  readonly sums: readonly number[];
}

export function addPlaced(all: Map<string, Placed>, key: string, more: Placed): void {
  const { count, peak, spacing, sums } = all.get(key) ?? { count: 0, peak: 0, spacing: Infinity, sums: [] };
  all.set(key, {
    count: count + more.count,
    peak: Math.max(peak, more.peak),
    spacing: Math.min(spacing, more.spacing),
    sums: more.sums.map((sum, at) => (sums[at] ?? 0) + sum),
  });
}

/** From 0 to 1. */
function hashOf(whole: number, seed: number): number {
  let bits = Math.imul(whole, 0x9e3779b1) + Math.imul(seed + 1, 0x7feb352d);
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
}

/** Unrelated from one cell to the next, but continuous, so that round-off in a coordinate stays round-off. */
function angleAt(place: number, seed: number): number {
  const whole = Math.floor(place);
  return 20 * ((whole + 1 - place) * hashOf(whole, seed) + (place - whole) * hashOf(whole + 1, seed));
}

/** Four numbers for each cell along an axis. `first` is the first cell's place, counted in cells. */
function weightsAlong(axis: number, cells: number, first: number): Float64Array {
  const weights = new Float64Array(4 * cells);
  for (let at = 0; at < weights.length; at += 2) {
    const angle = angleAt(first + (at >> 2), 4 * axis + (at & 2));
    weights[at] = Math.cos(angle);
    weights[at + 1] = Math.sin(angle);
  }
  return weights;
}

function addTurned(sums: Float64Array, at: number, real: number, imaginary: number, by: Float64Array, from: number) {
  const cos = by[from + at] as number;
  const sin = by[from + at + 1] as number;
  sums[at] = (sums[at] as number) + real * cos - imaginary * sin;
  sums[at + 1] = (sums[at + 1] as number) + real * sin + imaginary * cos;
}

const plane = new Float64Array(4);

/** Sets `plane` to the sums of some values of one plane, the first of which is its cell number `cell`. */
function sumPlane(values: Float64Array, from: number, to: number, cell: number, ys: Float64Array, xs: Float64Array) {
  const width = xs.length >> 2;
  plane.fill(0);
  for (let at = from, x = 4 * (cell % width), y = 4 * Math.floor(cell / width); at < to; x = 0, y += 4) {
    let a = 0;
    let b = 0;
    let c = 0;
    let d = 0;
    for (const end = Math.min(to, at + width - (x >> 2)); at < end; at++, x += 4) {
      const value = values[at] as number;
      a += value * (xs[x] as number);
      b += value * (xs[x + 1] as number);
      c += value * (xs[x + 2] as number);
      d += value * (xs[x + 3] as number);
    }
    addTurned(plane, 0, a, b, ys, y);
    addTurned(plane, 2, c, d, ys, y);
  }
}

interface Block {
  readonly id: string;
  readonly spacing: number;
  readonly weights: readonly [z: Float64Array, y: Float64Array, x: Float64Array];
}

export interface Projection {
  /** Takes the interior cells, a window at a time. */
  add(start: number, values: Float64Array): void;
  end(totals: Totals): Placed;
}

/** Projects the fields of one file, which come block by block. */
export class Projector {
  #block: Block | undefined;
  readonly #names: ReadonlySet<string>;

  constructor(
    private readonly file: Hdf5File,
    private readonly ghosts: number,
  ) {
    this.#names = new Set(file.names());
  }

  /** `stem` is the dataset's name without its variable. This may read the file. */
  start(stem: string, { shape }: Dataset): Projection {
    const id = `${stem} ${shape}`;
    if (this.#block?.id !== id) this.#block = { id, ...this.#geometry(stem, shape) };
    const { spacing, weights } = this.#block;
    const [zs, ys, xs] = weights;
    const area = (ys.length * xs.length) / 16;
    const sums = new Float64Array(4);
    return {
      add(start, values) {
        for (let at = 0; at < values.length; ) {
          const cell = (start + at) % area;
          const to = Math.min(values.length, at + area - cell);
          sumPlane(values, at, to, cell, ys, xs);
          const z = 4 * Math.floor((start + at) / area);
          addTurned(sums, 0, plane[0] as number, plane[1] as number, zs, z);
          addTurned(sums, 2, plane[2] as number, plane[3] as number, zs, z);
          at = to;
        }
      },
      end: ({ count, min, max }) => ({ count, peak: Math.max(-min, max), spacing, sums: Array.from(sums) }),
    };
  }

  #triple(name: string): number[] | undefined {
    const dataset = this.#names.has(name) ? this.file.dataset(name) : undefined;
    return dataset?.isNumeric && dataset.size === 3 ? Array.from(dataset.read(0, 3)) : undefined;
  }

  /** Without a usable `origin` and `dxdydz`, a cell's place is its index in the block. */
  #geometry(stem: string, shape: readonly number[]): Omit<Block, "id"> {
    const [origin, edges] = [this.#triple(`${stem}origin`), this.#triple(`${stem}dxdydz`)];
    const edgeOf = (axis: number) => Math.abs(edges?.[axis] ?? 1) || 1;
    const along = (axis: number) => {
      // A `div_*` of another shape counts as one row of cells.
      if (shape.length !== 3) return weightsAlong(axis, axis === 2 ? shape.reduce((a, b) => a * b, 1) : 1, 0);
      // The logarithm sets the levels of a refined grid apart.
      const first = (origin?.[axis] ?? 0) / edgeOf(axis) + this.ghosts + 10 * Math.log(edgeOf(axis));
      return weightsAlong(axis, Math.max(0, (shape[axis] as number) - 2 * this.ghosts), first);
    };
    return { spacing: Math.min(edgeOf(0), edgeOf(1), edgeOf(2)), weights: [along(0), along(1), along(2)] };
  }
}
