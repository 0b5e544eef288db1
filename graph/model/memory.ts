// Amounts of memory as users write them.

export const memoryHint: string = "Write it with a unit, like 500M, 4G or 1.5T.";

/** Bytes in `500M`, `4G`, `4 GB` or `4GiB`, where units go by 1024 as they do for schedulers; null for anything else. */
export function parseMemory(written: string): number | null {
  const [, count, unit] = /^(\d+(?:\.\d+)?) ?([kmgt])(?:i?b)?$/.exec(written.trim().toLowerCase()) ?? [];
  return (unit && Math.ceil(Number(count) * 1024 ** ("kmgt".indexOf(unit) + 1))) || null;
}
