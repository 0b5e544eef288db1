// Searches a host for suite runs and builds, and explains the near misses.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Runtime from "effect/Runtime";
import * as Schema from "effect/Schema";
import {
  type Host,
  type HostError,
  memo,
  type Output,
  type Stop,
  sh,
  stampIsBuilt,
  stampName,
  type TaskContext,
} from "../../../graph/index.ts";
import { Settings } from "../../../resources/settings.ts";
import { Text } from "../pins/parameters.ts";
import { Criteria, provenanceReasons } from "./matching.ts";
import { PROVENANCE, type Provenance, parseProvenance } from "./suite-files.ts";
import walkScript from "./walk.sh";

/** `only` is the directory of the run that the user has chosen, which is still checked. */
export const Search = Schema.Struct({ ...Criteria.fields, only: Text });
export type Search = typeof Search.Type;

/** A directory that may hold what is sought, and the tests that it has failed so far. */
export interface Candidate {
  readonly dir: string;
  readonly reasons: readonly string[];
}

/** How many candidates that are already known not to match are examined in full, and shown. */
const NEAR_MISSES = 25;

/** Whether a directory is part of a control that version 0.1.0 made within a pull request's directory. */
export const isFormerControl = (dir: string): boolean => /\/pr\d+-[^/]+\/[^/]+\/control\/[^/]+$/.test(dir);

const walks = new WeakMap<Host, Map<string, Fiber.Fiber<Output, HostError>>>();

/** Joins the same walk if it is under way, since a history looks for hundreds of commits at once. */
const walk = (host: Host, script: string): Effect.Effect<Output, HostError> =>
  Effect.flatMap(Effect.runtime(), (runtime) => {
    const running = walks.get(host) ?? new Map<string, Fiber.Fiber<Output, HostError>>();
    walks.set(host, running);
    const start = () => {
      const walking = Effect.zipRight(Effect.yieldNow(), host.exec(script));
      const forget = Effect.sync(() => running.delete(script));
      return Runtime.runFork(runtime)(Effect.ensuring(walking, forget));
    };
    return Fiber.join(memo(running, script, start));
  });

/** The directories under `only`, or else a host's search roots, that hold `marker`, each with the head of its file `label`. */
export const directoriesWith = (
  host: Host,
  marker: string,
  label: string,
  only?: string,
): Effect.Effect<{ dir: string; text: string }[], Stop, Settings> =>
  Effect.gen(function* () {
    const roots = only
      ? [only]
      : [`${host.root}/baselines`, ...(yield* (yield* Settings).on(host)).baselineSearchRoots];
    const controls = only ? "" : sh`${host.root}/pr*/*/control`;
    const { stdout } = yield* walk(
      host,
      `${sh`marker=${marker} label=${label}; set -- ${roots}`} ${controls}\n${walkScript}`,
    );
    const found = new Map<string, { dir: string; text: string }>();
    for (const [dir, real = "", text = ""] of Arr.chunksOf(stdout.split("\0").slice(0, -1), 3)) {
      if (!found.has(real)) found.set(real, { dir, text });
    }
    return [...found.values()];
  });

/** Every suite run under `only`, or else a host's search roots, judged by its provenance. */
export const suiteRuns = (
  host: Host,
  wanted: Criteria,
  only?: string,
): Effect.Effect<(Candidate & { provenance: Provenance | null })[], Stop, Settings> =>
  Effect.map(
    directoriesWith(host, `${wanted.suite}.pickle`, PROVENANCE, only),
    Arr.map(({ dir, text }) => {
      const provenance = text === "" ? null : parseProvenance(text);
      const reasons = provenance ? provenanceReasons(provenance, wanted) : ["it has no readable provenance"];
      return { dir, provenance, reasons };
    }),
  );

const nearestFirst = <C extends Candidate>(candidates: readonly C[]): C[] =>
  candidates.toSorted((a, b) => a.reasons.length - b.reasons.length);

/**
 * Gives the candidates that pass `examine` too, in their order, and the nearest misses, of which it tells the user.
 * `examine` returns further reasons. A directory where our own work has not succeeded is no candidate at all.
 */
export const matchesAmong = <C extends Candidate, Seen extends Pick<Candidate, "reasons">>(
  { host, note, spoiled }: TaskContext,
  candidates: readonly C[],
  examine: (candidate: C) => Effect.Effect<Seen, HostError>,
): Effect.Effect<Record<"matches" | "misses", (C & Seen)[]>, HostError> =>
  Effect.gen(function* () {
    // Nights and histories leave many shared runs, and nobody expects that of another commit to be used.
    const isNotable = ({ dir, reasons }: Candidate) =>
      !(dir.startsWith(`${host.root}/baselines/`) && reasons.some((reason) => /^its \w+ commit is /.test(reason)));
    // A lone candidate may be the one that the user chose, whose faults must be told.
    const notable = candidates.length > 1 ? candidates.filter(isNotable) : candidates;
    const hopeful = candidates.filter(({ reasons }) => reasons.length === 0).length;
    const [nearest, beyond] = Arr.splitAt(nearestFirst(notable), hopeful + NEAR_MISSES);
    const look = (candidate: C) =>
      Effect.all([host.read(`${candidate.dir}/${stampName}`), examine(candidate)], { concurrency: "unbounded" }).pipe(
        Effect.map(([stamp, seen]) => {
          // No target judges a former control any more, so its stamp stays as 0.1.0 left it.
          if (stamp !== null && !stampIsBuilt(stamp) && !isFormerControl(candidate.dir)) return [];
          const reasons = [...candidate.reasons, ...seen.reasons];
          if (spoiled.includes(candidate.dir)) reasons.push("it has lost files");
          return [{ ...candidate, ...seen, reasons }];
        }),
        // Search roots hold other people's files, which may be closed to us.
        Effect.catchTag("Failed", ({ reason }) => {
          note(`Not using ${candidate.dir}: ${reason}`);
          return Effect.succeed([]);
        }),
      );
    const examined = (yield* Effect.forEach(nearest, look, { concurrency: "unbounded" })).flat();
    const misses = nearestFirst(examined).filter(({ reasons }) => reasons.length > 0);
    const shown = misses.filter(isNotable);
    for (const { dir, reasons } of shown.slice(0, NEAR_MISSES)) note(`Not using ${dir}: ${reasons.join("; ")}.`);
    const unshown = beyond.length + Math.max(0, shown.length - NEAR_MISSES);
    if (unshown > 0) note(`Not using ${unshown} more, which match no better.`);
    return { matches: examined.filter(({ reasons }) => reasons.length === 0), misses };
  });
