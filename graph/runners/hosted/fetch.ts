// Copies a hosted target's outputs to this computer. The copies are owned like a plain target's outputs.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { emptiedBy, filesInPlace, linksInTheWay } from "../../model/clearing.ts";
import { chosenAmong, copyOf, copyPatterns, routeOf } from "../../model/copies.ts";
import { attempting, type Stop } from "../../model/errors.ts";
import { type Contents, hashIn } from "../../model/files.ts";
import { canonical } from "../../model/json.ts";
import { memo } from "../../model/memo.ts";
import { above, quoteName, takesIn, under } from "../../model/patterns.ts";
import type { ResultRecord } from "../../model/record.ts";
import { ownedPath } from "../../plan/owners.ts";
import type { Fetched } from "../../services/runner.ts";
import { transfer } from "../../services/transfer.ts";
import { putCopiesAway, removeIfEmpty } from "../local/clear.ts";
import type { HostedTarget } from "./target.ts";

/** By the path of each copy from the pipeline's directory, the output that it is made from. */
function sourcesOf({ command, target, whereabouts, cwd }: HostedTarget, record: ResultRecord): Map<string, string> {
  const { on, dir, fetch } = target;
  if (on === undefined) return new Map();
  const pairs = chosenAmong(record.outputs, fetch).map((output) => [copyOf(on, dir, output), output] as const);
  // On a host that is this computer, an output may lie where its copy would.
  const isElsewhere = ([copy, output]: readonly [string, string]) =>
    !whereabouts.isLocal || under(command.pipeline.dir, copy) !== posix.resolve(record.origin ?? cwd, output);
  return new Map(pairs.filter(isElsewhere));
}

/** What lies at these paths on this computer, and in any that is a directory. A link on the way hides what is behind it. */
const lookHere = (
  { workspace, command, target }: HostedTarget,
  paths: readonly string[],
): Effect.Effect<Contents, Stop> =>
  Effect.gen(function* () {
    const [files, { dir }] = [workspace.filesOn(), command.pipeline];
    const outputs = copyPatterns(target.on ?? "", target.dir, target.outputs, target.outputs);
    const links = yield* files.look(linksInTheWay(dir, outputs, paths));
    const reachable = paths.filter((path) => !above(path).some((each) => Object.hasOwn(links, each)));
    return { ...(yield* files.look(filesInPlace(dir, reachable.map(quoteName)))), ...links };
  });

/** Whether this computer has, in place or in its store, all of these outputs that are to be fetched. */
export function areFetched(
  hosted: HostedTarget,
  record: ResultRecord,
  outputs: readonly string[],
): Effect.Effect<boolean, Stop> {
  // A deputy is given only the records that the command which started it has kept.
  if (hosted.command.deputy) return Effect.succeed(true);
  const asked = new Set(outputs);
  const sources = [...sourcesOf(hosted, record)].filter(([, output]) => asked.has(output));
  if (sources.length < chosenAmong(record.outputs, hosted.target.fetch).filter((path) => asked.has(path)).length)
    return Effect.succeed(false);
  const isAtHand = (present: Contents, [copy, output]: readonly [string, string]) =>
    present[copy] === record.outputs[output] || hosted.workspace.store.holds(record.outputs[output] as string);
  const copies = sources.map(([copy]) => copy);
  return Effect.map(lookHere(hosted, copies), (present) => sources.every((source) => isAtHand(present, source)));
}

