// Baselines and input data kept in stores: their task kinds, and the `baseline` command.
import type { Family } from "../family.ts";

export const baselines: Family = {
  kinds: {
    "baseline.guard": async () => (await import("./kinds.ts")).baselineGuard,
    "baseline.fetch": async () => (await import("./kinds.ts")).baselineFetch,
    "baseline.bless": async () => (await import("./kinds.ts")).baselineBless,
    "baseline.log": async () => (await import("./kinds.ts")).baselineLog,
    "baseline.rollback": async () => (await import("./kinds.ts")).baselineRollback,
    "baseline.prune": async () => (await import("./kinds.ts")).baselinePrune,
    "inputdata.restore": async () => (await import("./kinds.ts")).inputdataRestore,
    "inputdata.save": async () => (await import("./kinds.ts")).inputdataSave,
  },
  commands: [async () => (await import("./command.ts")).baselineCommand],
};
