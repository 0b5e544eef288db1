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
  const unfinished = evidence.unfinished.map(
    (part) => `The last ${quote(part)} job was killed, or ended without results, which says nothing about the code.`,
  );
  if (notRun !== null && !isCarriedOver) return unfinished;
  const about = (noun: string, names: readonly string[] | undefined, what: string): string | false => {
    if (!names?.length) return false;
    const [plural, is] = names.length > 1 ? ["s", "are"] : ["", "is"];
    return `The ${noun}${plural} ${listed(names, quote)} ${is} ${what}.`;
  };
  const because = (reason: string) => `because ${escaped(reason).replace(/\.$/, "")}`;
  const slower = (suite?.slower ?? []).toSorted((a, b) => b.seconds - b.baseline - (a.seconds - a.baseline));
  const earlier = new Set(replaced.flatMap((each) => failuresIn(each, quote).map(({ long }) => long)));
  return [
    about("CTest", ctestChanges?.removed, "removed since the baseline"),
    about("CTest", ctestChanges?.added, "added since the baseline"),
    about("CTest", ctest?.counts?.disabled, "disabled, and did not run"),
    about("task", suite?.tasks.dropped, "removed since the baseline"),
    about("task", suite?.tasks.notInBaseline, "added since the baseline, and so not compared"),
    ...slower.slice(0, 4).map((each) => slowdownText(each, quote)),
    slower.length > 4 && `${slower.length - 4} more of the tasks took much longer than in the baseline.`,
    coupled?.length === 0 && !evidence.needsNoCoupled && `The coupled tests were not run (${quote("--coupled none")}).`,
    noBaseline !== null && notRun === null && `Run without a baseline, ${because(noBaseline)}.`,
    notRun !== null && `Not run again, ${because(notRun)}.`,
    ...unfinished,
    isCarriedOver && "An earlier run of these commits failed, and its failure stands.",
    earlier.size > 0 && `An earlier attempt at this commit failed, and was run again: ${[...earlier].join("; ")}.`,
  ].filter((each) => each !== false);
}
