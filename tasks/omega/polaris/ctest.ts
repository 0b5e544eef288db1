// The `polaris.ctest` task kind, which runs a build's CTests.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, stampName, type TaskKind } from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { blamesSite, machineFault, tailOf } from "../../builds/logs.ts";
import { Build, sourceRecordIn } from "./build.ts";
import { CTestCounts, parseCTestLog } from "./ctest-log.ts";
import { crashed, unfinished } from "./invoke.ts";
import { invokePinned, Pinned, submit } from "./pinned.ts";

const Args = Schema.Struct({ ...Pinned.fields, build: Build });

export const CTests = Schema.Struct({
  job: Schema.String,
  /** The commit that the build recorded. */
  omega: Schema.NullOr(Schema.String),
  /** The Polaris commit that set them up. Old records lack it. */
  polaris: Schema.optional(Schema.String),
  /** Null if CTest printed no summary. */
  counts: Schema.NullOr(CTestCounts),
  /** Polaris's own account, for a pull request's comment. */
  summary: Schema.String,
});
export type CTests = typeof CTests.Type;

/** Room for a summary that names some thousands of tests. */
const SUMMARY_BYTES = 256 * 1024;

export const ctest: TaskKind<typeof Args.Type, CTests, Settings> = {
  name: "polaris.ctest",
  description: "Runs a build's CTests as a job.",
  version: 1,
  args: Args,
  value: CTests,
  unkeyed: ["deploy"],
  run: ({ build, ...pinned }, context) =>
    Effect.gen(function* () {
      const { host } = context;
      const files = [`${build.dir}/ctests.log`, `${build.dir}/ctest_output_for_pr.md`] as const;
      // Setup links meshes into the build. Name the step after the build's stamp, so that it runs again after a
      // rebuild.
      const stamp = yield* host.hash(`${build.dir}/${stampName}`);
      const { polaris, ...end } = yield* invokePinned(context, `setup-${stamp?.slice(0, 8)}`, pinned, ({ dir }) => ({
        cwd: context.dir,
        command: ["python", `${dir}/utils/omega/ctest/omega_ctest.py`, "-p", build.dir],
        stale: files,
      }));
      if (end.status !== 0) return yield* crashed(context, "prepare the CTests", end);
      const script = `build_omega/job_build_and_ctest_omega_${polaris.machine}_${polaris.compiler}.sh`;
      const job = yield* submit(context, script, polaris, pinned);
      const ended = Effect.gen(function* () {
        const [log, summary, { hash }] = yield* Effect.all(
          [tailOf(host, files[0], SUMMARY_BYTES), host.read(files[1]), sourceRecordIn(context, build.dir)],
          { concurrency: "unbounded" },
        );
        // The job writes its summary after the tests, and the `Result` line last, so without that line it did not
        // finish.
        if (!summary?.includes("- Log:")) {
          return yield* unfinished(context, job, { got: "before the CTests had finished", cutShort: log !== "" });
        }
        return {
          log,
          value: { job: job.id, omega: hash, polaris: pinned.polaris.commit, counts: parseCTestLog(log), summary },
        };
      });
      const { log, value } = yield* context.patiently(ended);
      const wasStopped =
        job.killed || value.counts?.failures.some(({ how }) => /^Subprocess (killed|terminated)/i.test(how));
      if (wasStopped && value.counts?.failed !== 0) {
        return yield* unfinished(context, job, { got: "with a CTest stopped from outside", cutShort: true });
      }
      const detail = value.counts?.failed === 0 ? undefined : log.split("\n").find(blamesSite);
      return detail ? yield* new Failed({ reason: machineFault(host), detail, log: files[0] }) : { value, files };
    }),
};
