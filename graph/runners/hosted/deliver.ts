// Brings what `send` names to a target's place before it runs, and checks afterwards that it stayed as it was.

import { randomBytes } from "node:crypto";
import { posix } from "node:path";
import { chunksOf } from "effect/Array";
import * as Effect from "effect/Effect";
import { placeIn, replacedDir, setAsideNote } from "../../model/clearing.ts";
import { Failed, type Stop, Waiting } from "../../model/errors.ts";
import {
  type Contents,
  contentsOf,
  digestOf,
  type Entry,
  hashIn,
  type Marks,
  recorded,
  snapshot,
} from "../../model/files.ts";
import { canonical } from "../../model/json.ts";
import { above, covers, isWithin, quoteName, takesIn, under, unquote } from "../../model/patterns.ts";
import { sh } from "../../model/shell.ts";
import {
  baseOf,
  compareWith,
  coverOf,
  type Delivery,
  entriesAt,
  hasWritten,
  isObsolete,
  isSame,
  type Manifest,
  type Sending,
  type Shipment,
  sendAsWritten,
} from "../../model/shipment.ts";
import { ownedAt } from "../../plan/producers.ts";
import type { Freshness } from "../../services/files.ts";
import { openHost, together } from "../../services/host.ts";
import { transfer } from "../../services/transfer.ts";
import type { StoredAttempt } from "./attempt.ts";
import { awaitQuiet, belongsTo } from "./directory.ts";
import { moving } from "./outputs.ts";
import { shell } from "./runtime.ts";
import type { HostedTarget } from "./target.ts";

const pick = (files: Contents, paths: readonly string[]): Contents =>
  Object.assign(
    Object.create(null),
    Object.fromEntries(paths.flatMap((path) => (files[path] ? [[path, files[path]]] : []))),
  );

/** How often this command has made each delivery. A look from before one is not shared with those after it. */
const rounds = new WeakMap<Delivery, number>();

const lookAt = ({ root }: HostedTarget, delivery: Delivery, freshness: Freshness) => {
  const { shipment, dir } = delivery;
  const name = `sent\0${dir}\0${digestOf(shipment.keyed.contents)}\0${rounds.get(delivery)}`;
  return root.files.shared(name, () => compareWith(dir, shipment.files), freshness);
};

/** Fails if a file to send is one that a target writes there. */
function insistNotWritten({ command, target }: HostedTarget, { shipment, host, isOwnDir }: Delivery) {
  const isOutput = takesIn(target.outputs);
  const writerOf = (path: string) =>
    isOwnDir
      ? isOutput(path) && target.label
      : command.owners.writers(ownedAt(command, { host, dir: undefined }, quoteName(path)))[0]?.label;
  const path = Object.keys(shipment.files).find(writerOf);
  const reason = `${path} is both sent by ${shipment.target} and written by ${path && writerOf(path)}. Add "!${path}" to send`;
  return path === undefined ? Effect.void : new Failed({ reason, needsUser: true });
}

/** Those of the attempts that read any of these paths. */
function readersOf(attempts: readonly StoredAttempt[], paths: readonly string[]): StoredAttempt[] {
  const verdicts = new Map<string, boolean>();
  // Every attempt that needs another on its host lists the root, which says nothing about sent files.
  const isAffected = (read: string) => {
    if (!verdicts.has(read))
      verdicts.set(read, read !== "." && paths.some((path) => covers(read, path) || isWithin(read, path)));
    return verdicts.get(read);
  };
  return attempts.filter(({ reads }) => reads.some(isAffected));
}

/** What lies in the way of `coming`, and what is left of `going`, by path. A directory in the way stands for its files. */
function* obstacles(dir: string, files: Contents, coming: readonly string[], going: readonly string[]) {
  const parents = new Set([...coming, ...going].flatMap(above));
  const entries = yield* entriesAt(dir, [...new Set([...parents, ...coming, ...going])]);
  const isBehindLink = (path: string) => above(path).some((parent) => entries.get(parent)?.kind !== "dir");
  const needed = new Set(coming.flatMap(above));
  const wanted = new Set([...coming, ...going]);
  const full = coming.filter((path) => entries.get(path)?.kind === "dir" && !isBehindLink(path));
  const isInTheWay = ([path, { kind }]: [string, Entry]) =>
    kind === "dir" ? wanted.has(path) && !needed.has(path) && !(path in files) : wanted.has(path) || needed.has(path);
  const direct = new Map([...entries].filter((found) => isInTheWay(found) && !isBehindLink(found[0])));
  const within = full.length > 0 ? (yield* snapshot(dir, full.map(quoteName), "outputs", [])).contents : {};
  const present: Contents = Object.assign((yield* contentsOf(dir, direct)).contents, within);
  return { present, needed, full };
}