/** Copies outputs from the host. Those of many instances travel together. */
const download = (hosted: HostedTarget, record: ResultRecord, outputs: readonly string[]): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { command, target, host } = hosted;
    const here = yield* command.hosts.here(command.pipeline.dir);
    const parcels = new Map<string, { from: string; to: string; files: Record<string, string> }>();
    for (const output of outputs) {
      const route = routeOf(target.on as string, target.dir, output);
      const start = route.from === "~/" ? (host.env.HOME ?? "~") : posix.resolve(host.root, route.from);
      const to = posix.resolve(command.pipeline.dir, route.to);
      // An adopted directory is not where `dir` says, and its copies are.
      const parcel =
        record.origin && output[0] !== "/"
          ? { from: record.origin, to: posix.resolve(to, route.path.slice(0, -output.length)), path: output }
          : { from: start, to, path: route.path };
      const { files } = memo(parcels, `${parcel.from}\0${parcel.to}`, () => ({ ...parcel, files: {} }));
      files[parcel.path] = record.outputs[output] as string;
    }
    command.emit({ type: "status", target: target.label, text: `fetching from ${host.name}` });
    for (const { from, to, files } of parcels.values())
      yield* transfer({ host, dir: from }, { host: here, dir: to }, files);
  });

export const fetchCopies = (hosted: HostedTarget, record: ResultRecord): Effect.Effect<Fetched | undefined, Stop> =>
  Effect.gen(function* () {
    const { command, workspace, target } = hosted;
    const { journal, pipeline } = command;
    const sources = sourcesOf(hosted, record);
    const before = journal.get(target.label)?.copies;
    if (sources.size === 0 && !before) return undefined;
    const wanted: Contents = Object.fromEntries(
      [...sources].map(([copy, output]) => [copy, record.outputs[output] as string]),
    );
    const patternsFor = (outputs: readonly string[]) =>
      copyPatterns(target.on ?? "", target.dir, outputs, target.fetch);
    // Copies that are named after a parameter stay beside their siblings.
    const isReplaced = takesIn([...patternsFor(target.outputs), ...(before?.transient ?? [])]);
    const earlier = Object.entries(before?.contents ?? {}).filter(([path]) => !sources.has(path));
    const isOrphan = (path: string) =>
      isReplaced(path) &&
      command.owners.writers(ownedPath(undefined, path)).every(({ label }) => label === target.label);
    const orphans = earlier.flatMap(([path]) => (isOrphan(path) ? path : []));
    const present = yield* lookHere(hosted, [...sources.keys(), ...orphans]);
    const lacking = [...sources.keys()].filter((path) => present[path] !== wanted[path]);
    const fetched = { copies: wanted, isNew: lacking.length > 0 };
    if (command.dryRun) {
      if (fetched.isNew) workspace.filesOn().assume(pipeline.dir, wanted);
      return fetched;
    }

    const wrong = Object.fromEntries(Object.entries(present).filter(([path, content]) => wanted[path] !== content));
    const claimed = lacking.map((path) => ownedPath(undefined, quoteName(path)));
    yield* attempting(() => command.owners.insistAlone(target, claimed));
    yield* putCopiesAway(workspace, target.label, wrong, before?.contents ?? {});
    removeIfEmpty(pipeline.dir, emptiedBy(Object.keys(wrong), takesIn(patternsFor(target.outputs))));
    const contents = { ...Object.fromEntries(earlier.filter(([path]) => !isReplaced(path))), ...wanted };
    const copies = { file: posix.basename(pipeline.file), contents, transient: patternsFor(target.transient) };
    if (canonical(copies) !== canonical(before ?? null)) {
      journal.update(target.label, { copies: Object.keys(contents).length > 0 ? copies : undefined });
      yield* attempting(() => journal.flush());
    }
    const isRestored = (path: string, content = wanted[path] as string) =>
      hashIn(content) && !workspace.store.holds(content)
        ? Effect.succeed(false)
        : workspace.store.restore(path, content);
    const remote = yield* Effect.filter(lacking, (path) => isRestored(path), { negate: true });
    const outputs = remote.map((path) => sources.get(path) as string);
    if (outputs.length > 0) yield* download(hosted, record, outputs);
    if (fetched.isNew || orphans.length > 0) {
      workspace.filesOn().changed();
      command.listings.clear();
    }
    return sources.size > 0 ? fetched : undefined;
  });
