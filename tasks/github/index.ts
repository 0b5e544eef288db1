// Task kinds that read a pull request and comment on it.
import type { Family } from "../family.ts";

export const github: Family = {
  kinds: {
    "github.pull": async () => (await import("./pull.ts")).githubPull,
    "github.comment": async () => (await import("./comment.ts")).githubComment,
  },
};
