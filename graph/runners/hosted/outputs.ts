// Moves those outputs of a hosted target that lie in no `dir`. Its own go to `kept/KEY/`, from where they come back without
// a run. Any other file in the way is set aside.

import { randomBytes } from "node:crypto";
import { posix } from "node:path";
import { chunksOf } from "effect/Array";
import * as Effect from "effect/Effect";
import { type Command, permit } from "../../build/command.ts";
import {
  type Clearing,
  emptiedBy,
  filesInPlace,
  insistNotRead,
  linksInTheWay,
  orphansAmong,
  placeIn,
  replacedDir,
  retiredNote,
  setAsideNote,
  sortOut,
  untouched,
} from "../../model/clearing.ts";
import { attempting, Failed, type HostError, type Stop } from "../../model/errors.ts";
import { type Contents, recorded, snapshot } from "../../model/files.ts";
import { memo } from "../../model/memo.ts";
import { above, isWithin, quoteName, splitPatterns, takesIn, under, unquote } from "../../model/patterns.ts";
import type { ResultRecord } from "../../model/record.ts";
import { sh } from "../../model/shell.ts";
import { ownedAt } from "../../plan/producers.ts";
import { together } from "../../services/host.ts";
import type { Order, Orphans, Readers } from "../../services/runner.ts";
import { clearingStep, type StoredAttempt } from "./attempt.ts";
import type { AttemptStore } from "./attempt-store.ts";
import { awaitQuiet, belongsTo } from "./directory.ts";
import { signaturesIn } from "./names.ts";
import { takenPath } from "./released.ts";
import type { HostedRoot } from "./root.ts";
import { shell } from "./runtime.ts";
import { awaitStep, endOf, startStep } from "./steps.ts";
import type { HostedTarget, OpenAttempt } from "./target.ts";

export const keptDir = (state: string, key: string): string => `${state}/kept/${key}`;

/** Bash that moves files, few enough at a time for one command line. */
export function moving(moves: readonly (readonly [from: string, to: string])[]): string {
  const byDestination = new Map<string, string[]>();
  for (const [from, to] of moves) memo(byDestination, posix.dirname(to), () => []).push(from);
  const lines = [...byDestination].flatMap(([dir, files]) => [
    sh`mkdir -p ${dir}`,
    ...chunksOf(files, 200).map((some) => sh`mv -f ${some} ${dir}/`),
  ]);
  return lines.join("\n");
}

interface Removal {
  readonly label: string;
  /** Where relative paths start. */
  readonly cwd: string;
  readonly patterns: readonly string[];
  readonly present: Contents;
  /** The records that are likeliest to have made those files. */
  readonly records: readonly (ResultRecord | null | undefined)[];
  /** What a failed script left, which is deleted. */
  readonly leftovers?: ReadonlySet<string>;
  /** Patterns for the files that are deleted, and not kept, if they are as a record has them. */
  readonly temporary?: readonly string[];
  /** Nothing will ask for the files again, so all are set aside. */
  readonly isForGood?: boolean;
}

