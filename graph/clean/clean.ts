// Judges all that lies on a host and, if asked, deletes what nothing keeps.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { attempting, type HostError, type Mistake } from "../model/errors.ts";
import { covers, isWithin } from "../model/patterns.ts";
import type { AttemptStore } from "../runners/hosted/attempt-store.ts";
import { writeJournalsOut } from "../runners/local/appending.ts";
import { Files } from "../services/files.ts";
import { quietly } from "../services/fs.ts";
import { hashCacheIn } from "../services/hash-cache.ts";
import { together } from "../services/host.ts";
import { smallFilesIn } from "../services/small-files.ts";
import { editedIn, setAsideFiles } from "./by-hand.ts";
import { inventoryOf } from "./inventory.ts";
import { type Candidate, type Claim, type Item, settle } from "./item.ts";
import { aliveIn, leftovers } from "./leftovers.ts";
import { measure, resolved } from "./measure.ts";
import { indexBy, lineage } from "./paths.ts";
import { sentFiles } from "./sent.ts";
import { trimStore } from "./store.ts";
import { halfDeleted, Sweep } from "./sweep.ts";
import { claimsOf, type Present, stampedDirs } from "./use.ts";

/** What a family of tasks knows of a host's directories. Those that it names stand for the stamped ones in them. */
export interface Layout {
  readonly root: string;
  readonly candidates: readonly Candidate[];
  readonly claims?: readonly Claim[];
}

export interface Cleaning extends Present {
  readonly delete: boolean;
  /** If there are any, only these are deleted. Each is absolute, or relative to the root or to the current directory. */
  readonly named: readonly string[];
  /** Bytes. */
  readonly storeSize: number;
  /** From outside the pipeline. */
  readonly claims: readonly Claim[];
  /** Why those may be incomplete. Then only the store is trimmed. */
  readonly doubt: string | undefined;
}

export interface CleanedHost {
  readonly root: string;
  readonly directories: readonly Item[];
  /** Records, logs, stored outputs and the like. */
  readonly files: readonly Item[];
}

/** A named directory stands for the targets' `dir`s in it, and uses what they use. Nothing in a foreign one is listed. */
function merged(named: readonly Candidate[], stamped: readonly Candidate[]): Candidate[] {
  const namedAt = indexBy(named, ({ path }) => [path]);
  const dirsIn = indexBy(stamped, ({ kind, path }) => (kind === "dir" ? lineage(path) : []));
  const isCovered = ({ kind, path }: Candidate) =>
    namedAt(lineage(path)).some(({ foreign }) => foreign || kind === "dir");
  const usesOf = (outer: Candidate) => [outer, ...dirsIn([outer.path])].flatMap(({ uses }) => uses ?? []);
  return [...named.map((outer) => ({ ...outer, uses: usesOf(outer) })), ...stamped.filter((each) => !isCovered(each))];
}

const keeping = (items: readonly Item[], why: string | undefined): Item[] =>
  items.map((item) => ({ ...item, keep: item.keep ?? why }));

/** What the user has named: a listed item, or a file within one that was set aside. */
function chosenAmong(candidates: readonly Candidate[], root: string, named: readonly string[]): Candidate[] {
  const paths = [...new Set(named.flatMap((path) => [posix.resolve(root, path), posix.resolve(path)]))];
  return paths.flatMap((path) => {
    const isAmongSetAside = ({ kind, path: own }: Candidate) =>
      kind === "replaced" && (isWithin(path, own) || (isWithin(own, path) && /\/replaced\/./.test(path)));
    const found = candidates.find((each) => each.path === path) ?? candidates.find(isAmongSetAside);
    return found
      ? [
          {
            ...found,
            path,
            why: "you named it",
            keep: found.kind === "dir" ? undefined : found.keep,
            byName: undefined,
          },
        ]
      : [];
  });
}

const onlyByName = (why: string): string => `${why}. Only \`clean --delete PATH\` deletes it`;

