import { describe, expect, test } from "vitest";
import { parseSourceRecord } from "../../../tasks/builds/build-files.ts";
import { makeFinished, makeTrouble, opensError, percentBuilt } from "../../../tasks/builds/logs.ts";
import { sortTasks } from "../../../tasks/omega/polaris/comparison.ts";
import { parseCTestLog } from "../../../tasks/omega/polaris/ctest-log.ts";
import { provenanceReasons, recordReasons, resultsReasons } from "../../../tasks/omega/polaris/matching.ts";
import { parseProvenance, parseResults } from "../../../tasks/omega/polaris/suite-files.ts";

const [omega, polaris, other] = ["a", "b", "c"].map((digit) => digit.repeat(40)) as [string, string, string];
const wanted = { machine: "chrysalis", compiler: "intel", suite: "omega_pr", omega, polaris };
const command = "/env/bin/polaris suite -c ocean -t omega_pr --model omega";

function provenance(changes: Record<string, string | null> = {}) {
  const entries = {
    "polaris git version": "1.1.0-4-gbbbbbbb",
    "polaris git hash": polaris,
    "component git version": "v0.2.0-7-gaaaaaaa",
    "component git hash": omega,
    command,
    machine: "chrysalis",
    compiler: "intel",
    "build type": "Release",
    "component git log": "\n  aaaaaaa machine: only a subject",
    ...changes,
  };
  const lines = Object.entries(entries).flatMap(([label, value]) => (value === null ? [] : `${label}: ${value}\n\n`));
  return `*****\n${lines.join("")}tasks:\nmachine: too late\n*****\n`;
}

describe("a suite run as a baseline", () => {
  const reasons = (text: string) => provenanceReasons(parseProvenance(text), wanted);

  test("matches, however its lines end and its options are spelled", () => {
    expect(reasons(provenance())).toEqual([]);
    expect(reasons(provenance().replaceAll("\n", "\r\n"))).toEqual([]);
    expect(reasons(provenance({ command: "polaris suite -t nightly --task_suite=omega_pr" }))).toEqual([]);
  });

  test.each([
    [{ machine: "pm-cpu" }, "its machine is pm-cpu, not chrysalis"],
    [{ compiler: null }, "its compiler is not recorded, not intel"],
    [{ "build type": "Debug" }, "its build type is Debug, not Release"],
    [{ "component git hash": null, "component git version": "v1-dirty" }, "its Omega commit is not recorded"],
    [{ "component git hash": other }, "its Omega commit is cccccccccc, not aaaaaaaaaa"],
    [
      { "component git hash": `${omega} (at setup, not build)` },
      "its Omega commit was recorded at setup, not at build time",
    ],
    [{ "component git version": "v1-dirty (at setup, not build)" }, "its Omega tree was dirty"],
    [{ "polaris git hash": other }, "its Polaris commit is cccccccccc, not bbbbbbbbbb"],
    [{ "polaris git version": "1.1-dirty" }, "its Polaris tree was dirty"],
    [{ command: null }, "its command is not recorded"],
    [{ command: `${command} -w /it's` }, "its command cannot be split into words"],
    [{ command: "polaris setup -t omega_pr -f x.cfg" }, "it was not set up by polaris suite"],
    [{ command: `${command} -t nightly` }, "its suite is nightly, not omega_pr"],
    [{ command: `${command} --config_file=x.cfg` }, "it was set up with a config file"],
    [{ command: `${command} --cmake_flags -DX=1` }, "it was set up with --cmake_flags"],
  ])("fails one test with %j", (changes, reason) => expect(reasons(provenance(changes))).toEqual([reason]));

  test.each([
    ['{"complete": true, "new": 1}', []],
    ['{"complete": true, "summary": {"failed": 2}}', ["2 of its tasks failed"]],
    ['{"complete": false, "summary": {"pending": 3}}', ["its results are not complete", "3 of its tasks did not run"]],
    ['{"complete": tr', ["it has no readable results"]],
    [null, ["it has no readable results"]],
  ])("is judged by the results %s", (text, expected) => expect(resultsReasons(parseResults(text))).toEqual(expected));
});

test("a build serves only if it was clean, of the commit, and ran to its end", () => {
  const reasons = (text: string) => recordReasons(parseSourceRecord(text), wanted);
  expect(reasons(`hash: ${omega}\ndescribe: v1\nclean_build: true\n`)).toEqual([]);
  expect(reasons(`hash: ${omega}\ndescribe: v1-dirty\n`)).toEqual([
    "its Omega tree was dirty",
    "it did not start from an empty directory",
  ]);
  expect(makeTrouble("[ 98%] Linking\n[100%] Built target omega\n")).toBeNull();
  expect(makeTrouble("[100%] Linking\ngmake[2]: *** [test/x] Error 1\n")).toMatch("make failed");
  expect(makeTrouble("[ 60%] Built target omega.exe\n")).toMatch("before make had finished");
});