/** Bash that takes files away, and how they were sorted. It fails if one is another pipeline's result. */
const removing = (
  store: AttemptStore,
  removal: Removal,
): Effect.Effect<Clearing & { script: string; home: string }, Stop> =>
  Effect.gen(function* () {
    const { label, cwd, patterns, present, leftovers, isForGood } = removal;
    const isSpent = (path: string) => present[path] === "dir" || leftovers?.has(path) === true;
    const makers = new Map<string, ResultRecord>();
    const credit = (records: Removal["records"]) => {
      for (const record of records) {
        if (!record || Boolean(record.ingredients.dir) !== (cwd !== store.host.root)) continue;
        for (const [path, content] of Object.entries(record.outputs)) {
          // Format 1 knew no executable bit.
          const isSame = present[path] === content || (record.format === 1 && present[path] === `${content}+x`);
          if (isSame && !makers.has(path) && !record.writtenLater?.includes(path)) makers.set(path, record);
        }
      }
    };
    credit(removal.records);
    if (Object.keys(present).some((path) => !makers.has(path) && !isSpent(path))) {
      const all = yield* store.records;
      credit(all.filter((record) => record.target === label && (store.isOurs(record) || !record.pipeline)));
      credit(all.filter((record) => record.pipeline && !store.isOurs(record)));
    }
    for (const [path, maker] of makers)
      if (maker.pipeline && !store.isOurs(maker)) return yield* belongsTo(under(cwd, path), maker.pipeline);
    const { ours, foreign } = sortOut(present, (path) => isSpent(path) || (makers.has(path) && !isForGood));
    const home = replacedDir(store.state, label, randomBytes(4).toString("hex"));
    const isTemporary = takesIn(removal.temporary ?? []);
    const isKept = (path: string) => makers.has(path) && !isTemporary(path);
    const kept = ours.filter((path) => isKept(path) && present[path] !== "dir");
    const spent = ours.filter((path) => !isKept(path) && present[path] !== "dir");
    const emptied = new Set([
      ...Object.keys(present).flatMap(above),
      ...ours.filter((path) => present[path] === "dir"),
    ]);
    const directories = splitPatterns(patterns)
      .adding.map(unquote)
      .filter((path) => emptied.has(path));
    const script = [
      moving(foreign.map((path) => [under(cwd, path), placeIn(home, path)])),
      moving(kept.map((path) => [under(cwd, path), placeIn(keptDir(store.state, makers.get(path)?.key ?? ""), path)])),
      ...chunksOf(spent, 200).map((some) => sh`rm -f ${some.map((path) => under(cwd, path))}`),
      ...directories.map(
        (dir) => sh`find ${under(cwd, dir)} -depth -type d -empty -exec rmdir {} \\; 2>/dev/null || true`,
      ),
    ].join("\n");
    return { ours, foreign, script, home };
  });

/** Waits for the target's other attempts, which write the same files, and closes them: no stamp would tell them so later. */
const displaceOthers = (
  hosted: HostedTarget,
  own: string | undefined,
  present: () => Effect.Effect<Contents, Stop>,
  isAlone = false,
): Effect.Effect<Contents, Stop> =>
  Effect.gen(function* () {
    const { store, target, host } = hosted;
    const others = isAlone ? [] : (yield* store.openAttempts(target.label)).filter(({ id, dir }) => id !== own && !dir);
    const rival = others.find(
      (other) =>
        other.pipeline && !store.isOurs(other) && other.outputs.some((output) => target.outputs.includes(output)),
    );
    if (rival) return yield* belongsTo(unquote(rival.outputs.join(", ")), rival.pipeline);
    yield* awaitQuiet(
      hosted,
      others.filter((other) => store.isOurs(other) || !other.pipeline),
    );
    for (const other of others)
      if (store.isOurs(other)) yield* store.close(other, { failure: "a run with other inputs replaced its outputs" });
    const files = yield* present();
    if (Object.keys(files).length === 0) return files;
    for (const { pipeline, key } of others) if (!pipeline) yield* host.write(takenPath(store.state, key), "");
    // Listing every open attempt for each of thousands is dear, and needless if no other pipeline has signed in.
    if ((yield* host.list(signaturesIn(store.state), 1)).length === 1) return files;
    const isWriting = (other: StoredAttempt) =>
      other.pipeline && !store.isOurs(other) && Object.keys(files).some(takesIn(other.outputs));
    const writer = (yield* hosted.root.openAttempts).find(isWriting);
    return writer ? yield* belongsTo(unquote(writer.outputs.join(", ")), writer.pipeline) : files;
  });

/** Bash that clears these of a target's files away, after a note of any that were not its own. */
const clearing = (
  hosted: HostedTarget,
  present: Contents,
  order: Pick<Order, "inputs" | "leftovers">,
  records: Removal["records"],
): Effect.Effect<string, Stop> =>
  Effect.gen(function* () {
    const { command, target, store, root, cwd } = hosted;
    yield* attempting(() => {
      const site = { host: target.on, dir: target.dir };
      command.owners.insistAlone(
        target,
        Object.keys(present).map((path) => ownedAt(command, site, quoteName(path))),
      );
      insistNotRead(present, order.inputs);
    });
    const leftovers = yield* root.files.look(untouched(cwd, order.leftovers));
    const { script, foreign, home } = yield* removing(store, {
      label: target.label,
      cwd,
      patterns: target.outputs,
      present,
      records,
      leftovers,
      temporary: target.temporary,
    });
    if (foreign.length > 0) hosted.note(setAsideNote(foreign, home));
    return script;
  });

