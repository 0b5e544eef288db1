// What becomes of the outputs of earlier keys, and of instances that are gone.
import { expect } from "vitest";
import { notPlain, withoutDir } from "./modes.ts";
import type { Targets } from "./project.ts";
import { type Scenario, V, withV } from "./scenario.ts";

const part = { outputs: ["parts/${{ item }}"], run: 'echo "$item" >"parts/$item"' };

/** `total` reads whatever lies in parts/, so it shows any leftover. */
const summed = (members: unknown, more: Targets = {}, total = {}): Targets => ({
  total: { needs: ["part"], outputs: ["total"], run: "echo $(cat parts/*) >total", ...total },
  part: { for: members, ...part },
  ...more,
});

const inOneDir = { model: { dir: "run", env: V, outputs: ["out"], run: "echo $V | tee out >restart" } };

export const leftovers: Scenario[] = [
  {
    title: "going back to an earlier key gives that key's files and no others",
    quick: true,
    async play(p) {
      const total = { needs: ["model"], outputs: ["total"], env: { N: "${{ params.n }}" } };
      const model = { env: V, outputs: ["days/*.nc"], run: "for day in $V; do echo $day >days/$day.nc; done" };
      const params = { v: { default: "mon" }, n: { default: "1" } };
      p.define({ total: { ...total, run: "echo $(cat @model/days/*.nc) >total" }, model }, { params });
      await p.make();
      await p.make("--v", "mon tue");
      await p.make("--n", "2");
      expect([p.read("@total/total"), p.has("@model/days/tue.nc")]).toEqual(["mon", false]);
    },
  },
  {
    title: "going back to an earlier key runs nothing",
    async play(p) {
      const plot = { needs: ["model"], outputs: ["plot"], run: "cat @model/out >plot" };
      p.define({ plot, model: { env: V, outputs: ["out"], run: "echo $V >out" } }, withV);
      for (const v of ["a", "b"]) await p.expectRuns(["model", "plot"], "--v", v);
      for (const v of ["a", "b"]) {
        await p.expectRuns([], "--v", v);
        expect([p.read("@model/out"), p.read("@plot/plot")]).toEqual([v, v]);
      }
    },
  },
  {
    title: "a dir comes back whole from .set-aside, and -n moves nothing",
    modes: notPlain,
    quick: true,
    async play(p) {
      p.define(inOneDir, withV);
      for (const v of ["a", "b"]) await p.make("--v", v);
      await p.tryMake("-n");
      expect(p.read("run/out")).toBe("b");
      for (const v of ["a", "b"]) {
        await p.expectRuns([], "--v", v);
        expect([p.read("run/out"), p.read("run/restart")]).toEqual([v, v]);
      }
    },
  },
  {
    title: "a dir whose output was changed in .set-aside does not come back, and is not lost",
    modes: notPlain,
    async play(p) {
      p.define(inOneDir, withV);
      for (const v of ["first-version", "b"]) await p.make("--v", v);
      const aside = p.find("first-version").find((file) => /\/\.set-aside\/.*\/out$/.test(file));
      p.write({ [aside!]: "tuned by hand" });
      await p.expectRuns(["model"], "--v", "first-version");
      expect(p.read("run/out")).toBe("first-version");
      await p.clean();
      p.expectKept("tuned by hand");
    },
  },
  {
    title: "a failed attempt's files never come back as a result",
    async play(p) {
      const run = "echo $V >out; [ ! -e @/broken ] || { echo half >out; exit 1; }";
      p.define({ model: { env: V, outputs: ["out"], run } }, withV);
      await p.make();
      p.write({ broken: "" });
      expect((await p.tryMake("--rerun", "model")).states.model).toBe("failed");
      p.remove("broken");
      await p.make("--v", "b");
      await p.make();
      expect(p.read("@model/out")).toBe("a");
    },
  },
  {
    title: "the output of a removed instance goes before a dependent runs, and comes back without a run",
    modes: withoutDir,
    quick: true,
    async play(p) {
      p.define(summed(["a", "b"]));
      await p.make();
      p.define(summed(["a"]));
      await p.expectRuns(["total"]);
      expect(p.read("total")).toBe("a");
      p.define(summed(["a", "b", "c"]));
      await p.expectRuns(["part:c", "total"]);
      expect(p.read("total")).toBe("a b c");
    },
  },
  ...Object.entries<Targets[string]>({
    "sends it": { dir: "sum", send: ["parts"] },
    "reads it from a dir": { dir: "sum", inputs: ["../parts"], run: "echo $(cat ../parts/*) >total" },
  }).map<Scenario>(([reads, total]) => ({
    title: `the output of a removed instance goes if a target that looks up to date ${reads}`,
    modes: total.send ? withoutDir : ["plain", "on"],
    async play(p) {
      for (const members of [["a", "b"], ["a"]]) {
        const here = { part: { for: members, ...part, on: undefined, job: undefined } };
        p.define(summed(members, here, { ...total, needs: undefined }));
        await p.make();
        expect(p.read("sum/total")).toBe(members.join(" "));
      }
    },
  })),
  {
    title: "the output of an instance that a value no longer lists goes too, even behind a gatherer",
    modes: withoutDir,
    async play(p) {
      const members = { inputs: ["members"], run: 'cat members >"$VALUE"' };
      p.define(summed("${{ members }}", { members, all: { needs: ["part"] } }, { needs: ["all"] }));
      p.write({ members: '["a", "b"]' });
      await p.make();
      p.write({ members: '["b"]' });
      await p.expectRuns(["members", "total"]);
      expect(p.read("total")).toBe("b");
      p.write({ members: '["a", "c"]' });
      await p.expectRuns(["members", "part:c", "total"]);
      expect(p.read("total")).toBe("a c");
    },
  },
  {
    title: "an output that a target no longer declares goes before it runs",
    modes: withoutDir,
    async play(p) {
      for (const name of ["old", "new"]) {
        p.define(summed([], { part: { outputs: [`parts/${name}`], run: `echo ${name} >parts/${name}` } }));
        await p.make();
        expect(p.read("total")).toBe(name);
      }
    },
  },
  {
    title: "the edited output of a removed instance is not lost, and a user's file beside it is not moved",
    modes: withoutDir,
    async play(p) {
      p.define(summed(["a", "b"], {}, { run: "echo done >total" }));
      await p.make();
      p.write({ "parts/b": "tuned by hand", "parts/notes": "mine" });
      p.define(summed(["a"], {}, { run: "echo done >total" }));
      await p.make();
      await p.clean();
      p.expectKept("tuned by hand");
      expect(p.read("parts/notes")).toBe("mine");
    },
  },
  {
    title: "the dir of a removed instance stays where it is",
    modes: notPlain,
    async play(p) {
      const define = (members: string[]) =>
        p.define({
          total: { needs: ["part"], run: "true" },
          part: { for: members, dir: "run-${{ item }}", outputs: ["out"], run: "echo $item >out" },
        });
      define(["a", "b"]);
      await p.make();
      define(["a"]);
      await p.expectRuns(["total"]);
      expect(p.read("run-b/out")).toBe("b");
      define(["a", "b"]);
      expect((await p.make()).ran).not.toContain("part:b");
    },
  },
  {
    title: "an output named after a parameter stays beside its siblings",
    modes: withoutDir,
    quick: true,
    async play(p) {
      const model = { env: V, outputs: ["tide-${{ params.v }}.nc"], run: "echo $V >tide-$V.nc" };
      p.define({ plot: { needs: ["model"], run: "true" }, model }, withV);
      for (const v of ["a", "b"]) await p.make("--v", v);
      expect([p.read("tide-a.nc"), p.read("tide-b.nc")]).toEqual(["a", "b"]);
      await p.expectRuns([]);
    },
  },
  {
    title: "so does one whose name another target works out from a parameter",
    modes: withoutDir,
    async play(p) {
      const title = { env: V, run: `echo '"'tide-$V.nc'"' >"$VALUE"` };
      const model = { env: { OUT: "${{ title }}" }, outputs: ["${{ title }}"], run: "echo $OUT >$OUT" };
      p.define({ model, title }, withV);
      for (const v of ["a", "b"]) await p.make("--v", v);
      expect([p.read("tide-a.nc"), p.read("tide-b.nc")]).toEqual(["tide-a.nc", "tide-b.nc"]);
    },
  },
  {
    title: "building one instance leaves the others' outputs",
    modes: withoutDir,
    async play(p) {
      p.define(summed(["a", "b"], { one: { needs: ["part:a"], run: "true" } }));
      await p.make();
      await p.expectRuns(["one", "part:a"], "one", "--rerun", "part:a");
      expect(p.read("parts/b")).toBe("b");
    },
  },
  {
    title: "the outputs of a skipped target stay",
    modes: withoutDir,
    async play(p) {
      const sometimes = { for: ["a", "b"], if: "params.v == 'a' || item == 'a'", ...part };
      p.define({ total: { wants: ["part"], run: "true" }, part: sometimes }, withV);
      await p.make();
      await p.expectRuns(["total"], "--v", "b");
      expect(p.read("parts/b")).toBe("b");
    },
  },
  {
    title: "the outputs of a target whose `for` failed stay",
    modes: withoutDir,
    async play(p) {
      const members = { env: V, run: `[ $V = a ]; echo '["a", "b"]' >"$VALUE"` };
      p.define(summed("${{ members }}", { members }, { needs: [], wants: ["part"] }), withV);
      await p.make();
      const { status, ran } = await p.tryMake("--v", "b");
      expect([status, ran, p.read("parts/a"), p.read("parts/b")]).toEqual([1, ["members", "total"], "a", "b"]);
    },
  },
  {
    title: "the output of a removed instance stays while live work uses it",
    modes: withoutDir,
    async play(p) {
      const slow = { needs: ["part"], outputs: ["slow"], run: `${p.hold}; cat parts/b >slow` };
      p.define(summed(["a", "b"], { slow }));
      const first = await p.startUntil("slow", "slow");
      p.define(summed(["a"], { slow }));
      expect([(await p.tryMake("total", "--wait", "2s")).status, p.read("parts/b")]).toEqual([4, "b"]);
      p.release();
      await first.ended;
      expect(p.read("slow")).toBe("b");
      await p.make("total");
      expect(p.read("total")).toBe("a");
    },
  },
];
