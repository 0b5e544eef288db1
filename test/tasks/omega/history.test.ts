import { describe, expect, test } from "vitest";
import { nextPlaces, type Probe, runsLeft } from "../../../tasks/omega/history/bisect.ts";
import { pullNamedIn } from "../../../tasks/omega/history/first-parents.ts";
import { historyText } from "../../../tasks/omega/history/history.ts";
import { driftsIn, judgeNight } from "../../../tasks/omega/history/night.ts";
import type { Nightly, TaskChange, TestedCommit } from "../../../tasks/omega/history/values.ts";
import { seeded } from "../../support/random.ts";

describe("bisection", () => {
  type Run = { answer: number };
  const areAlike = (a: Run, b: Run) => a.answer === b.answer;

  /** A null answer is a commit that does not build. */
  function bisect(answers: (number | null)[], existing: number[] = []) {
    const probeAt = (place: number): Probe<Run> => (answers[place] === null ? "unusable" : { answer: answers[place]! });
    const probes = answers.map((_, place) => (existing.includes(place) ? probeAt(place) : "untested"));
    const foreseen = runsLeft(probes, areAlike);
    const asked: number[] = [];
    for (let next = nextPlaces(probes, areAlike); next.length > 0; next = nextPlaces(probes, areAlike)) {
      for (const place of next) probes[place] = probeAt(place);
      asked.push(...next);
    }
    return { probes, asked, foreseen, runs: asked.filter((place) => answers[place] !== null).length };
  }

  test("one change among N merges costs at most log2(N) + 3 runs, as foreseen", () => {
    for (let merges = 1; merges <= 70; merges++) {
      for (let at = 1; at <= merges; at++) {
        const { runs, foreseen } = bisect(Array.from({ length: merges + 1 }, (_, place) => Number(place >= at)));
        expect(runs).toBeLessThanOrEqual(Math.min(Math.log2(merges) + 3, foreseen.likely));
      }
    }
  });

  test("every lasting change is pinned between neighbours that build, and nothing is tried twice", () => {
    for (let seed = 0; seed < 500; seed++) {
      const { below } = seeded(seed);
      let answer = 0;
      const answers = Array.from({ length: 2 + below(40) }, () => {
        if (below(8) === 0) answer++;
        return below(6) === 0 ? null : answer;
      });
      const existing = answers.flatMap((_, place) => (below(7) === 0 ? place : []));
      const { probes, asked, foreseen } = bisect(answers, existing);
      const building = answers.flatMap((each, place) => (each === null ? [] : place));
      const needed = building.filter((place, index) =>
        [building[index - 1], building[index + 1]].some((other) => answers[other ?? -1] !== answers[place]),
      );
      expect(
        needed.filter((place) => probes[place] === "untested"),
        `seed ${seed}`,
      ).toEqual([]);
      expect(new Set([...asked, ...existing]).size, `seed ${seed}`).toBe(asked.length + existing.length);
      expect(asked.length, `seed ${seed}`).toBeLessThanOrEqual(foreseen.most);
    }
  });

  test("ends that agree cost two runs", () => {
    expect(bisect([0, 1, 1, 0]).asked).toEqual([0, 3]);
  });
});

test.each([
  ["Merge pull request #7 from a/b", "Add tides\r\n\r\nMore.", 7, "Add tides"],
  ["Merge branch 'a/b' into develop (PR #7)", "Add tides\n", 7, "Add tides"],
  ["Mend #3 in tides (#7)", "Details", 7, "Mend #3 in tides"],
  ["Mend #3", "", null, "Mend #3"],
])("the pull request of %s", (subject, body, pr, title) => {
  expect(pullNamedIn(subject, body)).toEqual({ pr, title });
});

