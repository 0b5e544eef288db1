import { expect, test } from "vitest";
import { overallStatus, parseTestStatus } from "../../../tasks/cime/test-status.ts";
import { failedPhase } from "../../../tasks/omega/coupled/run.ts";

const parse = (phases: string) => parseTestStatus(phases.replace(/(PASS|FAIL|PEND) ([^;]+);? ?/g, "$1 T.g.C $2\r\n\n"));

test.each([
  ["PASS RUN", {}, "PASS"],
  ["FAIL RUN; PEND MODEL_BUILD", {}, "PEND"],
  ["PASS MODEL_BUILD", {}, "PASS"],
  ["PASS MODEL_BUILD", { waitForRun: true }, "PEND"],
  ["PASS RUN; FAIL NLCOMP", {}, "NLFAIL"],
  ["PASS RUN; FAIL NLCOMP", { ignoreNamelists: true }, "PASS"],
  ["FAIL NLCOMP; PEND COMPARE_base_rest", {}, "PEND"],
  ["FAIL NLCOMP; FAIL BASELINE master: DIFF; PEND MEMLEAK", {}, "DIFF"],
  ["FAIL BASELINE master: DIFF; FAIL NLCOMP", {}, "DIFF"],
  ["FAIL BASELINE master: ERROR BFAIL no directory", {}, "DIFF"],
  ["FAIL BASELINE master: ERROR no cprnc", {}, "FAIL"],
  ["FAIL BASELINE master: FIELDLIST", {}, "DIFF"],
  ["FAIL BASELINE master: DIFF; FAIL MEMLEAK", {}, "FAIL"],
  ["FAIL COMPARE_base_rest; FAIL BASELINE master: DIFF", {}, "FAIL"],
  ["FAIL MEMLEAK", { ignoreMemleak: true }, "PASS"],
  ["FAIL TPUTCOMP; FAIL MEMCOMP", {}, "PASS"],
  ["FAIL TPUTCOMP", { checkThroughput: true }, "DIFF"],
  ["FAIL MEMCOMP", { checkMemory: true }, "DIFF"],
])("%s with %j is %s", (phases, options, status) => {
  expect(overallStatus(parse(phases), options).status).toBe(status);
});

test.each([
  ["DIFF a RUN", "DIFF is not a status"],
  ["PASS a WALK", "WALK is not a phase"],
  ["PASS a RUN\nFAIL a RUN", "TestStatus:2 is not as CIME writes it: RUN is there twice"],
  ["PASS a XML\nPASS b RUN", "a second test, b"],
])("%j is refused", (text, reason) => {
  expect(() => parseTestStatus(`${text}\n`)).toThrow(
    expect.objectContaining({ reason: expect.stringContaining(reason) }),
  );
});

test("a byte-order mark and blank lines are passed over", () => {
  expect(parseTestStatus("\uFEFFPASS a RUN time=7\n \n")).toEqual({
    test: "a",
    phases: [{ name: "RUN", status: "PASS", comment: "time=7" }],
  });
});

test.each(["\n", "\r\n", "\r"])("with %j, a file that is cut anywhere within a line is unfinished", (end) => {
  const whole = ["PASS a RUN time=7", "PASS a COMPARE_base_rest", "FAIL a MEMLEAK it grew", ""].join(end);
  expect(overallStatus(parseTestStatus(whole)).status).toBe("FAIL");
  for (let length = 1; length < whole.length; length++) {
    const cut = whole.slice(0, length);
    if (/[\r\n]$/.test(cut)) continue;
    for (const text of [cut, `${cut}\0\0\0${end}`]) {
      const parsed = parseTestStatus(text);
      expect([overallStatus(parsed).status, failedPhase(parsed)], text).toEqual(["PEND", "TestStatus"]);
    }
  }
  expect(overallStatus(parseTestStatus(`FAIL a${end}PASS a RUN${end}`)).status).toBe("PEND");
});

test("a coupled test passes only if it ran and every phase passed", () => {
  const phases = ["PASS RUN", "PASS MODEL_BUILD", "PASS RUN; FAIL TPUTCOMP"];
  expect(phases.map((each) => failedPhase(parse(each)))).toEqual([null, "RUN", "TPUTCOMP"]);
});
