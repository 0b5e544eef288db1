import { expect, onTestFinished, test } from "vitest";
import { addDane } from "../support/added-machine.ts";
import { made } from "../support/command.ts";
import { sandbox } from "../support/sandbox.ts";
import { moveBehindSshd } from "./support/remote-world.ts";
import { startSlurm } from "./support/slurm.ts";

test("a machine that a team adds is tested over sshd and Slurm", async () => {
  const [world, slurm] = await Promise.all([sandbox(), startSlurm()]);
  onTestFinished(() => slurm.stop());
  const team = addDane(world);
  const clients = slurm.clients();
  const sshd = await moveBehindSshd(world, "dane", clients);
  onTestFinished(() => sshd.stop());
  const args = ["make", "report:dane", "--pr", "1", "--coupled", "none", "--push", "--submit", "--json", ...team];
  const { status, stderr, targets } = made(await world.start(args, { ...clients.env, ...sshd.env }).ended);
  expect(status, stderr).toBe(0);
  expect(targets["report:dane"]!.value.marker.rows).toMatchObject([{ row: "dane/intel", result: "pass" }]);
  expect(clients.submissions()).toHaveLength(3);
});
