import { readIfThere } from "./disk.ts";
import { canonical, type Json, parseStored, sha256 } from "./json.ts";
import type { Ingredients, Key } from "./key.ts";

/** Files by path. Each is a content hash (followed by `+x` if executable), `link:` and a target, or `dir`. */
export type Contents = Readonly<Record<string, string>>;

/** The proof that a key was built. It is written once, after success, on the host that did the work. */
export interface ResultRecord {
  readonly format: 1;
  readonly target: string;
  readonly key: string;
  readonly ingredients: Ingredients;
  readonly value: Json;
  readonly outputs: Contents;
  /** What dependents' keys take from it. */
  readonly result: string;
  readonly log?: string | undefined;
  /** Of outputs that only their owner may read. */
  readonly modes?: Readonly<Record<string, number>> | undefined;
  /** The rest is for results that stay where they were made. */
  readonly dir?: string | undefined;
  readonly attempt?: string | undefined;
  /** The outputs' signatures when they were hashed. */
  readonly signatures?: Readonly<Record<string, string>> | undefined;
  /** The inputs as they were, so that they need not be hashed again. */
  readonly inputs?: { readonly contents: Contents; readonly signatures: Readonly<Record<string, string>> } | undefined;
  readonly witnesses?: readonly string[] | undefined;
  /** The attempts that it ran after, by target. */
  readonly after?: Readonly<Record<string, string>> | undefined;
  /** The directory that was adopted. */
  readonly origin?: string | undefined;
  /** The subjects that it serves, if not all. */
  readonly only?: readonly string[] | undefined;
}

export function recordOf(target: string, key: Key, value: Json, outputs: Contents): ResultRecord {
  const isEmpty = value === null && Object.keys(outputs).length === 0;
  const result = isEmpty ? key.hash : sha256(canonical({ value, outputs }));
  return { format: 1, target, key: key.hash, ingredients: key.ingredients, value, outputs, result };
}

export const recordPath = (state: string, key: string): string => `${state}/records/${key}.json`;

export function parseRecord(text: string | null): ResultRecord | null {
  const record = parseStored<ResultRecord>(text, 1);
  return record?.result && record.outputs && record.ingredients ? record : null;
}

/** A record on this computer. */
export const readRecord = (state: string, key: string): ResultRecord | null =>
  parseRecord(readIfThere(recordPath(state, key)));
