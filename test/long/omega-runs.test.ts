// Runs belong to commits: who shares them, which Polaris serves them, and what `--suite` and `--debug` leave alone.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { until } from "../support/command.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const row = "chrysalis/intel";
const gates = ["--rows", row, "--coupled", "none", "--push", "--submit"];
const reportOf = ({ targets }: Awaited<ReturnType<Sandbox["make"]>>) => targets["report:chrysalis"]!.value;
const textOf = (made: Awaited<ReturnType<Sandbox["make"]>>) => readFileSync(reportOf(made).path, "utf8");

// The cases of each group follow one another in one world.
describe("a run of develop", () => {
  let world: Sandbox;
  const ofDevelop = (action: "build" | "suite") =>
    world
      .activity(row, action)
      .filter((line) => line.includes(`_omega-${world.git("Omega", "rev-parse", "--short=7", "develop")}`));
  beforeAll(async () => {
    world = await sandbox();
  });

  test("is not made by a report, which then does not know the cause", async () => {
    const made = await world.make(["report", "--pr", "2", ...gates]);
    expect(textOf(made)).toContain("The cause is not known");
    expect([ofDevelop("build"), ofDevelop("suite")]).toEqual([[], []]);
  });

  test("is made once for one pull request's control and another's baseline, asked for at the same time", async () => {
    world.hook(row, '[ "$1" != suite ] || until [ -e ~/go ] || ((SECONDS > 100)); do sleep 0.1; done');
    const asking = Promise.all([
      world.make([`control-fields:${row}`, "--pr", "2", ...gates]),
      world.make([`baseline-fields:${row}`, "--pr", "1", "--baseline", "base_head", "--reason", "to see", ...gates]),
    ]);
    await until(() => ofDevelop("suite").length > 0).finally(() => writeFileSync(world.on(row, "go"), ""));
    const [control, baseline] = await asking;
    expect([control.status, baseline.status], control.stderr + baseline.stderr).toEqual([0, 0]);
    expect(control.targets[`control-fields:${row}`]!.value).toEqual(baseline.targets[`baseline-fields:${row}`]!.value);
    expect([ofDevelop("build").length, ofDevelop("suite").length]).toEqual([1, 1]);
  });

  test("then gives the report and diffs their causes, and the control needs no job", async () => {
    const before = world.activity(row);
    const made = await world.make(["report", "--pr", "2"]);
    expect(textOf(made), made.stderr).toContain("The cause: ");
    const { rows } = JSON.parse((await world.run(["diffs", row, "--json"])).stdout);
    expect(rows[0].tasks.map(({ cause }: any) => cause)).toContain("own");
    const control = await world.make([`control:${row}`, "report"]);
    expect(control.targets[`control:${row}`]!.value).toEqual(made.targets[`cause:${row}`]!.value);
    expect([textOf(control), world.activity(row)]).toEqual([textOf(made), before]);
  });

  test("is left by clean while the pull request's run stays, though the checkout has moved on", async () => {
    const dir = ofDevelop("suite")[0]!.slice("suite ".length);
    world.shell("chrysalis", `rm -rf ~/work/pr1-* ${world.on(row, "work/pr2-*/*/omega_pr.control")}`);
    world.git(
      world.on(row, "polaris"),
      "-c",
      "user.name=T",
      "-c",
      "user.email=t@t.test",
      "commit",
      "--allow-empty",
      "-m",
      "On",
    );
    const { status, text } = await world.run(["clean", "--delete", "--pr", "", "--keep-days", "0"]);
    expect([status, existsSync(`${dir}/provenance`)], text).toEqual([0, true]);
  });
});

test("a pull request that was set up goes on in a Polaris tree of its own once the checkout has moved", async () => {
  const world = await sandbox();
  const args = ["report", "--pr", "1", ...gates];
  await world.make(args.slice(0, -1));
  const pinned = world.git("polaris", "rev-parse", "main");
  const moved = world.commit("polaris", "refs/heads/main", { "NEWS.md": "More.\n" });
  world.git(world.on(row, "polaris"), "pull", world.bare("polaris"), "main");
  expect((await world.make(args)).stderr).toContain("Add --deploy-polaris");
  expect(world.activity(row, "suite")).toEqual([]);

  const made = await world.make([...args, "--deploy-polaris"]);
  expect(reportOf(made)?.marker.rows, made.stderr).toMatchObject([{ result: "pass" }]);
  for (const name of ["baseline", "suite"]) {
    const script = readFileSync(`${made.targets[`${name}:${row}`]!.value.dir}/load_polaris_env.sh`, "utf8");
    expect(script).toContain(`/work/polaris/${pinned.slice(0, 12)}-`);
  }
  const count = (action: string) => world.activity(row).filter((line) => line.startsWith(`${action} `)).length;
  expect(["build", "deploy", "suite"].map(count)).toEqual([2, 1, 2]);
  expect(world.git(world.on(row, "polaris"), "rev-parse", "HEAD")).toBe(moved);
});

