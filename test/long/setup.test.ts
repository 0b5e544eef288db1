import { chmodSync, readdirSync } from "node:fs";
import { describe, test } from "vitest";
import { scratch } from "../support/command.ts";
import { project } from "../support/project.ts";

const profile = `echo Welcome; set -u; cd /; export SCRATCH=/scratch/me WORD=profile
load() { PATH=$HOME/$1:$PATH; }; echo x >>~/logins`;

function homeWith(files: Record<string, string> = {}) {
  const HOME = scratch({ ".bash_profile": profile, "v1/tool": "#!/bin/sh\necho 1\n", ...files });
  for (const file of ["v1/tool", ...Object.keys(files)]) chmodSync(`${HOME}/${file}`, 0o755);
  return { HOME };
}

describe.concurrent("setup", () => {
  test.for(["", "on: hpc,", "on: hpc, job: true,"])(
    "runs after the profile, with { %s }",
    async (place, { expect }) => {
      const pipeline = (setup: string) => `
      hosts: { hpc: {} }
      targets:
        t: { ${place} env: { WORD: own }, setup: ${setup}, tools: [tool], run: 'echo $(tool) $SCRATCH $WORD $PWD >>$RAN' }`;
      const [p, env] = [project(pipeline("load v1")), homeWith()];
      await p.make(["--submit"], env);
      expect(p.ran()).toEqual([`1 /scratch/me own ${p.dir}`]);
      expect((await p.make(["--submit"], env)).states).toEqual({ t: "cached" });
      p.define(pipeline("load v1 && cd /"));
      await p.make(["--submit"], env);
      expect(p.ran()).toEqual([`1 /scratch/me own ${p.dir}`]);
    },
  );

  test.for(["echo no such module; false", "exit 0"])("%s is a failure of setup", async (setup, { expect }) => {
    for (const tools of ["", "tools: [],"]) {
      const p = project(`targets: { t: { ${tools} setup: "${setup}", run: 'echo t >>$RAN' } }`);
      const { status, stdout, stderr } = await p.run(["make"], homeWith());
      expect([status, p.ran()]).toEqual([1, []]);
      expect(stdout + stderr).toContain("its setup failed");
    }
  });

  test("is tried once for many instances", async ({ expect }) => {
    const p = project(`
      hosts: { hpc: { setup: echo tried >>$RAN } }
      targets: { t: { for: { n: [1, 2, 3] }, on: hpc, job: true, run: 'tool $n' } }`);
    expect((await p.make([], homeWith())).status).toBe(3);
    expect(p.ran()).toEqual(["tried"]);
  });

  test("may source a file that is sent", async ({ expect }) => {
    const p = project(`
      hosts: { hpc: { root: there, setup: source ./env.sh } }
      targets: { t: { on: hpc, send: [env.sh], run: 'tool >>$RAN' } }`);
    const env = homeWith({ "v2/tool": "#!/bin/sh\necho 2\n" });
    for (const version of [1, 2, 2]) {
      p.write({ "env.sh": `load v${version}\n` });
      expect((await p.make([], env)).status).toBe(0);
    }
    expect(p.noted()).toEqual(["1", "2"]);
  });

  test("comes before the search for a container engine", async ({ expect }) => {
    const engine = `#!/bin/bash\n[ $1 = run ] || { echo '[] sha256:${"a".repeat(64)}'; exit; }; echo "$@" >ran`;
    const p = project("targets: { t: { setup: load v1, container: 'debian:12', run: 'true' } }");
    expect((await p.make([], homeWith({ "v1/podman-hpc": engine }))).status).toBe(0);
    expect(p.read("ran")).toContain("--userns=keep-id");
  });
});

