import { appendFileSync, cpSync, existsSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { expect, test } from "vitest";
import { prism } from "../support/prism.ts";

type Rig = ReturnType<typeof prism>;

/** The cases that were started since the last look, and `fobis` if it was. */
const started = (p: Rig) => p.calls().map((call) => /regression\/([^/]+)/.exec(call)?.[1] ?? "fobis");

const change = (p: Rig, file: string, from: string | RegExp, to: string) => {
  expect(p.read(file)).toMatch(from);
  p.write({ [file]: p.read(file).replace(from, to) });
};

const checkpointsOf = (p: Rig, name: string) =>
  (readdirSync(p.path(name), { recursive: true }) as string[]).filter((file) => file.endsWith(".h5"));

test("a sweep gives each case its verdict, every time, and tries again only what ended badly", async () => {
  const p = prism({ cases: ["passes", "drifts", "crashes-late", "hangs-in-finalize", "lacks-golden", "two-realms"] });
  p.write({ "passes/work-cpu/run.log": "left by run.sh", "reproducers/a.sh": "" });
  const first = await p.run(["make", "-j", "8"], { REGRESSION_TEARDOWN_GRACE: "0" });
  expect(first.stdout, first.stderr).toContain("PASS: 3\nFAIL: 2\nSKIP: 2\nFailed cases: crashes-late drifts\n");
  expect(first.status).toBe(1);
  expect(first.stdout).toMatch(
    /^FAIL \[drifts\/cpu] digest: MISMATCH 0+2 \/ B\w: \w+: produced \S+, golden \S+, tolerance/m,
  );
  expect(first.stdout).toMatch(/^FAIL \[crashes-late\/cpu] run: the run exited with status/m);
  expect(first.stdout).toContain("PASS [hangs-in-finalize/cpu]\n");
  expect(p.read("junit-cpu.xml")).toContain('tests="7" failures="2" errors="0" skipped="2"');
  expect(p.read("passes/work-cpu/run.log")).toBe("left by run.sh");
  expect(started(p)).toEqual(["fobis", "crashes-late", "drifts", "hangs-in-finalize", "passes", "two-realms"]);

  const chosen = { REGRESSION_CASES: "crashes-late passes", REGRESSION_ALLOW_MPIRUN_FAILURE: "1" };
  const allowed = await p.run(["make", "--mpirun-timeout", "100"], chosen);
  expect(allowed.stdout).toMatch(/^NOTE \[crashes-late\/cpu] the run exited.*PASS: 2\nFAIL: 0\nSKIP: 0\n$/ms);
  expect([allowed.status, started(p)]).toEqual([0, ["crashes-late"]]);
  expect(checkpointsOf(p, "crashes-late").filter((file) => file.includes(".set-aside"))).toEqual([]);

  for (const file of checkpointsOf(p, "passes")) rmSync(p.path(`passes/${file}`));
  for (const _ of ["new", "cached"]) expect(await p.run(["make"])).toMatchObject({ status: 1, stdout: first.stdout });
  expect((await p.run(["make", "--cases", "drifts", "--rtol", "0.01"])).status).toBe(0);

  const refused = await p.make(["golden:crashes-late", "--bless"]);
  expect(refused.targets["golden:crashes-late"]!.reason).toContain("cannot be a golden: the run exited");

  // What the goldens alone can spoil.
  change(p, "passes/golden/cpu/digest.txt", /(dxdydz\t\d+\t)\S+/, "$10.001");
  rmSync(p.path("hangs-in-finalize/golden/cpu/hangs_in_finalize-residuals.dat"));
  p.write({ "two-realms/equivalent_to": "lacks-golden\r\n", "drifts/golden/cpu/digest.txt": "# step\n" });
  const { stdout } = await p.run(["make"]);
  expect(stdout).toMatch(/^FAIL \[passes\/cpu] digest: MISMATCH \d+ \/ dxdydz/m);
  expect(stdout).toMatch(/^FAIL \[hangs-in-finalize\/cpu] \S+residuals.dat: it has no golden/m);
  expect(stdout).toMatch(/^FAIL \[two-realms\/cpu] equivalent to lacks-golden.*digest.txt: no such file/m);
  expect(stdout).toMatch(/^FAIL \[drifts\/cpu] digest: .*has no rows/m);
  expect(started(p)).toEqual([]);
});

test("a timeout fails its case, and is tried again", async () => {
  const p = prism({ cases: ["times-out"] });
  for (const expected of [["fobis", "times-out"], ["times-out"]]) {
    const { status, stdout } = await p.run(["make"], { REGRESSION_MPIRUN_TIMEOUT: "1" });
    expect(stdout).toContain("FAIL [times-out/cpu] run: the run hit the hard timeout");
    expect([status, started(p)]).toEqual([1, expected]);
  }
});

test("a case without a golden is no pass until it is blessed", async () => {
  const p = prism({ cases: ["lacks-golden"] });
  const goldenless = await p.run(["make"], { REGRESSION_RUN_GOLDENLESS: "1" });
  expect(goldenless.stdout).toContain("PASS: 0\nFAIL: 0\nSKIP: 1\n");
  expect(goldenless).toMatchObject({ status: 1, stderr: expect.stringContaining("nothing was compared") });
  expect(started(p)).toEqual(["fobis", "lacks-golden"]);

  const shown = await p.run(["make", "golden:lacks-golden"], { CI: "true" });
  expect(shown).toMatchObject({ status: 3, text: expect.stringMatching(/add digest.txt.*Next: .* --bless\n/s) });
  const futile = await p.run(["make", "golden:lacks-golden"], { CI: "" });
  expect(futile).toMatchObject({ status: 1, text: expect.stringMatching(/add digest.txt.*its cpu goldens in CI/s) });
  expect(futile.text).not.toContain("Next:");
  expect(existsSync(p.path("lacks-golden/golden"))).toBe(false);

  p.write({ "lacks-golden/golden/cpu/old-residuals.dat": "", "lacks-golden/golden/cpu/README": "kept" });
  const away = await p.run(["make", "golden:lacks-golden", "--bless"], { CI: "" });
  expect(away).toMatchObject({ status: 1, text: expect.stringContaining("makes its cpu goldens in CI") });
  expect(existsSync(p.path("lacks-golden/golden/cpu/digest.txt"))).toBe(false);
  expect((await p.run(["make", "golden:lacks-golden", "--bless"], { CI: "true" })).status).toBe(0);
  expect(readdirSync(p.path("lacks-golden/golden"), { recursive: true }).sort()).toEqual([
    "cpu",
    ...["README", "digest.positions.txt", "digest.txt", "lacks_golden-residuals.dat", "provenance.json"].map(
      (name) => `cpu/${name}`,
    ),
  ]);
  const provenance = JSON.parse(p.read("lacks-golden/golden/cpu/provenance.json"));
  expect(provenance).toMatchObject({ format: 1, ranks: 2, commit: expect.any(String), compiler: expect.any(String) });
  expect(await p.run(["make"])).toMatchObject({ status: 0, stdout: expect.stringContaining("PASS: 1\n") });
  expect(started(p)).toEqual([]);
});

test("the stage-synchronous case must equal the single realm exactly, and NaN outside the digest fails", async () => {
  const p = prism({ cases: ["passes", "two-realms"] });
  appendFileSync(p.path("pipeline.yaml"), "vars: { identical: { two-realms: passes } }\n");
  const sweep = () => p.run(["make", "--cases", "two-realms"]);
  expect((await sweep()).status).toBe(0);
  appendFileSync(p.path("two-realms/east.ini"), "[toy]\namplitude = 1.000000001\nfault = nan\n");
  const { stdout } = await sweep();
  expect(stdout).toContain("FAIL [two-realms/cpu] identical to passes: MISMATCH");
  expect(stdout).toMatch(/run: NONFINITE .*div_B/);
  expect(stdout).not.toMatch(/] (digest|equivalent)/);
});

