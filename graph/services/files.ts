// Runs looks at files on one disk, sparing it what is known already: hashes, and looks at large directories.

import { posix } from "node:path";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { isDefect } from "../model/defect.ts";
import { Failed, type HostError, messageOf } from "../model/errors.ts";
import {
  type Contents,
  type Entry,
  type Hashed,
  hashIn,
  inputsOf,
  type Listing,
  type Look,
  type Omission,
  type Question,
  type Snapshot,
} from "../model/files.ts";
import { asIfRestored } from "../model/foreseen-files.ts";
import { memo } from "../model/memo.ts";
import { under } from "../model/patterns.ts";
import type { ResultRecord } from "../model/record.ts";
import { type Tools, toolsOn } from "../model/tools.ts";
import { type Disk, localDisk } from "./disk.ts";
import type { HashCache } from "./hash-cache.ts";
import { answerQuickly } from "./local-files.ts";
import { Slots } from "./slots.ts";

/**
 * How old a shared look at many files may be.
 * - `current`: begun since work last ended, so that it shows all that the asker's needs wrote.
 * - `recent`: any that is young for its cost. A check that will be repeated after the run can do with that.
 * - `fresh`: begun after the question.
 */
export type Freshness = "current" | "recent" | "fresh";

/** A large look is repeated, while other work is waiting to start, no sooner than this many times its own duration. */
const patience = 10;

interface SharedLook {
  readonly turn: Slots;
  latest?: { readonly snapshot: Snapshot; readonly serial: number; readonly dueAt: number };
}

export class Files {
  /** What absent files, and in a dry run those to be restored, are taken to hold, by absolute path. */
  readonly #assumed = new Map<string, string>();
  #assumedVersion = 0;
  readonly #shared = new Map<string, SharedLook>();
  readonly #hashing = new Map<string, Slots>();
  readonly #tools = new Map<string, string>();
  readonly #notTools = new Set<string>();
  /** Orders the beginnings of shared looks among the ends of work. */
  #serial = 0;
  #changedAt = 0;

  constructor(
    readonly disk: Disk,
    private readonly hashes: HashCache,
    /** Whether other work is waiting to start, so that nothing is lost by putting a look off. */
    private readonly isBusy: () => boolean,
  ) {}

  /** Call after anything may have written files. */
  changed(): void {
    this.#changedAt = ++this.#serial;
    this.#tools.clear();
  }

  /** A look can be run once, so an effect that is repeated must make a new one each time. */
  look<A>(look: Look<A>, freshness: Freshness = "fresh"): Effect.Effect<A, HostError> {
    const go = (answer?: unknown): Effect.Effect<A, HostError> => {
      try {
        for (let step = look.next(answer); ; ) {
          if (step.done) return Effect.succeed(step.value);
          const known = this.disk === localDisk ? answerQuickly(step.value, this.hashes) : undefined;
          if (!known) return Effect.flatMap(this.#answer(step.value, freshness), go);
          step = look.next(known);
        }
      } catch (error) {
        return isDefect(error) ? Effect.die(error) : Effect.fail(new Failed({ reason: messageOf(error) }));
      }
    };
    return Effect.suspend(go);
  }

  #answer(question: Question, freshness: Freshness): Effect.Effect<unknown, HostError> {
    if ("list" in question) return this.disk.list(question.list);
    return "hash" in question ? this.#hash(question.hash) : this.shared(question.share, question.look, freshness);
  }

  #hash(files: readonly (readonly [string, Entry])[], isTurn = false): Effect.Effect<(string | null)[], HostError> {
    const { hashes, disk } = this;
    const known = files.map(([path, entry]) => hashes.get(disk.name + path, entry) ?? null);
    const unknown = files.filter((_, index) => known[index] === null);
    if (unknown.length === 0) return Effect.succeed(known);
    // Of several targets that read one large file, the first hashes it for all.
    const large = isTurn ? undefined : unknown.find(([, { size }]) => size > 1 << 20);
    if (large)
      return memo(this.#hashing, large[0], () => new Slots(1)).with(Effect.suspend(() => this.#hash(files, true)));
    return Effect.map(disk.hash(unknown), (hashed) => {
      for (const [index, [path, entry]] of unknown.entries()) {
        const found = hashed[index];
        if (found) hashes.set(disk.name + path, entry, found);
      }
      let next = 0;
      return known.map((hash) => hash ?? hashed[next++]?.hash ?? null);
    });
  }

