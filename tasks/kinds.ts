import type { Hosts } from "../graph/host.ts";
import type { Stores } from "../graph/store.ts";
import type { TaskKinds } from "../graph/task.ts";
import type { Git } from "../resources/git.ts";
import type { GitHub } from "../resources/github.ts";
import type { Settings } from "../resources/settings.ts";

/** The services that task kinds may ask for. */
export type TaskServices = Hosts | Stores | Settings | Git | GitHub;

export const taskKinds: TaskKinds<TaskServices> = {
  "files.find": async () => (await import("./files/find.ts")).findDirectory,
  "oracles.plan": async () => (await import("./prism/oracles/plan.ts")).plan,
  "oracles.script": async () => (await import("./prism/oracles/script.ts")).script,
  "oracles.judge": async () => (await import("./prism/oracles/judge.ts")).judge,
  "warnings.compare": async () => (await import("./warnings/task.ts")).compareWarnings,
  "regression.cases": async () => (await import("./prism/regression/cases.ts")).cases,
  "regression.executable": async () => (await import("./prism/regression/executable.ts")).executable,
  "regression.run": async () => (await import("./prism/regression/run.ts")).run,
  "regression.compare": async () => (await import("./prism/regression/compare.ts")).compare,
  "regression.summary": async () => (await import("./prism/regression/summary.ts")).summary,
  "regression.bless": async () => (await import("./prism/regression/bless.ts")).bless,
  "baseline.guard": async () => (await import("./baselines/kinds.ts")).baselineGuard,
  "baseline.fetch": async () => (await import("./baselines/kinds.ts")).baselineFetch,
  "baseline.bless": async () => (await import("./baselines/kinds.ts")).baselineBless,
  "baseline.log": async () => (await import("./baselines/kinds.ts")).baselineLog,
  "baseline.rollback": async () => (await import("./baselines/kinds.ts")).baselineRollback,
  "baseline.prune": async () => (await import("./baselines/kinds.ts")).baselinePrune,
  "inputdata.restore": async () => (await import("./baselines/kinds.ts")).inputdataRestore,
  "inputdata.save": async () => (await import("./baselines/kinds.ts")).inputdataSave,
  "omega.polaris-pin": async () => (await import("./omega/pins/polaris-pin.ts")).polarisPin,
  "omega.pin": async () => (await import("./omega/pins/pin.ts")).pin,
  "omega.publish": async () => (await import("./omega/pins/publish.ts")).publish,
  "omega.plan": async () => (await import("./omega/plan/plan.ts")).plan,
  "omega.commits": async () => (await import("./omega/plan/commits.ts")).commits,
  "omega.report": async () => (await import("./omega/report/report.ts")).report,
  "omega.lint": async () => (await import("./omega/comments/lint.ts")).lint,
  "omega.post": async () => (await import("./omega/comments/post.ts")).post,
  "cime.build": async () => (await import("./omega/coupled/build.ts")).build,
  "cime.run": async () => (await import("./omega/coupled/run.ts")).run,
  "cime.gather": async () => (await import("./omega/coupled/gather.ts")).gather,
  "cime.source": async () => (await import("./e3sm/source.ts")).source,
  "cime.test": async () => (await import("./e3sm/test.ts")).test,
  "cime.conclude": async () => (await import("./e3sm/conclude.ts")).conclude,
  "control.attribute": async () => (await import("./omega/control/attribute.ts")).attribute,
  "polaris.checkout": async () => (await import("./omega/polaris/checkout.ts")).checkout,
  "polaris.worktree": async () => (await import("./omega/polaris/worktree.ts")).worktree,
  "polaris.build": async () => (await import("./omega/polaris/build.ts")).build,
  "polaris.suite": async () => (await import("./omega/polaris/suite.ts")).suite,
  "polaris.ctest": async () => (await import("./omega/polaris/ctest.ts")).ctest,
  "polaris.find-build": async () => (await import("./omega/polaris/find-build.ts")).findBuild,
  "polaris.find-suite": async () => (await import("./omega/polaris/find-suite.ts")).findSuite,
};
