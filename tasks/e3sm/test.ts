// The `cime.test` task kind, which runs one CIME test with `create_test`.
import { posix } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, exportsOf, Failed, isSameImage, type Surroundings, sh, type TaskKind } from "../../graph/index.ts";
import { annotate } from "../baselines/messages.ts";
import { lastLines } from "../builds/logs.ts";
import { parseTestStatus, TEST_STATUS } from "../cime/test-status.ts";
import { oneLine } from "../text/plain.ts";
import { editedSince, inputFilesIn } from "./input-files.ts";
import { appendToSummary } from "./job-summary.ts";
import { Source, sourceIn } from "./source.ts";
import { fullNameOf, TestName } from "./test-name.ts";
import { judge, NOT_COMPARED, summaryOf, Tested, verdictOf } from "./test-result.ts";

const Args = Schema.Struct({
  test: TestName,
  machine: Schema.String,
  compiler: Schema.String,
  source: Source,
  runner: Schema.Struct({ cpu: Schema.String, cores: Schema.Int.pipe(Schema.positive()) }),
  scratch: Schema.String.annotations({ description: "Where each run gets a new test root" }),
  inputdata: Schema.optional(Schema.String).annotations({
    description: "The directory of input data. A kept result fails if a file there has been edited since the test ran.",
  }),
  inside: Schema.Struct({
    setup: Schema.String,
    source: Schema.String,
    home: Schema.optional(Schema.String),
    scratch: Schema.String,
  }).annotations({
    description:
      "The script to source, and these directories, as the container sees them. Without `home`, each run gets a new one.",
  }),
  action: Schema.Literal("run", "compare", "generate"),
  "baseline-name": Schema.String,
  baseline: Schema.optional(
    Schema.Struct({ version: Schema.NullOr(Schema.String), image: Schema.NullOr(Schema.String) }),
  ).annotations({ description: "What is mounted to compare with. With no version, the test only runs." }),
  warnings: Schema.optional(Schema.NullOr(Schema.Array(Schema.String))).annotations({
    description: "The warnings of the baseline's fetch, to repeat in the summary",
  }),
});
type Args = typeof Args.Type;

const TEST_ID = "gh";

function planOf({ action, baseline, "baseline-name": name }: Args) {
  if (action === "generate")
    return { flags: ["-o", "-g", "-b", name], mark: ".G", phase: "GENERATE", said: "generated, not compared" } as const;
  if (action === "compare" && baseline?.version)
    return { flags: ["-c", "-b", name], mark: ".C", phase: "BASELINE", said: baseline.version } as const;
  return { flags: [], mark: "", phase: undefined, said: NOT_COMPARED } as const;
}

function warningsOn({ image }: Tested, { action, baseline }: Args): string[] {
  if (action !== "compare") return [];
  if (!baseline?.version) return ["There is no baseline, so the answers were not compared. Bless one."];
  if (!baseline.image || (image !== null && isSameImage(baseline.image, image))) return [];
  return [`The baseline was made with the image ${baseline.image}, and this run used ${image}. Answers may differ.`];
}

const publish = (tested: Tested, args: Args, context: Surroundings) =>
  Effect.suspend(() => {
    const warnings = warningsOn(tested, args);
    const summary = summaryOf(tested, [...warnings, ...((args.baseline?.version && args.warnings) || [])]);
    // The fetch has already annotated its own warnings, and a missing baseline.
    if (args.baseline?.version) for (const warning of warnings) annotate("warning", oneLine(warning));
    context.print(summary);
    return appendToSummary(summary);
  });

const insistOnSameInputs = (tested: Tested, { inputdata }: Args, { host, dir, target }: Surroundings) =>
  Effect.gen(function* () {
    if (!inputdata || !tested.inputdata) return;
    const edited = yield* editedSince(host, posix.resolve(dir, inputdata), tested.inputdata);
    if (edited === undefined) return;
    const reason = `${inputdata}/${edited} has changed since the test ran. Put it back, or run the test again with --rerun ${target}`;
    return yield* new Failed({ reason, needsUser: true });
  });

const reasonOf = ({ test, problem }: Tested): string => `${test} did not pass: ${problem}`;