/**
 * Clearing is a step, so it is done once and to its end, whatever becomes of the commands that wait for it.
 * `isAlone` says that the target has just been seen to have no other open attempt.
 */
export const clearOutputs = (
  open: OpenAttempt,
  outputs: readonly string[],
  order: Order,
  records: Removal["records"],
  isAlone: boolean,
): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { hosted, attempt } = open;
    const { store, root, cwd } = hosted;
    const present = yield* displaceOthers(
      hosted,
      attempt.id,
      () => root.files.look(filesInPlace(cwd, outputs)),
      isAlone,
    );
    if (Object.keys(present).length === 0) return;
    // Of two commands attached to one attempt, the slower must not move what the script has begun to write.
    const script = `${sh`[ ! -e ${store.homeOf(attempt)}/prepared ] || exit 0`}\n${yield* clearing(hosted, present, order, records)}`;
    yield* startStep(open, clearingStep, { script }, "PATH");
    // `--wait` must not leave with the old outputs gone and nothing started.
    const { status, log } = yield* endOf(
      open,
      clearingStep,
      yield* awaitStep(open, clearingStep, "moving its earlier outputs", "moment", {}),
    );
    hosted.at({ detached: false });
    if (status !== 0) return yield* new Failed({ reason: "its earlier outputs could not be moved away", log });
  });

/** The files of a record that are kept, if the rest are in place. */
export const sourcesOf = (
  { root, store, target, cwd }: HostedTarget,
  record: ResultRecord,
): Effect.Effect<ReadonlySet<string> | undefined, Stop> =>
  Effect.gen(function* () {
    const placeOf = (path: string) => placeIn(keptDir(store.state, record.key), path);
    const entries = Object.entries(record.outputs);
    const looks = [
      recorded("/", Object.fromEntries(entries.map(([path, content]) => [placeOf(path), content]))),
      filesInPlace(cwd, target.outputs, record),
    ] as const;
    const [{ contents: kept }, present] = yield* Effect.all(
      [root.files.look(looks[0]), root.files.look(looks[1])],
      together,
    );
    const sources = new Set(entries.flatMap(([path, content]) => (kept[placeOf(path)] === content ? path : [])));
    const isWhole = entries.every(
      ([path, content]) => sources.has(path) || present[path] === content || content === "dir",
    );
    return isWhole && !record.witnesses?.length ? sources : undefined;
  });

