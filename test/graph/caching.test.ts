import { execSync } from "node:child_process";
import { chmodSync, cpSync, readdirSync, readlinkSync, renameSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { made, run, scratch, until } from "../support/command.ts";
import { isRunning, project } from "../support/project.ts";

const pair = `
  params:
    opt: { default: -O2 }
  targets:
    app:
      needs: [obj]
      outputs: [out/app]
      run: echo app >>$RAN; cat out/*.o >out/app
    obj:
      for: { name: [grid, halo] }
      inputs: ["src/\${{ name }}.c", "src/*.h"]
      outputs: ["out/\${{ name }}.o"]
      env: { OPT: "\${{ params.opt }}" }
      run: echo $name >>$RAN; { echo $OPT; grep -hv '^//' src/$name.c src/*.h; } >out/$name.o`;
const sources = { "src/grid.c": "grid\n", "src/halo.c": "halo\n", "src/a.h": "a\n" };

async function built() {
  const here = project(pair, sources);
  expect((await here.make()).states).toEqual({ app: "built", "obj:grid": "built", "obj:halo": "built" });
  here.ran();
  return here;
}

describe.concurrent("caching", () => {
  test("a second run does nothing, and a rebuild with the same result stops there", async () => {
    const here = await built();
    expect((await here.make()).states).toEqual({ app: "cached", "obj:grid": "cached", "obj:halo": "cached" });
    here.write({ "src/grid.c": "// a comment\ngrid\n" });
    expect((await here.make()).states).toEqual({ app: "cached", "obj:grid": "built", "obj:halo": "cached" });
    expect(here.ran()).toEqual(["grid"]);
  });

  test("going back to earlier inputs runs nothing", async () => {
    const here = await built();
    const before = here.read("out/app");
    await here.make(["--opt", "-O0"]);
    here.ran();
    expect((await here.make()).states).toEqual({ app: "restored", "obj:grid": "restored", "obj:halo": "restored" });
    expect([here.ran(), here.read("out/app")]).toEqual([[], before]);
  });

  test.each(["kill -9 $$", "exit 3", "false | cat"])(
    "a script that ends with %s leaves nothing to use",
    async (death) => {
      const here = project(`
      targets:
        all: { needs: [use, other] }
        use: { needs: [half], run: echo use >>$RAN }
        other: { run: echo other >>$RAN }
        half:
          outputs: [out]
          run: echo half >>$RAN; echo half >>out; if [ ! -e fixed ]; then ${death}; fi; echo whole >>out`);
      const first = await here.make();
      expect([first.status, first.states]).toEqual([
        1,
        { all: "blocked", use: "blocked", other: "built", half: "failed" },
      ]);
      expect(here.ran()).toEqual(["half", "other"]);
      here.write({ fixed: "" });
      expect((await here.make()).status).toBe(0);
      expect([here.ran(), here.read("out")]).toEqual([["half", "use"], "half\nwhole\n"]);
    },
  );

  test("outputs that were deleted or edited are restored, and the edit is kept aside", async () => {
    const here = await built();
    const before = here.read("out/app");
    here.remove("out/grid.o");
    here.write({ "out/app": "by hand" });
    const again = await here.make();
    expect(again.states).toEqual({ app: "restored", "obj:grid": "restored", "obj:halo": "cached" });
    expect([here.ran(), here.read("out/app")]).toEqual([[], before]);
    const kept = /moved to (.*)/.exec(again.stderr)![1]!;
    expect(here.read(`${kept.slice(here.dir.length)}/out/app`)).toBe("by hand");
  });

  test("a damaged store leads to a rebuild", async () => {
    const here = await built();
    for (const blob of readdirSync(here.path(".omega-pipeline/store")))
      here.write({ [`.omega-pipeline/store/${blob}`]: "rot" });
    here.remove("out/halo.o");
    expect((await here.make()).states["obj:halo"]).toBe("built");
    expect(here.read("out/halo.o")).toBe("-O2\nhalo\na\n");
  });

  test("directories, links, modes and globs among outputs come back exactly", async () => {
    const here = project(`
      params: { n: { default: 1 } }
      targets:
        tree:
          env: { N: "\${{ params.n }}" }
          outputs: [tree, "parts/*.txt"]
          run: |
            mkdir -p tree/empty; echo x >tree/tool; chmod +x tree/tool; ln -s tool tree/link
            (umask 077; echo key >tree/private)
            for i in $(seq $N); do echo $i >parts/$i.txt; done`);
    await here.make();
    await here.make(["--n", "3"]);
    here.remove("tree");
    expect((await here.make()).states.tree).toBe("restored");
    expect(readdirSync(here.path("parts"))).toEqual(["1.txt"]);
    expect(readdirSync(here.path("tree")).sort()).toEqual(["empty", "link", "private", "tool"]);
    expect(readlinkSync(here.path("tree/link"))).toBe("tool");
    expect(["tool", "private"].map((file) => statSync(here.path(`tree/${file}`)).mode & 0o777)).toEqual([0o755, 0o600]);
  });

  test("an earlier output does not pass for one that the script failed to write", async () => {
    const here = project("targets: { a: { outputs: [out], run: 'true' } }", { out: "stale" });
    expect((await here.make()).targets.a).toMatchObject({
      state: "failed",
      reason: expect.stringContaining("output out"),
    });
    expect(here.read("out")).toBe("stale");
  });

  test("contents count, and times do not", async () => {
    const here = await built();
    await here.make();
    const file = here.path("src/grid.c");
    const { atime, mtime } = statSync(file);
    writeFileSync(file, "GRID\n");
    utimesSync(file, atime, mtime);
    utimesSync(here.path("src/halo.c"), new Date(), new Date(Date.now() + 5000));
    await here.make();
    expect(here.ran()).toEqual(["app", "grid"]);
  });

  test.each([
    ["changes", "echo new >in"],
    ["changes and changes back", "echo new >in; cat in >out; sleep 0.02; echo old >in"],
  ])("an input that %s while its target runs leaves no record", async (_, meddle) => {
    const here = project(
      `targets: { a: { inputs: [in], outputs: [out], run: "cat in >out; if [ ! -e once ]; then touch once; ${meddle}; fi" } }`,
      { in: "old\n" },
    );
    expect((await here.make()).targets.a!.reason).toContain("in changed while it ran");
    for (const contents of ["old\n", "new\n"]) {
      here.write({ in: contents });
      expect([(await here.make()).states.a, here.read("out")]).toEqual(["built", contents]);
    }
  });

  test("why names the script, variable, parameter or input that changed", async () => {
    const here = await built();
    const why = async (...args: string[]) => (await here.run(["why", "obj:grid", ...args])).stdout;
    expect(await why()).toContain("obj:grid is cached");
    expect(await why("--opt", "-O3")).toContain("env OPT changed from -O2 to -O3 (--opt)");
    here.write({ "src/a.h": "b\n" });
    expect(await why()).toContain("input src/a.h changed");
    here.define(pair.replace("echo $OPT", "echo $OPT $OPT"));
    expect(await why()).toContain("the script changed");
    expect(here.ran()).toEqual([]);
  });

  test("a file that joins, is renamed within or leaves a glob rebuilds, ignored by git or not", async () => {
    const here = await built();
    here.write({ ".gitignore": "*.h\n", "src/b.h": "// nothing\n" });
    await here.make();
    expect(here.ran()).toEqual(["grid", "halo"]);
    renameSync(here.path("src/b.h"), here.path("src/c.h"));
    await here.make();
    expect(here.ran()).toEqual(["grid", "halo"]);
    here.remove("src/a.h");
    await here.make();
    expect(here.ran()).toEqual(["app", "grid", "halo"]);
  });

  test("keys survive a move, another locale and time zone, and another order of keys", async () => {
    const files = { "a.c": "1", "B.c": "2", "é.c": "3" };
    const here = project(
      `targets: { a: { inputs: ["*.c"], env: { X: 1, Y: 2 }, outputs: [o, p], run: touch o p } }`,
      files,
    );
    const { key } = (await here.make()).targets.a!;
    const moved = `${scratch()}/with space`;
    here.define(`targets: { a: { run: touch o p, outputs: [p, o], env: { Y: 2, X: 1 }, inputs: ["*.c"] } }`);
    cpSync(here.dir, moved, { recursive: true });
    const there = made(await run(["make", "--json"], { cwd: moved, env: { LANG: "sv_SE.UTF-8", TZ: "Asia/Tokyo" } }));
    expect(there.targets.a).toMatchObject({ key, state: "cached" });
  });

  test("a dry run shows the decision and changes nothing", async () => {
    const here = project(pair.replace("default: -O2", "default: -O2, remember: true"), sources);
    const dry = await here.make(["-n", "--opt", "-O1"]);
    expect([dry.status, new Set(Object.values(dry.states)), here.has("out")]).toEqual([0, new Set(["pending"]), false]);
    await here.make();
    expect([here.ran(), here.read("out/grid.o")]).toEqual([["app", "grid", "halo"], "-O2\ngrid\na\n"]);
    here.remove("out/grid.o");
    expect((await here.make(["-n"])).states).toEqual({ app: "cached", "obj:grid": "pending", "obj:halo": "cached" });
    expect(here.has("out/grid.o")).toBe(false);
  });

  test("a target that succeeded on its second try is cached", async () => {
    const here = project(`targets: { a: { retries: 2, run: "echo a >>$RAN; [ -e once ] || { touch once; false; }" } }`);
    expect((await here.make()).states.a).toBe("built");
    expect([(await here.make()).states.a, here.ran()]).toEqual(["cached", ["a", "a"]]);
  });

  test("an executable bit is part of an input", async () => {
    const here = project("targets: { a: { inputs: [tool], run: test -x tool } }", { tool: "" });
    chmodSync(here.path("tool"), 0o755);
    await here.make();
    chmodSync(here.path("tool"), 0o644);
    expect((await here.make()).states.a).toBe("failed");
  });

  const slow = `
    targets:
      slow:
        outputs: [out]
        run: |
          (sh -c 'echo $$ >grandchild; while [ ! -e go ]; do sleep 0.02; done' || true) &
          echo slow >>$RAN; wait; echo done >out`.replace("$$", '$(sh -c "echo \\$PPID")');

  test.each(["SIGINT", "SIGKILL"] as const)("%s leaves no process and no lock behind", async (signal) => {
    const here = project(slow);
    const { child, ended } = here.start(["make"]);
    await until(() => here.has("grandchild") && here.read("grandchild").endsWith("\n"));
    child.kill(signal);
    expect((await ended).status).toBe(signal === "SIGINT" ? 130 : null);
    await until(() => !isRunning(Number(here.read("grandchild"))), 5);
    here.write({ go: "" });
    expect([(await here.make()).states.slow, here.read("out")]).toEqual(["built", "done\n"]);
  });

  test("of two commands that want one target, the second waits and says for whom", async () => {
    const here = project(slow);
    const first = here.start(["make"]);
    await until(() => here.noted().length > 0);
    const second = here.start(["make", "--verbose", "--json"]);
    await until(() => second.seen.stderr.includes(`process ${first.child.pid}`));
    here.write({ go: "" });
    expect([(await first.ended).status, made(await second.ended).states.slow, here.ran()]).toEqual([
      0,
      "cached",
      ["slow"],
    ]);
  });
});

describe.concurrent("a target that writes another's input is built first", () => {
  test.each([
    ["out/a/*.o", "out/a/*"],
    ["out/*/x.o", "out/a"],
    ["**/*.o", "out/a"],
    ["out/a/x.*", "out/a/*.o"],
    ["out/a/x.*", "out/**/*.o"],
    ["out/a", "out/**/*.o"],
    [".", "out/a/x.o"],
  ])("if it reads %s and the other writes %s", async (input, output) => {
    const here = project(
      `targets:
  reader: { inputs: ["${input}"], run: cat out/a/x.o >>$RAN }
  writer: { inputs: [src], outputs: ["${output}"], run: mkdir -p out/a; cp src out/a/x.o }`,
      { src: "1\n" },
    );
    await here.make(["writer"]);
    here.write({ src: "2\n" });
    await here.make(["reader"]);
    expect(here.ran()).toEqual(["2"]);
  });

  test("unless it comes later, and a glob only strays into its directory", async () => {
    const here = project(
      `targets:
  build: { needs: [lint], outputs: [build], run: mkdir -p build; touch build/probe.c }
  lint: { inputs: ["**/*.c"], run: "true" }`,
      { "a.c": "" },
    );
    expect([(await here.make()).status, (await here.make()).status]).toEqual([0, 0]);
  });

  test.each(["x", "${{ pick }}"])("and a cycle through the input %s is refused with its cause", async (input) => {
    const here = project(`targets:
  a: { needs: [b], outputs: [x], run: echo a >>$RAN }
  b: { inputs: ["${input}"], run: echo b >>$RAN }
  pick: { run: echo '"x"' >$VALUE }`);
    const { status, stderr } = await here.run(["make"]);
    expect([status, here.ran()]).toEqual([2, []]);
    expect(stderr).toContain("b's inputs match a file that a writes");
  });

  test("also if a third decides whether it runs", async () => {
    const here = project(
      `targets:
  reader: { inputs: [out], run: cat out >>$RAN }
  either: { if: choice, outputs: [out], run: echo either >out }
  or: { if: "!choice", outputs: [out], run: echo or >out }
  choice: { run: echo false >$VALUE }`,
    );
    expect([(await here.make()).status, here.ran()]).toEqual([0, ["or"]]);
  });

  test("and a dry run foresees files that would be restored", async () => {
    const here = project(`targets:
  reader: { inputs: ["out/*.o", out], run: "true" }
  writer: { outputs: [out/a.o], run: echo a >out/a.o }`);
    await here.make();
    here.remove("out");
    expect((await here.make(["-n"])).states).toEqual({ reader: "cached", writer: "pending" });
  });
});

test("-f is not taken out of a parameter's value, and is never ignored", async () => {
  const here = project(
    `params: { opt: {} }\ntargets: { t: { env: { O: "\${{ params.opt }}" }, run: echo "$O" >>$RAN } }`,
  );
  expect((await here.make(["--opt", "-fPIC"])).status).toBe(0);
  expect([(await here.make(["-nf", "other.yaml"])).status, here.ran()]).toEqual([2, ["-fPIC"]]);
});

test("pipeline.yml serves too, and git is told to ignore the state", async () => {
  const here = project("targets: { t: { run: echo t >>$RAN } }");
  renameSync(here.path("pipeline.yaml"), here.path("pipeline.yml"));
  await here.make();
  const status = execSync("git init -q && git status --porcelain", { cwd: here.dir, encoding: "utf8" });
  expect([here.ran(), status]).toEqual([["t"], "?? pipeline.yml\n"]);
});

test("[!x] in a glob leaves out x, as a shell does", async () => {
  const here = project(`targets: { t: { inputs: ["[!_]*.c"], run: "true" } }`, { "a.c": "", "_b.c": "" });
  await here.make();
  here.write({ "a.c": "new", "_b.c": "new" });
  expect((await here.make()).targets.t!.reason).toBe("input a.c changed");
});

test("among many inputs, a few small edits are seen without rewriting the hashes, and many are kept", async () => {
  const files = (count: number, text: string) =>
    Object.fromEntries(Array.from({ length: count }, (_, at) => [`src/${at}`, text]));
  const here = project(`targets: { t: { inputs: [src], run: echo t >>$RAN } }`, files(400, "a"));
  const makeAfter = async (edits: Record<string, string>) => {
    here.write(edits);
    // The hash of a file that has only just been written is never kept.
    await new Promise((resolve) => setTimeout(resolve, 50));
    await here.make();
    return { ran: here.ran(), hashes: here.read(".omega-pipeline/hashes.json") };
  };
  const { hashes } = await makeAfter({});
  expect(await makeAfter(files(3, "a"))).toEqual({ ran: [], hashes });
  expect((await makeAfter(files(3, "b"))).ran).toEqual(["t"]);
  const afterMany = await makeAfter(files(400, "c"));
  expect([afterMany.ran, afterMany.hashes === hashes]).toEqual([["t"], false]);
});
