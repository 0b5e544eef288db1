// The `cime.build` task kind, which builds the coupled test cases.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Failed, sh, type TaskContext, type TaskKind } from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { blamesMachine, lastLines, machineFault } from "../../builds/logs.ts";
import { TestName } from "../../cime/test-name.ts";
import { overallStatus, parseTestStatus, statusOf, TEST_STATUS } from "../../cime/test-status.ts";
import { Tree } from "../../git/tree.ts";
import { Commit } from "../pins/manifest.ts";
import { changesIn } from "../polaris/invoke.ts";
import { cimeLoadScript, Unified, withCime } from "./shell.ts";

const Args = Schema.Struct({
  tests: Schema.NonEmptyArray(TestName),
  tree: Tree,
  machine: Schema.String,
  compiler: Schema.String,
  pr: Schema.Number,
  /** The standalone build. It is named only so that code which does not compile costs no case and no job. */
  standalone: Schema.optional(Schema.Unknown),
  unified: Unified,
});
type Args = typeof Args.Type;

/** `status` is its `TestStatus` as the build left it. */
const BuiltCase = Schema.Struct({ test: Schema.String, dir: Schema.String, status: Schema.String });

export const Cases = Schema.Struct({ omega: Commit, loadScript: Schema.String, cases: Schema.Array(BuiltCase) });

const CHANGED = 91;

/** A case that has built, or whose failure to build says something about the code. */
const builtCase = ({ host }: TaskContext, test: string, dir: string, log: string) =>
  Effect.gen(function* () {
    const status = (yield* host.read(`${dir}/${TEST_STATUS}`)) ?? "";
    const parsed = yield* attempting(() => parseTestStatus(status, `${dir}/${TEST_STATUS}`));
    if (statusOf(parsed, "MODEL_BUILD") === "PASS") return { test, dir, status };
    if (overallStatus(parsed).status !== "FAIL") {
      const reason = `create_test stopped before it had built ${test}. See its log, or go without by --coupled none.`;
      return yield* new Failed({ reason, log, detail: yield* lastLines(host, log) });
    }
    const { stdout } = yield* host.exec(sh`tail -n 40 ${dir}/${TEST_STATUS}.log ${dir}/bld/*.bldlog.*[0-9]`);
    if (!blamesMachine(stdout)) return { test, dir, status };
    return yield* new Failed({ reason: machineFault(host), log: `${dir}/${TEST_STATUS}.log` });
  });

export const build: TaskKind<Args, typeof Cases.Type, Settings> = {
  name: "cime.build",
  description: "Creates and builds CIME test cases on the login node. One that does not compile is a result.",
  version: 1,
  args: Args,
  value: Cases,
  unkeyed: ["standalone", "unified"],
  run: ({ tests, tree, machine, compiler, pr, unified }, context) =>
    Effect.gen(function* () {
      const { host, dir } = context;
      const loadScript = yield* cimeLoadScript(host, unified);
      const id = `pr${pr}-${tree.commit.slice(0, 7)}`;
      const create = ["./create_test", ...tests, "--machine", machine, "--compiler", compiler, "--test-id", id];
      const guard = `[ "$(${sh`git -C ${tree.dir} rev-parse HEAD`})$(${changesIn(tree.dir)})" = ${tree.commit} ] || exit ${CHANGED}`;
      const flags = ["--no-run", "--test-root", dir, "--output-root", dir];
      // Ignore the exit status of `create_test`, which is the same for a case that failed and one that has yet to run.
      const script = `${guard}\n${withCime(loadScript, `${tree.dir}/cime/scripts`, [...create, ...flags])} || true\n${guard}`;
      const { status, log } = yield* context.step("create_test", { script });
      if (status === CHANGED) {
        return yield* new Failed({
          reason: `The Omega tree ${tree.dir} was changed. Remove ${tree.dir}.ready, and the next make resets the tree.`,
        });
      }
      const cases = yield* Effect.forEach(tests, (test) =>
        builtCase(context, test, `${dir}/${test}.${machine}_${compiler}.${id}`, log),
      );
      const kept = cases.flatMap((each) => [`${each.dir}/${TEST_STATUS}`, `${each.dir}/bld/e3sm.exe`]);
      const witnesses = yield* Effect.filter(kept, (path) => Effect.map(host.stat(path), Boolean));
      return { value: { omega: tree.commit, loadScript, cases }, witnesses };
    }),
};