describe("--suite and --debug", () => {
  let world: Sandbox;
  let standard: { path: string; text: string };
  beforeAll(async () => {
    world = await sandbox();
    world.commit("polaris", "refs/heads/main", { "polaris/suites/ocean/short.txt": "ocean/column/vmix_stable\n" });
    world.git(world.on(row, "polaris"), "pull", world.bare("polaris"), "main");
    const made = await world.make(["report", "--pr", "1", ...gates]);
    standard = { path: reportOf(made).path, text: textOf(made) };
  });

  test("another suite uses the same builds, and its comment has no marker", async () => {
    const made = await world.make(["report", "--suite", "short", ...gates]);
    expect(made.targets[`suite:${row}`]!.value, made.stderr).toMatchObject({
      dir: expect.stringMatching(/chrysalis_intel\/short$/),
      tasks: { total: 1, identical: 1 },
    });
    expect(textOf(made)).toMatch(/^## Extra testing.*`short` with a Release build/s);
    expect(textOf(made)).not.toContain("<!--");
    expect(made.next).toContain("--suite short");
    expect(textOf(made)).not.toContain("--coupled none");
    expect(world.activity(row, "build")).toHaveLength(2);
    expect((await world.run(["make", "report", "--suite", "../x"])).stderr).toContain('--suite cannot be "../x"');
  });

  test("status shows that suite's own results, and never READY", async () => {
    const status = async () => JSON.parse((await world.run(["status", "--suite", "short", "--json"])).stdout);
    const rowIn = ({ rows }: { rows: { row: string }[] }) => rows.find((each) => each.row === row);
    expect(rowIn(await status())).toMatchObject({ result: "pass", shown: false });
    await world.make(["post:chrysalis", "--suite", "short", "--post"]);
    const after = await status();
    expect(rowIn(after)).toMatchObject({ result: "pass", shown: true });
    expect(after).toMatchObject({ ready: false, summary: expect.stringContaining("extra testing"), next: null });
  });

  test("a suite that Polaris lacks is not blamed on the pull request, and costs no build", async () => {
    const before = world.activity(row);
    const made = await world.make(["report", "--pr", "1", "--suite", "shrot", "--debug", ...gates]);
    expect([made.status, reportOf(made), world.activity(row)]).toEqual([1, null, before]);
    expect(made.stderr).toMatch(/no suite called shrot.*short/);
  });

  test("a debug run has builds of its own, which the settings can hold to one at a time", async () => {
    const settings = world.path("home/.config/polaris_pr_test.cfg");
    writeFileSync(settings, readFileSync(settings, "utf8").replace("[host chrysalis]", "$&\nbuilds = 1"));
    world.hook(
      row,
      `case "$1 $2" in
        build*) mkdir ~/building && sleep 2 && rmdir ~/building ;;
        task*/pr1-*/vmix_stable) exit 1 ;;
      esac`,
    );
    const made = await world.make(["report", "--debug", "--submit"]);
    expect(reportOf(made)?.verdicts, made.stderr).toMatchObject([{ result: "fail" }]);
    const { dir, baseline } = made.targets[`suite:${row}`]!.value;
    for (const run of [dir, baseline.dir]) expect(readFileSync(`${run}/provenance`, "utf8")).toContain("type: Debug");
    expect(world.activity(row, "build")).toHaveLength(4);
  });

  test("neither touches the standard run, its comment or its verdict", async () => {
    const before = world.activity(row);
    expect((await world.run(["make", "post:chrysalis", "--pr", "1"])).text).toContain(standard.path);
    expect((await world.run(["status", "--pr", "1"])).stdout).not.toMatch(/fail/i);
    const made = await world.make(["report", "--pr", "1"]);
    expect([textOf(made), world.activity(row)]).toEqual([standard.text, before]);
  });

  test("the standard run outlasts a push of docs that another suite is the first to see", async () => {
    world.commit("Omega", "refs/pull/1/head", { "NOTES.md": "More.\n" });
    const before = world.activity(row);
    await world.make(["commits", "--pr", "1", "--suite", "other", "--rerun", "pin", "--push"]);
    const made = await world.make(["report", "--pr", "1", "--coupled", "none"]);
    expect([made.status, world.activity(row)], made.stderr).toEqual([0, before]);
  });
});