export const restoreOutputs = (
  hosted: HostedTarget,
  record: ResultRecord,
  order: Pick<Order, "inputs" | "leftovers">,
  previous: ResultRecord | undefined,
): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { command, root, store, target, host, cwd } = hosted;
    const hasJob = (other: StoredAttempt) => Effect.map(store.submissions(other), (count) => count > 0);
    if (target.job && (yield* Effect.exists(yield* store.openAttempts(target.label), hasJob)))
      yield* permit(command, "submit", () => `give up the later job's result in ${cwd}, and put this one's back`);
    const present = yield* displaceOthers(hosted, undefined, () => root.files.look(filesInPlace(cwd, target.outputs)));
    const sources = [...((yield* sourcesOf(hosted, record)) ?? [])];
    const coming = new Set(sources);
    const wrong = Object.entries(present).filter(
      ([path, content]) => coming.has(path) || record.outputs[path] !== content,
    );
    const links = yield* root.files.look(linksInTheWay(cwd, target.outputs, sources));
    const kept = keptDir(store.state, record.key);
    const empty = Object.keys(record.outputs).filter((path) => record.outputs[path] === "dir");
    // An attempt that another command has just opened would lose what it writes.
    const script = `${sh`set -e; for open in ${store.openDir(target.label)}/*; do ! grep -qsF ${`"pipeline":"${store.names[0]}"`} "$open" || exit 0; done`}
      ${yield* clearing(hosted, { ...Object.fromEntries(wrong), ...links }, order, [previous, record])}
      ${moving(sources.map((path) => [placeIn(kept, path), under(cwd, path)]))}
      ${sh`mkdir -p ${[cwd, ...empty.map((path) => under(cwd, path))]}; find ${kept} -depth -type d -empty -exec rmdir {} \\; 2>/dev/null || true`}`;
    yield* shell(host, script);
  });

export const discardOutputs = (
  { command, workspace, root, store, target, host, dir, cwd }: HostedTarget,
  record: ResultRecord,
  paths: readonly string[],
  readers: Readers,
): Effect.Effect<void, HostError> =>
  Effect.gen(function* () {
    // A deputy cannot fetch, so it leaves the files for the command that will.
    if (!store.isOurs(record) || (command.deputy && target.fetch.length > 0)) return;
    const looks = [
      root.files.look(recorded(cwd, record.outputs)),
      root.openAttempts,
      dir ? root.lostDir(dir, record.attempt) : Effect.void,
    ] as const;
    const [{ contents }, open, lost] = yield* Effect.all(looks, together);
    const ours = paths.filter(
      (path) => contents[path] === record.outputs[path] && !record.writtenLater?.includes(path),
    );
    const files = new Set(ours.map((path) => posix.resolve(cwd, path)));
    const isUsing = (other: StoredAttempt) =>
      (store.isOurs(other) && (other.target === target.label || readers.has(other.target))) ||
      other.reads.some((path) => files.has(store.resolve(path)));
    const isAtWork = (label: string) => workspace.locks.isAtWork(label);
    if (lost || [...readers.keys()].some(isAtWork)) return;
    if (yield* Effect.exists(open.filter(isUsing), (other) => store.isLive(other))) return;
    const isOwn = (each: string) =>
      dir ? isWithin(posix.resolve(cwd, each, ".."), dir) : takesIn(target.outputs)(each);
    const empty = [...ours.filter((path) => contents[path] === "dir"), ...emptiedBy(ours, isOwn)];
    const doomed = ours
      .filter((path) => contents[path] !== "dir")
      .flatMap((path) => [under(cwd, path), placeIn(keptDir(store.state, record.key), path)]);
    root.forgetSurvey();
    const lines = [
      ...chunksOf(doomed, 200).map((some) => sh`rm -f ${some}`),
      ...chunksOf(empty, 200).map((some) => sh`rmdir ${some.map((path) => under(cwd, path))} 2>/dev/null || true`),
    ];
    yield* shell(host, ["set -e", ...lines].join("\n"));
    root.files.changed();
  });

export const retireHosted = (
  command: Command,
  { store, files, openAttempts }: HostedRoot,
  orphans: Orphans,
): Effect.Effect<number | null, Stop> =>
  Effect.gen(function* () {
    const { label, patterns, isForGood } = orphans;
    const { contents } = yield* files.look(snapshot(store.host.root, patterns, "outputs"));
    const records = yield* Effect.forEach(orphans.keys, (key) => store.record(key), together);
    const present = orphansAmong(contents, orphans, records);
    const isEmpty = Object.keys(present).length === 0;
    // The orphan's own work may yet write the files.
    const open = (yield* openAttempts).filter(
      (other) => store.isOurs(other) && (other.target === label || (!isEmpty && orphans.isUsedBy(other.target))),
    );
    if (yield* Effect.exists(open, (other) => store.isLive(other))) return null;
    if (isEmpty) return 0;
    const { ours, foreign, script, home } = yield* removing(store, {
      label,
      cwd: store.host.root,
      patterns,
      present,
      records,
      isForGood,
    });
    yield* shell(store.host, `set -e\n${script}`);
    if (foreign.length > 0) command.emit({ type: "note", target: label, text: setAsideNote(foreign, home) });
    if (ours.length > 0) command.emit({ type: "note", target: label, text: retiredNote(ours) });
    return ours.length + foreign.length;
  });