const hash = (pr: number) => String(pr).repeat(40).slice(0, 40);
const task = (result: TaskChange["result"], seconds = 10): TaskChange => ({
  path: "bell",
  result,
  difference: null,
  seconds,
});
const commit = (pr: number, since: number | null, ...tasks: TaskChange[]): TestedCommit => ({
  ...{ commit: hash(pr), pr, title: "a | b <i>", date: "", tasks },
  state: tasks.length > 0 ? "ran" : "does not build",
  since: since === null ? null : hash(since),
});

describe("a history's text", () => {
  const textOf = (...commits: TestedCommit[]) => historyText({ row: "m/c", polaris: hash(9), commits }, "omega_pr");

  test("a change beside a broken merge is put down to either, and titles stay text", () => {
    expect(textOf(commit(1, null, task(null)), commit(2, null), commit(3, 1, task("differs")))).toContain(
      "| E3SM-Project/Omega#2 or E3SM-Project/Omega#3 | a \\| b &lt;i&gt;; a",
    );
  });

  test.each([
    [commit(1, null, task(null)), commit(2, 1, task("not compared"))],
    [commit(1, null, task("still fails")), commit(2, 1, task("still fails"))],
    [commit(1, null), commit(2, null, task(null))],
    [commit(1, null, task(null)), commit(2, null)],
  ])("what was not compared gets no check mark (%#)", (from, to) => {
    expect(textOf(from, to)).toMatch(/^- \[ \] E3SM-Project\/Omega#2 \(not compared/m);
    expect(textOf(from, to)).not.toMatch(/\[x\]|No change of answers/);
  });
});

describe("nights", () => {
  const night = (last: object | null, atPin: TaskChange["result"], ...commits: TestedCommit[]) =>
    judgeNight(last as Nightly | null, { commits, pin: { commit: hash(1), tasks: [task(atPin)] } });

  test("a failure is news once, also across a head that does not build, and again after it was mended", () => {
    const first = night(null, "fails", commit(1, null, task(null)), commit(2, 1, task("fails")));
    expect(first.news).toEqual(["`bell` fails, since E3SM-Project/Omega#2."]);
    const broken = night(first, null, commit(2, null, task("still fails")), commit(3, null));
    expect(broken.news).toEqual([expect.stringContaining("does not build, since E3SM-Project/Omega#3")]);
    const same = night(broken, "fails", commit(2, null, task("still fails")), commit(4, 2, task("still fails")));
    expect([same.news, same.uncompared]).toEqual([[], []]);
    const mended = night(same, "identical", commit(4, null, task("still fails")), commit(5, 4, task("runs again")));
    expect([mended.news, mended.uncompared]).toEqual([[], []]);
    // Only Polaris has moved.
    expect(night(mended, "still fails", commit(5, null, task("still fails"))).news).toEqual(["`bell` fails."]);
  });

  test.each(["differs", "fails"] as const)(
    "a task that %s before a broken head is not news once that builds",
    (result) => {
      const broken = night(null, null, commit(1, null, task(null)), commit(2, 1, task(result)), commit(3, null));
      expect(broken.news).toHaveLength(2);
      const since = task(result === "fails" ? "still fails" : "identical");
      expect(night(broken, result, commit(2, null, task(null)), commit(4, 2, since)).news).toEqual([]);
    },
  );

  test("an old difference from the pin does not excuse a task that was not compared since", () => {
    const first = night(null, "differs", commit(1, null, task(null)), commit(2, 1, task("differs")));
    for (const result of ["not compared", "runs again"] as const)
      expect(night(first, "differs", commit(2, null, task(null)), commit(3, 2, task(result))).uncompared).toHaveLength(
        1,
      );
  });

  test("a slow drift shows, and one slow night does not", () => {
    const driftOf = (times: number[]) =>
      driftsIn(times.map((time, index) => commit(index, null, task("identical", time))));
    expect(driftOf([100, 105, 110, 116, 122, 128, 134])).toMatchObject([{ path: "bell", was: 105, is: 128 }]);
    expect(driftOf([100, 101, 99, 100, 102, 300])).toEqual([]);
  });
});
