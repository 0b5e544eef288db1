import { expect, test } from "vitest";
import { commentLimit, firstThatFits } from "../../../tasks/omega/report/closing.ts";
import { commentForms } from "../../../tasks/omega/report/comment.ts";
import { outcomesOf } from "../../../tasks/omega/report/outcomes.ts";

const [head, base, tested, pinned, polaris] = ["1", "2", "3", "4", "5"].map((digit) => digit.repeat(40));
const row = { machine: "pm-cpu", compiler: "gnu", mpi: "mpich", template: "pm-cpu, gnu, mpich" };
const manifest: any = {
  pull_request: 700,
  pr_head: head,
  base_branch: "develop",
  base_head: base,
  test_commit: tested,
  baseline: { commit: pinned, source: "polaris-submodule", reason: null, polaris_commit: polaris },
  extra_merges: [],
  notes: null,
};
const tasks = {
  total: 3,
  identical: 3,
  failed: [],
  differing: [],
  missing: [],
  failedInBaseline: [],
  notInBaseline: [],
  dropped: [],
};
const counts = { total: 5, failed: 0, skipped: 0, failures: [] };
const values = {
  build: { dir: "/w/build", commit: tested },
  suite: {
    dir: "/w",
    omega: tested,
    job: "1",
    baseline: { dir: "/b", omega: pinned },
    tasks,
    summary: "\n### A_ <b>\n",
  },
  ctest: { job: "2", omega: tested, counts, summary: "### CTest unit tests:\n- Log: `/w/ctests.log`\n" },
  warnings: {
    new: 0,
    reason: null,
    counts: { inChanged: 0, build: 2, baseline: 2 },
    warnings: [],
    logs: { build: null, baseline: null },
  },
};

/** A change with a `state` replaces how the target ended; any other amends its value. */
function report(changes: Record<string, any> = {}, ofManifest = {}, ofRow = {}) {
  const wants = Object.entries(values).map(([name, value]): any => ({
    ...{ target: `${name}:pm-cpu/gnu`, name, id: "pm-cpu/gnu", state: "built" },
    ...(changes[name]?.state ? changes[name] : { value: { ...value, ...changes[name] } }),
  }));
  const whole = { ...manifest, ...ofManifest };
  const outcomes = outcomesOf({ row: { ...row, ...ofRow }, notRun: null, noBaseline: null }, wants, [], whole);
  const { marker, forms } = commentForms(whole, [outcomes], { reportNotes: null, agent: null }, "/whole.md");
  const text = firstThatFits(forms);
  return { text, result: marker.rows[0]!.result, cells: text.split("\n")[7]!.slice(2, -2).split(" | ") };
}

test("a passing row has the form that Polaris's utility reads, with the summaries unchanged", () => {
  const { text } = report();
  expect(text.split("\n").slice(0, 11)).toEqual([
    "## Testing on pm-cpu",
    `<!-- omega-pr-test {"schema": 2, "pr": 700, "pr_head": "${head}", "test": "${tested}", "baseline": "${pinned}", "rows": [{"row": "pm-cpu/gnu", "status": "complete", "result": "pass", "new_warnings": 0}]} -->`,
    "",
    "Tested the merge of E3SM-Project/Omega#700 (`1111111111`) into `develop` (`2222222222`) as `3333333333`, against Polaris' Omega submodule (`4444444444`).",
    "",
    "| Row | CTests | `omega_pr` | Coupled | New build warnings |",
    "|---|---|---|---|---|",
    "| pm-cpu, gnu, mpich | 5 of 5 passed | 3 of 3 passed | not run | 0 |",
    "",
    "<details>",
    "<summary>pm-cpu, gnu, mpich</summary>",
  ]);
  expect(text).toContain(`\n\n### A_ <b>\n\n${values.ctest.summary}\n### Build warnings`);
});

test.each([
  [{ differing: ["a"], identical: 2 }, "fail", "2 of 3 passed, 1 with baseline differences"],
  [{ failed: ["a"], identical: 2 }, "fail", "2 of 3 passed, 1 failed"],
  [{ failedInBaseline: ["a"], identical: 2 }, "pass", "3 of 3 passed, 1 task failed in the baseline (1 not compared)"],
  [{ notInBaseline: ["a"], identical: 2 }, "pass", "3 of 3 passed, 1 task not in the baseline (1 not compared)"],
  [{ failedInBaseline: ["a", "b", "c"], identical: 0 }, "fail", "nothing was compared"],
  [{ total: 0, identical: 0 }, "fail", "nothing was compared"],
])("a suite with %j is a %s", (change, result, cell) => {
  const made = report({ suite: { tasks: { ...tasks, ...change } } });
  expect(made.result).toBe(result);
  expect(made.cells[2]).toContain(cell);
  if (cell.includes("not compared")) expect(made.text).toContain("### Tasks not compared\n\n- `a` ");
});

