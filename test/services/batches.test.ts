import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, test, vi } from "vitest";
import { exportsOf } from "../../graph/index.ts";
import { made, scratch, until } from "../support/command.ts";
import { project } from "../support/project.ts";
import { seeded } from "../support/random.ts";
import type { Clients } from "./support/clients.ts";
import { startPbs } from "./support/pbs.ts";
import { serverKeeper } from "./support/servers.ts";
import { type Slurm, startSlurm } from "./support/slurm.ts";
import { startSshd } from "./support/sshd.ts";

vi.setConfig({ maxConcurrency: 6 });

let slurm: Slurm;
const kept = serverKeeper();
beforeAll(async () => {
  slurm = kept(await startSlurm({ MaxArraySize: 8 }));
});

type Name = "slurm" | "pbs" | "local";
const numbers = (count: number) => Array.from({ length: count }, (_, index) => String(index + 1));
const held = (n: string) => `[[ $n != ${n} ]] || until [ -e go ]; do sleep 0.2; done`;

/** A target `t` with `count` instances, each of which notes that it began, does `work` and writes a file. */
function study(
  name: Name,
  count: number,
  { work = "true", keys = "job: true", host = "", given = undefined as Clients | undefined },
) {
  const clients = given ?? (name === "slurm" ? slurm.clients() : kept(startPbs()));
  const p = project(`
    hosts: { hpc: { scheduler: ${name}, ${host} } }
    targets:
      t:
        for: { n: [${numbers(count)}] }
        on: hpc
        outputs: ["out/\${{ n }}"]
        ${keys.replaceAll("\n", "\n        ")}
        run: |
          echo $n >>$RAN
          ${work}
          echo "$n \${SLURM_JOB_ID-}\${PBS_JOBID-}\${OMEGA_PIPELINE_JOB_ID-}" >out/$n`);
  const start = (...args: string[]) => p.start(["make", "--json", "--verbose", "--submit", ...args], clients.env);
  return {
    ...p,
    clients,
    start,
    make: (...args: string[]) => start(...args).ended.then(made),
    cancel: (...labels: string[]) => p.run(["cancel", ...labels], clients.env),
    release: () => p.write({ go: "" }),
    began: (n: string) => until(() => p.noted().includes(n)),
    once: () => p.noted().sort((a, b) => Number(a) - Number(b)),
    /** The job that ran each instance. */
    jobs: () => numbers(count).map((n) => p.read(`out/${n}`).split(" ")[1]),
  };
}

describe.concurrent.for(["slurm", "pbs"] as const)("arrays on %s", (name) => {
  test("ready instances go in as one, and a failed element is retried alone", async ({ expect }) => {
    const work = "[ $n != 3 ] || [ -e tried ] || { touch tried; exit 1; }; [ $n != 5 ]";
    const p = study(name, 6, { work, keys: "job: true\nretries: 1" });
    const { states } = await p.make();
    expect(Object.values(states)).toEqual(["built", "built", "built", "built", "failed", "built"]);
    expect(p.once()).toEqual(["1", "2", "3", "3", "4", "5", "5", "6"]);
    expect(p.clients.submissions()[0]).toMatch(/--array=0-5 |-J 0-5 /);
    expect(p.clients.submissions().length).toBeLessThanOrEqual(3);
  });

  test("instances with other job options go in apart, and a finished batch leaves no state", async ({ expect }) => {
    const p = study(name, 4, { keys: 'job: { tasks: "${{ n > 2 && 2 || 1 }}" }' });
    expect((await p.make()).status).toBe(0);
    expect(p.clients.submissions()).toHaveLength(2);
    expect(existsSync(p.path(".omega-pipeline/batches"))).toBe(false);
  });

  test("one element is cancelled alone, after the command has left", async ({ expect }) => {
    const p = study(name, 3, { work: held("*") });
    await p.make("--detach");
    await p.began("2");
    expect((await p.cancel("t:2")).status).toBe(0);
    p.release();
    await until(() => p.has("out/1") && p.has("out/3"));
    expect((await p.make("t:1", "t:3")).states).toEqual({ "t:1": "built", "t:3": "built" });
    expect([p.has("out/2"), p.once(), p.clients.submissions().length]).toEqual([false, ["1", "2", "3"], 1]);
  });

  test("an array whose reply was lost is found by its token", async ({ expect }) => {
    const p = study(name, 4, {});
    p.clients.fault("submit", "lose-reply", 1);
    expect((await p.make()).status).toBe(0);
    expect([p.once(), p.clients.submissions().length]).toEqual([numbers(4), 1]);
  });

  test("an array keeps to the site's size", async ({ expect }) => {
    const pbs = kept(startPbs());
    pbs.set("largest", "8");
    const p = study(name, 10, { given: name === "pbs" ? pbs : undefined });
    expect((await p.make()).status).toBe(0);
    expect([p.once(), p.clients.calls("submit").length]).toEqual([numbers(10), 2]);
  });

  test("commands that are killed, or run side by side, do each piece of work once", async ({ expect }) => {
    const random = seeded(7);
    const p = study(name, 7, { work: "sleep 1", keys: 'job: { pack: "${{ n > 3 && 2 || 1 }}" }' });
    for (let round = 0; round < 5; round++) {
      const commands = [p.start(), p.start()];
      await sleep(300 + random.below(1500));
      for (const { child } of commands) child.kill("SIGKILL");
      await Promise.all(commands.map(({ ended }) => ended));
    }
    expect((await p.make()).status).toBe(0);
    expect(p.once()).toEqual(numbers(7));
  });
});

