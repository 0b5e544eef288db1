import { chmodSync, cpSync, readdirSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { made, run, until } from "../support/command.ts";
import { pipelineText, project } from "../support/project.ts";
import { seeded } from "../support/random.ts";

test("a repeated command line answers as a new one would", async () => {
  const here = project(
    `targets:
  all: { needs: [each], env: { MODE: "\${{ env.MODE }}" }, run: echo all >>$RAN }
  each: { for: "in/*", inputs: ["\${{ item }}"], run: echo $item >>$RAN }`,
    { "in/a": "" },
  );

  const same = async (env = {}) => {
    await here.make([], env);
    const ran = here.ran();
    const repeated = await here.make([], env);
    here.remove(".omega-pipeline/repeated");
    const anew = await here.make([], env);
    expect([repeated.stdout, repeated.stderr, here.ran()]).toEqual([anew.stdout, anew.stderr, []]);
    return ran;
  };
  expect(await same()).toEqual(["all", "in/a"]);
  here.write({ "in/b": "" });
  expect(await same()).toEqual(["all", "in/b"]);
  here.write({ "in/a": "edited" });
  expect(await same()).toEqual(["all", "in/a"]);
  expect(await same({ MODE: "fast" })).toEqual(["all"]);
  here.remove(".omega-pipeline/records");
  expect(await same({ MODE: "fast" })).toEqual(["all", "in/a", "in/b"]);
});

describe.concurrent("a repeated command line notices", () => {
  test("that a rerun gave another value under the same key", async () => {
    const here = project(
      `targets:
  check: { env: { V: "\${{ probe }}" }, run: test $V = 1 }
  probe: { run: cat outside >$VALUE }`,
      { outside: "1" },
    );
    expect((await here.make()).status).toBe(0);
    here.write({ outside: "2" });
    await here.make(["--rerun", "probe"]);
    expect((await here.make()).states.check).toBe("failed");
  });

  test("a pattern that no longer matches", async () => {
    const here = project(`targets:\n  t: { inputs: [i, "s/*", "!s/x"], run: "true" }`, { i: "", "s/x": "" });
    expect((await here.make()).status).toBe(0);
    here.remove("s/x");
    expect((await here.make()).states.t).toBe("failed");
  });

  test("a variable with an odd name", async () => {
    const here = project(`targets:\n  t: { env: { V: "\${{ env['a-b'] }}" }, run: echo $V >>$RAN }`);
    for (const value of ["1", "2"]) await here.make([], { "a-b": value });
    expect(here.ran()).toEqual(["1", "2"]);
  });
});

describe.concurrent("starting from an earlier command", () => {
  test("follows a link that only a file makes", async () => {
    const here = project(
      `targets:
  ship: { inputs: [app], outward: deploy, run: cat app >>$RAN }
  build: { inputs: [src], outputs: [app], run: cp src app }`,
      { src: "1\n" },
    );
    await here.make(["--deploy"]);
    await here.make();
    here.write({ src: "2\n" });
    expect([(await here.make(["--deploy"])).states, here.ran()]).toEqual([
      { ship: "built", build: "built" },
      ["1", "2"],
    ]);
  });

  test("leaves the latest result for a target that recalls it", async () => {
    const here = project(`
      params: { p: {} }
      targets:
        t: { env: { P: "\${{ params.p }}" }, run: echo $P >$VALUE }
        r: { recalls: [t], env: { T: "\${{ recalls.t[0].value }}" }, run: echo $T >>$RAN }`);
    for (const value of ["3", "4", "3"]) await here.make(["t", "--p", value]);
    await here.make(["r"]);
    expect(here.ran()).toEqual(["3"]);
  });

  test("notices that a link leads to a copy of the project", async () => {
    const text = `params: { d: { type: path, default: data } }\ntargets: { t: { env: { D: "\${{ params.d }}" }, run: "true" } }`;
    const here = project("", { "one/pipeline.yaml": pipelineText(text, "") });
    const make = async () => made(await run(["make", "-C", "current", "--json"], { cwd: here.dir })).states.t;
    symlinkSync("one", here.path("current"));
    await make();
    cpSync(here.path("one"), here.path("two"), { recursive: true });
    rmSync(here.path("current"));
    symlinkSync("two", here.path("current"));
    expect(await make()).toBe("built");
  });

  test("sees a clash between outputs that other targets name", async () => {
    const here = project(
      `targets:
  a: { outputs: ["\${{ first }}"], run: echo a >x }
  b: { needs: [a], outputs: ["\${{ second }}"], run: echo b >$(cat name) }
  first: { run: echo '"x"' >$VALUE }
  second: { inputs: [name], run: printf '"%s"' $(cat name) >$VALUE }`,
      { name: "y" },
    );
    expect((await here.make(["b"])).status).toBe(0);
    here.write({ name: "x" });
    expect([(await here.make(["b"])).status, here.read("x")]).toEqual([2, "a\n"]);
  });

  test("keeps no parameter's password", async () => {
    const here = project(`params: { url: {} }\ntargets: { t: { if: "\${{ params.url }}", run: "true" } }`);
    await here.make(["--url", "https://me:hunter22@example.org"]);
    const kept = readdirSync(here.path(".omega-pipeline/repeated"));
    expect(kept.map((name) => here.read(`.omega-pipeline/repeated/${name}`).includes("hunter22"))).toEqual([false]);
  });

  test.each([1, 2, 3])("never changes an answer (seed %i)", async (seed) => {
    const pipeline = `
      params: { p: { default: a } }
      targets:
        all: { needs: [sum, side] }
        sum: { inputs: ["out/*.o"], outputs: [sum], run: echo sum >>$RAN; cat out/*.o >sum }
        obj: { for: { name: [x, y] }, inputs: ["src/\${{ name }}"], outputs: ["out/\${{ name }}.o"], run: echo $name >>$RAN; cp src/$name out/$name.o }
        side: { if: "\${{ flag }}", env: { P: "\${{ params.p }}" }, outputs: [side], run: echo side >>$RAN; echo $P >side }
        flag: { inputs: [src/flag], run: cat src/flag >$VALUE }`;
    const sources = { "src/x": "0", "src/y": "0", "src/flag": "1" };
    const [quick, full] = [project(pipeline, sources), project(pipeline, sources)];
    const random = seeded(seed);
    for (let round = 0; round < 12; round++) {
      const args = [random.pick(["all", "all", "sum", "side"]), ...random.pick([[], [], ["-n"], ["--p", "b"]])];
      rmSync(full.path(".omega-pipeline/repeated"), { recursive: true, force: true });
      const [one, other] = await Promise.all([quick.make(args), full.make(args)]);
      expect([one.states, quick.ran()], args.join(" ")).toEqual([other.states, full.ran()]);
      const edit = { [random.pick([...Object.keys(sources), "out/x.o", "unrelated"])]: `${random.below(2)}` };
      for (const each of [quick, full]) each.write(edit);
    }
  });
});

describe.concurrent("a repeated make that only counts what is up to date", () => {
  const pipeline = `
    targets:
      top: { needs: [some, far], outputs: [top], run: echo top >>$RAN; cat mid far >top }
      some: { needs: [mid] }
      mid: { needs: [leaf], waits-for: [never], inputs: [src/mid], outputs: [mid], run: echo mid >>$RAN; cat src/mid out/* >mid }
      leaf: { for: [x, y], inputs: ["src/\${{ item }}", "?extra"], outputs: ["out/\${{ item }}"], run: echo $item >>$RAN; cp src/$item out/$item }
      far: { needs: [near], outputs: [far], run: echo far >>$RAN; cp near far }
      near: { needs: [value], waits-for: [never], outputs: [near], run: echo near >>$RAN; bash src/near >near }
      value: { run: echo value >>$RAN; cat undeclared >$VALUE }
      never: { if: false, run: "false" }`;
  const sources = { "src/x": "0", "src/y": "0", "src/mid": "0", "src/near": "echo 0", undeclared: "0" };

  test.for([1, 2, 3])("says and does what a full one would (seed %i)", async (seed, { expect }) => {
    const both = [project(pipeline, sources), project(pipeline, sources)];
    const { pick, below } = seeded(seed);
    for (let round = 0; round < 9; round++) {
      // After the second command, the next goes by signatures.
      for (let again = below(2); again >= 0; again--) {
        rmSync(both[1]!.path(".omega-pipeline/repeated"), { recursive: true, force: true });
        const [quick, full] = await Promise.all(
          both.map(async (each) => {
            const { status, stdout, stderr } = await each.run(["make"]);
            // A command that takes long says what it is working on.
            return [status, stdout, stderr.replace(/^working .*\n/gm, ""), each.ran(), each.read("top")];
          }),
        );
        expect(quick, `round ${round}`).toEqual(full);
      }
      const [act, digit] = [below(6), `${below(3)}`];
      const file = pick(["src/x", "src/y", "src/mid", "out/x", "near", "extra"]);
      for (const each of both) {
        if (act === 0) each.write({ "src/near": `echo ${digit}` });
        else if (act === 1) rmSync(each.path(file.startsWith("src") ? "extra" : file), { force: true });
        else if (act === 2) chmodSync(each.path("src/y"), digit === "0" ? 0o644 : 0o755);
        else if (act === 3) {
          each.write({ undeclared: digit });
          await each.run(["make", "value", "--rerun", "value"]);
        } else {
          each.write({ [file]: digit });
          utimesSync(each.path(file), 5, 5);
        }
      }
    }
  });

  test("notices a record that a failed rerun took away", async ({ expect }) => {
    const here = project(pipeline, sources);
    for (let times = 0; times < 3; times++) await here.run(["make"]);
    here.remove("undeclared");
    expect((await here.run(["make", "value", "--rerun", "value"])).status).toBe(1);
    expect((await here.run(["make"])).status).toBe(1);
  });

  /** A project that has been made so often that the next command goes by signatures. */
  async function settled(text: string, files: Record<string, string>) {
    const here = project(text, files);
    for (let times = 0; times < 3; times++) expect((await here.run(["make"])).status).toBe(0);
    here.ran();
    return here;
  }

  test.for(["a.o", `\${{ name }}.o`])("sees %s behind a gathering target", async (output, { expect }) => {
    const here = await settled(
      `targets:
  all: { needs: [objects, link] }
  objects: { needs: [object] }
  object: { outputs: ["${output}"], run: echo a >a.o }
  name: { run: echo '"a"' >$VALUE }
  link: { needs: [objects], inputs: [main], outputs: [app], run: 'echo link >>$RAN; cat main "\${NEEDED[@]}" >app' }`,
      { main: "1\n" },
    );
    here.write({ main: "2\n" });
    await here.run(["make"]);
    expect(here.read("app")).toBe("2\na\n");
    here.remove(".omega-pipeline/repeated");
    await here.run(["make"]);
    expect(here.ran()).toEqual(["link"]);
  });

  test("watches the file that an untidy path names", async ({ expect }) => {
    const here = await settled("targets: { t: { inputs: [build/../src], run: cat src >>$RAN } }", { src: "1" });
    here.write({ src: "2" });
    await here.run(["make"]);
    expect(here.ran()).toEqual(["2"]);
  });

  test("notices that a file which a script hands on has become a program", async ({ expect }) => {
    const here = await settled("targets: { t: { run: timeout 60 ./prog >>$RAN || true } }", { prog: "echo prog" });
    chmodSync(here.path("prog"), 0o755);
    await here.run(["make"]);
    expect(here.ran()).toEqual(["prog"]);
  });

  test("looks again at a target that is reached only after a script has run", async ({ expect }) => {
    const here = await settled(
      `targets:
  top: { needs: [configure], inputs: [app], run: cat app >>$RAN }
  configure: { inputs: [choice], run: cp choice config }
  build: { inputs: [config], outputs: [app], run: cp config app }`,
      { choice: "1" },
    );
    here.write({ choice: "2" });
    await here.run(["make"]);
    expect(here.ran()).toEqual(["2"]);
  });

  /** `early` is up to date from the start, while `late` asks for `base` only once `slow` has run. */
  const twoReaders = `
    targets:
      all: { needs: [early, late] }
      early: { needs: [base], outputs: [early], run: cp base early }
      late: { needs: [slow], inputs: [base], outputs: [late], run: cp base late }
      slow: { inputs: [meanwhile], run: bash meanwhile }
      base: { inputs: [src], outputs: [base], run: cat src undeclared >base }`;

  test("goes by one result of a target throughout a command", async ({ expect }) => {
    const here = await settled(twoReaders, { src: "1", undeclared: "a", meanwhile: "" });
    here.write({ meanwhile: "printf 2 >src" });
    await here.run(["make"]);
    expect([here.read("early"), here.read("late")]).toEqual(["1a", "1a"]);
    await here.run(["make"]);
    expect([here.read("early"), here.read("late")]).toEqual(["2a", "2a"]);
  });

  test("catches up with a rerun that another command made meanwhile", async ({ expect }) => {
    const here = await settled(twoReaders, { src: "1", undeclared: "a", meanwhile: "" });
    here.write({ undeclared: "b", meanwhile: "touch began; until [ -e go ]; do sleep 0.05; done" });
    const first = here.run(["make"]);
    await until(() => here.has("began"));
    await here.run(["make", "base", "--rerun", "base"]);
    here.write({ go: "" });
    await first;
    await here.run(["make"]);
    expect([here.read("early"), here.read("late")]).toEqual(["1b", "1b"]);
  });

  test("does not load Effect when there is nothing to do", async ({ expect }) => {
    const spy = `const fs = require("fs"), read = fs.readFileSync;
      fs.readFileSync = (...args) => {
        const text = read(...args);
        if (typeof text === "string" && text.includes("effect/Fiber")) console.log("loaded Effect");
        return text;
      };`;
    const here = project(pipeline, { ...sources, "spy.cjs": spy });
    const make = async () => (await here.run(["make"], { NODE_OPTIONS: `--require ${here.path("spy.cjs")}` })).stdout;
    expect([await make(), await make()]).toEqual([expect.stringContaining("loaded Effect"), ""]);
  });
});
