// Reads the superblock and object headers of an HDF5 file. Offsets are those of the HDF5 File Format Specification, for
// addresses of 8 bytes.
import { readSync } from "node:fs";

/** Throws for a file that is damaged or uses another part of the format. The HDF5 library then reads it. */
export function need(condition: unknown): asserts condition {
  if (!condition) throw new Error("not a plain HDF5 file");
}

/** An address or a length. The undefined address, which has all bits set, is Infinity. */
export function wide(bytes: Buffer, at: number): number {
  const high = bytes.readUInt32LE(at + 4);
  return high === 0xffffffff ? Infinity : high * 2 ** 32 + bytes.readUInt32LE(at);
}

/** Bob Jenkins's lookup3 hash, which is HDF5's checksum. */
export function checksumOf(bytes: Buffer, length: number): number {
  const padded = new Int32Array(3 * Math.ceil(length / 12));
  new Uint8Array(padded.buffer).set(bytes.subarray(0, length));
  let a = (0xdeadbeef + length) | 0;
  let b = a;
  let c = a;
  for (let at = 0; ; at += 3) {
    a = (a + (padded[at] as number)) | 0;
    b = (b + (padded[at + 1] as number)) | 0;
    c = (c + (padded[at + 2] as number)) | 0;
    if (at + 3 >= padded.length) break;
    for (let round = 0; round < 6; round++) {
      const mixed = (a - c) ^ rotated(c, mixing[round] as number);
      a = b;
      b = (c + b) | 0;
      c = mixed;
    }
  }
  for (let round = 0; round < 7; round++) {
    const mixed = ((c ^ b) - rotated(b, finishing[round] as number)) | 0;
    c = a;
    a = b;
    b = mixed;
  }
  return b >>> 0;
}
const mixing = [4, 6, 8, 16, 19, 4];
const finishing = [14, 11, 25, 16, 4, 14, 24];
const rotated = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits));

const hasSignature = (bytes: Buffer, signature: string) => bytes.toString("latin1", 0, signature.length) === signature;

export interface Message {
  readonly type: number;
  readonly data: Buffer;
}

const continuation = 0x10;
const [largestBlock, mostContinuations] = [2 ** 26, 1000];

export class Metadata {
  constructor(
    private readonly descriptor: number,
    readonly size: number,
  ) {}

  bytes(address: number, length: number, signature = ""): Buffer {
    need(length <= largestBlock && address + length <= this.size);
    const bytes = Buffer.allocUnsafe(length);
    need(readSync(this.descriptor, bytes, 0, length, address) === length && hasSignature(bytes, signature));
    return bytes;
  }

  /** A block that is followed by its checksum. */
  checked(address: number, length: number, signature: string): Buffer {
    const bytes = this.bytes(address, length + 4, signature);
    need(checksumOf(bytes, length) === bytes.readUInt32LE(length));
    return bytes.subarray(0, length);
  }

  /** The address of the root group's header. */
  root(): number {
    const start = this.bytes(0, 72, "\x89HDF\r\n\x1a\n");
    if (start[8] === 0) {
      need(start[13] === 8 && start[14] === 8 && wide(start, 24) === 0 && wide(start, 40) <= this.size);
      need(wide(start, 48) === Infinity);
      return wide(start, 64);
    }
    this.checked(0, 44, "");
    const isClosed = start[11] === 0;
    need((start[8] === 2 || start[8] === 3) && start[9] === 8 && start[10] === 8 && isClosed);
    need(wide(start, 12) === 0 && wide(start, 28) <= this.size);
    return wide(start, 36);
  }

  /** The messages in an object's header, of version 1 or 2. */
  messages(address: number): Message[] {
    const start = this.bytes(address, 40);
    const isOld = start[0] === 1;
    const flags = isOld ? 0 : (start[5] as number);
    const prefix = isOld ? 8 : flags & 4 ? 6 : 4;
    const blocks = [isOld ? this.bytes(address + 16, start.readUInt32LE(8)) : this.#firstBlock(address, start)];
    const messages: Message[] = [];
    for (const block of blocks) {
      for (let at = 0; at + prefix <= block.length; ) {
        const type = isOld ? block.readUInt16LE(at) : (block[at] as number);
        const sizeAt = at + (isOld ? 2 : 1);
        const end = at + prefix + block.readUInt16LE(sizeAt);
        const isShared = (block[sizeAt + 2] as number) & 2;
        need(end <= block.length && !isShared && blocks.length < mostContinuations);
        const data = block.subarray(at + prefix, end);
        if (type !== continuation) messages.push({ type, data });
        else if (isOld) blocks.push(this.bytes(wide(data, 0), wide(data, 8)));
        else blocks.push(this.checked(wide(data, 0), wide(data, 8) - 4, "OCHK").subarray(4));
        at = end;
      }
    }
    return messages;
  }

  #firstBlock(address: number, start: Buffer): Buffer {
    const flags = start[5] as number;
    const sizeAt = 6 + (flags & 0x20 ? 16 : 0) + (flags & 0x10 ? 4 : 0);
    const width = 1 << (flags & 3);
    return this.checked(address, sizeAt + width + start.readUIntLE(sizeAt, width), "OHDR\x02").subarray(sizeAt + width);
  }
}
