// Makes and recognises the ids of stored versions, which sort by age.
/** The time in UTC, then six hex digits that set apart what two computers save in one second. */
export const idPattern: string = String.raw`\d{8}-\d{6}-[0-9a-f]{6}`;

export const isId = (text: string): boolean => new RegExp(`^${idPattern}$`).test(text);

export const idOf = (time: Date, hex: string): string =>
  `${time.toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}-${hex.slice(0, 6)}`;

/** Now, or a second after the newest of these ids if that is later: ids sort by age even where clocks disagree. */
export function timeAfter(ids: readonly string[]): Date {
  const timeOf = (id: string) => Date.parse(id.replace(/^(....)(..)(..)-(..)(..)(..).*/, "$1-$2-$3T$4:$5:$6Z")) || 0;
  return new Date(ids.reduce((time, id) => Math.max(time, timeOf(id) + 1000), Date.now()));
}
