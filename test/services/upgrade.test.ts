// Jobs that the last release of format 1 left with a real Slurm, over ssh, are followed and never submitted again.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, type TestContext, test } from "vitest";
import { sh } from "../../graph/index.ts";
import { made, until, writeFiles } from "../support/command.ts";
import { project } from "../support/project.ts";
import { releasedCommand, releasedMake, untilSubmitted } from "../support/released.ts";
import { type Slurm, startSlurm } from "./support/slurm.ts";
import { startSshd } from "./support/sshd.ts";

let slurm: Slurm;
beforeAll(async () => {
  await releasedCommand();
  slurm = await startSlurm();
});
afterAll(() => slurm?.stop());

const jobs = ["behind", "case:1", "case:2", "running"];
const all = (state: string) => Object.fromEntries(jobs.map((name) => [name, state]));

/** One job runs, one is queued behind it, and two instances wait in a partition that starts none. */
const pipeline = (tasks: number) => `
  hosts: { hpc: { ssh: hpc, scheduler: slurm, root: ~/study } }
  targets:
    plot: { needs: [behind, case], run: echo plot >>$RAN }
    running:
      on: hpc
      dir: running
      job: { nodes: 1, tasks: 2 }
      outputs: [out]
      run: echo running >>$RAN; while [ -e ../hold ]; do sleep 0.2; done; echo $SLURM_NTASKS >out
    behind:
      on: hpc
      dir: behind
      job: { tasks: ${tasks} }
      after: [running]
      outputs: [out]
      run: echo behind >>$RAN; echo $SLURM_NTASKS >out
    case:
      for: [1, 2]
      on: hpc
      cores: 2
      job: { queue: closed }
      run: echo case:$item >>$RAN; echo $SLURM_JOB_ID >$VALUE`;

async function leftBehind({ expect, onTestFinished }: TestContext) {
  const clients = slurm.clients();
  const sshd = await startSshd();
  onTestFinished(() => sshd.stop());
  writeFiles(sshd.home, { ".bash_profile": sh`PATH=${clients.bin}:$PATH\n`, "study/hold": "" });
  const { OMEGA_PIPELINE_POLL, OMEGA_PIPELINE_GRACE } = clients.env;
  const env = { ...sshd.env, OMEGA_PIPELINE_POLL, OMEGA_PIPELINE_GRACE };
  const here = project(pipeline(3));
  const before = await untilSubmitted(() => releasedMake(here.dir, ["--submit", "--wait", "3s"], env), jobs);
  await until(() => here.noted().length > 0);
  expect(clients.submissions()).toHaveLength(jobs.length);

  const idOf = (name: string) => /job (\d+)/.exec(before.targets[name]!.reason)![1]!;
  const inQueue = async () => {
    const ids = (await slurm.admin("squeue", "-h", "-o", "%i")).split("\n");
    return jobs.filter((name) => ids.includes(idOf(name)));
  };
  return {
    ...here,
    idOf,
    inQueue,
    run: (args: string[]) => here.run(args, env),
    make: (args: string[] = []) => here.make(args, env),
    submitted: () => clients.submissions().length,
    onHost: (path: string) => readFileSync(join(sshd.home, "study", path), "utf8"),
    async release() {
      rmSync(join(sshd.home, "study/hold"));
      for (const name of ["case:1", "case:2"]) {
        await slurm.admin("scontrol", "update", `JobId=${idOf(name)}`, "Partition=debug");
      }
    },
  };
}

describe.concurrent("jobs that the released command submitted", () => {
  test("are attached to while they run or wait, and give their results", async (context) => {
    const { expect } = context;
    const here = await leftBehind(context);
    expect(made(await here.run(["status", "--json"])).states).toMatchObject(all("waiting"));
    const foreseen = await here.make(["-n"]);
    for (const name of jobs) expect(foreseen.targets[name]!.reason).toContain(`job ${here.idOf(name)} is`);
    expect((await here.make(["--submit", "--wait", "3s"])).states).toMatchObject(all("waiting"));
    expect(await here.inQueue()).toEqual(jobs);

    await here.release();
    const { status, targets, stderr } = await here.make(["--submit"]);
    expect([status, here.ran(), here.submitted()], stderr).toEqual([0, [...jobs, "plot"].sort(), jobs.length]);
    expect([targets["case:2"]!.value, here.onHost("behind/out")]).toEqual([Number(here.idOf("case:2")), "3\n"]);
    expect((await here.make()).states).toEqual({ ...all("cached"), plot: "cached" });
  });

  test("are ended by cancel", async (context) => {
    const { expect } = context;
    const here = await leftBehind(context);
    expect(made(await here.run(["cancel", "--json"])).states).toEqual(all("cancelled"));
    await until(async () => (await here.inQueue()).length === 0);
    expect((await here.make()).states).toMatchObject(all("withheld"));
    expect([here.ran(), here.submitted()]).toEqual([["running"], jobs.length]);
  });

  async function collected(context: TestContext) {
    const here = await leftBehind(context);
    await here.release();
    await until(async () => (await here.inQueue()).length === 0);
    const { states, stderr } = await here.make();
    context.expect(states, stderr).toEqual({ ...all("built"), plot: "built" });
    return here;
  }

  test("are collected without --submit if they ended meanwhile", async (context) => {
    const here = await collected(context);
    context.expect([here.ran(), here.submitted()]).toEqual([[...jobs, "plot"].sort(), jobs.length]);
  });

  test("are submitted again once their tasks change", async (context) => {
    const here = await collected(context);
    here.ran();
    here.define(pipeline(4));
    await here.make(["--submit"]);
    context.expect([here.ran(), here.onHost("behind/out")]).toEqual([["behind", "plot"], "4\n"]);
  });
});
