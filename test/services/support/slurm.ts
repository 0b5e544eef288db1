import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { hostname, tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { until } from "../../support/command.ts";
import { clientsOf } from "./clients.ts";

async function freePorts(count: number) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/**
 * A real Slurm of one node, with clients as `clientsOf` gives them. Several can run at once. Its partitions are `debug`,
 * `batch`, `secret` (hidden) and `closed` (down). `settings` replace or add to those of slurm.conf.
 */
export async function startSlurm(settings: Record<string, string | number> = {}) {
  const { address } = await lookup(hostname(), 4);
  if (!address.startsWith("127.")) {
    throw new Error(
      `Slurm would listen on ${address}. Make ${hostname()} resolve to a loopback address in /etc/hosts.`,
    );
  }
  // munged wants every directory above its socket open to all, which the tests' scratch directory is not.
  const dir = mkdtempSync(join(tmpdir(), "slurm-"));
  chmodSync(dir, 0o755);
  for (const name of ["state", "spool"]) mkdirSync(join(dir, name));
  const [controllerPort, nodePort] = await freePorts(2);
  const { username } = userInfo();
  const host = hostname().split(".")[0];
  const all = {
    ClusterName: "test",
    SlurmctldHost: `${host}(${address})`,
    SlurmctldPort: controllerPort,
    SlurmdPort: nodePort,
    CommunicationParameters: "NoCtldInAddrAny,NoInAddrAny",
    SlurmUser: username,
    SlurmdUser: username,
    AuthInfo: `socket=${dir}/munge.sock`,
    StateSaveLocation: `${dir}/state`,
    SlurmdSpoolDir: `${dir}/spool`,
    SlurmctldPidFile: `${dir}/slurmctld.pid`,
    SlurmdPidFile: `${dir}/slurmd.pid`,
    SlurmctldLogFile: `${dir}/slurmctld.log`,
    SlurmdLogFile: `${dir}/slurmd.log`,
    ProctrackType: "proctrack/linuxproc",
    SelectType: "select/cons_tres",
    SelectTypeParameters: "CR_CPU",
    SlurmdParameters: "config_overrides",
    SchedulerParameters: "batch_sched_delay=0",
    MinJobAge: 300,
    KillWait: 2,
    MailProg: "/bin/true",
    ...settings,
  };
  const partitions = ["debug Default=YES", "batch", "secret Hidden=YES", "closed State=DOWN"];
  const lines = [
    ...Object.entries(all).map(([key, value]) => `${key}=${value}`),
    `NodeName=n1 NodeHostname=${host} NodeAddr=${address} CPUs=64 RealMemory=16000 Features=cpu,gpu`,
    ...partitions.map((partition) => `PartitionName=${partition} Nodes=n1 MaxTime=INFINITE`),
  ];
  const env = { SLURM_CONF: join(dir, "slurm.conf") };
  writeFileSync(env.SLURM_CONF, `${lines.join("\n")}\n`);

  const clients = () =>
    clientsOf({
      programs: { submit: ["/usr/bin/sbatch"], query: ["/usr/bin/squeue"], cancel: ["/usr/bin/scancel"] },
      env,
      says: {
        down: "error: Batch job submission failed: Unable to contact slurm controller (connect failure)",
        limit:
          "error: QOSMaxSubmitJobPerUserLimit\nsbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)",
        timeout: "error: Batch job submission failed: Socket timed out on send/recv operation",
      },
    });
  /** Runs one of Slurm's programs, uncounted and without faults. */
  const { run: admin } = clients();
  const daemons: ChildProcess[] = [];
  const launch = (name: string, ...args: string[]) =>
    daemons.unshift(spawn(`/usr/sbin/${name}`, args, { cwd: dir, env: { ...process.env, ...env }, stdio: "ignore" }));
  const killAll = () => daemons.forEach((daemon) => void daemon.kill("SIGKILL"));
  const halt = async () => {
    const ends = daemons.filter((each) => each.exitCode === null && !each.signalCode).map((each) => once(each, "exit"));
    killAll();
    await Promise.all(ends);
    process.off("exit", killAll);
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  };
  process.on("exit", killAll);
  try {
    execFileSync("/usr/sbin/mungekey", ["-c", "-k", `${dir}/munge.key`]);
    const files = ["key", "pid", "log", "seed"].map((kind) => `--${kind}-file=${dir}/munge.${kind}`);
    launch("munged", "-F", "-S", `${dir}/munge.sock`, ...files);
    await until(() => existsSync(`${dir}/munge.sock`));
    launch("slurmctld", "-D");
    launch("slurmd", "-D", "-N", "n1");
    await until(async () => (await admin("sinfo", "-h", "-p", "debug", "-o", "%T").catch(String)) === "idle");
  } catch (error) {
    const logs = ["slurmctld", "slurmd"].map((name) => `${dir}/${name}.log`).filter(existsSync);
    const said = logs.map((log) => readFileSync(log, "utf8")).join("");
    await halt();
    throw new Error(`Slurm did not start:\n${said}`, { cause: error });
  }
  return {
    ...clients(),
    /** More clients of the same Slurm, with faults and counts of their own. */
    clients,
    admin,
    async stop() {
      try {
        const ids = await admin("squeue", "-h", "--all", "-o", "%F");
        if (ids) await admin("scancel", "--quiet", ...ids.split("\n"));
        await until(async () => (await admin("squeue", "-h", "--all")) === "");
      } finally {
        await halt();
      }
    },
  };
}

export type Slurm = Awaited<ReturnType<typeof startSlurm>>;
