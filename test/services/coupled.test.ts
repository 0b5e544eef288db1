import { expect, onTestFinished, test } from "vitest";
import { until } from "../support/command.ts";
import { startPbs } from "./support/pbs.ts";
import { remoteWorld } from "./support/remote-world.ts";
import { startSlurm } from "./support/slurm.ts";

test.each([
  ["chrysalis/intel", "Slurm", startSlurm],
  ["aurora/intel", "PBS", startPbs],
])("%s: CIME submits each case once to %s, and cancel ends its job", async (row, _, start) => {
  const queue = await start();
  const remote = await remoteWorld(row.split("/")[0]!, queue);
  onTestFinished(async () => {
    await remote.stop();
    await queue.stop();
  });
  const args = ["--pr", "1", "--rows", row, "--coupled", "ERS.g.C,PEM.g.C", "--push", "--submit"];
  const made = await remote.make(...args);
  expect(made.status, made.stderr).toBe(0);
  expect(made.targets[`coupled:${row}`]!.value.cases).toMatchObject([{ failedIn: null }, { failedIn: null }]);
  expect(remote.submitted().filter((dir) => dir.includes("/coupled/"))).toHaveLength(2);

  const target = `coupled-case:${row}/ERS.g.C`;
  remote.stall("cime-run*");
  const again = remote.start(...args, "--rerun", target);
  await until(() => /coupled-case\S+ +job /.test(again.seen.stderr));
  again.child.kill("SIGINT");
  await again.ended;
  await remote.world.start(["cancel", target], { ...queue.env, ...remote.sshd.env }).ended;
  expect(new Set(queue.calls("cancel")).size).toBe(1);
});
