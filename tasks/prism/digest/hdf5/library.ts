// Reads any HDF5 file through h5wasm, in bounded memory.
import { resolve } from "node:path";
import type { ready } from "h5wasm/node";
import { BadFile, byCodePoint } from "../source.ts";
import { type Dataset, doublesIn, type Hdf5File, product, windowSize } from "./file.ts";

type Library = Awaited<typeof ready>;
type Metadata = ReturnType<Library["get_dataset_metadata"]>;

const [integerClass, floatClass, enumClass] = [0, 1, 8];

let loading: Promise<{ library: Library; pointer: number }> | undefined;

async function load() {
  const library = await (await import("h5wasm/node")).ready;
  library.activate_throwing_error_handler();
  return { library, pointer: library._malloc(8 * windowSize) };
}

/** The first `length` values that HDF5 left at `pointer`, in the file's type, as doubles. */
function decode({ HEAPU8 }: Library, pointer: number, length: number, metadata: Metadata): Float64Array {
  const { type, signed, size } = metadata;
  const integerCode = signed ? "i" : "u";
  return doublesIn(HEAPU8.buffer as ArrayBuffer, pointer, length, `${type === floatClass ? "f" : integerCode}${size}`);
}

/** Covers a range of values with boxes, each the largest that starts where the last one ended. */
function* boxesOf(shape: readonly number[], start: number, length: number) {
  const strides = shape.map((_, axis) => product(shape.slice(axis + 1)));
  for (let done = 0; done < length; ) {
    const [at, left] = [start + done, length - done];
    const offset = strides.map((stride, axis) => Math.floor(at / stride) % (shape[axis] as number));
    const along = strides.findIndex((stride) => at % stride === 0 && stride <= left);
    const count = shape.map((extent, axis) => {
      if (axis !== along) return axis < along ? 1 : extent;
      return Math.min(extent - (offset[axis] as number), Math.floor(left / (strides[axis] as number)));
    });
    yield { done, offset: offset.map(BigInt), count: count.map(BigInt) };
    done += product(count);
  }
}

/** HDF5 reports a whole stack of errors, of which the innermost says most. */
function causeOf(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  const cut = /truncated file: eof = (\d+).*stored_eof = (\d+)/.exec(text);
  if (cut) return `the file is truncated: it has ${cut[1]} of its ${cut[2]} bytes`;
  if (text.includes("file signature not found")) return "not an HDF5 file";
  if (text.includes("/plugin")) return "its compression needs an HDF5 plugin; convert it with `h5repack -f GZIP=1`";
  if (text.includes("after enum members")) return "a big-endian enum must be contiguous; use `h5repack -l CONTI`";
  const innermost = [...text.matchAll(/#\d+: .*?\(\): (.*)/g)].at(-1)?.[1];
  return innermost ? `damaged, truncated or unreadable HDF5 (${innermost})` : text;
}

/** Opens a file for as long as `use` runs. */
export async function withLibrary<A>(path: string, use: (file: Hdf5File) => A): Promise<A> {
  loading ??= load();
  const { library, pointer } = await loading;
  const guarded = <B>(name: string, call: () => B): B => {
    try {
      return call();
    } catch (error) {
      throw new BadFile(path, `${name && `${name}: `}${causeOf(error)}`);
    }
  };
  const id = guarded("", () => library.open(resolve(path), library.H5F_ACC_RDONLY, false, -1, -1));

  function metadataOf(name: string): Metadata | undefined {
    try {
      return library.get_dataset_metadata(id, name);
    } catch (error) {
      // Asking for the type first would cost a third look-up of every dataset.
      if ([library.H5G_GROUP, library.H5G_TYPE].includes(library.get_type(id, name))) return undefined;
      throw error;
    }
  }

  function dataset(name: string): Dataset | undefined {
    const metadata = guarded(name, () => metadataOf(name));
    if (!metadata) return undefined;
    const isNumeric = [integerClass, floatClass, enumClass].includes(metadata.type);
    const [shape, size] = [metadata.shape ?? [0], metadata.total_size];
    const read: Dataset["read"] = (start, length) =>
      guarded(name, () => {
        if (!isNumeric || metadata.size > 8) throw new Error("does not hold real numbers of at most 8 bytes");
        if (size <= windowSize) {
          library.get_dataset_data(id, name, null, null, null, BigInt(pointer));
          return decode(library, pointer, size, metadata).subarray(start, start + length);
        }
        for (const { done, offset, count } of boxesOf(shape, start, length)) {
          const strides = count.map(() => 1n);
          library.get_dataset_data(id, name, count, offset, strides, BigInt(pointer + done * metadata.size));
        }
        return decode(library, pointer, length, metadata);
      });
    return { shape, size, isNumeric, read };
  }

  try {
    return use({
      names: (deep = false) => guarded("", () => library.get_names(id, "/", deep)).sort(byCodePoint),
      dataset,
    });
  } finally {
    guarded("", () => library.close_file(id));
  }
}
