import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, renameSync, symlinkSync, utimesSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { made, run, scratch, until } from "../support/command.ts";
import { isRunning, project } from "../support/project.ts";

const host = "hosts: { hpc: { root: scratch } }";
const awaitGo = "until [ -e ../go ]; do sleep 0.02; done";

describe.concurrent("directories", () => {
  const owned = `
    ${host}
    params: { n: { default: 1 } }
    targets:
      a: { on: hpc, dir: a, outputs: [out], env: { N: "\${{ params.n }}" }, run: "echo a >>$RAN; ls >listing; echo $N >out" }`;

  test("a result stays in place, extra files do not matter, and a purge is noticed", async () => {
    const here = project(owned);
    await here.make();
    here.write({ "scratch/a/extra": "" });
    expect((await here.make()).states.a).toBe("cached");
    here.remove("scratch/a/out");
    expect((await here.make()).targets.a).toMatchObject({ state: "built", reason: "out is missing" });
    expect([here.ran(), here.read("scratch/a/listing")]).toEqual([["a", "a"], "listing\n"]);
  });

  test("another key sets the directory aside, and says so", async () => {
    const here = project(owned);
    await here.make();
    const { stderr } = await here.make(["--n", "2"]);
    const aside = /is now in .*(scratch\/\.set-aside\/\w+)/.exec(stderr)![1];
    expect([here.read("scratch/a/out"), here.read(`${aside}/a/out`)]).toEqual(["2\n", "1\n"]);
    expect((await here.make()).states.a).toBe("restored");
    expect([here.read("scratch/a/out"), here.ran()]).toEqual(["1\n", ["a", "a"]]);
  });

  test("someone else's files are never moved", async () => {
    const here = project(owned, { "scratch/a/thesis.tex": "mine" });
    expect((await here.make()).targets.a!.reason).toContain("did not put there");
    expect([here.ran(), readdirSync(here.path("scratch/a"))]).toEqual([[], ["thesis.tex"]]);
  });

  test("a dir without a host is rebuilt empty after a failure", async () => {
    const here = project(
      `targets: { a: { dir: work, inputs: [../in], run: "test ! -e mess; touch mess; test -e ../fixed" } }`,
      { in: "" },
    );
    expect((await here.make()).states.a).toBe("failed");
    here.write({ fixed: "" });
    expect([(await here.make()).states.a, (await here.make()).states.a]).toEqual(["built", "cached"]);
    here.write({ in: "new" });
    expect((await here.make()).targets.a!.reason).toBe("input ../in changed");
  });

  test("the log of a dir without a host can be followed", async () => {
    const here = project(`targets: { a: { dir: work, run: "echo first; ${awaitGo}; echo last" } }`);
    const making = here.start(["make"]);
    await until(async () => (await here.run(["log", "a"])).stdout === "first\n");
    const following = here.start(["log", "a", "--follow"]);
    await until(() => following.seen.stdout);
    here.write({ go: "" });
    expect([(await following.ended).stdout, (await making.ended).status]).toEqual(["first\nlast\n", 0]);
  });

  test("a match is adopted without its needs, and built if it is purged", async () => {
    const here = project(
      `
      ${host}
      targets:
        result:
          on: hpc
          dir: result
          adopt: { uses: files.find, with: { in: [near, old], holding: done, text: v1 } }
          needs: [tool]
          outputs: [done]
          run: echo result >>$RAN; echo v1 >done
        tool: { run: echo tool >>$RAN }`,
      { "scratch/near/done": "v0", "scratch/old/done": "v1" },
    );
    const first = await here.make();
    expect([first.states, here.ran(), first.stderr]).toEqual([
      { result: "adopted" },
      [],
      expect.stringContaining("near is not adopted"),
    ]);
    expect((await here.make()).states).toEqual({ result: "cached" });
    here.remove("scratch/old");
    expect([(await here.make()).states.result, here.ran()]).toEqual(["built", ["result", "tool"]]);
  });
});

