import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { run, scratch, writeFiles } from "../support/command.ts";
import { project } from "../support/project.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

// The cases follow one another in one world.
let world: Sandbox;
beforeAll(async () => {
  world = await sandbox();
});
const work = (...parts: string[]) => world.on("chrysalis", "work", ...parts);

test("doctor finds the sandbox sound, and changes nothing", async () => {
  const { status, text } = await world.run(["doctor"]);
  expect(status, text).toBe(0);
  expect(text).toMatch(/ok +pm-gpu\/gnugpu .*load_polaris/);
  expect(readdirSync(work())).toEqual([]);
});

test("doctor names every machine's problem at once, with its cure", async () => {
  rmSync(world.loadScript("aurora/intelgpu"));
  rmSync(world.on("frontier", "Omega"), { recursive: true });
  const { status, stdout } = await world.run(["doctor", "--json"]);
  expect(status).toBe(1);
  expect(JSON.parse(stdout).checks.filter(({ state }: any) => state === "problem")).toMatchObject([
    { host: "aurora", check: "aurora/intelgpu", text: expect.stringContaining("./deploy.py --machine aurora") },
    { host: "frontier", check: "omega_repo", text: expect.stringContaining("Clone E3SM-Project/Omega") },
  ]);
});

test("doctor tries on each host what a first run does there", async () => {
  const other = await sandbox();
  const append = (path: string, text: string) => writeFileSync(path, text, { flag: "a" });
  append(other.on("aurora", ".bash_profile"), "unset USER\n");
  const config = other.on("chrysalis", ".gitconfig");
  writeFileSync(config, readFileSync(config, "utf8").replace("externals.git", "unreachable.git"));
  rmSync(other.on("frontier", "e3sm-unified"), { recursive: true });
  append(other.loadScript("pm-gpu/gnugpu"), "echo 'ERROR: no module cudatoolkit'; return 1\n");
  const moved = `160000,${"1".repeat(40)},e3sm_submodules/Omega`;
  other.git(other.on("chrysalis", "polaris"), "update-index", "--cacheinfo", moved);
  const found = async (...args: string[]) =>
    JSON.parse((await other.run(["doctor", "--json", ...args])).stdout)
      .checks.filter(({ state, check }: any) => state !== "ok" && !["node", "space"].includes(check))
      .map(({ host, state, check, text }: any) => `${host} ${state} ${check}: ${text}`);
  expect(await found()).toEqual([
    expect.stringMatching(/^aurora problem build shell: .*USER is not set/),
    expect.stringMatching(/^chrysalis problem repositories: Git cannot read https:.*, nor 3 more/),
    expect.stringMatching(/^chrysalis note chrysalis.intel: .*e3sm_submodules.Omega, so Polaris records it as dirty/),
    expect.stringMatching(/^frontier problem coupled: .*--coupled none/),
    expect.stringMatching(/^perlmutter problem pm-gpu.gnugpu: .*no module cudatoolkit.*deploy.py --machine pm-gpu/),
  ]);
  expect(await found("--rows", "frontier/craygnu", "--coupled", "none")).toEqual([]);
});

test("doctor offers a settings file, and never replaces one", async () => {
  const cwd = scratch();
  const doctor = (...args: string[]) =>
    run(["doctor", ...args], { cwd, env: { GITHUB_API_URL: "http://127.0.0.1:0" } });
  const file = ".home/.config/polaris_pr_test.cfg";
  expect(await doctor()).toMatchObject({ status: 1, stdout: expect.stringMatching(/--write-settings.*work_base =/s) });
  expect(existsSync(`${cwd}/${file}`)).toBe(false);
  await doctor("--write-settings");
  expect(readFileSync(`${cwd}/${file}`, "utf8")).toContain("[machines]");
  writeFiles(cwd, { [file]: "mine" });
  expect((await doctor("--write-settings")).status).toBe(2);
  expect(readFileSync(`${cwd}/${file}`, "utf8")).toBe("mine");
});

test("doctor checks another pipeline's hosts", async () => {
  const p = project("hosts: { good: {}, bad: { root: file/below } }\ntargets: { a: { run: 'true' } }", { file: "" });
  const { checks } = JSON.parse((await p.run(["doctor", "--json"])).stdout);
  expect(checks.filter(({ state }: any) => state === "problem")).toMatchObject([{ host: "bad", check: "space" }]);
});

const clean = async () => {
  const { status, stdout, text } = await world.run(["clean", "--pr", "", "--keep-days", "0", "--delete", "--json"]);
  const { items } = JSON.parse(stdout).hosts.find(({ host }: any) => host === "chrysalis");
  return { status, text, reason: (path: string) => items.find((item: any) => item.path === work(path))?.reason };
};
const stale = (digit: number) => `baselines/chrysalis_intel_polaris-0000000_omega-${`${digit}`.repeat(7)}`;
let home: string;

