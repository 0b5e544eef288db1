import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import { afterEach, expect, test, vi } from "vitest";
import { type Host, transfer } from "../../../graph/index.ts";
import { sha256 } from "../../../graph/model/json.ts";
import { entryAt } from "../../../graph/services/local-files.ts";
import { processChannel } from "../../../resources/hosts/process-channel.ts";
import { operationsOver } from "../../../resources/hosts/ssh/files.ts";
import { Link, type Trouble } from "../../../resources/hosts/ssh/link.ts";
import { explainLogin } from "../../../resources/hosts/ssh/openssh.ts";
import { scratch } from "../../support/command.ts";
import { failure, go, together } from "./contract.ts";

const links: Link[] = [];
afterEach(() => {
  vi.useRealTimers();
  for (const link of links.splice(0)) link.close();
});

/** A link whose command is run as sshd runs it, by the user's shell, but on this computer. */
function linkWith(profile: string, { shell = "bash", retry = "later" as Trouble["retry"] } = {}) {
  const home = scratch({ ".bash_profile": profile });
  const open = vi.fn((command: string) =>
    processChannel(shell, ["-c", command], { PATH: process.env.PATH, HOME: home }, "kill"),
  );
  const link = new Link("hpc", { open, thaw: "", explain: async (reason) => ({ reason, retry }) }, 30);
  links.push(link);
  return { home, link, open };
}

for (const shell of ["sh", "tcsh", "zsh"]) {
  test.skipIf(spawnSync(shell, ["-c", "true"]).error)(`the user's shell may be ${shell}`, async () => {
    const { link } = linkWith("export SITE='a=b\nc'; umask 027", { shell });
    expect((await link.env()).SITE).toBe("a=b\nc");
    expect((await link.run("umask")).stdout.toString()).toBe("0027\n");
  });
}

test.each([
  ["never", [0]],
  ["later", [0, 6, 16, 36]],
] as const)("a failed login that may be tried %s is tried at these seconds: %j", async (retry, expected) => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const { link, open } = linkWith("echo no entry; exit", { retry });
  const tried = [];
  for (let second = 0; second < 60; second += 2) {
    const calls = [link.env(), link.run("true")].map((call) => call.catch((error) => error));
    for (const error of await Promise.all(calls)) {
      expect(error).toMatchObject({ _tag: "Waiting", unreachable: true, reason: "cannot reach hpc: no entry" });
    }
    tried.push(...open.mock.calls.map(() => second));
    open.mockClear();
    vi.setSystemTime(Date.now() + 2000);
  }
  expect(tried).toEqual(expected);
});

test("calls are repeated when the session drops, but not for ever", async () => {
  const { link, open, home } = linkWith("");
  const replies = await Promise.all([link.run(`mkdir ${home}/once && kill -9 $$; echo a`), link.run("echo b")]);
  expect(replies.map(({ stdout }) => stdout.toString())).toEqual(["a\n", "b\n"]);
  expect(open).toHaveBeenCalledTimes(2);
  await expect(link.run("kill -9 $$")).rejects.toMatchObject({
    reason: "cannot reach hpc: the session keeps dropping",
  });
  expect(open).toHaveBeenCalledTimes(4);
});

test("a write that the disk refuses, or that arrives in part, leaves the old file and no other", async () => {
  const dir = scratch({ file: "old" });
  const { link } = linkWith("");
  const full = operationsOver("hpc", (script, input) => link.run(`trap '' XFSZ; ulimit -f 1\n${script}`, input));
  for (const size of [2000, 200_000]) {
    expect(await failure(full.write(`${dir}/file`, "x".repeat(size)))).toMatchObject({
      _tag: "Failed",
      reason: `cannot write ${dir}/file on hpc: File too large`,
    });
  }
  const cut = operationsOver("hpc", (script, input) => link.run(script, input?.subarray(1)));
  expect((await failure(cut.write(`${dir}/file`, "x".repeat(200_000))))._tag).toBe("Failed");
  expect([readdirSync(dir), readFileSync(`${dir}/file`, "utf8")]).toEqual([["file"], "old"]);
});

test("many files are examined by few scripts", async () => {
  const dir = scratch({ "450": "abc" });
  const { link } = linkWith("");
  const run = vi.fn(link.run.bind(link));
  const { stat } = operationsOver("hpc", run);
  const stats = await go(together(Array.from({ length: 500 }, (_, index) => stat(`${dir}/${index}`))));
  expect(stats.flatMap((found, index) => (found ? [[index, found.size]] : []))).toEqual([[450, 3]]);
  expect(run.mock.calls.length).toBeLessThan(10);
});

test("reads and listings that are made together share a script, and each keeps its own answer", async () => {
  const dir = scratch({ zero: "0", nul: "a\0b", empty: "", "sub/file": "1" });
  const { link } = linkWith("");
  const run = vi.fn(link.run.bind(link));
  const { read, list } = operationsOver("hpc", run);
  const reads = ["zero", "none", "sub", "nul", "empty"].map((name) => read(`${dir}/${name}`));
  const calls = [...reads, list(`${dir}/none`), list(`${dir}/sub`)];
  const answers = await go(together(calls.map((call) => Effect.merge<unknown, unknown, never>(call))));
  expect(answers).toMatchObject([
    "0",
    null,
    { reason: expect.stringContaining("Is a directory") },
    "a\0b",
    "",
    [],
    ["file"],
  ]);
  expect(run).toHaveBeenCalledTimes(1);
});

test.each([
  ["ssh: Could not resolve hostname hpc: Name or service not known", "later"],
  ["ssh: connect to host hpc port 22: Connection refused", "later"],
  ["me@jump: Permission denied (publickey).\r\nConnection closed by UNKNOWN port 65535", "never"],
  ["Received disconnect from hpc port 22:2: Too many authentication failures\r\nDisconnected from hpc", "never"],
  ["This account is currently not available.", "never"],
])("after %j, a login is tried again %s", (said, retry) => {
  expect(explainLogin("hpc", said).retry).toBe(retry);
});

test("files are checked and hashed on a host whose openssl fails and whose dd is not GNU's", async () => {
  const bin = scratch();
  writeFileSync(`${bin}/openssl`, "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  writeFileSync(`${bin}/dd`, '#!/bin/sh\ncase "$*" in *iflag*) exit 1;; esac\nexec /bin/dd "$@"\n', { mode: 0o755 });
  const { link } = linkWith(`PATH=${bin}:$PATH`);
  const host = { name: "hpc", ...operationsOver("hpc", (...call) => link.run(...call)) } as Host;
  const [from, to] = [scratch({ a: "1" }), scratch()];
  const copy = (hash: string) => transfer({ host, dir: from }, { host, dir: to }, { a: hash });
  expect(await failure(copy(sha256("2")))).toMatchObject({ reason: expect.stringContaining("changed before") });
  expect(readdirSync(to)).toEqual([]);
  await go(copy(sha256("1")));
  const large = "x".repeat(1 << 20);
  writeFileSync(`${to}/b`, large);
  const hashed = await go(host.disk.hash([`${to}/a`, `${to}/b`].map((path) => [path, entryAt(path, true)!])));
  expect(hashed).toMatchObject([{ hash: sha256("1") }, { hash: sha256(large) }]);
});
