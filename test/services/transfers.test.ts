// Transfers that meet a dropped connection, a kill or a full disk, over a real sshd.
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { made, scratch, until, writeFiles } from "../support/command.ts";
import { project } from "../support/project.ts";
import { startSshd } from "./support/sshd.ts";

const large = ["a", "b", "c", "d"].map((name) => `data/${name}`);

describe.each(["openssh", "ssh2"] as const)("%s", (transport) => {
  async function study(count = 1) {
    const rig = await startSshd({ master: transport === "openssh", latency: 20, server: ["MaxSessions 1"] });
    onTestFinished(() => rig.stop());
    const root = scratch();
    const p = project(
      `
      hosts:
        hpc: { ssh: hpc, transport: ${transport}, root: ${root} }
      targets:
        work:
          for: { n: [${Array.from({ length: count }, (_, n) => n)}] }
          on: hpc
          send: [data, "in/\${{ n }}"]
          run: echo $n >> $RAN`,
      Object.fromEntries(Array.from({ length: count }, (_, n) => [[`in/${n}`, `${n}`]]).flat()),
    );
    p.write({ "data/small": "1" });
    const incoming = `${root}/.omega-pipeline/incoming`;
    const arrived = () => large.filter((path) => existsSync(`${root}/${path}`));
    return {
      ...{ rig, p, root, arrived },
      addLarge: () => large.forEach((path) => void writeFileSync(p.path(path), randomBytes(18 << 20))),
      staged: () => (existsSync(incoming) ? readdirSync(incoming) : []),
      /** Those of the large files that are there and are not whole. */
      partial: () => arrived().filter((path) => !readFileSync(`${root}/${path}`).equals(readFileSync(p.path(path)))),
    };
  }

  test("a dropped connection is made again, and the work happens once", async () => {
    const { rig, p, addLarge, arrived, partial } = await study();
    addLarge();
    const { ended } = p.start(["make", "--json"], rig.env);
    await until(() => arrived().length > 0);
    if (transport === "ssh2") rig.proxy!.drop();
    else expect(rig.dropSessions()).toBeGreaterThan(0);
    const first = made(await ended);
    expect(partial()).toEqual([]);
    // The server may still count the lost session against its limit of one.
    if (first.status !== 0) expect(first.stderr).toContain("no more sessions");
    expect((await p.make([], rig.env)).status).toBe(0);
    expect([arrived(), partial(), p.ran()]).toEqual([large, [], ["0"]]);
  });

  test("after a kill, the next make removes the staging and sends only what had not arrived", async () => {
    const { rig, p, root, addLarge, arrived, partial, staged } = await study();
    addLarge();
    const { child, ended } = p.start(["make"], rig.env);
    await until(() => arrived().length > 0 && staged().length > 0);
    child.kill("SIGKILL");
    await ended;
    await until(() => rig.processes().length === 0);
    expect(partial()).toEqual([]);
    const whole = arrived();
    const inodes = () => whole.map((path) => statSync(`${root}/${path}`).ino);
    const before = inodes();
    expect(whole.length).toBeLessThan(large.length);
    expect((await p.make([], rig.env)).status).toBe(0);
    expect([inodes(), arrived(), partial(), staged(), p.ran()]).toEqual([before, large, [], [], ["0"]]);
    // What arrived before the kill is known to be ours.
    p.remove(whole[0]!);
    expect((await p.make([], rig.env)).stderr).not.toContain("moved to");
    expect(arrived()).not.toContain(whole[0]);
  });

  test.each([3, 18])("a disk too full for %i MB keeps the earlier file", async (megabytes) => {
    const { rig, p, root } = await study();
    await p.make([], rig.env);
    writeFiles(rig.home, { ".bash_profile": "trap '' XFSZ; ulimit -f 2048\n" });
    writeFileSync(p.path("data/small"), randomBytes(megabytes << 20));
    expect((await p.make([], rig.env)).stderr).toContain("Make room there");
    expect([readFileSync(`${root}/data/small`, "utf8"), p.ran()]).toEqual(["1", ["0"]]);
    rmSync(`${rig.home}/.bash_profile`);
    expect((await p.make([], rig.env)).stderr).not.toContain("moved to");
    expect([statSync(`${root}/data/small`).size, p.ran()]).toEqual([megabytes << 20, ["0"]]);
  });

  test("many instances send over one session, and a no-op stays within 10 round trips", async () => {
    const { rig, p } = await study(20);
    expect((await p.make(["-j", "20"], rig.env)).status).toBe(0);
    expect([p.ran().length, rig.logins(), rig.sessions()]).toEqual([20, 1, 1]);
    await until(() => rig.processes().length === 0);
    const before = rig.proxy!.roundTrips;
    expect((await p.make([], rig.env)).status).toBe(0);
    // The ssh2 transport's login alone takes more.
    if (transport === "openssh") expect(rig.proxy!.roundTrips - before).toBeLessThanOrEqual(10);
    expect(p.ran()).toEqual([]);
  });
});
