import { expect, test } from "vitest";
import { commentLimit } from "../../../tasks/github/comments.ts";
import { claimsIn } from "../../../tasks/omega/comments/markers.ts";
import { firstThatFits } from "../../../tasks/omega/report/closing.ts";
import { commentForms } from "../../../tasks/omega/report/comment.ts";
import { gatherEvidence } from "../../../tasks/omega/report/gather.ts";
import { verdictOf } from "../../../tasks/omega/report/verdict.ts";
import { comparisonOf } from "../../support/comparison.ts";

const [head, base, tested, pinned, polaris] = ["1", "2", "3", "4", "5"].map((digit) => digit.repeat(40));
const row = { machine: "pm-cpu", compiler: "gnu", mpi: "mpich", template: "pm-cpu, gnu, mpich" };
const manifest: any = {
  pull_request: 700,
  pr_head: head,
  base_branch: "develop",
  base_head: base,
  test_commit: tested,
  baseline: { commit: pinned, source: "polaris-submodule", reason: null, polaris_commit: polaris },
  polaris_commit: polaris,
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
    ...{ target: `${name}:pm-cpu/gnu`, name, id: "pm-cpu/gnu", state: "built", earlier: [] },
    ...(changes[name]?.state ? changes[name] : { value: { ...value, ...changes[name] } }),
  }));
  const suite = wants[1].value;
  if (suite?.baseline && changes.compare !== null) {
    const paths = ["x", "y", "z"].slice(0, suite.tasks.identical);
    const value = comparisonOf(suite, {
      ...Object.fromEntries(paths.map((path) => [path, "identical"])),
      ...changes.compare,
    });
    wants.push({ target: "compare:pm-cpu/gnu", name: "compare", id: "pm-cpu/gnu", state: "built", earlier: [], value });
  }
  const whole = { ...manifest, ...ofManifest };
  const member = { row: { ...row, ...ofRow }, notRun: changes.notRun ?? null, noBaseline: null };
  const found = gatherEvidence(member, [...wants, ...(changes.more ?? [])], [], whole);
  const evidence = { ...found, expected: changes.expected };
  const rows = [{ row: member.row, evidence, verdict: verdictOf(evidence) }];
  const tester = { reportNotes: null, agent: null };
  const { marker, forms } = commentForms(whole, rows, { mergesAhead: 2, cautions: [] }, tester, "/whole.md");
  const text = firstThatFits(forms);
  const lines = text.split("\n");
  const cells = lines[lines.findIndex((line) => line.startsWith("|---")) + 1]!.slice(2, -2).split(" | ");
  return { text, result: marker.rows[0]!.result, first: lines[3]!, cells };
}

test("a passing row has the form that Polaris's utility reads, with the summaries unchanged", () => {
  const { text } = report();
  expect(text.split("\n").slice(0, 15)).toEqual([
    "## Testing on pm-cpu",
    `<!-- omega-pr-test {"schema": 2, "pr": 700, "pr_head": "${head}", "test": "${tested}", "baseline": "${pinned}", "rows": [{"row": "pm-cpu/gnu", "status": "complete", "result": "pass", "new_warnings": 0}]} -->`,
    "",
    "**✅ Pass: bit for bit in 3 of 3 tasks.**",
    "",
    "⚠️ The coupled tests were not run (`--coupled none`).",
    "",
    "| Row | Result | CTests | `omega_pr` | Coupled | New build warnings |",
    "|---|---|---|---|---|---|",
    "| pm-cpu, gnu, mpich | ✅ pass | 5 of 5 passed | 3 identical | not run | 0 |",
    "",
    "Tested the merge of E3SM-Project/Omega#700 (`1111111111`) into `develop` (`2222222222`) as `3333333333`, against Polaris' Omega submodule (`4444444444`), with Polaris `5555555555`.",
    "",
    "<details>",
    "<summary>pm-cpu, gnu, mpich: summaries, directories and logs</summary>",
  ]);
  expect(text).toContain(`\n\n### A_ <b>\n\n${values.ctest.summary}\n### Build warnings`);
});

