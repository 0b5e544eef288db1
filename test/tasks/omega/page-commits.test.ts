import { expect, test } from "vitest";
import { seriesCharts } from "../../../cli/page/charts.ts";
import type { TaskChange, TestedCommit } from "../../../tasks/omega/history/values.ts";
import { commitsSection } from "../../../tasks/omega/page/commits.ts";

const hash = (number: number) => `${number}`.repeat(40);
const field = { file: "output.nc", variable: "temperature", linf: 1, l2: 1 };
const changes: Record<string, Omit<TaskChange, "path">> = {
  first: { result: null, difference: null, seconds: 10 },
  same: { result: "identical", difference: null, seconds: 11 },
  small: { result: "differs", difference: { ...field, change: "values", relative: 2e-15 }, seconds: 12 },
  nan: { result: "differs", difference: { ...field, change: "NaN", cells: 3, relative: 0 }, seconds: 13 },
  unknown: { result: "not compared", difference: null, seconds: null },
};
const commit = (number: number, since: number | null, change?: string): TestedCommit => ({
  commit: hash(number),
  pr: number,
  title: "A change",
  date: "2026-01-01T00:00:00Z",
  state: change ? "ran" : "not run",
  since: since === null ? null : hash(since),
  tasks: change ? [{ path: "bell<b>", ...changes[change]! }] : [],
});
const commits = [
  commit(1, null, "first"),
  commit(2, 1, "same"),
  commit(3, null),
  commit(4, 2, "small"),
  commit(5, 4, "nan"),
  commit(6, 5, "unknown"),
];
const { blocks } = commitsSection({ row: "aurora/intel", polaris: hash(9), commits });
const charts = blocks.filter((block) => block.type === "chart");

test("the charts have each commit that ran, and only an identical task has the size zero", () => {
  expect(charts.map(({ steps }) => steps.join())).toEqual(["#1,#2,#4,#5,#6", "#1,#2,#4,#5,#6"]);
  expect(charts.map(({ series }) => series[0]!.values)).toEqual([
    [null, 0, 2e-15, "NaN", "not compared"],
    [10, 11, 12, 13, null],
  ]);
  const [sizes, times] = charts.map((chart) => seriesCharts(chart).markup);
  expect([sizes!.match(/<circle/g)?.length, times!.match(/<circle/g)?.length]).toEqual([2, 4]);
  expect(sizes).toContain(">NaN<");
  expect(`${sizes}${times}`).not.toMatch(/="[^"]*NaN|<figcaption>bell<b>/);
});

test("a change is not laid to one merge if the merge before it was not run", () => {
  const { rows } = blocks.find((block) => block.type === "table")!;
  expect(rows.map((row) => JSON.stringify(row).includes("any merge since"))).toEqual([true, false, false]);
});
