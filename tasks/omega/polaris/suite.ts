// The `polaris.suite` task kind, which sets up, runs and resumes a suite.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  Failed,
  type Host,
  type JobEnd,
  type Result,
  type Stop,
  type Surroundings,
  type TaskContext,
  type TaskKind,
} from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { blamesSite, lastLines, machineFault, showsKill } from "../../builds/logs.ts";
import { Tree } from "../../git/tree.ts";
import { short } from "../pins/names.ts";
import { Build } from "./build.ts";
import { Norms, normsOf, Slowdown, slowdownsOf, sortTasks, TaskOutcomes } from "./comparison.ts";
import { exportedBy } from "./inspect.ts";
import { checkCheckoutUnmoved, crashed, type Polaris, unfinished } from "./invoke.ts";
import { invokePinned, Pinned, submit } from "./pinned.ts";

import { guardRestarts, prepareResume } from "./resume.ts";
import {
  JOB_ID,
  PROVENANCE,
  type Provenance,
  parseProvenance,
  parseResults,
  type Results,
  resultsFile,
  suiteNamedIn,
  summaryFile,
  taskLog,
  tasksDone,
} from "./suite-files.ts";

const Args = Schema.Struct({
  /** `polaris suite` and its options, without directories or build flags. */
  command: Schema.NonEmptyArray(Schema.String).pipe(
    Schema.filter((words) => Boolean(suiteNamedIn(words)) || "must name a suite with -t"),
  ),
  ...Pinned.fields,
  tree: Tree,
  build: Build,
  /** The work directory to compare with. */
  baseline: Schema.optional(Schema.NullOr(Schema.String)),
});
type Args = typeof Args.Type;

/** The commits are those that the run itself recorded. */
const Run = Schema.Struct({
  dir: Schema.String,
  omega: Schema.NullOr(Schema.String),
  /** Old records lack it. */
  polaris: Schema.optional(Schema.NullOr(Schema.String)),
});

export const Suite = Schema.Struct({
  ...Run.fields,
  job: Schema.NullOr(Schema.String),
  baseline: Schema.NullOr(Run),
  tasks: TaskOutcomes,
  /** Absent without a baseline. */
  norms: Schema.optional(Norms),
  slower: Schema.optional(Schema.Array(Slowdown)),
  /** Polaris's own account, for a pull request's comment. */
  summary: Schema.NullOr(Schema.String),
});
export type Suite = typeof Suite.Type;

/** `resume.sh` leaves this in a run that was resumed, whose times are not those of whole tasks. */
const RESUMED = ".resumed";

const provenanceIn = (host: Host, dir: string) =>
  Effect.map(host.read(`${dir}/${PROVENANCE}`), (text) => parseProvenance(text ?? ""));

const resultsIn = (host: Host, dir: string, name: string) =>
  Effect.map(host.read(`${dir}/${resultsFile(name)}`), parseResults);

interface FinishedRun {
  /** The suite's name. */
  readonly name: string;
  readonly provenance: Provenance;
  readonly tasks: Results["tasks"];
  readonly run: typeof Run.Type;
}

/** The run in a directory, which must have finished. */
export const finishedRun = (host: Host, dir: string): Effect.Effect<FinishedRun, Stop> =>
  Effect.gen(function* () {
    const provenance = yield* provenanceIn(host, dir);
    // The command is recorded without quoting, so shell rules would trip over an apostrophe in a path.
    const name = suiteNamedIn(provenance.command?.split(" ") ?? []) ?? "";
    const results = yield* resultsIn(host, dir, name);
    if (!results?.complete) {
      return yield* new Failed({
        reason: `The suite in ${dir} did not finish, or has been removed.`,
      });
    }
    return {
      name,
      provenance,
      tasks: results.tasks,
      run: { dir, omega: provenance.omega.hash, polaris: provenance.polaris.hash },
    };
  });

/** One output file of each task. If any disappears, the baseline has been purged and must not be compared with. */
const witnessesIn = (host: Host, dir: string, tasks: Results["tasks"]) =>
  Effect.map(
    Effect.forEach(tasks, ({ path }) => host.list(`${dir}/${path}`, 2), { concurrency: "unbounded" }),
    (listings) =>
      listings.flatMap((files, index) => {
        const data = files.filter((file) => file.endsWith(".nc"));
        const file = data.findLast((each) => each.includes("output")) ?? data.at(-1);
        return file ? [`${tasks[index]?.path}/${file}`] : [];
      }),
  );

