// FAULTS=200 FAULT_SEED=7 npm run test:services -- faults
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Made, made, until } from "../support/command.ts";
import { seeded } from "../support/random.ts";
import { type RemoteWorld, remoteWorld } from "./support/remote-world.ts";
import { type Slurm, startSlurm } from "./support/slurm.ts";

const wanted = Number(process.env.FAULTS ?? 25);
const seed = Number(process.env.FAULT_SEED ?? 1);
const args = ["--pr", "2", "--rows", "pm-cpu/gnu", "--push", "--submit"];

let slurm: Slurm;
beforeAll(async () => {
  slurm = await startSlurm();
});
afterAll(() => slurm?.stop());

async function perlmutter() {
  const remote = await remoteWorld("perlmutter", slurm.clients());
  onTestFinished(remote.stop);
  return remote;
}

/** Ours, git's and those beside the Omega trees. */
const locksIn = (dir: string): string[] =>
  readdirSync(dir, { withFileTypes: true }).flatMap((entry) => {
    const path = join(dir, entry.name);
    if (/\.lock$|\/locks\/[^/]+$/.test(path)) return [path];
    return entry.isDirectory() ? locksIn(path) : [];
  });

/** What a finished run has left, without what differs from one world to the next. */
const legacyOf = ({ world, begun, submitted }: RemoteWorld, { targets }: Made) => ({
  begun: begun(),
  submitted: submitted(),
  locks: locksIn(world.dir),
  fork: world.git("fork", "for-each-ref"),
  report: readFileSync(targets["report:pm-cpu"]!.value.path, "utf8")
    .replaceAll(world.dir, "WORLD")
    .replace(/\.o\d+/g, ".oJOB"),
});

/** Runs the command until it succeeds, with up to `most` faults, each while it runs. Tells which, and when. */
async function disturb(
  remote: RemoteWorld,
  { below, pick }: ReturnType<typeof seeded>,
  most: number,
  longestGap: number,
) {
  const { clients, sshd } = remote;
  const faults: string[] = [];
  const note = (fault: string) => faults.push(`${fault} at step ${remote.begun().length}`);
  let command = remote.start(...args);
  const isRunning = () => command.child.exitCode === null && command.child.signalCode === null;
  const calls = (role: "submit" | "query") => clients.calls(role).length;

  /** A client's fault counts once a call has met it. */
  const armed = new Map<"submit" | "query", { fault: string; calls: number }>();
  function arm(role: "submit" | "query", fault: Parameters<typeof clients.fault>[1]) {
    if (armed.has(role)) return;
    clients.fault(role, fault, 1);
    armed.set(role, { fault, calls: calls(role) });
  }
  function countClientFaults() {
    for (const [role, { fault, calls: before }] of armed) {
      if (calls(role) === before) continue;
      note(`${role} ${fault}`);
      armed.delete(role);
    }
  }

  const kill = async () => {
    note("kill");
    command.child.kill("SIGKILL");
    await command.ended;
  };
  const dropMaster = async () => {
    note("drop master");
    await sshd.killMaster();
    await sleep(below(500));
    await sshd.openMaster();
  };
  const dropSession = () => sshd.dropSessions() > 0 && note("drop session");
  const failSubmit = () => arm("submit", pick(["down", "timeout", "lose-reply", "lose-reply"] as const));
  const failQuery = () => arm("query", pick(["down", "timeout", "garble"] as const));

  /** A submission is over in an instant, which chance alone would seldom hit. */
  async function nextMoment() {
    const [due, submits, atSubmit] = [Date.now() + below(longestGap), calls("submit"), below(2) === 0];
    await until(() => Date.now() >= due || !isRunning() || (atSubmit && calls("submit") > submits));
  }

  for (let undisturbed = 0; ; ) {
    if (faults.length >= most) await command.ended;
    else {
      await nextMoment();
      if (isRunning()) await pick([kill, kill, kill, dropMaster, dropSession, failSubmit, failQuery])();
    }
    countClientFaults();
    if (isRunning()) continue;
    const ended = await command.ended;
    if (ended.status === 0) return { faults, last: made(ended) };
    const story = `${faults.join("\n")}\n${ended.stderr}`;
    // It was killed, or a host was out of reach. No target may fail.
    expect([null, 4], story).toContain(ended.status);
    if (faults.length >= most) expect(++undisturbed, story).toBeLessThan(5);
    command = remote.start(...args);
  }
}

test(`${wanted} faults lose nothing and repeat nothing (seed ${seed})`, {
  timeout: 400_000 + wanted * 10_000,
}, async () => {
  const calm = await perlmutter();
  const began = Date.now();
  const undisturbed = legacyOf(calm, await calm.make(...args));
  const longestGap = (Date.now() - began) / 7;
  expect([undisturbed.submitted.length, calm.begun("build").length, undisturbed.locks]).toEqual([3, 2, []]);

  // A run is short, so it takes several for the faults to fall throughout the work.
  const all: string[] = [];
  for (let run = 0; all.length < wanted; run++) {
    const remote = await perlmutter();
    const random = seeded(seed * 1000 + run);
    const { faults, last } = await disturb(remote, random, wanted - all.length, longestGap);
    expect(legacyOf(remote, last), faults.join("\n")).toEqual(undisturbed);
    await remote.stop();
    all.push(...faults);
    if (process.env.FAULTS) console.log(`run ${run}: ${faults.join(", ")}`);
  }
});
