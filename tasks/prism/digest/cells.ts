// Reads a dataset's values without its ghost cells, a window at a time.
import { type Dataset, product, windowSize } from "./hdf5.ts";

/** A dataset's values in storage order, less its ghost cells. */
export interface Cells {
  readonly shape: readonly number[];
  readonly count: number;
  /** Reads up to `windowSize` values. The array is valid only until the next read. */
  read(start: number, length: number): Float64Array;
}

const gathered = new Float64Array(windowSize);

/** For a small block, one plain read and this copy cost less than a selection made by HDF5. */
function cropped(values: Float64Array, [nz = 0, ny = 0, nx = 0]: readonly number[], ghosts: number): Float64Array {
  let length = 0;
  for (let z = ghosts; z < nz - ghosts; z++) {
    for (let y = ghosts; y < ny - ghosts; y++) {
      const row = (z * ny + y) * nx;
      for (let at = row + ghosts, end = row + nx - ghosts; at < end; at++) gathered[length++] = values[at] as number;
    }
  }
  return gathered.subarray(0, length);
}

/** Only datasets of three dimensions have ghost cells. */
export function cellsOf(dataset: Dataset, ghostWidth: number): Cells {
  const ghosts = dataset.shape.length === 3 ? ghostWidth : 0;
  const shape = dataset.shape.map((extent) => Math.max(0, extent - 2 * ghosts));

  /** Covers the range with boxes, each the largest that starts where the last one ended. */
  function gather(start: number, length: number): Float64Array {
    const strides = shape.map((_, axis) => product(shape.slice(axis + 1)));
    for (let done = 0; done < length; ) {
      const [at, left] = [start + done, length - done];
      const index = strides.map((stride, axis) => Math.floor(at / stride) % (shape[axis] as number));
      const along = strides.findIndex((stride) => at % stride === 0 && stride <= left);
      const count = shape.map((extent, axis) => {
        if (axis !== along) return axis < along ? 1 : extent;
        return Math.min(extent - (index[axis] as number), Math.floor(left / (strides[axis] as number)));
      });
      gathered.set(dataset.read({ offset: index.map((each) => each + ghosts), count }), done);
      done += product(count);
    }
    return gathered.subarray(0, length);
  }

  function read(start: number, length: number): Float64Array {
    if (dataset.size > windowSize) return gather(start, length);
    return (ghosts ? cropped(dataset.read(), dataset.shape, ghosts) : dataset.read()).subarray(start, start + length);
  }
  return { shape, count: product(shape), read };
}

export function* windowsOf({ count, read }: Cells): Generator<readonly [start: number, values: Float64Array]> {
  for (let start = 0; start < count; start += windowSize)
    yield [start, read(start, Math.min(windowSize, count - start))];
}