describe.concurrent("detached work", () => {
  const slow = `
    ${host}
    targets:
      slow: { on: hpc, dir: slow, lock: big, run: "echo $$ >../pid; echo slow >>$RAN; ${awaitGo}; echo 42 >$VALUE" }
      other: { on: hpc, lock: big, run: "echo other >>$RAN" }`;

  test.each(["SIGINT", "SIGKILL"] as const)("outlives %s with its lock, and the next make attaches", async (signal) => {
    const here = project(slow);
    const { child, ended } = here.start(["make"]);
    await until(() => here.noted().length > 0);
    child.kill(signal);
    if (signal === "SIGINT")
      expect(await ended).toMatchObject({ status: 130, stderr: expect.stringContaining("Still going on") });
    const waiting = await here.make(["slow", "other", "--wait", "1s"]);
    expect([waiting.status, waiting.states, here.noted()]).toEqual([
      4,
      { slow: "waiting", other: "waiting" },
      ["slow"],
    ]);
    here.write({ "scratch/go": "" });
    expect((await here.make(["slow", "other"])).targets.slow).toMatchObject({ state: "built", value: 42 });
    expect(here.ran()).toEqual(["other", "slow"]);
  });

  test("two commands at once run it once", async () => {
    const here = project(slow);
    const both = [1, 2].map(() => here.start(["make", "--json", "--verbose"]));
    await until(() => both.every(({ seen }) => seen.stderr.includes("working")));
    here.write({ "scratch/go": "" });
    for (const { ended } of both) expect(made(await ended).targets.slow!.value).toBe(42);
    expect(here.ran()).toEqual(["slow"]);
  });

  test("work that was killed while no command watched is redone, and its lock taken over", async () => {
    const here = project(slow);
    expect((await here.make(["--detach"])).status).toBe(4);
    await until(() => here.noted().length > 0);
    const key = readdirSync(here.path("scratch/.omega-pipeline/work"))[0];
    const supervisor = Number(here.read(`scratch/.omega-pipeline/work/${key}/1/run/owner`).split(" ")[1]);
    process.kill(supervisor, "SIGKILL");
    await until(() => !isRunning(Number(here.read("scratch/pid"))));
    here.write({ "scratch/go": "" });
    expect([(await here.make()).states.slow, here.ran()]).toEqual(["built", ["slow", "slow"]]);
  });

  test("on another login node, only the heartbeat tells whether a holder lives", async () => {
    const here = project(slow, {
      "elsewhere/owner": "login9 1 - slow\n",
      "elsewhere/beat": "",
      "scratch/.omega-pipeline/locks/x": "",
    });
    symlinkSync(here.path("elsewhere"), here.path("scratch/.omega-pipeline/locks/lock-big"));
    const { seen, ended } = here.start(["make", "other", "--verbose"]);
    await until(() => seen.stderr.includes("a lock that slow holds"));
    expect(here.noted()).toEqual([]);
    utimesSync(here.path("elsewhere/beat"), new Date(), new Date(Date.now() - 600_000));
    expect([(await ended).status, here.ran()]).toEqual([0, ["other"]]);
  });

  const copier = `
    hosts: { hpc: {} }
    params: { p: { default: one } }
    targets:
      copy:
        on: hpc
        needs: [gen]
        inputs: [in]
        outputs: [out]
        run: until [ -e go ]; do sleep 0.02; done; cat in made >out; echo copy >>$RAN
      gen: { env: { P: "\${{ params.p }}" }, outputs: [made], run: echo $P >made }`;

  test.each(["an input", "a need", "its output"])(
    "is not believed if %s changed and changed back unwatched",
    async (what) => {
      const here = project(copier, { in: "v1\n" });
      await here.make(["--detach"]);
      if (what === "an input") here.write({ in: "v2\n" });
      if (what === "a need") await here.make(["gen", "--p", "two"]);
      here.write({ go: "" });
      await until(() => here.noted().length > 0);
      if (what === "an input") here.write({ in: "v1\n" });
      if (what === "its output") await here.make(["--p", "two"]);
      expect([(await here.make()).states.copy, here.read("out")]).toEqual(["built", "v1\none\n"]);
    },
  );

  test("earlier outputs are all moved away, even if the command is killed meanwhile", async () => {
    const here = project(
      `hosts: { hpc: {} }
params: { p: { default: old } }
targets:
  t: { on: hpc, env: { P: "\${{ params.p }}" }, outputs: [d], run: "mkdir -p d/a d/b; touch d/a/$P d/b/$P" }`,
      {
        "bin/mv": `#!/bin/bash\n[[ $2 != */d/b/old ]] || { touch moving; until [ -e go ]; do sleep 0.02; done; }\nexec /bin/mv "$@"`,
      },
    );
    chmodSync(here.path("bin/mv"), 0o755);
    await here.make();
    const { child, ended } = here.start(["make", "--p", "new"], { PATH: `${here.path("bin")}:${process.env.PATH}` });
    await until(() => here.has("moving"));
    child.kill("SIGKILL");
    await ended;
    const again = here.start(["make", "--verbose", "--p", "new"]);
    await until(() => again.seen.stderr.includes("moving its earlier outputs"));
    here.write({ go: "" });
    expect([(await again.ended).status, readdirSync(here.path("d/b"))]).toEqual([0, ["new"]]);
  });

  test("a step whose variables were cut short does not start", async () => {
    const here = project(`hosts: { hpc: {} }\ntargets: { t: { on: hpc, run: echo t >>$RAN; exit 1 } }`);
    await here.make();
    const work = `.omega-pipeline/work/${readdirSync(here.path(".omega-pipeline/work"))[0]}`;
    const step = `${work}/1/run`;
    for (const file of ["1/run/owner", "1/run/exit", "1.end"]) here.remove(`${work}/${file}`);
    const program = readdirSync(here.path(step)).find((file) => file.startsWith("program."));
    const cut = spawn("bash", [here.path(`${step}/${program}`)], { detached: true });
    cut.stdin.end("export USER=tester\n");
    await once(cut, "exit");
    expect([here.has(`${step}/owner`), here.ran()]).toEqual([false, ["t"]]);
  });

  test("-j holds when the command stops waiting", async () => {
    const here = project(
      `${host}\ntargets: { a: { for: [1, 2, 3], on: hpc, run: "echo $item >>$RAN; until [ -e go ]; do sleep 0.02; done" } }`,
    );
    await here.make(["-j", "1", "--wait", "1s"]);
    await until(() => here.noted().length > 0);
    expect(here.noted()).toHaveLength(1);
    here.write({ "scratch/go": "" });
    expect([(await here.make()).status, here.ran()]).toEqual([0, ["1", "2", "3"]]);
  });

  test("a timeout ends it", async () => {
    const here = project(`${host}\ntargets: { a: { on: hpc, timeout: 1s, run: sleep 600 } }`);
    expect((await here.make()).targets.a!.reason).toBe("it ran past its timeout of 1s");
  });
});

