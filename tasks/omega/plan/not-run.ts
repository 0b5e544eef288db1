// Refuses `--not-run` for a row whose jobs may still be running.
import * as Effect from "effect/Effect";
import { Mistake, type Stop, type Surroundings, sha256 } from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { settingsHere } from "../pins/clones.ts";

/**
 * Fails if a row had jobs running when last seen, since they may yet give results. With `force` it records those jobs
 * as given up, so that later commands do not need the flag.
 */
export const requireNoLiveJobs = (
  row: string,
  force: boolean,
  { host, lastSeenLive }: Surroundings,
): Effect.Effect<void, Stop, Settings> =>
  Effect.gen(function* () {
    const jobs = lastSeenLive()
      .filter(({ target, job }) => job && `${target}/`.includes(`:${row}/`))
      .map(({ target, job }) => `${target} (job ${job})`);
    if (jobs.length === 0) return;
    const { workBase } = yield* settingsHere;
    const markOf = (job: string) => `${workBase}/.omega-pipeline/given-up/${sha256(job).slice(0, 32)}`;
    if (force) return yield* Effect.forEach(jobs, (job) => host.write(markOf(job), `${job}\n`), { discard: true });
    const live = yield* Effect.filter(jobs, (job) => Effect.map(host.stat(markOf(job)), (mark) => mark === null));
    if (live.length === 0) return;
    return yield* new Mistake({
      message: `--not-run is refused for ${row}, since these were still going on when last seen: ${live.join(", ")}. Run make to see them end, or cancel them. If the machine is down and they are lost, add --force.`,
    });
  });
