import { expect, test } from "vitest";
import { addDane } from "../support/added-machine.ts";
import { sandbox } from "../support/sandbox.ts";

test("a pipeline that includes omega adds a machine, which is then checked, tested, posted and listed", async () => {
  const world = await sandbox();
  const team = addDane(world);
  const doctor = await world.run(["doctor", ...team]);
  expect(doctor.text).toContain("dane/intel");

  const report = await world.make(["report:dane", "--pr", "1", "--push", "--submit", ...team]);
  expect(report.status, report.stderr).toBe(0);
  expect(report.targets["report:dane"]!.value.marker.rows).toMatchObject([{ row: "dane/intel", result: "pass" }]);
  expect(report.stderr).toMatch(/post:dane .*team\.yaml/);

  expect((await world.make(["post:dane", "--pr", "1", "--post", ...team])).states["post:dane"]).toBe("built");
  expect((await world.run(["status", ...team])).stdout).toMatch(/dane\/intel +pass/i);
});
