// What it costs to find that nothing needs doing, on hosts that are 50 ms away.
import assert from "node:assert/strict";
import { hosts } from "../fixtures/sandbox/machines.ts";
import { moveBehindSshd } from "../test/services/support/remote-world.ts";
import { pathWith, type Sshd, startSshd } from "../test/services/support/sshd.ts";
import { type Made, made } from "../test/support/command.ts";
import { project } from "../test/support/project.ts";
import { sandbox } from "../test/support/sandbox.ts";
import { didNothing, succeeded } from "./support/check.ts";
import { medianOf } from "./support/measure.ts";
import { figure } from "./support/print.ts";

const latency = 50;

async function measure(label: string, servers: readonly Sshd[], noOp: () => Promise<Made>, atMost?: number) {
  const soFar = () => servers.map(({ proxy }) => proxy?.roundTrips ?? 0);
  const trips: number[] = [];
  const { seconds } = await medianOf(5, async () => {
    const before = soFar();
    await noOp();
    trips.push(...soFar().map((count, index) => count - (before[index] ?? 0)));
  });
  assert(Math.min(...trips) > 0, "a host was never asked");
  figure(`${label}: most round trips to one host`, Math.max(...trips), { atMost: 10 });
  figure(`${label}: median time`, seconds, { unit: "s", atMost });
}

async function omega() {
  const world = await sandbox();
  const servers: Sshd[] = [];
  try {
    for (const host of Object.keys(hosts)) servers.push(await moveBehindSshd(world, host, undefined, { latency }));
    const env = { PATH: pathWith(...servers) };
    const make = async (...args: string[]) => made(await world.start(["make", "report", "--json", ...args], env).ended);
    const { states } = succeeded(await make("--pr", "1", "--push", "--submit"));
    assert.equal(Object.keys(states).filter((target) => target.startsWith("suite:")).length, 7);
    const label = `make report, ${Object.keys(states).length} targets`;
    await measure(label, servers, async () => didNothing(await make(), ["plan", "publish"]), 2);
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}

/** `width` chains of `depth` targets, each with an output on the host. */
async function chains(width: number, depth: number) {
  const server = await startSshd({ latency });
  try {
    const stages = Array.from({ length: depth }, (_, stage) => ({
      for: { n: Array.from({ length: width }, (_, n) => n) },
      on: "hpc",
      needs: stage === 0 ? [] : [`stage${stage - 1}`],
      outputs: [`out/${stage}.\${{ n }}`],
      run: `echo "$n" >"out/${stage}.$n"`,
    }));
    const targets = Object.fromEntries(stages.map((target, stage) => [`stage${stage}`, target]));
    const { make } = project(`hosts: { hpc: { ssh: ${server.alias} } }\ntargets: ${JSON.stringify(targets)}`);
    const goal = `stage${depth - 1}`;
    assert.equal(Object.keys(succeeded(await make([goal, "-j", "16"], server.env)).states).length, width * depth);
    await measure(`${width * depth} targets, ${depth} deep`, [server], async () =>
      didNothing(await make([goal], server.env)),
    );
  } finally {
    await server.stop();
  }
}

await omega();
await chains(2, 5);
await chains(1, 25);
await chains(100, 5);
