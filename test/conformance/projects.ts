// Projects that are moved, copied or named, and pipelines that share a root.
import { expect } from "vitest";
import { until } from "../support/command.ts";
import { isRunning } from "../support/project.ts";
import { contentsOf } from "./disk.ts";
import { type ModeName, notPlain, withHost, withoutDir } from "./modes.ts";
import type { Project } from "./project.ts";
import { type Scenario, V, withV } from "./scenario.ts";

/** The modes in which the root is copied with the project. */
const local: ModeName[] = ["plain", "dir", "on", "job"];

const chain = {
  plot: { needs: ["model"], outputs: ["plot"], run: "cat @model/out >plot" },
  model: { inputs: ["@/data"], outputs: ["out"], run: "cat @/data >out" },
};

const inDirs = (stem: string) => ({
  model: { dir: `${stem}-\${{ params.v }}`, env: V, outputs: ["out"], run: `echo ${stem} >out` },
});

/** Leaves a target `model` at work unwatched. It writes STEM.nc once it is released. Returns its process id. */
async function leaveModel(p: Project, stem: string) {
  const run = `echo $$ >@/${stem}.pid; ${p.hold}; echo ${stem} >${stem}.nc`;
  p.define({ model: { outputs: [`${stem}.nc`], run } });
  await p.leaveRunning("model");
  await until(() => p.read(`${stem}.pid`));
  return Number(p.read(`${stem}.pid`));
}