export const test: TaskKind<Args, Tested> = {
  name: "cime.test",
  description:
    "Runs one test with `create_test`, judges its `TestStatus` and writes the job summary. Fails if the test does. One that had no baseline is `NOT COMPARED`.",
  version: 1,
  args: Args,
  value: Tested,
  unkeyed: ["warnings", "inputdata"],
  run: (args, context) =>
    Effect.gen(function* () {
      const { test, machine, compiler, source, runner, inside } = args;
      const { host } = context;
      const name = fullNameOf(test, machine, compiler);
      if (!name) {
        const reason = `${test} is not a test for ${machine}_${compiler}. Run it only with the compiler that it names`;
        return yield* new Failed({ reason, needsUser: true });
      }
      if (args.action === "generate" && (source.edits || source.added)) {
        const reason = source.edits
          ? `the checkout has edits, so its answers are not those of ${source.commit}. Commit or undo them`
          : `the checkout holds ${source.added}, which git does not track, so its answers may not be those of ${source.commit}. Commit the file, or move it away`;
        return yield* new Failed({ reason, needsUser: true });
      }
      const { flags, mark, phase, said } = planOf(args);
      const scratch = posix.resolve(context.dir, args.scratch);
      // A step chooses the test root, so that a later command which attaches to this attempt gets the same one.
      const made = yield* context.step("test-root", {
        script: sh`mkdir -p ${inside.scratch} && mktemp -d ${`${inside.scratch}/run.XXXXXX`}`,
      });
      const rootName = /run\.\w{6}$/m.exec((yield* host.read(made.log)) ?? "")?.[0];
      if (made.status !== 0 || !rootName) {
        const detail = yield* lastLines(host, made.log);
        return yield* new Failed({ reason: `cannot make a test root in ${inside.scratch}`, log: made.log, detail });
      }
      const root = `${inside.scratch}/${rootName}`;
      const options = ["--machine", machine, "--compiler", compiler, "--wait", "--test-id", TEST_ID];
      const places = ["--parallel-jobs", String(runner.cores), "--test-root", root, "--output-root", root];
      const login = sh`. ${inside.setup} && cd ${inside.source}/cime/scripts && ./create_test ${[test, ...flags, ...options, ...places]}`;
      // The image does not know this user, and its own home is closed to others. Its setup copies CIME's machine into
      // the home and never replaces that copy, so a new home also keeps an earlier image's machine out.
      const home = inside.home ?? `${root}/home`;
      const user = exportsOf({ HOME: home, USER: posix.basename(inside.home ?? "e3sm") });
      const script = user + sh`mkdir -p ${home} && bash -lc ${login}`;
      const { status, log } = yield* context.step("create_test", { script });

      const now = yield* sourceIn(host, source.dir, [args.scratch]);
      if ((["commit", "submodules", "edits"] as const).some((part) => now[part] !== source[part]))
        return yield* new Failed({
          reason: "the checkout changed while the test ran. Run make again",
          transient: true,
          log,
        });

      const dir = `${scratch}/${rootName}/${name}${mark}.${TEST_ID}`;
      const text = yield* host.read(`${dir}/${TEST_STATUS}`);
      const parsed = yield* attempting(() => parseTestStatus(text ?? "", `${dir}/${TEST_STATUS}`));
      const verdict =
        parsed.test === name
          ? judge(parsed, phase, status)
          : { status: "FAIL" as const, problem: `create_test wrote no ${TEST_STATUS} for it` };
      const commit = `${source.commit}${source.edits || source.added ? " with edits" : ""}`;
      const facts = { commit, image: context.image ?? null, ...runner, baseline: said };
      const judged = { test: name, ...verdict, phases: parsed.phases, ...facts, dir };
      const value = { ...judged, status: verdictOf(judged) };
      // A difference is a verdict, and is kept. Anything else may be the machine's fault, and is tried again.
      if (value.status !== "FAIL" && value.status !== "PEND") {
        if (!args.inputdata) return { value };
        return {
          value: { ...value, inputdata: yield* inputFilesIn(host, posix.resolve(context.dir, args.inputdata)) },
        };
      }
      yield* publish(value, args, context);
      return yield* new Failed({ reason: reasonOf(value), log, detail: yield* lastLines(host, log) });
    }),
  announce: (tested, args, context) =>
    Effect.gen(function* () {
      yield* insistOnSameInputs(tested, args, context);
      yield* publish(tested, args, context);
      if (tested.problem !== null)
        return yield* new Failed({
          reason: reasonOf(tested),
          log: `${tested.dir}/${TEST_STATUS}.log`,
          needsUser: true,
        });
    }),
};
