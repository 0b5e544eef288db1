import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type { Host, HostError } from "../../graph/host.ts";
import { sh } from "../../graph/shell.ts";
import type { Candidate } from "../../graph/tidy/item.ts";
import { fieldsFrom, together } from "../../graph/tidy/measure.ts";
import { parseSourceRecord, SOURCE_RECORD } from "../polaris/build-files.ts";
import { JOB_ID, PROVENANCE, parseProvenance } from "../polaris/suite-files.ts";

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
  [JOB_ID]: (text) => ({ jobs: [text.trim()] }),
  "setup.json": (text) => {
    const setup = Option.getOrNull(Schema.decodeOption(Setup)(text));
    return {
      paths: [setup?.baseline_work_dir, setup?.baseline_build_log],
      jobs: setup?.jobs?.map((job) => job.job_id),
    };
  },
};

/** What the runs and builds in a directory use, and whether a job may still be at work there, whoever submitted it. */
export const contentsOf = (
  host: Host,
  dir: string,
  deployedAt: (commit: string) => readonly string[],
): Effect.Effect<Pick<Candidate, "uses" | "keep">, HostError> =>
  Effect.gen(function* () {
    const files = yield* fieldsFrom(
      host,
      sh`for name in ${Object.keys(readers)}; do
        for file in ${dir}/{,*/,*/*/,*/*/*/}"$name"; do [ ! -f "$file" ] || printf '%s\\0' "$file"; done
      done`,
    );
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
    const jobs = all("jobs").filter((id) => /^\d[\w.-]*$/.test(id));
    return {
      uses: [...all("paths").filter((path) => path.startsWith("/")), ...all("commits").flatMap(deployedAt)],
      keep: (yield* Effect.forEach(jobs, doubtAbout, together)).find(Boolean),
    };
  }).pipe(Effect.catchTag("Failed", ({ reason }) => Effect.succeed({ keep: `it could not be read: ${reason}` })));
