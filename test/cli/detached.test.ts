import { describe, expect, test } from "vitest";
import { made, until } from "../support/command.ts";
import { project } from "../support/project.ts";

const awaitFile = (name: string) => `until [ -e ../${name} ]; do sleep 0.02; done`;

const pipeline = `
  params:
    pr: { subject: true }
    pin: { remember: true, default: a }
  hosts: { hpc: { root: scratch } }
  targets:
    report: { wants: [suite], run: echo report >>$RAN }
    version: { run: echo 7 >$VALUE }
    base: { on: hpc, dir: base, job: true, run: "echo base >>$RAN; ${awaitFile("go")}" }
    build:
      on: hpc
      dir: build-\${{ params.pr }}\${{ params.pin }}
      run: echo build >>$RAN; echo compiling; ${awaitFile("compiled")}; echo linked
    suite:
      on: hpc
      dir: suite-\${{ params.pr }}\${{ params.pin }}
      job: true
      needs: [build]
      after: [base]
      inputs: ["\${{ version && '../compiled' }}"]
      env: { WHO: "\${{ env.WHO }}" }
      pass-env: [TOKEN]
      run: echo suite $WHO $TOKEN >>$RAN`;

describe.concurrent("work that outlives the command", () => {
  test("--detach returns while a build runs, and a deputy submits the job behind it", async () => {
    const here = project(pipeline, { "scratch/go": "" });
    const env = { WHO: "me", TOKEN: "s3cr3t" };
    const left = await here.make(["--submit", "--detach"], env);
    expect([left.status, left.states.suite, left.stderr]).toEqual([
      4,
      "waiting",
      expect.stringContaining("hpc goes on by itself"),
    ]);
    here.write({ "scratch/compiled": "" });
    await until(() => here.noted().includes("suite me s3cr3t"));
    expect([(await here.make([], env)).status, here.ran()]).toEqual([
      0,
      ["base", "build", "report", "suite me s3cr3t"],
    ]);
  });

  test("a deputy has only the gates that the command had", async () => {
    const here = project(pipeline, { "scratch/go": "" });
    const log = /its log is .*(scratch\/.*)/.exec((await here.make(["--detach"])).stderr)![1]!;
    here.write({ "scratch/compiled": "" });
    await until(() => here.has(log.replace(/log$/, "exit")));
    expect([here.read(log), here.ran()]).toEqual([expect.stringContaining("withheld suite"), ["build"]]);
  });

  test("--detach stays, and says why, when this computer is needed in between", async () => {
    const here = project(`
      hosts: { hpc: { root: scratch } }
      targets:
        last: { on: hpc, job: true, needs: [between], run: "true" }
        between: { needs: [first], run: "true" }
        first: { on: hpc, dir: first, run: "${awaitFile("go")}" }`);
    const { seen, ended } = here.start(["make", "--submit", "--detach", "--json"]);
    await until(() => seen.stderr.includes("1 job is still to be submitted"));
    here.write({ "scratch/go": "" });
    expect(made(await ended).states).toEqual({ last: "waiting", between: "built", first: "built" });
  });

  test("log --follow prints until the target ends", async () => {
    const here = project(pipeline);
    await here.make(["build", "--detach"]);
    const { seen, ended } = here.start(["log", "build", "--follow"]);
    await until(() => seen.stdout.includes("compiling"));
    here.write({ "scratch/compiled": "" });
    expect(await ended).toMatchObject({ status: 0, stdout: "compiling\nlinked\n" });
  });

  test("cancel ends scripts, jobs and the deputy, and the next make redoes them", async () => {
    const here = project(pipeline);
    await here.make(["--submit", "--detach"]);
    await until(() => here.noted().length === 2);
    const { status, stdout } = await here.run(["cancel"]);
    expect([status, stdout.match(/^cancelled +\S+/gm)!.sort()]).toEqual([
      0,
      ["cancelled  base", "cancelled  build", "cancelled  what"],
    ]);
    expect((await here.run(["cancel"])).stdout).toBe("Nothing was going on.\n");
    here.write({ "scratch/compiled": "", "scratch/go": "" });
    expect([(await here.make(["--submit"])).status, here.ran()]).toEqual([
      0,
      ["base", "base", "build", "build", "report", "suite"],
    ]);
  });

  test("cancel spares what another subject waits for, and --superseded ends only earlier pins", async () => {
    const here = project(pipeline, { "scratch/compiled": "" });
    const queue = async (...args: string[]) => {
      await here.make(["build", ...args]);
      await until(async () =>
        (await here.make(["--submit", "--wait", "0", ...args])).targets.suite!.reason.includes("queued"),
      );
    };
    const cancel = async (...args: string[]) =>
      JSON.parse((await here.run(["cancel", "--json", ...args])).stdout)
        .targets.map((each: any) => `${each.state} ${each.target} ${each.job}`)
        .sort();
    await here.make(["version"]);
    await queue("--pr", "1");
    await queue("--pr", "2");
    await queue("--pr", "2", "--pin", "b");
    expect((await here.run(["cancel"])).status).toBe(2);
    expect(await cancel("--pr", "2", "--superseded")).toEqual(["cancelled suite 3"]);
    expect(await cancel("--pr", "2", "report")).toEqual(["cancelled suite 4", "spared base 1"]);
    expect(await cancel("--pr", "1", "base")).toEqual(["cancelled base 1", "cancelled suite 2"]);
  });

  test("a lock goes first to the target with a job behind it", async () => {
    const here = project(`
      hosts: { hpc: { root: scratch } }
      targets:
        all: { needs: [two, middle] }
        two: { needs: [one] }
        one: { needs: [short] }
        short: { on: hpc, lock: cc, run: echo short >>$RAN }
        middle: { needs: [long], job: true, run: "true" }
        long: { on: hpc, lock: cc, run: echo long >>$RAN }`);
    await here.make(["--submit"]);
    expect(here.noted()).toEqual(["long", "short"]);
  });
});
