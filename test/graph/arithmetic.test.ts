import { expect, test } from "vitest";
import { fill, type Json } from "../../graph/index.ts";

const names: Record<string, Json> = {
  n: 10,
  "n-1": "named",
  text: "3.10",
  row: { n: 4, b: 1 },
  rows: [{ n: 1 }, { n: 7 }],
};
const value = (source: string) => fill(`\${{ ${source} }}`, (name) => names[name] ?? null, new Set());

test.each<[string, Json]>([
  ["1 + 2 * 3", 7],
  ["(1+2)*3", 9],
  ["n - 1 - 2", 7],
  ["n-1", "named"],
  ["n -1", 9],
  ["-2 ** 2", -4],
  ["2 ** 3 ** 2", 512],
  ["2 ** -1", 0.5],
  ["64 ** (1/3)", 4],
  ["0.1 * 3", 0.3],
  ["1 / 3 * 3", 1],
  ["1 / 3", 1 / 3],
  ["1e-3 + 1", 1.001],
  ["-7 % 3", 2],
  ["ceil(n / 4) + floor(-0.5) + round(2.5) + abs(-1) + sqrt(9)", 9],
  ["text * 2", 6.2],
  ["n + 1 > 10 && 'a+b' || 'c'", "a+b"],
  ["max(rows.*.n) * min(row.n, 2)", 14],
  ["rows[n - 9].n", 7],
  ["rows[*].n", [1, 7]],
  ["range(1, 3)", [1, 2, 3]],
  ["range(1, 0)", []],
  ["range(0.3, 0, -0.1)", [0.3, 0.2, 0.1, 0]],
  ["pick(row, 'n', 'x')", { n: 4, x: null }],
  ["concat(range(1, 2), null, rows.*.n)", [1, 2, 1, 7]],
])("%s", (source, expected) => expect(value(source)).toEqual(expected));

test.each([
  ["1 / 0", "divides by zero"],
  ["2 ** 53 + 1", "exactly"],
  ["9 ** 9 ** 9", "exactly"],
  ["1e-300 * 1e-300", "exactly"],
  ["sqrt(-1)", "negative"],
  ["'a' + 1", 'given "a"'],
  ["nothing + 1", "given null"],
  ["1 +", "each side"],
  ["range(1, 1e15)", "limit is 100000"],
  ["range(1, 2, 0)", "cannot be 0"],
  ["row.n-1", "n - 1"],
  [`${"-".repeat(9000)}1`, "nested"],
])("refusal %#", (source, message) => expect(() => value(source)).toThrow(message));

test("whole numbers come out as they do in JavaScript", () => {
  let seed = 1;
  const below = (limit: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  const term = (depth: number): string => {
    if (depth === 0) return String(below(9) + 1);
    const sum = `${term(depth - 1)} ${"+-*"[below(3)]} ${term(below(depth))}`;
    return [sum, `(${sum})`, `-(${sum})`][below(3)] as string;
  };
  for (let round = 0; round < 300; round++) {
    const source = term(4);
    expect(value(source), source).toBe(new Function(`return ${source}`)() + 0);
  }
});
