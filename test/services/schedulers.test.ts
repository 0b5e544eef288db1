import { existsSync, mkdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, test } from "vitest";
import { batchSystems } from "../../resources/schedulers/environment.ts";
import { until } from "../support/command.ts";
import { type Pbs, startPbs } from "./support/pbs.ts";
import { queueOn } from "./support/queue.ts";
import { type Slurm, startSlurm } from "./support/slurm.ts";

let slurm: Slurm;
let pbs: Pbs;
let forgetful: Pbs;
beforeAll(async () => {
  [pbs, forgetful] = [startPbs(), startPbs({ history: false })];
  slurm = await startSlurm();
});
afterAll(() => Promise.all([slurm, pbs, forgetful].map((server) => server?.stop())));

const held = "until [ -e go ]; do sleep 0.2; done";
const reused = { phase: "ended" };
const queues = {
  local: () => queueOn("local"),
  slurm: () => queueOn("slurm", slurm.clients()),
  pbs: () => queueOn("pbs", pbs.clients()),
  "pbs without history": () => queueOn("pbs", forgetful.clients()),
};

describe.concurrent.each(Object.keys(queues) as (keyof typeof queues)[])("the contract, on %s", (name) => {
  test("a job runs once, with its variables and its log, and is found by its token", async ({ expect }) => {
    const queue = queues[name]();
    const log = join(queue.dir, "100%j it's.log");
    const id = await queue.submit(`echo "$WORD"; echo oops >&2; ${held}`, { token: "t-1", log, variables: ["WORD"] });
    await until(async () => (await queue.state(id)).phase === "running");
    expect([await queue.find("t-1"), await queue.find("t-")]).toEqual([id, null]);
    queue.release();
    expect((await queue.end(id)).killed).toBeUndefined();
    expect(readFileSync(log, "utf8")).toBe('a "b" \\c\noops\n');
  });

  test("a job waits for those before it, and runs though they fail; failing is not being killed", async ({
    expect,
  }) => {
    const queue = queues[name]();
    const first = await queue.submit(`${held}; echo first >>order; exit 3`);
    const second = await queue.submit("echo second >>order", { behind: [first] });
    await until(async () => {
      const state = await queue.state(second);
      return state.phase === "queued" && /behind|Dependency/.test(state.reason ?? "");
    });
    queue.release();
    expect([(await queue.end(first)).killed, (await queue.end(second)).killed]).toEqual([undefined, undefined]);
    expect(readFileSync(join(queue.dir, "order"), "utf8")).toBe("first\nsecond\n");
  });

  test("cancel ends a job, queued or running, and may be repeated", async ({ expect }) => {
    const queue = queues[name]();
    const first = await queue.submit(`touch started; ${held}`);
    const second = await queue.submit("touch ran", { behind: [first] });
    await until(() => existsSync(join(queue.dir, "started")));
    for (const id of [second, first]) {
      await queue.cancel(id);
      const end = await queue.end(id);
      expect(end.dropped).toBeFalsy();
      if (name !== "pbs without history") expect(end.killed).toMatch(/cancelled/);
      await queue.cancel(id);
    }
    expect(existsSync(join(queue.dir, "ran"))).toBe(false);
  });

  test("a job that was never issued has ended, alone or among others", async ({ expect }) => {
    const queue = queues[name]();
    expect(await queue.state("99999")).toEqual({ phase: "ended" });
    const id = await queue.submit(held);
    const states = await Promise.all([id, "99998", "not an id"].map(queue.state));
    expect(states.map(({ phase }) => phase === "ended")).toEqual([false, true, true]);
    await queue.cancel(id);
  });

  test("a missing script is refused, and silence is unsure", async ({ expect }) => {
    const queue = queues[name]();
    const reply = await queue.reply({ script: "missing.sh" });
    expect([queue.scheduler.idIn(reply), queue.scheduler.refusal(reply)]).toEqual([null, "refused"]);
    expect(queue.scheduler.refusal("")).toBe("unsure");
  });
});

