import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type Made, made, until } from "../support/command.ts";
import { type Pbs, startPbs } from "./support/pbs.ts";
import { type RemoteWorld, remoteWorld } from "./support/remote-world.ts";
import { type Slurm, startSlurm } from "./support/slurm.ts";

function resultsOf({ status, stderr, targets }: Made) {
  expect(status, stderr).toBe(0);
  const report = Object.values(targets).find(({ target }) => target.startsWith("report:"))!;
  return report.value.marker.rows.map((row: any) => row.result);
}

/** Each row's two builds, three setups and three jobs, and none of them twice. */
function expectEverythingOnce(remote: RemoteWorld, rows = 1) {
  const once = (lines: string[], count: number) => {
    expect(lines).toEqual([...new Set(lines)]);
    expect(lines).toHaveLength(count * rows);
  };
  once(remote.begun("build"), 2);
  once(remote.submitted(), 3);
  // A build also sets up a suite that is thrown away.
  once(remote.begun(), 10);
}

describe("Perlmutter, over sshd and Slurm", () => {
  let slurm: Slurm;
  beforeAll(async () => {
    slurm = await startSlurm();
  });
  afterAll(() => slurm?.stop());

  const pullRequest = ["--pr", "1", "--rows", "pm-cpu/gnu", "--push"];
  async function perlmutter() {
    const remote = await remoteWorld("perlmutter", slurm.clients());
    onTestFinished(remote.stop);
    return remote;
  }
  const handoffIn = ({ targets }: Made) => {
    const { fork, branch } = targets.publish!.value;
    return ["--fork", fork, "--branch", branch];
  };

  test("the whole run takes one ssh session and no login, and a second run does nothing", async () => {
    const remote = await perlmutter();
    remote.stall("suite*");
    const { ended, child } = remote.start("--pr", "2", "--rows", "pm-cpu/gnu", "--push", "--submit");
    await until(() => remote.submitted().length === 3 || child.exitCode !== null);
    remote.release();
    const run = made(await ended);
    expect(resultsOf(run)).toEqual(["fail"]);
    expect(readFileSync(run.targets["report:pm-cpu"]!.value.path, "utf8")).toMatch(
      /\| (\d+) of \1 passed \| 2 identical, \*\*2 differ\*\* \| not run \| 1 \|/,
    );
    expect(remote.clients.submissions().find((line) => /\/pr2-\S*\/omega_pr /.test(line))).toContain(
      `--dependency=afterany:${run.targets["baseline:pm-cpu/gnu"]!.value.job} `,
    );
    expect([remote.sshd.logins(), remote.sshd.sessions()]).toEqual([1, 1]);

    const queries = remote.clients.calls("query");
    expect(resultsOf(await remote.make())).toEqual(["fail"]);
    expect(remote.clients.calls("query")).toEqual(queries);
    expectEverythingOnce(remote);
  });

  test("a push of docs joins the jobs in the queue, and Polaris's pull request is cancelled apart", async () => {
    const remote = await perlmutter();
    remote.stall("suite*");
    const queued = async (jobs: number, ...args: string[]) => {
      const { child, ended } = remote.start(...args, "--rows", "pm-cpu/gnu", "--submit");
      await until(() => remote.submitted().length >= jobs || child.exitCode !== null);
      child.kill("SIGINT");
      await ended;
    };
    await queued(3, "--pr", "2", "--push");
    await queued(5, "--polaris-pr", "2", "--deploy-polaris");
    const env = { ...remote.clients.env, ...remote.sshd.env };
    expect((await remote.world.start(["cancel", "--polaris-pr", "2"], env).ended).status).toBe(0);
    remote.world.git("Omega", "update-ref", "refs/pull/2/head", "docs-push");
    remote.release();
    const docs = await remote.make("--pr", "2", "--rerun", "pin", "--push", "--expect-diffs", "cosine_bell=a blend");
    expect([resultsOf(docs), remote.submitted().length, remote.begun("build").length]).toEqual([["fail"], 5, 3]);
    const polaris = await remote.make("--polaris-pr", "2", "--submit");
    expect(resultsOf(polaris)).toEqual(["fail"]);
    expect(remote.submitted().filter((dir) => /^polaris_pr2.*omega_pr$/.test(dir))).toHaveLength(2);
  });

  test("a history that was detached goes on, and a night uses its runs", async () => {
    const { world, clients, sshd, submitted } = await perlmutter();
    const make = async (...args: string[]) => {
      const words = ["make", ...args, "--rows", "pm-cpu/gnu", "--submit", "--json"];
      return made(await world.start(words, { ...clients.env, ...sshd.env }).ended);
    };
    world.merge(201, "Freshen", { "components/omega/src/Driver.cpp": (text) => text.replace("? 34 :", "? 33 :") });
    const history = ["history", "--from", "pinned"];
    expect((await make(...history, "--detach")).status).toBe(4);
    await until(() => submitted().length >= 2);
    const { status, stderr, targets } = await make(...history);
    expect(status, stderr).toBe(0);
    expect(targets["history:pm-cpu/gnu"]!.value.changes).toMatchObject([{ merges: [{ pr: 201, title: "Freshen" }] }]);
    const jobs = submitted();
    expect(jobs).toEqual([...new Set(jobs)]);

    expect(await make("nightly")).toMatchObject({ status: 1, stderr: expect.stringContaining("Omega#201") });
    expect((await make("nightly")).status).toBe(0);
    expect(submitted()).toEqual(jobs);
  });

  test("a run begun from the laptop is finished on the login node", async () => {
    const remote = await perlmutter();
    remote.stall("build*/pr1-*");
    const laptop = remote.start(...pullRequest, "--submit");
    await until(() => remote.begun("build").length === 2 && remote.submitted().length === 1);
    laptop.child.kill("SIGKILL");
    await remote.sshd.killMaster();

    const branch = /omega-pr-test\/1-[0-9a-f]+$/m.exec(remote.world.git("fork", "for-each-ref"))![0];
    const finishing = remote.makeOnLoginNode(
      "--fork",
      "git@github.com:requester/E3SM.git",
      "--branch",
      branch,
      "--submit",
    );
    remote.release();
    expect(resultsOf(await finishing)).toEqual(["pass"]);
    expectEverythingOnce(remote);
  });

  test("a run begun on the login node is finished from the laptop", async () => {
    const remote = await perlmutter();
    await remote.sshd.killMaster();
    const published = await remote.make(...pullRequest);
    expect([published.status, remote.begun()], published.stderr).toEqual([4, []]);

    remote.stall("suite*");
    const loginNode = await remote.makeOnLoginNode(...handoffIn(published), "--submit", "--detach");
    expect(loginNode.status, loginNode.stderr).toBe(4);
    await until(() => remote.submitted().length === 3);

    await remote.sshd.openMaster();
    const laptop = remote.start();
    await until(() => /job \d+ is/.test(laptop.seen.stderr) || laptop.child.exitCode !== null);
    remote.release();
    expect(resultsOf(made(await laptop.ended))).toEqual(["pass"]);
    expectEverythingOnce(remote);
  });

  test("with Node on the host, --detach returns before any build ends, and the laptop is not missed", async () => {
    const remote = await perlmutter();
    remote.stall("build*");
    const detached = await remote.make(...pullRequest, "--submit", "--detach");
    expect([detached.status, remote.submitted()], detached.stderr).toEqual([4, []]);
    expect(detached.text).toContain("perlmutter goes on by itself");
    await remote.sshd.killMaster();
    remote.release();
    await until(() => remote.begun("suite").length === 2 && remote.begun("ctest").length === 1);

    await remote.sshd.openMaster();
    expect(resultsOf(await remote.make())).toEqual(["pass"]);
    expectEverythingOnce(remote);
  });

  test("without Node, --detach stays until the last job is submitted, and says so", async () => {
    const remote = await perlmutter();
    remote.hideNode();
    remote.stall("build*");
    const { seen, child, ended } = remote.start(...pullRequest, "--submit", "--detach");
    await until(() => remote.begun("build").length > 0 && seen.stderr.includes("must stay open"));
    expect(seen.stderr).toMatch(/must stay open until \d+ more targets are built.* 3 jobs are still to be submitted/);
    expect(child.exitCode).toBeNull();

    remote.stall("suite*");
    expect((await ended).status, seen.stderr).toBe(4);
    expect(remote.submitted()).toHaveLength(3);
  });
});

