// When work ran, and the node-hours that it used.

import { memo } from "./memo.ts";

/** One stretch of work. Times are in milliseconds since 1970, by the clock of the computer that did it. */
export interface Span {
  readonly began: number;
  readonly ended: number;
  /** The job that it ran in, and that job's nodes. Work outside a job has neither, and uses no node-hours. */
  readonly job?: string | undefined;
  readonly nodes?: number | undefined;
}

/** What a submission would use if it ran for all of its wall time. */
export interface JobRequest {
  /** Unknown without a wall time. */
  readonly nodeHours: number | undefined;
  /** How many instances would share the job. */
  readonly pack: number;
}

interface Size {
  readonly nodes?: number | undefined;
  readonly walltime?: number | undefined;
  readonly pack?: number | undefined;
}

/** What a job asks for. Its options override the header of its script. */
export function requestFor(options: Size | undefined, header: Size = {}): JobRequest {
  const [nodes, walltime] = [options?.nodes || header.nodes || 1, options?.walltime ?? header.walltime];
  return { nodeHours: walltime && (nodes * walltime) / 3600, pack: options?.pack ?? 1 };
}

/** The node-hours of some targets' work. Time that several spent in one job counts once. */
export function nodeHoursOf(
  targets: Iterable<{ readonly host?: string | undefined; readonly spans?: readonly Span[] | undefined }>,
): number {
  const byJob = new Map<string, Span[]>();
  for (const { host, spans = [] } of targets)
    for (const span of spans) if (span.nodes) memo(byJob, `${host} ${span.job}`, () => []).push(span);
  let total = 0;
  for (const spans of byJob.values()) {
    let counted = 0;
    for (const { began, ended, nodes = 0 } of spans.sort((a, b) => a.began - b.began)) {
      total += nodes * Math.max(0, ended - Math.max(began, counted));
      counted = Math.max(counted, ended);
    }
  }
  return total / 3_600_000;
}

/** The jobs that withheld submissions would make, and the node-hours of those that have a wall time. */
export function totalRequest(
  outcomes: readonly { readonly target: string; readonly request?: JobRequest | undefined }[],
): { jobs: number; nodeHours: number; withoutWalltime: number } {
  const counts = new Map<string, number>();
  const total = { jobs: 0, nodeHours: 0, withoutWalltime: 0 };
  for (const { target, request } of outcomes) {
    if (!request) continue;
    const group = `${target.split(":")[0]} ${request.nodeHours} ${request.pack}`;
    const before = counts.get(group) ?? 0;
    counts.set(group, before + 1);
    if (before % request.pack !== 0) continue;
    total.jobs++;
    if (request.nodeHours === undefined) total.withoutWalltime++;
    else total.nodeHours += request.nodeHours;
  }
  return total;
}