test.each([
  [null, "none", "only Polaris compared the fields"],
  [{ x: "not compared" }, "none", "only 2 of 3 tasks were compared, since fields of `x` are missing"],
  [{ x: { change: "NaN", cells: 2 } }, "fail", "`salinity` is NaN in 1 of 3 tasks"],
  [{ x: { change: "shape", shapes: { run: "n=1", reference: "n=2" } } }, "fail", "has the shape (n=1), not (n=2)"],
  [{ x: { linf: 1e-3, relative: 1e-16 } }, "fail", "by up to 1.0e-3 (relative 1.0e-16, round-off)"],
  [{ x: { linf: 1e-3, relative: 1e-16 }, y: { linf: 1e-20, relative: 0.5 } }, "fail", "1.0e-3 (relative 5.0e-1)."],
  [{ x: {} }, "fail", "answers change in 1 of 3 tasks.**"],
])("where Polaris finds all identical, our comparison %j gives the result %s", (compare, result, words) => {
  expect(report({ compare })).toMatchObject({ result, first: expect.stringContaining(words) });
});

test.each([
  [
    { differing: ["a"], identical: 2 },
    4.81e-3,
    "fail",
    "answers change in 1 of 3 tasks, by up to 4.8e-3.** The cause is not known: `develop` is 2 merges ahead",
  ],
  [{ differing: ["a"], identical: 2 }, 3.6e-15, "fail", "by at most 3.6e-15"],
  [{ differing: ["a"], identical: 2 }, "nan", "fail", "`temperature` is NaN in 1 of 3 tasks"],
  [{ differing: ["a"], identical: 2 }, "Infinity", "fail", "`temperature` is infinite"],
  [{ missing: ["b"], identical: 2 }, 0, "fail", "missing or has another shape in 1 of 3 tasks"],
  [{ failed: ["a"], identical: 2 }, 0, "fail", "Fail: `a` fails."],
  [{ failed: ["a"], failedInBoth: ["a"], identical: 2 }, 0, "none", "`a` fails, and fails in the baseline too"],
  [{ failed: ["a", "b"], failedInBoth: ["a"], identical: 1 }, 0, "fail", "Fail: `b` fails."],
  [{ failedInBaseline: ["a"], identical: 2 }, 0, "none", "only 2 of 3 tasks were compared"],
  [{ notInBaseline: ["a"], identical: 2 }, 0, "pass", "bit for bit in 2 of 3 tasks"],
  [{ notInBaseline: ["a", "b", "c"], identical: 0 }, 0, "none", "no task was compared"],
  [{ total: 0, identical: 0 }, 0, "none", "no task was compared"],
])("a suite with %j and a norm of %s has the result %s", (change, linf, result, words) => {
  const made = report({ suite: { tasks: { ...tasks, ...change }, norms: { a: { temperature: { linf } } } } });
  expect([made.result, made.first]).toEqual([result, expect.stringContaining(words)]);
});

test("tests that came and went, slow tasks and the baseline's other Polaris show without a click", () => {
  const { text, result } = report({
    suite: {
      polaris,
      baseline: { dir: "/b", omega: pinned, polaris: base },
      tasks: { ...tasks, dropped: ["ocean/old"] },
      slower: [{ path: "ocean/vmix", seconds: 20, baseline: 2 }],
    },
    more: [{ name: "ctest-changes", id: "pm-cpu/gnu", earlier: [], value: { added: ["NEW"], removed: ["OLD"] } }],
  });
  expect(result).toBe("pass");
  for (const words of [
    "The CTest `OLD` is removed",
    "The CTest `NEW` is added",
    "The task `ocean/old` is removed",
    "`vmix` took 20 s, 10 times the baseline's 2.0 s.",
    "The baseline ran with another Polaris (`2222222222`)",
  ]) {
    expect(text.split("<details>")[0]).toContain(words);
  }
});

test("a row that was not run says why, and claims no test", () => {
  const { text, result, first } = report({ notRun: "the queue is down" });
  expect([result, first]).toEqual(["none", "**⚪ Not run:** the queue is down."]);
  expect(text).not.toContain("Tested");
  expect(claimsIn(text)).toMatchObject([{ status: "not-run", reason: "the queue is down" }]);
});

