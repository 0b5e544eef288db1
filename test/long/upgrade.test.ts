// State that the last release of format 1 really wrote opens whole: nothing is run, submitted or asked for again.
import { chmodSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, type TestContext, test } from "vitest";
import { made, scratch, until, writeFiles } from "../support/command.ts";
import { isRunning, project } from "../support/project.ts";
import { releasedCommand, releasedMake, releasedMakeIn, untilSubmitted } from "../support/released.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

beforeAll(releasedCommand);

type Target = Record<string, unknown>;

/** A project whose `before` is the released command's `make`. Its host's root is `scratch`, and `bin` is on PATH. */
function upgraded(targets: Record<string, Target>, rest: object = {}) {
  const text = (targets: object) =>
    Object.entries({ hosts: { hpc: { root: "scratch" } }, ...rest, targets })
      .map(([key, value]) => `${key}: ${JSON.stringify(value)}`)
      .join("\n");
  const here = project(text(targets));
  const env = { PATH: `${here.path("bin")}:${process.env.PATH}` };
  return {
    ...here,
    define: (targets: Record<string, Target>) => here.define(text(targets)),
    before: (args: string[] = []) => releasedMake(here.dir, args, env),
    run: (args: string[]) => here.run(args, env),
    make: (args: string[] = []) => here.make(args, env),
  };
}
type Upgraded = ReturnType<typeof upgraded>;

/** Runs the released command to a good end, and forgets what ran. */
async function builtBefore(here: Upgraded, args: string[] = []) {
  const before = await here.before(args);
  expect(before.status, before.stderr).toBe(0);
  here.ran();
  return before;
}

const all = (names: string[], state: string) => Object.fromEntries(names.map((name) => [name, state]));

function writeProgram(dir: string, path: string, script: string) {
  writeFiles(dir, { [path]: `#!/bin/bash\n${script}\n` });
  chmodSync(join(dir, path), 0o755);
}

/** Where a target can run: its keys, and the way from its working directory to the project's or the host's files. */
const places = {
  plain: { keys: {}, up: "" },
  dir: { keys: { dir: "owned" }, up: "../" },
  on: { keys: { on: "hpc" }, up: "" },
  "on-dir": { keys: { on: "hpc", dir: "owned" }, up: "../" },
  job: { keys: { on: "hpc", job: true }, up: "" },
};
type Place = keyof typeof places;
const everywhere = Object.keys(places) as Place[];

interface Shape {
  /** Makes the files that it reads. It is called for the project and for the host's root. */
  prepare?: (dir: string) => void;
  inputs?: string[];
  /** Writes the file or directory `$OUT`. `UP/` stands for the way to the prepared files. */
  script?: string;
  keys?: Target;
  places?: Place[];
}

/** A target of one shape in each place, named after the place, each with a plain and a hosted dependent. */
function targetsOf({ inputs = [], script = "echo made >$OUT", keys, places: chosen = everywhere }: Shape) {
  const targets: Record<string, Target> = {};
  for (const name of chosen) {
    const { up, keys: where } = places[name];
    targets[name] = {
      ...where,
      inputs: inputs.map((input) => up + input),
      outputs: [`${name}.out`],
      env: { OUT: `${name}.out` },
      run: `echo ${name} >>$RAN; echo said by ${name}; ${script.replaceAll("UP/", up || "./")}`,
      ...keys,
    };
  }
  const dependent = (name: string) => ({ needs: chosen, outputs: [name], run: `echo ${name} >>$RAN; touch ${name}` });
  return {
    last: { ...dependent("last"), needs: ["here", "there"] },
    here: dependent("here"),
    there: { ...dependent("there"), on: "hpc" },
    ...targets,
  };
}

function shaped(shape: Shape, targets: Record<string, Target> = targetsOf(shape)) {
  const here = upgraded(targets);
  const inBoth = (change: (dir: string) => void) => [here.dir, here.path("scratch")].forEach(change);
  mkdirSync(here.path("scratch"));
  if (shape.prepare) inBoth(shape.prepare);
  return { ...here, inBoth, names: Object.keys(targets) };
}

const withData = (more: (data: string) => void): Shape => ({
  inputs: ["data"],
  prepare(dir) {
    writeFiles(dir, { "data/a": "1\n" });
    more(join(dir, "data"));
  },
});

