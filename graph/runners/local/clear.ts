// Takes files away from where a plain target writes: its own are deleted, since the store has them, and others set aside.

import { randomBytes } from "node:crypto";
import { cpSync, lstatSync, renameSync, rmdirSync, rmSync, unlinkSync } from "node:fs";
import * as Effect from "effect/Effect";
import { Journal } from "../../history/journal.ts";
import {
  type Clearing,
  orphansAmong,
  placeIn,
  replacedDir,
  retiredNote,
  setAsideNote,
  sortOut,
} from "../../model/clearing.ts";
import { attempting, type Stop } from "../../model/errors.ts";
import { type Contents, hashIn, snapshot } from "../../model/files.ts";
import { bytesOf } from "../../model/names.ts";
import { above, splitPatterns, under, unquote } from "../../model/patterns.ts";
import { codeOf, creating, ifThere, quietly, removeEmptyDirectories } from "../../services/fs.ts";
import { readRecord } from "../../services/local-files.ts";
import type { Orphans } from "../../services/runner.ts";
import type { Workspace } from "./workspace.ts";

/** Where a file was, and where it is now. */
export type SetAside = readonly (readonly [file: string, kept: string])[];

function move(from: string, to: string): void {
  try {
    creating(to, () => renameSync(bytesOf(from), bytesOf(to)));
  } catch (error) {
    if (codeOf(error) !== "EXDEV") throw error;
    cpSync(from, to, { recursive: true, preserveTimestamps: true, verbatimSymlinks: true });
    rmSync(from, { recursive: true });
  }
}

export function clearAway(
  { command }: Workspace,
  label: string,
  present: Contents,
  { ours, foreign }: Clearing,
): SetAside {
  const { dir, state } = command.pipeline;
  const home = foreign.length > 0 ? replacedDir(state, label, randomBytes(4).toString("hex")) : "";
  const moves = foreign.map((path) => [under(dir, path), placeIn(home, path)] as const);
  for (const [file, kept] of moves) move(file, kept);
  if (moves.length > 0) command.emit({ type: "note", target: label, text: setAsideNote(foreign, home) });
  for (const path of ours) ifThere(() => (present[path] === "dir" ? rmdirSync : unlinkSync)(bytesOf(under(dir, path))));
  return moves;
}

/** After a failure, returns files that were set aside to the places that are still empty. */
export function giveBack(setAside: SetAside): void {
  for (const [file, kept] of setAside) if (!ifThere(() => lstatSync(bytesOf(file)))) move(kept, file);
}

/** Removes what is left of the directories among these outputs once their files are gone. */
export function removeEmptied(dir: string, outputs: readonly string[], cleared: Contents): void {
  const emptied = new Set(Object.keys(cleared).flatMap(above));
  for (const output of splitPatterns(outputs).adding.map(unquote))
    if (emptied.has(output)) removeEmptyDirectories(under(dir, output));
}

export function removeIfEmpty(dir: string, paths: readonly string[]): void {
  for (const path of paths) quietly(() => rmdirSync(bytesOf(under(dir, path))));
}

/** Takes files away from where copies go. Earlier copies are stored first, since their host may have lost them. */
export function putCopiesAway(
  workspace: Workspace,
  label: string,
  present: Contents,
  copies: Contents,
): Effect.Effect<void, Stop> {
  if (Object.keys(present).length === 0) return Effect.void;
  const { store, secrets } = workspace;
  const earlier = Object.fromEntries(Object.entries(present).filter(([path, content]) => copies[path] === content));
  const isOurs = (path: string, content: string) =>
    content === "dir" || path in earlier || (hashIn(content) !== undefined && store.holds(content));
  return Effect.zipRight(
    store.keep(earlier, secrets),
    attempting(() => void clearAway(workspace, label, present, sortOut(present, isOurs))),
  );
}

export const retireLocal = (workspace: Workspace, orphans: Orphans): Effect.Effect<number | null, Stop> =>
  Effect.gen(function* () {
    const { command, locks, store } = workspace;
    const { dir, state } = command.pipeline;
    const { contents } = yield* workspace.filesOn().look(snapshot(dir, orphans.patterns, "outputs"));
    const records = orphans.copies ? [{ outputs: orphans.copies }] : orphans.keys.map((key) => readRecord(state, key));
    const present = orphansAmong(contents, orphans, records);
    if (Object.keys(present).length === 0) return 0;
    const others = locks.hasCompany() ? new Journal(state).labels : [];
    if (others.some((label) => locks.isAtWork(label) && orphans.isUsedBy(label))) return null;
    const copies = Object.entries(present).filter(([path, content]) => orphans.copies?.[path] === content);
    if (!orphans.isForGood) yield* store.keep(Object.fromEntries(copies), workspace.secrets);
    const isOurs = (path: string, content: string) =>
      !orphans.isForGood && store.holds(content) && records.some((record) => record?.outputs[path] === content);
    const clearing = sortOut(present, isOurs);
    yield* attempting(() => {
      clearAway(workspace, orphans.label, present, clearing);
      removeEmptied(dir, orphans.patterns, present);
    });
    if (clearing.ours.length > 0)
      command.emit({ type: "note", target: orphans.label, text: retiredNote(clearing.ours) });
    return Object.keys(present).length;
  });
