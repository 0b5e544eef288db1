// `temporary`, `fetch`, a purged scratch, and `--fail-fast`.
import * as fs from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { until } from "../support/command.ts";
import type { ModeName } from "./modes.ts";
import type { Project, Targets } from "./project.ts";
import { type Scenario, V, withV } from "./scenario.ts";

/** The modes whose root is not the project's folder. */
const apart: ModeName[] = ["job", "ssh"];

const bulky = (more = {}): Targets => ({
  stats: { env: V, inputs: ["@raw/raw"], outputs: ["stats"], run: "echo $V $(cat @raw/raw/* | wc -c) >stats" },
  raw: { outputs: ["raw"], temporary: true, run: "mkdir raw; printf 'bulky%s' data >raw/1", ...more },
});

const here = (p: Project, path: string) => join(p.folder, path);

/** Two runs of a model that is built on the host, and a plot of them on this computer. */
function defineStudy(p: Project, run = {}, plot = "") {
  p.write({ "sim.sh": "cat model" }, 0o755);
  p.define(
    {
      plot: {
        ...{ on: undefined, job: undefined, inputs: ["out/*.csv"], outputs: ["plot"] },
        run: `cat out/*.csv >plot${plot}`,
      },
      build: { outputs: ["model"], run: "echo model >model" },
      run: {
        ...{ for: ["1", "2"], needs: ["build"], env: V, outputs: ["out/${{ item }}.csv"], fetch: true },
        run: "echo $(./sim.sh) $item $V >out/$item.csv",
        ...run,
      },
    },
    withV,
  );
}

const everything = ["build", "plot", "run:1", "run:2"];

const purges: Record<string, (p: Project) => void> = {
  "its files": (p) => ["model", "sim.sh", "out/1.csv", "out/2.csv"].forEach((path) => void p.remove(path)),
  "its state": (p) => p.remove(".omega-pipeline"),
  "the whole root": (p) => p.remove("."),
};

