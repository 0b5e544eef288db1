import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { until } from "../../support/command.ts";

export interface SshdOptions {
  /** The name to connect to; `hpc` unless given. */
  alias?: string;
  /** HOME on the host; a new directory unless given. */
  home?: string;
  /** More variables on the host. A login shell resets PATH, so set that in `.bash_profile`. */
  env?: Record<string, string>;
  /** False for no ControlPath. Otherwise a master is configured, and opened at the start. */
  master?: boolean;
  /** Milliseconds for a round trip. Any number, even 0, puts a proxy before the server. */
  latency?: number;
  /** Lines for sshd_config and for the host's ssh_config, which win over the usual ones. */
  server?: string[];
  client?: string[];
}

export type Sshd = Awaited<ReturnType<typeof startSshd>>;

const realSsh = execFileSync("sh", ["-c", "command -v ssh"], { encoding: "utf8" }).trim();

export const makeKey = (file: string, type = "ed25519", passphrase = "") =>
  void execFileSync("ssh-keygen", ["-q", "-t", type, "-N", passphrase, "-f", file]);

async function listen(serve?: (socket: Socket) => void) {
  const server = createServer({ noDelay: true }, serve).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { server, port: (server.address() as AddressInfo).port };
}

/** Delays each direction by half the latency. A round trip is counted when the client speaks after an answer. */
async function startProxy(target: number, latency: number) {
  const sockets = new Set<Socket>();
  const state = { roundTrips: 0, connections: 0, frozen: false };
  const { server, port } = await listen((client) => {
    const host = connect({ port: target, host: "127.0.0.1", noDelay: true });
    let answered = true;
    state.connections++;
    for (const [from, to] of [
      [client, host],
      [host, client],
    ] as const) {
      sockets.add(from);
      from.on("error", () => {});
      from.on("close", () => setTimeout(() => to.destroy(), latency / 2));
      from.on("data", (data) => {
        if (state.frozen) return;
        if (from === client && answered) state.roundTrips++;
        if (from === client) answered = false;
        setTimeout(() => {
          if (from === host) answered = true;
          to.write(data);
        }, latency / 2);
      });
    }
  });
  const drop = () => sockets.forEach((socket) => void socket.destroy());
  const stop = () => {
    server.close();
    drop();
  };
  return Object.assign(state, { port, drop, stop });
}

async function end(child: ChildProcess | undefined, signal: NodeJS.Signals) {
  if (child?.kill(signal)) await once(child, "exit");
}

const childrenOf = (pid: number | string): string[] => {
  try {
    return readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  } catch {
    return [];
  }
};

/** Writes an `ssh` that knows only these rigs' hosts, and returns a PATH that begins with it. */
export function pathWith(...rigs: { dir: string }[]) {
  const bin = mkdtempSync(join(rigs[0]!.dir, "bin"));
  // Any other name is a dead end, rather than a real host.
  const includes = rigs.map(({ dir }) => `Include ${dir}/ssh_config\n`).join("");
  writeFileSync(join(bin, "config"), `${includes}Host *\n  ProxyCommand false\n`);
  writeFileSync(join(bin, "ssh"), `#!/bin/sh\nexec ${realSsh} -F ${bin}/config "$@"\n`, { mode: 0o755 });
  return `${bin}:${process.env.PATH}`;
}

