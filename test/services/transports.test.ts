import { execFileSync, spawn } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { contract, failure, go, open, together } from "../resources/hosts/contract.ts";
import { made, scratch, until, writeFiles } from "../support/command.ts";
import { isRunning, project } from "../support/project.ts";
import { makeKey, pathWith, type Sshd, type SshdOptions, startSshd } from "./support/sshd.ts";

const unrulyLogin = {
  ".bashrc": "echo 'from bashrc'; read -r answer; printf 'no newline'\n",
  ".bash_profile": `echo 'Welcome! *** 000'; echo 'Maintenance on Tuesday' >&2
read -r answer; cat >/dev/null
export FROM_LOGIN='two
lines=1' BASH_ENV=~/noisy
umask 027
trap 'echo bye' EXIT; trap '' TERM; trap 'echo step' DEBUG
shopt -s expand_aliases; alias exec=false printf=false cat=false
stat() { echo wrong; }; export -f stat
\\exec 3>/dev/null >/dev/null
set -euC; export SHELLOPTS
`,
  noisy: "echo noise\n",
};

describe.each(["openssh", "ssh2"] as const)("%s, after an unruly login", (by) => {
  let rig: Sshd;
  beforeAll(async () => {
    rig = await startSshd({ master: by === "openssh" });
    writeFiles(rig.home, unrulyLogin);
    vi.stubEnv("PATH", rig.env.PATH);
  });
  afterAll(async () => {
    vi.unstubAllEnvs();
    await rig.stop();
  });
  contract(() => open({ by, destination: "hpc" }), 100);
});

describe("local", () => contract(() => open({ by: "local", home: "/" }), 100));

async function server(options?: SshdOptions) {
  const rig = await startSshd(options);
  onTestFinished(() => rig.stop());
  return rig;
}

/** Each target notes its run. With `hold`, it then waits for the file `go` in the home directory. */
const pipeline = ({ transport = "openssh", ssh = "hpc", count = 1, hold = false } = {}) =>
  project(`
    hosts:
      hpc: { ssh: "${ssh}", transport: ${transport}, root: ${scratch()} }
    targets:
      work:
        for: { n: [${Array.from({ length: count }, (_, n) => n)}] }
        on: hpc
        run: echo $n >> $RAN; ${hold ? "until [ -e ~/go ]; do sleep 0.05; done" : "true"}`);