/** Bash that deletes files, and then those of their directories that are empty and not in `staying`. */
function deleting(dir: string, present: Contents, paths: readonly string[], staying: ReadonlySet<string>): string {
  const at = (some: readonly string[]) => some.map((path) => under(dir, path));
  const dirs = new Set(paths.flatMap((path) => [...above(path), ...(present[path] === "dir" ? [path] : [])]));
  const emptied = [...dirs].filter((path) => !staying.has(path)).sort();
  return [
    ...chunksOf(
      paths.filter((path) => present[path] !== "dir"),
      200,
    ).map((some) => sh`rm -f ${at(some)}`),
    ...chunksOf(emptied.reverse(), 200).map((some) => sh`rmdir ${at(some)} 2>/dev/null || true`),
  ].join("\n");
}

/** The paths that our manifests list and that are no longer to be there. */
function staleFor({ files, pattern, removing }: Shipment, own: Manifest | undefined, others: readonly Manifest[]) {
  const listed = (manifest: Manifest) => [...Object.keys(manifest.files), ...Object.keys(manifest.earlier)];
  const isCovered = pattern === "" ? () => false : coverOf({ pattern, removing });
  const isGone = (path: string) => !(path in files);
  // Another target may have sent a file that this pattern would name if it were still there.
  const deleted = others.flatMap((other) => (other.isRelayed ? [] : listed(other).filter(isGone).filter(isCovered)));
  const isUnclaimed = (path: string) => !others.some((other) => path in other.files);
  return [...new Set([...deleted, ...(own ? listed(own).filter(isGone).filter(isUnclaimed) : [])])];
}

/** Copies these of a shipment's files, and looks at all of them without reading again what has just been checked. */
const copy = (hosted: HostedTarget, { shipment, dir }: Delivery, paths: readonly string[]) =>
  Effect.gen(function* () {
    const { command, host, root } = hosted;
    const checked = yield* Effect.forEach(
      shipment.sources.map((source) => ({ ...source, files: pick(source.files, paths) })),
      (source) =>
        Object.keys(source.files).length === 0
          ? Effect.succeed(new Map<string, number>())
          : Effect.flatMap(openHost(command.hosts, command.pipeline, source.host), (from) =>
              transfer({ host: from, dir: source.dir }, { host, dir }, source.files),
            ),
      together,
    );
    root.files.changed();
    const entries = yield* root.files.look(entriesAt(dir, Object.keys(shipment.files)));
    for (const [path, at] of checked.flatMap((each) => [...each])) {
      const [entry, hash] = [entries.get(path), hashIn(shipment.files[path] ?? "")];
      if (entry && hash) root.files.vouch(under(dir, path), entry, { hash, at });
    }
    return yield* root.files.look(compareWith(dir, shipment.files, entries));
  });

/** Fails if a file is no longer what its key says. Where the root is the project's folder, it would look like a user's. */
const insistOnSources = ({ command, workspace }: HostedTarget, { sources }: Shipment, paths: readonly string[]) =>
  Effect.gen(function* () {
    const expected = pick(sources[0]?.files ?? {}, paths);
    const { contents } = yield* workspace.filesOn().look(recorded(command.pipeline.dir, expected));
    const changed = Object.keys(expected).find((path) => contents[path] !== expected[path]);
    if (changed)
      return yield* new Failed({
        reason: `${changed} changed before it could be sent. Run make again`,
        transient: true,
      });
  });

/** The obstacles that we did not write, which are set aside. Fails on another pipeline's file, and on a link to a directory. */
const foreignAmong = (
  { store, root }: HostedTarget,
  { dir, isOwnDir }: Delivery,
  { present, needed }: { readonly present: Contents; readonly needed: ReadonlySet<string> },
  ours: readonly Manifest[],
): Effect.Effect<string[], Stop> =>
  Effect.gen(function* () {
    const writersOf = (path: string, manifests: readonly Manifest[]) =>
      manifests.filter((manifest) => hasWritten(manifest, path, present[path]));
    const unknown = Object.keys(present).filter(
      (path) => present[path] !== "dir" && writersOf(path, ours).length === 0,
    );
    // Another command may have sent them since the manifests were read.
    const all = unknown.length > 0 && !isOwnDir ? yield* root.manifests.fresh : [];
    const foreign = unknown.filter((path) => !writersOf(path, all).some((writer) => store.isOurs(writer)));
    for (const path of foreign) {
      const [owner] = writersOf(path, all);
      if (owner) return yield* belongsTo(under(dir, path), owner.pipeline);
      if (!needed.has(path) || !present[path]?.startsWith("link:")) continue;
      const reason = `${under(dir, path)} is a link, and nothing is sent through one. Remove it, or make it a directory`;
      return yield* new Failed({ reason, needsUser: true });
    }
    return foreign;
  });

