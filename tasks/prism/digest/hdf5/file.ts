// What a reader of HDF5 files offers.

/** The most values that one read gives. It bounds memory, whatever the size of a dataset. */
export const windowSize: number = 2 ** 18;

export interface Dataset {
  readonly shape: readonly number[];
  readonly size: number;
  readonly isNumeric: boolean;
  /** Reads up to `windowSize` values in storage order. The array is valid only until the next read of any file. */
  read(start: number, length: number): Float64Array;
}

export interface Hdf5File {
  /** In name order; with `deep`, also the paths inside groups. */
  names(deep?: boolean): readonly string[];
  /** Undefined for a group or a named type. */
  dataset(name: string): Dataset | undefined;
}

export const product = (numbers: readonly number[]): number => numbers.reduce((a, b) => a * b, 1);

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

/** Reads numbers from memory as doubles. `code` is `f`, `i` or `u`, and the size of one number in bytes. */
export function doublesIn(memory: ArrayBuffer, offset: number, length: number, code: string): Float64Array {
  if (!(code in arrayTypes)) throw new Error(`numbers of ${code.slice(1)} bytes are not supported`);
  const values = new arrayTypes[code as keyof typeof arrayTypes](memory, offset, length);
  if (values instanceof Float64Array) return values;
  if (values.BYTES_PER_ELEMENT === 8) return Float64Array.from(values as BigInt64Array, Number);
  return new Float64Array(values as Int32Array);
}
