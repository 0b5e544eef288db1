import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readLegs } from "../../../../tasks/prism/oracles/declarations.ts";
import { runsOf } from "../../../../tasks/prism/oracles/runs.ts";
import { noteLeftovers, readableBy } from "../../../../tasks/prism/oracles/script-inputs.ts";
import { scratch, writeFiles } from "../../../support/command.ts";

const read = (text: string) =>
  readLegs({ file: "a/oracles.yaml", text }, { own: "a", cases: ["a", "rmf-amr-fd-pulse"], ranks: 2 });

test("the manual's examples are valid", () => {
  const examples = [...readFileSync("docs/prism/oracles.md", "utf8").matchAll(/```yaml\n(.*?)```/gs)];
  expect(examples.map(([, text]) => Object.keys(read(text!)).length)).toEqual([1, 6, 1, 2]);
});

test.each([
  ["bund: { of: divB, max: 1 }", /a\/oracles.yaml:4:5: bund .* Did you mean bound\?/],
  ["bound: { of: divB, max: .nan }", /:4:29: the number \.nan/],
  ["bound: { of: [], max: 1 }", /:4:14: of /],
  ["ranks: 1", /:3:3: leg tests nothing/],
  ["{ health: {}, control: { set: { a: 1 } } }", /must break a bound/],
  ["equivalence: { to: { case: rmf-amr-fd-puls }, max: 0 }", /Did you mean rmf-amr-fd-pulse/],
  ["equivalence: { to: { ranks: 2 }, max: 0 }", /against itself/],
])("%s is a mistake", (leg, message) => {
  expect(() => read(`version: 1\nlegs:\n  leg:\n    ${leg}\n`)).toThrow(message);
});

test("the same edits are the same run, and narrower edits come last", () => {
  const [one] = runsOf("a", { set: { "e.ini/realm.1/ni": 8, ni: 4 } }, 2);
  expect(runsOf("a", { set: { ni: "4", "e.ini/realm.1/ni": 8 } }, 2)).toEqual([one]);
  expect(one.edits).toEqual([
    { key: "ni", value: "4" },
    { file: "e.ini", section: "realm.1", key: "ni", value: "8" },
  ]);
});

test("a script's key leaves out its leftovers, but never hides a change to a file that it rewrites", () => {
  const root = scratch({ "a/check.sh": "cat ../b/*.ini", "a/state": "0", "a/work-cpu/x": "", "b/input.ini": "" });
  const key = () => readableBy(root, "a", "check.sh");
  const runLeaving = (text: string) => {
    const before = key();
    writeFiles(root, { "a/state": text, "a/out/log": text });
    noteLeftovers(root, "a", before);
    return key();
  };
  const settled = runLeaving("1");
  expect(Object.keys(settled)).toEqual(["a/check.sh", "a/state", "b/input.ini"]);
  expect(runLeaving("22")).toEqual(settled);
  writeFiles(root, { "a/state": "edited" });
  expect(key()).not.toEqual(settled);
  expect(runLeaving("edited, then rewritten")).not.toEqual(settled);
});

test("a script's key covers data that it names, but not what its comments name", () => {
  const root = scratch({
    "a/check.sh": "# as run.sh does\ndiff ../b/golden/cpu/digest.txt ../b/work-cpu/digest.txt",
    "b/golden/cpu/digest.txt": "",
    "b/work-cpu/digest.txt": "",
    "run.sh": "",
  });
  expect(Object.keys(readableBy(root, "a", "check.sh"))).toEqual(["a/check.sh", "b/golden/cpu/digest.txt"]);
});

test("a script's key covers the helpers of its helpers", () => {
  const top = scratch({
    "cases/a/check.sh": "python3 measure.py",
    "cases/a/measure.py": 'run("../../lib/oracle.py")',
    "lib/oracle.py": "import norms",
    "lib/norms.py": "",
    "lib/unused.py": "",
  });
  expect(Object.keys(readableBy(`${top}/cases`, "a", "check.sh"))).toEqual([
    "../lib/norms.py",
    "../lib/oracle.py",
    "a/check.sh",
    "a/measure.py",
  ]);
});
