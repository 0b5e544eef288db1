// Task kinds that look at files.
import type { Family } from "../family.ts";

export const files: Family = {
  kinds: {
    "files.find": async () => (await import("./find.ts")).findDirectory,
    "files.table": async () => (await import("./table.ts")).readTable,
  },
};