export const absent: Scenario[] = [
  {
    title: "a temporary output is gone without a copy, and is made again only when it is needed",
    quick: true,
    async play(p) {
      p.define(bulky(), withV);
      await p.expectRuns(["raw", "stats"]);
      expect(p.find("bulkydata")).toEqual([]);
      await p.expectRuns([]);
      await p.expectRuns(["raw", "stats"], "--v", "b");
      expect([p.read("@stats/stats"), p.find("bulkydata")]).toEqual(["b 9", []]);
      await p.expectRuns(["raw"], "raw", "stats", "--v", "b");
      expect(p.has("@raw/raw/1")).toBe(true);
      await p.expectRuns([], "--v", "b");
      expect(p.find("bulkydata")).toEqual([]);
    },
  },
  {
    title: "adding temporary reruns nothing and frees the space, and a user's file in its place is kept",
    async play(p) {
      // A file of a few bytes would stay in the store's journal.
      const run = "mkdir raw; printf 'bulky%s%9000s' data >raw/1";
      p.define(bulky({ run, temporary: false }), withV);
      await p.make();
      p.define(bulky({ run }), withV);
      await p.expectRuns([]);
      expect(p.find("bulkydata")).toEqual([]);
      p.write({ "@raw/raw/1": "the user's data" });
      await p.expectRuns(["raw"]);
      p.expectKept("the user's data");
    },
  },
  {
    title: "a temporary output stays while a dependent's output is a link to it",
    async play(p) {
      p.define(
        {
          reader: { needs: ["link"], env: V, outputs: ["out"], run: "cat @link/link >out" },
          link: { needs: ["raw"], outputs: ["link"], run: "ln -s @raw/raw/1 link" },
          other: { needs: ["raw"], run: "true" },
          raw: bulky().raw!,
        },
        withV,
      );
      await p.make("link");
      await p.make("other");
      await p.expectRuns(["reader"]);
      await p.expectRuns(["reader"], "--v", "b");
    },
  },
  {
    title: "a job that would make a temporary output again needs --submit",
    modes: ["job"],
    async play(p) {
      p.define(bulky(), withV);
      await p.make();
      const { status, stdout } = await p.run("make", "--v", "b");
      expect([status, p.ran()]).toEqual([3, []]);
      expect(stdout).toContain("With --submit, raw would");
    },
  },
  ...Object.entries(purges).map(
    ([what, purge]): Scenario => ({
      title: `fetched results outlast a purge of ${what}`,
      modes: apart,
      async play(p) {
        defineStudy(p);
        await p.expectRuns(everything);
        purge(p);
        await p.expectRuns([], "plot", "run");
        defineStudy(p, {}, " # edited");
        purge(p);
        await p.expectRuns(["plot"]);
        expect(p.read(here(p, "plot"))).toBe("model 1 a\nmodel 2 a");
        p.write({ "sim.sh": "cat model" }, 0o755);
        const rebuilt = p.has("model") ? [] : ["build"];
        await p.expectRuns([...rebuilt, "plot", "run:1", "run:2"], "--v", "b");
        p.remove("out");
        await p.expectRuns([], "--v", "a");
        expect(p.read(here(p, "out/2.csv"))).toBe("model 2 a");
      },
    }),
  ),
  {
    title: "a copy is fetched again without a run, and what was in its way is kept",
    modes: apart,
    async play(p) {
      defineStudy(p, { fetch: false });
      await p.make("run");
      defineStudy(p);
      p.write({ [here(p, "out/1.csv")]: "the user's table" });
      await p.expectRuns(["plot"]);
      p.remove(here(p, "out/1.csv"));
      p.write({ [here(p, "out/2.csv")]: "the user's edit" });
      expect((await p.tryMake("-n")).states).toMatchObject({ "run:1": "pending", plot: "cached" });
      await p.expectRuns([]);
      expect(p.read(here(p, "out/2.csv"))).toBe("model 2 a");
      await p.clean();
      for (const text of ["the user's table", "the user's edit"]) p.expectKept(text);
    },
  },
  {
    title: "fetching takes nothing from behind a link that stands among the copies",
    modes: apart,
    async play(p) {
      const archive = p.outside("archive", { table: "the user's table" });
      const run = `mkdir out; if [ $V = a ]; then ln -s ${archive} out/day; else mkdir out/day; echo $V >out/day/table; fi`;
      p.define({ model: { env: V, outputs: ["out"], fetch: true, run } }, withV);
      for (const v of "abab") {
        await p.make("--v", v);
        expect(p.read(here(p, "out/day/table"))).toBe(v === "a" ? "the user's table" : v);
        expect(p.read(`${archive}/table`)).toBe("the user's table");
      }
    },
  },
  {
    title: "a transfer that fails does not repeat the work",
    modes: apart,
    async play(p) {
      defineStudy(p);
      p.write({ [here(p, "out")]: "a file where a folder must be" });
      expect(await p.tryMake()).toMatchObject({ status: 1, ran: ["build", "run:1", "run:2"] });
      p.remove(here(p, "out"));
      await p.expectRuns(["plot"]);
    },
  },
  {
    title: "the copies of an instance that is gone are put away, and come back",
    modes: apart,
    async play(p) {
      defineStudy(p);
      await p.make();
      defineStudy(p, { for: ["1"] });
      await p.expectRuns(["plot"]);
      expect([p.read(here(p, "plot")), p.has(here(p, "out/2.csv"))]).toEqual(["model 1 a", false]);
      defineStudy(p);
      await p.expectRuns([]);
      expect(p.read(here(p, "plot"))).toBe("model 1 a\nmodel 2 a");
    },
  },
  {
    title: "patterns choose the copies, which lie under the target's dir, and cannot clash",
    modes: apart,
    async play(p) {
      const far = p.outside("far");
      const targets = {
        sim: { dir: "case", outputs: ["a.csv", "b.nc"], fetch: ["*.csv"], run: "echo a >a.csv; echo b >b.nc" },
        other: { outputs: [`${far}/c`], fetch: true, run: `echo c >${far}/c` },
      };
      p.define(targets);
      await p.make("sim", "other");
      expect([fs.readdirSync(here(p, "case")), p.read(here(p, `fetched/hpc${far}/c`))]).toEqual([["a.csv"], "c"]);
      p.remove("case");
      await p.expectRuns([]);
      p.define({ ...targets, local: { on: undefined, job: undefined, outputs: ["case/a.csv"], run: "true" } });
      expect(await p.tryMake()).toMatchObject({ status: 2, stderr: expect.stringContaining("both write case/a.csv") });
    },
  },
  {
    title: "a command that is killed while it fetches leaves no partial copy, and the next one carries on",
    modes: apart,
    async play(p) {
      const size = 40 << 20;
      p.define({ big: { outputs: ["big"], fetch: true, run: `head -c ${size} /dev/zero >big` } });
      const { child, ended } = p.startMake();
      const staging = here(p, ".omega-pipeline/incoming");
      const staged = () => (fs.existsSync(staging) ? fs.readdirSync(staging) : []);
      await until(() => staged().length > 0 || child.exitCode !== null);
      child.kill("SIGKILL");
      await ended;
      expect([undefined, size]).toContain(fs.statSync(here(p, "big"), { throwIfNoEntry: false })?.size);
      await p.expectRuns(["big"]);
      expect(fs.statSync(here(p, "big")).size).toBe(size);
    },
  },
  {
    title: "NEEDED and needs.NAME name the copies",
    modes: apart,
    async play(p) {
      p.define({
        plot: {
          ...{ on: undefined, job: undefined, needs: ["sim"], env: { DIR: "${{ needs.sim.dir }}" }, outputs: ["plot"] },
          run: 'echo "$DIR" "${NEEDED[@]}" $(cat "${NEEDED[@]}") >plot',
        },
        sim: { dir: "case", outputs: ["a.csv", "b.nc"], fetch: ["*.csv"], run: "echo a >a.csv; echo b >b.nc" },
      });
      await p.make();
      expect(p.read(here(p, "plot"))).toBe("case case/a.csv a");
    },
  },
  {
    title: "a pattern that chooses nothing is an error that costs no work",
    modes: apart,
    async play(p) {
      defineStudy(p, { fetch: ["*.csv"] });
      expect(await p.tryMake("run")).toMatchObject({ status: 1, stderr: expect.stringContaining("*.csv in fetch") });
      defineStudy(p, { fetch: ["**/*.csv"] });
      await p.expectRuns(["plot"]);
    },
  },
  {
    title: "accept keeps a result that has been purged, and a deputy does not make one again",
    modes: apart,
    async play(p) {
      const targets = (comment: string): Targets => ({
        sim: { outputs: ["out"], fetch: true, run: `echo result >out ${comment}` },
        first: { needs: ["all"], run: "sleep 1" },
        all: { on: undefined, job: undefined, run: "true" },
        second: { needs: ["first"], run: "true" },
      });
      p.define(targets(""));
      await p.make();
      p.remove(".");
      p.define(targets("# a comment"));
      const accepted = await p.run("accept", "sim");
      expect(accepted.status, accepted.text).toBe(0);
      await p.expectRuns([]);
      p.remove(".");
      expect((await p.tryMake("sim", "second", "--detach")).stderr).toContain("goes on by itself");
      await until(() => p.noted().includes("second"));
      expect((await p.make("sim", "second")).ran).not.toContain("sim");
    },
  },
  {
    title: "a temporary output that is sent is made again only for a target that must run",
    modes: apart,
    async play(p) {
      const mesh = { on: undefined, job: undefined, outputs: ["mesh"], temporary: true, run: "echo cells >mesh" };
      p.define({ sim: { send: ["mesh"], env: V, outputs: ["out"], run: "echo $V $(cat mesh) >out" }, mesh }, withV);
      await p.expectRuns(["mesh", "sim"]);
      expect(p.has(here(p, "mesh"))).toBe(false);
      await p.expectRuns([]);
      p.remove("mesh");
      await p.expectRuns(["mesh", "sim"], "--v", "b");
      expect(p.read("out")).toBe("b cells");
    },
  },
  {
    title: "after --detach, the next make fetches",
    modes: apart,
    async play(p) {
      defineStudy(p);
      const { ran } = await p.tryMake("--detach");
      expect([...ran, ...(await p.make()).ran].sort()).toEqual(everything);
      expect(p.read(here(p, "plot"))).toBe("model 1 a\nmodel 2 a");
    },
  },
  {
    title: "--fail-fast starts nothing after a failure, and says what it left",
    quick: true,
    async play(p) {
      const hosts = p.mode.name === "job" && { hosts: { hpc: { root: "scratch", "max-jobs": 1 } } };
      p.define({ step: { for: ["1", "2", "3"], run: "false" } }, { ...hosts });
      const { status, ran, stderr } = await p.tryMake("--fail-fast", "-j", "1");
      expect([status, ran.length], stderr).toEqual([1, 1]);
      expect(stderr).toMatch(/Not started, because of --fail-fast: step:\d, step:\d/);
      p.define({ step: { for: ["1", "2", "3"], run: "true" } }, { ...hosts });
      await p.expectRuns(["step:1", "step:2", "step:3"], "--fail-fast");
    },
  },
];
