// Random histories of one row, judged by the product and by a plain model of the rules.
import { expect, test } from "vitest";
import { Failed } from "../../../graph/index.ts";
import { normsOf, sortTasks } from "../../../tasks/omega/polaris/comparison.ts";
import { earlierEvidence, gatherEvidence } from "../../../tasks/omega/report/gather.ts";
import { verdictOf } from "../../../tasks/omega/report/verdict.ts";
import { comparisonOf } from "../../support/comparison.ts";
import { seeded } from "../../support/random.ts";

const [head, tested, pinned] = ["1", "3", "4"].map((digit) => digit.repeat(40));
const manifest: any = { pull_request: 7, pr_head: head, test_commit: tested, baseline: { commit: pinned } };
const row = { machine: "m", compiler: "c", mpi: "x", template: null };
const dir = "/work/pr7-1111111.3333333/m_c/part";

/** What really happened to a task: [ours, the baseline's], as Polaris records them. */
const ran = { status: "pass", execution: "pass" };
const crashed = { status: "fail", execution: "fail" };
const unequal = { status: "fail", execution: "pass", baseline: "fail" };
const fates = {
  same: [{ ...ran, baseline: "pass" }, ran],
  turnsNaN: [{ ...ran, baseline: "pass" }, ran],
  purged: [{ ...ran, baseline: "pass" }, ran],
  differs: [{ ...unequal, baseline_diffs: { t: { linf: 1e-16 } } }, ran],
  reshaped: [unequal, ran],
  crashes: [crashed, ran],
  bothCrash: [crashed, crashed],
  baselineCrashes: [unequal, crashed],
  added: [unequal, null],
} as const;
type Fate = keyof typeof fates;

/** One run of one part. `truth` is what the model makes of it, and `under` the options that it ran with. */
interface Run {
  readonly truth: "agreed" | "failed" | "unsure" | "killed";
  readonly under: string;
  readonly ended: object;
  /** For a suite: how our comparison of it ended. */
  readonly compared?: object;
}

function runsFor(seed: number) {
  const { below, pick } = seeded(seed);
  let jobs = 0;
  const rarely = <A>(usual: A, others: readonly A[]) => (below(5) === 0 ? pick(others) : usual);
  const built = (value: object) => ({ state: "built", value: { job: `${++jobs}`, omega: tested, ...value } });
  const broken = { state: "failed", code: "test", detail: "a.cpp:1: error: no", dir };
  const killed = (under: string): Run => ({ truth: "killed", under, ended: { state: "failed", code: "unfinished" } });
  const suite = (under: string): Run => {
    const own = [0, 1, 2].map(() => rarely<Fate>("same", Object.keys(fates) as Fate[]));
    const side = (index: 0 | 1) =>
      own.flatMap((fate, at) => (fates[fate][index] ? { path: `t${at}`, ...fates[fate][index] } : []));
    const has = (...some: Fate[]) => own.some((fate) => some.includes(fate));
    if (under === "none") {
      const tasks = side(0).map(({ path, execution }) => ({ path, execution, status: execution }));
      const value = { dir, baseline: null, tasks: sortTasks(tasks, null), summary: null };
      return { truth: has("crashes", "bothCrash") ? "failed" : "unsure", under, ended: built(value) };
    }
    const baseline = { dir: under, omega: pinned };
    const value = { dir, baseline, tasks: sortTasks(side(0), side(1)), norms: normsOf(side(0)), summary: null };
    const ended = built(value);
    const isCompared = rarely(true, [false]);
    const seen = (fate: Fate) =>
      fate === "same" ? "identical" : fate === "turnsNaN" ? { change: "NaN", cells: 1 } : "not compared";
    const found = Object.fromEntries(own.map((fate, at) => [`t${at}`, seen(fate)]));
    const compared = isCompared ? { state: "built", value: comparisonOf(ended.value, found) } : { state: "failed" };
    const doubt = has("bothCrash", "baselineCrashes", "purged") || !has("same") || !isCompared ? "unsure" : "agreed";
    const hasFailed = has("differs", "reshaped", "crashes") || (isCompared && has("turnsNaN"));
    return { truth: hasFailed ? "failed" : doubt, under, ended, compared };
  };
  const ctest = (under: string): Run => {
    const truth = rarely<Run["truth"]>("agreed", ["failed", "unsure"]);
    const counts = { total: 3, failed: Number(truth === "failed"), skipped: Number(truth === "unsure"), failures: [] };
    return { truth, under, ended: built({ counts, summary: "" }) };
  };
  const coupled = (under: string): Run => {
    const failedIn = under === "none" ? null : rarely(null, ["RUN"]);
    const cases = under === "none" ? [] : [{ test: under, failedIn, status: "", remark: null, log: null }];
    return { truth: failedIn ? "failed" : "agreed", under, ended: built({ cases }) };
  };
  const build = (under: string): Run =>
    below(10) === 0
      ? { truth: "failed", under, ended: broken }
      : { truth: "agreed", under, ended: built({ dir, commit: tested }) };
  const makers = { build, suite, ctest, coupled };
  const run = (part: keyof typeof makers, under: string) => (below(12) === 0 ? killed(under) : makers[part](under));
  return { below, rarely, run };
}

