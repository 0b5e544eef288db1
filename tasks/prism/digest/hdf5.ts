// Reads HDF5 files through h5wasm, in bounded memory.
import { resolve } from "node:path";
import type { ready } from "h5wasm/node";
import { BadFile, byCodePoint } from "./source.ts";

type Library = Awaited<typeof ready>;
type Metadata = ReturnType<Library["get_dataset_metadata"]>;

/** The most values that one read gives. It bounds memory, whatever the size of a dataset. */
export const windowSize: number = 2 ** 18;

export interface Dataset {
  readonly shape: readonly number[];
  readonly size: number;
  readonly isNumeric: boolean;
  /**
   * Reads up to `windowSize` values, of a box or of the whole. The array is valid only until the next call on any file.
   */
  read(box?: { readonly offset: readonly number[]; readonly count: readonly number[] }): Float64Array;
}

export interface Hdf5File {
  /** In name order; with `deep`, also the paths inside groups. */
  names(deep?: boolean): string[];
  /** Undefined for a group or a named type. */
  dataset(name: string): Dataset | undefined;
}

export const product = (numbers: readonly number[]): number => numbers.reduce((a, b) => a * b, 1);

const [integerClass, floatClass, enumClass] = [0, 1, 8];
const arrayTypes = {
  f4: Float32Array,
  f8: Float64Array,
  i1: Int8Array,
  i2: Int16Array,
  i4: Int32Array,
  i8: BigInt64Array,
  u1: Uint8Array,
  u2: Uint16Array,
  u4: Uint32Array,
  u8: BigUint64Array,
};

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
  const code = `${type === floatClass ? "f" : integerCode}${size}`;
  if (!(code in arrayTypes)) throw new Error(`numbers of ${size} bytes are not supported`);
  const values = new arrayTypes[code as keyof typeof arrayTypes](HEAPU8.buffer as ArrayBuffer, pointer, length);
  if (values instanceof Float64Array) return values;
  return size === 8 ? Float64Array.from(values as BigInt64Array, Number) : new Float64Array(values as Int32Array);
}

/** HDF5 reports a whole stack of errors, of which the innermost says most. */
function causeOf(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  const cut = /truncated file: eof = (\d+).*stored_eof = (\d+)/.exec(text);
  if (cut) return `the file is truncated: it has ${cut[1]} of its ${cut[2]} bytes`;
  if (text.includes("file signature not found")) return "not an HDF5 file";
  if (text.includes("/plugin")) return "its compression needs an HDF5 plugin; convert it with `h5repack -f GZIP=1`";
  const innermost = [...text.matchAll(/#\d+: .*?\(\): (.*)/g)].at(-1)?.[1];
  return innermost ? `damaged, truncated or unreadable HDF5 (${innermost})` : text;
}

/** Opens a file for as long as `use` runs. */
export async function withHdf5<A>(path: string, use: (file: Hdf5File) => A): Promise<A> {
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
    const size = metadata.total_size;
    const read: Dataset["read"] = (box) =>
      guarded(name, () => {
        if (!isNumeric || metadata.size > 8) throw new Error("does not hold real numbers of at most 8 bytes");
        const [count, offset, strides] = [box?.count, box?.offset, box?.count.map(() => 1)].map((each) =>
          each?.map(BigInt),
        );
        library.get_dataset_data(id, name, count ?? null, offset ?? null, strides ?? null, BigInt(pointer));
        return decode(library, pointer, box ? product(box.count) : size, metadata);
      });
    return { shape: metadata.shape ?? [0], size, isNumeric, read };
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
