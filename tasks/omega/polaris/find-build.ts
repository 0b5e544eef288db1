// The `polaris.find-build` task kind, which finds a baseline's build to adopt.
import * as Effect from "effect/Effect";
import { Found, type Host, type Match, type TaskKind, together } from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { BUILD_LOG, CMAKE_CACHE, parseCMakeCache, parseSourceRecord, SOURCE_RECORD } from "../../builds/build-files.ts";
import { makeTrouble, tailOf } from "../../builds/logs.ts";
import { buildProducts } from "./build.ts";
import { chosenRun } from "./find-suite.ts";
import { type Criteria, hasCMakeFlags, recordReasons, rowReasons } from "./matching.ts";
import { directoriesWith, matchesAmong, Search, suiteRuns } from "./search.ts";

/** `preferred` comes first, then the builds of matching suite runs, then those under the search roots, then those of other runs. */
const builds = (host: Host, wanted: Criteria, preferred: string | null) =>
  Effect.gen(function* () {
    const [runs, walked] = yield* Effect.all(
      [suiteRuns(host, wanted), directoriesWith(host, SOURCE_RECORD, SOURCE_RECORD)],
      together,
    );
    const records = new Map(walked.map(({ dir, text }) => [dir, text]));
    const buildsOf = (some: typeof runs) =>
      some.map(({ provenance }) => provenance?.buildDir ?? "").filter((dir) => dir.startsWith("/"));
    const matching = runs.filter(({ reasons }) => reasons.length === 0);
    const flagged = new Set(buildsOf(runs.filter(({ provenance }) => hasCMakeFlags(provenance?.command ?? null))));
    // A run may name a build in a directory that is closed to us.
    const read = (path: string) => Effect.catchTag(host.read(path), "Failed", () => Effect.succeed(null));
    const judge = (dir: string) =>
      Effect.gen(function* () {
        const record = records.get(dir) ?? (yield* read(`${dir}/${SOURCE_RECORD}`));
        if (record === null) return [];
        const reasons = recordReasons(parseSourceRecord(record), wanted);
        if (flagged.has(dir)) reasons.push("it was built with --cmake_flags");
        // `CMakeCache.txt` is large, so it is read only for a build of the right commit.
        if (reasons.length > 0) return [{ dir, reasons }];
        return [{ dir, reasons: rowReasons(parseCMakeCache((yield* read(`${dir}/${CMAKE_CACHE}`)) ?? ""), wanted) }];
      });
    const dirs = new Set([
      ...(preferred?.startsWith("/") ? [preferred] : []),
      ...buildsOf(matching),
      ...records.keys(),
      ...buildsOf(runs),
    ]);
    return (yield* Effect.forEach(dirs, judge, together)).flat();
  });

const examine = (host: Host, dir: string) =>
  Effect.gen(function* () {
    const absent = (file: string) => Effect.map(host.stat(`${dir}/${file}`), (stat) => stat === null);
    const [missing, tail] = yield* Effect.all(
      [Effect.filter([...buildProducts, BUILD_LOG], absent, together), tailOf(host, `${dir}/${BUILD_LOG}`, 16384)],
      together,
    );
    const trouble = makeTrouble(tail);
    return { reasons: [...missing.map((file) => `it has no ${file}`), ...(trouble === null ? [] : [trouble])] };
  });

export const findBuild: TaskKind<Search, Match | null, Settings> = {
  name: "polaris.find-build",
  description: "Finds a complete build of a baseline's commit, with its log.",
  version: 1,
  args: Search,
  value: Found,
  unkeyed: ["debug"],
  run: (wanted, context) =>
    Effect.gen(function* () {
      const { host } = context;
      const preferred = wanted.only ? (yield* chosenRun(wanted, wanted.only, context)).build : null;
      const candidates = yield* builds(host, wanted, preferred);
      const [first] = (yield* matchesAmong(context, candidates, ({ dir }) => examine(host, dir))).matches;
      return { value: first ? { dir: first.dir, job: null } : null };
    }),
};
