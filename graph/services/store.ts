// A shared store of named directories.

import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Failed, Mistake } from "../model/errors.ts";

/** One saved state of a named directory. */
export interface Version {
  /** What a user types to name it, such as `20270102-090000-3fa9c1`. Ids sort by age. */
  readonly id: string;
  /** Short texts saved with it: commit, date, image and the like. Empty if another tool saved it. */
  readonly notes: Readonly<Record<string, string>>;
}

export interface Saving {
  readonly notes: Version["notes"];
  /** Where the store can, files that it already holds under this name are not sent again. */
  readonly incremental?: boolean | undefined;
}

/** Bytes moved so far, and in all if that is known. */
export type Progress = (done: number, total: number | undefined) => void;

/**
 * Named directories with a history. A store that is down or refuses us fails: null and an empty list always mean that
 * it answered and has none. No name is taken for another that it begins. An interrupted call changes nothing in use.
 */
export interface Store {
  /** Fit to be shown: it holds no credentials. */
  readonly url: string;
  /** The version in use. */
  current(name: string): Effect.Effect<Version | null, Failed>;
  /** Newest first. */
  versions(name: string): Effect.Effect<readonly Version[], Failed>;
  /** Unpacks and verifies beside `dir`, and then puts that in its place. */
  fetch(name: string, version: Version, dir: string, progress?: Progress): Effect.Effect<void, Failed>;
  /** Adds a version, which is then the one in use. */
  save(name: string, dir: string, saving: Saving, progress?: Progress): Effect.Effect<Version, Failed>;
  /** Makes an earlier version the one in use. */
  use(name: string, version: Version): Effect.Effect<void, Failed>;
  remove(name: string, version: Version): Effect.Effect<void, Failed>;
}

export class Stores extends Context.Tag("Stores")<
  Stores,
  {
    /** `file://`, `oci://` or `actions://`. Makes no connection. */
    open(url: string): Effect.Effect<Store, Mistake>;
  }
>() {}
