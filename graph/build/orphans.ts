// Finds the outputs that a target or its needs wrote earlier and that no instance declares any more. A clean build would
// not have them, and a script such as `cc out/*.o` would pick them up.

import { basename } from "node:path";
import * as Effect from "effect/Effect";
import type { JournalEntry } from "../history/journal.ts";
import { chosenAmong } from "../model/copies.ts";
import { Restart, type Stop } from "../model/errors.ts";
import type { Contents } from "../model/files.ts";
import { memo } from "../model/memo.ts";
import { quoteName, splitPatterns, takesIn, tidy, unquote } from "../model/patterns.ts";
import { many, type Pipeline, splitSelector } from "../model/pipeline.ts";
import type { ResultRecord } from "../model/record.ts";
import { ownedPath } from "../plan/owners.ts";
import { here, ownedAt, type Site } from "../plan/producers.ts";
import { TargetGraph } from "../plan/target-graph.ts";
import type { Orphans } from "../services/runner.ts";
import { Slots } from "../services/slots.ts";
import type { KeyedTarget } from "./key.ts";
import type { Build } from "./node.ts";

/** By command and target: the instances that may have left orphans. Those of a need are worked out once for all its dependents. */
const suspects = new WeakMap<Build, Map<string, Set<string>>>();

const hasLeftFiles = (entry: JournalEntry | undefined): boolean => Boolean(entry?.writes ?? entry?.copies);

function suspectsOf(build: Build, name: string): Set<string> {
  const { journal, pipeline } = build.command;
  const byName = suspects.get(build) ?? new Map<string, Set<string>>();
  suspects.set(build, byName);
  const family = build.knownFamily(name);
  // Where `for` has failed or is not known yet, nothing says which instances are gone.
  if (!family && pipeline.targets[name]) return new Set();
  return memo(byName, name, () => {
    const present = new Set(family?.instances.map(({ label }) => label));
    return new Set(
      journal.instancesOf(name).filter((label) => !present.has(label) && hasLeftFiles(journal.get(label))),
    );
  });
}

/** Whether some target names a file outright among its inputs, which makes it a source. */
const isSource = ({ targets }: Pipeline, path: string): boolean =>
  Object.values(targets).some(({ inputs }) => many(inputs).some((input) => tidy(input.replace(/^\?/, "")) === path));

function orphansOf({ build, target }: KeyedTarget, label: string, declared: readonly string[] = []): Orphans[] {
  const { command } = build;
  const { journal, pipeline, owners } = command;
  const { writes, host, key, tried } = journal.get(label) ?? {};
  const patterns = writes?.patterns.filter((pattern) => !declared.includes(pattern) || /^!/.test(pattern)) ?? [];
  const isHostKnown = host === undefined || (pipeline.hosts?.[host] && (!command.deputy || host === target.on));
  if (writes?.file !== basename(pipeline.file) || !isHostKnown || splitPatterns(patterns).adding.length === 0)
    return [];
  const [name] = splitSelector(label);
  return [
    {
      label,
      host,
      patterns,
      isPlain: writes.isPlain,
      keys: [...new Set([key ?? [], tried ?? []].flat())],
      isForGood: !pipeline.targets[name],
      isDeclared: (path) =>
        owners.writers(ownedAt(command, { host, dir: undefined }, path)).length > 0 ||
        isSource(pipeline, path) ||
        target.inputs.some((input) => tidy(unquote(input)) === path),
      isUsedBy: (other) => other !== target.label && new TargetGraph(pipeline, [other]).targets.has(name),
    },
  ];
}

/** The copies that were fetched for an instance that is gone. */
function copiesOf({ build, target }: KeyedTarget, label: string): Orphans[] {
  const { journal, pipeline, owners, deputy } = build.command;
  const { copies } = journal.get(label) ?? {};
  if (deputy || copies?.file !== basename(pipeline.file)) return [];
  const [name] = splitSelector(label);
  const patterns = chosenAmong(copies.contents, copies.transient).map(quoteName);
  if (patterns.length === 0) return [];
  return [
    {
      ...{ label, patterns, copies: copies.contents, host: undefined, isPlain: true, keys: [] },
      isForGood: !pipeline.targets[name],
      isDeclared: (path) => owners.writers(ownedPath(undefined, path)).length > 0 || isSource(pipeline, path),
      isUsedBy: (other) => other !== target.label && new TargetGraph(pipeline, [other]).targets.has(name),
    },
  ];
}

