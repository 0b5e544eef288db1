// A study that is sent to a host behind a real sshd, fetched from it, and then purged there.
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ssh } from "../conformance/modes.ts";
import { Project, World } from "../conformance/project.ts";
import { startSshd } from "./support/sshd.ts";

test("200 results come back in few round trips, and outlast a purge of the root", async () => {
  const sshd = await startSshd({ latency: 20 });
  onTestFinished(() => sshd.stop());
  const p = new Project(
    new World(),
    ssh("hpc", () => ({ PATH: sshd.env.PATH, bin: join(sshd.home, "bin") })),
  );
  onTestFinished(() => p.world.close());
  const define = (fetch: boolean, count = 200) =>
    p.define({
      plot: { on: undefined, needs: ["run"], outputs: ["plot"], run: 'cat "${NEEDED[@]}" | wc -l >plot' },
      build: { send: ["src"], outputs: ["model"], run: "cp src/model.sh model" },
      run: {
        ...{ for: `\${{ range(1, ${count}) }}`, needs: ["build"], outputs: ["out/${{ id }}.csv"], fetch },
        run: './model "$item" >"${OUTPUTS[0]}"',
      },
    });
  const tripsOf = async (expected: string[]) => {
    const before = sshd.proxy!.roundTrips;
    await p.expectRuns(expected);
    return sshd.proxy!.roundTrips - before;
  };
  p.write({ [join(p.folder, "src/model.sh")]: '#!/bin/sh\necho "$1"' }, 0o755);
  define(false);
  await p.make("run", "-j", "16");

  define(true);
  expect(await tripsOf(["plot"])).toBeLessThan(30);
  expect(p.read(join(p.folder, "plot"))?.trim()).toBe("200");
  expect(await tripsOf([])).toBeLessThan(30);
  p.remove(".");
  expect(await tripsOf([])).toBeLessThan(30);

  define(true, 201);
  await p.expectRuns(["build", "plot", "run:201"]);
  expect(p.read(join(p.folder, "out/201.csv"))).toBe("201");
});
