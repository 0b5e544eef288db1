import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const row = "chrysalis/intel";

// The cases follow one another in one world.
let world: Sandbox;
beforeAll(async () => {
  world = await sandbox();
});

test("settings as people save them work, with variables expanded on their own machine", async () => {
  const settings = (home: string) => `${home}/.config/polaris_pr_test.cfg`;
  const saved = (...lines: string[]) => `\uFEFF${lines.join("\r\n")}\r\n`;
  const machine = ["; Chrysalis", "[omega_pr_test]", "WORK_BASE: $HOME/scratch/100%%", "", "Omega_Repo : ~/Omega"];
  writeFileSync(
    settings(world.on(row)),
    saved(...machine, "baseline_search_roots =", "\t~/earlier,", "  $HOME/scratch/old"),
  );
  const laptop = readFileSync(settings(world.path("home")), "utf8");
  writeFileSync(settings(world.path("home")), saved(...laptop.replaceAll(" = ", ": ").split("\n")));
  world.shell("chrysalis", "mkdir -p $HOME/scratch/old/run; touch $HOME/scratch/old/run/omega_pr.pickle");

  await world.make([`checkout:${row}`]);
  expect(readdirSync(world.on(row, "scratch/100%"))).toContain(".omega-pipeline");
  const searched = await world.run(["make", "-n", `baseline:${row}`]);
  expect(searched.text).toContain(`Not using ${world.on(row, "scratch/old/run")}`);

  writeFileSync(settings(world.on(row)), saved(...machine, "polaris_mian = ~/polaris"));
  const misspelt = await world.run(["make", `checkout:${row}`]);
  expect([misspelt.status, misspelt.stderr]).toEqual([2, expect.stringMatching(/:6: polaris_mian .*polaris_main\?/)]);
  for (const [value, cure] of [
    ["~/polaris # main", "a line of its own"],
    ['"~/polaris"', "the quotes"],
  ]) {
    writeFileSync(settings(world.on(row)), saved(...machine, `polaris_main = ${value}`));
    expect((await world.run(["make", `checkout:${row}`])).stderr).toMatch(new RegExp(`:6: .*${cure}`));
  }
  writeFileSync(settings(world.on(row)), saved(...machine));
});

test("a commit that adds a submodule gets a tree with it", async () => {
  const path = "components/omega/external/more";
  const entry = `[submodule "more"]\n\tpath = ${path}\n\turl = https://github.com/E3SM-Project/ekat.git\n`;
  const clone = world.path("home/Omega");
  const ekat = world.git("externals", "rev-parse", "ekat");
  world.git(clone, "rm", "--cached", "components/omega/external");
  writeFileSync(`${clone}/.gitmodules`, entry, { flag: "a" });
  world.git(clone, "update-index", "--add", ".gitmodules", "--cacheinfo", `160000,${ekat},${path}`);
  world.git(clone, "commit", "-m", "Add a library");
  world.git(clone, "push", "origin", "HEAD:refs/pull/5/head");
  const run = await world.make(["worktree:chrysalis", "--pr", "5", "--push"]);
  expect(run.status, run.stderr).toBe(0);
  expect(existsSync(`${run.targets["worktree:chrysalis"]!.value.dir}/${path}/ekat.h`)).toBe(true);
});

test("a manifest is data: it runs nothing, names no path or option, and grants nothing", async () => {
  const { fork, branch, manifest } = (await world.make(["publish", "--pr", "1", "--push"])).targets.publish!.value;
  const canary = world.path("canary");
  const handOff = (changes: object, target: string) => {
    const files = { "omega_pr_test.yaml": stringify({ ...manifest, ...changes }) };
    world.commit("fork", `refs/heads/${branch}`, files, { from: manifest.test_commit });
    return world.make([target, "--fork", fork, "--branch", branch]);
  };
  expect(parse(world.git("fork", "show", `${branch}:omega_pr_test.yaml`))).toEqual(manifest);

  for (const [field, changes] of Object.entries({
    "rows.0.compiler": { rows: [{ machine: "chrysalis", compiler: "../../../canary", mpi: "openmpi" }] },
    polaris_commit: { polaris_commit: `--upload-pack=touch ${canary}` },
  })) {
    const refused = await handOff(changes, "checkout");
    expect([refused.status, refused.stderr]).toEqual([1, expect.stringContaining(`malformed (${field}: must be`)]);
  }

  const text = `$(touch ${canary}) \`touch ${canary}\` \${{ params.pr }} --submit`;
  const rows = [{ machine: "chrysalis", compiler: "intel", mpi: "openmpi", template: text }];
  const run = await handOff({ rows, notes: text, requester: text, submit: true, "deploy-polaris": true }, "ctest");
  expect([run.status, run.states[`ctest:${row}`]], run.stderr).toEqual([3, "withheld"]);
  expect(run.targets.publish!.value.manifest.notes).toBe(text);
  expect([existsSync(canary), world.activity(row, "ctest")]).toEqual([false, []]);
});
