// Testing of Omega's pull requests: its task kinds, its parts of the general commands, and `diffs`.
import type { Family } from "../family.ts";

export const omega: Family = {
  kinds: {
    "omega.polaris-pin": async () => (await import("./pins/polaris-pin.ts")).polarisPin,
    "omega.pin": async () => (await import("./pins/pin.ts")).pin,
    "omega.publish": async () => (await import("./pins/publish.ts")).publish,
    "omega.plan": async () => (await import("./plan/plan.ts")).plan,
    "omega.tested": async () => (await import("./plan/tested.ts")).tested,
    "omega.commits": async () => (await import("./plan/commits.ts")).commits,
    "omega.compare": async () => (await import("./compare/compare.ts")).compare,
    "omega.report": async () => (await import("./report/report.ts")).report,
    "omega.lint": async () => (await import("./comments/lint.ts")).lint,
    "omega.post": async () => (await import("./comments/post.ts")).post,
    "omega.merges": async () => (await import("./history/merges.ts")).merges,
    "omega.search": async () => (await import("./history/search.ts")).search,
    "omega.history": async () => (await import("./history/history.ts")).history,
    "omega.nightly": async () => (await import("./history/nightly.ts")).nightly,
    "cime.build": async () => (await import("./coupled/build.ts")).build,
    "cime.run": async () => (await import("./coupled/run.ts")).run,
    "cime.gather": async () => (await import("./coupled/gather.ts")).gather,
    "control.attribute": async () => (await import("./control/attribute.ts")).attribute,
    "polaris.checkout": async () => (await import("./polaris/checkout.ts")).checkout,
    "polaris.worktree": async () => (await import("./polaris/worktree.ts")).worktree,
    "polaris.build": async () => (await import("./polaris/build.ts")).build,
    "polaris.suite": async () => (await import("./polaris/suite.ts")).suite,
    "polaris.fields": async () => (await import("./compare/fields.ts")).fields,
    "polaris.ctest": async () => (await import("./polaris/ctest.ts")).ctest,
    "polaris.ctest-changes": async () => (await import("./polaris/ctest-changes.ts")).ctestChanges,
    "polaris.find-build": async () => (await import("./polaris/find-build.ts")).findBuild,
    "polaris.finished-run": async () => (await import("./polaris/finished-run.ts")).finishedRun,
    "polaris.find-suite": async () => (await import("./polaris/find-suite.ts")).findSuite,
  },
  parts: {
    status: async () => (await import("./status/pull-status.ts")).statusPart,
    summary: async () => (await import("./report/summary.ts")).summaryPart,
    page: async () => (await import("./page/part.ts")).pagePart,
    doctor: async () => (await import("./upkeep/doctor.ts")).doctorPart,
    clean: async () => (await import("./upkeep/clean.ts")).cleanPart,
  },
  queries: [
    {
      name: "diffs",
      description: "Omega: show how a row's answers differ from its baseline, and which change caused that",
      argument: {
        usage: "<row...>",
        description: "MACHINE/COMPILER, or a machine for all of its rows",
        idsOf: "suite",
      },
      load: async () => (await import("./diffs/command.ts")).diffs,
    },
  ],
};
