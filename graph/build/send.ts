// The part of the step `key` that finds what a target sends, and has its inputs seen as they will be once that is there.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { copyPatterns } from "../model/copies.ts";
import { Failed, type Stop, Waiting } from "../model/errors.ts";
import { type Contents, digestOf, fold, type Omission, type Snapshot } from "../model/files.ts";
import { canonical, dictionary } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import { above, covers, isGlob, isWithin, quoteName, splitPatterns, under, unquote } from "../model/patterns.ts";
import {
  coverOf,
  type Delivery,
  isObsolete,
  type Manifest,
  type Sending,
  type Shipment,
  type Source,
  withLinksSettled,
} from "../model/shipment.ts";
import type { Runner } from "../services/runner.ts";
import type { ResolvedTarget } from "../services/target.ts";
import type { Build } from "./node.ts";

interface Sender {
  readonly build: Build;
  readonly target: ResolvedTarget;
  readonly runner: Runner;
}

/** A target's deliveries, and what they do to its inputs. */
export interface Sent extends Sending {
  readonly own: readonly Delivery[];
  /** What will have been sent to a path, which starts at the target's directory. */
  contentAt(path: string): string | undefined;
  /** The paths on the host that the deliveries decide, so that a look at inputs leaves them out. */
  readonly omission: Omission;
}

interface Known {
  readonly shipments: Map<string, Shipment>;
  readonly deliveries: Map<Shipment, Map<string, Delivery>>;
  /** By label, the deliveries to roots that an instance or those before it make. */
  readonly behind: Map<string, ReadonlySet<Delivery>>;
}

const knownByBuild = new WeakMap<Build, Known>();

const snapshotOf = (contents: Contents): Snapshot => ({ contents, marks: {}, unmatched: [] });

const unfolded = ({ contents, folded = {} }: Snapshot): Contents =>
  Object.values(folded)[0] ?? Object.assign(Object.create(null), contents);

/** This computer's files. A deputy has none, and goes by what the command that started it saw. */
function localFiles({ build }: Sender, patterns: readonly string[]): Effect.Effect<Snapshot, Stop> {
  const { pipeline, deputy, detach } = build.command;
  const id = canonical(patterns);
  if (deputy) {
    const seen = deputy.sent?.[id];
    return seen ? Effect.succeed(seen) : new Waiting({ reason: "it sends files that only your computer has" });
  }
  return Effect.tap(build.runners.filesHere.inputs(pipeline.dir, patterns, "current"), ({ contents, folded }) => {
    detach?.sent?.set(id, { ...snapshotOf(contents), folded });
  });
}

/** The outputs that a pattern names, among those of the results that were made elsewhere than the target will be. */
function outputsElsewhere({ build, target }: Sender, pattern: string, keeps: (path: string) => boolean): Source[] {
  const { dir: project } = build.command.pipeline;
  return [...new Set(target.used)].flatMap(({ host, dir = project, record }) => {
    if (host === target.on || (host === undefined && dir !== project)) return [];
    const isNamed = (path: string) => pattern === "." || covers(pattern, pattern[0] === "/" ? under(dir, path) : path);
    const named = Object.entries(record?.outputs ?? {}).filter(([path]) => isNamed(path) && keeps(path));
    return named.length > 0 ? { host, dir, files: Object.fromEntries(named) } : [];
  });
}

const leadsOut = (path: string): boolean => /^\/|^\.\.(\/|$)/.test(path);

const copiesOf = ({ on, dir, outputs, fetch }: ResolvedTarget): string[] =>
  on === undefined || fetch.length === 0 ? [] : copyPatterns(on, dir, outputs, fetch);

/** Deleting one of these copies may leave its directory empty, which is then not sent either. */
function withoutEmptied(files: Contents, copies: readonly string[]): Contents {
  const kept = dictionary(files);
  for (const dir of copies.map(unquote).flatMap(above)) if (kept[dir] === "dir") delete kept[dir];
  return kept;
}

