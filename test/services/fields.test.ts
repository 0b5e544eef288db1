// `fields.py` on real netCDF files, with Debian's xarray and a few lines in the place of Polaris.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { compareTasks, type TaskComparison } from "../../tasks/omega/compare/comparison.ts";
import { parseFieldList, sizesIn } from "../../tasks/omega/compare/field-list.ts";
import { scratch } from "../support/command.ts";

const support = join(import.meta.dirname, "support");
const program = join(import.meta.dirname, "../../tasks/omega/compare/fields.py");
let cwd: string;
let tasks: TaskComparison[];

beforeAll(() => {
  cwd = scratch();
  const python = (...args: string[]) =>
    execFileSync("/usr/bin/python3", ["-B", ...args], { cwd, env: { PYTHONPATH: support }, encoding: "utf8" });
  const listed = (run: string) => {
    python(program, "list", join(cwd, run), "suite", `${run}.json`);
    const list = parseFieldList(readFileSync(join(cwd, `${run}.json`), "utf8"))!;
    return { list, tasks: Object.keys(list.tasks).map((path) => ({ path, status: "pass", execution: "pass" })) };
  };
  python(join(support, "field-samples.py"));
  const [run, reference] = [listed("run"), listed("reference")];
  tasks = compareTasks(run, reference, sizesIn(python(program, "size", "run.json", "reference.json")));
});

const differs = (difference: object) => ({ result: "differs", differences: [difference] });
const lacks = (side: string, why: string) => ({ result: "not compared", gaps: [{ side, why }] });

test.each([
  ["same", { result: "identical", run: { plots: ["same/forward/plots/final.png"] } }],
  ["other-bits", { result: "identical" }],
  ["changed", differs({ variable: "salinity", change: "values", linf: 4, l2: 5, relative: 0.1 })],
  ["last-bit", differs({ linf: 2 ** -52, relative: 2 ** -52 / 40 })],
  ["beside-fill", differs({ linf: 1, relative: 1 })],
  ["nan", differs({ change: "NaN", cells: 1, linf: 0 })],
  ["nan-moved", differs({ change: "NaN", cells: 1 })],
  ["infinite", differs({ change: "infinite", cells: 1 })],
  ["finite", differs({ change: "finite", cells: 1 })],
  ["shape", differs({ change: "shape", shapes: { run: "Time=4, nCells=1", reference: "Time=1, nCells=4" } })],
  ["large", differs({ linf: 0.5, l2: 0.5 })],
  ["no-file", lacks("reference", "no file")],
  ["unreadable", lacks("run", "unreadable")],
  ["no-variable", lacks("run", "no variable")],
  ["unfinished", lacks("run", "unfinished")],
  ["cached", { result: "nothing to compare" }],
])("the task %s", (path, expected) => {
  expect(tasks.find((task) => task.path === path)).toMatchObject(expected);
});

test("a function that a run's pickle names is not called", () => {
  expect(readdirSync(cwd).sort()).toEqual(["reference", "reference.json", "run", "run.json"]);
});
