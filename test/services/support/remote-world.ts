import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { write } from "../../../fixtures/sandbox/files.ts";
import { serveGitHub } from "../../../fixtures/sandbox/github.ts";
import { homeMachine } from "../../../fixtures/sandbox/machines.ts";
import { exportsOf, sh } from "../../../graph/index.ts";
import { command, type Made, made } from "../../support/command.ts";
import { type Sandbox, sandbox } from "../../support/sandbox.ts";
import type { Clients } from "./clients.ts";
import { type SshdOptions, startSshd } from "./sshd.ts";

const settingsFile = ".config/polaris_pr_test.cfg";

/**
 * Puts one of a world's hosts behind a real sshd, with the machine's directory as HOME. With `clients`, the host has
 * the scheduler that the pipeline gives it.
 */
export async function moveBehindSshd(world: Sandbox, host: string, clients?: Clients, options: SshdOptions = {}) {
  await world.goOnline();
  const home = world.on(homeMachine(host));
  const section = new RegExp(`^\\[host ${host}\\][^[]*`, "m");
  for (const file of [world.path("home", settingsFile), `${home}/${settingsFile}`]) {
    const settings = readFileSync(file, "utf8").replace(section, clients ? "" : `[host ${host}]\nscheduler = local\n`);
    writeFileSync(file, settings.replaceAll(`= ${host}:`, `= sandbox-${host}:`));
  }
  const { PATH: _, ...variables } = clients?.env ?? {};
  const own = {
    ...variables,
    GITHUB_API_URL: await serveGitHub(world.path("github")),
    ...(host === "perlmutter" && { NERSC_HOST: host }),
  };
  const programs = [`${home}/bin`, ...(clients ? [clients.bin] : [])].join(":");
  appendFileSync(`${home}/.bash_profile`, `${exportsOf(own)}\n${sh`PATH=${programs}:$PATH`}\n`);
  return startSshd({ alias: `sandbox-${host}`, home, ...options });
}

/** A new world in which `host` is reached over ssh and queues its jobs through `clients`. Call `stop` at the end. */
export async function remoteWorld(host: string, clients: Clients) {
  const world = await sandbox();
  const machine = homeMachine(host);
  const sshd = await moveBehindSshd(world, host, clients);
  const env = { ...clients.env, ...sshd.env };
  const coupled = (args: string[]) => (args.includes("--coupled") ? [] : ["--coupled", "none"]);
  const makeArgs = (args: string[]) => ["make", `report:${machine}`, ...args, ...coupled(args), "--json", "--verbose"];
  const relative = (line: string) => line.replace(`${world.on(machine, "work")}/`, "");
  const stallFile = world.on(machine, "stalled");
  const release = () => rmSync(stallFile, { force: true });
  /** `make report:MACHINE ARGS --json` on the laptop, without coupled tests unless ARGS name them. */
  const start = (...args: string[]) => world.start(makeArgs(args), env);

  /** The same in a login shell on the host. */
  async function makeOnLoginNode(...args: string[]): Promise<Made> {
    const home = world.on(machine);
    const script = sh`${process.execPath} ${command} ${makeArgs(args)}`;
    const shell = spawn("/bin/bash", ["-l", "-c", script], { cwd: home, env: { HOME: home, USER: "tester" } });
    const [output, stderr, [status]] = await Promise.all([text(shell.stdout), text(shell.stderr), once(shell, "exit")]);
    const stdout = output.replace(/^\*\*\*.*\n/gm, "");
    return made({ status, stdout, stderr, text: stdout + stderr });
  }

  return {
    world,
    machine,
    sshd,
    clients,
    start,
    make: async (...args: string[]) => made(await start(...args).ended),
    makeOnLoginNode,
    /** Stalls the actions whose `ACTION DIR` matches a shell pattern, and lets go of any others. */
    stall(pattern: string) {
      write(stallFile, `case "$1 $2" in ${pattern}) exit 0 ;; esac; exit 1\n`);
      world.hook(machine, sh`while bash ${stallFile} "$@" 2>/dev/null; do sleep 0.1; done`);
    },
    release,
    hideNode: () => write(world.on(machine, "bin/node"), "#!/bin/sh\nexit 127\n"),
    /** What Polaris has begun, as sorted `ACTION DIR` below work_base. */
    begun: (action?: Parameters<Sandbox["activity"]>[1]) => world.activity(machine, action).map(relative).sort(),
    /** The directory of each job that the scheduler accepted, sorted. */
    submitted: () =>
      clients
        .submissions()
        .map((line) => relative(line).split(" ")[0] ?? "")
        .sort(),
    async stop() {
      release();
      await sshd.stop();
    },
  };
}

export type RemoteWorld = Awaited<ReturnType<typeof remoteWorld>>;
