// What is still in use.

import { existsSync } from "node:fs";
import { posix } from "node:path";
import { knownStatesNames, lastStates } from "../history/last-states.ts";
import type { Outcome } from "../model/outcome.ts";
import { type Pipeline, splitSelector } from "../model/pipeline.ts";
import { type Inventory, type ListedAttempt, pathsOf } from "./inventory.ts";
import type { Candidate, Claim } from "./item.ts";

/** What the pipeline leads to as it stands, and how far back use counts. */
export interface Present {
  readonly pipeline: Pipeline;
  /** Of a dry run of every target. */
  readonly outcomes: ReadonlyMap<string, Outcome>;
  readonly days: number;
}

export const presentKeys = ({ outcomes }: Present): ReadonlySet<string> =>
  new Set([...outcomes.values()].flatMap(({ key }) => key ?? []));

/** What open attempts, the present pipeline and this computer's recent commands use. */
export function claimsOf({ attempts, records }: Inventory, { pipeline, outcomes, days }: Present): Claim[] {
  const claiming = (paths: readonly (string | null | undefined)[], why: string) =>
    paths.flatMap((path) => (path ? [{ path, why }] : []));
  const recent = new Set(
    knownStatesNames(pipeline.state)
      .flatMap((subject) => Object.entries(lastStates(pipeline.state, subject)))
      .filter(([, { at }]) => Date.now() - at < days * 86_400_000)
      // The record of a target with `shared-as` bears another label than its own.
      .map(([target, { result }]) =>
        pipeline.targets[splitSelector(target)[0]]?.["shared-as"] ? result : `${target} ${result}`,
      ),
  );
  return [
    ...attempts
      .filter(({ isOpen }) => isOpen)
      .flatMap((open) =>
        claiming([open.dir, ...open.reads], `${open.target} is under way, or make has not yet collected its result`),
      ),
    ...attempts
      .filter(({ isOurs, pipeline }) => !isOurs && pipeline)
      .flatMap(({ home, reads, pipeline }) =>
        claiming([home, ...(home ? reads : [])], `the pipeline ${pipeline} uses it`),
      ),
    ...[...outcomes.values()].flatMap(({ target, dir, record, reads = [] }) =>
      claiming(
        [dir, ...reads, ...Object.keys(record?.outputs ?? {}).filter(posix.isAbsolute)],
        `${target} uses it with these parameters`,
      ),
    ),
    ...records
      .filter(({ target, result }) => recent.has(`${target} ${result}`) || recent.has(result))
      .flatMap((record) => claiming(pathsOf(record, pipeline.dir), `a recent command used it for ${record.target}`)),
  ];
}

/** Why it cannot be told that the pipeline has no more use for a target's directory, if it cannot. */
function doubtAbout({ target, file }: ListedAttempt, { pipeline, outcomes }: Present): string | undefined {
  if (file && file !== posix.basename(pipeline.file) && existsSync(`${pipeline.dir}/${file}`)) return `${file} made it`;
  const [name] = splitSelector(target);
  if (!pipeline.targets[name]) return `${name} is not in this pipeline, and may be another's`;
  const now = outcomes.get(target) ?? outcomes.get(name);
  return now && !now.dir ? `${target} may still use it; that is known only once its needs are built` : undefined;
}

/** The directories that bear the stamp of one of our attempts. */
export const stampedDirs = ({ attempts }: Inventory, present: Present): Candidate[] =>
  attempts.flatMap((attempt): Candidate[] => {
    const { home, dir, target } = attempt;
    if (home === null || !attempt.isOurs) return [];
    if (home !== dir) return [{ path: home, kind: "set-aside", why: `an earlier try at ${target}` }];
    const why = `the pipeline no longer leads to this ${target}`;
    return [{ path: home, kind: "dir", why, keep: doubtAbout(attempt, present), uses: attempt.reads }];
  });
