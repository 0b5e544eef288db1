// The `cime.run` task kind, which runs one coupled test case as a job.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  attempting,
  commandLine,
  Failed,
  type Host,
  type QueueOptions,
  type Scheduler,
  type Stop,
  type Submitter,
  type TaskKind,
} from "../../../graph/index.ts";
import { blamesSite, lastLines, machineFault, tailOf } from "../../builds/logs.ts";
import { overallStatus, parseTestStatus, statusOf, TEST_STATUS, type TestStatus } from "../../cime/test-status.ts";
import { Commit } from "../pins/manifest.ts";
import { howItEnded, jobUnfinished } from "../polaris/invoke.ts";
import { Cases } from "./build.ts";
import { Case } from "./finding.ts";
import { withCime } from "./shell.ts";

const Args = Schema.Struct({ build: Cases, test: Schema.String });

/** `job` is null for a case that did not build. */
export const CaseRun = Schema.Struct({ ...Case.fields, omega: Commit, job: Schema.NullOr(Schema.String) });

/** Stricter than CIME's overall status: every phase must have passed, and one of them must be the run. */
export const failedPhase = (test: TestStatus): string | null =>
  test.phases.find(({ status }) => status !== "PASS")?.name ?? (statusOf(test, "RUN") ? null : "RUN");

/** What the scheduler's own submit command gains from these options. */
function flagsFor(scheduler: Scheduler, { account, queue, qos, walltime }: QueueOptions): string[] {
  const job = { script: "", token: "", behind: [], variables: [] };
  const always = scheduler.submitCommand(job);
  return scheduler.submitCommand({ ...job, account, queue, qos, walltime }).filter((word) => !always.includes(word));
}

/** CIME chooses a queue and a wall time itself. Its `--batch-args` come after those, and so override them. */
const caseSubmit = (scheduler: Scheduler, loadScript: string, dir: string): Submitter => ({
  command: (behind, options) => {
    const flags = flagsFor(scheduler, options);
    return withCime(loadScript, dir, [
      "./case.submit",
      ...(behind.length > 0 ? ["--prereq", behind.join(":"), "--prereq-allow-failure"] : []),
      ...(flags.length > 0 ? [`--batch-args=${commandLine(flags)}`] : []),
    ]);
  },
  idAfter: "Submitted job case.test with id ",
  announcement: "submit_jobs case.test",
});

/** Fails if the model's log, which CIME names in its last error, shows a fault of the machine. */
const checkMachine = (host: Host, statusLog: string): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const error = (yield* tailOf(host, statusLog, 16_384)).split("ERROR: ").at(-1) ?? "";
    const log = /^See log file for details: (\/.*)/m.exec(error)?.[1];
    const detail = log && (yield* lastLines(host, log));
    if (detail && blamesSite(detail)) return yield* new Failed({ reason: machineFault(host), detail, log });
  });

export const run: TaskKind<typeof Args.Type, typeof CaseRun.Type> = {
  name: "cime.run",
  description: "Runs one CIME test case as a job, if it built.",
  version: 1,
  args: Args,
  value: CaseRun,
  run: ({ build: { omega, loadScript, cases }, test }, context) =>
    Effect.gen(function* () {
      const built = cases.find((each) => each.test === test);
      if (!built) return yield* new Failed({ reason: `The build has no case for ${test}.` });
      const file = `${built.dir}/${TEST_STATUS}`;
      const log = `${file}.log`;
      const parse = (text: string) => attempting(() => parseTestStatus(text, file));
      const verdict = (status: string, parsed: TestStatus, job: string | null) => ({
        value: { test, failedIn: failedPhase(parsed), status, remark: null, log, omega, job },
        files: [file],
      });
      const asBuilt = yield* parse(built.status);
      if (statusOf(asBuilt, "MODEL_BUILD") !== "PASS") return verdict(built.status, asBuilt, null);
      // Put `TestStatus` back as the build left it, so that an earlier job's phases are not taken for this one's.
      const script = `cp "$file" "$file.before"; printf %s "$built" >"$file"`;
      const reset = yield* context.step("reset", { script, env: { file, built: built.status } });
      if (reset.status !== 0) return yield* new Failed({ reason: `Cannot write ${file}.`, log: reset.log });
      const job = yield* context.job({ script: caseSubmit(context.host.scheduler, loadScript, built.dir) });
      const ended = Effect.gen(function* () {
        const status = (yield* context.host.read(file)) ?? "";
        const parsed = yield* parse(status);
        const overall = overallStatus(parsed, { waitForRun: true }).status;
        // A killed job has no verdict. CIME may live to record the kill as a failure, and a pass may lack its comparisons.
        if (overall !== "PEND" && !job.killed) return verdict(status, parsed, job.id);
        const reason = `${howItEnded(job)} before the test had finished.`;
        return yield* new Failed({ code: jobUnfinished, reason, detail: status, log });
      });
      const result = yield* context.patiently(ended);
      if (result.value.failedIn === "RUN") yield* checkMachine(context.host, log);
      return result;
    }),
};