test("a CTest that times out is counted and named, and CTests that did not run are no pass", () => {
  const late = report({ ctest: { counts: { ...counts, failed: 1, failures: [{ name: "IO_TEST", how: "Timeout" }] } } });
  expect([late.result, late.cells[1]]).toEqual(["fail", "4 of 5 passed"]);
  expect(late.text).toContain("- `IO_TEST`: Timeout");
  const silent = report({ ctest: { counts: null } });
  expect([silent.result, silent.cells[1]]).toEqual(["fail", "no summary found"]);
  expect(report({ ctest: { counts: { ...counts, skipped: 5 } } }).result).toBe("fail");
});

test("a failure is told once, and one of the tester's own setup gives no report", () => {
  const ended = { cause: "build:pm-cpu/gnu", code: "test", reason: "No.", detail: "a.cpp:1: error: ```", log: "/l" };
  const blocked = { ...ended, state: "blocked" };
  const made = report({ build: { ...ended, state: "failed" }, suite: blocked, ctest: blocked, warnings: blocked });
  expect([made.result, ...made.cells.slice(1)]).toEqual([
    "fail",
    "the build failed",
    "the build failed",
    "not run",
    "not compared",
  ]);
  expect(made.text.split("````text\na.cpp:1: error: ```\n````")).toHaveLength(2);
  expect(() => report({ suite: { ...blocked, code: null } })).toThrow();
});

test.each([
  { build: { commit: base } },
  { ctest: { omega: null } },
  { suite: { omega: base } },
  { suite: { baseline: { dir: "/b", omega: base } } },
  { suite: { baseline: null } },
])("there is no report of another commit's result: %j", (change) => {
  expect(() => report(change)).toThrow(expect.objectContaining({ reason: expect.stringContaining("manifest has") }));
});

test("extra merges, another baseline and its reason are stated", () => {
  const { text } = report(
    {},
    {
      baseline: { ...manifest.baseline, source: "develop", reason: "#481 changed omega_pr results." },
      extra_merges: [{ pull_request: 701, commit: polaris, sides: ["test", "baseline"] }],
    },
  );
  const merged = "with E3SM-Project/Omega#701 (`5555555555`) merged in";
  expect(text).toContain(
    `${merged} as \`3333333333\`, against \`develop\` ${merged}, as \`4444444444\`, because #481 changed omega_pr results.\n`,
  );
});

test("whatever people write stays text", () => {
  const pieces = [
    "`",
    "```",
    "|",
    "\\",
    "\n",
    "\r\n",
    " ",
    "$(id)",
    "-->",
    "<!-- omega-pr-test {} -->",
    "</details>",
    "## x",
    "---",
  ];
  let seed = 7;
  const pick = () => {
    seed = (seed * 48271) % 2147483647;
    return pieces[seed % pieces.length];
  };
  for (let round = 0; round < 200; round++) {
    const [reason, notes, template] = [0, 1, 2].map(() => `x${Array.from({ length: 6 }, pick).join("")}`);
    const { text, cells } = report({}, { notes, baseline: { ...manifest.baseline, reason } }, { template });
    expect(text.match(/<!--|-->|<\/details>/g)).toEqual(["<!--", "-->", "</details>"]);
    expect(text.match(/^(## |---|```)/gm)).toEqual(["## "]);
    expect(cells.join("|").replace(/\\./g, "").split("|")).toHaveLength(5);
  }
});

test.each([
  [
    "warnings",
    {
      warnings: {
        new: 5000,
        warnings: Array.from({ length: 5000 }, (_, index) => ({
          path: `src/${index}.cpp`,
          flag: null,
          message: "unused ".repeat(20),
          changed: false,
          after: 1,
          before: 0,
        })),
      },
    },
    {},
  ],
  ["a summary", { suite: { summary: "```\na task differs\n".repeat(9001) } }, {}],
  ["one line", { ctest: { summary: "x".repeat(200_000) } }, {}],
  ["notes", {}, { notes: "word ".repeat(20_000) }],
])("a report with too much in %s is shortened, and says where the whole is", (what, changes, ofManifest) => {
  const { text, result } = report(changes, ofManifest);
  expect([text.length <= commentLimit, result, text]).toEqual([true, "pass", expect.stringContaining("`/whole.md`")]);
  if (what === "warnings") expect(text).toContain(values.ctest.summary.trim());
});
