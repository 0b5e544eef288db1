import { chmodSync, cpSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, test } from "vitest";
import { made, run, scratch, until, writeFiles } from "../support/command.ts";
import { blocksOf, root } from "../support/manual.ts";
import { homeWithLmod } from "./support/lmod.ts";
import { type Slurm, startSlurm } from "./support/slurm.ts";
import { startSshd } from "./support/sshd.ts";

let slurm: Slurm;
beforeAll(async () => {
  slurm = await startSlurm();
});
afterAll(() => slurm.stop());

test.concurrent.for(["local", "slurm"])("examples/study makes its plot on %s", async (scheduler, { expect }) => {
  const cwd = scratch({ "my.cfg": scheduler === "local" ? "" : "[host hpc]\nscheduler = slurm\n" });
  cpSync(`${root}/examples/study`, cwd, { recursive: true });
  const clients = slurm.clients();
  const args = ["make", "--submit", "--json", "--config", "my.cfg", "--seeds", "2"];
  const { status, text } = made(await run(args, { cwd, env: clients.env }));
  expect(status, text).toBe(0);
  expect(readFileSync(`${cwd}/out/scaling.svg`, "utf8").match(/<circle/g)).toHaveLength(6);
  expect(clients.submissions().length > 0).toBe(scheduler === "slurm");
});

test.concurrent.for(["waiting", "detached"])(
  "the guide's study goes from sources here to a plot, %s",
  async (how, { expect, onTestFinished }) => {
    const clients = slurm.clients();
    const home = homeWithLmod(clients, { gcc: 'exec /usr/bin/gcc -DFROM_MODULE "$@"', openmpi: "true" });
    const sshd = await startSshd({ alias: "my-alias", home: home.dir, env: { SCRATCH: scratch() } });
    onTestFinished(() => sshd.stop());
    const [pipeline = ""] = blocksOf("docs/guide/cluster.md", "yaml");
    const cwd = scratch({
      "pipeline.yaml": pipeline.replace("range(1, 50)", "range(1, 2)"),
      Makefile: "model: src/model.c\n\tgcc -o model src/model.c\n",
      "src/model.c": `#include <stdio.h>\n#include <stdlib.h>
      int main(int count, char **words) { printf("%s,%s,%d\\n", words[2], getenv("OMP_NUM_THREADS"), FROM_MODULE); }`,
      "plot.py":
        "#!/usr/bin/env python3\nimport fileinput\nopen('scaling.png', 'w').writelines(sorted(fileinput.input()))\n",
    });
    chmodSync(`${cwd}/plot.py`, 0o755);
    const flags = ["--submit", "--json"];
    const make = async (...more: string[]) =>
      made(await run(["make", ...flags, ...more], { cwd, env: { ...clients.env, ...sshd.env } }));
    if (how === "detached") {
      writeFiles(cwd, { "my.cfg": "[host hpc]\ntransport = ssh2\nroot = mine\nsetup = module load gcc\n" });
      flags.push("--config", "my.cfg");
      await make("--detach");
      await until(() => clients.submissions().length >= 4);
    }
    const { status, text } = await make();
    expect(status, text).toBe(0);
    // Each of 1 + 2 + 4 + 8 tasks prints a line for each seed.
    expect(readFileSync(`${cwd}/scaling.png`, "utf8")).toBe("1,2,1\n".repeat(15) + "2,2,1\n".repeat(15));
    const submitted = clients.submissions();
    const elements = submitted.map((line) => Number(/--array=0-(\d+)/.exec(line)?.[1] ?? 0) + 1);
    expect(elements.reduce((sum, count) => sum + count)).toBe(8);
    for (const line of submitted) expect(line).toMatch(/--account=abc --time=00:30:00 .*--cpus-per-task=2 --mem=4096M/);
    writeFiles(cwd, { "plot.py": `${readFileSync(`${cwd}/plot.py`, "utf8")}# Another look.\n` });
    const { states } = await make();
    expect(Object.keys(states).filter((label) => states[label] === "built")).toEqual(["plot"]);
    expect(clients.submissions()).toEqual(submitted);
  },
);