test.concurrent("an array larger than the user's limit on queued jobs goes in by parts", async ({ expect }) => {
  const p = study("pbs", 7, { given: kept(startPbs({ maxQueued: 2 })) });
  expect((await p.make()).status).toBe(0);
  expect(p.once()).toEqual(numbers(7));
});

test.concurrent("over ssh, max-jobs holds after a command was killed in its turn to submit", async ({ expect }) => {
  const clients = slurm.clients();
  const home = scratch({ hold: "", ".bash_profile": `${exportsOf(clients.env)}PATH=$HOME:$PATH\n` });
  const slowly = `touch ~/asked; while [ -e ~/hold ]; do sleep 0.1; done; exec ${clients.bin}/sbatch "$@"`;
  writeFileSync(`${home}/sbatch`, `#!/bin/bash\n${slowly}\n`, { mode: 0o755 });
  const sshd = kept(await startSshd({ home }));
  const p = project(`
    hosts: { hpc: { ssh: hpc, scheduler: slurm, root: ~/study, max-jobs: 1 } }
    targets:
      t: { for: [a, b, c], on: hpc, job: true, run: "echo in >>$RAN; sleep 1; echo out >>$RAN" }`);
  const env = { ...clients.env, ...sshd.env };
  const leases = () => readdirSync(`${home}/study`, { recursive: true }).filter((path) => /\.lease$/.test(`${path}`));
  const killed = p.start(["make", "t:a", "--submit"], env);
  await until(() => existsSync(`${home}/asked`));
  killed.child.kill("SIGKILL");
  await killed.ended;
  expect(leases()).toHaveLength(1);
  rmSync(`${home}/hold`);
  const others = await Promise.all(["t:b", "t:c"].map((target) => p.make([target, "--submit"], env)));
  expect([others.map(({ status }) => status), (await p.make([], env)).status]).toEqual([[0, 0], 0]);
  expect([p.noted().join(" "), clients.submissions().length, leases()]).toEqual(["in out in out in out", 3, []]);
});

test.concurrent("a job's end is noticed without waiting for the next poll", async ({ expect }) => {
  const slow = project("hosts: { hpc: { scheduler: slurm } }\ntargets: { a: { on: hpc, job: true, run: 'true' } }");
  const clients = slurm.clients();
  const began = Date.now();
  expect((await slow.make(["--submit"], { ...clients.env, OMEGA_PIPELINE_POLL: "30" })).status).toBe(0);
  // Three early polls may follow the script's end. The others are at least 10 seconds apart.
  expect(clients.calls("query").length).toBeLessThanOrEqual(5 + (Date.now() - began) / 10000);
});

describe.concurrent.for(["slurm", "pbs", "local"] as const)("on %s", (name) => {
  test("a pack shares one job, and each instance fails or is retried alone", async ({ expect }) => {
    const work = "[ $n != 2 ] || [ -e tried ] || { touch tried; exit 1; }";
    const p = study(name, 5, { work, keys: "job: { pack: 3 }\nretries: 1" });
    expect((await p.make()).status).toBe(0);
    expect(p.once()).toEqual(["1", "2", "2", "3", "4", "5"]);
    expect(new Set(p.jobs()).size).toBe(3);
  });

  test("an instance of a pack is cancelled alone, running or waiting, and the job with the last", async ({
    expect,
  }) => {
    const p = study(name, 4, { work: held("*"), keys: "job: { pack: 4, nodes: 1 }" });
    await p.make("--detach");
    await until(() => p.noted().length === 1);
    const [running = ""] = p.noted();
    const [waiting = "", ...others] = numbers(4).filter((n) => n !== running);
    expect((await p.cancel(`t:${waiting}`)).status).toBe(0);
    expect((await p.cancel(`t:${running}`)).status).toBe(0);
    p.release();
    await until(() => others.every((n) => p.has(`out/${n}`)));
    expect(readdirSync(p.path("out")).sort()).toEqual(others);
    expect([p.noted().includes(waiting), p.clients.calls("cancel")]).toEqual([false, []]);

    p.remove("go");
    p.ran();
    await p.make("--detach");
    await until(() => p.noted().length === 1);
    expect((await p.cancel()).status).toBe(0);
    p.release();
    await sleep(1000);
    expect(readdirSync(p.path("out")).sort()).toEqual(others);
  });

  test("max-jobs counts elements, and the jobs of an earlier command", async ({ expect }) => {
    const p = study(name, 7, { work: held("*"), host: "max-jobs: 3" });
    await p.make("--detach", "t:1");
    const { ended } = p.start("t:2", "t:3", "t:4", "t:5", "t:6", "t:7");
    await until(() => p.noted().length === 3);
    await sleep(2500);
    expect(p.noted()).toHaveLength(3);
    p.release();
    expect(made(await ended).status).toBe(0);
    expect(p.once()).toEqual(numbers(7));
  });
});

test.concurrent.for(["pbs", "local"] as const)(
  "on %s, what a pack's wall time cut off or never reached goes in again, though a script exits 0 when told to end",
  async (name, { expect }) => {
    // Only the first instance of each job ends by itself.
    const isFirst = "mkdir job.${PBS_JOBID-}${OMEGA_PIPELINE_JOB_ID-}";
    const work = `trap 'echo part >out/$n; exit 0' TERM; ${isFirst} || { sleep 600 & wait; }`;
    const p = study(name, 3, { work, keys: "job: { pack: 3, walltime: 10s }" });
    expect((await p.make()).status).toBe(0);
    for (const n of numbers(3)) expect(p.read(`out/${n}`)).not.toContain("part");
    expect(new Set(p.jobs()).size).toBe(3);
  },
);
