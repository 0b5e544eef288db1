// Opens an HDF5 file, and loads the HDF5 library only if a part of it cannot be read directly.
import { closeSync, openSync } from "node:fs";
import { accessFile, byCodePoint } from "../source.ts";
import { contiguousDatasets } from "./contiguous.ts";
import type { Hdf5File } from "./file.ts";

/** Opens a file for as long as `use` runs. */
export async function withHdf5<A>(path: string, use: (file: Hdf5File) => A): Promise<A> {
  const descriptor = accessFile(path, (at) => openSync(at, "r"));
  try {
    const direct = contiguousDatasets(path, descriptor);
    if (direct && ![...direct.values()].includes(undefined)) {
      const names = [...direct.keys()].sort(byCodePoint);
      return use({ names: () => names, dataset: (name) => direct.get(name) });
    }
    const { withLibrary } = await import("./library.ts");
    return await withLibrary(path, ({ names, dataset }) =>
      use({ names, dataset: (name) => direct?.get(name) ?? dataset(name) }),
    );
  } finally {
    closeSync(descriptor);
  }
}