const shipmentFor = (placed: Sender, known: Known, written: string, removing: readonly string[]) =>
  Effect.gen(function* () {
    const { build, target } = placed;
    const { dir: project } = build.command.pipeline;
    const isOptional = written[0] === "?";
    const given = splitPatterns([written]).adding[0] as string;
    const pattern = given.startsWith(`${quoteName(project)}/`) ? given.slice(project.length + 1) : given;
    const made = outputsElsewhere(placed, pattern, splitPatterns(removing).keeps);
    const here = leadsOut(pattern) ? snapshotOf({}) : yield* localFiles(placed, [`?${pattern}`, ...removing]);
    const id = canonical([target.name, pattern, removing, here.contents, made.map(({ dir, files }) => [dir, files])]);
    const shipment = memo(known.shipments, id, (): Shipment => {
      const leftOut = copiesOf(target).filter((copy) => removing.includes(`!${copy}`));
      const local = withLinksSettled(withoutEmptied(unfolded(here), leftOut));
      // A local output that is there has been read like any file. Another host's wins over a copy that is out of date.
      const others = made.map(({ host, dir, files }) => {
        const isWanted = ([path, content]: [string, string]) =>
          host === undefined ? ![...above(path), path].some((each) => each in local) : local[path] !== content;
        return { host, dir, files: Object.fromEntries(Object.entries(files).filter(isWanted)) };
      });
      const files: Contents = Object.assign(Object.create(null), local, ...others.map((other) => other.files));
      const own = others.length > 0 ? Object.entries(local).filter(([path, content]) => files[path] === content) : null;
      const sources = [{ host: undefined, dir: project, files: own ? Object.fromEntries(own) : local }, ...others];
      const name = pattern[0] === "/" ? posix.basename(unquote(pattern)) : unquote(pattern);
      return { target: target.name, pattern, removing, files, sources, keyed: fold(name, files) };
    });
    if (isOptional || Object.keys(shipment.keyed.contents).length > 0) return shipment;
    const cure = leadsOut(pattern)
      ? "Only files in the pipeline's folder can be sent. Put a symbolic link to it there, and send that"
      : "Create it, correct the pattern, or need the target that makes it";
    return yield* new Failed({ reason: `no file matches ${unquote(pattern)} in send. ${cure}` });
  });

const ownDeliveries = (placed: Sender, known: Known): Effect.Effect<Delivery[], Stop> => {
  const { build, target, runner } = placed;
  const { dir: project } = build.command.pipeline;
  const [patterns, removing] = [false, true].map((isRemoving) =>
    (target.send ?? []).filter((pattern) => (pattern[0] === "!") === isRemoving),
  ) as [string[], string[]];
  // A destination within the project is not sent to itself.
  if (runner.cwd.startsWith(`${project}/`)) {
    const inside = posix.relative(project, runner.cwd);
    if (patterns.some((pattern) => mayReach(pattern, inside))) removing.push(`!${quoteName(inside)}`);
  }
  // Nor do a target's fetched outputs go back to it.
  const isSent = (copy: string) =>
    splitPatterns(patterns).adding.some((pattern) => pattern === "." || covers(pattern, unquote(copy)));
  for (const copy of copiesOf(target).filter(isSent)) removing.push(`!${copy}`);
  return Effect.forEach(new Set(patterns), (pattern) =>
    Effect.map(shipmentFor(placed, known, pattern, removing), (shipment) =>
      memo(
        memo(known.deliveries, shipment, () => new Map()),
        `${target.on}\0${runner.cwd}`,
        (): Delivery => ({ shipment, host: target.on, dir: runner.cwd, isOwnDir: target.dir !== undefined }),
      ),
    ),
  );
};

/** Whether a pattern could name a file in a directory. */
function mayReach(written: string, dir: string): boolean {
  const pattern = splitPatterns([written]).adding[0] as string;
  return pattern === "." || (isGlob(pattern) && pattern.includes("/")) || isWithin(dir, unquote(pattern));
}

const directoriesByShipment = new WeakMap<Shipment, ReadonlySet<string>>();

/** Whether a path is among a shipment's files, is a directory of theirs, or lies behind one of its links. */
function decides(shipment: Shipment, path: string): boolean {
  const { files } = shipment;
  const dirs = directoriesByShipment.get(shipment) ?? new Set([".", ...Object.keys(files).flatMap(above)]);
  directoriesByShipment.set(shipment, dirs);
  return path in files || dirs.has(path) || above(path).some((dir) => files[dir]?.startsWith("link:"));
}

/** A path from the target's directory, as a delivery's own directory has it. */
const pathIn = (dir: string, cwd: string, path: string): string =>
  dir === cwd && !leadsOut(path) ? path : posix.relative(dir, posix.resolve(cwd, path)) || ".";

