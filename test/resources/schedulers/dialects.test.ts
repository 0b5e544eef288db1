import * as Effect from "effect/Effect";
import { describe, expect, test } from "vitest";
import type { Output, Submission } from "../../../graph/index.ts";
import type { Transport } from "../../../resources/hosts/transport.ts";
import { schedulerOn } from "../../../resources/schedulers/choose.ts";
import { parseQstat, stateOf } from "../../../resources/schedulers/pbs-listing.ts";

/** A scheduler on a host whose programs give these answers. */
function answering(name: "slurm" | "pbs", answers: Record<string, Partial<Output>> = {}, env = {}) {
  const exec = (script: string) => {
    const answer = Object.entries(answers).find(([program]) => script.includes(`${program} `))?.[1];
    return Effect.succeed({ status: answer ? 0 : 127, stdout: "", stderr: "", ...answer });
  };
  return schedulerOn({ exec } as unknown as Transport, "/", name, env);
}

const line = (name: "slurm" | "pbs", job: Partial<Submission>) =>
  answering(name)
    .submitCommand({ script: "job.sh", token: "T", behind: [], variables: [], ...job })
    .join(" ");

test("the submit commands", () => {
  expect(line("slurm", { qos: "normal", walltime: 3600, behind: ["1", "2"] })).toBe(
    "sbatch --dependency=afterany:1:2 --kill-on-invalid-dep=yes --qos=normal --time=01:00:00 --comment=T job.sh",
  );
  expect(line("pbs", { queue: "capacity", walltime: 3600, behind: ["1.s"] })).toBe(
    "qsub -W depend=afterany:1.s -q capacity -l walltime=01:00:00 -v OMEGA_PIPELINE_TOKEN=T job.sh",
  );
  expect(line("pbs", { nodes: 2, tasks: 7, walltime: 90_061.5, variables: ["K"], options: ["-v", "A=1", "-h"] })).toBe(
    "qsub -l walltime=25:01:02 -l select=2:ncpus=4:mpiprocs=4 -l place=scatter -h -v OMEGA_PIPELINE_TOKEN=T,K,A=1 job.sh",
  );
});

test.each([
  [[], "--export=ALL"],
  [["--export=NONE"], "--export=K"],
  [["--export=ALL", "--export", "A=1,B"], "--export=A=1,B,K"],
  [["--export=ALL,A=1"], "--export=ALL,A=1"],
])("with the options %j, Slurm's last export is %s", (options, last) =>
  expect(line("slurm", { variables: ["K"], options })).toBe(
    ["sbatch", ...options, last, "--comment=T job.sh"].join(" "),
  ),
);

test.each([
  [{ nodes: 1 }, false],
  [{ tasks: 8 }, false],
  [{ nodes: 2, options: ["-N", "place=x"] }, true],
  [{ nodes: 2, options: ["-l", "place=pack"] }, false],
  [{ nodes: 2, options: ["-lfilesystems=home,place=free"] }, false],
])("with %j, PBS is told to scatter: %s", (job, is) => expect(line("pbs", job).includes("place=scatter")).toBe(is));

test("a batch system is polled no more than every ten seconds", () =>
  expect(answering("slurm").pace).toEqual({ first: 10_000, settled: 30_000 }));

test("a joined -v is merged into PBS's one -v", () =>
  expect(line("pbs", { options: ["-vA=1"] })).toBe("qsub -v OMEGA_PIPELINE_TOKEN=T,A=1 job.sh"));

test.each([
  ["slurm", "2027\nSubmitted batch job 12 on cluster c\n99\n", "12"],
  ["slurm", "Welcome\n123;cluster\n2027\n", "123"],
  ["slurm", "123\n", "123"],
  ["slurm", "2027\nsbatch: error: Socket timed out\n", null],
  ["pbs", "2027.01.02\n12.aurora-pbs-0001.example.org\n2027\n", "12.aurora-pbs-0001.example.org"],
  ["pbs", "12\n", "12"],
  ["pbs", "2027\nqsub: End of File\n", null],
] as const)("%s: the id in %j", (name, output, id) => expect(answering(name).idIn(output)).toBe(id));

