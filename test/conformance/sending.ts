// `send`: what travels, what is removed, and what is never lost.
import * as fs from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { made, until } from "../support/command.ts";
import type { ModeName } from "./modes.ts";
import type { Project } from "./project.ts";
import type { Scenario } from "./scenario.ts";

/** The modes whose root is another directory than the project's. */
const apart: ModeName[] = ["job", "ssh"];

const local = (p: Project, path: string) => join(p.folder, path);
const writeHere = (p: Project, files: Record<string, string>, mode?: number) =>
  p.write(Object.fromEntries(Object.entries(files).map(([path, text]) => [local(p, path), text])), mode);
const modified = (p: Project, path: string) => fs.statSync(p.path(path)).mtimeMs;

const build = { send: ["src"], outputs: ["out"], run: "echo $(cat src/*) >out" };

export const sending: Scenario[] = [
  {
    title: "sent files enter the key by content, also when the script runs one or inputs name them",
    modes: ["dir", "on", ...apart],
    quick: true,
    async play(p) {
      p.define({ build: { ...build, send: ["src", "go.sh"], inputs: ["src"], run: "./go.sh >out" } });
      writeHere(p, { "src/a": "1", "src/b": "2" });
      writeHere(p, { "go.sh": "echo $(cat src/*)" }, 0o755);
      await p.expectRuns(["build"], "build");
      writeHere(p, { "src/a": "1" });
      await p.expectRuns([], "build");
      writeHere(p, { "src/a": "3" });
      p.remove(local(p, "src/b"));
      expect((await p.expectRuns(["build"], "build")).stderr).toContain("src/a changed");
      expect(p.read("@build/out")).toBe("3");
      await p.expectRuns([], "build");
    },
  },
  {
    title: "only what changed travels, a dry run sends nothing, and what no longer matches goes",
    modes: apart,
    async play(p) {
      p.define({ build: { ...build, send: ["src", "docs"] } });
      const many = Array.from({ length: 120 }, (_, n) => [`docs/${n % 3}/${n}`, `page ${n}`]);
      writeHere(p, { "src/a": "1", "src/b": "2", ...Object.fromEntries(many) });
      await p.tryMake("build", "-n");
      if (p.mode.name === "job") await p.run("make", "build");
      expect(p.has("src")).toBe(false);
      await p.expectRuns(["build"], "build");
      const before = [modified(p, "src/b"), modified(p, "docs/1/1")];
      writeHere(p, { "src/a": "3", "docs/0/0": "new" });
      fs.utimesSync(local(p, "src/a"), 1, 1);
      const built = modified(p, "out");
      expect((await p.expectRuns(["build"], "build")).stderr).toContain("docs/0/0 changed");
      expect([modified(p, "src/b"), modified(p, "docs/1/1")]).toEqual(before);
      expect(modified(p, "src/a")).toBeGreaterThanOrEqual(built);
      p.write({ "docs/1/1": "edited there", "docs/mine": "the user's" });
      p.define({ build });
      const { stderr } = await p.expectRuns(["build"], "build");
      expect(fs.readdirSync(p.path("docs"), { recursive: true }).filter((name) => name !== "1")).toEqual(["mine"]);
      p.expectToldWhere(stderr, "edited there");
    },
  },
  {
    title: "a file of the user's in the way is set aside, one that is the same stays theirs, and no link is entered",
    modes: apart,
    async play(p) {
      p.define({ build });
      writeHere(p, { "src/a": "1", "src/same": "2" });
      p.link("src", p.outside("elsewhere"));
      expect((await p.tryMake("build")).stderr).toContain("is a link, and nothing is sent through one");
      expect(fs.readdirSync(p.outside("elsewhere"))).toEqual([]);
      p.remove("src");
      p.write({ "src/a/inner": "the user's", "src/same": "2" });
      p.expectToldWhere((await p.expectRuns(["build"], "build")).stderr, "the user's");
      p.remove(local(p, "src/same"));
      await p.expectRuns(["build"], "build");
      expect(p.read("src/same")).toBe("2");
    },
  },
  {
    title: "a link among the files stays one, any other is followed, and a file may become a directory",
    modes: ["on", ...apart],
    async play(p) {
      p.define({ build: { ...build, inputs: ["src"], run: "echo $(cat src/inner src/outer src/tree/*) >out" } });
      writeHere(p, { "src/a": "1", "src/b": "2" });
      const outside = p.outside("data", { x: "3" });
      for (const [name, text] of Object.entries({ inner: "a", outer: `${outside}/x`, tree: outside }))
        p.link(local(p, `src/${name}`), text);
      await p.expectRuns(["build"], "build");
      expect([p.read("out"), fs.readlinkSync(p.path("src/inner"))]).toEqual(["1 3 3", "a"]);
      expect(fs.lstatSync(p.path("src/tree")).isSymbolicLink()).toBe(p.mode.name === "on");
      p.remove(local(p, "src/b"));
      writeHere(p, { "src/b/c": "4" });
      p.outside("data", { x: "5" });
      expect((await p.expectRuns(["build"], "build")).stderr).not.toContain("moved to");
      expect([p.read("out"), p.read("src/b/c")]).toEqual(["1 5 5", "4"]);
    },
  },
  {
    title: "many instances and two targets share sent files, and a local target that writes one goes first",
    modes: ["dir", ...apart],
    async play(p) {
      const mesh = { on: undefined, job: undefined, dir: undefined, outputs: ["src/mesh"], run: "echo m >src/mesh" };
      const each = { for: { n: [1, 2, 3, 4] }, send: ["src", "in/${{ n }}"], run: "cat src/mesh in/$n" };
      p.define({ mesh, build, each, all: { needs: ["build", "each"] } });
      writeHere(p, { "src/a": "1", "src/b": "2", "in/1": "", "in/2": "", "in/3": "", "in/4": "" });
      await p.expectRuns(["mesh", "build", "each:1", "each:2", "each:3", "each:4"], "all");
      p.remove(local(p, "src/b"));
      await p.expectRuns(["build"], "build");
      expect(p.read("@build/out")).toBe("1 m");
    },
  },
  {
    title: "a target finds what its needs send, even if they are up to date and another version was sent since",
    modes: apart,
    async play(p) {
      const use = { needs: ["sync"], always: true, outputs: ["out"], run: "./src/go.sh >out" };
      p.define({ sync: { send: ["src"], run: "true" }, use });
      for (const [version, ran] of [
        ["1", ["sync", "use"]],
        ["2", ["sync", "use"]],
        ["1", ["use"]],
      ] as const) {
        writeHere(p, { "src/go.sh": `echo ${version}` }, 0o755);
        await p.expectRuns([...ran], "use");
        expect(p.read("out")).toBe(version);
      }
    },
  },
  {
    title: "a target that sends the whole folder does not send its own fetched outputs back",
    modes: apart,
    async play(p) {
      p.define({ build: { send: [".", "!scratch"], outputs: ["out/a"], fetch: true, run: "cat in >out/a" } });
      for (const text of "12") {
        writeHere(p, { in: text });
        await p.expectRuns(["build"]);
        await p.expectRuns([]);
        p.remove(local(p, "out/a"));
        await p.expectRuns([]);
        expect(p.read(local(p, "out/a"))).toBe(text);
      }
    },
  },
  {
    title: "another host's outputs are sent from there",
    modes: apart,
    async play(p) {
      const mesh = { on: "other", job: undefined, outputs: ["src/mesh"], run: "echo m >src/mesh" };
      const hosts = { hpc: { ...p.mode.host, root: p.root }, other: { root: p.outside("other") } };
      p.define({ mesh, build: { ...build, needs: ["mesh"] } }, { hosts });
      writeHere(p, { "src/a": "1" });
      await p.expectRuns(["mesh", "build"], "build");
      expect(p.read("out")).toBe("1 m");
      await p.expectRuns([], "build");
    },
  },
  {
    title: "a sent file that is written during the run voids the result",
    modes: ["dir", "on", ...apart],
    async play(p) {
      p.define({ build: { ...build, run: "cat src/a >out; echo 9 >src/a; cat out >src/a" } });
      writeHere(p, { "src/a": "1" });
      expect((await p.tryMake("build")).stderr).toContain("src changed while it ran");
    },
  },
  {
    title: "sending waits for live work that reads the files",
    modes: apart,
    async play(p) {
      p.define({ slow: { send: ["src"], outputs: ["seen"], run: `${p.hold}; cat src/a >seen` }, build });
      writeHere(p, { "src/a": "1" });
      await p.leaveRunning("slow", "slow");
      writeHere(p, { "src/a": "2" });
      const { seen, ended } = p.startMake("build");
      await until(() => seen.stderr.includes("waiting for an earlier run of slow"));
      p.release();
      expect(made(await ended).status).toBe(0);
      expect([p.read("seen"), p.read("out")]).toEqual(["1", "2"]);
    },
  },
  {
    title: "another pipeline's sent files are left alone, and clean deletes only those that no target sends",
    modes: apart,
    async play(p) {
      const q = p.neighbour("ice");
      p.define({ build });
      q.define({ other: { send: ["src"], run: "true" } });
      writeHere(p, { "src/a": "1", "src/b": "2" });
      writeHere(q, { "src/a": "3" });
      await p.make("build");
      expect((await q.tryMake("other")).stderr).toContain("belongs to the pipeline ocean");
      await p.clean();
      expect(p.read("src/a")).toBe("1");
      p.define({ build: { run: "true" } });
      p.write({ "src/b": "edited there" });
      await p.clean();
      expect([p.read("src/a"), p.read("src/b")]).toEqual([undefined, "edited there"]);
    },
  },
  {
    title: "with --detach, the host goes on with what was sent before the command left",
    modes: ["job"],
    async play(p) {
      const last = { needs: ["build"], outputs: ["last"], run: "cat out src/a >last" };
      const first = { job: undefined, run: "sleep 0.3" };
      p.define({ first, build: { ...build, needs: ["first"], run: `${p.hold}; ${build.run}` }, last });
      writeHere(p, { "src/a": "1" });
      expect((await p.tryMake("last", "--detach")).stderr).toContain("goes on by itself");
      fs.renameSync(local(p, "src"), local(p, "away"));
      p.release();
      await until(() => p.read("last") === "1\n1");
    },
  },
];
