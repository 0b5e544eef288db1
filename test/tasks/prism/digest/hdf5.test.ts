import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as h5 from "h5wasm/node";
import { expect, test } from "vitest";
import { contiguousDatasets } from "../../../../tasks/prism/digest/hdf5/contiguous.ts";
import type { Dataset } from "../../../../tasks/prism/digest/hdf5/file.ts";
import { withLibrary } from "../../../../tasks/prism/digest/hdf5/library.ts";
import { scratch } from "../../../support/command.ts";
import { seeded } from "../../../support/random.ts";

await h5.ready;
const contents = (dataset?: Dataset) => dataset && [dataset.shape, [...dataset.read(0, dataset.size)]];

function directly(path: string) {
  const descriptor = openSync(path, "r");
  const datasets = contiguousDatasets(path, descriptor);
  const found = datasets && Object.fromEntries([...datasets].map(([name, dataset]) => [name, contents(dataset)]));
  closeSync(descriptor);
  return found;
}

function written(count: number, libver: "earliest" | "v108" | "latest"): string {
  const { below } = seeded(count);
  const path = join(scratch(), "a.h5");
  const file = new h5.File(path, "w", { libver: [libver, "latest"] });
  for (let at = 0; at < count; at++) {
    const shape = Array.from({ length: 1 + below(3) }, () => 1 + below(3));
    const data = Array.from({ length: shape.reduce((a, b) => a * b) }, () => below(200) - 100);
    const dtype = ["<d", "<f", "<i", "<h", "<B"][below(5)];
    file.create_dataset({ name: `é-${at}-${"v".repeat(below(900))}`, shape, data, dtype });
  }
  file.close();
  return path;
}

// The counts reach each way of storing links: in the header, in one block of a heap, and in nested blocks and trees.
test.each([
  [3, "v108"],
  [9, "latest"],
  [1500, "v108"],
  [600, "earliest"],
] as const)("%i datasets in the %s format are read directly, as the library reads them", async (count, libver) => {
  const path = written(count, libver);
  const expected = await withLibrary(path, (file) => file.names().map((name) => [name, contents(file.dataset(name))]));
  expect(expected).toHaveLength(count);
  expect(directly(path)).toEqual(Object.fromEntries(expected));
});

test("a name that no longer meets its checksum is left to the library", () => {
  const path = written(20, "latest");
  const bytes = readFileSync(path);
  writeFileSync(path, bytes.fill("x", bytes.indexOf("é-7-") + 2, bytes.indexOf("é-7-") + 3));
  expect(directly(path)).toBeUndefined();
});
