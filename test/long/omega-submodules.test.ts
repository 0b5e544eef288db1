// Where a tree's submodules come from, on a machine that has no ssh key for GitHub.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { scratch } from "../support/command.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

// The cases follow one another in one world.
let world: Sandbox;
beforeAll(async () => {
  world = await sandbox();
});

async function treeOf(pr: number, name = "worktree"): Promise<string> {
  const run = await world.make([`${name}:chrysalis`, "--pr", `${pr}`, "--push"]);
  expect(run.status, run.stderr).toBe(0);
  return run.targets[`${name}:chrysalis`]!.value.dir;
}

/** Commits an edit of `.gitmodules` and a submodule at `path`, and gives the commit. */
function withSubmodule(
  repository: string,
  from: string,
  ref: string,
  path: string,
  commit: string,
  edit: (text: string) => string,
) {
  const tree = scratch();
  world.git(repository, "worktree", "add", "--detach", tree, from);
  const file = `${tree}/.gitmodules`;
  writeFileSync(file, edit(existsSync(file) ? readFileSync(file, "utf8") : ""));
  world.git(tree, "update-index", "--add", ".gitmodules", "--cacheinfo", `160000,${commit},${path}`);
  world.git(tree, "commit", "-m", "Change a submodule");
  world.git(tree, "update-ref", ref, "HEAD");
  return world.git(tree, "rev-parse", "HEAD");
}

const entry = (path: string, url: string) => `[submodule "${path}"]\n\tpath = ${path}\n\turl = ${url}\n`;

test("ssh and relative addresses are read over https, at every depth", async () => {
  const options = world.git("externals", "rev-parse", "options");
  const inner = () => entry("kokkos", "ssh://git@github.com/E3SM-Project/options.git");
  const ekat = withSubmodule("externals", "ekat", "refs/heads/nested", "kokkos", options, inner);
  withSubmodule("Omega", "develop", "refs/pull/5/head", "externals/ekat", ekat, (text) =>
    text.replace(/https:.*cime/, "../cime").replaceAll("https://github.com/", "git@github.com:"),
  );
  const tree = await treeOf(5);
  expect(["externals/ekat/kokkos/options.h", "cime/cime.h"].filter((file) => !existsSync(`${tree}/${file}`))).toEqual(
    [],
  );
});

test("a pull request that moves a submodule gets the new address, and the next one the old", async () => {
  const scorpio = world.commit("polaris", "refs/heads/scorpio", { "moved.h": "" }, { from: "main" });
  const bare = withSubmodule("polaris", scorpio, "refs/heads/scorpio", "e3sm_submodules/Omega", world.pinned(), () =>
    entry("e3sm_submodules/Omega", "none\n\tupdate = none"),
  );
  withSubmodule("Omega", "develop", "refs/pull/6/head", "externals/scorpio", bare, (text) =>
    text.replace("scorpio.git", "polaris.git"),
  );
  expect(existsSync(`${await treeOf(6)}/externals/scorpio/moved.h`)).toBe(true);
  expect(existsSync(`${await treeOf(1)}/externals/scorpio/scorpio.h`)).toBe(true);
});

test("a tree that the utility has made again gets its other submodules back", async () => {
  const ekat = world.git("externals", "rev-parse", "ekat");
  withSubmodule(
    "Omega",
    "develop",
    "refs/pull/7/head",
    "components/mpas",
    ekat,
    (text) => text + entry("components/mpas", "git@github.com:E3SM-Project/ekat.git"),
  );
  const tree = await treeOf(7, "coupled-worktree");
  world.git(tree, "submodule", "deinit", "--force", "components/mpas");
  const ready = readFileSync(`${tree}.ready`);
  rmSync(`${tree}.ready`);
  writeFileSync(`${tree}.ready`, ready);
  expect(existsSync(`${await treeOf(7, "coupled-worktree")}/components/mpas/ekat.h`)).toBe(true);
});

test("submodules out of reach block the coupled cases, and are no mistake in the pipeline", async () => {
  renameSync(world.bare("externals"), world.path("github/away"));
  const run = await world.make(["coupled:chrysalis", "--pr", "2", "--push", "--submit"]);
  expect(run.status, run.stderr).toBe(1);
  expect(run.targets["worktree:chrysalis"]!.reason).toContain("Could not check out the submodules");
  expect(run.states["coupled-case:chrysalis/intel/ERS_D.T62_oQU240.COMEGA-IAF"]).toBe("blocked");
});
