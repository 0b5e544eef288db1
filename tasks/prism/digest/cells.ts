// Reads a dataset's values without its ghost cells, a window at a time.
import { type Dataset, product, windowSize } from "./hdf5/file.ts";

/** A dataset's values in storage order, less its ghost cells. */
export interface Cells {
  readonly shape: readonly number[];
  readonly count: number;
  /** Reads up to `windowSize` values. The array is valid only until the next read. */
  read(start: number, length: number): Float64Array;
}

const gathered = new Float64Array(windowSize);

/** Only datasets of three dimensions have ghost cells. */
export function cellsOf(dataset: Dataset, ghosts: number): Cells {
  if (dataset.shape.length !== 3 || ghosts === 0) return { ...dataset, count: dataset.size };
  const shape = dataset.shape.map((extent) => Math.max(0, extent - 2 * ghosts));
  return { shape, count: product(shape), read: (start, length) => interior(dataset, ghosts, start, length) };
}

function interior(dataset: Dataset, ghosts: number, start: number, length: number): Float64Array {
  const rows = (dataset.shape[1] as number) - 2 * ghosts;
  const stride = dataset.shape[2] as number;
  const width = stride - 2 * ghosts;
  const stored = (cell: number) => {
    const row = Math.floor(cell / width);
    const plane = Math.floor(row / rows);
    return ((plane + ghosts) * (rows + 2 * ghosts) + (row % rows) + ghosts) * stride + (cell % width) + ghosts;
  };
  const end = stored(start + length - 1) + 1;
  let done = 0;
  while (done < length) {
    const cell = start + done;
    const span = dataset.read(stored(cell), Math.min(windowSize, end - stored(cell)));
    done = gather(span, done, cell % width, Math.floor(cell / width) % rows, width, rows, ghosts);
  }
  return gathered.subarray(0, length);
}

/** Appends the interior cells of a span that begins at column `x` of row `y`, and gives the new count. */
function gather(span: Float64Array, to: number, x: number, y: number, width: number, rows: number, ghosts: number) {
  const into = gathered;
  let done = to;
  let row = y;
  for (let at = 0, end = width - x; at < span.length; end = at + width) {
    for (end = Math.min(end, span.length); at < end; at++) into[done++] = span[at] as number;
    at += 2 * ghosts;
    if (++row < rows) continue;
    row = 0;
    at += 2 * ghosts * (width + 2 * ghosts);
  }
  return done;
}

export function* windowsOf({ count, read }: Cells): Generator<readonly [start: number, values: Float64Array]> {
  for (let start = 0; start < count; start += windowSize)
    yield [start, read(start, Math.min(windowSize, count - start))];
}