describe.concurrent.each(["slurm", "pbs"] as const)("the clients of %s", (name) => {
  const open = (env = {}) => {
    const clients = { slurm, pbs }[name].clients();
    return { clients, queue: queueOn(name, clients, env) };
  };

  test("all who ask together share a query, which never answers for a later job", async ({ expect }) => {
    const { clients, queue } = open({ OMEGA_PIPELINE_POLL: "30" });
    const ids = [await queue.submit(held), await queue.submit(held), await queue.submit(held)];
    await Promise.all(Array.from({ length: 100 }, (_, index) => queue.state(ids[index % 3]!))).then(() =>
      queue.state(ids[0]!),
    );
    expect(clients.calls("query")).toHaveLength(1);
    expect((await queue.state(await queue.submit(held))).phase).not.toBe("ended");
    expect(clients.calls("query")).toHaveLength(2);
    queue.release();
  });

  test("a job is ours only with our token, at no further query", async ({ expect }) => {
    const { clients, queue } = open({ OMEGA_PIPELINE_POLL: "30" });
    const id = await queue.submit("true", { token: "mine-12", options: [name === "pbs" ? "-h" : "--hold"] });
    const states = await Promise.all([
      queue.state(id),
      ...["mine-12", "mine-1", "theirs-1"].map((t) => queue.stateBy(id, t)),
    ]);
    expect(states).toMatchObject([{ phase: "queued" }, { phase: "queued" }, reused, reused]);
    expect(clients.calls("query")).toHaveLength(1);
    await queue.cancel(id);
    await queue.end(id);
    expect(await queue.stateBy(id, "mine-12")).toMatchObject({ killed: "it was cancelled" });
    expect(await queue.stateBy(id, "mine-1")).toEqual(reused);
  });

  test.for(["CAMPUS\\guest", "a\\\\b%j%%\\", "a:b,c d%j"])("the log may be in %s", async (folder, { expect }) => {
    const { queue } = open();
    const log = join(queue.dir, folder, "job.log");
    mkdirSync(join(queue.dir, folder));
    expect((await queue.end(await queue.submit("echo hello", { log }))).killed).toBeUndefined();
    expect(readFileSync(log, "utf8")).toBe("hello\n");
  });

  test("a script's name may start with a dash", async ({ expect }) => {
    const { queue } = open();
    renameSync(join(queue.dir, queue.script("touch ran")), join(queue.dir, "-job.sh"));
    await queue.end(queue.scheduler.idIn(await queue.reply({ script: "-job.sh" }))!);
    expect(existsSync(join(queue.dir, "ran"))).toBe(true);
  });

  test.for(["down", "timeout", "garble", "hang"] as const)("%s is unknown, never ended", async (fault, { expect }) => {
    const { clients, queue } = open(fault === "hang" ? { OMEGA_PIPELINE_QUERY_TIMEOUT: "1" } : {});
    clients.fault("query", fault);
    const reason = { down: /connect/, timeout: /timed out|End of File/, garble: /not be read/, hang: /in time/ }[fault];
    expect(await queue.state("99999")).toEqual({ phase: "unknown", reason: expect.stringMatching(reason) });
    expect(await queue.find("t-none")).toBeUndefined();
  });

  test("a cancel that was not heard fails", async ({ expect }) => {
    const { clients, queue } = open();
    clients.fault("cancel", "down");
    await expect(queue.cancel("99999")).rejects.toThrow();
  });

  test.for([{ queue: "nowhere" }, { options: ["--no-such"] }])("%o is refused", async (options, { expect }) => {
    const { queue } = open();
    const reply = await queue.reply({ script: queue.script("true"), ...options });
    expect(queue.scheduler.refusal(reply), reply).toBe("refused");
  });
});

