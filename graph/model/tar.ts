// Writes the tar format that GNU's and BSD's tar both read. The `tar` package cannot write names that are not UTF-8.

import { bytesOf } from "./names.ts";

export type Member =
  | { readonly path: string; readonly data: Uint8Array; readonly isExecutable?: boolean }
  | { readonly path: string; readonly link: string }
  | { readonly path: string };

const block = 512;
const zeros = Buffer.alloc(2 * block);
const longestName = 100;

function header(type: string, name: Buffer, mode: string, size: number, link?: Buffer): Buffer {
  const bytes = Buffer.allocUnsafe(block).fill(0);
  name.copy(bytes, 0, 0, longestName);
  const [owner, time, blankSum] = ["0000000\0", "00000000000\0", "        "];
  const length = size.toString(8).padStart(11, "0");
  bytes.write(`0000${mode}\0${owner}${owner}${length}\0${time}${blankSum}${type}`, 100, "latin1");
  link?.copy(bytes, 157, 0, longestName);
  bytes.write("ustar  ", 257, "latin1");
  let sum = 0;
  for (let at = 0; at < 264; at++) sum += bytes[at] as number;
  bytes.write(`${sum.toString(8).padStart(6, "0")}\0`, 148, "latin1");
  return bytes;
}

/** An archive of files, links and directories. Their modes are the widest, for the reader's umask to narrow. */
export function tarOf(members: readonly Member[]): Buffer {
  const parts: Uint8Array[] = [];
  const add = (head: Buffer, data: Uint8Array) => parts.push(head, data, zeros.subarray(0, -data.length & (block - 1)));
  const announced = (type: "L" | "K", text: string): Buffer => {
    const bytes = Buffer.from(bytesOf(text));
    if (bytes.length >= longestName)
      add(header(type, Buffer.from("././@LongLink"), "644", bytes.length + 1), Buffer.concat([bytes, Buffer.of(0)]));
    return bytes;
  };
  for (const member of members) {
    const name = announced("L", member.path);
    if ("data" in member) add(header("0", name, member.isExecutable ? "777" : "666", member.data.length), member.data);
    else if ("link" in member) {
      const link = announced("K", member.link);
      parts.push(header("2", name, "777", 0, link));
    } else parts.push(header("5", name, "777", 0));
  }
  return Buffer.concat([...parts, zeros]);
}
