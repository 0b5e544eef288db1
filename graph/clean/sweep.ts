// Deletes, so that an interruption or another command loses nothing.

import { randomBytes } from "node:crypto";
import { posix } from "node:path";
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { HostError } from "../model/errors.ts";
import { parseStored } from "../model/json.ts";
import { sh } from "../model/shell.ts";
import { asideName } from "../model/stamp.ts";
import type { AttemptStore } from "../runners/hosted/attempt-store.ts";
import { shell } from "../runners/hosted/runtime.ts";
import { together } from "../services/host.ts";
import { type Candidate, type Item, outermost, type Spellings, settle, unusedAmong } from "./item.ts";
import { indexBy, lineage } from "./paths.ts";

/** Says where a directory was moved to be deleted, in case that is interrupted. */
interface Note {
  readonly format: 1;
  readonly bin: string;
}

const disturbed = 75;
const tag = (): string => randomBytes(8).toString("hex");

/** What an interrupted deletion left. */
export const halfDeleted = ({ host, state }: AttemptStore): Effect.Effect<Candidate[], HostError> =>
  Effect.gen(function* () {
    const names = (yield* host.list(`${state}/sweeps`, 1)).filter((name) => name.endsWith(".json"));
    const read = (name: string) =>
      Effect.map(host.read(`${state}/sweeps/${name}`), (text): Candidate[] => {
        const bin = parseStored<Note>(text, 1)?.bin;
        if (!bin?.endsWith(`/${asideName}/deleting-${name.slice(0, -".json".length)}`)) return [];
        const removal = sh`rm -rf -- ${bin} && rm -f ${state}/sweeps/${name}`;
        return [{ path: bin, kind: "set-aside", why: "an earlier clean began to delete it", removal }];
      });
    return (yield* Effect.forEach(names, read, together)).flat();
  });

/** Deletes on a host, unless work has begun or ended there since the sweep was opened: that may have changed what is used. */
export class Sweep {
  private constructor(
    private readonly store: AttemptStore,
    private readonly start: string,
  ) {}

  /** Call before looking at what there is. */
  static open(store: AttemptStore): Effect.Effect<Sweep, HostError, Scope.Scope> {
    const { host, state } = store;
    const start = `${state}/sweeps/${tag()}.start`;
    // A disk that is too full for this file still takes it empty.
    const opening = Effect.as(shell(host, sh`mkdir -p ${state}/sweeps && : >${start}`), new Sweep(store, start));
    return Effect.acquireRelease(opening, () => Effect.ignore(host.exec(sh`rm -f ${start}`)));
  }

  #run(items: readonly Item[], removal: string): Effect.Effect<Item[], HostError> {
    const { host, state } = this.store;
    const script = sh`[ -e ${this.start} ] && [ -z "$(
      find ${state}/holders -maxdepth 0 -newer ${this.start} 2>/dev/null
      find ${state}/open -maxdepth 1 -newer ${this.start} 2>/dev/null
      find ${items.map(({ path }) => path)} -maxdepth 2 -newer ${this.start} 2>/dev/null
    )" ] || exit ${String(disturbed)}`;
    return Effect.map(host.exec(`${script}\n${removal}`), ({ status, stderr }) =>
      items.map((item) => {
        if (status === 0) return { ...item, deleted: true };
        if (status === disturbed) return { ...item, keep: "other work went on here meanwhile; run clean again" };
        return { ...item, failed: true, keep: `it could not be deleted: ${stderr.trim().split("\n").at(-1)}` };
      }),
    );
  }

  /** A directory leaves its place in one step, so that no command ever sees a part of it. */
  #discard(item: Item): Effect.Effect<Item[], HostError> {
    const id = tag();
    const parent = posix.dirname(item.path);
    const aside = posix.basename(parent) === asideName ? parent : posix.join(parent, asideName);
    const bin = `${aside}/deleting-${id}`;
    const note = `${this.store.state}/sweeps/${id}.json`;
    const discard = sh`discard() {
      [ ! -L ${aside} ] || { echo ${aside} is a symbolic link >&2; return 1; }
      echo ${JSON.stringify({ format: 1, bin } satisfies Note)} >${note}
      [ ! -e "$1" ] || { mkdir -p ${aside} && mv -- "$1" ${bin}; } || return
      rm -rf -- ${bin} && rm -f ${note} && { rmdir ${aside} 2>/dev/null || true; }
    }`;
    return this.#run([item], `${discard}\n${item.removal ?? sh`discard ${item.path}`}`);
  }

  /** Deletes the directories that nothing keeps, each before those it uses. If one has to stay, so do they. */
  directories(items: readonly Item[], spellings: Spellings): Effect.Effect<Item[], HostError> {
    return Effect.gen(this, function* () {
      const gone: Item[] = [];
      let left = items;
      for (;;) {
        const round = unusedAmong(outermost(left.filter(({ keep }) => !keep)), spellings);
        if (round.length === 0) return [...gone, ...left];
        const ended = (yield* Effect.forEach(round, (item) => this.#discard(item))).flat();
        const endedAt = indexBy(ended, ({ path }) => [path]);
        const standing: Item[] = [];
        for (const item of left) {
          const [{ deleted, keep, failed } = item] = endedAt(lineage(item.path));
          (deleted ? gone : standing).push({ ...item, deleted, keep, failed });
        }
        left = ended.every(({ deleted }) => deleted) ? standing : settle(standing, [], spellings);
      }
    });
  }

  /** Deletes the small things that nothing keeps, many at a time. */
  files(items: readonly Item[]): Effect.Effect<Item[], HostError> {
    const [doomed, kept] = Arr.partition(items, ({ keep }) => Boolean(keep));
    const remove = (some: readonly Item[]) => this.#run(some, sh`rm -rf -- ${some.map(({ path }) => path)}`);
    return Effect.map(Effect.forEach(Arr.chunksOf(doomed, 200), remove), (ended) => [...kept, ...ended.flat()]);
  }
}