test("nothing runs past a wrong name, a failed lint or a stale executable", async () => {
  const p = prism({ cases: ["passes"] });
  const unknown = await p.run(["make"], { REGRESSION_CASES: "pases" });
  expect(unknown).toMatchObject({ status: 2, stderr: expect.stringContaining("pases is not a case") });
  p.write({ "passes/equivalent_to": "\n" });
  expect((await p.run(["make"])).stderr).toContain("passes/equivalent_to must hold the name of a case");
  rmSync(p.path("passes/equivalent_to"));
  expect((await p.run(["make", "--no-build"])).stderr).toContain("There is no executable");
  expect(p.calls()).toEqual([]);

  expect((await p.run(["make", "--backend", "amd", "--varset", "mine"])).stdout).toContain("PASS [passes/amd]");
  expect(p.calls()[0]).toBe("fobis build --mode prism-cpu-amd --varset mine");

  p.write({ "../../../lib/common/a.F90": "" });
  utimesSync(`${p.checkout}/exe/adam_prism_cpu`, 1, 1);
  const stale = await p.run(["make", "--backend", "amd", "--no-build"]);
  expect(stale).toMatchObject({ status: 2, stderr: expect.stringContaining("older than its source") });
  cpSync(`${p.checkout}/exe/adam_prism_cpu`, `${p.checkout}/copy`);
  expect((await p.run(["make", "--backend", "amd", "--exe", `${p.checkout}/copy`])).status).toBe(0);

  appendFileSync(`${p.checkout}/src/prism.c`, "// RACE\n");
  expect((await p.run(["make", "--backend", "amd"])).status).toBe(1);
  expect(p.read("junit-amd.xml")).toMatch(/<failure message=".*lint failed/);
  expect(p.calls()).toEqual([]);
});

test("oracles alone are no pass, a helper is part of check.sh, and NaN anywhere is not blessed", async () => {
  const toy = prism({ cases: ["lacks-golden"] });
  toy.write({ "lacks-golden/check.sh": '. "$(dirname "$0")/../../lib/bound.sh"\n', "../lib/bound.sh": "exit 0\n" });
  const skipped = await toy.make();
  expect([skipped.status, skipped.targets.sweep!.reason]).toEqual([1, expect.stringContaining("nothing was compared")]);
  toy.write({ "../lib/bound.sh": "exit 1\n" });
  expect((await toy.make()).targets.sweep).toMatchObject({
    reason: "1 case failed: lacks-golden",
    value: { passed: [], failed: ["lacks-golden"], skipped: [] },
  });
  toy.write({ "lacks-golden/input.ini": `${toy.read("lacks-golden/input.ini")}fault = nan\n` });
  expect((await toy.make(["golden", "--bless"])).targets["golden:lacks-golden"]!.reason).toContain("div_B");
});

test("a changed variable of MPI repeats the runs, one of the compiler's the build, and any other nothing", async () => {
  const p = prism({ cases: ["passes"] });
  const sweep = async (env: Record<string, string>) => {
    const { status, text } = await p.run(["make"], env);
    expect(status, text).toBe(0);
    return p.calls();
  };
  await sweep({});
  expect(await sweep({ NVM_BIN: "/elsewhere", NVIDIA_API_KEY: "a secret", TERM: "dumb" })).toEqual([]);
  expect(await sweep({ OMPI_MCA_pml: "ob1" })).toEqual([expect.stringMatching(/^mpirun/)]);
  expect(await sweep({ OMPI_MCA_pml: "ob1", OMPI_FCFLAGS: "-O0" })).toContainEqual(
    expect.stringMatching(/^fobis.* --force-compile/),
  );
});
