import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startPbs } from "../../services/support/pbs.ts";
import { scratch, until } from "../../support/command.ts";

test("the fake PBS keeps PBS's exit codes, and deletes a job whose dependency cannot be met", async () => {
  const pbs = startPbs();
  onTestFinished(pbs.stop);
  const dir = scratch({ "job.sh": "#PBS -N named\nexit 3\n" });
  const qsub = (...words: string[]) => pbs.run("qsub", "-o", join(dir, "log"), ...words, join(dir, "job.sh"));
  const failed = await qsub();
  const ids = [failed, await qsub("-W", `depend=afterany:${failed}`), await qsub("-W", `depend=afterok:${failed}`)];
  await until(() => pbs.unfinished().length === 0);
  const { Jobs } = JSON.parse(await pbs.run("qstat", "-f", "-F", "json", "-x", ...ids));
  expect(ids.map((id) => Jobs[id].Exit_status)).toEqual([3, 3, undefined]);
  expect([Jobs[failed].Job_Name, existsSync(join(dir, "log"))]).toEqual(["named", true]);
  await expect(pbs.run("qstat", failed)).rejects.toMatchObject({ code: 35 });
  await expect(pbs.run("qstat", "99")).rejects.toMatchObject({ code: 153 });
});
