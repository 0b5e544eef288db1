// Task kinds that run E3SM's CIME tests in continuous integration.
import type { Family } from "../family.ts";

export const e3sm: Family = {
  kinds: {
    "cime.source": async () => (await import("./source.ts")).source,
    "cime.rows": async () => (await import("./rows.ts")).rows,
    "cime.test": async () => (await import("./test.ts")).test,
    "cime.conclude": async () => (await import("./conclude.ts")).conclude,
  },
  parts: { summary: async () => (await import("./summary.ts")).summaryPart },
};