const shapes = {
  "an output and a value": { script: "echo made >$OUT; echo '{\"n\": 1.5}' >$VALUE" },
  "only a value": { keys: { outputs: [] }, script: "echo 42 >$VALUE" },
  "no output and no value": { keys: { outputs: [] }, script: "true" },
  "an executable input": { inputs: ["program"], prepare: (dir) => writeProgram(dir, "program", "true") },
  "an input directory with an empty folder": withData((data) => mkdirSync(join(data, "empty"))),
  "an input directory with links": withData((data) => {
    writeFiles(data, { "folder/b": "2\n" });
    symlinkSync("a", join(data, "to-file"));
    symlinkSync("folder", join(data, "to-folder"));
  }),
  "an input directory with a .git folder": withData((data) => writeFiles(data, { ".git/HEAD": "main\n", ".rc": "" })),
  "an input directory of 600 files": withData((data) =>
    writeFiles(data, Object.fromEntries(Array.from({ length: 600 }, (_, n) => [`${n % 7}/${n}`, `${n}\n`]))),
  ),
  "an input that is a link": { ...withData((data) => symlinkSync("data/a", join(data, "../link"))), inputs: ["link"] },
  "globs among its inputs": {
    ...withData((data) => writeFiles(data, { "b c.txt": "2\n", "é.txt": "3\n", "skip.txt": "" })),
    inputs: ["data/*.txt"],
  },
  "an output directory with a program, a link and an empty folder": {
    script: "mkdir -p $OUT/empty; echo true >$OUT/program; chmod +x $OUT/program; ln -s program $OUT/link",
  },
  "a project file that it runs by path": {
    prepare: (dir) => writeProgram(dir, "generate.sh", "echo one"),
    script: "UP/generate.sh >$OUT",
  },
  "a tool on PATH": { prepare: (dir) => writeProgram(dir, "bin/compile", "echo one"), script: "compile >$OUT" },
  cores: { keys: { cores: 2 } },
  "nodes and tasks": { places: ["job", "on-dir"], keys: { job: { nodes: 2, tasks: 4, walltime: "10m" } } },
} satisfies Record<string, Shape>;

