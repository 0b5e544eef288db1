// Compiler warnings: the task kind that compares two builds, and the `warnings` command.
import type { Family } from "../family.ts";

export const warnings: Family = {
  kinds: {
    "warnings.compare": async () => (await import("./task.ts")).compareWarnings,
  },
  commands: [async () => (await import("./command.ts")).warningsCommand],
};