describe.each(["openssh", "ssh2"] as const)("%s", (transport) => {
  const master = transport === "openssh";
  afterEach(() => void vi.unstubAllEnvs());

  test("calls made together share a round trip, and closing leaves no process on the host", async () => {
    const rig = await server({ master, latency: 400 });
    vi.stubEnv("PATH", rig.env.PATH);
    // No sign of life comes in between, and a process that sleeps until the next would outlast the test.
    vi.stubEnv("OMEGA_PIPELINE_SSH_TIMEOUT", "3600");
    const host = await open({ by: transport, destination: "hpc" });
    expect(host.env.HOME).toBe(rig.home);
    const [before, file] = [rig.proxy!.roundTrips, `${rig.dir}/id.pub`];
    await go(together<unknown, unknown>([host.stat(file), host.read(file), host.hash(file), host.exec("true")]));
    expect(rig.proxy!.roundTrips - before).toBe(1);
    const processes = rig.processes();
    expect(processes).not.toEqual([]);
    // As after Ctrl-C, this call still waits for others to join it.
    const gathering = failure(host.stat(file));
    host.close();
    expect(await gathering).toMatchObject({ reason: expect.stringContaining("the connection was closed") });
    await until(() => !processes.some(({ pid }) => isRunning(pid)));
    expect(rig.sessions()).toBe(1);
  });

  test("a slow login and a slow command are not a frozen connection, but silence is", async () => {
    const rig = await server({ master, latency: 0 });
    writeFiles(rig.home, { ".bash_profile": "sleep 4.5" });
    vi.stubEnv("PATH", rig.env.PATH);
    vi.stubEnv("OMEGA_PIPELINE_SSH_TIMEOUT", "2");
    const host = await open({ by: transport, destination: "hpc" });
    expect((await go(host.exec("sleep 2.5; echo done"))).stdout).toBe("done\n");
    rig.proxy!.frozen = true;
    for (const call of [host.exec("true"), host.exec("true")]) {
      expect(await failure(call)).toMatchObject({ unreachable: true, reason: expect.stringContaining("for 2 s") });
    }
    expect(rig.proxy!.connections).toBe(1);
  });

  test("thirty targets share one session and one login", async () => {
    const rig = await server({ master, server: ["MaxSessions 1"] });
    const p = pipeline({ transport, count: 30 });
    expect((await p.make(["-j", "30"], rig.env)).status).toBe(0);
    expect([p.ran().length, rig.sessions(), rig.logins()]).toEqual([30, 1, 1]);
  });

  test("a session dropped in the middle of a run is opened again, and the work runs once", async () => {
    const rig = await server({ master });
    const p = pipeline({ transport, hold: true });
    const running = p.start(["make", "--json"], rig.env);
    await until(() => p.noted().length > 0);
    expect(rig.dropSessions()).toBeGreaterThan(0);
    await until(() => rig.sessions() === 2);
    writeFiles(rig.home, { go: "" });
    expect(made(await running.ended).states).toEqual({ "work:0": "built" });
    expect([p.ran(), rig.logins()]).toEqual([["0"], master ? 1 : 2]);
  });

  test("a refused login is made once, however many targets wait", async () => {
    const rig = await server({ master: false });
    writeFileSync(`${rig.dir}/authorized_keys`, "");
    const result = await pipeline({ transport, count: 5 }).make(["--wait", "3s"], rig.env);
    expect([result.status, rig.connections()]).toEqual([4, 1]);
    expect(result.stderr).toMatch(/login .*was refused.*ssh-add/);
  });

  test("an unknown, changed or revoked host key is refused before any login", async () => {
    const rig = await server({ master: false });
    const knownHosts = `${rig.dir}/known_hosts`;
    const right = readFileSync(knownHosts, "utf8");
    makeKey(`${rig.dir}/other`);
    const cases = {
      "is not known": "",
      "has changed": `[127.0.0.1]:${rig.port} ${readFileSync(`${rig.dir}/other.pub`)}`,
      "is revoked": `${right}@revoked * ${readFileSync(`${rig.dir}/host.pub`)}`,
    };
    const p = pipeline({ transport });
    for (const [fault, text] of Object.entries(cases)) {
      writeFileSync(knownHosts, text);
      const result = await p.make([], rig.env);
      expect([result.status, result.targets["work:0"]!.reason]).toEqual([4, expect.stringContaining(fault)]);
      expect(readFileSync(knownHosts, "utf8")).toBe(text);
    }
    expect([rig.logins(), p.ran()]).toEqual([0, []]);
  });
});