describe.concurrent("a result stays built", () => {
  test.for(Object.entries<Shape>(shapes))("with %s", async ([, shape], { expect }) => {
    const here = shaped(shape);
    const before = await builtBefore(here, ["--submit"]);
    const cached = all(here.names, "cached");
    expect(before.states).toEqual(all(here.names, "built"));

    // These come first, since they must be right although no make has brought the state up to date.
    for (const args of [["make", "-n"], ["why", ...here.names], ["status"]]) {
      expect(made(await here.run([...args, "--json"])).states, args[0]).toEqual(cached);
    }
    const logsAreKept = async () => {
      const chosen = shape.places ?? everywhere;
      const { stdout } = await here.run(["log", ...chosen]);
      for (const name of chosen) expect(stdout).toContain(`said by ${name}\n`);
    };
    await logsAreKept();

    for (const time of ["first", "second"]) {
      const { status, states, targets } = await here.make();
      expect([status, states, here.ran()], `the ${time} make`).toEqual([0, cached, []]);
      for (const name of here.names) expect(targets[name]!.value).toEqual(before.targets[name]!.value);
    }
    await logsAreKept();
  });

  test("when its targets are asked for one at a time, needs first", async () => {
    const here = shaped(shapes["no output and no value"]);
    await builtBefore(here, ["--submit"]);
    for (const name of here.names.toReversed()) expect((await here.make([name])).states[name], name).toBe("cached");
    expect(here.ran()).toEqual([]);
  });

  test.for(["before", "after"])("through a clean %s the first make", async (when) => {
    const here = shaped(shapes["an executable input"]);
    await builtBefore(here, ["--submit"]);
    if (when === "after") await here.make();
    expect((await here.run(["clean", "--delete", "--keep-days", "0"])).status).toBe(0);
    expect([(await here.make()).states, here.ran()]).toEqual([all(here.names, "cached"), []]);
  });

  test("in a chain of jobs with tasks, each after the one before", async () => {
    const leg = (name: string, earlier?: string) => ({
      on: "hpc",
      dir: name,
      job: { tasks: 4, chain: "line" },
      ...(earlier && { after: [earlier], env: { FROM: `\${{ after.${earlier}.dir }}` } }),
      outputs: ["out"],
      run: `echo ${name} >>$RAN; ${earlier ? "cat $FROM/out" : "echo start"} >out`,
    });
    const targets = {
      plot: { needs: ["third"], run: "echo plot >>$RAN" },
      third: leg("third", "second"),
      second: leg("second", "first"),
      first: leg("first"),
    };
    const here = upgraded(targets);
    await builtBefore(here, ["--submit"]);
    for (const args of [["-n"], ["--submit"], ["--submit"]]) {
      expect([(await here.make(args)).states, here.ran()]).toEqual([all(Object.keys(targets), "cached"), []]);
    }
  });

  test("for instances, and for those that want or read them", async () => {
    const here = upgraded({
      summary: { wants: ["case"], env: { ALL: `\${{ join(wants.case.*.state, ' ') }}` }, run: "echo summary >>$RAN" },
      case: { for: `\${{ sizes }}`, on: "hpc", job: { tasks: `\${{ item }}` }, run: "echo $item >>$RAN" },
      sizes: { run: "echo sizes >>$RAN; echo [1,2] >$VALUE" },
    });
    await builtBefore(here, ["--submit"]);
    expect([(await here.make()).states, here.ran()]).toEqual([
      all(["summary", "case:1", "case:2", "sizes"], "cached"),
      [],
    ]);
  });

  test("if it is outward, which then needs no flag and does not act on one", async () => {
    const here = shaped({ ...shapes["a tool on PATH"], keys: { outward: "deploy" }, places: ["plain", "on"] });
    await builtBefore(here, ["--deploy"]);
    for (const args of [["-n"], [], ["--deploy"]]) {
      expect([(await here.make(args)).states, here.ran()]).toEqual([all(here.names, "cached"), []]);
    }
  });

  test("if it was adopted, and its needs stay unbuilt", async () => {
    const here = upgraded({
      use: { on: "hpc", needs: ["mesh"], outputs: ["used"], run: "echo use >>$RAN; touch used" },
      mesh: {
        on: "hpc",
        dir: "mesh",
        job: { tasks: 2 },
        adopt: { uses: "files.find", with: { in: ["theirs"], holding: "version", text: "3" } },
        needs: ["mesher"],
        outputs: ["version"],
        run: "echo mesh >>$RAN; echo 3 >version",
      },
      mesher: { run: "echo mesher >>$RAN" },
    });
    here.write({ "scratch/theirs/version": "3" });
    expect((await builtBefore(here)).states).toEqual({ use: "built", mesh: "adopted" });
    for (const args of [["-n"], []]) {
      expect([(await here.make(args)).states, here.ran()]).toEqual([all(["use", "mesh"], "cached"), []]);
    }
    await here.run(["clean", "--delete", "--keep-days", "0"]);
    expect(here.read("scratch/theirs/version")).toBe("3");
  });
});

