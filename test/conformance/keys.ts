// What enters a key: tools, a job's shape, and what an outward target last did.
import { join } from "node:path";
import { expect } from "vitest";
import type { ModeName } from "./modes.ts";
import type { Project } from "./project.ts";
import { type Scenario, V, withV } from "./scenario.ts";

const ordinary: ModeName[] = ["plain", "dir", "on", "ssh"];

/** Builds `model` with version 1 of a tool that it does not declare, and then installs version 2. */
async function upgradeAfterBuild(p: Project, more = {}, ...flags: string[]) {
  const tool = p.install("fortran", "1");
  p.define({ model: { outputs: ["out"], run: `${tool} >out`, ...more } });
  await p.expectRuns(["model"], ...flags);
  return p.install("fortran", "2");
}

async function expectStopped(p: Project, tool: string) {
  const { status, text, ran } = await p.tryMake();
  expect([status === 0, ran, p.read("@model/out")], text).toEqual([false, [], "1"]);
  for (const word of [tool, "--rerun", "accept"]) expect(text).toContain(word);
}

const deployer = (p: Project, more = "true") => {
  const live = join(p.outside("site"), "live");
  p.define({ publish: { outward: "deploy", env: V, run: `echo $V >${live}; ${more}` } }, withV);
  return live;
};

