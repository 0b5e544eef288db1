// Lists the members of an HDF5 group, in each of the three ways that the format stores them.
import { checksumOf, type Metadata, need, wide } from "./metadata.ts";

/** A link to another name or file has no address. */
export type Link = readonly [name: string, address: number];

const [linkInfo, link, symbolTable] = [0x02, 0x06, 0x11];

/** Up to HDF5 1.14, the default: a B-tree of symbol nodes, whose names are in a local heap. */
function inSymbolTable(file: Metadata, table: Buffer): Link[] {
  const heap = file.bytes(wide(table, 8), 32, "HEAP");
  const names = file.bytes(wide(heap, 24), wide(heap, 8));
  const links: Link[] = [];
  const seen = new Set<number>();
  function visit(address: number): void {
    need(!seen.has(address));
    seen.add(address);
    const start = file.bytes(address, 8);
    const count = start.readUInt16LE(6);
    if (start.toString("latin1", 0, 4) === "TREE") {
      const children = file.bytes(address + 24, 16 * count);
      for (let at = 0; at < count; at++) visit(wide(children, 16 * at + 8));
      return;
    }
    const symbols = file.bytes(address, 8 + 40 * count, "SNOD");
    for (let at = 8; at < symbols.length; at += 40) {
      const end = names.indexOf(0, wide(symbols, at));
      need(end > wide(symbols, at));
      links.push([names.toString("utf8", wide(symbols, at), end), wide(symbols, at + 8)]);
    }
  }
  visit(wide(table, 0));
  return links;
}

function linkAt(bytes: Buffer, start: number): Link {
  const flags = bytes[start + 1] as number;
  const isHard = !(flags & 8) || bytes[start + 2] === 0;
  need(bytes[start] === 1);
  const lengthAt = start + 2 + (flags & 8 ? 1 : 0) + (flags & 4 ? 8 : 0) + (flags & 0x10 ? 1 : 0);
  const nameAt = lengthAt + (1 << (flags & 3));
  const end = nameAt + bytes.readUIntLE(lengthAt, nameAt - lengthAt);
  return [bytes.toString("utf8", nameAt, end), isHard ? wide(bytes, end) : Infinity];
}

/** Reads a fractal heap, and gives a function from an object's id to the link that it holds. */
function fractalHeap(file: Metadata, address: number): (id: Buffer) => Link {
  const header = file.checked(address, 142, "FRHP");
  const [width, smallest, largest] = [header.readUInt16LE(110), wide(header, 112), wide(header, 120)];
  const offsetSize = Math.ceil(header.readUInt16LE(128) / 8);
  const prefix = 13 + offsetSize;
  const blocks: { readonly offset: number; readonly bytes: Buffer }[] = [];
  function direct(at: number, size: number): void {
    const bytes = file.bytes(at, size, "FHDB");
    const checksum = bytes.readUInt32LE(prefix);
    need(checksumOf(bytes.fill(0, prefix, prefix + 4), size) === checksum);
    blocks.push({ offset: bytes.readUIntLE(13, offsetSize), bytes });
  }
  function indirect(at: number, rows: number): void {
    const table = file.checked(at, prefix + 8 * rows * width, "FHIB");
    for (let entry = 0; entry < rows * width; entry++) {
      const child = wide(table, prefix + 8 * entry);
      const size = smallest * 2 ** Math.max(0, Math.floor(entry / width) - 1);
      if (child === Infinity) continue;
      if (size <= largest) direct(child, size);
      else indirect(child, Math.log2(size / smallest / width) + 1);
    }
  }
  const rows = header.readUInt16LE(140);
  if (rows === 0) direct(wide(header, 132), smallest);
  else indirect(wide(header, 132), rows);
  return (id) => {
    const offset = id.readUIntLE(1, offsetSize);
    const block = blocks.findLast((each) => each.offset <= offset);
    need(id[0] === 0 && block);
    return linkAt(block.bytes, offset - block.offset);
  };
}

const bytesFor = (count: number): number => Math.floor(Math.log2(count) / 8) + 1;

/** The records of a B-tree of version 2, in any order. */
function recordsOf(file: Metadata, address: number): Buffer[] {
  const header = file.checked(address, 34, "BTHD");
  const [room, size, depth] = [header.readUInt32LE(6) - 10, header.readUInt16LE(10), header.readUInt16LE(12)];
  // A pointer to a child counts the records in it and below it, each in as few bytes as the fullest child would need.
  let most = Math.floor(room / size);
  const countSize = bytesFor(most);
  const pointerSizes = [0];
  for (let level = 1; level <= depth; level++) {
    const pointer = 8 + countSize + (level > 1 ? bytesFor(most) : 0);
    const own = Math.floor((room - pointer) / (size + pointer));
    pointerSizes.push(pointer);
    most = (own + 1) * most + own;
  }
  const records: Buffer[] = [];
  function visit(at: number, count: number, level: number): void {
    const [end, pointer] = [6 + count * size, pointerSizes[level] as number];
    const node = file.checked(at, end + (count + 1) * pointer, level ? "BTIN" : "BTLF");
    for (let from = 6; from < end; from += size) records.push(node.subarray(from, from + size));
    for (let from = end; from < node.length; from += pointer)
      visit(wide(node, from), node.readUIntLE(from + 8, countSize), level - 1);
  }
  visit(wide(header, 16), header.readUInt16LE(24), depth);
  need(records.length === wide(header, 26));
  return records;
}

export function linksOf(file: Metadata, group: number): Link[] {
  const messages = file.messages(group);
  const table = messages.find(({ type }) => type === symbolTable);
  if (table) return inSymbolTable(file, table.data);
  const info = messages.find(({ type }) => type === linkInfo)?.data;
  need(info);
  const heapAt = (info[1] as number) & 1 ? 10 : 2;
  // A few links stand in the group's own header. More go to a heap, with an index of name hashes and ids.
  if (wide(info, heapAt) === Infinity)
    return messages.filter(({ type }) => type === link).map(({ data }) => linkAt(data, 0));
  const linkOf = fractalHeap(file, wide(info, heapAt));
  return recordsOf(file, wide(info, heapAt + 8)).map((record) => linkOf(record.subarray(4)));
}