/** What a target and those before it send. Undefined if that is nothing. */
export function sentBy(placed: Sender): Effect.Effect<Sent | undefined, Stop> {
  const { build, target, runner } = placed;
  if (!target.send && !knownByBuild.has(build)) return Effect.succeed(undefined);
  const known = knownByBuild.get(build) ?? { shipments: new Map(), deliveries: new Map(), behind: new Map() };
  knownByBuild.set(build, known);
  return Effect.gen(function* () {
    const own = yield* ownDeliveries(placed, known);
    const behind = new Set(target.used.flatMap(({ target: label }) => [...(known.behind.get(label) ?? [])]));
    for (const delivery of own) if (!delivery.isOwnDir) behind.add(delivery);
    known.behind.set(target.label, behind);
    const hasWork = (target.definition.run ?? target.definition.uses) !== undefined;
    const deliveries = [...new Set([...own, ...behind])].filter(({ host }) => host === target.on);
    if (deliveries.length === 0 || !runner.manifests) return undefined;
    const { cwd } = runner;
    const root = deliveries.find(({ isOwnDir }) => !isOwnDir)?.dir;
    const reads = target.inputs.length > 0;
    const manifests = reads && root !== undefined ? yield* runner.manifests : [];
    const covered = deliveries.map(({ shipment }) => coverOf(shipment));
    const willGo = (manifest: Manifest, path: string) =>
      (path in manifest.files || path in manifest.earlier) &&
      (isObsolete(build.command.pipeline, manifest) || covered.some((takes) => takes(path)));
    return {
      own,
      deliveries: hasWork ? deliveries : own,
      watched: own,
      contentAt: (path) => deliveries.map(({ shipment, dir }) => shipment.files[pathIn(dir, cwd, path)]).find(Boolean),
      omission: {
        name: digestOf(Object.assign({}, ...(reads ? deliveries : []).map(({ shipment }) => shipment.keyed.contents))),
        has: (path) =>
          deliveries.some(({ shipment, dir }) => decides(shipment, pathIn(dir, cwd, path))) ||
          // A `dir` starts empty, whatever an earlier key has left in it.
          deliveries.some(({ isOwnDir }, index) => isOwnDir && !leadsOut(path) && covered[index]?.(path)) ||
          manifests.some((manifest) => willGo(manifest, pathIn(root as string, cwd, path))),
      },
    };
  });
}

const namedByDelivery = new WeakMap<Delivery, Map<string, Snapshot>>();

/** The sent files that one pattern of `inputs` names, by path from the target's directory. */
function namedIn(delivery: Delivery, cwd: string, pattern: string, removing: readonly string[]): Snapshot {
  const { shipment, dir } = delivery;
  const known = namedByDelivery.get(delivery) ?? new Map<string, Snapshot>();
  namedByDelivery.set(delivery, known);
  return memo(known, [cwd, pattern, ...removing].join("\0"), () => {
    const there = pathIn(dir, cwd, pattern);
    const isKept = splitPatterns(removing.map((each) => `!${pathIn(dir, cwd, each)}`)).keeps;
    const paths = unquote(there) in shipment.files ? [unquote(there)] : Object.keys(shipment.files);
    const named = paths.filter((path) => (there === "." || covers(there, path)) && isKept(path));
    const contents = named.map((path) => [pathIn(cwd, dir, path), shipment.files[path]]);
    return fold(`${unquote(pattern)} as sent in ${unquote(shipment.pattern)}`, Object.fromEntries(contents));
  });
}

function sentAmong({ deliveries }: Sending, cwd: string, patterns: readonly string[]) {
  const { adding, removing } = splitPatterns(patterns);
  return adding
    .flatMap((pattern) => deliveries.map((from) => ({ pattern, from, ...namedIn(from, cwd, pattern, removing) })))
    .filter(({ contents }) => Object.keys(contents).length > 0);
}

/** Has a target also watch what others send, if these patterns name any of it. */
export const watching = (sent: Sent, cwd: string, patterns: readonly string[]): Sent => ({
  ...sent,
  watched: [...new Set([...sent.own, ...sentAmong(sent, cwd, patterns).map(({ from }) => from)])],
});

/** Adds the sent files that these patterns name to a look that left them out. */
export function withSentInputs(sent: Sending, cwd: string, patterns: readonly string[], seen: Snapshot): Snapshot {
  const found = sentAmong(sent, cwd, patterns);
  return {
    contents: Object.assign(Object.create(null), seen.contents, ...found.map(({ contents }) => contents)),
    folded: Object.assign({}, seen.folded, ...found.map(({ folded }) => folded)),
    marks: seen.marks,
    unmatched: seen.unmatched.filter((name) => !found.some(({ pattern }) => unquote(pattern) === name)),
  };
}
