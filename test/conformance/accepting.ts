// `accept`, which keeps a target's present result under its new key.
import { expect } from "vitest";
import type { Project } from "./project.ts";
import { type Scenario, V, withV } from "./scenario.ts";

/** Defines `model`, whose key holds the remark and whose result does not, and `plot`, which needs it. */
const remarked = (p: Project, remark: string, model = {}, plot = {}) =>
  p.define({
    plot: { needs: ["model"], outputs: ["plot"], run: "cat @model/out >plot", ...plot },
    model: { env: { REMARK: remark }, outputs: ["out"], run: 'echo made >out; echo 42 >"$VALUE"', ...model },
  });

async function accept(p: Project, ...targets: string[]) {
  const { status, text } = await p.run("accept", ...targets);
  expect([status, p.ran()], text).toEqual([0, []]);
  return text;
}

async function expectRefusal(p: Project, cause: RegExp) {
  const { status, text } = await p.run("accept", "model");
  expect([status === 0, p.ran()], text).toEqual([false, []]);
  expect(text).toContain("model");
  expect(text).toMatch(cause);
}

export const accepting: Scenario[] = [
  {
    title: "accept keeps the result and its value, says what changed, and `why` tells of it",
    quick: true,
    async play(p) {
      remarked(p, "first");
      await p.make();
      remarked(p, "second");
      expect(await accept(p, "model")).toContain("REMARK");
      const { targets } = await p.expectRuns([]);
      expect([targets.model!.value, p.read("@model/out")]).toEqual([42, "made"]);
      expect((await p.run("why", "model")).text).toMatch(/accepted/);
      remarked(p, "third");
      await p.expectRuns(["model"]);
    },
  },
  ...Object.entries<object>({
    "a value": {},
    "an output named after it": { outputs: ["out-${{ params.v }}"] },
  }).map<Scenario>(([what, model]) => ({
    title: `accept keeps each parameter's own result, if that is ${what}`,
    async play(p) {
      const define = (remark: string) => {
        const run = `echo $V >out-$V; echo '"'$V'"' >"$VALUE" # ${remark}`;
        p.define(
          { model: { env: V, run, ...(p.mode.name === "dir" && { dir: "d-${{ params.v }}" }), ...model } },
          withV,
        );
      };
      define("first");
      for (const v of "aba") await p.make("--v", v);
      define("second");
      for (const v of "ab") {
        await accept(p, "model", "--v", v);
        expect((await p.expectRuns([], "--v", v)).targets.model!.value).toBe(v);
      }
    },
  })),
  {
    title: "accept keeps the result that an undone edit has brought back",
    modes: ["plain", "on"],
    async play(p) {
      p.define({ model: { inputs: ["steps"], run: 'head -1 steps >"$VALUE"' } });
      for (const steps of "121") {
        p.write({ steps });
        await p.make();
      }
      p.write({ steps: "1\n# a comment" });
      await accept(p, "model");
      expect((await p.expectRuns([])).targets.model!.value).toBe(1);
    },
  },
  {
    title: "dependents follow when an accepted result with no outputs is really made",
    async play(p) {
      const model = { outputs: undefined, run: "echo $REMARK >out" };
      remarked(p, "first", model);
      await p.make();
      remarked(p, "second", model);
      await accept(p, "model");
      await p.expectRuns(["model", "plot"], "--rerun", "model");
    },
  },
  {
    title: "an accepted result outlasts clean",
    async play(p) {
      remarked(p, "first");
      await p.make();
      remarked(p, "second");
      await accept(p, "model");
      await p.clean();
      await p.expectRuns([]);
      expect(p.read("@model/out")).toBe("made");
    },
  },
  {
    title: "accept takes several targets, and only the instances that are named",
    async play(p) {
      const define = (comment: string) =>
        p.define({ model: { for: ["a", "b", "c"], outputs: ["${{ item }}"], run: `echo 1 >$item # ${comment}` } });
      define("first");
      await p.make();
      define("second");
      await accept(p, "model:a", "model:c");
      await p.expectRuns(["model:b"]);
    },
  },
  ...Object.entries<(p: Project) => void>({
    edited: (p) => p.write({ "@model/table.csv": "tuned by hand" }),
    missing: (p) => p.remove("@model/table.csv"),
  }).map<Scenario>(([state, damage]) => ({
    title: `accept refuses an output that is ${state}`,
    async play(p) {
      const model = { outputs: ["out", "table.csv"], run: "echo made | tee out >table.csv" };
      remarked(p, "first", model);
      await p.make();
      remarked(p, "second", model);
      damage(p);
      await expectRefusal(p, /table\.csv/);
      await p.expectRuns(["model"]);
    },
  })),
  {
    title: "accept refuses an outward target",
    async play(p) {
      remarked(p, "first", { outward: "deploy" });
      await p.make("--deploy");
      remarked(p, "second", { outward: "deploy" });
      await expectRefusal(p, /outward/);
      expect((await p.tryMake()).states.model).toBe("withheld");
    },
  },
  {
    title: "accept refuses a task kind",
    modes: ["plain", "on"],
    async play(p) {
      const where = p.mode.host && { on: "hpc" };
      const define = (text: string) =>
        p.define({ model: { ...where, uses: "files.find", with: { in: [p.path("old")], holding: "version", text } } });
      p.write({ "old/version": "3" });
      define("3");
      await p.make();
      define("4");
      await expectRefusal(p, /files\.find|task kind|\brun\b/);
    },
  },
  {
    title: "accept refuses a target that was never built, or that failed",
    async play(p) {
      const model = { run: "echo half >out; exit 1" };
      remarked(p, "first", model);
      await expectRefusal(p, /result|built/);
      await p.tryMake();
      remarked(p, "second", model);
      await expectRefusal(p, /result|built|failed/);
      expect((await p.tryMake()).states.model).toBe("failed");
    },
  },
  {
    title: "an accepted result is never uploaded, nor one built on it, until it is really made",
    modes: ["plain"],
    async play(p) {
      const store = ["--store", `file://${p.outside("store")}`];
      const define = (each: Project, remark: string) =>
        each.define({
          paper: { needs: ["all", "apart"], env: { REMARK: remark }, outputs: ["paper"], run: "cat plot >paper" },
          all: { needs: ["plot"] },
          plot: { needs: ["model"], env: { REMARK: remark }, outputs: ["plot"], run: "cat out >plot" },
          model: { env: { REMARK: remark }, outputs: ["out"], run: "echo made >out" },
          apart: { outputs: ["apart"], run: "echo made >apart" },
        });
      const [early, late] = [p.colleague("early"), p.colleague("late")];
      define(p, "first");
      await p.make();
      for (const each of [p, early, late]) define(each, "second");
      await accept(p, "model");
      await p.expectRuns(["paper", "plot"], ...store, "--upload");
      await p.expectRuns([], ...store, "--upload");
      await early.expectRuns(["model", "paper", "plot"], ...store);
      await p.make("model", "--rerun", "model", ...store, "--upload");
      await late.expectRuns([], "model", ...store);
    },
  },
];
