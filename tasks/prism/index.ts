// PRISM's regression suite: its task kinds, and the `digest` command.
import type { Family } from "../family.ts";

export const prism: Family = {
  kinds: {
    "oracles.plan": async () => (await import("./oracles/plan.ts")).plan,
    "oracles.script": async () => (await import("./oracles/script.ts")).script,
    "oracles.judge": async () => (await import("./oracles/judge.ts")).judge,
    "regression.cases": async () => (await import("./regression/cases.ts")).cases,
    "regression.executable": async () => (await import("./regression/executable.ts")).executable,
    "regression.run": async () => (await import("./regression/run.ts")).run,
    "regression.compare": async () => (await import("./regression/compare.ts")).compare,
    "regression.summary": async () => (await import("./regression/summary.ts")).summary,
    "regression.bless": async () => (await import("./regression/bless.ts")).bless,
  },
  commands: [async () => (await import("./digest/command.ts")).digestCommand],
};
