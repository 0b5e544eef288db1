// Judges one night against the last: what is new, what was not compared, and what has become slower. Pure functions.
import { short } from "../../git/refs.ts";
import { code } from "../../text/markdown.ts";
import { stepsOf } from "./timeline.ts";
import type { Finding, Nightly, TaskChange, TestedCommit } from "./values.ts";
import { nameOf, obstacles, sizeOf, suspectsOf } from "./wording.ts";

/** How many commits' results are kept, and how many of the latest a drift is looked for in. */
const [KEPT, DRIFT_WINDOW] = [400, 90];

export interface Tonight {
  /** From the last night's head to tonight's. */
  readonly commits: readonly TestedCommit[];
  readonly pin: Nightly["pin"];
}

const hasFailed = ({ result }: TaskChange): boolean => result === "fails" || result === "still fails";

/**
 * A change that no step accounts for has no merge to name. It stands for as long as the head has it. `unsettled` are the
 * findings of a last night whose head did not run: its steps account for changes that a head shows only now.
 */
function findingsOf({ commits, pin }: Tonight, unsettled: readonly Finding[]): Finding[] {
  const head = commits.at(-1) as TestedCommit;
  const steps = stepsOf(commits);
  const byMerges = steps.flatMap((step) =>
    step.tasks
      .filter(({ result }) => result === "differs" || result === "fails")
      .map((task) => ({
        id: `${task.result} ${task.path} ${step.merges.at(-1)?.commit}`,
        text: `${code(task.path)}${task.result === "fails" ? " fails" : `: ${sizeOf(task)}`}, since ${suspectsOf(step)}.`,
        isImplied: false,
      })),
  );
  const isBlamed = (result: TaskChange["result"], path: string) =>
    [...byMerges, ...unsettled].some(({ id }) => id.startsWith(`${result} ${path} `));
  const failures = head.tasks.filter(hasFailed).map(({ path }) => ({
    id: `fails ${path}`,
    text: `${code(path)} fails.`,
    isImplied: isBlamed("fails", path),
  }));
  const fromPin = pin.tasks
    .filter(({ result }) => result === "differs")
    .map((task) => ({
      id: `pin ${task.path}`,
      text: `${code(task.path)} is not as at Polaris's pin: ${sizeOf(task)}.`,
      isImplied: isBlamed("differs", task.path),
    }));
  if (head.state !== "does not build") return [...byMerges, ...failures, ...fromPin];
  const firstBroken = commits.findLastIndex(({ state }) => state === "ran") + 1;
  const since = firstBroken > 0 ? `, since ${nameOf(commits[firstBroken] as TestedCommit)}` : "";
  const text = `${short(head.commit)} does not build${since}.`;
  return [...byMerges, { id: `build ${head.commit}`, text, isImplied: false }];
}

/** A task that ran must agree with the pin, or have been compared at every step since the last night. */
function uncomparedIn({ commits, pin }: Tonight): string[] {
  const [start, head] = [commits[0], commits.at(-1)] as [TestedCommit, TestedCommit];
  if (head.state !== "ran")
    return head.state === "does not build" ? [] : [`${short(head.commit)} ${obstacles[head.state]}.`];
  if (pin.tasks.length === 0) return [`Polaris's pin, ${short(pin.commit)}, could not be run.`];
  const steps = stepsOf(commits);
  const resultIn = (tasks: readonly TaskChange[], path: string) => tasks.find((task) => task.path === path)?.result;
  const isAnswer = (result: TaskChange["result"] | undefined) =>
    result === "identical" || result === "differs" || result === "nothing to compare";
  const isCovered = (path: string) =>
    commits.length === 1
      ? isAnswer(resultIn(pin.tasks, path))
      : resultIn(pin.tasks, path) === "identical" ||
        (start.state === "ran" && steps.every(({ tasks }) => isAnswer(resultIn(tasks, path))));
  return head.tasks.flatMap((task) =>
    hasFailed(task) || isCovered(task.path) ? [] : `${code(task.path)} was not compared.`,
  );
}

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] as number) + (sorted[sorted.length >> 1] as number)) / 2;
}

/** The tasks whose latest times exceed their earliest by a fifth, and by five seconds. Medians discount one busy night. */
export function driftsIn(commits: readonly TestedCommit[]): Nightly["drifts"] {
  const runs = commits.filter(({ state }) => state === "ran").slice(-DRIFT_WINDOW);
  return (runs.at(-1)?.tasks ?? []).flatMap(({ path }) => {
    const times = runs.flatMap(({ commit, tasks }) =>
      tasks.flatMap(({ path: own, seconds }) => (own === path && seconds !== null ? { commit, seconds } : [])),
    );
    const [first, seconds] = [times[0], times.map((each) => each.seconds)];
    if (!first || times.length < 4) return [];
    const count = Math.min(3, times.length >> 1);
    const [was, is] = [median(seconds.slice(0, count)), median(seconds.slice(-count))];
    return is >= 1.2 * was && is >= was + 5 ? { path, since: first.commit, was, is } : [];
  });
}

/** The earlier nights' commits, and those that were tried tonight. The first of these keeps what it had. */
function joined(earlier: readonly TestedCommit[], tonight: readonly TestedCommit[]): TestedCommit[] {
  const isIn = (commits: readonly TestedCommit[], { commit }: TestedCommit) =>
    commits.some((each) => each.commit === commit);
  const tried = tonight.filter((each, place) => each.state !== "not run" && !(place === 0 && isIn(earlier, each)));
  return [...earlier.filter((each) => !isIn(tried, each)), ...tried].slice(-KEPT);
}

export function judgeNight(
  last: Nightly | null,
  tonight: Tonight,
): Pick<Nightly, "commits" | "drifts" | "findings" | "news" | "uncompared"> {
  const before = last?.findings ?? [];
  const found = findingsOf(tonight, last?.commits.at(-1)?.state === "ran" ? [] : before);
  const news = found.filter(({ id, isImplied }) => !isImplied && !before.some((each) => each.id === id));
  // A head that did not run shows nothing to have been mended.
  const isCarried = ({ id }: Finding) =>
    tonight.commits.at(-1)?.state !== "ran" && !id.startsWith("build ") && !found.some((each) => each.id === id);
  const commits = joined(last?.commits ?? [], tonight.commits);
  return {
    commits,
    drifts: driftsIn(commits),
    findings: [...before.filter(isCarried), ...found],
    news: news.map(({ text }) => text),
    uncompared: uncomparedIn(tonight),
  };
}
