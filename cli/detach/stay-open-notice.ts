// Tells the user why and for how long `make --detach` cannot return yet.
import { type Event, formatDuration, Journal, type Pipeline, splitSelector } from "../../graph/index.ts";

/** Under `--detach`, tells how long this computer is still needed, whenever the number of jobs to submit changes. */
export function stayOpenNotice(pipeline: Pipeline, tell: (text: string) => void): (event: Event) => void {
  const unfinished = new Set<string>();
  const journal = new Journal(pipeline.state);
  const definitionOf = (label: string) => pipeline.targets[splitSelector(label)[0]];
  let why: string | undefined;
  let told: number | undefined;

  function estimate(): string {
    const scripts = [...unfinished].filter((label) => definitionOf(label)?.on && !definitionOf(label)?.job);
    const byHost = new Map<string | undefined, number>();
    for (const { host, seconds = 0 } of scripts.flatMap((label) => journal.get(label) ?? [])) {
      byHost.set(host, (byHost.get(host) ?? 0) + seconds);
    }
    const longest = Math.max(0, ...byHost.values());
    if (longest > 0) return `about ${formatDuration(longest)} more, going by earlier runs`;
    return scripts.length > 0
      ? `until ${scripts.length} more targets are built (no earlier run tells how long)`
      : "a little longer";
  }

  return (event) => {
    if (event.type === "wanted") unfinished.add(event.target);
    else if (event.type === "queued") unfinished.delete(event.target);
    else if (event.type === "ended") unfinished.delete(event.outcome.target);
    else if (event.type === "staying") why ??= event.why;
    if (why === undefined || (event.type !== "staying" && event.type !== "queued")) return;
    const jobs = [...unfinished].filter((label) => definitionOf(label)?.job).length;
    if (jobs === told || (jobs === 0 && told !== undefined)) return;
    told = jobs;
    tell(
      `${why}, so this command must stay open ${estimate()}. ${jobs === 1 ? "1 job is" : `${jobs} jobs are`} still to be submitted.`,
    );
  };
}
