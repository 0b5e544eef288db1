import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { split } from "shlex";
import { beforeAll, describe, expect, test } from "vitest";
import { made, run, scratch, start, writeFiles } from "../support/command.ts";
import { ROW, workspace } from "../support/e3sm.ts";
import { blocksOf, root } from "../support/manual.ts";
import { prism } from "../support/prism.ts";
import { Sandbox } from "../support/sandbox.ts";

// These reach the npm registry, and take the project as it is committed.
const timeout = 900_000;
const clone = join(scratch(), "clone");
const inDir = async (cwd: string, program: string, ...args: string[]) =>
  (await promisify(execFile)(program, args, { cwd })).stdout;

const [prefix, project] = [scratch(), scratch({ "package.json": "{}" })];
const installs = {
  tarball: { dir: join(prefix, "lib/node_modules/omega-pipeline"), program: join(prefix, "bin/omega-pipeline") },
  "git URL": {
    dir: join(project, "node_modules/omega-pipeline"),
    program: join(project, "node_modules/.bin/omega-pipeline"),
  },
};
const ways = ["tarball", "git URL"] as const;
const quietly = ["--prefer-offline", "--no-audit", "--no-fund"];
const tarball = () => join(clone, readdirSync(clone).find((name) => name.endsWith(".tgz"))!);

beforeAll(async () => {
  await inDir(".", "git", "clone", "--quiet", root, clone);
  const fromTarball = async () => {
    await inDir(clone, "npm", "ci", "--ignore-scripts", ...quietly);
    await inDir(clone, "npm", "pack");
    await inDir(prefix, "npm", "install", "--global", "--prefix", prefix, tarball(), ...quietly);
  };
  await Promise.all([fromTarball(), inDir(project, "npm", "install", `git+file://${clone}`, ...quietly)]);
}, timeout);

/** A copy of one of the examples that an installed package holds. */
function example(installed: string, name: string) {
  const dir = scratch();
  cpSync(join(installed, "examples", name), dir, { recursive: true });
  return dir;
}

test("a fresh clone runs the demo", { timeout }, async () => {
  expect(await inDir(clone, "bash", "-c", "npm start 2>&1")).toContain("FAIL on 2 of 2 rows tested");
});

test("both ways install the same files, which are few and need no other package", () => {
  const contents = (dir: string) =>
    readdirSync(dir, { recursive: true, encoding: "utf8" })
      .filter((path) => statSync(join(dir, path)).isFile())
      .sort()
      .map((path) => {
        // V8's bytecode differs from one build to the next.
        const bytes = path.includes(process.versions.v8) ? "" : readFileSync(join(dir, path));
        return `${path} ${statSync(join(dir, path)).mode & 0o100} ${createHash("sha1").update(bytes).digest("hex")}`;
      });
  const [first, second] = [contents(installs.tarball.dir), contents(installs["git URL"].dir)];
  expect([first.filter((each) => !second.includes(each)), second.length]).toEqual([[], first.length]);
  expect(readdirSync(join(project, "node_modules")).filter((name) => name[0] !== ".")).toEqual(["omega-pipeline"]);
  expect(statSync(tarball()).size).toBeLessThan(15e6);
});

