// The `polaris.find-suite` task kind, which finds a baseline's suite run to adopt.
import * as Effect from "effect/Effect";
import {
  Failed,
  Found,
  type Host,
  type Match,
  type Stop,
  sh,
  stampName,
  type TaskContext,
  type TaskKind,
  Waiting,
} from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { pathOn } from "./inspect.ts";
import { type Criteria, provenanceReasons, resultsReasons } from "./matching.ts";
import { type Candidate, isFormerControl, matchesAmong, Search, suiteRuns } from "./search.ts";
import { isJobId, JOB_ID, PROVENANCE, parseProvenance, parseResults, resultsFile } from "./suite-files.ts";

/** The job that is still to finish the run in a directory, if any. */
const activeJob = (host: Host, dir: string) =>
  Effect.gen(function* () {
    const id = (yield* host.read(`${dir}/${JOB_ID}`))?.trim() ?? "";
    if (!isJobId(id)) return null;
    const state = yield* host.scheduler.state(id);
    if (state.phase !== "unknown") return state.phase === "ended" ? null : id;
    return yield* new Waiting({ reason: `Cannot tell whether job ${id} is still making ${dir}: ${state.reason}` });
  });

const examine = (host: Host, suite: string, { dir, reasons }: Candidate) =>
  Effect.gen(function* () {
    const file = `${dir}/${resultsFile(suite)}`;
    const look = Effect.all([Effect.map(host.read(file), parseResults), host.stat(file)], { concurrency: "unbounded" });
    let [results, stat] = yield* look;
    if (reasons.length === 0 && !results?.complete) {
      const job = yield* activeJob(host, dir);
      if (job !== null) return { reasons: [], job, finished: 0 };
      // The job may have ended since the first look.
      [results, stat] = yield* look;
    }
    return { reasons: resultsReasons(results, isFormerControl(dir)), job: null, finished: stat?.modified ?? 0 };
  });

/** The newest finished match, else one in the queue. */
const bestRun = (wanted: Criteria, context: TaskContext, only?: string) =>
  Effect.gen(function* () {
    const { matches, misses } = yield* matchesAmong(context, yield* suiteRuns(context.host, wanted, only), (run) =>
      run.provenance
        ? examine(context.host, wanted.suite, run)
        : Effect.succeed({ reasons: [] as string[], job: null, finished: 0 }),
    );
    return { best: matches.toSorted((a, b) => b.finished - a.finished)[0], misses };
  });

/** The run that the user has chosen. Fails if it cannot serve, since they want no other. */
export const chosenRun = (
  wanted: Criteria,
  given: string,
  context: TaskContext,
): Effect.Effect<Match & { readonly build: string | null }, Stop, Settings> =>
  Effect.gen(function* () {
    const dir = yield* pathOn(context.host, "--baseline-dir", given);
    const { best, misses } = yield* bestRun(wanted, { ...context, note: () => {} }, dir);
    if (best) return { dir: best.dir, job: best.job, build: best.provenance?.buildDir ?? null };
    const { dir: nearest = dir, reasons = [`it holds no finished ${wanted.suite} run`] } = misses[0] ?? {};
    return yield* new Failed({
      reason: `${nearest} cannot be the baseline: ${reasons.join("; ")}. Name another with --baseline-dir, or have one found or made with --baseline-dir ''.`,
    });
  });

/** Fails, before anything is built, if someone else's run lies where ours would be made. */
const requireVacant = (wanted: Criteria, { host, dir }: TaskContext) =>
  Effect.gen(function* () {
    const script = `job_script.${wanted.suite}.sh`;
    const [stamp, provenance, header, id, results] = yield* Effect.forEach(
      [stampName, PROVENANCE, script, JOB_ID, resultsFile(wanted.suite)],
      (file) => host.read(`${dir}/${file}`),
      { concurrency: "unbounded" },
    );
    if (stamp !== null || !provenance) return;
    const remove = sh`rm -r ${dir}`;
    const refuse = (state: string, cure: string) =>
      new Failed({ reason: `The baseline in ${dir}, which omega-pipeline did not set up, ${state}. ${cure}` });
    if (!header) return yield* refuse("has no job script", `If its setup is not still running, remove it: ${remove}`);
    const faults = provenanceReasons(parseProvenance(provenance), wanted);
    const parsed = parseResults(results ?? null);
    if (faults.length > 0 || parsed?.complete) {
      const reasons = [...faults, ...resultsReasons(parsed)].join("; ") || "it has lost files";
      return yield* refuse(`cannot serve: ${reasons}`, `To have it made again, remove it: ${remove}`);
    }
    const submit = `${sh`cd ${dir}`} && ${/^#PBS/m.test(header) ? "qsub" : "sbatch --parsable"} ${script} >${JOB_ID}`;
    return yield* refuse(
      id?.trim() ? `was left unfinished by job ${id.trim()}` : "was never submitted",
      `On ${host.name}, either submit it or remove it, and then make again:\n  ${submit}\n  ${remove}`,
    );
  });

export const findSuite: TaskKind<Search, Match | null, Settings> = {
  name: "polaris.find-suite",
  description: "Finds a suite run that can serve as a shared run: the newest finished one, else one in the queue.",
  version: 1,
  args: Search,
  value: Found,
  unkeyed: ["debug"],
  run: (wanted, context) =>
    Effect.gen(function* () {
      const run = wanted.only ? yield* chosenRun(wanted, wanted.only, context) : (yield* bestRun(wanted, context)).best;
      if (!run) yield* requireVacant(wanted, context);
      return { value: run ? { dir: run.dir, job: run.job } : null };
    }),
};
