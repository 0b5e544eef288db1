// What a reviewer should know of a row whatever its verdict: tests that came and went, slow tasks, and what was left out.
import { posix } from "node:path";
import type { Slowdown } from "../polaris/comparison.ts";
import type { Evidence } from "./evidence.ts";
import { failuresIn, listed, type Quote } from "./objections.ts";

const seconds = (time: number): string => `${time < 10 ? time.toFixed(1) : Math.round(time)} s`;

function slowdownText({ path, seconds: ours, baseline }: Slowdown, quote: Quote): string {
  const factor = baseline >= 1 ? `${Math.round(ours / baseline)} times` : "much longer than";
  const subject = path === null ? "The suite" : quote(posix.basename(path));
  return `${subject} took ${seconds(ours)}, ${factor} the baseline's ${seconds(baseline)}.`;
}

/** One sentence for each. `escaped` is for what the tester wrote. */
export function cautionsOf(evidence: Evidence, quote: Quote, escaped: Quote): string[] {
  const { suite, ctest, coupled, ctestChanges, notRun, noBaseline, isCarriedOver, replaced } = evidence;
  const about = (what: string, noun: string, names: readonly string[] = []) =>
    names.length > 0 && `${what} the ${noun}${names.length > 1 ? "s" : ""} ${listed(names, quote)}.`;
  const because = (reason: string) => `because ${escaped(reason).replace(/\.$/, "")}`;
  const slower = (suite?.slower ?? []).toSorted((a, b) => b.seconds - b.baseline - (a.seconds - a.baseline));
  const earlier = new Set(replaced.flatMap((each) => failuresIn(each, quote).map(({ long }) => long)));
  return [
    about("Removes", "CTest", ctestChanges?.removed),
    about("Adds", "CTest", ctestChanges?.added),
    about("Does not run", "disabled CTest", ctest?.counts?.disabled),
    about("Removes", "task", suite?.tasks.dropped),
    about("Adds, with nothing to compare,", "task", suite?.tasks.notInBaseline),
    ...slower.slice(0, 4).map((each) => slowdownText(each, quote)),
    slower.length > 4 && `${slower.length - 4} more of the tasks took much longer than in the baseline.`,
    coupled?.length === 0 && `The coupled tests were not run (${quote("--coupled none")}).`,
    noBaseline !== null && notRun === null && `Run without a baseline, ${because(noBaseline)}.`,
    notRun !== null && `Not run again, ${because(notRun)}.`,
    isCarriedOver && "An earlier run of these commits failed and has not been repeated, so its failure stands.",
    earlier.size > 0 && `An earlier attempt at this commit failed, and was run again: ${[...earlier].join("; ")}.`,
  ].filter((each) => each !== false);
}