test.each([
  ["slurm", "sbatch: error: AssocMaxSubmitJobLimit\nsubmission failed: Job violates accounting/QOS policy", "later"],
  ["slurm", "sbatch: error: QOSMaxWallDurationPerJobLimit\nsubmission failed: Job violates accounting", "refused"],
  ["slurm", "submission failed: Unable to contact slurm controller (connect failure)", "later"],
  ["slurm", "submission failed: Unable to contact slurm controller (receive failure)", "unsure"],
  ["slurm", "script: line 1: sbatch: command not found", "refused"],
  ["slurm", "sbatch: error: Batch job submission failed: System submissions disabled", "later"],
  ["pbs", "qsub: Account_Name is required to be set.", "refused"],
  ["pbs", "ERROR: Command: 'qsub x' failed with error 'qsub: No active allocation found for project p'", "refused"],
  ["pbs", "qsub: Request not allowed: Server shutting down", "later"],
  ["pbs", "qsub: Error (15031) submitting job", "unsure"],
  ["pbs", "qsub: PBS server internal error", "unsure"],
  ["slurm", "Segmentation fault", "unsure"],
  ["pbs", "qsub: Maximum number of jobs already in queue for user", "later"],
  ["pbs", "qsub: Job violates queue and/or server resource limits", "refused"],
  ["pbs", "script: line 1: qsub: command not found", "refused"],
  ["pbs", "qsub: Request timed out", "unsure"],
] as const)("%s: %j is %s", (name, output, kind) => expect(answering(name).refusal(output)).toBe(kind));

describe("Slurm's listings", () => {
  const listing = (rows: string) => ({ stdout: `now 1000\nJOBID|STATE|\n${rows}|\n`.replaceAll("|", "<|>") });
  const state = (answers: Record<string, Partial<Output>>, token?: string) =>
    Effect.runPromise(answering("slurm", answers).state("7", token));
  const forgotten = { status: 1, stderr: "slurm_load_jobs error: Invalid job id specified\n" };

  test("the machine's whole table is not loaded: a query names the user, or one job", async () => {
    const scripts: string[] = [];
    const exec = (script: string) => {
      scripts.push(script);
      const rows = script.includes("--user")
        ? "7|RUNNING|N/A|None"
        : `${/--jobs=(\d+)/.exec(script)![1]}|PENDING|N/A|None`;
      return Effect.succeed({ status: 0, stderr: "", ...listing(rows) });
    };
    const { state } = schedulerOn({ exec } as unknown as Transport, "/", "slurm", {});
    const states = await Effect.runPromise(Effect.forEach(["7", "8", "9"], (id) => state(id), { concurrency: 3 }));
    expect(states.map(({ phase }) => phase)).toEqual(["running", "queued", "queued"]);
    expect(scripts.filter((script) => /--jobs=\d+,/.test(script) && !script.includes("--user"))).toEqual([]);
  });

  test("one that is cut off within a row is not read", async () => {
    const { stdout } = listing("7|RUNNING|N/A|None|site\nT-1|/job.sh");
    expect(await state({ squeue: { stdout } }, "T-1")).toEqual({ phase: "running" });
    for (let length = stdout.indexOf("7") + 1; length < stdout.length; length++)
      expect((await state({ squeue: { stdout: stdout.slice(0, length) } }, "T-1")).phase).toBe("unknown");
  });

  test.each([
    ["sbatch --comment=T-1 job.sh", "it reached its wall time"],
    ["", "it reached its wall time"],
    ["sbatch --comment=T-12 job.sh", undefined],
    ["sbatch --wrap a\nb", undefined],
  ])("sacct's record of %j is used only if it may be ours", async (command, killed) => {
    const found = await state({ squeue: forgotten, sacct: listing(`7|TIMEOUT|900|0:0|${command}`) }, "T-1");
    expect({ killed: undefined, ...found }).toMatchObject({ phase: "ended", killed });
  });

  test.each([
    ["7|PENDING|N/A|ReqNodeNotAvail, Reserved", { phase: "queued", reason: "ReqNodeNotAvail, Reserved" }],
    ["7|REQUEUED|N/A|None", { phase: "queued", reason: "requeued" }],
    ["7|COMPLETING|990|None", { phase: "running", reason: "completing" }],
    ["7|FAILED|400|NonZeroExitCode", { phase: "ended", ago: 600 }],
    ["7|OUT_OF_MEMORY|999|OutOfMemory", { phase: "ended", killed: "it ran out of memory", ago: 1, ranOut: true }],
    ["70|RUNNING|N/A|None", { phase: "ended" }],
    ["noise 7|RUNNING|N/A|None", { phase: "unknown", reason: "the listing from squeue could not be read" }],
  ])("%s", async (row, expected) => expect(await state({ squeue: listing(row) })).toEqual(expected));

  test.each([
    ["7|TIMEOUT|900|0:0", "it reached its wall time"],
    ["7|CANCELLED by 501|900|0:15", "it was cancelled"],
    ["7|FAILED|900|0:53", "it could not be launched"],
    ["7|FAILED|900|3:0", undefined],
    ["7|RUNNING|Unknown|0:0", undefined],
  ])("sacct on a forgotten job: %s", async (row, killed) => {
    const found = await state({ squeue: forgotten, sacct: listing(row) });
    expect({ killed: undefined, ...found }).toMatchObject({ phase: "ended", killed });
  });
});

