// `make --trace`: writes a Chrome trace and describes the critical path.
import { appendFileSync, writeFileSync } from "node:fs";
import { formatDuration, Mistake, messageOf, type Outcome } from "../../graph/index.ts";
import { indented, oneLine, table } from "../../tasks/text/plain.ts";

/** An outcome, and when it came in seconds since the command began. Lists of these are in order of ending. */
export interface Timed {
  readonly outcome: Outcome;
  readonly end: number;
}

const startOf = ({ outcome, end }: Timed) => end - (outcome.seconds ?? 0);
const hasWorked = ({ outcome }: Timed) => outcome.seconds !== undefined;
const microseconds = (seconds: number) => Math.round(seconds * 1e6);

/**
 * The critical path: the target that ended last, before it the last of its needs to end, and so on. Only those that
 * ran.
 */
export function criticalPath(timeline: readonly Timed[]): Timed[] {
  const path: Timed[] = [];
  let needs: ReadonlySet<string> | undefined;
  for (const each of timeline.slice(0, timeline.findLastIndex(hasWorked) + 1).reverse()) {
    if (needs && !needs.has(each.outcome.target)) continue;
    needs = new Set(each.outcome.links);
    if (hasWorked(each)) path.push(each);
  }
  return path.reverse();
}

/** Chrome's Trace Event Format: a complete event for each target that worked, on the first lane that was free. */
function chromeTrace(timeline: readonly Timed[]): { traceEvents: object[] } {
  const critical = new Set(criticalPath(timeline));
  const busyUntil: number[] = [];
  const traceEvents = timeline
    .filter(hasWorked)
    .sort((a, b) => startOf(a) - startOf(b))
    .map((each) => {
      const { target, state, reason, host, job } = each.outcome;
      const ts = microseconds(startOf(each));
      const end = microseconds(each.end);
      const free = busyUntil.findIndex((until) => until <= ts);
      const lane = free < 0 ? busyUntil.length : free;
      busyUntil[lane] = end;
      const args = { reason, host, job, critical: critical.has(each) };
      return { name: target, cat: state, ph: "X", ts, dur: end - ts, pid: 1, tid: lane + 1, args };
    });
  return { traceEvents };
}

function describeCriticalPath(timeline: readonly Timed[]): string {
  const path = criticalPath(timeline);
  const last = path.at(-1);
  if (!last) return "Critical path: nothing ran.\n";
  const rows = path.map((each) => [
    oneLine(each.outcome.target),
    formatDuration(each.outcome.seconds ?? 0),
    `from ${formatDuration(startOf(each))}`,
  ]);
  return `Critical path, ending at ${formatDuration(last.end)}:\n${indented(table(rows), "  ")}\n`;
}

/** Refuses a file that cannot be written before hours are spent. Gives a function that writes it and says what to print. */
export function traceWriter(file: string): (timeline: readonly Timed[]) => string {
  const trouble = (error: unknown) =>
    `--trace cannot write "${file}": ${messageOf(error)}. Name a file in a directory that you can write to.`;
  try {
    appendFileSync(file, "");
  } catch (error) {
    throw new Mistake({ message: trouble(error) });
  }
  return (timeline) => {
    try {
      writeFileSync(file, `${JSON.stringify(chromeTrace(timeline))}\n`);
      return describeCriticalPath(timeline);
    } catch (error) {
      // Report the error and do not throw, so that the summary of the build is still printed.
      return `${describeCriticalPath(timeline)}${trouble(error)}\n`;
    }
  };
}
