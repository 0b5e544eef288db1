import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, test, vi } from "vitest";
import { made, scratch, until } from "../support/command.ts";
import { project } from "../support/project.ts";
import { seeded } from "../support/random.ts";
import { homeWithLmod } from "./support/lmod.ts";
import { startPbs } from "./support/pbs.ts";
import { serverKeeper } from "./support/servers.ts";
import { type Slurm, startSlurm } from "./support/slurm.ts";
import { startSshd } from "./support/sshd.ts";

vi.setConfig({ maxConcurrency: 5 });

let slurm: Slurm;
const kept = serverKeeper();
beforeAll(async () => {
  slurm = kept(await startSlurm());
});

type Name = "slurm" | "pbs" | "local";

/** A project whose one target `t` has these keys and this script, on a host with this scheduler. */
function onQueue(name: Name, keys: string, script: string) {
  const clients = name === "slurm" ? slurm.clients() : kept(startPbs());
  const nested = (text: string, depth: number) => text.replace(/\n\s*/g, `\n${" ".repeat(depth)}`);
  const p = project(`
    hosts: { hpc: { scheduler: ${name} } }
    targets:
      t:
        on: hpc
        ${nested(keys, 8)}
        run: |
          ${nested(script, 10)}`);
  const start = (...args: string[]) => p.start(["make", "--json", "--verbose", "--submit", ...args], clients.env);
  return { ...p, clients, start, make: (...args: string[]) => start(...args).ended.then(made) };
}

/**
 * Counts to three, one in each job, and stops with status 0 when it is warned. Slurm looks at its clock only twice a
 * minute, so there the script has the signal sent as Slurm would send it.
 */
const counting = (name: Name, file = "count") => `trap 'exit 0' USR1
  count=$(($(cat ${file} 2>/dev/null || echo 0) + 1)); echo $count >${file}; echo "$n$count" >>$RAN
  [ $count -lt 3 ] || exit 0
  ${name === "slurm" ? "sleep 1; scancel --batch --signal=USR1 $SLURM_JOB_ID" : ""}
  sleep 60 & wait`;
const walltimeOn = (name: Name) => (name === "slurm" ? "1h" : "8s");
const resuming = (name: Name, retries: number) =>
  `job: { resume: true, walltime: ${walltimeOn(name)} }\nretries: ${retries}\noutputs: [count]`;

describe.concurrent.for(["slurm", "pbs", "local"] as const)("on %s", (name) => {
  test("a warned job goes on from its files, once each, however often the command is killed", async ({ expect }) => {
    const p = onQueue(name, resuming(name, 5), counting(name));
    const random = seeded(3);
    for (let round = 0; round < 5; round++) {
      const { child, ended } = p.start();
      await sleep(500 + random.below(2000));
      child.kill("SIGKILL");
      await ended;
    }
    expect((await p.make()).status).toBe(0);
    expect([p.noted(), p.read("count")]).toEqual([["1", "2", "3"], "3\n"]);
    if (name === "slurm") expect(p.clients.submissions()[0]).toContain("--signal=B:USR1@120");
    const [file] = readdirSync(p.path(".omega-pipeline/records"));
    expect(JSON.parse(p.read(`.omega-pipeline/records/${file}`)).spans).toHaveLength(3);
    const { stdout } = await p.run(["status", "--json"], p.clients.env);
    expect(JSON.parse(stdout).nodeHours).toBeGreaterThan(1 / 3600);
  });

  test("a deputy resumes a job, and the next make knows that no retry is left", async ({ expect }) => {
    const p = onQueue(name, resuming(name, 1), counting(name));
    await p.make("--detach");
    await until(() => p.noted().length === 2);
    expect((await p.make()).states).toEqual({ t: "failed" });
    expect(p.noted()).toEqual(["1", "2"]);
    expect((await p.make()).states).toEqual({ t: "built" });
    expect(p.noted()).toEqual(["1", "2", "3"]);
  });

  test("instances resume in arrays of packs", async ({ expect }) => {
    const keys = `for: { n: [a, b, c] }\ndir: "\${{ n }}"\nretries: 4
      job: { resume: true, pack: 2, walltime: ${walltimeOn(name)} }`;
    const p = onQueue(name, keys, counting(name).replace("-lt 3", "-lt 2"));
    expect((await p.make()).status).toBe(0);
    expect(p.ran()).toEqual(["a1", "a2", "b1", "b2", "c1", "c2"]);
  });

  test("threads reach the script and its tasks", async ({ expect }) => {
    const launcher =
      name === "slurm" ? "srun bash -c 'echo $OMP_NUM_THREADS$SLURM_CPUS_PER_TASK'" : "echo ${OMP_NUM_THREADS}3";
    const p = onQueue(name, "job: { threads: 3, memory: 100M, constraint: cpu }", `${launcher} >>$RAN`);
    expect((await p.make()).status).toBe(0);
    expect(p.noted()).toEqual(["33"]);
  });
});