/** Reads a finished run. `compared` is false for a baseline, so that any comparison in its own past is ignored. */
export const collect = (
  { host, dir }: Pick<Surroundings, "host" | "dir">,
  compared: boolean,
): Effect.Effect<Result<Suite>, Stop> =>
  Effect.gen(function* () {
    const { name, provenance, tasks, run } = yield* finishedRun(host, dir);
    const [baseline, summary, job] = yield* Effect.all(
      [
        compared && provenance.baselineDir ? finishedRun(host, provenance.baselineDir) : Effect.succeed(null),
        host.read(`${dir}/${summaryFile(name)}`),
        host.read(`${dir}/${JOB_ID}`),
      ],
      { concurrency: "unbounded" },
    );
    const outcomes = sortTasks(tasks, baseline?.tasks ?? null);
    const isTimed = baseline && !(yield* host.stat(`${baseline.run.dir}/${RESUMED}`));
    const slower = isTimed ? slowdownsOf(tasks, baseline.tasks) : [];
    const comparison = baseline ? { baseline: baseline.run, norms: normsOf(tasks), slower } : { baseline: null };
    return {
      value: { ...run, job: job?.trim() || null, ...comparison, tasks: outcomes, summary },
      files: [PROVENANCE, resultsFile(name), ...(summary === null ? [] : [summaryFile(name)])],
      witnesses: compared ? [] : yield* witnessesIn(host, dir, tasks),
      private: baseline === null && outcomes.failed.length > 0,
    };
  });

const setUp = ({ command, polaris, deploy, tree, build, baseline }: Args, context: TaskContext) =>
  Effect.gen(function* () {
    const { host, dir } = context;
    const end = yield* invokePinned(context, "setup", { polaris, deploy }, () => ({
      command: [...command, "--branch", tree.dir, "-p", build.dir, "-w", dir, ...(baseline ? ["-b", baseline] : [])],
    }));
    if (end.status !== 0) {
      // A job's check runs once the baseline's job is queued. So if that setup fails too, it is the one that is reported.
      const check = crashed(context, "set up the suite", end);
      return yield* Effect.zipRight(context.job({ script: "", check }), check);
    }
    const recorded = yield* provenanceIn(host, dir);
    const { hash, dirty, atSetup } = recorded.omega;
    if (hash !== build.commit || dirty || atSetup || recorded.polaris.hash !== polaris.commit) {
      return yield* new Failed({
        reason: `The suite was not set up with Omega ${short(build.commit)} and Polaris ${short(polaris.commit)}, so the build or the checkout changed meanwhile. Make it again.`,
        log: `${dir}/${PROVENANCE}`,
      });
    }
  });

/** The tree that a run's job loads. It is that of whoever set the run up, which may have been another pull request. */
const treeLoadedBy = ({ host, dir }: TaskContext, polaris: Polaris) =>
  Effect.map(host.read(`${dir}/load_polaris_env.sh`), (script) => ({
    ...polaris,
    dir: exportedBy(script ?? "", "BRANCH") ?? polaris.dir,
  }));

/** Fails if a task failed through a fault of the machine. The next `make` resumes the suite, and repeats that task. */
const checkMachine = (context: TaskContext, job: JobEnd, failed: readonly string[]) =>
  Effect.forEach(failed, (task) =>
    Effect.gen(function* () {
      const log = `${context.dir}/${taskLog(task)}`;
      const detail = yield* lastLines(context.host, log);
      if (blamesSite(detail))
        return yield* new Failed({ reason: machineFault(context.host), detail, log, cutShort: true });
      // A scheduler signals the model first, so Polaris may live to write its results.
      if (job.killed || showsKill(detail))
        yield* unfinished(context, job, { got: `with ${task} stopped from outside`, cutShort: true });
    }),
  );

export const suite: TaskKind<Args, Suite, Settings> = {
  name: "polaris.suite",
  description: "Sets up a Polaris suite on an existing build, and runs it as a job.",
  version: 2,
  args: Args,
  value: Suite,
  unkeyed: ["deploy"],
  resumable: true,
  collect: (context) => collect(context, false),
  run: (args, context) =>
    Effect.gen(function* () {
      const name = suiteNamedIn(args.command) ?? "";
      const results = resultsIn(context.host, context.dir, name);
      yield* context.resumed ? prepareResume(context, yield* results) : setUp(args, context);
      yield* guardRestarts(context, `job_script.${name}.sh`);
      context.progress(Effect.map(results, (sofar) => sofar && tasksDone(sofar)));
      const used = yield* treeLoadedBy(context, args.polaris);
      const job = yield* submit(context, `job_script.${name}.sh`, used, args);
      const ended = Effect.gen(function* () {
        const last = yield* results;
        if (last?.complete) return yield* collect(context, Boolean(args.baseline));
        const got = last ? `after ${tasksDone(last)}` : "before the suite started";
        return yield* unfinished(context, job, { got, cutShort: last !== null });
      });
      const result = yield* context.patiently(ended);
      yield* checkMachine(context, job, result.value.tasks.failed);
      const end = (yield* context.host.stat(`${context.dir}/${resultsFile(name)}`))?.modified ?? 0;
      yield* checkCheckoutUnmoved(context, used, end - ((yield* results)?.elapsed_seconds ?? 0), end);
      return result;
    }),
};
