// Copies files between any two hosts, through this computer. `transfer.sh` is the receiving end.
//
// Files travel in parcels: many small ones as one archive, or one large one in pieces. Each parcel is staged on the
// destination's disk, checked against the hashes, and renamed into place, so what has arrived outlasts a failure.

import { readFileSync } from "node:fs";
import { hostname } from "node:os";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Stream from "effect/Stream";
import { Failed, type HostError, messageOf } from "../model/errors.ts";
import { type Contents, hashIn, millisecondsIn } from "../model/files.ts";
import { sha256 } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import { bytesOf } from "../model/names.ts";
import { above, under } from "../model/patterns.ts";
import { stateDirName } from "../model/pipeline.ts";
import { sh } from "../model/shell.ts";
import { type Member, tarOf } from "../model/tar.ts";
import { localDisk } from "./disk.ts";
import { codeOf, processTag } from "./fs.ts";
import { type Host, type Input, together } from "./host.ts";
import receiver from "./transfer.sh";

/** A directory on a host, by its absolute path. */
export interface Location {
  readonly host: Host;
  readonly dir: string;
}

interface Item {
  readonly path: string;
  readonly content: string;
  /** Only a regular file has one. */
  readonly hash: string | undefined;
  readonly size: number;
}

/** By path, the time on the destination's disk just before a file was checked. Any later write leaves a later time. */
export type Checked = ReadonlyMap<string, number>;

const mebibyte = 1 << 20;
/** The size of an archive, and of a piece of a larger file. */
const parcelSize = 8 * mebibyte;
/** What a file costs an archive besides its contents, roughly. */
const overhead = 2048;
const parcelsInFlight = 3;

/** Bounds the bytes that all of a command's transfers hold in memory. */
const memory = Effect.unsafeMakeSemaphore(4 * parcelSize);
const holding = (bytes: number) => memory.withPermits(Math.min(parcelSize, Math.max(bytes, mebibyte / 2)));
/** Bounds the large files that are under way, each of which has several pieces in memory. */
const largeFiles = Effect.unsafeMakeSemaphore(2);

