import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, test, vi } from "vitest";
import { made, until } from "../support/command.ts";
import { isRunning, project } from "../support/project.ts";
import type { Clients } from "./support/clients.ts";
import { startPbs } from "./support/pbs.ts";
import { serverKeeper } from "./support/servers.ts";
import { type Slurm, startSlurm } from "./support/slurm.ts";

vi.setConfig({ maxConcurrency: 8 });

let slurm: Slurm;
const kept = serverKeeper();
beforeAll(async () => {
  slurm = kept(await startSlurm());
});

const held = "echo start >>$RAN; until [ -e go ]; do sleep 0.2; done; echo end >>$RAN";

/** A pipeline on a host with this scheduler. Each target is given as the inside of a YAML mapping. */
function on(scheduler: "slurm" | "pbs", clients: Clients, targets: Record<string, string>) {
  const lines = Object.entries(targets).map(([name, keys]) => `  ${name}: { on: hpc, ${keys} }`);
  const p = project(`hosts:\n  hpc: { scheduler: ${scheduler} }\ntargets:\n${lines.join("\n")}`);
  const start = (env = {}, args: string[] = []) => {
    const running = p.start(["make", "--json", "--verbose", "--submit", ...Object.keys(targets), ...args], {
      ...clients.env,
      ...env,
    });
    return { ...running, result: running.ended.then(made) };
  };
  return {
    ...p,
    start,
    make: (env = {}, args: string[] = []) => start(env, args).result,
    release: () => p.write({ go: "" }),
    started: (times = 1) => until(() => p.noted().filter((line) => line === "start").length >= times),
    /** The id of the latest job. */
    async job() {
      await until(() => clients.submissions().length > 0);
      const token = /omega-pipeline-[0-9a-f]+-\d+/.exec(clients.submissions().at(-1)!)![0];
      return (await clients.run("squeue", "-h", "--all", "-o", "%i %k")).match(`(\\d+) ${token}`)![1]!;
    },
  };
}

/** A failure that sat out this grace would outlast the test. */
const longGrace = { OMEGA_PIPELINE_GRACE: "1000" };

