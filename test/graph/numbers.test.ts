// Numbers are kept exactly or refused, wherever they come from.
import { describe, expect, test } from "vitest";
import { checkValueSize, fill, parseTemplate, parseValue, pathOf, referencesIn } from "../../graph/index.ts";
import { project } from "../support/project.ts";

const big = "9007199254740993";
const reasonFor = (act: () => unknown) => {
  try {
    act();
  } catch (error: any) {
    return error.reason;
  }
};
const refusal = (text: string) => reasonFor(() => parseValue(text, {}, "log"));
const evaluated = (expression: string) => fill(`\${{ ${expression} }}`, () => [1e-20, 0.1 + 0.2, 1e21], new Set());

describe("a value", () => {
  test.each([
    "9007199254740991",
    "10000000000000000",
    "0.10000000000000001",
    "1.000000000000000056e-01",
    "2.9802322387695312e-08",
    "4.9406564584124654e-324",
    "1.50000000000000000000000",
    "0.000000000000000000e+00",
    "-1E21",
    `["\\\\", "${big}", "\\"1e999"]`,
  ])("keeps %s", (text) => expect(parseValue(text, {}, "log")).toEqual(JSON.parse(text)));

  test.each([
    big,
    `-${big}`,
    `${big}.0`,
    "1152921504606846976",
    "1000000000000000000000",
    "1e999",
    "1e-999",
    "3.14159265358979323846",
    "0.10000000000000002000001",
    `{"a\\\\": [1, ${big}]}`,
  ])("refuses %s", (text) => expect(refusal(text)).toMatch(/cannot be kept exactly. Put it in quotes/));

  test("is refused when too deep or too large", () => {
    expect(refusal(`${"[".repeat(100_000)}${"]".repeat(100_000)}`)).toContain("nested more than 200 deep");
    expect(refusal(JSON.stringify(Array(1000).fill(["[[["])))).toBeUndefined();
    expect(refusal(`"${"1".repeat(2 ** 24 - 2)}"`)).toBeUndefined();
    expect(reasonFor(() => checkValueSize(2 ** 24 + 1, "log"))).toContain("over 16 MiB");
  });
});

describe("an expression", () => {
  test.each([
    ["format('{0} {1}', 1e-20, list[1])", "1e-20 0.30000000000000004"],
    ["join(list, ' ')", "1e-20 0.30000000000000004 1e+21"],
    ["join(fromJSON('[1.5e-17, 0]'))", "1.5e-17,0"],
    ["toJSON(list[0])", "1e-20"],
    ["0xff", 255],
  ])("%s keeps every digit", (expression, value) => expect(evaluated(expression)).toBe(value));

  test.each([big, "1e999", "Infinity", "0xffffffffffffffff", `fromJSON('[${big}]')`])("%s is refused", (expression) =>
    expect(() => evaluated(expression)).toThrow("Put it in quotes"),
  );

  test("names what it reads", () => {
    const template = parseTemplate(
      "${{ a.b['c.d'][0].*.null }} ${{ !true && stem(e[f.g].h) || (i).j == 'k' || l[*] }}",
    );
    expect(referencesIn(template)).toEqual([["a", "b", "c.d", "0", "*", "null"], ["e"], ["f", "g"], ["i"], ["l", "*"]]);
    expect(template.map((part) => typeof part !== "string" && pathOf(part)?.[0])).toEqual(["a", false, undefined]);
  });
});

describe.concurrent("a pipeline", () => {
  test("keeps the digits in for, env and a text's default", async () => {
    const here = project(`
      params: { seed: { default: ${big} } }
      targets:
        a: { for: [${big}, 1e999], env: { A: ${big}, B: "\${{ params.seed }}" }, run: echo $item $A $B >>$RAN }`);
    await here.make();
    expect(here.ran()).toEqual([`1e999 ${big} ${big}`, `${big} ${big} ${big}`]);
  });

  test.each([
    `targets: { a: { uses: any.kind, with: { seed: ${big} } } }`,
    "targets: { a: { uses: any.kind, with: { seed: .inf } } }",
    `targets: { a: { env: { A: "\${{ ${big} }}" }, run: echo a >>$RAN } }`,
    `targets: { a: { env: { A: "\${{ fromJSON('${big}') }}" }, run: echo a >>$RAN } }`,
    `targets: { a: { env: { A: "\${{ b }}" }, run: echo a >>$RAN }, b: { run: echo ${big} >$VALUE } }`,
    `params: { n: { type: number, default: ${big} } }\ntargets: { a: { run: echo a >>$RAN } }`,
  ])("refuses %s", async (pipeline) => {
    const here = project(pipeline);
    const { status, text } = await here.run(["make"]);
    expect(text).toContain("cannot be kept exactly");
    expect([status === 0, here.ran()]).toEqual([false, []]);
  });
});
