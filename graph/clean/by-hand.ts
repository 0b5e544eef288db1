// Finds what nothing can make again: files that were set aside, and work done by hand in a target's directory.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { type Span, usesOf } from "../history/uses.ts";
import type { HostError } from "../model/errors.ts";
import { type Entry, find, stampName } from "../model/files.ts";
import { above, isWithin } from "../model/patterns.ts";
import type { Pipeline } from "../model/pipeline.ts";
import type { AttemptStore } from "../runners/hosted/attempt-store.ts";
import type { Files } from "../services/files.ts";
import type { Inventory, ListedAttempt } from "./inventory.ts";
import type { Candidate } from "./item.ts";
import { indexBy, lineage } from "./paths.ts";

/** The files that were in a target's way. */
export const setAsideFiles = ({ state }: AttemptStore, files: Files): Effect.Effect<Candidate[], HostError> =>
  Effect.map(files.look(find(`${state}/replaced`, ["?."], "outputs", [])), ({ entries }) => {
    const paths = [...entries].flatMap(([path, { kind }]) =>
      kind === "dir" && path.split("/").length < 3 ? [] : path,
    );
    const groups = indexBy(paths, (path) => [path.split("/", 2).join("/")]);
    return [...new Set(paths.map((path) => path.split("/", 2).join("/")))].map((group) => {
      const members = groups([group]);
      const shared = lineage(members[0] ?? group).findLast((dir) => members.every((path) => isWithin(path, dir)));
      return {
        path: `${state}/replaced/${shared}`,
        kind: "replaced",
        why: "you named it",
        byName: "it was in a target's way, and nothing can make it again",
      };
    });
  });

/**
 * A file in an attempt's directory that is not as the pipeline left it: one that changed after that attempt's end, and
 * not while a target that needs the directory was at work.
 */
export const editedIn = (
  files: Files,
  { attempts }: Inventory,
  { state }: Pipeline,
  attempt: ListedAttempt,
): Effect.Effect<string | undefined, HostError> =>
  Effect.gen(function* () {
    const { id, dir, home, ended } = attempt;
    if (!dir || !home) return undefined;
    const [listing = new Map<string, Entry>()] = yield* files.disk.list([
      { path: home, depth: Number.POSITIVE_INFINITY, follow: false },
    ]);
    const top = home === dir ? "" : posix.basename(dir);
    const stampPath = posix.join(top, stampName);
    const stamp = listing.get(stampPath);
    // Change times show files that were moved or copied in with their old dates, unless the whole tree has been copied.
    const isOriginal = stamp !== undefined && stamp.changed - stamp.modified < 1000;
    const readers = attempts.filter(({ reads, began }) => began > 0 && reads.some((path) => isWithin(path, dir)));
    const spans: Span[] = [
      [0, ended + 1],
      ...readers.map(({ began, ended }): Span => [began - clockSlack, ended + 1]),
      ...usesOf(state, id),
    ];
    const isOurs = (time: number) => spans.some(([from, to]) => from <= time && time <= to);
    const parents = new Set([...listing.keys()].flatMap(above));
    const edited = [...listing].find(([path, { kind, modified, changed }]) => {
      if (path === stampPath || path === "" || path === top) return false;
      if (kind === "dir" && isOriginal && parents.has(path)) return false;
      return !isOurs(isOriginal ? changed : modified);
    });
    return edited && posix.relative(top, edited[0]);
  });

/** Milliseconds by which a disk's clock may lag behind the one that an attempt's beginning was read from. */
const clockSlack = 20;
