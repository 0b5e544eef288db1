// Task kinds that name a commit and check it out.
import type { Family } from "../family.ts";

export const git: Family = {
  kinds: {
    "git.commit": async () => (await import("./commit.ts")).gitCommit,
    "git.tree": async () => (await import("./tree.ts")).gitTree,
  },
};
