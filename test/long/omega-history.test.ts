import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { made, until } from "../support/command.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const [machine, row] = ["aurora", "aurora/intel"];
const driver = "components/omega/src/Driver.cpp";
const replacing = (before: string, after: string) => ({ [driver]: (text: string) => text.replace(before, after) });
const runsOf = (world: Sandbox) => world.activity(machine, "suite");
const timeout = 600_000;

test("history finds the lasting changes around a broken merge, and --every the one that is undone", {
  timeout,
}, async () => {
  const world = await sandbox();
  const history = (...flags: string[]) => world.make(["history", "--from", "develop", "--to", "next", ...flags]);
  const changesIn = ({ targets }: Awaited<ReturnType<typeof history>>) =>
    targets[`history:${row}`]!.value.changes.map(({ merges, tasks }: any) => [
      merges.map(({ pr }: any) => pr),
      tasks.length,
    ]);

  const asking = await history();
  expect(asking.status, asking.stderr).toBe(3);
  expect(asking.stderr).toMatch(/6 runs \(up to 6 node-hours\).* 13 runs \(up to 13 node-hours\)/);
  expect(runsOf(world)).toEqual([]);

  // Polaris moves on, and the command is killed, in the middle of the bisection.
  const killed = world.start(["make", "history", "--from", "develop", "--to", "next", "--submit"]);
  await until(() => runsOf(world).length > 2, 200);
  killed.child.kill("SIGKILL");
  world.commit("polaris", "refs/heads/main", { "README.md": "Moved on\n" });
  const bisected = await history("--submit");
  expect(bisected.status, bisected.stderr).toBe(0);
  expect(changesIn(bisected)).toEqual([
    [[103], 2],
    [[108], 3],
  ]);
  expect(bisected.stderr).toMatch(/#103 \| Damp advection a little \| .* `temperature` differs, relative 6.8e-4/);
  expect(bisected.stderr).toContain("#106 does not build");
  expect(runsOf(world)).toHaveLength(8);

  const every = await history("--every", "--submit");
  expect(changesIn(every).flatMap(([merges]: number[][]) => merges)).toEqual([103, 108, 110, 111]);
  expect(new Set(runsOf(world)).size).toBe(12);
  // A bisection uses the runs that exist, and so sees as much for nothing.
  expect(changesIn(await history())).toEqual(changesIn(every));
  expect(runsOf(world)).toHaveLength(12);
  expect(world.git("fork", "for-each-ref")).toBe("");
});

test("a fault of the machine is no verdict, and a change in a broken merge is put down to two", {
  timeout,
}, async () => {
  const world = await sandbox();
  const from = world.git("Omega", "rev-parse", "develop");
  const broken = world.merge(201, "Freshen", replacing("? 34 : 35", "? 33 : Salt"));
  world.merge(202, "Mend", replacing(": Salt", ": 35"));
  const history = () => world.make(["history", "--from", from, "--submit"]);

  world.hook(
    machine,
    `case "$1 $2" in build*${broken.slice(0, 7)}*) echo "error: No space left on device"; exit 1 ;; esac`,
  );
  const spoiled = await history();
  expect([spoiled.status, spoiled.targets[`history:${row}`]!.value]).toEqual([1, null]);
  expect(spoiled.stderr).toContain("no evidence");

  world.hook(machine, null);
  const { status, stderr } = await history();
  expect(status, stderr).toBe(0);
  expect(stderr).toContain("| E3SM-Project/Omega#201 or E3SM-Project/Omega#202 | Freshen; Mend |");
});

test("a merge whose job runs out of time is stepped around, and no other kill is", { timeout }, async () => {
  const world = await sandbox();
  const from = world.git("Omega", "rev-parse", "develop");
  const hanging = world.merge(201, "Hang", { "NEWS.md": "News\n" });
  world.merge(202, "Freshen", replacing("? 34 :", "? 33 :"));
  const stopped = (reason: string) => {
    const stop = `echo ${reason} >~/work/.omega-pipeline/queue/$OMEGA_PIPELINE_JOB_ID/stop; sleep 600`;
    world.hook(machine, `case "$1 $2" in suite*omega-${hanging.slice(0, 7)}*) ${stop} ;; esac`);
    return world.make(["history", "--from", from, "--submit"]);
  };
  expect((await stopped("its node failed")).stderr).toContain("no evidence");
  const { stderr } = await stopped("it ran out of its 3600 seconds");
  expect(stderr).toContain("| E3SM-Project/Omega#201 or E3SM-Project/Omega#202 | Hang; Freshen |");
  expect(stderr).toContain("#201 ran out of time");
});

test("wrong calls are refused before anything is built", async () => {
  const world = await sandbox();
  for (const [args, words] of [
    ["history", `add --from ${world.pinned().slice(0, 10)}`],
    ["history --from next", "Swap them"],
    ["history --from pull/1/head", "git log --first-parent"],
    ["history --from nowhere", "names no commit"],
    ["history --from pinned --pr 1", "does not take --pr"],
    ["nightly report", "a command of its own"],
    ["nightly --from pinned", "chooses its own commits"],
  ] as const) {
    const { status, stderr } = await world.run(["make", ...args.split(" ")]);
    expect([status, stderr]).toEqual([2, expect.stringContaining(words)]);
  }
  expect(world.activity(machine)).toEqual([]);
});

test("nightly fails once for what is new, and leaves the run that a control needs", { timeout }, async () => {
  const world = await sandbox();
  // What is remembered of pull requests neither steers a night nor makes it ask for --pr.
  for (const pr of ["1", "2"]) await world.make(["plan", "--pr", pr, "--rows", "chrysalis/intel"]);
  const nightly = () => world.start(["make", "nightly", "--submit", "--json"]).ended.then(made);
  const night = async (status: number, runs: number) => {
    const ended = await nightly();
    expect([ended.status, runsOf(world).length], ended.stderr).toEqual([status, runs]);
    return ended.targets[`nightly:${row}`]!.value;
  };
  await night(0, 2);
  const before = world.activity(machine);
  expect((await night(0, 2)).markdown).toContain("Nothing has moved");
  expect(world.activity(machine)).toEqual(before);

  const control = await world.make([`control-suite:${row}`, "--pr", "2", "--rows", row, "--push"]);
  expect([control.status, runsOf(world).length], control.stderr).toEqual([0, 2]);

  // The machine spoils a night, and two more overlap.
  world.merge(201, "Freshen", replacing("? 34 :", "? 33 :"));
  world.merge(202, "Describe", { "NEWS.md": "News\n" });
  world.hook(machine, '[ "$1" != build ] || { echo "error: No space left on device"; exit 1; }');
  expect(await night(1, 2)).toBeNull();
  world.hook(machine, null);
  const both = await Promise.all([nightly(), nightly()]);
  expect(both.map(({ status }) => status).sort(), both[0].stderr + both[1].stderr).toEqual([0, 1]);
  const { news } = both.find(({ status }) => status === 1)!.targets[`nightly:${row}`]!.value;
  expect(news).toEqual(Array(4).fill(expect.stringMatching(/`salinity` differs.* since E3SM-Project\/Omega#201\.$/)));
  await night(0, 4);

  world.merge(203, "Break", replacing(": 35", ": Salt"));
  expect((await night(1, 4)).news).toEqual([expect.stringContaining("does not build, since E3SM-Project/Omega#203")]);
  expect((await night(0, 4)).markdown).toContain("does not build");
  world.merge(204, "Mend", replacing(": Salt", ": 35"));
  const last = await night(0, 5);
  expect(last.markdown).toContain("is not as at Polaris's pin");
  expect(last.commits.map(({ pr }: any) => pr)).toEqual([null, 91, 201, 202, 203, 204]);
  expect(last.commits.at(-1).tasks[0].seconds).toBeTypeOf("number");

  const kept = world.path("home/.local/state/omega-pipeline/nightly");
  writeFileSync(`${kept}/${readdirSync(kept)[0]}`, '{"format":2}');
  expect(await nightly()).toMatchObject({ status: 2, stderr: expect.stringContaining("a later version wrote it") });
});

test("the cancel that a waiting history proposes ends its work, whatever pull request is remembered", async () => {
  const world = await sandbox();
  await world.make(["plan", "--pr", "1"]);
  const stall = world.on(machine, "stall");
  writeFileSync(stall, "");
  onTestFinished(() => rmSync(stall));
  world.hook(machine, `while [ -e ${stall} ]; do sleep 0.1; done`);
  const { child, ended } = world.start(["make", "history", "--from", "pinned"]);
  await until(() => world.activity(machine, "build").length > 0);
  child.kill("SIGINT");
  const [, cancel = ""] = /`omega-pipeline (cancel .*)` ends/.exec((await ended).stderr) ?? [];
  expect((await world.run(cancel.split(" "))).stdout).toMatch(/^cancelled +\S*build:aurora/m);
});

test("clean keeps the runs that the next night needs, under a Polaris that no checkout has", { timeout }, async () => {
  const world = await sandbox();
  world.commit("polaris", "refs/heads/main", { "README.md": "Moved on\n" });
  const nightly = async () => [
    (await world.make(["nightly", "--submit", "--deploy-polaris"])).status,
    runsOf(world).length,
  ];
  expect(await nightly()).toEqual([0, 2]);
  const { stdout } = await world.run(["clean", "--keep-days", "0", "--delete"]);
  expect(stdout.match(/the next nightly needs it/g), stdout).toHaveLength(2);
  world.merge(201, "Describe", { "NEWS.md": "News\n" });
  expect(await nightly()).toEqual([0, 3]);
});
