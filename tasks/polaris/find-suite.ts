import * as Effect from "effect/Effect";
import { Found, type Match } from "../../graph/adoption.ts";
import { Waiting } from "../../graph/errors.ts";
import type { Host } from "../../graph/host.ts";
import type { TaskKind } from "../../graph/task.ts";
import type { Settings } from "../../resources/settings.ts";
import { Criteria, resultsReasons } from "./matching.ts";
import { type Candidate, matchesAmong, suiteRuns } from "./search.ts";
import { JOB_ID, parseResults, resultsFile } from "./suite-files.ts";

/** The job that is still to finish the run in a directory, if any. */
const activeJob = (host: Host, dir: string) =>
  Effect.gen(function* () {
    const id = /^\d[\w.-]*$/.exec((yield* host.read(`${dir}/${JOB_ID}`))?.trim() ?? "")?.[0];
    if (id === undefined) return null;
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
    return { reasons: resultsReasons(results), job: null, finished: stat?.modified ?? 0 };
  });

export const findSuite: TaskKind<Criteria, Match | null, Settings> = {
  name: "polaris.find-suite",
  description: "Finds a suite run that can serve as a baseline: the newest finished one, else one in the queue.",
  version: 1,
  args: Criteria,
  value: Found,
  run: (wanted, context) =>
    Effect.gen(function* () {
      const matches = yield* matchesAmong(context, yield* suiteRuns(context.host, wanted), (run) =>
        run.provenance
          ? examine(context.host, wanted.suite, run)
          : Effect.succeed({ reasons: [] as string[], job: null, finished: 0 }),
      );
      const [newest] = matches.toSorted((a, b) => b.finished - a.finished);
      return { value: newest ? { dir: newest.dir, job: newest.job } : null };
    }),
};