test("a CTest that times out is counted and named, and CTests that did not run are no pass", () => {
  const late = report({ ctest: { counts: { ...counts, failed: 1, failures: [{ name: "IO_TEST", how: "Timeout" }] } } });
  expect([late.result, late.cells[2]]).toEqual(["fail", "**4 of 5 passed**"]);
  expect(late.text).toContain("- `IO_TEST`: Timeout");
  const silent = report({ ctest: { counts: null } });
  expect([silent.result, silent.cells[2]]).toEqual(["none", "no summary found"]);
  expect(report({ ctest: { counts: { ...counts, skipped: 1 } } }).result).toBe("none");
});

test("a failure is told once, and one of the tester's own setup gives no report", () => {
  const ended = { cause: "build:pm-cpu/gnu", code: "test", reason: "No.", detail: "a.cpp:1: error: ```", log: "/l" };
  const blocked = { ...ended, state: "blocked" };
  const made = report({ build: { ...ended, state: "failed" }, suite: blocked, ctest: blocked, warnings: blocked });
  expect([made.result, made.first]).toEqual(["fail", "**❌ Fail: does not compile: ```` a.cpp:1: ``` ````.**"]);
  expect(made.text.split("````text\na.cpp:1: error: ```\n````")).toHaveLength(2);
  expect(() => report({ suite: { ...blocked, code: null } })).toThrow();
  const baseline = { ...ended, name: "baseline-build", id: "pm-cpu/gnu", state: "failed", earlier: [] };
  const broken = { build: { ...ended, state: "failed" }, suite: blocked, ctest: blocked };
  expect(report({ ...broken, more: [baseline] }).result).toBe("none");
  expect(report({ ...broken, more: [{ ...baseline, detail: "b.cpp:1: error: other" }] }).result).toBe("fail");
  expect(() => report({ ...broken, more: [{ ...baseline, code: "configure" }] })).toThrow();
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
    `${merged} as \`3333333333\`, against \`develop\` ${merged}, as \`4444444444\`, because #481 changed omega_pr results, with Polaris \`5555555555\`.\n`,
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
    expect(cells.join("|").replace(/\\./g, "").split("|")).toHaveLength(6);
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

const changed = { linf: 1e-3, l2: 1e-3, relative: 1e-4 };

test.each([
  [
    { x: changed },
    { X: "why" },
    "Fail: as expected, answers change in 1 of 3 tasks, by up to 1.0e-3 (relative 1.0e-4).**",
  ],
  [{ x: changed, y: changed }, { x: "why" }, "Fail: not as expected, answers change in 1 of 3 tasks"],
  [{ x: { change: "NaN", cells: 1 } }, { x: "why" }, "Fail: not as expected, `salinity` is NaN in 1 of 3 tasks"],
  [{ x: { change: "shape", shapes: { run: "2", reference: "3" } } }, { x: "why" }, "Fail: not as expected"],
  [{ x: changed, y: "not compared" }, { x: "why" }, "Fail: only 1 of 3 tasks was compared"],
  [
    { x: changed },
    { x: "why", y: "why" },
    "Fail: `y` was expected to differ, and no difference was found; as expected",
  ],
  [
    {},
    { xx: "why" },
    "Pass: bit for bit in 3 of 3 tasks; no task is called `xx`, which was expected to differ (did you mean `x`?)",
  ],
  [{ x: changed }, { "/": "why" }, "Fail: not as expected"],
])("with the differences %j, --expect-diffs %j gives %s", (compare, expected, opening) => {
  expect(report({ compare, expected }).text).toContain(opening);
});

test("the reason for an expected difference stays text", () => {
  const { text } = report({ compare: { x: changed }, expected: { x: "a | b\n<!-- `c` *d*" } });
  expect(text).toContain("| Expected to differ | Reason |");
  expect(text).toContain("| `x` | a \\| b &lt;!-- \\`c\\` \\*d\\* | `salinity` 1.0e-3");
  expect(text).not.toContain("| What happened |");
});
