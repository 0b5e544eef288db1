// Formats what `clean` found, as text and as JSON.
import * as Arr from "effect/Array";
import * as Either from "effect/Either";
import { type CleanedHost, type Item, outermost, reasonOf, sizeText } from "../../graph/index.ts";
import { indented, table } from "../../tasks/text/plain.ts";
import type { Visit } from "../commands/every-host.ts";

interface Cleaned {
  readonly visits: readonly Visit<CleanedHost>[];
  /** An error that made `clean` keep things which it might otherwise have deleted. */
  readonly trouble: string | undefined;
}

const stateOf = ({ keep, deleted }: Item): string => (deleted ? "deleted" : keep ? "kept" : "unused");
const reasonFor = ({ keep, why }: Item): string => keep ?? why;
const bytesIn = (items: readonly Item[]): number => items.reduce((sum, { bytes }) => sum + (bytes ?? 0), 0);

export const itemsOf = (result: Visit<CleanedHost>["result"]): readonly Item[] =>
  Either.isRight(result) ? [...result.right.directories, ...result.right.files] : [];

const freedBy = ({ visits }: Cleaned): number =>
  bytesIn(visits.flatMap(({ result }) => outermost(itemsOf(result).filter(({ keep }) => !keep))));

/** A line for each directory, and one for each group of small files with the same kind and the same reason. */
function linesOf({ root, directories, files }: CleanedHost): string {
  const short = (text: string) => text.replaceAll(`${root}/`, "");
  const groups = Object.values(Arr.groupBy(files, (item) => `${item.kind} ${reasonFor(item)}`));
  return table([
    ...directories
      .toSorted((a, b) => (a.path < b.path ? -1 : 1))
      .map((item) => [
        stateOf(item),
        item.bytes === null ? "" : sizeText(item.bytes),
        short(item.path),
        short(reasonFor(item)),
      ]),
    ...groups.map((group) => [
      stateOf(group[0]),
      sizeText(bytesIn(group)),
      `${group[0].kind} (${group.length})`,
      reasonFor(group[0]),
    ]),
  ]);
}

function closingOf(cleaned: Cleaned, acted: boolean): string {
  const isAny = cleaned.visits.some(({ result }) => itemsOf(result).some(({ keep }) => !keep));
  if (!isAny) return "There is nothing to delete.";
  const size = sizeText(freedBy(cleaned));
  return acted ? `Freed ${size}.` : `Nothing was deleted. Add --delete to free ${size}.`;
}

export function cleanText(cleaned: Cleaned, acted: boolean): string {
  const sections = cleaned.visits.map(({ host = "this computer", result }) =>
    Either.isLeft(result)
      ? `${host}: ${reasonOf(result.left)}`
      : `${host}: ${result.right.root}\n${indented(linesOf(result.right) || "nothing", "  ")}`,
  );
  return `${[...sections, cleaned.trouble, closingOf(cleaned, acted)].filter(Boolean).join("\n\n")}\n`;
}

export const cleanJson = (cleaned: Cleaned): object => ({
  hosts: cleaned.visits.map(({ host = null, result }) => ({
    host,
    error: Either.isLeft(result) ? reasonOf(result.left) : null,
    items: itemsOf(result).map((item) => {
      const { path, kind, bytes } = item;
      return { path, kind, bytes, state: stateOf(item), reason: reasonFor(item) };
    }),
  })),
  bytes: freedBy(cleaned),
  error: cleaned.trouble ?? null,
});
