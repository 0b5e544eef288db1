// What counts as a file, as a change to one, and as its name.
import { chmodSync, mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { contentsOf } from "./disk.ts";
import { withHost } from "./modes.ts";
import { Project } from "./project.ts";
import { type Scenario, V, withV } from "./scenario.ts";

const reader = (script: string) => ({ model: { inputs: ["@/data"], outputs: ["out"], run: `{ ${script}; } >out` } });

const signs = ["dt[5]", "dx{1,2}", "old (2)", "what?", "a*b", "+(x)"];

export const files: Scenario[] = [
  {
    title: "an input's content counts, and its times do not",
    quick: true,
    async play(p) {
      const save = (text: string, time: number) => {
        p.write({ data: text });
        utimesSync(p.path("data"), time, time);
      };
      p.define(reader("cat @/data"));
      save("dt=1", 1e9);
      await p.expectRuns(["model"]);
      save("dt=2", 1e9);
      await p.expectRuns(["model"]);
      save("dt=2", 1.5e9);
      await p.expectRuns([]);
      expect(p.read("@model/out")).toBe("dt=2");
    },
  },
  {
    title: "an input's executable bit counts, and its other permissions do not",
    quick: true,
    async play(p) {
      p.define(reader("find @/data -type f -perm -100 | wc -l"));
      p.write({ "data/deep/hook": "true" }, 0o644);
      await p.make();
      chmodSync(p.path("data/deep/hook"), 0o664);
      await p.expectRuns([]);
      chmodSync(p.path("data/deep/hook"), 0o755);
      await p.expectRuns(["model"]);
      expect(Number(p.read("@model/out"))).toBe(1);
    },
  },
  {
    title: "a link in an input counts by its text, even if it leads to equal content or nowhere",
    quick: true,
    async play(p) {
      p.define(reader("readlink @/data/latest"));
      p.write({ "data/jan": "same", "data/feb": "same" });
      for (const text of ["jan", "feb", "missing"]) {
        p.link("data/latest", text);
        await p.expectRuns(["model"]);
        expect(p.read("@model/out")).toBe(text);
      }
    },
  },
  {
    title: "an input that is a link, or is named through one, follows what lies behind it",
    async play(p) {
      const links = ["file", "folder", "way"];
      const archive = p.outside("archive", Object.fromEntries(links.map((name) => [`${name}/mesh`, "coarse"])));
      const run = "echo $(cat @/file @/folder/mesh @/way/mesh) >out";
      p.define({ model: { inputs: ["@/file", "@/folder", "@/way/mesh"], outputs: ["out"], run } });
      for (const name of links) p.link(name, join(archive, name === "file" ? "file/mesh" : name));
      await p.make();
      for (const name of links) {
        p.outside("archive", { [`${name}/mesh`]: "fine" });
        await p.expectRuns(["model"]);
      }
      expect(p.read("@model/out")).toBe("fine fine fine");
    },
  },
  {
    title: "an empty folder in an input counts, and differs from an empty file",
    quick: true,
    async play(p) {
      p.define(reader("find @/data -type d | wc -l"));
      p.write({ "data/a/settings": "1" });
      await p.make();
      mkdirSync(p.path("data/a/spare"));
      await p.expectRuns(["model"]);
      expect(Number(p.read("@model/out"))).toBe(3);
      p.remove("data/a/spare");
      writeFileSync(p.path("data/a/spare"), "");
      await p.expectRuns(["model"]);
    },
  },
  {
    title: "a .git folder in an input does not count, at any depth, but .gitignore does",
    quick: true,
    async play(p) {
      p.define(reader("cat @/data/main.c"));
      p.write({ "data/main.c": "1", "data/.git/HEAD": "a", "data/lib/lib.c": "2", "data/lib/.git/HEAD": "a" });
      await p.make();
      p.write({ "data/.git/refs/tags/v1": "b", "data/lib/.git/HEAD": "b" });
      await p.expectRuns([]);
      p.write({ "data/.gitignore": "*.o" });
      await p.expectRuns(["model"]);
    },
  },
  {
    title: "names in an input may hold any bytes",
    async play(p) {
      // The first two differ only in a byte that is not UTF-8, so a lossy reading takes them for one.
      const names = ["b\xe9r", "b\xe8r", "two\nlines", "back\\slash", "-n"];
      const save = (name: string, text: string) =>
        writeFileSync(Buffer.from(`${p.path("data")}/${name}`, "latin1"), text);
      p.define(reader("cat @/data/* | tr -d 0 | wc -c"));
      mkdirSync(p.path("data"));
      for (const name of names) save(name, "0");
      await p.make();
      for (const [index, name] of names.entries()) {
        save(name, "1");
        await p.expectRuns(["model"]);
        expect(Number(p.read("@model/out"))).toBe(index + 1);
      }
      await p.expectRuns([]);
    },
  },
  {
    title: "names in an output may hold any bytes",
    async play(p) {
      const run = `mkdir -p out; echo 1 >out/$'caf\\xe9'-$V; echo 2 >out/$'two\\nlines'-$V`;
      const expected = (v: string) => ({
        "": "folder",
        [`/caf\xe9-${v}`]: "file: 1\n",
        [`/two\nlines-${v}`]: "file: 2\n",
      });
      p.define({ model: { env: V, outputs: ["out"], run } }, withV);
      await p.make();
      await p.expectRuns([]);
      for (const v of ["b", "a"]) {
        await p.make("--v", v);
        expect(contentsOf(p.path("@model/out"))).toEqual(expected(v));
      }
    },
  },
  ...Object.entries<(p: Project) => void>({
    "an executable bit": (p) => chmodSync(p.path("@model/out/tool"), 0o644),
    "a link's text": (p) => p.link("@model/out/latest", "twin"),
    "an empty folder": (p) => p.remove("@model/out/spare"),
    everything: (p) => p.remove("@model/out"),
  }).map<Scenario>(([lost, damage]) => ({
    title: `an output that has lost ${lost} is put right`,
    async play(p) {
      const run = "mkdir -p out/spare; cd out; echo 1 >tool; chmod +x tool; cp -p tool twin; ln -s tool latest";
      p.define({ model: { outputs: ["out"], run } });
      await p.make();
      const built = contentsOf(p.path("@model/out"));
      damage(p);
      await p.make();
      expect(contentsOf(p.path("@model/out"))).toEqual(built);
      await p.expectRuns([]);
    },
  })),
  {
    title: "a dependent runs again when only the executable bit of its need's output changes",
    async play(p) {
      const run = "if [ -x @maker/tool ]; then echo yes; else echo no; fi >out";
      const maker = { env: V, outputs: ["tool"], run: "echo 1 >tool; [ $V = a ] || chmod +x tool" };
      p.define({ model: { needs: ["maker"], outputs: ["out"], run }, maker }, withV);
      await p.make();
      await p.expectRuns(["maker", "model"], "--v", "b");
      expect(p.read("@model/out")).toBe("yes");
    },
  },
  {
    title: "an output may have the longest name that the disk takes",
    async play(p) {
      const name = "n".repeat(255);
      p.define({ model: { env: V, outputs: [name], run: `echo $V >${name}` } }, withV);
      for (const v of ["a", "b", "a"]) {
        await p.make("--v", v);
        expect(p.read(`@model/${name}`)).toBe(v);
      }
      p.remove(`@model/${name}`);
      await p.make();
      expect(p.read(`@model/${name}`)).toBe("a");
    },
  },
  {
    title: "glob signs in a name from a glob are only a name",
    async play(p) {
      const outputs = ["sum/${{ basename(item) }}.txt"];
      const run = 'cat "@/$item"/*.nml >"sum/$(basename "$item").txt"';
      p.define({ sum: { for: "cases/*/", inputs: ["@/${{ item }}/*.nml"], outputs, run } });
      // `for` looks in the project, and inputs lie under the root.
      for (const top of [p.folder, p.root])
        for (const name of signs) p.write({ [`${top}/cases/${name}/in.nml`]: name });
      p.write({ "sum/dt5.txt": "mine", "sum/whats.txt": "mine" });
      await p.expectRuns(signs.map((name) => `sum:${name}`));
      expect(signs.map((name) => p.read(`@sum-${name}/sum/${name}.txt`))).toEqual(signs);
      expect([p.read("sum/dt5.txt"), p.read("sum/whats.txt")]).toEqual(["mine", "mine"]);
      await p.expectRuns([]);
    },
  },
  {
    title: "glob signs in a name from a value are only a name",
    quick: true,
    async play(p) {
      p.define({
        model: {
          inputs: ["@/${{ names.from }}"],
          outputs: ["${{ names.to }}"],
          env: { FROM: "${{ names.from }}", TO: "${{ names.to }}" },
          run: 'cat "@/$FROM" >"$TO"',
        },
        names: { run: `echo '{"from": "in[1]", "to": "*.txt"}' >"$VALUE"` },
      });
      p.write({ "in[1]": "right", in1: "wrong", "notes.txt": "mine" });
      await p.make();
      expect([p.read("@model/*.txt"), p.read("notes.txt")]).toEqual(["right", "mine"]);
      p.write({ in1: "other" });
      await p.expectRuns([]);
      p.write({ "in[1]": "newer" });
      await p.expectRuns(["model"]);
    },
  },
  {
    title: "a name from a value may begin with ! or ?",
    async play(p) {
      const names = ["!urgent", "?maybe"];
      p.define({
        model: { for: "${{ names }}", outputs: ["${{ item }}"], run: 'echo made >"$item"' },
        names: { run: `echo '${JSON.stringify(names)}' >"$VALUE"` },
      });
      await p.make();
      for (const name of names) p.remove(`@model-${name}/${name}`);
      await p.make();
      expect(names.map((name) => p.read(`@model-${name}/${name}`))).toEqual(["made", "made"]);
    },
  },
  {
    title: "the project's own path may hold blanks, quotes, glob signs and a backslash",
    async play(usual) {
      const odd = "it's [a] {b,c} d\\e";
      const root = usual.mode.name === "ssh" ? `../remote ${odd}` : usual.mode.root;
      const p = new Project(usual.world, { ...usual.mode, root }, odd);
      const run = "cat @/data/*.nml >out/all.txt";
      p.define({ model: { inputs: ["@/data/*.nml"], outputs: ["out/*.txt"], run } });
      for (const text of ["1", "2"]) {
        p.write({ "data/in.nml": text });
        await p.expectRuns(["model"]);
        expect(p.read("@model/out/all.txt")).toBe(text);
      }
      await p.expectRuns([]);
    },
  },
  {
    title: "a host's root may be a link",
    modes: withHost,
    async play(usual) {
      const root = join(usual.world.top, "shortcut");
      usual.link(root, usual.outside("disk"));
      const p = new Project(usual.world, { ...usual.mode, root });
      p.define({ model: { env: V, outputs: ["out/*"], run: "echo made >out/$V" } }, withV);
      await p.make();
      await p.expectRuns(["model"], "--v", "b");
      expect([p.has("out/a"), p.has("out/b")]).toEqual([false, true]);
    },
  },
];
