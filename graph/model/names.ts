// File names as text, whatever their bytes. A byte that is not UTF-8 stands as U+DC80 to U+DCFF, as it does in Python.

import { isUtf8 } from "node:buffer";

const strayByte = /([\udc80-\udcff])/u;

export const hasStrayBytes = (name: string): boolean => strayByte.test(name);

export function nameFrom(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  let name = "";
  for (let at = 0; at < bytes.length; ) {
    const length = [1, 2, 3, 4].find((count) => isUtf8(bytes.subarray(at, at + count)));
    name += length ? bytes.toString("utf8", at, at + length) : String.fromCharCode(0xdc00 + (bytes[at] as number));
    at += length ?? 1;
  }
  return name;
}

/** A name as Node's file functions and streams must be given it. */
export const bytesOf = (name: string): string | Buffer =>
  hasStrayBytes(name)
    ? Buffer.concat(
        name.split(strayByte).map((part, at) => (at % 2 ? Buffer.of(part.charCodeAt(0) - 0xdc00) : Buffer.from(part))),
      )
    : name;
