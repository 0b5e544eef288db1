import { expect, test } from "vitest";
import { prism } from "../support/prism.ts";

const runs = (p: ReturnType<typeof prism>) => p.calls().filter((call) => call.startsWith("mpirun")).length;

test("a control that stops biting fails its case, and a changed bound runs nothing", async () => {
  const p = prism({ cases: ["control-bites", "control-stopped-biting"] });
  const first = await p.run(["make"]);
  expect(first.text).toContain("PASS [control-bites/cpu]");
  expect(first.text).toMatch(
    /FAIL \[control-stopped-biting\/cpu\] oracle divergence: the negative control \(coupling_cadence = end_of_step\) does not break the bound: max \|divB\| is 0 at step 1 \(.*history.dat:2\), within the bound 1e-13/,
  );
  expect([first.status, runs(p)]).toEqual([1, 6]);

  const file = "control-bites/oracles.yaml";
  const more = `  integrals:
    conservation: { of: [[Dx, Dy, Dz], [Bx, By, Bz]], max: 1e-9, last-step-under: 0.99 }
  same-fields:
    equivalence: { to: { case: control-stopped-biting }, max: 0, columns: divB }
`;
  p.write({ [file]: p.read(file).replace("1e-13", "500") + more });
  const second = await p.run(["make", "--cases", "control-bites"]);
  expect(second.text.match(/^FAIL \[.*/gm)).toEqual([expect.stringMatching(/is 456 .* within the bound 500$/)]);
  expect(runs(p)).toBe(0);
});

test("check.sh is cached despite what it leaves, and tried again after a failure of setup", async () => {
  const p = prism({ cases: ["lacks-golden"] });
  p.write({
    "lacks-golden/check.sh": `[ -x "$PRISM_EXE" ] || exit 3
echo ran >>ran.log
[ -e ../../ready ] || exit 2
echo "FAIL: the limit is $(cat limit)"; exit 1`,
    "lacks-golden/limit": "1",
  });
  const times = () => p.read("lacks-golden/ran.log").split("\n").length - 1;
  expect((await p.run(["make"])).text).toMatch(/FAIL \[lacks-golden\/cpu\].*status 2, which is no verdict/);
  p.write({ "../ready": "" });
  for (const _ of [1, 2]) {
    expect((await p.run(["make"])).text).toContain("FAIL [lacks-golden/cpu] check.sh: FAIL: the limit is 1");
    expect(times()).toBe(2);
  }
  p.write({ "lacks-golden/limit": "2" });
  expect((await p.run(["make"])).text).toContain("the limit is 2");
  p.write({ "lacks-golden/check.sh": "set -e\r\nfalse\r\necho PASS\r\n" });
  expect((await p.run(["make"])).text).toMatch(/FAIL \[lacks-golden\/cpu\].*Windows line endings/);
});