/** A real sshd on a free loopback port. Give the command `env`, and call `stop` at the end. */
export async function startSshd(options: SshdOptions = {}) {
  // Short, because it holds sockets.
  const dir = mkdtempSync("/tmp/sshd-");
  const { alias = "hpc", home = join(dir, "home"), master: hasMaster = true } = options;
  const file = (name: string) => join(dir, name);
  const log = () => (existsSync(file("log")) ? readFileSync(file("log"), "utf8") : "");
  const count = (pattern: RegExp) => log().match(pattern)?.length ?? 0;
  mkdirSync(home, { recursive: true });
  if (process.getuid?.() === 0) mkdirSync("/run/sshd", { recursive: true });
  makeKey(file("host"));
  makeKey(file("id"));
  writeFileSync(file("authorized_keys"), readFileSync(file("id.pub")));

  const variables = Object.entries({ HOME: home, ...options.env }).map(([name, value]) => `"${name}=${value}"`);
  const serverConfig = [
    ...(options.server ?? []),
    `HostKey ${file("host")}`,
    "PidFile none",
    `AuthorizedKeysFile ${file("authorized_keys")}`,
    "AuthenticationMethods publickey",
    "KexAlgorithms curve25519-sha256",
    "StrictModes no",
    "PermitUserRC no",
    "LogLevel VERBOSE",
    `SetEnv ${variables.join(" ")}`,
  ];
  writeFileSync(file("sshd_config"), `${serverConfig.join("\n")}\n`);
  let sshd: ChildProcess;
  let serverPort: number;
  // Another process may take the free port first.
  for (let tries = 1; ; tries++) {
    const free = await listen();
    await promisify(free.server.close.bind(free.server))();
    serverPort = free.port;
    const args = ["-D", "-f", file("sshd_config"), "-E", file("log"), "-o", `ListenAddress=127.0.0.1:${serverPort}`];
    sshd = spawn("/usr/sbin/sshd", args, { stdio: "ignore" });
    await until(() => log().includes("Server listening") || sshd.exitCode !== null);
    if (sshd.exitCode === null) break;
    if (tries === 3) throw new Error(`sshd did not start:\n${log()}`);
  }
  const proxy = options.latency === undefined ? undefined : await startProxy(serverPort, options.latency);
  const port = proxy?.port ?? serverPort;

  writeFileSync(file("known_hosts"), `[127.0.0.1]:${port} ${readFileSync(file("host.pub"), "utf8")}`);
  /** Rewrites the host's ssh_config, with these lines first. */
  const configure = (lines: string[] = []) => {
    const all = [
      `Host ${alias} 127.0.0.1`,
      ...lines,
      "HostName 127.0.0.1",
      `Port ${port}`,
      `IdentityFile ${file("id")}`,
      "IdentityAgent none",
      `UserKnownHostsFile ${file("known_hosts")}`,
      "GlobalKnownHostsFile /dev/null",
      "UpdateHostKeys no",
      "ProxyCommand none",
      `ControlPath ${hasMaster ? file("cm") : "none"}`,
    ];
    writeFileSync(file("ssh_config"), `${all.join("\n  ")}\n`);
  };
  configure(options.client);
  const env = { PATH: pathWith({ dir }) };

  let master: ChildProcess | undefined;
  const rig = {
    dir,
    alias,
    home,
    port,
    env,
    /** Has `roundTrips` and `connections`, `frozen` to lose all traffic, and `drop()`. */
    proxy,
    configure,
    log,
    logins: () => count(/^Accepted publickey/gm),
    /** Connections that reached the server, whether or not they logged in. */
    connections: () => count(/^Connection from/gm),
    sessions: () => count(/^Starting session/gm),
    /** Runs the rig's `ssh` with these arguments. */
    ssh: (...args: string[]) => promisify(execFile)("ssh", args, { env }),
    /** Logs in, as the user would. */
    async openMaster() {
      await rig.killMaster();
      rmSync(file("cm"), { force: true });
      master = spawn("ssh", ["-o", "BatchMode=yes", "-M", "-N", alias], { env, stdio: "ignore" });
      await until(() => existsSync(file("cm")) || master?.exitCode !== null);
      if (master.exitCode !== null) throw new Error(`the master did not start:\n${log()}`);
    },
    /** Leaves its socket behind, as a crash does. */
    killMaster: () => end(master, "SIGKILL"),
    freezeMaster: () => void master?.kill("SIGSTOP"),
    thawMaster: () => void master?.kill("SIGCONT"),
    /** The processes of this server's sessions. Detached work is no longer among them. */
    processes() {
      const below = (pid: number | string): string[] => childrenOf(pid).flatMap((child) => [child, ...below(child)]);
      return below(sshd.pid!).flatMap((pid) => {
        try {
          const command = readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim();
          return command === "" || command.startsWith("sshd") ? [] : [{ pid: Number(pid), command }];
        } catch {
          return [];
        }
      });
    },
    /** Kills the shells that serve our sessions, and leaves the connection open. Returns how many there were. */
    dropSessions: () =>
      rig
        .processes()
        .filter(({ command }) => command.endsWith("--norc -p -s"))
        .filter(({ pid }) => {
          try {
            return process.kill(pid, "SIGKILL");
          } catch {
            return false;
          }
        }).length,
    async stop() {
      await rig.killMaster();
      proxy?.stop();
      await end(sshd, "SIGTERM");
      rmSync(dir, { recursive: true, force: true });
    },
  };
  if (hasMaster) await rig.openMaster();
  return rig;
}