describe.concurrent("Slurm", () => {
  test("options override the header, and the job keeps its name and its log's", async ({ expect }) => {
    const queue = queues.slurm();
    const header = ["job-name=polaris_omega_pr", "output=polaris_omega_pr.o%j", "time=00:30:00", "partition=debug"];
    const id = await queue.submit(
      "echo hello",
      { queue: "batch", walltime: 3600 },
      header.map((line) => `#SBATCH --${line}`),
    );
    await queue.end(id);
    expect(await slurm.admin("squeue", "-h", "-t", "all", "-j", id, "-o", "%j %P %l")).toBe(
      "polaris_omega_pr batch 1:00:00",
    );
    expect(readFileSync(join(queue.dir, `polaris_omega_pr.o${id}`), "utf8")).toBe("hello\n");
  });

  test("another job's comment and name spoil no listing, and a site may add to ours", async ({ expect }) => {
    const queue = queues.slurm();
    const id = await queue.submit("true", { queue: "closed", token: "t-added" });
    await slurm.admin("scontrol", "update", `JobId=${id}`, "Comment=site|a\nt-added;b\n");
    const odd = `a|b\n${id}|CANCELLED|0|None|\n3 more`;
    const other = await slurm.admin("sbatch", "--parsable", "--hold", `--comment=${odd}`, `-J${odd}`, "--wrap=true");
    const states = await Promise.all([queue.stateBy(id, "t-added"), queue.stateBy(other, "t-lost")]);
    expect(states).toMatchObject([{ phase: "queued" }, reused]);
    expect([await queue.find("t-added"), await queue.find("t-lost")]).toEqual([id, null]);
  });

  test("a job whose comment was replaced is known by its script", async ({ expect }) => {
    const queue = queues.slurm();
    const [ours, earlier] = ["omega-pipeline-ab-2", "omega-pipeline-ab-1"];
    const stateWith = async (folder: string, comment: string) => {
      const script = join(queue.dir, folder, "job.sh");
      mkdirSync(join(queue.dir, folder), { recursive: true });
      renameSync(join(queue.dir, queue.script("true")), script);
      const id = await slurm.admin("sbatch", "--parsable", "--hold", `--comment=${comment}`, script);
      return (await queue.stateBy(id, ours)).phase;
    };
    expect(await stateWith(".omega-pipeline/a", "the site's")).toBe("queued");
    expect(await stateWith(`.omega-pipeline/${ours}`, "the site's")).toBe("queued");
    expect(await stateWith(`.omega-pipeline/${earlier}`, "the site's")).toBe("ended");
    expect(await stateWith(".omega-pipeline/a", earlier)).toBe("ended");
    expect(await stateWith("thesis", "the site's")).toBe("ended");
  });

  test.for([
    { options: ["--export=NONE"], variables: ["WORD"] },
    { options: ["--export", "HOME"], variables: ["WORD"] },
    { env: { SBATCH_EXPORT: "NONE" }, variables: ["WORD"] },
    { env: { SBATCH_EXPORT: "NONE" }, variables: [] },
    { env: { SLURM_EXPORT_ENV: "NONE" }, variables: [] },
  ])("srun passes the script's variables on with %j", async ({ env, ...job }, { expect }) => {
    const queue = queueOn("slurm", slurm.clients(), env as Record<string, string>);
    const body = `${batchSystems.jobPrelude}\nexport OWN=7\nsrun -n1 /bin/sh -c 'printf "%s\\n" "$OWN" "$WORD"' >seen`;
    await queue.end(await queue.submit(body, job));
    const [own, word] = readFileSync(join(queue.dir, "seen"), "utf8").split("\n");
    expect(own).toBe("7");
    if (job.variables.length > 0) expect(word).toBe('a "b" \\c');
  });

  test("the user's defaults for squeue and scancel hide nothing", async ({ expect }) => {
    const env = { SQUEUE_PARTITION: "batch", SQUEUE_USERS: "nobody", SQUEUE_FORMAT2: "name", SCANCEL_STATE: "RUNNING" };
    const queue = queueOn("slurm", slurm.clients(), env);
    const id = await queue.submit("true", { queue: "closed", token: "t-defaults" });
    expect([(await queue.state(id)).phase, await queue.find("t-defaults")]).toEqual(["queued", id]);
    await queue.cancel(id);
    expect((await queue.end(id)).killed).toBe("it was cancelled");
  });

  test.runIf(process.getuid?.() === 0)("another user's job is followed", async ({ expect }) => {
    const id = await slurm.admin("sbatch", "--parsable", "--uid=nobody", "-D/", "--hold", "--wrap=true");
    const queue = queues.slurm();
    const isHeld = { phase: "queued", reason: expect.stringMatching(/JobHeld/) };
    expect(await queue.state(id)).toEqual(isHeld);
    const ours = await queue.submit("true", { options: ["--hold"] });
    expect(await Promise.all([ours, id].map(queues.slurm().state))).toEqual([isHeld, isHeld]);
  });

  test("a job that cannot be launched says so", async ({ expect }) => {
    const queue = queues.slurm();
    const id = await queue.submit("true", { log: join(queue.dir, "missing/log") });
    expect((await queue.end(id)).killed).toBe("it could not be launched");
  });

  test("an array has ended only when all its parts have", async ({ expect }) => {
    const queue = queues.slurm();
    const id = await queue.submit(`[ $SLURM_ARRAY_TASK_ID = 1 ] || ${held}`, { options: ["--array=0-1"] });
    await until(async () => (await slurm.admin("squeue", "-h", "-t", "CD", "-j", id)) !== "");
    expect((await queue.state(id)).phase).toBe("running");
    queue.release();
    await queue.end(id);
  });
});

