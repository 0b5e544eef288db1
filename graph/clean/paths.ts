// Indexes items by their paths.

import { memo } from "../model/memo.ts";
import { above } from "../model/patterns.ts";

/** All that a path lies within: the directories above it, and the path itself. */
export const lineage = (path: string): string[] => [...above(path), path];

/** Files each item under its keys, and gives a way to find the items under any of some keys. */
export function indexBy<A>(
  items: readonly A[],
  keysOf: (item: A) => readonly string[],
): (keys: readonly string[]) => A[] {
  const index = new Map<string, A[]>();
  for (const item of items) {
    for (const key of keysOf(item)) memo(index, key, () => []).push(item);
  }
  return (keys) => [...new Set(keys.flatMap((key) => index.get(key) ?? []))];
}
