// Finds the PBS jobs that will never start because of a job that they queued behind.
import * as Effect from "effect/Effect";
import type { HostError } from "../../graph/index.ts";
import { isGivenUp, type Listing, numberOf, type PbsJob, wasDeletedUnstarted } from "./pbs-listing.ts";

export type Qstat = (ids: readonly string[]) => Effect.Effect<Listing, HostError>;

export const merged = (earlier: Listing, later: Listing): Listing => ({
  jobs: new Map([...earlier.jobs, ...later.jobs]),
  gone: new Set([...earlier.gone, ...later.gone]),
  trouble: later.trouble,
});

export const isAccountedFor = ({ jobs, gone }: Listing, id: string): boolean =>
  jobs.has(numberOf(id)) || gone.has(numberOf(id));

/** Adds to a listing the parents of its deleted jobs, and all the jobs that held ones wait for, however indirectly. */
const withAncestors = (qstat: Qstat, listing: Listing): Effect.Effect<Listing, HostError> =>
  Effect.gen(function* () {
    let all = listing;
    let parents = [...listing.jobs.values()].flatMap((job) => (wasDeletedUnstarted(job) ? job.parents : job.awaited));
    for (;;) {
      const wanted = [...new Set(parents)].filter((id) => !isAccountedFor(all, id));
      if (wanted.length === 0) return all;
      const more = yield* qstat(wanted);
      parents = [...more.jobs].flatMap(([number, job]) => (all.jobs.has(number) ? [] : job.awaited));
      all = merged(all, more);
    }
  });

export interface Dependencies {
  /** The listing, with the jobs ahead added. */
  readonly listing: Listing;
  /** Whether a job is held for one that will never release it. */
  isStranded(job: PbsJob): boolean;
  /** Whether a job was deleted because of one ahead, and not for its own sake. Undefined if qstat did not say. */
  isDropped(job: PbsJob): boolean | undefined;
}

/**
 * When a job is deleted before it starts, PBS deletes those behind it if it was itself waiting for another job.
 * Otherwise PBS tells them nothing, and they stay held for ever (`job_abt` in OpenPBS).
 */
export const readDependencies = (qstat: Qstat, asked: Listing): Effect.Effect<Dependencies, HostError> =>
  Effect.gen(function* () {
    const listing = yield* withAncestors(qstat, asked);
    const jobAt = (id: string) => listing.jobs.get(numberOf(id));
    const isOver = (id: string): boolean => {
      const job = jobAt(id);
      return job ? job.state === "F" || isGivenUp(job) : listing.gone.has(numberOf(id));
    };
    const waitsInVain = (job: PbsJob) => job.awaited.some(isOver);
    // A job that ends releases its dependents first. A suspect may have been listed before that, so it is asked for again.
    const suspects = [...listing.jobs.values()].filter(waitsInVain).map(({ id }) => id);
    const again = suspects.length > 0 ? [...(yield* qstat(suspects)).jobs.values()] : [];
    const stranded = new Set(again.filter(waitsInVain).map(({ id }) => numberOf(id)));
    for (const number of stranded) {
      for (const [other, { awaited }] of listing.jobs) if (awaited.map(numberOf).includes(number)) stranded.add(other);
    }
    const neverRan = (id: string): boolean | undefined => {
      const job = jobAt(id);
      if (!job) return listing.gone.has(numberOf(id)) || undefined;
      return wasDeletedUnstarted(job) || isGivenUp(job) || stranded.has(numberOf(id));
    };
    return {
      listing,
      isStranded: (job) => stranded.has(numberOf(job.id)),
      isDropped: (job) => {
        const fates = wasDeletedUnstarted(job) ? job.parents.map(neverRan) : [];
        return fates.includes(true) || (fates.includes(undefined) ? undefined : false);
      },
    };
  });