describe.concurrent("what was kept comes back", () => {
  test("earlier plain results are restored, with their dependents", async () => {
    const here = upgraded({
      copy: { needs: ["app"], outputs: ["copied"], run: "echo copy >>$RAN; out/link >copied" },
      app: {
        inputs: ["source"],
        outputs: ["out"],
        run: "echo app >>$RAN; mkdir -p out; cp source out/app; chmod +x out/app; ln -s app out/link",
      },
    });
    for (const version of ["one", "two"]) {
      here.write({ source: `echo ${version}` });
      await builtBefore(here);
    }
    for (const version of ["one", "two", "one"]) {
      here.write({ source: `echo ${version}` });
      const { states } = await here.make();
      expect([states, here.read("copied"), here.ran()]).toEqual([all(["copy", "app"], "restored"), `${version}\n`, []]);
    }
    // The dependent now really runs the restored program, through the restored link.
    await here.make(["--rerun", "copy"]);
    expect([here.read("copied"), here.ran()]).toEqual(["one\n", ["copy"]]);
  });

  test("parameters stay remembered for each subject, and so does the subject", async () => {
    const here = upgraded(
      {
        model: {
          on: "hpc",
          dir: `\${{ params.study }}`,
          env: { STEPS: `\${{ params.steps }}`, TAGS: `\${{ join(params.tags, '+') }}` },
          run: 'echo model >>$RAN; echo "\\"$STEPS $TAGS\\"" >$VALUE',
        },
      },
      {
        params: {
          study: { subject: true, default: "trial" },
          steps: { type: "number", default: 10, remember: true },
          tags: { type: "list", remember: true },
        },
      },
    );
    await builtBefore(here, ["--study", "a", "--steps", "50", "--tags", "x,y"]);
    await builtBefore(here, ["--study", "b", "--steps", "70", "--tags", "z"]);
    expect((await here.make()).targets.model).toMatchObject({ state: "cached", value: "70 z" });
    expect((await here.make(["--study", "a"])).targets.model).toMatchObject({ state: "cached", value: "50 x+y" });
    expect(here.ran()).toEqual([]);
  });

  test("results are still recalled", async () => {
    const here = upgraded({
      table: { recalls: ["row"], env: { ALL: `\${{ toJSON(recalls.row.*.value) }}` }, run: 'echo "$ALL" >$VALUE' },
      row: { for: [1, 2, 3], on: "hpc", job: { tasks: 2 }, run: "echo $item >>$RAN; echo $item >$VALUE" },
    });
    await builtBefore(here, ["row:1", "row:3", "--submit"]);
    expect([(await here.make()).targets.table!.value, here.ran()]).toEqual([[1, 3], []]);
  });

  const shared = [
    "an output and a value",
    "an input directory with a .git folder",
    "an output directory with a program, a link and an empty folder",
    "a tool on PATH",
  ] as const;
  // The released key was blind to these, so nothing shows that the colleague's are the ones that made the entry.
  const unproven = [
    "an input directory with an empty folder",
    "an input directory with links",
    "a project file that it runs by path",
  ] as const;
  test.for([...shared, ...unproven])(
    "a shared store's entry serves a colleague if its key saw all: %s",
    async (name) => {
      const shape: Shape = { ...shapes[name], places: ["plain"] };
      const { here, plain } = targetsOf(shape) as Record<string, Target>;
      const store = ["--store", `file://${scratch()}`];
      // Both note their runs in one file, because its path is part of their scripts.
      const ours = shaped(shape, { here: here!, plain: plain! });
      const theirs = shaped(shape);
      theirs.write({ "pipeline.yaml": ours.read("pipeline.yaml") });
      const before = await builtBefore(ours, [...store, "--upload"]);
      const { states, targets } = await theirs.make(store);
      if (unproven.includes(name as never)) return expect(states).toEqual({ here: "restored", plain: "built" });
      expect([states, ours.ran(), theirs.has("plain.out")]).toEqual([all(["here", "plain"], "restored"), [], true]);
      expect(targets.plain!.value).toEqual(before.targets.plain!.value);
    },
  );
});

/** Notes its run and its process, and goes on for as long as the root has the file `hold`. */
const held = (name: string, up: string) =>
  `echo $$ >${up}${name}.pid; echo ${name} >>$RAN; echo said by ${name}; while [ -e ${up}hold ]; do sleep 0.1; done
test ! -e ${up}broken; echo made >${name}.out; echo 42 >$VALUE`;

