// What becomes a verdict, what does not, and what cannot be hidden.
import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const row = "chrysalis/intel";

// The cases follow one another in one world.
describe("a row's verdict", () => {
  let world: Sandbox;
  beforeAll(async () => {
    world = await sandbox();
  });

  async function report(pr: number, ...args: string[]) {
    const made = await world.make(["report", "--pr", `${pr}`, "--rows", row, "--push", ...args]);
    const value = made.targets["report:chrysalis"]!.value;
    return { ...made, verdict: value?.verdicts[0], comment: value && readFileSync(value.path, "utf8") };
  }
  const tested = (pr: number, ...args: string[]) => report(pr, "--coupled", "none", "--submit", ...args);
  const open = (pr: number, path: string, change: (text: string) => string) =>
    world.commit("Omega", `refs/pull/${pr}/head`, { [`components/omega/${path}`]: change }, { from: "develop" });

  test("is not given when CIME crashes, a mesh cannot be had, the disk is full or a task is killed, and there is nothing to post", async () => {
    const expectNone = async (evidence: string) => {
      const made = await tested(1);
      expect([made.status, made.verdict, made.stderr]).toEqual([1, undefined, expect.stringContaining(evidence)]);
      expect(made.next ?? "").not.toContain("post");
    };
    writeFileSync(world.on(row, "broken-cime"), "");
    await expectNone("KeyError: 'USER'");
    rmSync(world.on(row, "broken-cime"));
    writeFileSync(world.on(row, "offline"), "");
    await expectNone("Cannot get OmegaMesh.nc");
    rmSync(world.on(row, "offline"));
    world.hook(row, 'case "$1 $2" in task*/cosine_bell) echo "No space left on device"; exit 1 ;; esac');
    expect((await tested(1, "--rerun", "suite")).verdict).toBeUndefined();
    world.hook(row, `case "$1 $2" in task*/cosine_bell) echo "died with <Signals.SIGKILL: 9>"; exit 1 ;; esac`);
    await expectNone("stopped from outside");
    for (const goal of ["post", "post:chrysalis"])
      expect((await world.make([goal, "--pr", "1", "--post"])).status).toBe(1);
    world.hook(row, null);
    const { verdict, comment } = await tested(1);
    expect([verdict.result, comment]).toEqual(["pass", expect.not.stringContaining("earlier")]);
  });

  test("is a fail at once for a compile error, which is kept and cannot be hidden", async () => {
    const first = await report(3);
    expect(first.verdict, first.stderr).toMatchObject({ result: "fail", reason: "does not compile" });
    expect(first.comment).toMatch(/Fail: does not compile: `Driver.cpp:\d+: .Salinty. was not declared/);
    expect(first.next).toBe("omega-pipeline make post:chrysalis --pr 3 --post");
    const builds = world.activity(row, "build");
    expect((await report(3)).states["report:chrysalis"]).toBe("cached");
    expect((await report(3, "--not-run", "chrysalis=down")).verdict.result).toBe("fail");
    expect([world.activity(row, "build"), world.activity(row, "cime-build")]).toEqual([builds, []]);
  });

  test("keeps a failure that no report has told of, until --rerun, and then mentions it", async () => {
    expect((await tested(1, "--not-run", "chrysalis=down")).verdict.result).toBe("not run");
    world.hook(row, 'case "$1 $2" in task*/cosine_bell) exit 1 ;; esac');
    await world.make([`suite:${row}`, "--pr", "1", "--not-run", "", "--rerun", "suite", "--submit"]);
    expect((await world.make(["post:chrysalis", "--pr", "1", "--post"])).stderr).toContain("is stale");
    world.hook(row, null);
    expect((await tested(1, "--no-baseline", "chrysalis=too old")).verdict.result).toBe("fail");
    const again = await tested(1, "--no-baseline", "", "--rerun", "suite");
    expect([again.verdict.result, again.comment]).toEqual(["pass", expect.stringContaining("An earlier attempt")]);
  });

  test("blames the suite's setup, and not the build, for an option that was renamed", async () => {
    open(5, "configs/Default.yml", (text) => text.replace("Kappa", "Diffusivity"));
    const { states, verdict, stderr } = await tested(5);
    expect([states[`build:${row}`], states[`suite:${row}`]], stderr).toEqual(["built", "failed"]);
    expect(verdict).toMatchObject({ result: "fail", ctests: { passed: 3 }, newWarnings: 0 });
    expect(verdict.headline).toMatch(/setup of the suite: ValueError.*Kappa/);
  });

  test("calls a variable of another size a difference", async () => {
    open(6, "src/Driver.cpp", (text) => text.replace("Salinity, NCells)", "Salinity, NCells - 1)"));
    const { verdict, comment } = await tested(6);
    expect(verdict).toMatchObject({ result: "fail", tasks: "4 differ" });
    expect(comment).toMatch(/`salinity` has the shape \(nCells=15\), not \(nCells=16\)/);
    expect(comment).not.toContain("purged");
  });

  test("is a fail for a NaN that Polaris overlooks, whatever the options, and the control blames the pull request", async () => {
    open(20, "src/Driver.cpp", (text) => text.replace("   FILE", '   Salinity[3] = __builtin_nan("");\n$&'));
    const { verdict, comment } = await tested(20);
    expect(comment).toMatch(/omega_pr` suite(\n- .*)+Result: All tests passed/);
    expect(verdict).toMatchObject({ result: "fail", headline: "salinity is NaN in 4 of 4 tasks" });
    const { targets } = await world.make([`control:${row}`, "--pr", "20", "--submit"]);
    expect(targets[`control:${row}`]!.value.tasks.map(({ cause }: any) => cause)).toEqual(Array(4).fill("own"));
    expect((await world.run(["diffs", row, "--pr", "20"])).stdout).toContain("salinity  has become NaN in 1 cell");
    expect((await tested(20, "--not-run", "chrysalis=down")).verdict.result).toBe("fail");
  });

  test("is no pass while the fields cannot be listed or one is missing, and needs no new job once they can", async () => {
    open(21, "src/Driver.cpp", (text) => `// A remark\n${text}`);
    const { targets } = await world.make([`suite:${row}`, "--pr", "21", "--rows", row, "--push", "--submit"]);
    const pickle = `${targets[`suite:${row}`]!.value.dir}/omega_pr.pickle`;
    renameSync(pickle, `${pickle}.away`);
    const unlisted = await tested(21);
    expect(unlisted.verdict).toMatchObject({ result: "inconclusive", reason: "fields not compared" });
    expect(unlisted.next).toMatch(/^omega-pipeline log fields:\S+ --pr 21$/);
    renameSync(`${pickle}.away`, pickle);
    const suites = world.activity(row, "suite");
    expect([(await tested(21)).verdict.result, world.activity(row, "suite")]).toEqual(["pass", suites]);

    rmSync(`${dirname(pickle)}/ocean/spherical/cosine_bell/forward/output.nc`);
    const { verdict, comment } = await tested(21, "--rerun", "fields");
    expect(verdict).toMatchObject({ result: "inconclusive", tasks: "3 identical, 1 not compared" });
    expect(comment).toContain("output.nc` is missing in this run");
  });

  test("warns of a checkout that is ahead of Polaris's main, and of a CTest that is gone", async () => {
    world.git(world.on(row, "polaris"), "commit", "--allow-empty", "-m", "Try something");
    open(7, "test/CMakeLists.txt", (text) => text.replace(" DIFFUSION_TEST", ""));
    const { comment, stderr } = await tested(7);
    for (const text of [comment, stderr]) {
      expect(text).toMatch(/Tested with Polaris \w+, which is not merged.*DIFFUSION_TEST.? is removed/s);
    }
  });

  test("is inconclusive if the setup fails on both sides, even if the pull request's fails first", async () => {
    open(8, "src/Driver.cpp", (text) => `// Another remark\n${text}`);
    world.hook(
      row,
      `case "$1 $2" in
        setup*/baselines/*/omega_pr) until [ -e ~/failed ]; do sleep 0.1; done; sleep 2; exit 1 ;;
        setup*/omega_pr) touch ~/failed; exit 1 ;;
      esac`,
    );
    const { verdict, stderr } = await tested(8, "--rerun", "baseline", "-j", "4");
    expect(verdict, stderr).toMatchObject({ result: "inconclusive", reason: expect.stringContaining("the baseline") });
    world.hook(row, null);
    expect((await tested(8)).verdict.result).toBe("pass");
  });
});
