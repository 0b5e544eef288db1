import { readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import * as h5 from "h5wasm/node";
import { expect, test } from "vitest";
import { visitDatasets } from "../../tasks/prism/digest/visit.ts";
import { digestDirectory } from "../../tasks/prism/digest/write.ts";
import { run, scratch, writeFiles } from "../support/command.ts";

await h5.ready;
const name = "a-05-proc0.h5";

function caseWith(datasets: Record<string, [shape: number[], value: (at: number) => number]>) {
  const cwd = scratch({ "input.ini": "[grid]\nngc = 1\n" });
  const file = new h5.File(join(cwd, name), "w");
  file.create_group("a-b-group");
  for (const [name, [shape, value]] of Object.entries(datasets)) {
    const data = new Float64Array(shape.reduce((a, b) => a * b, 1)).map((_, at) => value(at));
    file.create_dataset({ name, shape, data });
  }
  file.close();
  return { cwd, digest: (...args: string[]) => run(["digest", ...args], { cwd }) };
}

test("write drops ghost cells, and compare gives each exit status", async () => {
  const { cwd, digest } = caseWith({ "b-p-Bx": [[3, 3, 4], (at) => at] });
  expect((await digest("write", "out", name, name, "--case-dir", ".")).status).toBe(0);
  const written = readFileSync(join(cwd, "out"), "utf8");
  expect(written).toBe(
    "# step\tvariable\tcount\tmin\tmax\tsum\tsum_sq\n" +
      "05\tBx\t2\t1.7000000000000000e+01\t1.8000000000000000e+01\t3.5000000000000000e+01\t6.1300000000000000e+02\n",
  );
  writeFiles(cwd, { golden: written.replace("3.5", "3.6") });
  expect(await digest("compare", "out", "out")).toMatchObject({ status: 0, stdout: "match: 1 rows compared\n" });
  expect(await digest("compare", "out", "golden")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("MISMATCH 05 / Bx: sum"),
  });
  expect(JSON.parse((await digest("compare", "out", "golden", "--atol", "2", "--json")).stdout).passed).toBe(true);
  writeFiles(cwd, { overflown: written.replace(/\S+\n$/, "inf\n") });
  expect((await digest("compare", "overflown", "overflown")).status).toBe(1);
  expect((await digest("compare", "overflown", "overflown", "--no-finite")).status).toBe(0);
  expect((await digest("compare-residuals", "out", "absent")).status).toBe(2);
  expect((await digest("compare", "out", "out", "--rtol", "x")).status).toBe(2);
  expect((await digest("write", name, name)).status).toBe(2);
});

test("a bad checkpoint gets one line with its name and the cause", async () => {
  const { cwd, digest } = caseWith({ "b-p-Bx": [[9, 9, 9], (at) => at] });
  truncateSync(join(cwd, name), 4000);
  expect(await digest("write", "out", name)).toMatchObject({
    status: 1,
    text: expect.stringMatching(/^error: a-05-proc0.h5: the file is truncated: it has 4000 of its \d+ bytes\n$/),
  });
  writeFiles(cwd, { [name]: "some text" });
  await expect(digestDirectory(cwd)).rejects.toThrow(`${name}: not an HDF5 file`);
});

test("the scan sees what the digest leaves out", async () => {
  const { cwd } = caseWith({
    "b-p-Bx": [[3, 3, 3], (at) => (at ? 1 : NaN)],
    "b-p-div_B": [[2], () => Infinity],
    "a-b-group/inner": [[1], () => NaN],
    odd: [[1], () => -Infinity],
  });
  const { text, nonFinite } = await digestDirectory(cwd, { scan: true });
  expect(text).not.toMatch(/nan|inf/);
  expect(nonFinite.map(({ dataset }) => dataset)).toEqual(["a-b-group/inner", "b-p-Bx", "b-p-div_B", "odd"]);
});

test("a dataset larger than one read is visited whole and in order", async () => {
  const { cwd } = caseWith({ "b-p-Bx": [[61, 71, 83], (at) => at] });
  const cell = (at: number) =>
    ((Math.floor(at / 81 / 69) + 1) * 71 + (Math.floor(at / 81) % 69) + 1) * 83 + (at % 81) + 1;
  const seen: unknown[] = [];
  await visitDatasets(
    join(cwd, name),
    ({ variable, shape, values }) =>
      seen.push(
        variable,
        shape,
        values.every((value, at) => value === cell(at)),
      ),
    { ngc: 1 },
  );
  expect(seen).toEqual(["Bx", [59, 69, 81], true]);
});
