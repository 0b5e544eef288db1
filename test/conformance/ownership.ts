// Only what the pipeline wrote, and is still as it wrote it, is ever deleted.
import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import { expect } from "vitest";
import { contentsOf } from "./disk.ts";
import { notPlain, withoutDir } from "./modes.ts";
import type { Project } from "./project.ts";
import { type Scenario, V, withV } from "./scenario.ts";

const mine = "readings from the buoy";

/** What was set aside is listed by `clean`, outlasts `clean --delete`, and goes with `clean --delete PATH`. */
async function expectKeptUntilNamed(p: Project) {
  await p.clean();
  p.expectKept(mine);
  const listed = await p.listedAs(p.find(mine)[0]!);
  expect(listed, `what clean lists for ${p.find(mine)}`).toBeDefined();
  const deleted = await p.run("clean", "--delete", listed!);
  expect([deleted.status, p.find(mine)], deleted.text).toEqual([0, []]);
  await p.expectRuns([]);
}

const inRunDir = (run: string) => ({ dir: "run-${{ params.v }}", env: V, outputs: ["out"], run });

export const ownership: Scenario[] = [
  ...Object.entries({ "a file": "out/table.csv", "a glob": "out/*.csv", "a folder": "out" }).map<Scenario>(
    ([kind, pattern]) => ({
      title: `a user's file at an output that is ${kind} is set aside, and kept until it is named`,
      modes: withoutDir,
      quick: kind === "a file",
      async play(p) {
        p.define({ model: { outputs: [pattern], run: "mkdir -p out; echo made >>out/table.csv" } });
        p.write({ "out/table.csv": mine });
        const { stderr } = await p.make();
        expect(p.read("out/table.csv")).toBe("made");
        p.expectToldWhere(stderr, mine);
        await expectKeptUntilNamed(p);
      },
    }),
  ),
  {
    title: "an output that was edited by hand is set aside, and kept until it is named",
    async play(p) {
      p.define({ model: { outputs: ["out"], run: "echo made >out" } });
      await p.make();
      p.write({ "@model/out": mine });
      const { stderr } = await p.make();
      expect(p.read("@model/out")).toBe("made");
      p.expectToldWhere(stderr, mine);
      await expectKeptUntilNamed(p);
    },
  },
  {
    title: "each of several edits at one output is kept, whether the next run succeeds or fails",
    async play(p) {
      p.define({ model: { env: V, outputs: ["out"], run: "echo $V >out; [ $V != bad ]" } }, withV);
      await p.make();
      const versions = ["b", "bad", "a"];
      for (const v of versions) {
        p.write({ "@model/out": `${mine} before ${v}.` });
        expect((await p.tryMake("--v", v)).status).toBe(v === "bad" ? 1 : 0);
      }
      await p.clean();
      for (const v of versions) p.expectKept(`${mine} before ${v}.`);
    },
  },
  {
    title: "a dir that was set aside, and that nobody changed, is deleted by clean",
    modes: notPlain,
    async play(p) {
      p.define({ model: { dir: "run", env: V, outputs: ["out"], run: 'echo "result of $V" >out' } }, withV);
      await p.make("--v", "old");
      await p.make();
      await p.clean();
      expect([p.find("result of old"), p.read("run/out")]).toEqual([[], "result of a"]);
      await p.expectRuns([]);
    },
  },
  {
    title: "clean --delete PATH refuses a path that clean does not list",
    async play(p) {
      p.define({ model: { outputs: ["out"], run: "echo made >out" } });
      p.write({ "thesis/draft.tex": mine });
      await p.make();
      const { status, text } = await p.run("clean", "--delete", p.path("thesis"));
      expect([status === 0, p.read("thesis/draft.tex")], text).toEqual([false, mine]);
      expect(text).toContain("thesis");
    },
  },
  {
    title: "a target's input is not cleared with its outputs",
    modes: withoutDir,
    quick: true,
    async play(p) {
      p.define({ model: { inputs: ["run/forcing.dat"], outputs: ["run"], run: "wc -l <run/forcing.dat >run/count" } });
      p.write({ "run/forcing.dat": mine });
      const { status, text } = await p.tryMake();
      expect(p.read("run/forcing.dat"), text).toBe(mine);
      if (status === 0) expect(Number(p.read("run/count"))).toBe(1);
      else expect(text).toContain("forcing.dat");
    },
  },
  {
    title: "a commit in a repository that is an output stays readable",
    async play(p) {
      const git = (cwd: string, ...args: string[]) =>
        execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.invalid", ...args], {
          cwd,
          env: { PATH: process.env.PATH },
          encoding: "utf8",
        });
      p.define({ model: { env: V, outputs: ["tree"], run: "git init -q tree; echo $V >tree/version" } }, withV);
      await p.make();
      // This commit changes nothing outside .git.
      git(p.path("@model/tree"), "add", "version");
      git(p.path("@model/tree"), "commit", "-qm", mine);
      await p.make("--v", "b");
      await p.clean("--v", "b");
      const message = p.find(mine).find((file) => file.endsWith("/COMMIT_EDITMSG"));
      expect(message, "the repository's last commit message").toBeDefined();
      expect(git(dirname(message!), "--git-dir=.", "show", "HEAD:version")).toBe("a\n");
    },
  },
  {
    title: "a link that a script leaves in its outputs is never followed",
    quick: true,
    async play(p) {
      const archive = p.outside("archive", { "deep/mesh.nc": mine });
      const before = contentsOf(archive);
      const run = `mkdir -p out; ln -s ${archive} out/archive; echo $V >out/result.nc`;
      p.define({ model: { env: V, outputs: ["out"], run } }, withV);
      for (const v of ["a", "b", "a"]) {
        await p.make("--v", v);
        expect([contentsOf(archive), p.read("@model/out/result.nc")]).toEqual([before, v]);
      }
      await p.clean();
      expect(contentsOf(archive)).toEqual(before);
    },
  },
  ...["out/**/*.nc", "out/*/*.nc"].map<Scenario>((pattern) => ({
    title: `the outputs ${pattern} do not reach through a user's link`,
    modes: withoutDir,
    async play(p) {
      const archive = p.outside("archive", { "mesh.nc": mine });
      const before = contentsOf(archive);
      p.define({ model: { env: V, outputs: [pattern], run: "mkdir -p out/new; echo $V >out/new/result.nc" } }, withV);
      p.link("out/archive", archive);
      for (const v of ["a", "b", "a"]) {
        await p.make("--v", v);
        expect([contentsOf(archive), p.read("out/new/result.nc")]).toEqual([before, v]);
      }
      await p.clean();
      expect(contentsOf(archive)).toEqual(before);
    },
  })),
  ...Object.entries({ folder: ["out/part", ""], file: ["out/part/result", "/result"] }).map<Scenario>(
    ([kind, [path, behind]]) => ({
      title: `nothing is cleared or restored through a link that took the place of an output's ${kind}`,
      async play(p) {
        const archive = p.outside("archive", { result: mine });
        const before = contentsOf(archive);
        p.define({ model: { env: V, outputs: ["out"], run: "mkdir -p out/part; echo $V >out/part/result" } }, withV);
        await p.make();
        for (const v of ["a", "b"]) {
          p.link(`@model/${path}`, archive + behind);
          await p.make("--v", v);
          expect([contentsOf(archive), p.read("@model/out/part/result")]).toEqual([before, v]);
        }
        await p.clean("--v", "b");
        expect(contentsOf(archive)).toEqual(before);
      },
    }),
  ),
  {
    title: "a user's folder where a dir should be is refused or set aside",
    modes: notPlain,
    async play(p) {
      p.define({ model: inRunDir("echo made >out") }, withV);
      p.write({ "run-a/notes": mine });
      const { status, stderr, ran } = await p.tryMake();
      if (status === 0) p.expectToldWhere(stderr, mine);
      else expect([ran, p.read("run-a/notes"), stderr]).toEqual([[], mine, expect.stringContaining("run-a")]);
      await p.clean("--v", "b");
      p.expectKept(mine);
    },
  },
  ...Object.entries({
    "an edited output": "out",
    "an edited file that is no output": "a/b/c/d/namelist",
    "an added file": "a/b/c/d/notes",
  }).map<Scenario>(([change, path]) => ({
    title: `clean keeps an unused dir with ${change} until it is named, and deletes an untouched one`,
    modes: notPlain,
    quick: path.endsWith("notes"),
    async play(p) {
      p.define({ model: inRunDir("mkdir -p a/b/c/d; echo made | tee out >a/b/c/d/namelist") }, withV);
      for (const v of ["edited", "untouched", "a"]) await p.make("--v", v);
      p.write({ [`run-edited/${path}`]: mine });
      await p.clean();
      expect([p.read(`run-edited/${path}`), p.has("run-untouched")]).toEqual([mine, false]);
      await expectKeptUntilNamed(p);
    },
  })),
  {
    title: "a file put at an output while its job was withheld is set aside",
    modes: ["job"],
    async play(p) {
      p.define({ model: { outputs: ["out"], run: "echo made >out" } });
      expect((await p.run("make")).status).toBe(3);
      p.write({ out: mine });
      p.expectToldWhere((await p.make()).stderr, mine);
    },
  },
  {
    title: "an output outside a target's dir is cleared like any other",
    modes: notPlain,
    async play(p) {
      p.define({ model: { dir: "run", env: V, outputs: ["../table"], run: "echo $V >>../table" } }, withV);
      p.write({ table: mine });
      p.expectToldWhere((await p.make()).stderr, mine);
      await p.make("--v", "b");
      expect(p.read("table")).toBe("b");
    },
  },
  {
    title: "clean keeps a dir that a present target reads, and one that another file of the folder made",
    modes: ["dir", "on"],
    async play(p) {
      p.define({ model: { dir: "other", run: "true" } }, {}, "other.yaml");
      await p.make("-f", "other.yaml");
      p.define({ model: inRunDir("echo $V >out"), reader: { inputs: ["@/run-b/out"], run: "true" } }, withV);
      for (const v of ["b", "c", "a"]) await p.make("model", "--v", v);
      await p.clean();
      expect(["other", "run-b", "run-c"].map((dir) => p.has(dir))).toEqual([true, true, false]);
    },
  },
  {
    title: "a dir cannot lie in another pipeline's",
    modes: ["on"],
    async play(p) {
      const ice = p.neighbour("ice");
      p.define({ model: { dir: "run", run: "true" } });
      ice.define({ floe: { dir: "run/floe", run: "true" } });
      await p.make();
      expect(await ice.tryMake()).toMatchObject({ status: 1, ran: [], stderr: expect.stringContaining("ocean") });
    },
  },
  {
    title: "notes in a dir run nothing, and outlast clean after the dir is set aside",
    modes: notPlain,
    async play(p) {
      p.define({ model: { ...inRunDir("echo $V >out"), dir: "run" } }, withV);
      await p.make("--v", "b");
      p.write({ "run/notes": mine });
      await p.expectRuns([], "--v", "b");
      p.expectToldWhere((await p.make()).stderr, mine);
      await expectKeptUntilNamed(p);
    },
  },
  {
    title: "clean deletes the dir of a failed attempt, unless it was changed afterwards",
    modes: notPlain,
    async play(p) {
      p.define({ model: inRunDir("echo half >out; [ $V = a ]") }, withV);
      for (const v of ["studied", "ignored"]) expect((await p.tryMake("--v", v)).states.model).toBe("failed");
      p.write({ "run-studied/notes": mine });
      await p.make();
      await p.clean();
      expect([p.read("run-studied/notes"), p.has("run-ignored")]).toEqual([mine, false]);
    },
  },
  {
    title: "what a dependent writes into a dir is the pipeline's, even if the dependent fails",
    modes: notPlain,
    async play(p) {
      const plot = { needs: ["model"], env: V, run: "echo drawn >@/run-$V/plot.png; [ $V != failing ]" };
      p.define({ plot, model: inRunDir("echo $V >out") }, withV);
      expect((await p.tryMake("--v", "failing")).states.plot).toBe("failed");
      for (const v of ["passing", "a"]) await p.make("--v", v);
      await p.clean();
      expect(["failing", "passing", "a"].map((v) => p.has(`run-${v}`))).toEqual([false, false, true]);
    },
  },
  {
    title: "clean does not follow a link that took the place of a dir",
    modes: notPlain,
    async play(p) {
      p.define({ model: inRunDir("echo $V >out") }, withV);
      for (const v of ["old", "a"]) await p.make("--v", v);
      const archive = p.outside("archive");
      execFileSync("mv", [p.path("run-old"), archive]);
      p.link("run-old", `${archive}/run-old`);
      const before = contentsOf(archive);
      await p.clean();
      expect(contentsOf(archive)).toEqual(before);
    },
  },
];
