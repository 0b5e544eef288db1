import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../support/command.ts";
import { ARCH, ROW, TEST, workspace } from "../support/e3sm.ts";

const including = (...cases: string[]) => ({
  "pipeline.yaml": `version: 1\ninclude: [e3sm]\nvars: { cases: [${cases}] }\n`,
});

test("an including pipeline runs a test with testmods only with its compiler, and lists the rows for a workflow", async () => {
  const modified = "ERS.g.C.e3sm-container_gnu.eam-mods";
  const here = workspace();
  here.write(including(TEST, modified));
  const ended = await here.make(["test", "matrix", "--store", `file://${scratch()}`]);
  expect(ended.status, ended.text).toBe(0);
  expect(ended.targets[`run:gnu13-openmpi4/${ARCH}/${modified}`]?.value.test).toBe(modified);
  expect(ended.states[`test:intel2024-openmpi4/x86_64/${modified}`]).toBe("skipped");
  const gnu = ["gnu13-openmpi4/x86_64", "gnu13-openmpi4/aarch64"];
  expect(JSON.parse(readFileSync(join(here.dir, "e3sm-testing/matrix.json"), "utf8"))).toEqual([
    ...[...gnu, "intel2024-openmpi4/x86_64"].map((image) => `${image}/${TEST}`),
    ...gnu.map((image) => `${image}/${modified}`),
  ]);

  here.write(including("ERS.g.C.e3sm-container_gun.eam-mods"));
  expect(await here.make(["test"])).toMatchObject({ status: 1, text: expect.stringContaining("no image can run") });
});

test("the summary tells of a fallback, and an outage is not a missing baseline", async () => {
  const [first, second] = [scratch(), scratch()];
  const stores = (...dirs: string[]) => dirs.flatMap((dir) => ["--store", `file://${dir}`]);
  const here = workspace();
  const make = (...args: string[]) => here.make([`test:${ROW}`, ...args]);
  expect((await make("--if-missing", "fail", ...stores(first))).states[`run:${ROW}`]).toBe("blocked");
  expect((await here.make([`bless:${ROW}`, "--bless", ...stores(first, second)])).status).toBe(0);
  renameSync(first, join(scratch(), "gone"));
  const fallen = await make(...stores(first, second));
  expect(fallen.status, fallen.text).toBe(0);
  expect(fallen.summary).toMatch(/^### PASS.*Warning.*Falling back/s);
  const plain = await make(...stores(second));
  expect([plain.states[`run:${ROW}`], plain.summary.includes("Warning")]).toEqual(["cached", false]);
  expect((await make(...stores(first, scratch()))).status).toBe(1);
});

test("a TestStatus that is cut short fails although create_test exits with 0", async () => {
  const ended = await workspace({ answer: "cut" }).make([`test:${ROW}`, "--store", `file://${scratch()}`]);
  expect([ended.status, ended.summary]).toEqual([1, expect.stringContaining("line 8 is cut short")]);
});

test("a kept pass does not outlast an edit of an ignored source file, or of the input data", async () => {
  const here = workspace();
  const args = [`test:${ROW}`, "--store", `file://${scratch()}`];
  const data = `e3sm-testing/inputdata/${TEST}`;
  const after = async (files: Record<string, string>, ...more: string[]) => {
    here.write(files);
    const ended = await here.make([...args, ...more]);
    expect(ended.targets[`run:${ROW}`], ended.text).toBeDefined();
    return ended.targets[`run:${ROW}`];
  };
  const ignoring = { ".gitignore": "local\n*.pyc\ne3sm-testing\n", "local/mod.F90": "1" };
  expect(await after(ignoring)).toMatchObject({ state: "built" });
  const harmless = { "cime/a.pyc": "", "e3sm-testing/a.py": "", [`${data}/new.nc`]: "", [`${data}/mesh.nc`]: "mesh\n" };
  expect(await after(harmless)).toMatchObject({ state: "cached" });
  expect(await after({ "local/mod.F90": "2" })).toMatchObject({ state: "built" });
  expect(await after({ [`${data}/mesh.nc`]: "edit\n" })).toMatchObject({
    state: "failed",
    reason: expect.stringContaining("mesh.nc has changed since the test ran"),
  });
  expect(await after({}, "--rerun", `run:${ROW}`)).toMatchObject({ state: "built" });
});

test.for(["--assume-unchanged", "--skip-worktree"])("an edit counts although git was told %s", async (flag) => {
  const here = workspace();
  const edits = async () => (await here.make(["source"])).targets.source!.value.edits;
  here.git("update-index", flag, "answer");
  expect(await edits()).toBeNull();
  here.write({ answer: "43\n" });
  expect(await edits()).not.toBeNull();
});