describe.concurrent("PBS", () => {
  test.for(["pbs", "pbs without history"] as const)(
    "%s: jobs behind one that is deleted from the queue are stuck, and are left alone",
    async (name, { expect }) => {
      const queue = queues[name]();
      const first = await queue.submit("true", { options: ["-h"] });
      const second = await queue.submit("true", { behind: [first] });
      const third = await queue.submit("true", { behind: [second] });
      expect(await queue.state(third)).toEqual({ phase: "queued", reason: `held behind ${second}` });
      await queue.cancel(first);
      expect((await queue.end(first)).dropped).toBeUndefined();
      for (const id of [third, second])
        await expect.poll(() => queue.state(id)).toMatchObject({ phase: "queued", stuck: { dropped: true } });
    },
  );

  test("jobs behind one that is deleted while it waits for another are dropped, and it is not", async ({ expect }) => {
    const queue = queues.pbs();
    const first = await queue.submit("true", { behind: [await queue.submit("true", { options: ["-h"] })] });
    const second = await queue.submit("true", { behind: [first] });
    const third = await queue.submit("true", { behind: [second] });
    await queue.cancel(first);
    const ends = await Promise.all([first, second, third].map(queue.end));
    expect(ends.map(({ dropped }) => dropped)).toEqual([undefined, true, true]);
  });

  test("two nodes are two nodes", async ({ expect }) => {
    const queue = queues.pbs();
    await queue.end(await queue.submit('cp "$PBS_NODEFILE" nodes', { nodes: 2, tasks: 8 }));
    expect(readFileSync(join(queue.dir, "nodes"), "utf8")).toBe("node1\nnode2\n");
  });

  test("many jobs are listed and searched in time, though each connection is slow", async ({
    expect,
    onTestFinished,
  }) => {
    const slow = startPbs();
    onTestFinished(slow.stop);
    const queue = queueOn("pbs", slow, { OMEGA_PIPELINE_QUERY_TIMEOUT: "11" });
    const ids: string[] = [];
    for (let count = 1; count <= 6; count++) ids.push(await queue.submit("true", { token: `t-${count}` }));
    await until(() => slow.unfinished().length === 0);
    // A connection for each job would take twelve seconds.
    slow.set("connect-time", "2");
    expect([await queue.find("t-6"), await queue.find("t-7")]).toEqual([ids[5], null]);
    const states = await Promise.all([...ids, "99"].map(queue.state));
    expect(states.map(({ phase }) => phase)).toEqual(Array(7).fill("ended"));
  });

  test("a listing that is not valid JSON is read, and a variable is not taken for an attribute", async ({ expect }) => {
    const queue = queueOn("pbs", pbs.clients(), { Exit_status: "-29", ODD: 'a\\q"\n}\n\\' });
    const id = await queue.submit("true", {}, ["#PBS -V", "#PBS -N polaris_omega_pr"]);
    expect((await queue.end(id)).killed).toBeUndefined();
    const listing = await pbs.run("qstat", "-f", "-F", "json", "-x", id);
    expect(() => JSON.parse(listing)).toThrow();
    expect(existsSync(join(queue.dir, `polaris_omega_pr.o${id.split(".")[0]}`))).toBe(true);
  });
});