/** Makes the directory hold the shipment, and no longer what it held before. It gives the mark of the files. */
const reconcile = (hosted: HostedTarget, attempt: StoredAttempt, delivery: Delivery, retiring?: Manifest) =>
  Effect.gen(function* () {
    const { command, store, root, host, target } = hosted;
    const { shipment, dir, isOwnDir } = delivery;
    const { files } = shipment;
    const identity = retiring ?? {
      ...{ format: 1 as const, pipeline: store.names[0] as string, file: posix.basename(command.pipeline.file) },
      ...{ target: shipment.target, pattern: shipment.pattern, removing: shipment.removing },
      written: sendAsWritten(command.pipeline, shipment.target),
    };
    const [ours, seen] = yield* Effect.all(
      [isOwnDir ? Effect.succeed([]) : root.manifests.near(identity.pattern), root.files.look(compareWith(dir, files))],
      together,
    );
    const ownPath = root.manifests.pathOf(identity);
    const own = ours.find((each) => root.manifests.pathOf(each) === ownPath);
    const live = ours.filter((each) => each !== own && !isObsolete(command.pipeline, each));
    const [coming, going] = [seen.unmatched, staleFor(shipment, own, live)];
    // A file that was there already, with the same contents, stays the user's.
    const sent = new Set(coming);
    const claimed = Object.keys(files).filter(
      (path) => sent.has(path) || ours.some((each) => hasWritten(each, path, files[path])),
    );
    const isRelayed = shipment.sources.some((source) => source.host !== undefined);
    const manifest: Manifest = { ...identity, isRelayed, files: pick(files, claimed), earlier: pick({}, []) };
    const note = (next: Manifest) => (isOwnDir ? Effect.void : root.manifests.write(next));
    const isNoted = own ? isSame(own.files, manifest.files) && own.written === manifest.written : claimed.length === 0;
    const finish = retiring ? root.manifests.remove(retiring) : note(manifest);
    const looking = () => root.files.look(obstacles(dir, files, coming, going));
    const mayDisturb = !isOwnDir && coming.length + going.length > 0;
    let [found, open] = yield* Effect.all([looking(), mayDisturb ? root.openAttempts : Effect.succeed([])], together);
    if (coming.length === 0 && Object.keys(found.present).length === 0) {
      if (retiring || !isNoted) yield* finish;
      return seen.marks;
    }
    if (command.deputy) return yield* new Waiting({ reason: "it sends files that only your computer has" });
    yield* insistNotWritten(hosted, delivery);
    const others = open.filter(({ id }) => id !== attempt.id);
    const readers = readersOf(others, [...coming, ...Object.keys(found.present)]);
    if (readers.length > 0) found = yield* Effect.zipRight(awaitQuiet(hosted, readers), Effect.suspend(looking));
    const { present, full } = found;
    const foreign = yield* foreignAmong(hosted, delivery, found, ours);
    if (foreign.length > 0) yield* insistOnSources(hosted, shipment, coming);

    const aside = new Set(foreign);
    const spent = Object.keys(present).filter((path) => !aside.has(path));
    // A file that a new one replaces stays until that is renamed over it.
    const removed = spent.filter((path) => !(path in files) || files[path] === "dir" || present[path] === "dir");
    const home = replacedDir(store.state, target.label, randomBytes(4).toString("hex"));
    const script = [
      moving(foreign.map((path) => [under(dir, path), placeIn(home, path)])),
      deleting(
        dir,
        present,
        removed,
        new Set(Object.keys(files).flatMap((path) => [...above(path), ...(files[path] === "dir" ? [path] : [])])),
      ),
      ...full.map((path) => sh`find ${under(dir, path)} -depth -type d -exec rmdir {} \\; 2>/dev/null || true`),
    ].join("\n");
    if (!retiring) yield* note({ ...manifest, earlier: pick(present, spent) });
    if (script.trim() !== "") yield* shell(host, `set -e\n${script}`);
    if (foreign.length > 0) hosted.note(setAsideNote(foreign, home));
    if (coming.length > 0) {
      const text = `sending ${coming[0]}${coming.length > 1 ? ` and ${coming.length - 1} more` : ""}`;
      command.emit({ type: "status", target: target.label, text });
    }
    const { marks, unmatched } = yield* copy(hosted, delivery, coming);
    if (retiring || removed.length > 0) yield* finish;
    if (unmatched.length === 0) return marks;
    return yield* new Failed({
      reason: `${unmatched[0]} changed on ${host.name} while it was sent. Run make again`,
      transient: true,
    });
  });

