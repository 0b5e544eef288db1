import { expect, test } from "vitest";
import { ghostWidth } from "../../../../tasks/prism/digest/checkpoints.ts";
import { compareDigests, compareResiduals } from "../../../../tasks/prism/digest/index.ts";
import { parseReal, scientific } from "../../../../tasks/prism/digest/numbers.ts";
import { scratch } from "../../../support/command.ts";
import { seeded } from "../../../support/random.ts";

const text = (text: string) => ({ name: "file", text });
const digest = (...rows: string[]) => text(rows.map((row) => `5 ${row}\n`.replaceAll(" ", "\t")).join(""));
const residuals = (...rows: string[]) => text(['VARIABLES="it" "time" "rq1" "rq2"', ...rows, ""].join("\n"));

test("numbers are printed as C prints them, and read back unchanged", () => {
  expect([-0, 250746534 + 161 / 512, 250746534 + 163 / 512, 5e-324, -Infinity, NaN].map(scientific)).toEqual([
    "-0.0000000000000000e+00",
    "2.5074653431445312e+08",
    "2.5074653431835938e+08",
    "4.9406564584124654e-324",
    "-inf",
    "nan",
  ]);
  const { below } = seeded(1);
  for (let round = 0; round < 2000; round++) {
    const [value] = new Float64Array(Uint32Array.of(below(2 ** 32), below(2 ** 32)).buffer);
    expect(parseReal(scientific(value!))).toBe(value);
  }
});

test("zeros cannot pass for a small field, unless atol says so", () => {
  const [zeros, golden] = [digest("Bx 8 0 0 0 0"), digest("Bx 8 -1e-7 1e-7 0 1e-14")];
  expect(compareDigests(zeros, golden).findings).toMatchObject([
    { label: "MISMATCH", step: "5", variable: "Bx", statistic: "min", tolerance: 1e-3 * 1e-7 + 1e-6 * 1e-7 },
  ]);
  expect(compareDigests(zeros, golden, { atol: 1e-3 })).toEqual({ passed: true, compared: 1, findings: [] });
});

test("each statistic's floor follows the family's size, whatever that is", () => {
  const { below } = seeded(2);
  for (let round = 0; round < 200; round++) {
    const [m, count, column] = [10 ** (3 - below(15)), 1 + below(5000), below(4)];
    const floor = 1e-3 * Math.min(1, [m, m, m * count, m * m * count][column]!);
    const off = (by: number) =>
      digest(`j_1 ${count} ${-m} 0 0 0`, `j_2 ${count} ${[0, 0, 0, 0].with(column, by).join(" ")}`);
    expect([0.99, 1.01].map((part) => compareDigests(off(part * floor), off(0)).passed)).toEqual([true, false]);
  }
});

test("findings come in groups, and metadata fails only when strict", () => {
  const [produced, golden] = [digest("a 08 0 0 0 0", "b 1 0 0 0 0"), digest("a 8 0 0 0 0", "c 1 0 0 0 0")];
  expect(compareDigests(produced, golden).findings.map(({ line }) => line)).toEqual([
    "MISSING 5 / c: only in the golden",
    "EXTRA 5 / b: not in the golden",
    "MISMATCH 5 / a: count: produced 08, golden 8",
  ]);
  const [moved, origin] = [digest("origin 3 1 1 1 1"), digest("origin 3 2 2 2 2")];
  expect(compareDigests(moved, origin)).toMatchObject({ passed: true, findings: [{ label: "SKIP_METADATA" }] });
  expect(compareDigests(moved, origin, { strictMetadata: true }).passed).toBe(false);
});

test.each([
  ["nan", "nan", {}, false],
  ["inf", "inf", {}, false],
  ["1", "inf", {}, false],
  ["inf", "inf", { finite: false }, true],
  ["1.0000000000000002", "1", {}, true],
  ["1.0000000000000002", "1", { exact: true }, false],
])("%s against %s with %j: %s", (a, b, rules, passed) => {
  expect(compareDigests(digest(`a 1 0 1 ${a} 1`), digest(`a 1 0 1 ${b} 1`), rules).passed).toBe(passed);
  expect(compareResiduals(residuals(`+1 0 ${a} 0`), residuals(`+1 0 ${b} 0`), rules).passed).toBe(passed);
});

test.each([
  [text("# step\n"), "has no rows"],
  [digest("a 1 0 0 0 0", "a 1 0 0 0 0"), "line 2 repeats the row 5 / a"],
  [digest("a 1 0 0"), "line 1 needs 7"],
  [digest("a 1 0  0 0"), "max that is not a number"],
  [text("a-1-proc0.h5\ta\t1\t0\t0\t0\t0\n"), "old format"],
])("a malformed digest is refused: %#", (bad, cause) => {
  expect(() => compareDigests(bad, bad)).toThrow(new RegExp(`^file: .*${cause}`));
});