describe.concurrent("work that was left under way", () => {
  const targets = {
    report: { needs: ["script", "owner", "queued"], run: "echo report >>$RAN" },
    script: { on: "hpc", inputs: ["program"], outputs: ["script.out"], run: held("script", "") },
    owner: { on: "hpc", dir: "owner", lock: "big", outputs: ["owner.out"], run: held("owner", "../") },
    running: {
      on: "hpc",
      job: { nodes: 1, tasks: 2, chain: "line" },
      outputs: ["running.out"],
      run: held("running", ""),
    },
    queued: {
      on: "hpc",
      dir: "queued",
      job: { tasks: 4 },
      after: ["running"],
      outputs: ["queued.out"],
      run: held("queued", "../"),
    },
  };
  const started = ["owner", "running", "script"];
  const detached = [...started, "queued"].sort();
  const names = Object.keys(targets).sort();

  async function leftBehind({ onTestFinished }: TestContext, how = ["--wait", "1s"]) {
    const here = upgraded(targets);
    here.write({ "scratch/hold": "" });
    onTestFinished(() => rmSync(here.path("scratch/hold"), { force: true }));
    writeProgram(here.dir, "scratch/program", "true");
    const make = (args: string[]) => here.before(["--submit", "-j", "4", ...args]);
    expect((await make(how)).status).toBe(4);
    // The deputy submits the chain's job, because a released make that stops waiting midway forgets the chain's end.
    if (how.includes("--detach")) await until(() => here.has("scratch/.omega-pipeline/chains"));
    await untilSubmitted(() => make(["--wait", "1s"]), ["running", "queued"]);
    await until(() => here.noted().length === started.length);
    const pidOf = (name: string) => Number(here.read(`scratch/${name}.pid`));
    const ended = (names: string[]) =>
      until(() => names.every((name) => here.noted().includes(name) && !isRunning(pidOf(name))));
    return { ...here, pidOf, ended, release: () => here.remove("scratch/hold") };
  }

  test.for([["--wait", "1s"], ["--detach"]])("by %s is attached to, and not started again", async (how, context) => {
    const here = await leftBehind(context, how);
    for (const args of [["make", "-n"], ["why", ...detached], ["status"]]) {
      const { targets } = made(await here.run([...args, "--json"]));
      for (const name of detached) expect(targets[name]!.reason, args[0]).toMatch(/earlier command|job \d+ is/);
    }
    expect((await here.run(["log", "running"])).stdout).toContain("said by running");
    const waiting = await here.make(["--submit", "-j", "4", "--wait", "2s"]);
    expect([waiting.status, waiting.states]).toEqual([4, all(names, "waiting")]);
    expect(started.filter((name) => isRunning(here.pidOf(name)))).toEqual(started);

    here.release();
    const { status, targets, stderr } = await here.make();
    expect([status, here.ran()], stderr).toEqual([0, names]);
    for (const name of detached) expect(targets[name]!.value).toBe(42);
    expect([(await here.make()).states, here.ran()]).toEqual([all(names, "cached"), []]);
  });

  test("is collected if it ended meanwhile, without --submit", async (context) => {
    const here = await leftBehind(context);
    here.release();
    await here.ended(detached);
    const { status, targets, stderr } = await here.make();
    expect([status, here.ran()], stderr).toEqual([0, names]);
    for (const name of detached) expect(targets[name]).toMatchObject({ state: "built", value: 42 });
    expect([(await here.make()).states, here.ran()]).toEqual([all(names, "cached"), []]);
  });

  test("is reported if it failed meanwhile, and only then redone", async (context) => {
    const here = await leftBehind(context);
    here.write({ "scratch/broken": "" });
    here.release();
    await here.ended(detached);
    here.ran();
    here.remove("scratch/broken");
    const { states } = await here.make(["--submit"]);
    expect([states, here.ran()]).toEqual([{ ...all(started, "failed"), ...all(["queued", "report"], "blocked") }, []]);
    expect([(await here.make(["--submit"])).status, here.ran()]).toEqual([0, names]);
  });

  test.for(["before", "after"])("is ended by cancel %s the first make, and then redone", async (when, context) => {
    const here = await leftBehind(context);
    if (when === "after") await here.make(["-j", "4", "--wait", "2s"]);
    expect(made(await here.run(["cancel", "--json"])).states).toEqual(all(detached, "cancelled"));
    await here.ended(started);
    expect(here.ran()).toEqual(started);
    here.release();
    expect([(await here.make(["--submit"])).status, here.ran()]).toEqual([0, names]);
  });

  test("keeps its lock and its place in a chain against new targets", async (context) => {
    const here = await leftBehind(context, ["--detach"]);
    const newcomer = (name: string) => ({ on: "hpc", run: `echo ${name} >>$RAN; test ! -e hold` });
    here.define({
      ...targets,
      locked: { ...newcomer("locked"), lock: "big" },
      chained: { ...newcomer("chained"), job: { chain: "line" } },
    });
    const goals = ["locked", "chained"];
    const { states } = await here.make([...goals, "--submit", "--wait", "3s"]);
    expect([states, here.noted().sort()]).toEqual([all(goals, "waiting"), started]);
    here.release();
    const { status } = await here.make([...goals, "report", "--submit"]);
    expect([status, here.ran()]).toEqual([0, [...names, ...goals].sort()]);
  });

  test("is not believed if its input changed meanwhile", async (context) => {
    const here = await leftBehind(context);
    writeProgram(here.dir, "scratch/program", "false");
    here.release();
    await here.ended(detached);
    here.ran();
    expect([(await here.make()).status, here.ran()]).toEqual([0, ["report", "script"]]);
  });

  test("is not taken for superseded, nor cleaned away", async (context) => {
    const here = await leftBehind(context);
    expect(made(await here.run(["cancel", "--superseded", "--json"])).states).toEqual({});
    expect((await here.run(["clean", "--delete", "--keep-days", "0"])).status).toBe(0);
    here.release();
    expect([(await here.make()).status, here.ran()]).toEqual([0, names]);
  });
});

