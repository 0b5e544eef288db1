// What a target's lifecycle writes down besides its record, for later commands to go by.

import { basename } from "node:path";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { Scope } from "effect/Scope";
import type { JournalEntry } from "../history/journal.ts";
import { attempting, type Stop } from "../model/errors.ts";
import { find, signatureOf } from "../model/files.ts";
import { splitPatterns, unquote } from "../model/patterns.ts";
import { fileNameFor } from "../services/fs.ts";
import { isPlain } from "../services/target.ts";
import type { Command } from "./command.ts";
import { keepListings } from "./explain.ts";
import type { KeyedTarget } from "./key.ts";

const outwardPath = ({ build, target, runner }: KeyedTarget): string =>
  `${runner.state}/outward/${fileNameFor(`${build.command.pipeline.identity.name} ${target.label}`)}`;

/** Whether an outward target has acted, or begun to, on another key than its present one. */
export const hasActedSince = (keyed: KeyedTarget): Effect.Effect<boolean, Stop> =>
  Effect.gen(function* () {
    const { build, target, runner, key } = keyed;
    const last = yield* (yield* runner.host).read(outwardPath(keyed));
    if (last !== null) return last !== key.hash;
    const tried = build.command.journal.get(target.label)?.tried;
    return tried !== undefined && tried !== key.hash && tried !== (yield* key.released).hash;
  });

/** Notes that an attempt has begun, for the display and for an outward target's next command. Gives the time. */
export const noteBegun: (keyed: KeyedTarget, reason: string) => Effect.Effect<number, Stop> = Effect.fnUntraced(
  function* (keyed, reason) {
    const { build, node, target, runner, key } = keyed;
    const { emit, journal } = build.command;
    if (node.rerun) build.command.states.noteRerun(target.label);
    node.rerun = false;
    if (target.definition.outward) yield* (yield* runner.host).write(outwardPath(keyed), key.hash);
    const began = yield* Clock.currentTimeMillis;
    node.began ??= began;
    emit({ type: "started", target: target.label, reason, expected: journal.get(target.label)?.seconds });
    return began;
  },
);

/** The change to a target's journal entry that makes this key its latest. */
export function asLatest(command: Command, label: string, key: string): Partial<JournalEntry> {
  if (!command.pipeline.params && command.pipeline.variables.length === 0) return { key };
  const digest = command.paramsDigest;
  const others = Object.entries(command.journal.get(label)?.keys ?? {}).filter(([each]) => each !== digest);
  return { key, keys: Object.fromEntries([...others.slice(-31), [digest, key]]) };
}

/** Adds a target's outputs to those that must go once no instance declares them. */
export function noteOutputs({ build, target }: KeyedTarget, change?: Partial<JournalEntry>): void {
  const { journal, pipeline } = build.command;
  if (!change && target.transient.length === 0) return;
  const entry = journal.get(target.label);
  const file = basename(pipeline.file);
  const isSamePlace =
    entry?.writes?.file === file && entry.writes.isPlain === isPlain(target) && entry.host === target.on;
  const known = isSamePlace ? (entry?.writes?.patterns ?? []) : [];
  const patterns = [...new Set([...known, ...target.transient])];
  if (!change && patterns.length === known.length) return;
  const writes = patterns.length > 0 ? { file, isPlain: isPlain(target), patterns } : undefined;
  journal.update(target.label, { key: entry?.key, ...change, host: target.on, writes });
}

/** Writes down what a target is about to do, in case the command is killed. Gives its entry as it was. */
export const noteStart: (keyed: KeyedTarget) => Effect.Effect<Partial<JournalEntry>, Stop, Scope> = Effect.fnUntraced(
  function* (keyed) {
    const { build, target, key, absent } = keyed;
    const { journal } = build.command;
    const before = journal.get(target.label);
    keepListings(keyed);
    // A program that is not there yet, and that the script may run, is one that the script makes.
    const generated = absent.length > 0 ? [...(before?.generated ?? []), ...absent] : before?.generated;
    // An outward target's entry says what it last acted on, until the note that `noteBegun` leaves does.
    noteOutputs(keyed, {
      tried: target.definition.outward ? before?.tried : key.hash,
      failure: before?.tried === key.hash ? before.failure : undefined,
      generated,
    });
    yield* attempting(() => journal.flush());
    // However the script stops, it has made only those programs that are there by then.
    const settle = () => (keyed.runner.whereabouts.detached ? Effect.void : Effect.ignore(noteGenerated(keyed, true)));
    if (generated) yield* Effect.addFinalizer(settle);
    return before ?? {};
  },
);

/** Keeps as `generated` only the programs that the script is known to have made. */
export function noteGenerated({ build, target, runner }: KeyedTarget, isKnown: boolean): Effect.Effect<void, Stop> {
  const { journal } = build.command;
  const paths = journal.get(target.label)?.generated;
  if (!paths) return Effect.void;
  return Effect.map(runner.files.entries(runner.cwd, isKnown ? paths : []), (entries) => {
    const made = paths.filter((_, index) => entries[index]);
    journal.update(target.label, { generated: made.length > 0 ? made : undefined });
  });
}

/**
 * Notes the files that a script which has just failed left under its outputs' own names, so that they can be deleted.
 * In a directory or under a glob, a file may as well be a user's, and will be set aside.
 */
export function noteLeftovers({ build, target, runner }: KeyedTarget): Effect.Effect<void> {
  if (target.dir !== undefined || target.outputs.length === 0) return Effect.void;
  const named = new Set(splitPatterns(target.outputs).adding.map(unquote));
  const noting = Effect.map(runner.files.look(find(runner.cwd, target.outputs, "outputs")), ({ entries }) => {
    const own = [...entries].filter(([path]) => named.has(path));
    const leftovers = Object.fromEntries(own.map(([path, entry]) => [path, signatureOf(entry)]));
    build.command.journal.update(target.label, { leftovers });
  });
  return Effect.ignore(noting);
}
