// Sizes as users write and read them.

const units = ["B", "K", "M", "G", "T"];

/** Bytes in the manner of `du -h`. */
export function sizeText(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power > 0 && amount < 10 ? 1 : 0)}${units[power]}`;
}

/** The bytes in a size such as 500M or 1.5GiB. Only 0 may lack a unit. */
export function parseSize(text: string): number | undefined {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?(?:([KMGT])(?:I?B)?|B)$/.exec(text.trim().toUpperCase()) ?? [];
  if (amount === undefined) return text.trim() === "0" ? 0 : undefined;
  return Number(amount) * 1024 ** Math.max(0, units.indexOf(unit));
}
