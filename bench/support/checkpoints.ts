// Checkpoints in PRISM's layout, and the h5py and numpy script that the command races on them.
import { resolve } from "node:path";
import * as h5 from "h5wasm/node";

await h5.ready;

/** It takes OUT, the ghost width and the files. */
export const recipe: readonly string[] = ["/usr/bin/python3", resolve("test/services/support/digest-recipe.py")];

/** Cubes of random numbers, twenty to a block, in the file format of HDF5 1.14's defaults. */
export function writeCheckpoint(path: string, datasets: number, edge: number): void {
  const file = new h5.File(path, "w", { libver: ["earliest", "latest"] });
  const data = new Float64Array(edge ** 3).map(() => Math.random() - 0.5);
  for (let at = 0; at < datasets; at++) {
    file.create_dataset({ name: `block_${Math.floor(at / 20)}-proc0-v${at % 20}`, shape: [edge, edge, edge], data });
  }
  file.close();
}
