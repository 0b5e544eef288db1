import { expect, onTestFinished, test } from "vitest";
import { prism } from "../support/prism.ts";
import { startSlurm } from "./support/slurm.ts";

test("the sweep under Open MPI", async () => {
  const ending = ["passes", "drifts", "crashes-late", "hangs-in-finalize", "lacks-golden", "two-realms"];
  const p = prism({ mpi: true, cases: [...ending, "times-out"] });
  const first = await p.run(["make", "-j", "4", "--cases", ending.join(), "--teardown-grace", "1"]);
  expect(first.stdout, first.stderr).toContain("PASS: 3\nFAIL: 2\nSKIP: 1\nFailed cases: crashes-late drifts\n");
  const late = await p.run(["make", "--cases", "times-out", "--mpirun-timeout", "2"]);
  expect(late.stdout).toContain("FAIL [times-out/cpu] run: the run hit the hard timeout");
  expect(first.stdout.match(/^FAIL \[crashes-late.*/gm)).toEqual([expect.stringContaining("exited with status")]);
  expect(first.status).toBe(1);
  expect(p.read("hangs-in-finalize/work-pipeline/cpu/run.log")).toMatch(/^\[detector]/m);

  p.calls();
  expect((await p.run(["make", "--cases", "passes,hangs-in-finalize,two-realms"])).status).toBe(0);
  expect(p.calls()).toEqual([]);
});

test("with one line changed, the cases are Slurm jobs", async () => {
  const slurm = await startSlurm();
  onTestFinished(() => slurm.stop());
  const p = prism({ mpi: true, cases: ["passes", "drifts"] });
  p.write({
    "pipeline.yaml": `${p.read("pipeline.yaml")}templates: { launch: { extends: queued } }\n`,
  });
  const env = { ...slurm.env, PATH: `${p.checkout}/bin:${slurm.env.PATH}` };
  expect((await p.make([], env)).states["run:passes"]).toBe("withheld");
  const { stdout, stderr } = await p.run(["make", "--submit"], env);
  expect(stdout, stderr).toContain("PASS: 1\nFAIL: 1\nSKIP: 0\nFailed cases: drifts\n");
  expect((await p.run(["make"], env)).stdout).toBe(stdout);
  expect(slurm.submissions()).toEqual([expect.stringMatching(/ntasks[= ]2/), expect.stringMatching(/ntasks[= ]2/)]);
});