describe.concurrent("jobs", () => {
  const jobs = `
    ${host}
    targets:
      suite:
        on: hpc
        dir: suite
        job: true
        after: [base]
        env: { BASE: "\${{ after.base.dir }}" }
        outputs: [seen]
        run: echo suite >>$RAN; test ! -e seen; cat $BASE/out >seen || echo nothing >seen
      base:
        on: hpc
        dir: base
        job: true
        outputs: [out]
        run: echo base >>$RAN; ${awaitGo}; test ! -e ../broken; echo answer >out`;

  test("without --submit each command is printed and nothing runs", async () => {
    const here = project(jobs);
    const held = await here.make();
    expect([held.status, held.states, here.ran()]).toEqual([3, { suite: "withheld", base: "withheld" }, []]);
    expect(held.targets.suite!.reason).toMatch(/submit.sh --token \S+ --after '<base>'/);
    expect(held.targets.suite!.reason).toMatch(/The job runs:\nBASE=\S+\/base\necho suite/);
    expect(held.next).toBe("omega-pipeline make --submit");
  });

  test("a job is queued behind another, and neither needs this command or the flag again", async () => {
    const here = project(jobs);
    const detached = await here.make(["--submit", "--detach"]);
    expect([detached.status, detached.states]).toEqual([4, { suite: "waiting", base: "waiting" }]);
    here.write({ "scratch/go": "" });
    await until(() => here.has("scratch/suite/seen"));
    expect([(await here.make()).status, here.noted(), here.read("scratch/suite/seen")]).toEqual([
      0,
      ["base", "suite"],
      "answer\n",
    ]);
    expect((await here.make()).states).toEqual({ suite: "cached", base: "cached" });
  });

  test("a job that was given the directory of the one before it stays built when the project moves", async () => {
    const here = project(jobs, { "scratch/go": "" });
    await here.make(["--submit"]);
    const cwd = `${scratch()}/moved`;
    renameSync(here.dir, cwd);
    expect(made(await run(["make", "--json"], { cwd })).states).toEqual({ suite: "cached", base: "cached" });
  });

  test("a job is not believed unless the attempt before it succeeded", async () => {
    const here = project(jobs, { "scratch/broken": "" });
    await here.make(["--submit", "--detach"]);
    here.write({ "scratch/go": "" });
    await until(() => here.has("scratch/suite/seen"));
    expect((await here.make(["--submit"])).states).toEqual({ suite: "blocked", base: "failed" });
    here.remove("scratch/broken");
    expect((await here.make(["--submit"])).states).toEqual({ suite: "built", base: "built" });
    expect([here.ran(), here.read("scratch/suite/seen")]).toEqual([["base", "base", "suite", "suite"], "answer\n"]);

    expect((await here.make(["--rerun", "base"])).states.base).toBe("withheld");
    expect((await here.make()).states).toEqual({ suite: "cached", base: "cached" });
    await here.make(["base", "--rerun", "base", "--submit"]);
    expect((await here.make(["--submit"])).targets.suite!.reason).toBe("base, which it runs after, has run again");
  });

  test("without --submit a result is not displaced, and a withheld job can still be adopted", async () => {
    const here = project(`
      params: { p: { default: one } }
      targets:
        a: { job: true, dir: a, env: { P: "\${{ params.p }}" }, outputs: [out], run: echo $P >out }
        b: { job: true, dir: b, adopt: { uses: files.find, with: { in: [old], holding: done } }, run: echo b >>$RAN }`);
    await here.make(["--submit"]);
    expect((await here.make(["a", "b", "--p", "two"])).states).toEqual({ a: "withheld", b: "withheld" });
    here.write({ "old/done": "" });
    expect([(await here.make(["a", "b", "--submit"])).states, here.ran()]).toEqual([{ a: "cached", b: "adopted" }, []]);
  });

  test("another key's outputs give way only to a job that is then submitted", async () => {
    const here = project(`
      params: { n: { default: 1 } }
      targets:
        a: { job: true, env: { N: "\${{ params.n }}" }, outputs: [out], run: test $N != 1; echo $N >out; echo $N >>$RAN }`);
    await here.make(["--submit"]);
    await here.make(["--submit", "--n", "2"]);
    expect([(await here.make()).states.a, here.read("out")]).toEqual(["withheld", "2\n"]);
    await here.make(["--submit", "--n", "3", "--wait", "0s"]);
    await until(() => here.noted().includes("3"));
  });

  test("a job array is refused", async () => {
    const here = project("targets: { a: { job: { options: [--array=1-3] }, run: echo a >>$RAN } }");
    expect([(await here.make(["--submit"])).status, here.ran()]).toEqual([2, []]);
  });

  test("a chain sets the order of jobs and nothing else", async () => {
    const here = project(`
      targets:
        link:
          for: [1, 2, 3]
          job: { chain: line }
          run: mkdir busy; sleep 0.1; rmdir busy; echo $item >>$RAN; test $item != 1`);
    expect((await here.make(["--submit"])).states).toEqual({
      "link:1": "failed",
      "link:2": "built",
      "link:3": "built",
    });
    expect(here.ran()).toEqual(["1", "2", "3"]);
  });

  test("a job that outlasts its wall time fails with that reason", async () => {
    const here = project("targets: { a: { job: { walltime: 1s }, run: sleep 600 } }");
    expect((await here.make(["--submit"])).targets.a!.reason).toBe("job 1 was ended: it ran out of its 1 seconds");
  });
});