describe.concurrent("jobs", () => {
  const study = (job: string, host = "scheduler: slurm") => `
    hosts: { hpc: { ${host}, job: { account: abc, walltime: 30m, options: [--exclusive] } } }
    targets: { t: { for: [a, b, c], on: hpc, job: { ${job} }, run: 'true' } }`;
  const asked = async (p: ReturnType<typeof project>, args: string[] = []) =>
    JSON.parse((await p.run(["make", "--json", ...args])).stdout);
  const all = "nodes: 2, tasks: 4, threads: 3, gpus: 1, memory: 1.5G, constraint: gpu, walltime: 1h";

  test("a withheld submission shows the options, its host's defaults and its cost", async ({ expect }) => {
    const p = project(study(all));
    const { targets, nodeHoursAsked } = await asked(p);
    expect(targets[0].action).toMatch(
      /--account=abc --time=01:00:00 --nodes=2 --ntasks=4 --cpus-per-task=3 --gpus-per-node=1 --mem=1536M --constraint=gpu .* --exclusive/,
    );
    expect(nodeHoursAsked).toBe(6);
    p.define(study(`${all}, pack: 2`, "scheduler: pbs"));
    const { stdout, stderr } = await p.run(["make"]);
    expect(stdout + stderr).toContain("select=2:ncpus=6:mpiprocs=2:ompthreads=3:ngpus=1:mem=1536mb:gpu=true");
    expect(stdout + stderr).toContain("Those 2 jobs ask for 4 node-hours.");
  });

  test("threads, GPUs and constraint enter the key, and memory and resume do not", async ({ expect }) => {
    const jobs = ["queue: q", "memory: 1G, resume: true", "threads: 2", "gpus: 2", "constraint: c"];
    const keys = await Promise.all(jobs.map(async (job) => (await asked(project(study(job)))).targets[0].key));
    expect([keys[0] === keys[1], new Set(keys).size]).toEqual([true, 4]);
  });

  test.for([
    ['tasks: "${{ attempt }}"', "attempt can be read only in"],
    ["memory: 4000", "Write it with a unit"],
  ])("%s is a mistake", async ([job, words], { expect }) => {
    const { status, stderr } = await project(study(job as string)).run(["make"]);
    expect([status, stderr]).toEqual([2, expect.stringContaining(words as string)]);
  });

  test("a job does not resume from the outputs of another key", async ({ expect }) => {
    const pipeline = (word: string, end: string) => `
      targets: { t: { job: { resume: true }, outputs: [out], run: 'echo ${word} >>out; ${end}' } }`;
    const interrupted = pipeline("a", "[ -e go ] || kill -9 $$");
    const p = project(interrupted);
    await p.make(["--submit"]);
    await p.make(["--submit"]);
    expect(p.read("out")).toBe("a\na\n");
    p.define(pipeline("b", "true"));
    await p.make(["--submit"]);
    const aside = readdirSync(p.path(".omega-pipeline/replaced"), { recursive: true, encoding: "utf8" });
    expect(p.read(`.omega-pipeline/replaced/${aside.find((path) => path.endsWith("/out"))}`)).toBe("a\na\n");
    p.define(interrupted);
    p.write({ go: "" });
    expect([(await p.make(["--submit"])).status, p.read("out")]).toEqual([0, "a\n"]);
  });

  test("the settings override a host, and doctor tries them", async ({ expect }) => {
    const p = project(study("queue: q", "root: $NOT_SET/study, setup: 'false'"));
    expect(await p.run(["make"])).toMatchObject({ status: 2, stderr: expect.stringContaining("$NOT_SET") });
    p.write({ "my.cfg": "\uFEFF[host hpc]\r\nscheduler = pbs\r\nroot = mine\r\naccount = xyz\r\nsetup = true\r\n" });
    const { targets } = await asked(p, ["--config", "my.cfg"]);
    expect(targets[0].action).toContain(`cd ${p.path("mine")} && qsub -A xyz`);
    p.write({ "my.cfg": "[host hpc]\nroot = mine\n" });
    const { stdout } = await p.run(["doctor", "--config", "my.cfg"]);
    expect(stdout).toMatch(/ok +settings +root = mine[\s\S]*problem +setup/);
    p.write({ "my.cfg": "[host hpc]\nacount = xyz\n" });
    expect((await p.run(["make", "--config", "my.cfg"])).status).toBe(2);
  });
});
