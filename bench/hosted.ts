// Whether targets on a host cost in proportion to their number: many tiny instances from cold, here and over real ssh.
// For a shorter run, set BENCH_INSTANCES (as in 20,200) and BENCH_TRANSPORTS (local or ssh).
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import { type Sshd, startSshd } from "../test/services/support/sshd.ts";
import { scratch } from "../test/support/command.ts";
import { type ColdMake, coldMake } from "./support/cold-make.ts";
import { figure, ratio } from "./support/print.ts";
import { chosen, sizes } from "./support/sizes.ts";

const counts = sizes("BENCH_INSTANCES", "1000,10000");
const transports = chosen("BENCH_TRANSPORTS", "local,ssh", /^(local|ssh)$/);

/** Files, links and directories inside the `.omega-pipeline` of `dir`. */
const entriesOfState = (dir: string): number =>
  readdirSync(dir, { recursive: true, encoding: "utf8" }).filter((path) => path.startsWith(`.omega-pipeline${sep}`))
    .length;

async function measure(label: string, count: number, server: Sshd | undefined): Promise<ColdMake> {
  const root = scratch();
  const numbers = [...Array(count).keys()];
  const pipeline = {
    version: 1,
    hosts: { hpc: { root, ssh: server?.alias } },
    targets: { tiny: { for: { n: numbers }, on: "hpc", outputs: [`out/\${{ n }}`], run: 'echo "$n" >"out/$n"' } },
  };
  const cwd = scratch({ "pipeline.yaml": JSON.stringify(pipeline) });
  const cost = await coldMake(cwd, count, server?.env);
  for (const n of numbers) assert.equal(readFileSync(join(root, `out/${n}`), "utf8"), `${n}\n`);

  const goal = (atMost: number) => (count === 1000 ? { atMost } : {});
  figure(`${label}, ${count} instances`, cost.seconds, { unit: "s" });
  figure("  the command's processor time", cost.cpu, { unit: "s", ...goal(10) });
  figure("  peak memory", cost.megabytes, { unit: "MB", ...goal(250) });
  figure("  time to the first result", cost.firstResult, { unit: "s", ...goal(2) });
  figure("  entries of state for each, here and on the host", (entriesOfState(root) + entriesOfState(cwd)) / count, {
    atMost: 5,
  });
  return cost;
}

for (const transport of transports) {
  const server = transport === "ssh" ? await startSshd() : undefined;
  try {
    let first: { count: number; cost: ColdMake } | undefined;
    for (const count of counts) {
      const cost = await measure(transport, count, server);
      if (first) {
        const label = `${transport}, ${count} over ${first.count}`;
        // Ten times the instances may cost twelve times as much.
        const goal = { atMost: (12 * count) / (10 * first.count) };
        ratio(`${label}: time`, cost.seconds, first.cost.seconds, goal);
        ratio(`${label}: the command's processor time`, cost.cpu, first.cost.cpu, goal);
        ratio(`${label}: peak memory`, cost.megabytes, first.cost.megabytes, goal);
      }
      first ??= { count, cost };
    }
  } finally {
    await server?.stop();
  }
}
