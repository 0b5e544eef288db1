// What it costs to wait for an array of 100 jobs in a real Slurm's queue, over ssh, at the default pace. Linux only.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { sh } from "../graph/index.ts";
import { startSlurm } from "../test/services/support/slurm.ts";
import { startSshd } from "../test/services/support/sshd.ts";
import { until, writeFiles } from "../test/support/command.ts";
import { project } from "../test/support/project.ts";
import { figure } from "./support/print.ts";

const jobs = 100;
/** Seconds for the polling to slow down, and then to watch it. */
const [settling, watching] = [90, 120];

const ticksPerSecond = Number(execFileSync("getconf", ["CLK_TCK"], { encoding: "utf8" }));

/** Seconds of processor time that a process, and the children that it has waited for, have used. */
function processorTime(pid: number | undefined): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8")
    .replace(/^.*\) /, "")
    .split(" ");
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / ticksPerSecond;
}

const slurm = await startSlurm();
const sshd = await startSshd();
writeFiles(sshd.home, { ".bash_profile": sh`PATH=${slurm.bin}:$PATH\n` });
// The partition `closed` takes jobs and starts none.
const { child, seen, ended } = project(`
  hosts:
    hpc: { ssh: ${sshd.alias}, scheduler: slurm }
  targets:
    member:
      for: { n: [${[...Array(jobs).keys()]}] }
      on: hpc
      job: { queue: closed }
      run: echo "$n"`).start(["make", "--submit"], sshd.env);
try {
  await until(() => slurm.submissions().length > 0 || child.exitCode !== null, 300);
  assert.equal(child.exitCode, null, seen.text);
  const queries = () => slurm.calls("query").length;
  const onHost = () => sshd.processes().filter(({ command }) => command.includes("bash"));
  const hostTime = () => onHost().reduce((sum, { pid }) => sum + processorTime(pid), 0);
  const whenSubmitted = queries();
  await sleep(settling * 1000);

  const before = { queries: queries(), here: processorTime(child.pid), host: hostTime() };
  await sleep(watching * 1000);
  const share = (seconds: number) => (100 * seconds) / watching;
  const asked = slurm.calls("query").slice(before.queries);
  assert(asked.length > 0);
  assert.equal((await slurm.admin("squeue", "-h", "--array", "-t", "pending")).split("\n").length, jobs);

  figure(`queries while ${jobs} jobs were submitted`, whenSubmitted);
  figure(`queries in the next ${settling} s`, before.queries - whenSubmitted);
  figure(`queries in ${watching} s once settled, each for all jobs`, asked.length, { atMost: watching / 30 });
  figure("share of a core, the command", share(processorTime(child.pid) - before.here), { unit: "%", atMost: 1 });
  figure("share of a core, its session on the host", share(hostTime() - before.host), { unit: "%" });
} finally {
  child.kill("SIGKILL");
  await ended;
  await Promise.all([sshd.stop(), slurm.stop()]);
}