/** The orphans of the targets that this one leads to directly or through gathering targets, now or in its last result. */
function orphansBehind(keyed: KeyedTarget, previous: ResultRecord | undefined): Orphans[] {
  const { build, target } = keyed;
  const { pipeline } = build.command;
  const earlier = Object.keys(previous?.ingredients ?? {}).flatMap(
    (name) => /^(?:need|want) ([^:]*)/.exec(name)?.[1] ?? [],
  );
  const used = target.used.map((result) => splitSelector(result.target)[0]);
  const names = new Set([
    ...(pipeline.edges[target.name] ?? []),
    ...used,
    ...earlier.filter((name) => !pipeline.targets[name]),
  ]);
  for (const name of names) {
    const { run, uses } = pipeline.targets[name] ?? {};
    if (run === undefined && uses === undefined) for (const other of pipeline.edges[name] ?? []) names.add(other);
  }
  const isSkipped = (name: string) => {
    const instances = build.knownFamily(name)?.instances ?? [];
    return instances.length > 0 && instances.every(({ label }) => build.outcomeOf(label)?.state === "skipped");
  };
  return [...names.add(target.name)].flatMap((name) => {
    const labels = [...suspectsOf(build, name)];
    return labels.length === 0 || isSkipped(name)
      ? []
      : labels.flatMap((label) => [...copiesOf(keyed, label), ...orphansOf(keyed, label)]);
  });
}

const turns = new WeakMap<Build, Slots>();

/**
 * Retires orphans, and has the target start over if any file was moved, or once live work has stopped using them. Of
 * several dependents that find the same ones, the first does it.
 */
function retire({ build }: KeyedTarget, found: () => readonly Orphans[]): Effect.Effect<void, Stop | Restart> {
  if (found().length === 0) return Effect.void;
  const { journal } = build.command;
  const turn = turns.get(build) ?? new Slots(1);
  turns.set(build, turn);
  const retiring = Effect.gen(function* () {
    const all = found();
    let hasMoved = all.length === 0;
    for (const orphans of all) {
      const { label, patterns } = orphans;
      const moved = yield* build.runners.retire(orphans);
      if (moved === null) return yield* new Restart(`waiting for other work that uses the old outputs of ${label}`);
      const { writes } = journal.get(label) ?? {};
      const left = writes?.patterns.filter((pattern) => !patterns.includes(pattern)) ?? [];
      if (orphans.copies) journal.update(label, { copies: undefined });
      else journal.update(label, { writes: writes && left.length > 0 ? { ...writes, patterns: left } : undefined });
      if (!hasLeftFiles(journal.get(label))) suspectsOf(build, splitSelector(label)[0]).delete(label);
      hasMoved ||= moved > 0;
    }
    if (!hasMoved) return;
    build.runners.filesHere.changed();
    return yield* new Restart();
  });
  return turn.with(retiring);
}

/** Just before a target runs or is restored, retires its own orphans and its needs'. */
export function retireOrphans(
  keyed: KeyedTarget,
  previous: ResultRecord | undefined,
): Effect.Effect<void, Stop | Restart> {
  const { build, target } = keyed;
  if (build.command.journal.wasEmpty) return Effect.void;
  if (target.job && !build.command.gates.has("submit")) return Effect.void;
  return retire(keyed, () => [...orphansOf(keyed, target.label, target.outputs), ...orphansBehind(keyed, previous)]);
}

/** Orphans among the files that a target reads or sends would keep its key from changing, so those go even if it looks up to date. */
export function retireOrphanedInputs(keyed: KeyedTarget): Effect.Effect<void, Stop | Restart> {
  const { build, target, inputs, sent } = keyed;
  const { command } = build;
  if (command.dryRun || command.journal.wasEmpty || (target.inputs.length === 0 && !target.send)) return Effect.void;
  const among = (site: Site, files: Contents, isOrphan: (path: string) => boolean) =>
    Object.keys(files).some((path) => isOrphan(unquote(ownedAt(command, site, quoteName(path)))));
  const isRead = ({ patterns, host }: Orphans) => {
    const isOrphan = takesIn(patterns, (path) => ownedAt(command, { host, dir: undefined }, path));
    return (
      [inputs.contents, ...Object.values(inputs.folded ?? {})].some((files) =>
        among({ host: target.on, dir: target.dir }, files, isOrphan),
      ) || !!sent?.own.some(({ shipment }) => among(here, shipment.sources[0]?.files ?? {}, isOrphan))
    );
  };
  return retire(keyed, () => orphansBehind(keyed, undefined).filter(isRead));
}