  /** A look that all who ask under one name share. */
  shared(name: string, look: () => Look<Snapshot>, freshness: Freshness): Effect.Effect<Snapshot, HostError> {
    const shared = memo(this.#shared, name, (): SharedLook => ({ turn: new Slots(1) }));
    const notBefore = freshness === "current" ? this.#changedAt : ++this.#serial;
    const inTurn = Effect.gen(this, function* () {
      const { latest } = shared;
      if (latest && latest.serial > notBefore) return latest.snapshot;
      while (latest && (yield* Clock.currentTimeMillis) < latest.dueAt && freshness !== "recent" && this.isBusy()) {
        yield* Effect.sleep(10);
      }
      const [serial, began] = [++this.#serial, yield* Clock.currentTimeMillis];
      const snapshot = yield* this.look(look());
      const now = yield* Clock.currentTimeMillis;
      shared.latest = { snapshot, serial, dueAt: snapshot.folded ? now + patience * (now - began) : 0 };
      return snapshot;
    });
    return Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const { latest } = shared;
      const isRecent = latest && now < latest.dueAt && freshness === "recent";
      return isRecent ? Effect.succeed(latest.snapshot) : shared.turn.with(inTurn);
    });
  }

  /** What lies at each of these paths, read through links. */
  entries(cwd: string, paths: readonly string[]): Effect.Effect<(Entry | undefined)[], HostError> {
    const queries = paths.map((path) => ({ path: under(cwd, path), depth: 0, follow: true, quiet: true }));
    const listing = function* (): Look<Listing[]> {
      return yield { list: queries };
    };
    return Effect.map(
      Effect.suspend(() => this.look(this.#withAssumed(listing()))),
      (listings) => listings.map((each) => each.get("")),
    );
  }

  /** Whether all of these are really there, whatever is assumed. */
  areThere(cwd: string, paths: readonly string[]): Effect.Effect<boolean, HostError> {
    const queries = paths.map((path) => ({ path: under(cwd, path), depth: 0, follow: false }));
    return Effect.map(this.disk.list(queries), (listings) => listings.every((listing) => listing.has("")));
  }

  /**
   * As `toolsOn`. A tool is looked at again once work has ended, since that may have built it. A guess that has once
   * turned out to be no tool is not.
   */
  tools(cwd: string, path: string, names: readonly string[], all: boolean): Effect.Effect<Tools, HostError> {
    const isAnywhere = !/(^|:)[^/]/.test(path);
    const idOf = (name: string) => `${name}\0${all}\0${path}\0${isAnywhere && !name.includes("/") ? "" : cwd}`;
    const known = names.map((name) => (this.#notTools.has(idOf(name)) ? null : this.#tools.get(idOf(name))));
    const unknown = names.filter((_, index) => known[index] === undefined);
    const withKnown = (found: Tools): Tools => {
      for (const name of unknown) {
        if (found[name]) this.#tools.set(idOf(name), found[name]);
        else if (!all) this.#notTools.add(idOf(name));
      }
      return Object.fromEntries(
        names.flatMap((name, index) =>
          (known[index] ?? found[name]) ? [[name, (known[index] ?? found[name]) as string]] : [],
        ),
      );
    };
    return unknown.length === 0
      ? Effect.succeed(withKnown({}))
      : Effect.map(this.look(this.#withAssumed(toolsOn(cwd, path, unknown, all))), withKnown);
  }

  /** Has later looks at inputs and tools see these files as if they had been restored. */
  assume(cwd: string, contents: Contents): void {
    for (const [path, content] of Object.entries(contents)) this.#assumed.set(posix.resolve(cwd, path), content);
    this.#assumedVersion++;
  }

  /** Takes `assume` back. */
  forget(cwd: string, contents: Contents): void {
    for (const path in contents) this.#assumed.delete(posix.resolve(cwd, path));
    this.#assumedVersion++;
    this.changed();
  }

  #withAssumed<A>(look: Look<A>): Look<A> {
    return this.#assumed.size === 0 ? look : asIfRestored(look, this.#assumed, this.#assumedVersion);
  }

  /** A target's inputs as they enter its key. */
  inputs(
    cwd: string,
    patterns: readonly string[],
    freshness: Freshness,
    omission?: Omission,
  ): Effect.Effect<Snapshot, HostError> {
    return this.look(this.#withAssumed(inputsOf(cwd, patterns, omission)), freshness);
  }

  /** Takes in the hash of a file that was checked before it was renamed into place, if it has not been written since. */
  vouch(path: string, entry: Entry, { hash, at }: Hashed): void {
    const isUnwritten = entry.modified <= at && entry.modified % 1000 !== 0;
    if (isUnwritten) this.hashes.set(this.disk.name + path, entry, { hash, at: Number.POSITIVE_INFINITY });
  }

  /** The signatures under which these files were hashed, for a record to pass on. */
  signaturesOf(cwd: string, contents: Contents): Record<string, string> {
    const signed = Object.entries(contents).map(([path, content]) => [
      path,
      this.hashes.signatureFor(this.disk.name + under(cwd, path), hashIn(content) ?? ""),
    ]);
    return Object.fromEntries(signed.filter(([, signature]) => signature));
  }

  /** Takes in the hashes that a record passes on. */
  learn(cwd: string, { outputs, signatures = {} }: ResultRecord): void {
    for (const [path, signature] of Object.entries(signatures)) {
      const hash = hashIn(outputs[path] ?? "");
      if (hash) this.hashes.learn(this.disk.name + under(cwd, path), signature, hash);
    }
  }
}