describe.concurrent("make", () => {
  test("Slurm: a job killed at its wall time fails for that reason, though its script exits 0", async ({ expect }) => {
    const p = on("slurm", slurm.clients(), { a: `job: { walltime: 10m }, run: "trap 'exit 0' TERM; ${held}"` });
    const { result } = p.start(longGrace);
    await p.started();
    await slurm.admin("scontrol", "update", `JobId=${await p.job()}`, "EndTime=now");
    expect((await result).targets.a).toMatchObject({ state: "failed", reason: expect.stringMatching(/wall time/) });
  });

  test("Slurm: a warning signal reaches the script, whose trap decides how it ends", async ({ expect }) => {
    const p = on("slurm", slurm.clients(), { a: `job: true, run: "trap 'echo saved >>$RAN; exit 0' USR2; ${held}"` });
    const { result } = p.start();
    await p.started();
    await slurm.admin("scancel", "--batch", "--signal=USR2", await p.job());
    expect([(await result).states.a, p.noted()]).toEqual(["built", ["start", "saved"]]);
  });

  test.for([
    ["an option", "{ options: [--export=NONE] }", {}],
    ["the site", "true", { SBATCH_EXPORT: "NONE" }],
  ] as const)("Slurm: srun gets the variables though %s exports none", async ([, job, env], { expect }) => {
    const run = "export B=2; srun -n1 sh -c 'echo $A$B' >>$RAN";
    const p = on("slurm", slurm.clients(), { a: `job: ${job}, env: { A: 1 }, run: "${run}"` });
    expect([(await p.make(env)).states.a, p.noted()]).toEqual(["built", ["12"]]);
  });

  test("Slurm: cancel spares a stranger's job that has our job's id", async ({ expect }) => {
    const [first, second] = [kept(await startSlurm()), kept(await startSlurm())];
    const p = on("slurm", first, { a: `job: { queue: closed }, run: "true"` });
    await p.make({}, ["--detach"]);
    const id = await second.admin("sbatch", "--parsable", "-p", "closed", "-o", "/dev/null", "--wrap", "true");
    expect(await p.job()).toBe(id);
    await p.run(["cancel"], second.env);
    expect(await second.admin("squeue", "-h", "-o", "%i %T")).toBe(`${id} PENDING`);
  });

  test("Slurm: a job that it has forgotten is judged by its files, without sacct", async ({ expect }) => {
    const own = kept(await startSlurm({ MinJobAge: 2 }));
    const p = on("slurm", own, { a: `job: true, run: "${held}"` });
    expect((await p.make({}, ["--detach"])).states).toEqual({ a: "waiting" });
    await p.started();
    p.release();
    await until(async () => (await own.admin("squeue", "-h", "-t", "all")) === "");
    expect((await p.make()).states).toEqual({ a: "built" });
    expect(own.submissions()).toHaveLength(1);
  });

  test("Slurm: a job pends for its node with that reason, beyond its timeout, and fails with the node", async ({
    expect,
  }) => {
    const own = kept(await startSlurm());
    const node = (state: string) => own.admin("scontrol", "update", "NodeName=n1", `State=${state}`, "Reason=test");
    await node("DRAIN");
    const p = on("slurm", own, {
      a: `job: { options: [--no-requeue, -wn1] }, run: "${held}"`,
      b: `job: true, timeout: 4s, run: "true"`,
    });
    await p.make({}, ["--detach"]);
    // This outlasts b's timeout.
    await sleep(5000);
    await until(async () => /ReqNodeNotAvail|DRAINED/.test((await p.make({}, ["--wait", "2s"])).targets.a!.reason));
    await node("RESUME");
    const { result, seen } = p.start(longGrace);
    await p.started();
    // Slurm would requeue b if the node went down under it, and it would then pend for ever.
    const completed = () => own.admin("squeue", "-h", "-t", "COMPLETED", "-o", "%T");
    await until(async () => (await completed()) === "COMPLETED" && / a +job \d+ is running/.test(seen.stderr));
    await node("DOWN");
    const { targets, states } = await result;
    p.release();
    expect(states).toEqual({ a: "failed", b: "built" });
    expect(targets.a!.reason).toMatch(/its node failed/);
  });

  test("Slurm: a job that is requeued, and moved to a hidden partition, is still waited for", async ({ expect }) => {
    const clients = slurm.clients();
    const p = on("slurm", clients, { a: `job: true, lock: x, outputs: [out], run: "echo line >>out; ${held}"` });
    const { result } = p.start();
    await p.started();
    const id = await p.job();
    await slurm.admin("scontrol", "requeue", id);
    await until(async () => (await slurm.admin("squeue", "-h", "-j", id, "-o", "%T")) === "PENDING");
    await sleep(2000);
    await slurm.admin("scontrol", "update", `JobId=${id}`, "Partition=secret", "StartTime=now");
    await p.started(2);
    p.release();
    expect((await result).states).toEqual({ a: "built" });
    expect([p.noted(), clients.submissions().length]).toEqual([["start", "start", "end"], 1]);
    expect(p.read("out")).toBe("line\n");
  });

  test.for([
    [-27, /out of memory/],
    [-14, /node failed/],
    ["delete", /cancelled/],
  ] as const)("PBS: a job ended by %s fails for that reason", async ([order, reason], { expect }) => {
    const pbs = kept(startPbs());
    const p = on("pbs", pbs, { a: `job: true, run: "echo $$ >pid; ${held}"` });
    const { result } = p.start(longGrace);
    await p.started();
    pbs.order("1", order);
    expect((await result).targets.a).toMatchObject({ state: "failed", reason: expect.stringMatching(reason) });
    expect(isRunning(Number(p.read("pid")))).toBe(false);
  });

  test("PBS: a job is killed at its wall time", async ({ expect }) => {
    const p = on("pbs", kept(startPbs()), { a: `job: { walltime: 1s }, run: "${held}"` });
    expect((await p.make(longGrace)).targets.a!.reason).toMatch(/wall time/);
  });

  test("PBS: a limit of two refuses the third job, which is submitted when one ends", async ({ expect }) => {
    const pbs = kept(startPbs({ maxQueued: 2 }));
    const p = on("pbs", pbs, { a: `for: [x, y, z], job: true, run: "${held}"` });
    const { result } = p.start();
    await p.started(2);
    await until(() => pbs.calls("submit").length >= 3);
    p.release();
    expect([(await result).status, p.noted().length]).toEqual([0, 6]);
    expect(pbs.submissions().length).toBeGreaterThan(1);
  });

  test.for([true, false])(
    "PBS: jobs of a chain whose head is deleted are submitted again (history: %s)",
    async (history, { expect }) => {
      const pbs = kept(startPbs({ history }));
      pbs.set("stopped", "Not Running: Insufficient amount of resource: ncpus");
      const p = on("pbs", pbs, { a: `for: [x, y, z], job: { chain: c }, run: "echo ran >>$RAN"` });
      const { result, seen } = p.start();
      await until(() => pbs.submissions().length === 3 && seen.stderr.includes("Insufficient amount"));
      await pbs.run("qdel", "1");
      await until(() => pbs.submissions().length >= 5);
      pbs.set("stopped", null);
      expect(Object.values((await result).states).sort()).toEqual(["built", "built", "failed"]);
      expect([p.noted(), pbs.unfinished()]).toEqual([["ran", "ran"], []]);
    },
  );

  test("PBS: a new job does not queue behind jobs that will never start", async ({ expect }) => {
    const pbs = kept(startPbs());
    pbs.set("stopped", "Not Running");
    const job = (name: string) => [name, `job: { chain: c }, run: "echo ${name} >>$RAN"`];
    const p = on("pbs", pbs, Object.fromEntries(["a", "b", "c"].map(job)));
    const make = async (...args: string[]) => made(await p.run(["make", "--json", "--submit", ...args], pbs.env));
    for (const name of ["a", "b", "c"]) await make(name, "--detach");
    await p.run(["cancel", "a"], pbs.env);
    pbs.set("stopped", null);
    expect([(await make("a")).states, pbs.unfinished()]).toEqual([{ a: "built" }, ["2", "3"]]);
    expect((await p.make()).status).toBe(0);
    expect([p.noted().sort(), pbs.unfinished()]).toEqual([["a", "b", "c"], []]);
  });

  test("PBS: jobs that are submitted again keep the order of `after`", async ({ expect }) => {
    const pbs = kept(startPbs());
    pbs.set("stopped", "Not Running");
    const p = on("pbs", pbs, {
      a: `job: { chain: c }, run: "true"`,
      b: `job: { chain: c }, run: "sleep 1; echo b >>$RAN"`,
      c: `job: true, after: [b], run: "echo c >>$RAN"`,
    });
    for (const name of ["a", "c"]) await p.run(["make", name, "--submit", "--detach"], pbs.env);
    await p.run(["cancel", "a"], pbs.env);
    pbs.set("stopped", null);
    expect([(await p.make()).status, p.noted()]).toEqual([0, ["b", "c"]]);
  });

  test("PBS: a job that it has given up launching fails, and the chain goes on", async ({ expect }) => {
    const pbs = kept(startPbs());
    const p = on("pbs", pbs, { a: `for: [x, y, z], job: { chain: c }, run: "${held}"` });
    const { result } = p.start(longGrace);
    await p.started();
    await until(() => pbs.submissions().length === 3);
    pbs.set("stopped", "Not Running");
    p.release();
    await until(() => pbs.attribute("2", "state") === "Q");
    pbs.order("2", "give-up");
    await until(() => pbs.submissions().length === 4);
    pbs.set("stopped", null);
    const failed = Object.values((await result).targets).filter(({ state }) => state !== "built");
    expect(failed).toMatchObject([{ state: "failed", reason: expect.stringMatching(/too many failed attempts/) }]);
    expect(pbs.unfinished()).toEqual([]);
  });

  test("PBS: a hook's refusal fails the target at once, in the hook's words", async ({ expect }) => {
    const pbs = kept(startPbs());
    pbs.set("rejection", "Resource: filesystems is required to be set.");
    const { targets } = await on("pbs", pbs, { a: `job: true, run: "true"` }).make(longGrace);
    expect(targets.a!.reason).toMatch(/refused the job: qsub: Resource: filesystems is required/);
    expect(pbs.calls("submit")).toHaveLength(1);
  });

  test("PBS without history: a lost reply whose job has gone asks for --rerun", async ({ expect }) => {
    const pbs = kept(startPbs({ history: false }));
    pbs.fault("submit", "lose-reply", 1);
    pbs.fault("query", "down");
    const p = on("pbs", pbs, { a: `job: true, run: "echo ran >>$RAN"` });
    const { result } = p.start();
    await until(() => pbs.attribute("1", "state") === "F");
    pbs.heal();
    for (const { targets } of [await result, await p.make()]) expect(targets.a!.reason).toMatch(/--rerun a/);
    expect(pbs.submissions()).toHaveLength(1);
  });

  describe.each(["slurm", "pbs"] as const)("on %s", (name) => {
    const open = (targets: Record<string, string>) => {
      const clients = name === "slurm" ? slurm.clients() : kept(startPbs());
      return { clients, p: on(name, clients, targets) };
    };
    const once = { a: `job: true, run: "echo ran >>$RAN"` };

    test.for(["banner", "lose-reply", "down", "limit"] as const)(
      "%s at submission: one job",
      async (fault, { expect }) => {
        const { clients, p } = open(once);
        clients.fault("submit", fault, 1);
        clients.fault("query", "banner");
        expect((await p.make()).states).toEqual({ a: "built" });
        expect([p.noted(), clients.submissions().length]).toEqual([["ran"], 1]);
      },
    );

    test("a submission that timed out and left no job is made again, but not for ever", async ({ expect }) => {
      const { clients, p } = open(once);
      clients.fault("submit", "timeout", 5);
      expect((await p.make()).targets.a!.reason).toMatch(/did not take the job/);
      expect([(await p.make()).status, clients.submissions().length]).toEqual([0, 1]);
    });

    test("while listings fail the job is unknown, and afterwards known", async ({ expect }) => {
      const { clients, p } = open(once);
      clients.fault("query", "down");
      const { result, seen, child } = p.start({ OMEGA_PIPELINE_GRACE: "0.1" });
      await until(() => p.noted().length > 0 && clients.calls("query").length > 5);
      expect([child.exitCode, seen.stderr]).toEqual([null, expect.stringMatching(/unknown state/)]);
      clients.heal();
      expect((await result).states).toEqual({ a: "built" });
    });

    test("files that appear after the job has left the queue are waited for", async ({ expect }) => {
      const { p } = open({ a: `job: true, outputs: [late], run: "true"` });
      const { result, seen } = p.start(longGrace);
      await until(() => seen.stderr.includes("waiting for its job's files"));
      p.write({ late: "" });
      expect((await result).states).toEqual({ a: "built" });
    });

    test("an allocation's variables stay out of the job, and a secret gets in unrecorded", async ({ expect }) => {
      const { clients, p } = open({ a: `job: true, pass-env: [KEY], run: "env >seen"` });
      const outer = { SLURM_JOB_ID: "outer", SLURM_CPU_BIND: "outer", PBS_JOBID: "outer", PBS_NODEFILE: "outer" };
      expect((await p.make({ ...outer, KEY: "hunter22" })).status).toBe(0);
      expect(p.read("seen")).not.toMatch(/outer/);
      expect(p.read("seen")).toMatch(/^(SLURM_JOB_ID|PBS_JOBID)=\d/m);
      expect(p.read("seen")).toContain("KEY=hunter22");
      expect(clients.submissions().join()).not.toContain("hunter22");
    });

    test("a refused job and a failed script each say why", async ({ expect }) => {
      const { p } = open({ a: `job: { queue: nowhere }, run: "true"`, b: `job: true, run: "exit 3"` });
      const { targets } = await p.make(longGrace);
      expect(targets.a!.reason).toMatch(/refused the job: .*(invalid partition|Unknown queue)/);
      expect(targets.b!.reason).toMatch(/exited with status 3/);
    });
  });
});