const functions = receiver.replace(/^\s*(#.*)?\n/gm, "");
const computer = sha256(hostname()).slice(0, 8);
let stages = 0;
const newStage = (): string => `${computer}-${processTag}-${++stages}`;

/** Calls a function of `transfer.sh`. */
function receive({ host, dir }: Location, stage: string, call: string, input?: Input) {
  const incoming = `${dir}/${stateDirName}/incoming`;
  return host.pipe(`${sh`dir=${dir} incoming=${incoming} stage=${`${incoming}/${stage}`}`}; ${call}`, input, functions);
}

function isAbandoned(stage: string): boolean {
  const [owner, pid] = stage.split("-");
  try {
    if (owner === computer) process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}

/** Removes the staging of this computer's commands that have ended, and any that is a day old. */
const sweep = (to: Location): Effect.Effect<void, HostError> =>
  Effect.flatMap(receive(to, "none", "list_stages"), ({ stdout }) =>
    Effect.forEach(stdout.toString().split("\n").filter(isAbandoned), (stage) => receive(to, stage, "discard"), {
      ...together,
      discard: true,
    }),
  );

const changed = ({ host, dir }: Location, path: string): Failed =>
  new Failed({
    reason: `${under(dir, path)} on ${host.name} changed before it could be copied. Run make again`,
    transient: true,
  });

const firstComplaint = (stderr: string): string =>
  stderr
    .trim()
    .split("\n")[0]
    ?.replace(/^\w+: (line \d+: )?/, "") ?? "";

function unwritten({ host, dir }: Location, stderr: string): Failed {
  const full = /No space left on device|Disk quota exceeded|File too large|Wrote only \d+ of \d+ bytes/.exec(
    stderr,
  )?.[0];
  const cause = full ? `${full}. Make room there, and run make again` : firstComplaint(stderr) || "it was cut short";
  return new Failed({ reason: `cannot copy files to ${dir} on ${host.name}: ${cause}`, transient: full !== undefined });
}

/** The contents of small files. */
function read(from: Location, files: readonly Item[]): Effect.Effect<readonly Buffer[], HostError> {
  const paths = files.map(({ path }) => under(from.dir, path));
  if (from.host.disk === localDisk || files.length === 0) {
    return Effect.try({
      try: () => paths.map((path) => readFileSync(bytesOf(path))),
      catch: (error) => new Failed({ reason: messageOf(error) }),
    });
  }
  const names = Buffer.from(bytesOf(`${paths.join("\0")}\0`));
  return Effect.flatMap(from.host.pipe("xargs -0 cat", names), ({ status, stdout, stderr }) => {
    if (status !== 0) return new Failed({ reason: `cannot read on ${from.host.name}: ${firstComplaint(stderr)}` });
    let end = 0;
    // The last file takes all that is left, so that one that has grown fails its check.
    const cut = ({ size }: Item, index: number) => {
      end += size;
      return stdout.subarray(end - size, index === files.length - 1 ? undefined : end);
    };
    return Effect.succeed(files.map(cut));
  });
}

/** A call that was repeated after its reply was lost may have failed only because the file had landed already. */
const hasLanded = ({ host, dir }: Location, { path, hash }: Item): Effect.Effect<boolean, HostError> =>
  Effect.map(
    Effect.orElseSucceed(host.hash(under(dir, path)), () => null),
    (found) => found === hash,
  );

const isExecutable = ({ content }: Item): boolean => content.startsWith("+x", 64);

/** BSD's `date` knows no fractions of a second, and then vouches for nothing. */
const checkedAt = (said: Buffer, files: readonly Item[]): [string, number][] => {
  const at = millisecondsIn(said.toString().trim());
  return at > 0 ? files.map(({ path }) => [path, at]) : [];
};

const copySmall = (from: Location, to: Location, items: readonly Item[]) =>
  Effect.gen(function* () {
    const files = items.filter(({ hash }) => hash);
    const contents = yield* read(from, files);
    const text = (path: string, lines: string[]): Member => ({ path, data: Buffer.from(bytesOf(lines.join(""))) });
    let next = 0;
    const members = items.map((item): Member => {
      const path = `files/${item.path}`;
      if (item.hash) return { path, data: contents[next++] as Buffer, isExecutable: isExecutable(item) };
      return item.content === "dir" ? { path } : { path, link: item.content.slice("link:".length) };
    });
    const [names, hashes] = [files.map(({ path }) => `./${path}\0`), files.map(({ hash }) => `${hash}\n`)];
    const archive = tarOf([...members, text("names", names), text("hashes", hashes), text("end", [])]);
    const { status, stdout, stderr } = yield* receive(to, newStage(), "receive_archive", archive);
    if (status === 0) return checkedAt(stdout, files);
    const found = stdout.toString().split("\n");
    const wrong = status === 3 && files.find(({ hash }, index) => found[index] !== hash);
    return yield* wrong ? changed(from, wrong.path) : unwritten(to, stderr);
  }).pipe(holding(items.reduce((bytes, { size }) => bytes + size + overhead, 0)));

/** A file's bytes in pieces of `parcelSize`, of which the last may be shorter. */
function piecesOf({ host, dir }: Location, path: string): Stream.Stream<Uint8Array[], HostError> {
  let rest: Uint8Array[] = [];
  let length = 0;
  const gather = (chunk: Uint8Array): Uint8Array[][] => {
    const room = parcelSize - length;
    rest.push(chunk.subarray(0, room));
    length += chunk.length;
    if (length < parcelSize) return [];
    const piece = rest;
    [rest, length] = [[], 0];
    return [piece, ...gather(chunk.subarray(room))];
  };
  return Stream.concat(
    Stream.mapConcat(host.stream(under(dir, path)), gather),
    Stream.sync(() => rest),
  );
}

function copyLarge(from: Location, to: Location, item: Item) {
  const stage = newStage();
  const write = ([piece, index]: readonly [Input, number]) =>
    Effect.flatMap(
      receive(to, stage, sh`receive_piece ${item.path} ${String((index * parcelSize) / mebibyte)}`, piece),
      ({ status, stderr }) => (status === 0 ? Effect.void : unwritten(to, stderr)),
    );
  return Effect.gen(function* () {
    yield* Stream.zipWithIndex(piecesOf(from, item.path)).pipe(
      Stream.mapEffect(write, { concurrency: 2 }),
      Stream.runDrain,
      Effect.tapErrorTag("Failed", () => Effect.ignore(receive(to, stage, "discard"))),
    );
    const finish = sh`finish_pieces ${item.path} ${item.hash as string} ${isExecutable(item) ? "+x" : "-x"}`;
    const { status, stdout, stderr } = yield* receive(to, stage, finish);
    if (status !== 0 && !(yield* hasLanded(to, item)))
      return yield* status === 3 ? changed(from, item.path) : unwritten(to, stderr);
    return status === 0 ? checkedAt(stdout, [item]) : [];
  }).pipe(largeFiles.withPermits(1));
}

/** The files with their sizes. Fails on a path that would lead out of the directory, or through another of them. */
function itemsOf(from: Location, files: Contents): Effect.Effect<Item[], HostError> {
  const paths = Object.keys(files).filter((path) => path !== ".");
  const isBelowFile = (path: string) => above(path).some((dir) => Object.hasOwn(files, dir) && files[dir] !== "dir");
  const astray = paths.find((path) => /^\/|(^|\/)\.\.(\/|$)/.test(path) || isBelowFile(path));
  if (astray) return new Failed({ reason: `${astray} cannot be copied, since it does not lie within ${from.dir}` });
  const regular = paths.filter((path) => hashIn(files[path] as string));
  const queries = regular.map((path) => ({ path: under(from.dir, path), depth: 0, follow: true }));
  return Effect.flatMap(from.host.disk.list(queries), (listings) => {
    const entries = new Map(regular.map((path, index) => [path, listings[index]?.get("")]));
    const gone = regular.find((path) => entries.get(path)?.kind !== "file");
    if (gone) return changed(from, gone);
    const itemAt = (path: string, content: string) => ({
      path,
      content,
      hash: hashIn(content),
      size: entries.get(path)?.size ?? 0,
    });
    return Effect.succeed(paths.map((path) => itemAt(path, files[path] as string)));
  });
}

const copy = (from: Location, to: Location, files: Contents): Effect.Effect<Checked, HostError> =>
  Effect.gen(function* () {
    const items = yield* itemsOf(from, files);
    const archives: Item[][] = [];
    let room = 0;
    for (const item of items.filter(({ size }) => size <= parcelSize)) {
      if (item.size + overhead > room) {
        archives.push([]);
        room = parcelSize;
      }
      archives.at(-1)?.push(item);
      room -= item.size + overhead;
    }
    const large = items.filter(({ size }) => size > parcelSize);
    const parcels = [
      ...archives.map((archive) => copySmall(from, to, archive)),
      ...large.map((item) => copyLarge(from, to, item)),
    ];
    // A large file may need the room that the sweep makes. Small ones do not wait a round trip for it.
    if (large.length > 0) yield* sweep(to);
    const all = large.length > 0 ? parcels : [Effect.as(sweep(to), []), ...parcels];
    return new Map((yield* Effect.all(all, { concurrency: parcelsInFlight })).flat());
  });

/** Requests between two directories that were made at one time. */
interface Batch {
  readonly files: Record<string, string>;
  readonly fiber: Fiber.Fiber<Checked, HostError>;
  joined: number;
  waiting: number;
}

const gathering = new Map<string, Batch>();

/**
 * Copies these files, which are given by path below both directories. A file is there whole, with the expected
 * contents and the destination's present time, or is as it was. It replaces a file or link of the same name, so the
 * caller first sets aside what must not be lost. A link or a file in the place of a directory, and a directory in the
 * place of a file, are failures.
 */
export const transfer = (from: Location, to: Location, files: Contents): Effect.Effect<Checked, HostError> =>
  Effect.suspend(() => {
    const paths = Object.keys(files);
    if (paths.length === 0) return Effect.succeed(new Map());
    const route = [from.host.name, from.dir, to.host.name, to.dir].join("\0");
    const batch = memo(gathering, route, (): Batch => {
      const all: Batch["files"] = Object.create(null);
      const gathered = Effect.promise(() => new Promise((done) => setImmediate(() => done(gathering.delete(route)))));
      const fiber = Effect.runFork(Effect.flatMap(gathered, () => copy(from, to, all)));
      return { files: all, fiber, joined: 0, waiting: 0 };
    });
    if (paths.some((path) => (batch.files[path] ?? files[path]) !== files[path])) return copy(from, to, files);
    Object.assign(batch.files, files);
    batch.joined++;
    batch.waiting++;
    const leave = Effect.suspend(() => {
      if (--batch.waiting > 0) return Effect.void;
      if (gathering.get(route) === batch) gathering.delete(route);
      return Fiber.interrupt(batch.fiber);
    });
    return Fiber.join(batch.fiber).pipe(
      Effect.onInterrupt(() => leave),
      // One request's failure is not the others'.
      Effect.catchTag("Failed", (failure) => (batch.joined > 1 ? copy(from, to, files) : failure)),
    );
  });