describe.concurrent("another pipeline on the same root, with targets of the same names", () => {
  async function neighbours({ onTestFinished }: TestContext) {
    const root = scratch({ hold: "" });
    onTestFinished(() => rmSync(join(root, "hold"), { force: true }));
    const pipeline = (own: string) =>
      upgraded(
        {
          done: { on: "hpc", dir: `done-${own}`, outputs: ["out"], run: `echo done >>$RAN; echo ${own} >out` },
          file: { on: "hpc", outputs: [`file-${own}`], run: `echo file >>$RAN; echo ${own} >file-${own}` },
          busy: { on: "hpc", dir: `busy-${own}`, job: { tasks: 2 }, run: held("busy", "../") },
        },
        { hosts: { hpc: { root } } },
      );
    const [ours, theirs] = [pipeline("ours"), pipeline("theirs")];
    await builtBefore(ours, ["done", "file"]);
    await untilSubmitted(() => ours.before(["busy", "--submit", "--wait", "1s"]), ["busy"]);
    await until(() => ours.noted().length > 0);
    const oursIsWhole = async () => {
      rmSync(join(root, "hold"));
      const { states } = await ours.make(["done", "file", "busy"]);
      expect([states, ours.ran()]).toEqual([{ done: "cached", file: "cached", busy: "built" }, ["busy"]]);
    };
    return { theirs, oursIsWhole };
  }

  test("does not cancel work that names no pipeline", async (context) => {
    const { theirs, oursIsWhole } = await neighbours(context);
    for (const args of [[], ["busy"], ["--superseded"]]) {
      expect(made(await theirs.run(["cancel", "--json", ...args])).states).toEqual({});
    }
    await oursIsWhole();
  });

  test("does not clean results that name no pipeline", async (context) => {
    const { theirs, oursIsWhole } = await neighbours(context);
    expect((await theirs.make(["done", "file"])).states).toEqual(all(["done", "file"], "built"));
    expect((await theirs.run(["clean", "--delete", "--keep-days", "0"])).status).toBe(0);
    await oursIsWhole();
  });
});

describe.concurrent("a change is still noticed", () => {
  test("in an input, before the first make", async () => {
    const here = shaped(withData(() => {}));
    await builtBefore(here, ["--submit"]);
    here.inBoth((dir) => writeFiles(dir, { "data/a": "2\n" }));
    expect([(await here.make(["--submit"])).status, here.ran()]).toEqual([0, everywhere.toSorted()]);
  });

  test("in an output that was purged, before the first make", async () => {
    const here = shaped({});
    await builtBefore(here, ["--submit"]);
    for (const path of ["plain.out", "owned/dir.out", "scratch/on.out", "scratch/owned", "scratch/job.out"]) {
      here.remove(path);
    }
    const { status, states } = await here.make(["--submit"]);
    expect([status, states.plain, here.ran()]).toEqual([0, "restored", ["dir", "job", "on", "on-dir"]]);
  });

  async function opened(shape: Shape) {
    const here = shaped(shape);
    await builtBefore(here, ["--submit"]);
    expect((await here.make()).states).toEqual(all(here.names, "cached"));
    return here;
  }

  test("in a tool, after the first make: scripts run again, and a job stops and names the tool", async () => {
    const here = await opened(shapes["a tool on PATH"]);
    writeProgram(here.dir, "bin/compile", "echo two");
    const { status, targets } = await here.make(["--submit"]);
    expect([here.ran(), here.read("plain.out")]).toEqual([["dir", "on", "on-dir", "plain"], "two\n"]);
    expect(status).not.toBe(0);
    expect(targets.job!.reason).toContain("compile");
  });

  test.for([
    { nodes: 2, tasks: 8 },
    { nodes: 1, tasks: 4 },
  ])("in a job's shape, to $nodes nodes and $tasks tasks, after the first make", async (job) => {
    const shape = shapes["nodes and tasks"];
    const here = await opened(shape);
    here.define(targetsOf({ ...shape, keys: { job } }));
    expect([(await here.make(["--submit"])).status, here.ran()]).toEqual([0, ["job", "on-dir"]]);
  });

  const changes: [keyof typeof shapes, (dir: string) => void][] = [
    ["a project file that it runs by path", (dir) => writeProgram(dir, "generate.sh", "echo one # again")],
    ["an executable input", (dir) => chmodSync(join(dir, "program"), 0o644)],
    ["an input directory with an empty folder", (dir) => rmSync(join(dir, "data/empty"), { recursive: true })],
  ];
  test.for(changes)("in %s, after the first make", async ([name, change]) => {
    const here = await opened(shapes[name]);
    here.inBoth(change);
    expect([(await here.make(["--submit"])).status, here.ran()]).toEqual([0, everywhere.toSorted()]);
  });

  test("in what an outward target last acted on", async () => {
    const here = upgraded(
      { site: { outward: "deploy", env: { V: `\${{ params.edition }}` }, run: "echo $V >>$RAN" } },
      { params: { edition: { default: "two" } } },
    );
    for (const edition of ["one", "two"]) await builtBefore(here, ["--deploy", "--edition", edition]);
    expect((await here.make(["--edition", "one"])).states.site).toBe("withheld");
    expect([(await here.make(["--deploy"])).states.site, here.ran()]).toEqual(["cached", []]);
  });
});