describe("through a master", () => {
  test("with the master gone, the host waits without a login and the others go on; its work survives", async () => {
    const [rig, other] = [await server(), await server({ alias: "other" })];
    const env = { PATH: pathWith(rig, other) };
    const p = project(`
      hosts: { hpc: { ssh: hpc }, other: { ssh: other } }
      targets:
        a: { on: hpc, run: "echo a >> $RAN; until [ -e ~/go ]; do sleep 0.05; done; touch ~/done" }
        b: { on: other, run: "echo b >> $RAN" }`);
    const first = p.start(["make", "a"], env);
    await until(() => p.noted().length > 0);
    await rig.killMaster();
    expect((await first.ended).status).toBe(4);
    writeFiles(rig.home, { go: "" });
    await until(() => existsSync(`${rig.home}/done`));

    const second = await p.make(["a", "b"], env);
    expect([second.status, second.states, rig.connections()]).toEqual([4, { a: "waiting", b: "built" }, 1]);
    const logIn = /Log in with `ssh (.*)`/.exec(second.stderr)![1]!;
    expect(logIn).toBe("-fN -o ControlMaster=auto hpc");

    const third = p.start(["make", "--wait", "1m"], env);
    execFileSync("ssh", logIn.split(" "), { env, stdio: "ignore" });
    const { status } = await third.ended;
    await rig.ssh("-O", "exit", "hpc");
    expect([status, p.ran(), rig.logins()]).toEqual([0, ["a", "b"], 2]);
  });

  test("it never becomes the master, and ignores what is configured for the user's own logins", async () => {
    const rig = await server();
    const forwarded = `${rig.dir}/forwarded`;
    rig.configure([
      "ControlMaster auto",
      "ControlPersist yes",
      "RequestTTY force",
      "RemoteCommand exit 9",
      `LocalForward ${forwarded} ${rig.dir}/nothing`,
    ]);
    const p = pipeline();
    expect([(await p.make([], rig.env)).status, existsSync(forwarded)]).toEqual([0, false]);
    await rig.killMaster();
    rmSync(`${rig.dir}/cm`);
    expect((await p.make([], rig.env)).stderr).toContain("Log in with `ssh -fN hpc`");
    expect([rig.connections(), existsSync(`${rig.dir}/cm`)]).toEqual([1, false]);
  });

  test("a frozen master makes the host wait, and the command ends", async () => {
    const rig = await server();
    rig.freezeMaster();
    const result = await pipeline({ count: 5 }).make([], { ...rig.env, OMEGA_PIPELINE_SSH_TIMEOUT: "0.6" });
    expect([result.status, rig.connections()]).toEqual([4, 1]);
    expect(result.stderr).toContain("it has not answered for 1.2 s. End the connection with `ssh -O exit hpc`");
    await until(() => !execFileSync("ps", ["-eo", "args"], { encoding: "utf8" }).includes(`-S ${rig.dir}/cm`));
  });

  test("with every session in use, it says so and makes no login", async () => {
    const rig = await server({ server: ["MaxSessions 1"] });
    const shell = spawn("ssh", ["hpc", "cat"], { env: rig.env });
    await until(() => rig.sessions() === 1);
    const result = await pipeline().make([], rig.env);
    shell.stdin.end();
    expect([result.status, rig.connections()]).toEqual([4, 1]);
    expect(result.stderr).toContain("no more sessions");
  });
});

describe("ssh2 alone", () => {
  test("a key with a passphrase works through the agent", async () => {
    const rig = await server({ master: false });
    const socket = `${rig.dir}/agent`;
    const agent = spawn("ssh-agent", ["-D", "-a", socket], { stdio: "ignore" });
    onTestFinished(() => void agent.kill());
    await until(() => existsSync(socket));
    // More keys than the server lets anyone try.
    const keys = [..."abcdef", "id"].map((name) => `${rig.dir}/${name}`);
    for (const key of keys.slice(0, -1)) makeKey(key);
    execFileSync("ssh-add", ["-q", ...keys], { env: { ...rig.env, SSH_AUTH_SOCK: socket } });
    execFileSync("ssh-keygen", ["-q", "-p", "-a", "1", "-N", "a passphrase", "-f", `${rig.dir}/id`]);
    const p = pipeline({ transport: "ssh2" });
    expect((await p.make([], rig.env)).stderr).toContain("there is no key to offer");
    rig.configure(["IdentityAgent SSH_AUTH_SOCK", "IdentitiesOnly yes"]);
    expect((await p.make([], { ...rig.env, SSH_AUTH_SOCK: socket })).status).toBe(0);
    expect(rig.connections()).toBe(1);
  });

  test("it takes user@host:port, and finds a hashed key of the server's second type under an alias", async () => {
    const key = `${scratch()}/ecdsa`;
    makeKey(key, "ecdsa");
    const rig = await server({ master: false, server: [`HostKey ${key}`], client: ["HostKeyAlias site", "Port 1"] });
    writeFileSync(`${rig.dir}/known_hosts`, `# sites\n\nsite ${readFileSync(`${key}.pub`)}`);
    execFileSync("ssh-keygen", ["-H", "-f", `${rig.dir}/known_hosts`], { stdio: "ignore" });
    const p = pipeline({ transport: "ssh2", ssh: `${userInfo().username}@127.0.0.1:${rig.port}` });
    expect((await p.make([], rig.env)).states).toEqual({ "work:0": "built" });
  });

  test("a proxy is refused, with the cure", async () => {
    const rig = await server({ master: false, client: ["ProxyJump hpc-gate"] });
    const result = await pipeline({ transport: "ssh2" }).run(["make"], rig.env);
    expect([result.status, rig.connections()]).toEqual([2, 0]);
    expect(result.text).toContain("ProxyJump, which the ssh2 transport cannot follow. Give hpc the transport openssh.");
  });
});