// The cases follow one another in one world.
describe("Aurora, over sshd and the PBS fake", () => {
  let pbs: Pbs;
  let remote: RemoteWorld;
  let first: Made;
  beforeAll(async () => {
    pbs = startPbs();
    remote = await remoteWorld("aurora", pbs);
  });
  afterAll(() => Promise.all([remote?.stop(), pbs?.stop()]));

  test("the whole run passes, with each row's jobs queued one behind another", async () => {
    remote.stall("suite*|ctest\\ *");
    const { ended, child } = remote.start("--pr", "1", "--push", "--submit");
    await until(() => remote.submitted().length === 6 || child.exitCode !== null);
    const jobs = pbs.submissions().map((line, index) => ({ line, id: String(index + 1) }));
    remote.release();
    first = made(await ended);
    expect(resultsOf(first)).toEqual(["pass", "pass"]);
    expectEverythingOnce(remote, 2);

    for (const row of [/\/aurora_intel[_/]/, /\/aurora_intelgpu[_/]/]) {
      const chain = jobs.filter(({ line }) => row.test(line));
      const parents = chain.map(({ id }) => pbs.attribute(id, "depend")!.match(/(?<=:)\d+/g) ?? []);
      expect(parents).toEqual([[], [chain[0]!.id], expect.arrayContaining([chain[1]!.id])]);
    }
    for (const { id } of jobs)
      expect([pbs.attribute(id, "queue"), pbs.attribute(id, "walltime")]).toEqual(["capacity", "3600"]);
  });

  test("a suite killed at its wall time resumes in place with --walltime, and no key changes", async () => {
    const suite = "suite:aurora/intel";
    remote.world.hook("aurora", 'case "$1 $2" in task*/cosine_bell) sleep 600 ;; esac');
    const killed = await remote.make("--submit", "--rerun", suite, "--walltime", "aurora/intel=20s");
    expect(killed.targets[suite]).toMatchObject({ state: "failed", reason: expect.stringMatching(/wall time/) });
    expect(killed.targets[suite]!.reason).toMatch(/after [1-3] of 4 tasks/);

    remote.world.hook("aurora", null);
    const before = remote.world.activity("aurora").length;
    const resumed = await remote.make("--submit", "--walltime", "aurora/intel=2h");
    expect(resultsOf(resumed)).toEqual(["pass", "pass"]);
    expect(remote.world.activity("aurora").slice(before)).toEqual([`suite ${first.targets[suite]!.value.dir}`]);
    expect(pbs.submissions().at(-1)).toContain("walltime=02:00:00");

    // The new run is listed and compared again.
    const keysOnHost = ({ targets }: Made) =>
      Object.values(targets).flatMap(({ target, key, host }: any) =>
        host && !/^(fields|compare):/.test(target) ? [`${target} ${key}`] : [],
      );
    expect(keysOnHost(first)).toEqual(expect.arrayContaining(keysOnHost(resumed)));
    expect(keysOnHost(resumed)).toContain(`${suite} ${first.targets[suite]!.key}`);
  });
});
