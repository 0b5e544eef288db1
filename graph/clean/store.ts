// Trims this computer's stored outputs.

import { lstatSync, readdirSync } from "node:fs";
import { type Contents, firstDifference, hashIn, recorded } from "../model/files.ts";
import { type ResultRecord, recordPath } from "../model/record.ts";
import { ContentStore } from "../runners/local/content-store.ts";
import { ifThere, quietly } from "../services/fs.ts";
import { hashCacheIn } from "../services/hash-cache.ts";
import { lookNow } from "../services/local-files.ts";
import type { Item } from "./item.ts";
import { type Present, presentKeys } from "./use.ts";

export interface Trimming {
  readonly items: readonly Item[];
  /** The keys of results that will then be neither in the workspace nor restorable. */
  readonly lost: ReadonlySet<string>;
}

/**
 * Chooses the stored outputs to give up, least recently used first, until the rest fit in `limit` bytes. A file is used
 * when a result that has it is built, and when it is read to be restored.
 */
export function trimStore(records: readonly ResultRecord[], present: Present, limit: number): Trimming {
  const { dir, state } = present.pipeline;
  const [store, hashes] = [new ContentStore(present.pipeline), hashCacheIn(state)];
  const keys = presentKeys(present);
  const plain = records.filter(({ attempt }) => !attempt);
  // A file too large to hash at once is taken to be in place, which keeps its stored copy.
  const isInPlace = (outputs: Contents) =>
    !quietly(() => firstDifference(outputs, lookNow(recorded(dir, outputs), hashes).contents));
  const current = new Set(plain.filter(({ key, outputs }) => keys.has(key) || isInPlace(outputs)));
  const hashesOf = ({ outputs }: ResultRecord) => Object.values(outputs).flatMap((content) => hashIn(content) ?? []);
  const inUse = new Set([...current].flatMap(hashesOf));
  const built = new Map<string, number>();
  for (const record of plain) {
    const at = ifThere(() => lstatSync(recordPath(state, record.key)).mtimeMs) ?? 0;
    for (const hash of hashesOf(record)) built.set(hash, Math.max(at, built.get(hash) ?? 0));
  }
  const isOwn = ifThere(() => lstatSync(store.pathOf("").slice(0, -1)).isDirectory());
  const files = (isOwn ? readdirSync(store.pathOf("")) : []).flatMap((hash) => {
    const stats = hashIn(hash) === hash ? ifThere(() => lstatSync(store.pathOf(hash))) : null;
    if (!stats?.isFile()) return [];
    return [{ hash, bytes: stats.size, used: Math.max(stats.atimeMs, stats.mtimeMs, built.get(hash) ?? 0) }];
  });
  let total = files.reduce((sum, { bytes }) => sum + bytes, 0);
  const staying = new Set<string>();
  const items = files
    .sort((a, b) => a.used - b.used)
    .map(({ hash, bytes }): Item => {
      const keep = inUse.has(hash) ? "it is a present output" : total <= limit ? "it fits in --store-size" : undefined;
      if (keep) staying.add(hash);
      else total -= bytes;
      const path = store.pathOf(hash);
      return { path, real: path, kind: "store", bytes, keep, why: "least recently used, and over --store-size" };
    });
  const lost = plain.filter((record) => !current.has(record) && hashesOf(record).some((hash) => !staying.has(hash)));
  return { items, lost: new Set(lost.map(({ key }) => key)) };
}