export const cleanHost = <R>(
  attempts: AttemptStore,
  cleaning: Cleaning,
  layout: Effect.Effect<Layout, HostError | Mistake, R>,
): Effect.Effect<CleanedHost, HostError | Mistake, R> =>
  Effect.gen(function* () {
    const { host, state } = attempts;
    const { pipeline } = cleaning;
    // Recent use does not keep what the user names.
    const days = cleaning.named.length > 0 ? 0 : cleaning.days;
    const journals = state === pipeline.state ? Object.values(smallFilesIn(state)) : [];
    const hasJournal = () => journals.some((files) => files.hasJournal);
    if (hasJournal()) quietly(() => writeJournalsOut(state));
    const sweep = cleaning.delete ? yield* Sweep.open(attempts) : undefined;
    const files = new Files(host.disk, hashCacheIn(pipeline.state), () => false);
    const [inventory, { root, candidates: known, claims: own = [] }, holders, remains, setAside] = yield* Effect.all(
      [
        inventoryOf(attempts),
        layout,
        aliveIn(attempts, "holders"),
        halfDeleted(attempts),
        setAsideFiles(attempts, files),
      ],
      together,
    );
    const busy = holders.length > 0 || hasJournal() ? "another command is at work here" : undefined;
    const hold = busy ?? cleaning.doubt;
    const candidates = [...merged(known, stampedDirs(inventory, cleaning)), ...setAside];
    const claims = [...claimsOf(inventory, { ...cleaning, days }), ...cleaning.claims, ...own];
    const used = new Set([...claims.map(({ path }) => path), ...candidates.flatMap(({ uses }) => uses ?? [])]);
    const reals = yield* resolved(host, [...used]);
    const spellings = (path: string) => [path, reals.get(path) ?? path];

    const measured = [...(yield* measure(host, root, days, candidates)), ...(yield* measure(host, root, 0, remains))];
    if (cleaning.named.length > 0) {
      const chosen = yield* measure(host, root, 0, chosenAmong(candidates, root, cleaning.named));
      const isChosen = ({ path }: Item) =>
        chosen.some((each) => isWithin(path, each.path) || (each.kind === "replaced" && isWithin(each.path, path)));
      // What stays may use what was named.
      const staying = keeping(
        measured.filter((item) => !isChosen(item)),
        "it was not named",
      );
      const judged = keeping(settle([...chosen, ...staying], claims, spellings).slice(0, chosen.length), hold);
      return { root, directories: sweep ? yield* sweep.directories(judged, spellings) : judged, files: [] };
    }
    const unused = settle(
      measured.map((item) => ({ ...item, keep: item.byName ? onlyByName(item.byName) : item.keep })),
      claims,
      spellings,
    );
    const doomed = new Set(unused.filter(({ keep }) => !keep).map(({ path }) => path));
    const edits = yield* Effect.forEach(
      inventory.attempts.filter(({ home, isOurs }) => isOurs && home && lineage(home).some((dir) => doomed.has(dir))),
      (attempt) =>
        Effect.map(editedIn(files, inventory, pipeline, attempt), (file): Claim[] =>
          file
            ? [{ path: attempt.home as string, why: onlyByName(`${file} changed after ${attempt.target} had ended`) }]
            : [],
        ),
      { concurrency: 8 },
    );
    const judged = keeping(settle(unused, edits.flat(), spellings), hold);
    const directories = sweep ? yield* sweep.directories(judged, spellings) : judged;

    const store =
      state === pipeline.state
        ? yield* attempting(() => trimStore(inventory.records, cleaning, cleaning.storeSize))
        : undefined;
    const losses = {
      dirs: new Set(directories.filter(({ keep }) => !keep).map(({ path }) => path)),
      keys: store?.lost ?? new Set<string>(),
    };
    const sent = yield* measure(host, host.root, days, yield* sentFiles(attempts, files, pipeline));
    const isRead = ({ path }: Item) =>
      inventory.attempts.some(({ isOpen, reads }) => isOpen && reads.some((read) => covers(read, path)));
    const small = [
      ...(yield* measure(host, state, days, yield* leftovers(attempts, inventory, cleaning, losses))),
      ...sent.map((item) => (isRead(item) ? { ...item, keep: "work under way reads it" } : item)),
    ];
    const unclaimed = settle(
      small.filter(({ keep }) => !keep),
      cleaning.claims,
      spellings,
    );
    const rest = [
      ...small.filter(({ keep }) => keep),
      ...keeping(unclaimed, hold),
      ...keeping(store?.items ?? [], busy),
    ];
    return { root, directories, files: sweep ? yield* sweep.files(rest) : rest };
  }).pipe(Effect.scoped);