export const projects: Scenario[] = [
  {
    title: "a moved project stays built, and goes on working",
    quick: true,
    async play(p) {
      p.define(chain);
      p.write({ data: "1" });
      await p.make();
      const moved = p.movedTo("renamed");
      await moved.expectRuns([]);
      moved.write({ data: "2" });
      await moved.expectRuns(["model", "plot"]);
      expect([moved.read("@plot/plot"), p.has(p.folder)]).toEqual(["2", false]);
    },
  },
  {
    title: "a moved project still owns its dirs",
    modes: notPlain,
    async play(p) {
      p.define(inDirs("run"), withV);
      for (const v of ["old", "a"]) await p.make("--v", v);
      const moved = p.movedTo("renamed");
      await moved.clean();
      expect([moved.has("run-old"), moved.has("run-a")]).toEqual([false, true]);
      await moved.expectRuns([]);
    },
  },
  {
    title: "a moved project still owns its work on a root elsewhere",
    modes: withHost,
    async play(p) {
      const ice = p.neighbour("ice");
      const pid = await leaveModel(ice, "ice");
      expect((await ice.movedTo("renamed").run("cancel")).status).toBe(0);
      await until(() => !isRunning(pid), 20);
    },
  },
  {
    title: "a copy neither counts on the original's files nor changes them",
    modes: local,
    quick: true,
    async play(p) {
      p.define(chain);
      p.write({ data: "1" });
      await p.make();
      const copy = p.copiedTo("copy");
      copy.remove("@plot/plot");
      await copy.make();
      expect(copy.read("@plot/plot")).toBe("1");
      copy.write({ data: "2" });
      await copy.make();
      await copy.clean();
      expect([copy.read("@plot/plot"), p.read("@plot/plot")]).toEqual(["2", "1"]);
      await p.expectRuns([]);
    },
  },
  {
    title: "clean in a copy tidies only the copy",
    modes: ["dir", "on", "job"],
    async play(p) {
      p.define(inDirs("run"), withV);
      await p.make("--v", "original");
      const copy = p.copiedTo("copy");
      for (const v of ["old", "a"]) await copy.make("--v", v);
      await copy.clean();
      expect([p.has("run-original/out"), copy.has("run-old"), copy.has("run-a")]).toEqual([true, false, true]);
      await p.expectRuns([], "--v", "original");
    },
  },
  {
    title: "a copy is another pipeline on a root elsewhere",
    modes: withHost,
    async play(p) {
      const ice = p.neighbour("ice");
      ice.define(inDirs("run"), withV);
      await ice.make("--v", "original");
      const copy = ice.copiedTo("copy");
      await copy.expectRuns(["model"]);
      await copy.clean();
      await ice.expectRuns([], "--v", "original");
    },
  },
  {
    title: "`name` enters no key",
    async play(p) {
      const keys = [];
      for (const name of [undefined, "north", "south"]) {
        const each = p.colleague(`with-${name}`);
        each.define({ model: { outputs: ["out"], run: "echo 1 >out" } }, { name });
        keys.push((await each.make()).targets.model!.key);
      }
      expect(keys).toEqual(Array(3).fill(expect.stringContaining(keys[0]!)));
    },
  },
  {
    title: "two files in one folder are two pipelines, if they have two names",
    modes: notPlain,
    async play(p) {
      for (const name of ["north", "south"]) {
        p.define(inDirs(name), { name, ...withV }, `${name}.yaml`);
        await p.expectRuns(["model"], "-f", `${name}.yaml`, "--v", "old");
      }
      await p.clean("-f", "north.yaml");
      expect([p.has("north-old"), p.has("south-old")]).toEqual([false, true]);
      await p.expectRuns([], "-f", "south.yaml", "--v", "old");
    },
  },
  ...Object.entries({ "folder's name": undefined, "`name`": "study" }).map<Scenario>(([source, name]) => ({
    title: `two folders with one ${source} on one root are refused, until one is given another name`,
    modes: withHost,
    async play(p) {
      const [first, second] = [p.neighbour("2025/study"), p.neighbour(name ? "other" : "2026/study")];
      first.define(inDirs("first"), withV);
      second.define(inDirs("second"), { name, ...withV });
      await first.make();
      const { status, text, ran } = await second.tryMake();
      expect([status === 0, ran], text).toEqual([false, []]);
      expect(text).toContain(first.folder);
      expect(text).toMatch(/\bname\b/);
      await second.run("clean", "--delete", "--keep-days", "0");
      second.define(inDirs("second"), { name: "sequel", ...withV });
      await second.expectRuns(["model"]);
      await first.expectRuns([]);
    },
  })),
  {
    title: "cancel ends only its own pipeline's work on a shared root",
    modes: withHost,
    quick: true,
    async play(p) {
      const ice = p.neighbour("ice");
      const [ours, theirs] = [await leaveModel(p, "ocean"), await leaveModel(ice, "ice")];
      expect((await p.run("cancel", "model")).status).toBe(0);
      await until(() => !isRunning(ours), 20);
      expect((await p.run("cancel")).status).toBe(0);
      expect(isRunning(theirs), "whether the other pipeline's script still runs").toBe(true);
      p.release();
      await ice.expectRuns([]);
      expect([p.read("ice.nc"), p.has("ocean.nc")]).toEqual(["ice", false]);
    },
  },
  {
    title: "work that ended unwatched is not voided by another pipeline's target of the same name",
    modes: withHost,
    async play(p) {
      const ice = p.neighbour("ice");
      const pid = await leaveModel(ice, "ice");
      p.release();
      await until(() => !isRunning(pid));
      p.define({ model: { outputs: ["ocean.nc"], run: "echo ocean >ocean.nc" } });
      await p.expectRuns(["model"]);
      await p.clean();
      await ice.expectRuns([]);
      expect([p.read("ice.nc"), p.read("ocean.nc")]).toEqual(["ice", "ocean"]);
    },
  },
  {
    title: "clean tidies only its own pipeline on a shared root",
    modes: notPlain,
    quick: true,
    async play(p) {
      const ice = p.neighbour("ice");
      p.define(inDirs("ocean"), withV);
      ice.define(inDirs("ice"), withV);
      for (const each of [ice, p]) await each.make("--v", "old");
      await p.clean();
      expect([p.has("ocean-old"), p.has("ice-old")]).toEqual([false, true]);
      await ice.expectRuns([], "--v", "old");
    },
  },
  {
    title: "another pipeline's outputs are not taken for leftovers",
    async play(p) {
      const ice = p.neighbour("ice");
      const members = (list: string[]) => ({
        total: { needs: ["part"], run: "true" },
        part: { for: list, outputs: ["${{ item }}.nc"], run: "echo made >$item.nc" },
      });
      ice.define(members(["floe"]));
      p.define(members(["wave"]));
      for (const each of [ice, p]) await each.make();
      await p.clean();
      expect(ice.read("floe.nc")).toBe("made");
      await ice.expectRuns([]);
    },
  },
  {
    title: "a dir that another pipeline owns is refused",
    modes: notPlain,
    async play(p) {
      const ice = p.neighbour("sea-ice");
      ice.define({ model: { dir: "shared-run", outputs: ["out"], run: "echo ice >out" } });
      p.define({ model: { dir: "shared-run", outputs: ["out"], run: "echo ocean >out" } });
      await ice.make();
      const before = contentsOf(p.path("shared-run"));
      const { status, text, ran } = await p.tryMake();
      expect([status === 0, ran, contentsOf(p.path("shared-run"))], text).toEqual([false, [], before]);
      for (const word of ["shared-run", "sea-ice"]) expect(text).toContain(word);
      await ice.expectRuns([]);
    },
  },
  {
    title: "another pipeline's file at an output is not lost",
    modes: withoutDir,
    async play(p) {
      const ice = p.neighbour("ice");
      ice.define({ model: { outputs: ["out.nc"], run: "echo thickness $((6 * 7)) >out.nc" } });
      p.define({ model: { outputs: ["out.nc"], run: "echo salinity >out.nc" } });
      await ice.make();
      const { status, text } = await p.tryMake();
      if (status === 0) p.expectToldWhere(text, "thickness 42");
      else expect(text).toContain("out.nc");
      await p.clean();
      p.expectKept("thickness 42");
    },
  },
];