test("residuals compare time relatively, and the rest by their row's size", () => {
  const golden = residuals("+1 +0.1E-011 +0.4E-005 +0.2E-015");
  const against = (row: string, rules = {}) => compareResiduals(residuals(row), golden, rules);
  expect(against("1 1e-12 4e-6 9e-16").passed).toBe(true);
  expect(against("1 1.0001e-12 4e-6 0").findings).toMatchObject([{ step: "1", variable: "time" }]);
  expect(against("1 1e-12 0.0 0.0").findings).toMatchObject([{ variable: "rq1" }]);
  expect(against("1 0.0 0.0 0.0", { atol: 1e-3 }).passed).toBe(true);
  expect(against("1 1e-12").findings).toMatchObject([{ statistic: "columns" }]);
  expect(against("1\n2").findings).toMatchObject([{ statistic: "rows" }]);
  expect(compareResiduals(text("other\n1"), golden).findings).toMatchObject([{ statistic: "header" }]);
  expect(() => compareResiduals(residuals(), residuals())).toThrow("no rows");
});

test("a family of zeros is judged by the smallest field, and not by metadata", () => {
  const beside = (jz: number, ...rows: string[]) => digest(`Jz 8 0 ${jz} 0 0`, "time_iteration 1 5 5 5 25", ...rows);
  const others = ["Bx 8 0 1e-7 0 0", "res_Bx 8 0 1e11 0 0"];
  const passes = (jz: number, ...rows: string[]) => compareDigests(beside(jz, ...rows), beside(0, ...rows)).passed;
  expect([passes(1e-11, ...others), passes(1e-9, ...others), passes(1e-20)]).toEqual([true, false, false]);
  expect(compareResiduals(residuals("+1 1.0 5e-4 0.0"), residuals("+1 1.0 0.0 0.0")).passed).toBe(false);
});

test("a given rtol lowers the floor with it", () => {
  const [ours, theirs] = [digest("rho 8 1 1.00005 8 8"), digest("rho 8 1 1 8 8")];
  const rules = [{}, { rtol: 1e-4 }, { rtol: 1e-6 }, { rtol: 0 }, { rtol: 0, atol: 1e-3 }];
  expect(rules.map((each) => compareDigests(ours, theirs, each).passed)).toEqual([true, true, false, false, true]);
  expect(compareResiduals(residuals("1 0 1.00005"), residuals("1 0 1.0"), { rtol: 1e-12 }).passed).toBe(false);
});

test.each(["****", "1.0E-03*****", "+NaN(0x1)", "-nan(ind)", "-1.#IND", "NaNQ", "Infinity,", "#####"])(
  "%s matches nothing",
  (lost) => {
    expect(compareResiduals(residuals(`1 ${lost}`), residuals(`1 ${lost}`)).passed).toBe(false);
  },
);

test("Fortran's other exponents are numbers", () => {
  expect(["1.5D+02", "-0.25-100", "1-100"].map(parseReal)).toEqual([150, -0.25e-100, undefined]);
});

test("a file that is not text is refused at its start, and a CRLF may straddle two reads", () => {
  const crlf = `#${"-".repeat(2 ** 16 - 2)}\r\nbad\r\n`;
  const dir = scratch({ binary: "\0", line: "x".repeat(2 ** 21), crlf });
  for (const compare of [compareDigests, compareResiduals]) {
    expect(() => compare(`${dir}/binary`, `${dir}/binary`)).toThrow("binary: it is binary");
    expect(() => compare(`${dir}/line`, `${dir}/line`)).toThrow("more than 1 MiB");
  }
  expect(() => compareDigests(`${dir}/crlf`, `${dir}/crlf`)).toThrow("line 2 needs 7");
});

test("CRLF and a byte-order mark read as clean", () => {
  const saved = (clean: { text: string }) => text(`\uFEFF${clean.text.replaceAll("\n", "\r\n")}`);
  expect(compareDigests(digest("a 1 0 0 0 0"), saved(digest("a 1 0 0 0 0"))).passed).toBe(true);
  expect(compareResiduals(residuals("1 2"), saved(residuals("1 2"))).passed).toBe(true);
  expect(ghostWidth([text("; ngc = 1\n"), saved(text(" ngc=3 ; cells\nngc = 6\n"))])).toBe(3);
});

test("blank lines, trailing space and a key's letter case change nothing, and headings are no rows", () => {
  const padded = (clean: { text: string }) => text(`\n${clean.text.replaceAll("\n", " \n\n")}`);
  const golden = residuals("1 1.0E-3 1.0 1.0");
  expect(compareResiduals(golden, padded(golden))).toMatchObject({ passed: true, compared: 1 });
  expect(compareResiduals(padded(residuals("1 1.0009E-3 1.0 1.0")), padded(golden)).passed).toBe(false);
  for (const empty of [padded(residuals()), residuals('ZONE T="1"')])
    expect(() => compareResiduals(empty, empty)).toThrow("no rows");
  expect(ghostWidth([text("NGC = 3")])).toBe(3);
});