describe.concurrent.for(ways)("installed from a %s", { timeout }, (way) => {
  const { dir, program } = installs[way];

  test("it builds the README's pipeline", async () => {
    const cwd = scratch({
      "pipeline.yaml": blocksOf("README.md", "yaml")[0]!,
      "src/grid.c": "extern int halo;\nint main(void) { return halo; }\n",
      "src/halo.c": "int halo = 0;\n",
    });
    expect((await run(["make"], { cwd, program })).text).toContain("app is ready: out/app");
  });

  test("it runs the words example, and writes its page", async () => {
    const cwd = example(dir, "words");
    expect((await run(["make"], { cwd, program })).text).toContain("commonest is ready");
    const paged = await run(["page", "--out", "page.html"], { cwd, program });
    expect(paged.status, paged.text).toBe(0);
    expect(readFileSync(join(cwd, "page.html"), "utf8")).toMatch(/<svg.*commonest/s);
  });

  test("a task kind imports the library, with its types", async () => {
    const kind = (n: string) => `import { defineKind, Schema } from "omega-pipeline";
      export default defineKind({ value: { n: Schema.Number }, run: async () => ({ n: ${n} }) });`;
    const compilerOptions = { checkJs: true, strict: true, noEmit: true, module: "nodenext", types: [] };
    const cwd = scratch({
      "pipeline.yaml": "version: 1\ntargets: { a: { uses: ./right.mjs } }\n",
      "right.mjs": kind("7"),
      "wrong.mjs": kind("'7'"),
      "tsconfig.json": JSON.stringify({ compilerOptions }),
    });
    mkdirSync(join(cwd, "node_modules"));
    symlinkSync(dir, join(cwd, "node_modules/omega-pipeline"));
    expect(made(await run(["make", "--json"], { cwd, program })).targets.a?.value).toEqual({ n: 7 });
    await inDir(cwd, process.execPath, "right.mjs");
    const faults = await inDir(cwd, join(root, "node_modules/.bin/tsc")).catch(({ stdout }) => stdout);
    expect(faults.match(/^\S+?(?=\()/gm), faults).toEqual(["wrong.mjs"]);
  });
});

// The two installs hold the same files, so each of the long runs takes one of them.
describe.concurrent("an installed package", { timeout }, () => {
  const { dir, program } = installs["git URL"];
  const including = (name: string) => ({ "pipeline.yaml": `version: 1\ninclude: [${name}]\n` });

  async function sandbox(program: string) {
    const world = new Sandbox(join(scratch(), "w"));
    world.start = (args) => start(["sandbox", world.dir, "--", ...args], { cwd: dirname(world.dir), program });
    expect(await world.run([])).toMatchObject({ status: 0 });
    return world;
  }

  test("runs the README's lines for Omega, and include: [omega]", async () => {
    const world = await sandbox(installs.tarball.program);
    const lines = blocksOf("README.md", "sh").flatMap(
      (block) => block.match(/(?<=^omega-pipeline ).*--pr[^#\n]*/gm) ?? [],
    );
    const texts = [];
    for (const line of lines) texts.push((await world.run(split(line))).text);
    const verdict = expect.stringContaining("FAIL on 2 of 2 rows tested");
    expect(texts).toEqual([expect.stringContaining("With --push"), verdict, verdict]);
    const paged = await world.run(["page", "--pr", "2", "--out", world.path("page.html")]);
    expect(paged.status, paged.text).toBe(0);
    expect(readFileSync(world.path("page.html"), "utf8")).toContain("aurora/intel");
    writeFiles(world.path("team"), including("omega"));
    const included = await world.make(["pin", "--pr", "1", "-C", world.path("team")]);
    expect(included.states.pin, included.text).toBe("built");
  });

  test("runs the pull request example", async () => {
    const world = await sandbox(program);
    const lists = "cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\nenable_testing()\nadd_test(t true)\n";
    world.commit("Omega", "refs/pull/7/head", { "CMakeLists.txt": lists }, { from: "develop" });
    const ended = await world.make(["-C", example(dir, "pull-request"), "--repo", "E3SM-Project/Omega", "--pr", "7"]);
    expect(ended.states, ended.text).toMatchObject({
      "test:first": "built",
      "test:second": "built",
      comment: "withheld",
    });
  });

  test("runs the study example", async () => {
    const cwd = example(dir, "study");
    const ended = await run(["make", "--seeds", "1", "--submit"], { cwd, program });
    expect([ended.status, existsSync(join(cwd, "out/scaling.svg"))], ended.text).toEqual([0, true]);
  });

  test("sweeps a PRISM checkout through include: [prism]", async () => {
    const ended = await prism({ cases: ["passes"], program }).run(["make"]);
    expect(ended).toMatchObject({ status: 0, text: expect.stringContaining("PASS [passes/cpu]") });
  });

  test("tests an E3SM checkout through include: [e3sm]", async () => {
    const here = workspace({ program });
    here.write(including("e3sm"));
    const ended = await here.make([`test:${ROW}`, "--store", `file://${scratch()}`]);
    expect(ended.targets[`run:${ROW}`]?.value?.status, ended.text).toBe("NOT COMPARED");
    expect(existsSync(join(dir, "examples/e3sm/workflow.yml"))).toBe(true);
  });
});
