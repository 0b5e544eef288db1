// The record of a result: the proof that a key was built.

import { posix } from "node:path";
import type { Contents } from "./files.ts";
import { canonical, type Json, parseStored, sha256 } from "./json.ts";
import type { Ingredients, Key } from "./key.ts";
import type { Tools } from "./tools.ts";
import type { Span } from "./usage.ts";

/** Written after success, on the host that did the work. Paths are relative where they lie within the root. */
export interface ResultRecord {
  /** Format 1 has no `pipeline` or `tools`, and its paths are absolute. Each runner's `upgrade.ts` takes it over. */
  readonly format: 1 | 2;
  readonly pipeline?: string | undefined;
  readonly target: string;
  readonly key: string;
  readonly ingredients: Ingredients;
  readonly value: Json;
  readonly outputs: Contents;
  /** What dependents' keys take from it. */
  readonly result: string;
  /** The programs that its script was guessed to use, with their hashes. */
  readonly tools?: Tools | undefined;
  /** `accept` kept it for this key, and this is what had changed. */
  readonly accepted?: string | undefined;
  readonly log?: string | undefined;
  /** When it was worked on and on how many nodes, oldest first. A hosted target's failed tries are among them. */
  readonly spans?: readonly Span[] | undefined;
  /** The modes of outputs that only their owner may read. */
  readonly modes?: Readonly<Record<string, number>> | undefined;
  /** The rest is for results that stay where they were made. */
  readonly dir?: string | undefined;
  readonly attempt?: string | undefined;
  /** The outputs' signatures when they were hashed, which spare another computer hashing them again. */
  readonly signatures?: Readonly<Record<string, string>> | undefined;
  /** Outputs that were written after the script had ended. They may be a user's work, so they are never deleted. */
  readonly writtenLater?: readonly string[] | undefined;
  /** Files that must merely still be there. */
  readonly witnesses?: readonly string[] | undefined;
  /** The attempts that it ran after, by target. */
  readonly after?: Readonly<Record<string, string>> | undefined;
  /** The directory that was adopted. */
  readonly origin?: string | undefined;
  /** The subjects that it serves, if not all. */
  readonly only?: readonly string[] | undefined;
}

/** Whether a result has neither a value nor outputs, so that only its key can stand for it. */
export const isEmpty = ({ value, outputs }: Pick<ResultRecord, "value" | "outputs">): boolean =>
  value === null && Object.keys(outputs).length === 0;

/** Where the links among a result's outputs lead. `dir` is where the result lies. */
export const linkEnds = (dir: string, outputs: Contents): string[] =>
  Object.entries(outputs).flatMap(([path, content]) =>
    content.startsWith("link:") ? posix.resolve(dir, path, "..", content.slice("link:".length)) : [],
  );

export function recordOf(pipeline: string, key: Key, value: Json, outputs: Contents): ResultRecord {
  const { hash, ingredients } = key;
  const result = isEmpty({ value, outputs }) ? hash : sha256(canonical({ value, outputs }));
  return { format: 2, pipeline, target: ingredients.target ?? "", key: hash, ingredients, value, outputs, result };
}

/** A result that also changes with something that its value and outputs do not show. */
export const resultWith = (result: string, hidden: Json): string => sha256(canonical([result, hidden]));

export const recordPath = (state: string, key: string): string => `${state}/records/${key}.json`;

export function parseRecord(text: string | null): ResultRecord | null {
  const record = parseStored<ResultRecord>(text, 2, 1);
  return record?.result && record.outputs && record.ingredients ? record : null;
}
