// Hands each dataset of a checkpoint to a visitor.
import { cellsOf, windowsOf } from "./cells.ts";
import { variableOf } from "./checkpoints.ts";
import { withHdf5 } from "./hdf5/open.ts";

export interface Visited {
  /** As in `block_000000001-proc000000-Bx`. */
  readonly name: string;
  readonly variable: string;
  /** z, y, x for a field; empty for a scalar. */
  readonly shape: readonly number[];
  /** A copy, which the visitor may keep. The last axis runs fastest. */
  readonly values: Float64Array;
}

/**
 * Visits a checkpoint's root datasets that name a variable, `div_*` included, one at a time and in name order.
 * `ngc` drops ghost cells from the shape and values of fields, and `only` chooses variables before they are read.
 */
export async function visitDatasets(
  path: string,
  visit: (dataset: Visited) => void,
  { ngc = 0, only }: { readonly ngc?: number; readonly only?: (variable: string) => boolean } = {},
): Promise<void> {
  await withHdf5(path, (file) => {
    for (const name of file.names()) {
      const variable = variableOf(name);
      if (variable === undefined || only?.(variable) === false) continue;
      const dataset = file.dataset(name);
      if (!dataset) continue;
      const cells = cellsOf(dataset, ngc);
      const values = new Float64Array(cells.count);
      for (const [start, part] of windowsOf(cells)) values.set(part, start);
      visit({ name, variable, shape: cells.shape, values });
    }
  });
}