export const keys: Scenario[] = [
  {
    title: "`tools` enter the key by content",
    quick: true,
    async play(p) {
      const tool = p.install("fortran", "1");
      // The script does not spell the tool's name, so no guess could find it.
      p.define({ model: { tools: [tool], outputs: ["out"], run: '"$(cat @/which)" >out' } });
      p.write({ which: tool });
      const first = await p.make();
      p.install("fortran", "1");
      await p.expectRuns([]);
      p.install("fortran", "2");
      const second = await p.expectRuns(["model"]);
      expect([p.read("@model/out"), second.stderr]).toEqual(["2", expect.stringContaining(tool)]);
      expect(second.targets.model!.key).not.toBe(first.targets.model!.key);
    },
  },
  {
    title: "a result is not kept if one of its `tools` was replaced while it ran",
    modes: ["plain", "dir", "on", "ssh"],
    async play(p) {
      const tool = p.install("fortran", "1");
      p.define({ model: { tools: [tool], outputs: ["out"], run: `${p.hold}; ${tool} >out` } });
      const { ended } = await p.startUntil("model");
      p.install("fortran", "2");
      p.release();
      expect((await ended).stderr).toContain(`${tool} changed while it ran`);
      p.install("fortran", "1");
      await p.expectRuns(["model"]);
    },
  },
  {
    title: "with `tools`, nothing is guessed",
    async play(p) {
      await upgradeAfterBuild(p, { tools: [p.install("linker", "1")] });
      await p.expectRuns([]);
    },
  },
  {
    title: "a declared tool that is missing is named, and nothing runs",
    async play(p) {
      p.define({ model: { tools: ["no-such-compiler"], run: "true" } });
      const { status, text, ran } = await p.tryMake();
      expect([status === 0, ran, text]).toEqual([false, [], expect.stringContaining("no-such-compiler")]);
    },
  },
  {
    title: "a target runs again when a tool that its script names has changed",
    modes: ordinary,
    quick: true,
    async play(p) {
      const tool = await upgradeAfterBuild(p);
      expect((await p.run("why", "model")).text).toContain(tool);
      await p.expectRuns(["model"]);
      expect(p.read("@model/out")).toBe("2");
      await p.expectRuns([]);
    },
  },
  {
    title: "a tool is guessed from `env` too, and stays out of the key",
    modes: ordinary,
    async play(p) {
      p.define({ model: { env: { FC: p.install("fortran", "1") }, outputs: ["out"], run: "$FC >out" } });
      const { key } = (await p.make()).targets.model!;
      p.install("fortran", "2");
      const { targets } = await p.expectRuns(["model"]);
      expect([p.read("@model/out"), targets.model!.key]).toEqual(["2", key]);
    },
  },
  {
    title: "a guessed tool changes when PATH finds another",
    modes: ["plain", "dir", "on"],
    async play(p) {
      const tool = p.install("fortran", "1");
      p.define({ model: { outputs: ["out"], run: `${tool} >out` } });
      await p.make();
      const module = p.outside("module");
      p.write({ [join(module, tool)]: "#!/bin/sh\necho 2" }, 0o755);
      p.env = { PATH: `${module}:${process.env.PATH}` };
      await p.expectRuns(["model"]);
      expect(p.read("@model/out")).toBe("2");
    },
  },
  {
    title: "an earlier key's result is not taken back if its tool has changed since",
    modes: ordinary,
    async play(p) {
      p.define({ model: { env: V, outputs: ["out"], run: `echo $V $(${p.install("fortran", "1")}) >out` } }, withV);
      await p.make();
      p.install("fortran", "2");
      await p.make("--v", "b");
      await p.expectRuns(["model"]);
      expect(p.read("@model/out")).toBe("a 2");
    },
  },
  {
    title: "nothing runs when a tool is reinstalled unchanged, or one that is not named changes",
    async play(p) {
      p.install("plotter", "1");
      await upgradeAfterBuild(p);
      p.install("fortran", "1");
      p.install("plotter", "2");
      await p.expectRuns([]);
    },
  },
  {
    title: "a job whose guessed tool has changed stops, until --rerun",
    modes: ["job"],
    async play(p) {
      await expectStopped(p, await upgradeAfterBuild(p));
      await p.expectRuns(["model"], "--rerun", "model");
      expect(p.read("@model/out")).toBe("2");
      await p.expectRuns([]);
    },
  },
  {
    title: "a job whose guessed tool has changed stops, until accept",
    modes: ["job"],
    async play(p) {
      const tool = await upgradeAfterBuild(p);
      await expectStopped(p, tool);
      expect(await p.run("accept", "model")).toMatchObject({ status: 0, text: expect.stringContaining(tool) });
      await p.expectRuns([]);
      p.install("fortran", "3");
      await expectStopped(p, tool);
    },
  },
  {
    title: "an outward target ignores a change of a guessed tool",
    async play(p) {
      await upgradeAfterBuild(p, { outward: "deploy" }, "--deploy");
      await p.expectRuns([], "--deploy");
      await p.expectRuns([]);
    },
  },
  {
    title: "a shared store's entry is used with the same tools, and not with others",
    modes: ["plain"],
    async play(p) {
      const store = ["--store", `file://${p.outside("store")}`];
      const tool = p.install("fortran", "1");
      const [same, other] = [p.colleague("same"), p.colleague("other")];
      for (const each of [p, same, other]) each.define({ model: { outputs: ["out"], run: `${tool} >out` } });
      await p.make(...store, "--upload");
      await same.expectRuns([], ...store);
      p.install("fortran", "2");
      const { stderr } = await other.expectRuns(["model"], ...store);
      expect([other.read("out"), stderr]).toEqual(["2", expect.stringContaining(tool)]);
    },
  },
  ...["./@/step.sh >out", "true && @/scripts/step.sh --fast | cat >out"].map<Scenario>((run, index) => ({
    title: `a project file that is run by path is an input (${index ? "in a list of commands" : "alone"})`,
    quick: index === 0,
    async play(p) {
      p.define({ model: { outputs: ["out"], run } });
      for (const text of ["1", "2"]) {
        p.write({ [index ? "scripts/step.sh" : "step.sh"]: `#!/bin/sh\necho ${text}` }, 0o755);
        await p.expectRuns(["model"]);
        expect(p.read("@model/out")).toBe(text);
      }
      await p.expectRuns([]);
    },
  })),
  {
    title: "a project's script is an input however it is started",
    modes: ["plain", "on"],
    async play(p) {
      const starts = ["bash -eo pipefail s/go", "timeout 9 s/go", "sh <s/go", "$GO", "${NONE:-s/go}", "awk -f s/awk"];
      const targets = starts.map((start, n) => [`t${n}`, { env: { GO: "s/go" }, run: `${start} >/dev/null` }]);
      p.define(Object.fromEntries(targets));
      const names = targets.map(([name]) => name as string);
      for (const text of ["1", "2"]) {
        p.write({ "s/go": `#!/bin/sh\necho ${text}`, "s/awk": `BEGIN { print ${text} }` }, 0o755);
        await p.expectRuns(names, ...names);
      }
    },
  },
  {
    title: "a script that was missing while its job was withheld is an input, and the job has the tools of its own day",
    modes: ["job"],
    async play(p) {
      p.define({ model: { outputs: ["out"], run: `./step.sh >out; ${p.install("fortran", "1")} >>out` } });
      expect((await p.run("make")).status).toBe(3);
      p.install("fortran", "2");
      for (const text of ["a", "b"]) {
        p.write({ "step.sh": `#!/bin/sh\necho ${text}` }, 0o755);
        await p.expectRuns(["model"]);
        expect(p.read("out")).toBe(`${text}\n2`);
        await p.expectRuns([]);
      }
    },
  },
  {
    title: "a reader follows what it can reach beyond its need's outputs",
    async play(p) {
      p.define(
        {
          reader: { needs: ["link", "run"], outputs: ["out"], run: "cat @link/mesh @/run/file >out" },
          link: { inputs: ["@/data"], outputs: ["mesh"], run: "ln -s @/data mesh" },
          run: { dir: "run", env: V, run: "echo $V >file; echo 1 >$VALUE" },
        },
        withV,
      );
      for (const [data, v] of ["1a", "2a", "2b"]) {
        p.write({ data: data! });
        await p.make("--v", v!);
        expect(p.read("@reader/out")).toBe(`${data}\n${v}`);
      }
      await p.expectRuns(["reader", "run"], "--v", "b", "--rerun", "run");
    },
  },
  ...Object.entries<Record<string, unknown>>({
    "a need's output": { needs: ["all"], run: "ln -s @made/mesh link" },
    "a file in a need's dir": { needs: ["run"], run: "ln -s @/run/mesh link" },
    "an input, by way of another link": { inputs: ["@/data"], run: "ln -sfn @/data alias; ln -s alias/0 link" },
    "one of many inputs": { inputs: ["@/data/*"], run: "ln -s @/data/0 link" },
    "a sent file": { send: ["data"], run: "ln -s data/0 link" },
  }).map<Scenario>(([what, link]) => ({
    title: `a reader follows a link to ${what}`,
    modes: link.send ? ["on", "job", "ssh"] : undefined,
    async play(p) {
      p.define(
        {
          reader: { needs: ["link"], outputs: ["out"], run: "cat @link/link >out" },
          link: { outputs: ["link"], ...link },
          all: { needs: ["made"] },
          made: { env: V, outputs: ["mesh"], run: "echo $V >mesh" },
          run: { dir: "run", env: V, run: "echo $V >mesh" },
        },
        withV,
      );
      const data = link.send ? join(p.folder, "data") : "data";
      for (const v of "ab") {
        p.write(Object.fromEntries(Array.from({ length: 101 }, (_, n) => [`${data}/${n}`, v])));
        await p.make("--v", v);
        expect(p.read("@reader/out")).toBe(v);
      }
    },
  })),
  {
    title: "a link to an input reruns no reader when only the script has changed",
    async play(p) {
      p.write({ data: "1" });
      for (const remark of ["first", "second"]) {
        p.define({
          reader: { needs: ["link"], run: "cat @link/link" },
          link: { inputs: ["@/data"], outputs: ["link"], run: `ln -s @/data link # ${remark}` },
        });
        await p.expectRuns(remark === "first" ? ["link", "reader"] : ["link"]);
      }
    },
  },
  {
    title: "a program that the script builds and then runs is no input",
    async play(p) {
      const run = "printf '#!/bin/sh\\necho %s\\n' $V >app; chmod +x app; ./app >out";
      p.define({ model: { env: V, outputs: ["app", "out"], run } }, withV);
      for (const v of ["a", "b"]) {
        await p.expectRuns(["model"], "--v", v);
        await p.expectRuns([], "--v", v);
      }
    },
  },
  {
    title: "a job's nodes and tasks enter the key",
    modes: ["job", "ssh"],
    async play(p) {
      const shapes = [{ job: { tasks: 2 } }, { job: { tasks: 4 } }, { job: { tasks: 4, nodes: 2 } }];
      for (const shape of [...shapes, { job: true, cores: 3 }, { job: true, cores: 5 }]) {
        p.define({ model: { ...shape, run: "true" } });
        await p.expectRuns(["model"], "--submit");
      }
    },
  },
  {
    title: "a job's wall time, queue and account do not, nor the cores of a target that is no job",
    modes: ["job", "ssh"],
    async play(p) {
      const define = (job: object, cores: number) =>
        p.define({
          model: { needs: ["mesh"], job: { tasks: 2, ...job }, run: "true" },
          mesh: { job: undefined, cores, run: "true" },
        });
      define({ walltime: "10m", queue: "debug", account: "one" }, 1);
      await p.make("--submit");
      define({ walltime: "2h", queue: "batch", qos: "high", account: "two" }, 2);
      await p.expectRuns([], "--submit");
    },
  },
  {
    title: "an outward target is up to date only with the key that it last acted on",
    quick: true,
    async play(p) {
      const live = deployer(p);
      for (const v of ["a", "b"]) await p.expectRuns(["publish"], "--v", v, "--deploy");
      const { status, states, ran } = await p.tryMake();
      expect([status, states.publish, ran]).toEqual([3, "withheld", []]);
      await p.expectRuns(["publish"], "--deploy");
      expect(p.read(live)).toBe("a");
      await p.expectRuns([]);
    },
  },
  {
    title: "an outward target has acted even if it failed, but not if it was withheld",
    async play(p) {
      const live = deployer(p, "[ $V != bad ]");
      await p.make("--deploy");
      expect((await p.tryMake("--v", "b")).states.publish).toBe("withheld");
      await p.clean();
      await p.expectRuns([], "--deploy");
      expect((await p.tryMake("--v", "bad", "--deploy")).states.publish).toBe("failed");
      await p.expectRuns(["publish"], "--deploy");
      expect(p.read(live)).toBe("a");
    },
  },
  {
    title: "an outward target's earlier outputs are not put back in place of acting",
    async play(p) {
      p.define({ publish: { outward: "deploy", env: V, outputs: ["receipt"], run: "echo $V >receipt" } }, withV);
      for (const v of ["a", "b", "a"]) await p.expectRuns(["publish"], "--v", v, "--deploy");
    },
  },
];