test("clean deletes nothing while GitHub cannot be read", async () => {
  const made = await world.make(["build", "baseline-build", "--pr", "1", "--rows", "chrysalis/intel", "--push"]);
  expect(made.status, made.text).toBe(0);
  home = readdirSync(work()).find((name) => name.startsWith("pr1-"))!;
  writeFiles(work(), {
    [`${stale(1)}/omega_pr/provenance`]: "",
    [`${stale(2)}/omega_pr/provenance`]: "",
    "pr7-aaaaaaa/chrysalis_intel/setup.json": JSON.stringify({ baseline_work_dir: work(stale(1), "omega_pr") }),
    "pr8-bbbbbbb/chrysalis_intel/omega_pr/job_id": "99\n",
    "polaris-pr9-ccccccc/x": "",
    "notes/x": "",
    "omega/dddddddddddd.ready": "",
  });
  symlinkSync(work("notes"), work("pr9-eeeeeee"));
  symlinkSync(work(), world.path("link"));
  writeFiles(world.path("github"), { "faults.json": JSON.stringify([{ on: "polaris/pulls", status: 403 }]) });
  const { status, text } = await clean();
  expect(status).toBe(1);
  expect(text).not.toMatch(/^ *deleted/m);
  expect(existsSync(work("pr8-bbbbbbb"))).toBe(true);
});

test("clean keeps an open pull request's runs, posted or not, until one of its present head is there", async () => {
  writeFiles(work(), { "pr1-0000000.0000000/x": "", "pr3-0000000.0000000/x": "" });
  const { stdout } = await world.run(["clean", "--pr", "", "--keep-days", "0", "--json"]);
  const { items } = JSON.parse(stdout).hosts.find(({ host }: any) => host === "chrysalis");
  const fates = [home, "pr1-0000000.0000000", "pr3-0000000.0000000"].map((name) =>
    items.find((item: any) => item.path === work(name)),
  );
  expect(fates).toMatchObject([
    { state: "kept", reason: "pull request 1 is open" },
    { state: "unused", reason: "its pull request has a run of a newer head" },
    { state: "kept", reason: "pull request 3 is open" },
  ]);
  rmSync(work("pr3-0000000.0000000"), { recursive: true });
});

test("clean keeps what is cited, what that uses, and the checkout's baseline", async () => {
  writeFiles(world.path("github"), {
    "pulls/1.json": JSON.stringify({ body: `Built in ${work(home, "chrysalis_intel/build")}.` }),
    "comments/2/20001.json": JSON.stringify({ body: `See \`${world.path("link/pr7-aaaaaaa/gone.log")}\`` }),
  });
  const trees = readdirSync(work("omega")).filter((name) => !name.startsWith("dddddddddddd"));
  const { status, text, reason } = await clean();
  expect(status, text).toBe(0);
  expect(reason(home)).toBe("E3SM-Project/Omega#1 cites it");
  expect(reason(stale(1))).toBe(`${work("pr7-aaaaaaa")} uses it`);
  expect(readdirSync(work("omega"))).toEqual(trees);
  expect(readdirSync(work("baselines"))).toHaveLength(2);
  expect([stale(2), "pr8-bbbbbbb"].filter((path) => existsSync(work(path)))).toEqual([]);
});

test("once the pull requests close, their runs go, and their trees through git", async () => {
  const closed = JSON.stringify({ state: "closed" });
  writeFiles(world.path("github"), { "pulls/1.json": closed, "pulls/2.json": closed });
  const pinned = world.pinned().slice(0, 12);
  const other = readdirSync(work("omega")).find((name) => name.length === 12 && name !== pinned);
  writeFiles(work("omega"), { [`${other}.all-submodules`]: "" });
  const { status, text } = await clean();
  expect(status, text).toBe(0);
  expect(readdirSync(work()).sort()).toEqual([
    ".omega-pipeline",
    "baselines",
    "notes",
    "omega",
    "polaris-pr9-ccccccc",
    "pr9-eeeeeee",
  ]);
  expect(readdirSync(work("omega"))).toEqual([pinned, `${pinned}.ready`]);
  expect(world.git(world.on("chrysalis", "Omega"), "worktree", "list")).not.toContain(other);
  const again = await world.make(["baseline-build", "worktree", "--pr", "1"]);
  expect(again.states).toMatchObject({ "baseline-build:chrysalis/intel": "cached", "worktree:chrysalis": "built" });
});

test("clean removes a row's deployment, and no copy that is only named like one", async () => {
  const [ours, ...copies] = [
    "polaris/ffffffffffff-chrysalis_intel",
    "polaris/ffffffffffff-my_copy",
    "omega/ffffffffffff-chrysalis_intel",
  ];
  writeFiles(work(), Object.fromEntries([ours, ...copies].map((dir) => [`${dir}/x`, ""])));
  const { status, text } = await clean();
  expect(status, text).toBe(0);
  expect([ours, ...copies].filter((dir) => existsSync(work(dir)))).toEqual(copies);
});
