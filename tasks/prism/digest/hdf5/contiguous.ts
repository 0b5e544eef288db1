// Reads contiguous datasets of numbers, which are all that PRISM writes, straight from their place in the file. The HDF5
// library's start and look-ups would take longer than the sums do.
import { fstatSync, readSync } from "node:fs";
import { accessFile, BadFile } from "../source.ts";
import { type Dataset, doublesIn, product, windowSize } from "./file.ts";
import { linksOf } from "./links.ts";
import { Metadata, need, wide } from "./metadata.ts";

const [dataspace, datatype, layout] = [1, 3, 8];

const [integerClass, floatClass, enumClass] = [0, 1, 8];

/** How the format describes IEEE floats, after the byte that gives their order. */
const floats: Readonly<Record<string, string>> = {
  "3f000800000000004000340b0034ff030000": "f8",
  "1f000400000000002000170800177f000000": "f4",
};

function encodingOf(type: Buffer): { readonly code: string; readonly isBigEndian: boolean } {
  const [kind, bits, size] = [(type[0] as number) & 0xf, type[1] as number, type.readUInt32LE(4)];
  if (kind === enumClass) return encodingOf(type.subarray(8));
  const isBigEndian = (bits & 1) === 1 && size > 1;
  const float = kind === floatClass && (bits & ~1) === 0x20 && floats[type.toString("hex", 2, 20)];
  if (float) return { code: float, isBigEndian };
  const usesAllBits = type.readUInt16LE(8) === 0 && type.readUInt16LE(10) === 8 * size;
  need(kind === integerClass && [1, 2, 4, 8].includes(size) && usesAllBits);
  return { code: `${bits & 8 ? "i" : "u"}${size}`, isBigEndian };
}

function shapeOf(space: Buffer): number[] {
  const isNull = space[3] === 2;
  need(space[0] === 1 || (space[0] === 2 && !isNull));
  const shape: number[] = [];
  for (let at = space[0] === 1 ? 8 : 4; shape.length < (space[1] as number); at += 8) shape.push(wide(space, at));
  return shape;
}

const window = Buffer.allocUnsafeSlow(8 * windowSize);

function datasetAt(file: Metadata, header: number, fill: (address: number, bytes: number) => void): Dataset {
  const messages = file.messages(header);
  const message = (wanted: number) => messages.find(({ type }) => type === wanted)?.data;
  const [space, type, storage] = [message(dataspace), message(datatype), message(layout)];
  need(space && type && storage);
  const [shape, { code, isBigEndian }, address] = [shapeOf(space), encodingOf(type), wide(storage, 2)];
  const [size, width] = [product(shape), Number(code[1])];
  const isContiguous = (storage[0] === 3 || storage[0] === 4) && storage[1] === 1;
  need(isContiguous && wide(storage, 10) === size * width && (size === 0 || address + size * width <= file.size));
  function read(start: number, length: number): Float64Array {
    if (length > 0) fill(address + start * width, length * width);
    if (isBigEndian) window.subarray(0, length * width)[`swap${8 * width}` as "swap16"]();
    return doublesIn(window.buffer, 0, length, code);
  }
  return { shape, size, isNumeric: true, read };
}

function ifUnderstood<A>(read: () => A): A | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** The root group's members, each undefined unless it is such a dataset. A damaged or unusual file gives undefined. */
export function contiguousDatasets(path: string, descriptor: number): Map<string, Dataset | undefined> | undefined {
  function fill(address: number, bytes: number): void {
    for (let done = 0; done < bytes; ) {
      const more = accessFile(path, () => readSync(descriptor, window, done, bytes - done, address + done));
      if (more === 0) throw new BadFile(path, "the file was truncated while it was read");
      done += more;
    }
  }
  const file = new Metadata(descriptor, fstatSync(descriptor).size);
  const links = ifUnderstood(() => linksOf(file, file.root()));
  return links && new Map(links.map(([name, header]) => [name, ifUnderstood(() => datasetAt(file, header, fill))]));
}