const deliver = (hosted: HostedTarget, attempt: StoredAttempt, delivery: Delivery): Effect.Effect<Marks, Stop> => {
  const round = rounds.get(delivery);
  const making = hosted.root.sending.with(
    posix.join(delivery.dir, baseOf(delivery.shipment.pattern)),
    Effect.suspend(() =>
      rounds.get(delivery) !== round
        ? Effect.succeed(undefined)
        : Effect.tap(reconcile(hosted, attempt, delivery), () => rounds.set(delivery, (round ?? 0) + 1)),
    ),
  );
  const made = Effect.flatMap(making, (marks) => (marks ? Effect.succeed(marks) : deliver(hosted, attempt, delivery)));
  if (round === undefined) return made;
  return Effect.flatMap(lookAt(hosted, delivery, "recent"), ({ marks, unmatched }) =>
    unmatched.length === 0 ? Effect.succeed(marks) : made,
  );
};

/** Removes what was sent under a `send` that the pipeline no longer has. */
const retire = (hosted: HostedTarget, attempt: StoredAttempt, manifest: Manifest) => {
  const { root, host } = hosted;
  const keyed = { contents: {}, marks: {}, unmatched: [] };
  const shipment = { ...manifest, pattern: "", files: pick({}, []), sources: [], keyed };
  const delivery = { shipment, host: hosted.target.on, dir: host.root, isOwnDir: false };
  return root.sending.with(
    posix.join(host.root, baseOf(manifest.pattern)),
    Effect.whenEffect(
      reconcile(hosted, attempt, delivery, manifest),
      Effect.map(root.manifests.ours, (ours) => ours.includes(manifest)),
    ),
  );
};

const nameOf = ({ shipment }: Delivery): string => canonical([shipment.target, shipment.pattern]);

/** Makes a target's deliveries, and gives the marks of those that it watches. */
export const deliverAll = (
  hosted: HostedTarget,
  attempt: StoredAttempt,
  { deliveries, watched }: Sending,
): Effect.Effect<Marks, Stop> =>
  Effect.gen(function* () {
    const { command, root, target } = hosted;
    const due = deliveries.filter((delivery) => watched.includes(delivery) || !rounds.has(delivery));
    const marks = yield* Effect.forEach(due, (delivery) => deliver(hosted, attempt, delivery), together);
    const isAlone = target.definition.for === undefined;
    // A pattern that an expression gives can change while `send` is written as before.
    const isFormer = ({ file, target: name, pattern, removing }: Manifest) =>
      isAlone &&
      name === target.name &&
      file === posix.basename(command.pipeline.file) &&
      !watched.some(
        ({ shipment }) => canonical([shipment.pattern, shipment.removing]) === canonical([pattern, removing]),
      );
    const manifests = command.deputy || deliveries.every(({ isOwnDir }) => isOwnDir) ? [] : yield* root.manifests.ours;
    for (const manifest of manifests)
      if (isObsolete(command.pipeline, manifest) || isFormer(manifest)) yield* retire(hosted, attempt, manifest);
    return Object.fromEntries(due.map((delivery, index) => [nameOf(delivery), marks[index]?.all ?? ""]));
  });

/** A sent file that is no longer as it was when the attempt took these marks. */
export const changedSince = (
  hosted: HostedTarget,
  { watched }: Sending,
  marks: Marks,
): Effect.Effect<string | undefined, Stop> =>
  Effect.map(
    Effect.forEach(watched, (delivery) => lookAt(hosted, delivery, "fresh"), together),
    (looks) =>
      looks
        .map(({ unmatched, marks: now }, index) => {
          const delivery = watched[index] as Delivery;
          return (
            unmatched[0] ??
            ((marks[nameOf(delivery)] ?? now.all) !== now.all ? unquote(delivery.shipment.pattern) : undefined)
          );
        })
        .find(Boolean),
  );