describe("PBS's listings", () => {
  const json = (job: object) => JSON.stringify({ timestamp: 1000, Jobs: { "7.s": job } }, null, 4);
  const jobIn = (stdout: string) => parseQstat({ status: 0, stdout, stderr: "" }).jobs.get("7");

  test.each([
    [{ job_state: "M" }, { phase: "queued", reason: "moved to another server" }],
    [{ job_state: "E", Exit_status: 0 }, { phase: "running" }],
    [
      { job_state: "F", Exit_status: 143, history_timestamp: 400 },
      { phase: "ended", ago: 600 },
    ],
    [
      { job_state: "F", Exit_status: -1 },
      { phase: "ended", killed: "it could not be launched" },
    ],
    [
      { job_state: "H", Submit_arguments: "-W depend=afterany:1.s x", comment: "held by an operator" },
      { phase: "queued", reason: "held by an operator" },
    ],
    [
      { job_state: "H", depend: "afterany:2.s@s,beforeany:9.s@s", Submit_arguments: "-W depend=afterany:1.s:2.s x" },
      { phase: "queued", reason: "held behind 2.s" },
    ],
    [{ Variable_List: { job_state: "F" }, job_state: "R" }, { phase: "running" }],
  ])("%j", (job, expected) => expect(stateOf(jobIn(json(job))!)).toEqual(expected));

  test.each([
    [{ Variable_List: { OMEGA_PIPELINE_TOKEN: "T-1" } }, "running"],
    [{ Submit_arguments: "-v OMEGA_PIPELINE_TOKEN=T-1,K job.sh" }, "running"],
    [{ Job_Name: 'a|b\n"8.s":{' }, "ended"],
  ])("asked by token, a running job with %j is %s", async (job, phase) => {
    const scheduler = answering("pbs", { qstat: { stdout: json({ ...job, job_state: "R" }) } });
    expect((await Effect.runPromise(scheduler.state("7.s", "T-1"))).phase).toBe(phase);
  });

  test("a job is not stuck if the one ahead ended, and released it, between two queries", async () => {
    const answers = [
      { stdout: json({ job_state: "H", depend: "afterany:6.s@s" }) },
      { status: 153, stderr: "qstat: Unknown Job Id 6.s" },
      { stdout: json({ job_state: "R" }) },
    ];
    const exec = () => Effect.succeed({ status: 0, stdout: "", stderr: "", ...answers.shift() });
    const scheduler = schedulerOn({ exec } as unknown as Transport, "/", "pbs", {});
    expect(await Effect.runPromise(scheduler.state("7.s"))).toEqual({ phase: "queued", reason: "held behind 6.s" });
    expect(answers).toEqual([]);
  });

  test("one that is cut off anywhere describes no job", () => {
    const whole = json({ job_state: "F", Variable_List: { A: "1" }, Exit_status: 0 });
    for (let length = 0; length < whole.length; length++) expect(jobIn(whole.slice(0, length))).toBeUndefined();
  });
});

test("a time that is not a number stops a submission, and says what to set", async () => {
  const { prepare } = answering("slurm", {}, { OMEGA_PIPELINE_POLL: "5s" });
  expect((await Effect.runPromise(Effect.flip(prepare))).reason).toMatch(/OMEGA_PIPELINE_POLL is "5s".*seconds/);
});
