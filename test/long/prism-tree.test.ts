import { appendFileSync, chmodSync, copyFileSync, readdirSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { expect, test } from "vitest";
import { writeFiles } from "../support/command.ts";
import { prism } from "../support/prism.ts";

test("once blessed, moved cells and a wrong divergence fail, and stale positions say so", async () => {
  const p = prism({ cases: ["passes"] });
  const [ini, digest] = [p.read("passes/input.ini"), p.read("passes/golden/cpu/digest.txt")];
  const sweepWith = async (line: string) => {
    p.write({ "passes/input.ini": ini.replace("amplitude = 1", line) });
    return (await p.run(["make"])).stdout;
  };
  expect((await p.run(["make", "golden", "--bless", "--bless-anywhere"])).status).toBe(0);
  expect(p.read("passes/golden/cpu/digest.txt")).toBe(digest);
  expect(await sweepWith("shift = 4")).toMatch(/^FAIL \[passes\/cpu] digest: POSITIONS 0+ \/ Bx: cells have moved/);
  expect(await sweepWith("seam_source = 1e-4")).toMatch(/^FAIL \[passes\/cpu] digest: POSITIONS 0+ \/ div_B/);

  await sweepWith("amplitude = 2");
  for (const name of ["digest.txt", "passes-residuals.dat"])
    copyFileSync(p.path(`passes/work-pipeline/cpu/${name}`), p.path(`passes/golden/cpu/${name}`));
  expect((await p.run(["make"])).stdout.match(/^FAIL \[.*/gm)).toEqual([
    expect.stringMatching(/STALE.*Bless that case/),
  ]);
  expect((await p.run(["make", "golden", "--bless"], { CI: "true" })).status).toBe(0);
  expect((await p.run(["make"])).stdout).toMatch(/^PASS \[passes/);
  expect((await p.run(["make", "golden", "--backend", "amd"], { CI: "true" })).status).toBe(0);
  rmSync(p.path("passes/golden/cpu/digest.positions.txt"));
  expect((await p.run(["make", "golden", "--backend", "amd", "--bless"], { CI: "true" })).text).toContain(
    "only borrows",
  );
});

test("checks get their backend and a Python, new flags compile everything, and every lint runs", async () => {
  const p = prism({ cases: ["passes", "pic-legs", "script-only"] });
  // It stands for a Python that has h5py, and answers the one other question that the pipeline asks.
  writeFiles(p.checkout, { "bin/python3": '#!/bin/sh\n[ $# = 2 ] || printf \'"%s"\' "$3"\n' });
  chmodSync(`${p.checkout}/bin/python3`, 0o755);
  const first = await p.run(["make"]);
  expect(first.stdout, first.stderr).toContain(
    "SKIP [pic-legs/cpu] no golden in pic-legs/golden/cpu; passed: check.sh",
  );
  expect(first.stdout).toContain("SKIP [script-only/cpu] not a case; passed: check.sh");
  expect([first.status, p.calls()[0]]).toEqual([0, "fobis build --mode prism-cpu-gnu"]);
  expect((await p.run(["make", "--backend", "fnl", "--cases", "pic-legs"])).stdout).toContain("no golden for fnl");
  p.write({ "script-only/check.sh": "exit 1\n" });
  expect((await p.run(["make", "--cases", "script-only"])).stdout).toContain("Failed cases: script-only");

  p.calls();
  appendFileSync(`${p.checkout}/fobos.d/prism.fobos`, "lflags = -O3\n");
  expect((await p.run(["make", "refusals"])).status).toBe(0);
  expect(p.calls()[0]).toBe("fobis build --mode prism-cpu-gnu --force-compile");

  p.write({ "../../lint/check-new.sh": "echo a new lint objects; exit 1\n" });
  expect(await p.run(["make"])).toMatchObject({ status: 1, text: expect.stringContaining("a new lint objects") });
  expect(p.calls()).toEqual([]);
});

test("a ghost width that leaves only metadata gives no digest", async () => {
  const p = prism({ cases: ["passes"] });
  await p.run(["make"]);
  const work = "passes/work-pipeline/cpu";
  const files = readdirSync(p.path(work)).flatMap((name) => (name.endsWith(".h5") ? `${work}/${name}` : []));
  expect(await p.run(["digest", "write", "out.txt", ...files, "--ngc", "9"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("nothing to digest"),
  });
});

test("a script that bash would misread, or an empty one, does not pass", async () => {
  const p = prism({ cases: ["passes"] });
  const [crlf, marked] = ["set -e\r\nfalse\r\necho PASS\r\n", "\uFEFFset -e\nfalse\necho PASS\n"];
  p.write({ "helper.sh": crlf, "refusals.sh": crlf });
  for (const [text, said] of [
    ["#!/bin/bash\rexit 1\r", "check.sh has Mac or Windows line endings"],
    [marked, "check.sh has a byte-order mark"],
    ["", "check.sh is empty"],
    ["bash ../helper.sh\n", "helper.sh has Mac or Windows line endings"],
  ] as const) {
    p.write({ "passes/check.sh": text });
    expect(await p.run(["make"])).toMatchObject({ status: 1, stdout: expect.stringContaining(said) });
  }
  expect((await p.run(["make", "refusals"])).text).toContain("error: refusals.sh is");
  p.write({ "../../lint/marked.sh": marked });
  expect((await p.run(["make", "lint"])).text).toContain("error: ../../lint/marked.sh is");
});

test("a check is not left out because of a slip in its file's name, or a broken link", async () => {
  const p = prism({ cases: ["passes"] });
  for (const file of ["passes/Check.sh", "passes/Oracles.YML", "passes/equivalent-to.txt", "new/input.ini.txt"]) {
    p.write({ [file]: "exit 1\n" });
    expect(await p.run(["make"])).toMatchObject({ status: 2, text: expect.stringContaining(`${file} would not be`) });
    rmSync(p.path(file));
  }
  symlinkSync("gone.sh", p.path("passes/check.sh"));
  expect(await p.run(["make"])).toMatchObject({ status: 2, text: expect.stringContaining("is a broken link") });
});

test("a source of any language that fobis compiles makes the executable stale", async () => {
  const p = prism({ cases: ["passes"] });
  await p.make(["build"]);
  for (const ending of ["F03", "cpp"]) {
    const file = `../../../lib/common/new.${ending}`;
    p.write({ [file]: "" });
    utimesSync(p.path("../../../../exe/adam_prism_cpu"), 1, 1);
    expect((await p.run(["make", "exe", "--no-build"])).text).toContain("is older than its source");
    expect((await p.make(["build"])).states.build).toBe("built");
  }
});