test.each([
  ["/t/a.cpp:9:2: error: no such thing", true],
  ["/t/a.cpp:1:10: fatal error: x.h: No such file or directory", true],
  ['/t/b.cu(31): error: identifier "x" is undefined', true],
  ["/t/c.F90(4): error #6404: This name does not have a type", true],
  ["Error: Symbol 'x' has no IMPLICIT type", true],
  ["CMake Error at CMakeLists.txt:7 (message):", true],
  ["a.cpp:(.text+0x5): undefined reference to `f()'", true],
  ["make[2]: *** [src/a.o] Killed", true],
  ["[ 10%] Building CXX object src/Error.cpp.o", false],
  ["/t/a.cpp:9:2: warning: unused result: error: ignored [-Wunused]", false],
  ["-- Performing Test HAS_error - Failed", false],
])("%s opens an error: %s", (line, expected) => expect(opensError(line)).toBe(expected));

describe("CTest's summary", () => {
  test("is the last one, and names tests that time out or crash", () => {
    const log = `100% tests passed, 0 tests failed out of 9
40% tests passed, 3 tests failed out of 5

The following tests did not run:
\t  5 - GPU_TEST (Skipped)

The following tests FAILED:
\t  2 - HALO_TEST (Failed)    unit
\t  3 - IO_TEST (Timeout)
\t  4 - EOS_TEST (Subprocess aborted)
`;
    expect(parseCTestLog(log)).toEqual({
      total: 5,
      failed: 3,
      skipped: 1,
      failures: [
        { name: "HALO_TEST", how: "Failed" },
        { name: "IO_TEST", how: "Timeout" },
        { name: "EOS_TEST", how: "Subprocess aborted" },
      ],
    });
  });

  test("may be absent", () => expect(parseCTestLog("No tests were found!!!\n")).toBeNull());
});

test("tasks are sorted by what really happened to them", () => {
  const task = (path: string, execution: string, baseline: string | null, more = {}) => ({
    path,
    status: execution === "pass" && baseline !== "fail" ? "pass" : "fail",
    execution,
    baseline,
    ...more,
  });
  const norms = (linf: unknown) => ({ baseline_diffs: { temperature: { l1: 0, linf } } });
  const tasks = [
    task("same", "pass", "pass"),
    task("compares-nothing", "pass", null),
    task("crashed", "fail", null),
    task("differs", "pass", "fail", norms("NaN")),
    task("lost-a-file", "pass", "fail", norms(0)),
    task("broken-before", "pass", "fail", norms(0)),
    task("broken-before-yet-differs", "pass", "fail", norms(1e-12)),
    task("broken-before-and-unphysical", "pass", "fail", { cf: "fail" }),
    task("new", "pass", "fail"),
  ];
  const baseline = [...tasks.slice(0, -1), { path: "gone" }].map(({ path }) =>
    task(path, path.startsWith("broken") ? "fail" : "pass", null),
  );
  expect(sortTasks(tasks, baseline)).toEqual({
    total: 9,
    identical: 1,
    failed: ["crashed", "broken-before-and-unphysical"],
    missing: ["lost-a-file"],
    differing: ["differs", "broken-before-yet-differs"],
    failedInBaseline: ["broken-before"],
    notInBaseline: ["new"],
    dropped: ["gone"],
    failedInBoth: ["broken-before-and-unphysical"],
    withoutComparison: ["compares-nothing"],
  });
});

test.each([
  ["[  5%] Building a.o\n[ 42%] Building b.o\nb.cpp:1: warning: [99%] odd\n", "42%"],
  ["[1/8] Building a.o\r\n[3/8] Building b.o\r\n", "37%"],
  ["-- Configuring done\n", null],
])("a build's progress is the last that its log shows: %j", (log, percent) => expect(percentBuilt(log)).toBe(percent));

test("norms that Python wrote as bare words are read, and text that has such words is left alone", () => {
  const text =
    '{"tasks": [{"path": "a \\" NaN", "status": "fail", "baseline_diffs": {"t": {"l1": NaN, "l2": -Infinity}}}]}';
  expect(parseResults(text)?.tasks).toMatchObject([
    { path: 'a " NaN', baseline_diffs: { t: { l1: "NaN", l2: "-Infinity" } } },
  ]);
});

test("a build that stops while it links its last program has not finished", () => {
  const linking = "[ 98%] Built target omega.exe\n[100%] Linking CXX executable testTracers.exe\n";
  expect([linking, `${linking}[100%] Built target testTracers.exe\n`].map(makeFinished)).toEqual([false, true]);
});