test.concurrent("Slurm itself warns a job before its wall time", async ({ expect }) => {
  const script = "[ ! -s count ] || exit 0; trap 'echo warned >count; exit 0' USR1; sleep 300 & wait";
  const p = onQueue("slurm", "job: { resume: true, walltime: 1m }\nretries: 1\noutputs: [count]", script);
  expect((await p.make()).status).toBe(0);
  expect([p.read("count"), p.clients.submissions().length]).toEqual(["warned\n", 2]);
});

test.concurrent("attempt counts on after the command was killed", async ({ expect }) => {
  const keys = `job: { memory: "\${{ attempt }}00M" }\nretries: 2`;
  const held = "[ $SLURM_MEM_PER_NODE != 200 ] || until [ -e go ]; do sleep 0.2; done";
  const p = onQueue("slurm", keys, `echo $SLURM_MEM_PER_NODE >>$RAN; ${held}; false`);
  const { child, ended } = p.start();
  await until(() => p.noted().length === 2);
  child.kill("SIGKILL");
  await ended;
  p.write({ go: "" });
  expect((await p.make()).states).toEqual({ t: "failed" });
  expect(p.noted()).toEqual(["100", "200", "300"]);
});

test.concurrent.for([true, false])(
  "with resume: %s, a requeued job that exits with 0 runs again",
  async (resume, { expect }) => {
    const script = `trap 'exit 0' TERM; echo x >>count; [ ! -e again ] || exit 0; touch again; echo $PBS_JOBID >>$RAN; sleep 600 & wait`;
    const p = onQueue("pbs", `job: { resume: ${resume} }\noutputs: [count]`, script);
    const making = p.make();
    await until(() => p.noted().length > 0);
    (p.clients as ReturnType<typeof startPbs>).order(p.noted()[0] as string, "requeue");
    expect((await making).status).toBe(0);
    expect(p.read("count")).toBe(resume ? "x\nx\n" : "x\n");
  },
);

test.concurrent.for([
  ["slurm", "openssh"],
  ["pbs", "ssh2"],
  ["local", "openssh"],
] as const)("setup has Lmod on the login node and in a job of %s, over %s", async ([name, transport], { expect }) => {
  const clients = name === "slurm" ? slurm.clients() : kept(startPbs());
  const root = scratch();
  const home = homeWithLmod(clients, { model: 'echo "$1 one"' }, `export SCRATCH=${root} LICENCE=hush-hush-hush`);
  const sshd = kept(await startSshd({ home: home.dir }));
  const p = project(`
    hosts:
      hpc: { ssh: hpc, transport: ${transport}, scheduler: ${name}, root: $SCRATCH/study, setup: module load model }
    targets:
      job: { needs: login, for: [a, b], on: hpc, job: true, run: 'model "job $SCRATCH" >>$RAN' }
      login: { on: hpc, run: 'model "login $PWD" >>$RAN' }`);
  const env = { ...clients.env, ...sshd.env };
  expect((await p.make(["--submit"], env)).status).toBe(0);
  expect(p.ran()).toEqual([`job ${root} one`, `job ${root} one`, `login ${root}/study one`]);
  const files = [root, p.dir].flatMap((dir) => readdirSync(dir, { recursive: true, withFileTypes: true }));
  for (const file of files.filter((each) => each.isFile()))
    expect(readFileSync(`${file.parentPath}/${file.name}`, "utf8")).not.toContain("hush-hush");
  home.install("model", 'echo "$1 two"');
  expect((await p.make(["login"], env)).states).toEqual({ login: "built" });
});
