// The `warnings.compare` task kind, which compares two builds' warnings on their host.
import { posix } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import type { Host, HostError, TaskKind } from "../../graph/index.ts";
import { BUILD_LOG, CMAKE_CACHE, parseCMakeCache, parseSourceRecord, SOURCE_RECORD } from "../builds/build-files.ts";
import { type Build, newWarnings, Tally } from "./compare.ts";
import { WarningParser } from "./parser.ts";
import { OMEGA_PROJECT, Roots } from "./roots.ts";
import { WarningsValue } from "./value.ts";

const Directory = Schema.String.pipe(Schema.startsWith("/", { message: () => "must be an absolute path" }));
/** A path, or the value of `polaris.build`. */
const BuildDirectory = Schema.Union(Directory, Schema.Struct({ dir: Directory, commit: Schema.String }));

const Args = Schema.Struct({
  build: BuildDirectory.annotations({ description: "The pull request's build directory" }),
  baseline: Schema.NullOr(BuildDirectory).annotations({
    description: "The baseline's build directory, if there is one",
  }),
  changed: Schema.Array(Schema.String).annotations({ description: "The files that the pull request changes" }),
  renames: Schema.Record({ key: Schema.String, value: Schema.String }).annotations({
    description: "Each renamed file's path in the test commit, by its path in the baseline",
  }),
});

export const compareWarnings: TaskKind<typeof Args.Type, WarningsValue> = {
  name: "warnings.compare",
  description: "Lists the compiler warnings of a build that the baseline's build lacks",
  version: 2,
  args: Args,
  value: WarningsValue,
  run: (args, { host }) =>
    Effect.gen(function* () {
      const [ours, theirs] = yield* Effect.all(
        [
          inspect(host, args.build, "the pull request's build"),
          args.baseline === null ? Effect.succeed(NO_BASELINE) : inspect(host, args.baseline, "the baseline's build"),
        ],
        { concurrency: "unbounded" },
      );
      const logs = { build: ours.log, baseline: theirs.log };
      const files = Object.values(logs).filter((log) => log !== null);
      if (!ours.read || !theirs.read) {
        return {
          value: { new: null, reason: ours.flaw ?? theirs.flaw ?? null, counts: null, warnings: [], logs },
          files,
        };
      }
      const [build, baseline] = yield* Effect.all([ours.read, theirs.read]);
      const warnings = newWarnings(baseline, build, args);
      const inChanged = warnings.filter((warning) => warning.changed).length;
      const counts = { inChanged, build: build.tally.total, baseline: baseline.tally.total };
      return { value: { new: warnings.length, reason: null, counts, warnings, logs }, files };
    }),
};

/** A build directory has either a complete log to read or a flaw. */
interface Inspected {
  readonly log: string | null;
  readonly read?: Effect.Effect<Build, HostError>;
  readonly flaw?: string;
}

const NO_BASELINE: Inspected = { log: null, flaw: "there is no baseline build" };

function inspect(host: Host, build: typeof BuildDirectory.Type, whose: string): Effect.Effect<Inspected, HostError> {
  return Effect.gen(function* () {
    const dir = typeof build === "string" ? build : build.dir;
    const log = posix.join(dir, BUILD_LOG);
    const [stat, recordText, cacheText] = yield* Effect.all(
      [host.stat(log), host.read(posix.join(dir, SOURCE_RECORD)), host.read(posix.join(dir, CMAKE_CACHE))],
      { concurrency: "unbounded" },
    );
    const { source, cleanBuild } = parseSourceRecord(recordText ?? "");
    const cache = parseCMakeCache(cacheText ?? "");
    if (stat?.type !== "file") return { log: null, flaw: `${whose} has no log` };
    if (source === null) return { log, flaw: `${whose} has no record of its source` };
    if (!cleanBuild) return { log, flaw: `${whose} did not start in an empty directory, so its log may lack warnings` };
    if (stat.size === 0) return { log, flaw: `${whose} has an empty log` };

    const read = Effect.gen(function* () {
      const [parser, tally] = [new WarningParser(), new Tally()];
      yield* Stream.runForEach(host.stream(log), (chunk) => Effect.sync(() => tally.add(parser.push(chunk))));
      tally.add(parser.end());
      const project = cache.sourceDir ?? source + OMEGA_PROJECT;
      return {
        tally,
        roots: new Roots({
          trees: [source],
          builds: [dir, cache.buildDir, parser.directories.buildDir],
          project,
          workDir: dir,
        }),
      };
    });
    return { log, read };
  });
}
