import * as Effect from "effect/Effect";
import { type HostError, together } from "../host.ts";
import type { Ledger } from "../hosted/ledger.ts";
import { call } from "../hosted/runtime.ts";
import { type ResultRecord, recordPath } from "../record.ts";
import { sh } from "../shell.ts";
import { type Books, type Entry, pathsOf } from "./books.ts";
import type { Candidate } from "./item.ts";
import { namesIn } from "./measure.ts";
import { lineage } from "./paths.ts";
import { type Present, presentKeys } from "./use.ts";

/** The names of the directories here whose owners are at work. */
export const aliveIn = ({ host, state }: Ledger, dir: string): Effect.Effect<string[], HostError> =>
  Effect.map(
    call(host, sh`for each in ${state}/${dir}/*; do ! is_alive "$each" || echo "\${each##*/}"; done`),
    (text) => text.match(/.+/g) ?? [],
  );

/** The results that are given up: directories on a host, and the keys of plain targets. */
export interface Losses {
  readonly dirs: ReadonlySet<string>;
  readonly keys: ReadonlySet<string>;
}

/** A record stays for as long as its result does. One with only a value, such as a pinned commit, stays for good. */
function paperwork(ledger: Ledger, { attempts, records }: Books, present: Present, losses: Losses) {
  const isGone = (path: string) => lineage(path).some((dir) => losses.dirs.has(dir));
  const byId = new Map(attempts.map((attempt) => [attempt.id, attempt]));
  const isLost = (record: ResultRecord) => {
    const maker = byId.get(record.attempt ?? "");
    if (!maker) return losses.keys.has(record.key);
    const isDisplaced = maker.dir !== null && !maker.adopted && maker.home !== maker.dir;
    return !maker.isOpen && (isDisplaced || pathsOf(record, present.pipeline.dir).some(isGone));
  };
  const standing = records.filter((record) => !isLost(record));
  const keys = new Set([...presentKeys(present), ...standing.map(({ key }) => key)]);
  const recorded = new Set(standing.map(({ attempt }) => attempt));
  const numbered = new Set(attempts.map(({ key, number }) => `${key}.${number}`));
  const reasonToKeep = ({ id, key, number, isOpen, home }: Entry) => {
    if (isOpen) return "it is under way, or has yet to be judged";
    if (recorded.has(id) || (home && !isGone(home))) return "its result is kept";
    return keys.has(key) && !numbered.has(`${key}.${number + 1}`) ? "it is a present target's latest" : undefined;
  };
  const candidates: Candidate[] = [
    ...records.map((record) => ({
      path: recordPath(ledger.state, record.key),
      kind: "records",
      why: "its result is gone",
      keep: isLost(record) ? undefined : "its result is kept",
    })),
    ...attempts.map((attempt) => ({
      path: ledger.dirOf(attempt),
      kind: "attempts",
      why: "it left no result that is kept",
      keep: reasonToKeep(attempt),
    })),
  ];
  return { candidates, keys };
}

/** What lies in a ledger's own directory, besides the store. */
export const leftovers = (
  ledger: Ledger,
  books: Books,
  present: Present,
  losses: Losses,
): Effect.Effect<Candidate[], HostError> =>
  Effect.gen(function* () {
    const { host, state } = ledger;
    const { candidates, keys } = paperwork(ledger, books, present, losses);
    const logged = new Set([...keys].map((key) => key.slice(0, 24)));
    const working = yield* aliveIn(ledger, "deputies");
    const each = (kind: string, pattern: RegExp, why: string, keep: (name: string) => string | false) =>
      Effect.map(namesIn(host, `${state}/${kind}`), (names) =>
        names
          .filter((name) => pattern.test(name))
          .map((name): Candidate => ({ path: `${state}/${kind}/${name}`, kind, why, keep: keep(name) || undefined })),
      );
    const isWanted = (name: string) => logged.has(name.slice(0, 24));
    const found = yield* Effect.all(
      [
        each(
          "logs",
          /^[0-9a-f]{24}\./,
          "it left no result that is kept",
          (name) => isWanted(name) && "its target is kept",
        ),
        each("replaced", /./, "outputs that were displaced long ago", () => false),
        each("deputies", /^[0-9a-f]{12}$/, "it has ended", (name) => working.includes(name) && "it is at work"),
        each("bundles", /^[0-9a-f]{16}$/, "no deputy is at work", () => working.length > 0 && "a deputy is at work"),
      ],
      together,
    );
    return [...candidates, ...found.flat()];
  });
