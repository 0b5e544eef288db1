// Finds what a run's directory uses and whether its jobs are still running, for `clean`.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import {
  type Candidate,
  fieldsFrom,
  type Host,
  type HostError,
  indexBy,
  lineage,
  sh,
  together,
} from "../../../graph/index.ts";
import { parseSourceRecord, SOURCE_RECORD } from "../../builds/build-files.ts";
import { CONTROL_RUN } from "../control/finding.ts";
import { isJobId, JOB_ID, PROVENANCE, parseProvenance } from "../polaris/suite-files.ts";

const Text = Schema.optional(Schema.NullOr(Schema.String));

/** What Polaris's own utility notes about a row. */
const Setup = Schema.parseJson(
  Schema.Struct({
    baseline_work_dir: Text,
    baseline_build_log: Text,
    jobs: Schema.optional(Schema.Array(Schema.Struct({ job_id: Text }))),
  }),
);

type Named = readonly (string | null | undefined)[];

/** By file name: the paths, Polaris commits and jobs that such a file names. */
const readers: Record<string, (text: string) => { paths?: Named; commits?: Named; jobs?: Named }> = {
  [PROVENANCE]: (text) => {
    const { baselineDir, buildDir, polaris } = parseProvenance(text);
    return { paths: [baselineDir, buildDir], commits: [polaris.hash] };
  },
  [SOURCE_RECORD]: (text) => ({ paths: [parseSourceRecord(text).source] }),
  [CONTROL_RUN]: (text) => ({ paths: [text.trim()] }),
  [JOB_ID]: (text) => ({ jobs: [text.trim()] }),
  "setup.json": (text) => {
    const setup = Option.getOrNull(Schema.decodeOption(Setup)(text));
    return {
      paths: [setup?.baseline_work_dir, setup?.baseline_build_log],
      jobs: setup?.jobs?.map((job) => job.job_id),
    };
  },
};

type Deployed = (commit: string) => readonly string[];

const readableIn = (host: Host, dirs: readonly string[]): Effect.Effect<string[], HostError> =>
  fieldsFrom(
    host,
    sh`for dir in ${dirs}; do
      for each in "$dir"/ "$dir"/{*,*/*,*/*/*}/; do
        for name in ${Object.keys(readers)}; do [ ! -f "$each$name" ] || printf '%s\\0' "$each$name"; done
      done
    done`,
  );

/** Reads these files for the paths that their runs and builds use, and for jobs that may be running, ours or not. */
const contentsOf = (
  host: Host,
  files: readonly string[],
  deployedAt: Deployed,
): Effect.Effect<Pick<Candidate, "uses" | "keep">, HostError> =>
  Effect.gen(function* () {
    const read = (file: string) =>
      Effect.map(host.read(file), (text) => readers[file.slice(file.lastIndexOf("/") + 1)]?.(text ?? "") ?? {});
    const found = yield* Effect.forEach(files, read, together);
    const all = (field: "paths" | "commits" | "jobs") => [
      ...new Set(found.flatMap((each) => each[field] ?? []).flatMap((text) => text || [])),
    ];
    const doubtAbout = (id: string) =>
      Effect.map(host.scheduler.state(id), ({ phase }) =>
        phase === "ended" ? undefined : `job ${id} ${phase === "unknown" ? "may be at work" : `is ${phase}`}`,
      );
    const jobs = all("jobs").filter(isJobId);
    return {
      uses: [...all("paths").filter((path) => path.startsWith("/")), ...all("commits").flatMap(deployedAt)],
      keep: (yield* Effect.forEach(jobs, doubtAbout, together)).find(Boolean),
    };
  }).pipe(Effect.catchTag("Failed", ({ reason }) => Effect.succeed({ keep: `it could not be read: ${reason}` })));

/** Adds to each directory what it uses, and keeps one in which a job may be at work. */
export const withContents = (
  host: Host,
  dirs: readonly Candidate[],
  deployedAt: Deployed,
): Effect.Effect<Candidate[], HostError> =>
  Effect.gen(function* () {
    const batches = Arr.chunksOf(
      dirs.map(({ path }) => path),
      100,
    );
    const files = yield* Effect.forEach(batches, (batch) => readableIn(host, batch), together);
    const filesIn = indexBy(files.flat(), lineage);
    const opened = (dir: Candidate) =>
      Effect.map(contentsOf(host, filesIn([dir.path]), deployedAt), ({ uses, keep }) => ({
        ...dir,
        uses,
        keep: dir.keep ?? keep,
      }));
    return yield* Effect.forEach(dirs, opened, together);
  });