describe.concurrent("an Omega run", () => {
  const goal = "report:chrysalis";
  const jobs = ["baseline", "suite", "ctest"].map((name) => `${name}:chrysalis/intel`);
  /** All that Polaris and CIME have begun. */
  const begun = (world: Sandbox) => readFileSync(world.on("chrysalis", "activity.log"), "utf8").match(/.+/g)!;

  test("that was finished gives the same report, with no flag and no work", async () => {
    const world = await sandbox();
    const before = await releasedMakeIn(world, [goal, "--pr", "2", "--push", "--submit"]);
    expect(before.status, before.stderr).toBe(0);
    const [work, pushed] = [begun(world), world.git("fork", "for-each-ref")];
    const onHost = Object.keys(before.states).filter(
      // Warnings are compared again, from the logs, by today's rules.
      (name) => name.includes(":chrysalis/") && !name.startsWith("warnings:") && before.states[name] === "built",
    );
    expect(onHost).toEqual(expect.arrayContaining(jobs));

    // The table of queues has changed, and a dry run cannot see past a plan or a choice of commits that it has yet to make.
    await world.make(["commits"]);
    expect((await world.make([goal, "-n"])).states).toMatchObject(all(onHost, "cached"));
    const { status, states, targets, stderr } = await world.make([goal]);
    expect([status, begun(world), world.git("fork", "for-each-ref")], stderr).toEqual([0, work, pushed]);
    expect(states).toMatchObject(all(onHost, "cached"));
    expect(targets[goal]!.value.marker.rows).toEqual(before.targets[goal]!.value.marker.rows);

    const other = await world.make(["baseline:chrysalis", "--pr", "1", "--push"]);
    expect([other.states["baseline:chrysalis/intel"], begun(world)]).toEqual(["cached", work]);
  });

  test("keeps its control, which becomes a shared run", async () => {
    const world = await sandbox();
    const control = "control:chrysalis/intel";
    const before = await releasedMakeIn(world, [control, "--pr", "2", "--push", "--submit"]);
    expect(before.status, before.stderr).toBe(0);
    const work = begun(world);
    const { status, targets, stderr } = await world.make([control]);
    expect([status, begun(world)], stderr).toEqual([0, work]);
    const { dir, tasks } = before.targets[control]!.value;
    expect(targets[control]!.value).toMatchObject({ dir, tasks });
  });

  test("that was left with jobs in the queue is finished by those very jobs", async () => {
    const world = await sandbox();
    const hold = world.on("chrysalis", "hold");
    writeFiles(world.on("chrysalis"), { hold: "" });
    world.hook("chrysalis", "case $1 in suite | ctest) while [ -e ~/hold ]; do sleep 0.1; done ;; esac");
    const before = await untilSubmitted(
      () => releasedMakeIn(world, [goal, "--pr", "1", "--push", "--submit", "--wait", "5s"]),
      jobs,
    );
    const waiting = await world.make([goal, "--submit", "--wait", "5s"]);
    expect(waiting.states, waiting.stderr).toMatchObject(all(jobs, "waiting"));

    rmSync(hold);
    const { status, targets, stderr } = await world.make([goal, "--submit"]);
    expect(status, stderr).toBe(0);
    expect(targets[goal]!.value.marker.rows).toMatchObject([{ result: "pass" }]);
    for (const name of jobs) expect(before.targets[name]!.reason).toContain(`job ${targets[name]!.value.job} is`);
    expect(begun(world)).toEqual([...new Set(begun(world))]);
  });
});