const parts = ["build", "suite", "ctest", "coupled"] as const;

test("no mix of options, failures, kills and reruns passes a row unless all was compared and agreed", () => {
  const seen = new Set<string>();
  for (let seed = 0; seed < 500; seed++) {
    const { below, rarely, run } = runsFor(seed);
    const past = new Map(parts.map((part) => [part, [] as Run[]]));
    // The tests whose failures the model holds against the row, and those whose next result follows --rerun build.
    const [standing, doubted] = [new Set<string>(), new Set<string>()];
    const lastSeenAt = new Map<Run, number>();
    const reruns = new Map<string, number>();
    for (let command = 1; command <= 6; command++) {
      const notRun = rarely(null, ["the queue is down"]);
      const under = {
        build: "",
        suite: rarely("/a", ["/b", "none"]),
        ctest: "",
        coupled: rarely("ERS", ["PEM", "none"]),
      };
      const now = new Map<string, Run>();
      for (const part of parts) {
        if (notRun || (part !== "build" && now.get("build")?.truth !== "agreed")) break;
        const last = past.get(part)!.at(-1);
        const isSame = last?.under === under[part];
        const isCached = isSame && !doubted.has(`${part}:m/c`) && below(4) > 0;
        const made = isCached ? last : run(part, under[part]);
        // A test may also run again unasked, as when another --polaris-dir changes its key.
        const isRerun = !isCached && made.truth !== "killed" && below(2) === 0;
        now.set(part, made);
        lastSeenAt.set(made, command);
        if (isCached || made.truth === "killed") continue;
        past.get(part)!.push(made);
        const test = part === "coupled" ? `coupled-case:m/c/${made.under}` : `${part}:m/c`;
        if (isRerun) reruns.set(test, command);
        if (isRerun && part === "build") for (const each of ["suite:m/c", "ctest:m/c"]) doubted.add(each);
        if (isRerun || doubted.delete(test)) standing.delete(test);
        if (isRerun) doubted.delete(test);
        if (made.truth === "failed") standing.add(test);
      }
      const blocked = { ...now.get("build")?.ended, state: "blocked", cause: "build:m/c" };
      const wants = parts.map((name): any => ({
        ...{ name, id: "m/c", target: `${name}:m/c`, cause: `${name}:m/c` },
        ...(notRun ? { state: "skipped" } : (now.get(name)?.ended ?? blocked)),
        earlier: past
          .get(name)!
          .flatMap((each) => (each === now.get(name) ? [] : { ...each.ended, at: lastSeenAt.get(each) })),
      }));
      wants.push({
        ...{ name: "compare", id: "m/c", target: "compare:m/c" },
        ...(now.get("suite")?.compared ?? { state: "skipped" }),
        earlier: past.get("suite")!.flatMap((each) => (each === now.get("suite") ? [] : (each.compared ?? []))),
      });
      const member = { row, notRun, noBaseline: under.suite === "none" ? "too old" : null };
      const states = [...reruns].map(([target, rerunAt]): any => ({ target, rerunAt, endings: [] }));
      const judge = () => verdictOf(gatherEvidence(member, wants, [], manifest, states));
      const truths = [...now.values()].map(({ truth }) => truth);
      const where = `seed ${seed}, command ${command}`;
      if (truths.includes("killed")) {
        expect(judge, where).toThrow(Failed);
        continue;
      }
      const { result, cautions } = judge();
      const unfailed = truths.includes("unsure") ? "inconclusive" : "pass";
      expect(result, where).toBe(standing.size > 0 ? "fail" : notRun ? "not run" : unfailed);
      const hasFailed = [...past.values()].flat().some(({ truth }) => truth === "failed");
      if (result === "pass") expect(cautions.join().includes("An earlier attempt"), where).toBe(hasFailed);
      seen.add(result === "pass" && hasFailed ? "pass after a rerun" : result);
    }
  }
  expect([...seen].sort()).toEqual(["fail", "inconclusive", "not run", "pass", "pass after a rerun"]);
});

test.each([
  ["configure", "CMake Error: no MPI", "not run"],
  ["test", "a.cpp:1: error: no", "not run"],
  ["test", "b.cpp:1: error: other", "fail"],
])("after a build's failure (%s) beside the baseline's %s, --not-run gives %s", (code, theirs, result) => {
  const failed = (target: string, detail: string) => ({
    ...{ target, job: undefined, isUnread: false, at: 0 },
    endings: [{ id: target, value: null, code, detail, log: null, dir }],
  });
  const seen = [failed("build:m/c", "a.cpp:2: error: no"), failed("baseline-build:m/c", theirs)];
  expect(verdictOf(earlierEvidence(row, "down", manifest, seen)).result).toBe(result);
});
