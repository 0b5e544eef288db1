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
