import { rmSync } from "node:fs";
import { join } from "node:path";
import { writeFiles } from "./command.ts";

/** Leaves a clone as it is in the midst of `git worktree add`, until the function that it returns is called. */
export function halfAddedWorktree(gitDir: string) {
  const entry = join(gitDir, "worktrees/half");
  writeFiles(entry, { HEAD: `${"0".repeat(40)}\n`, commondir: "../..\n", gitdir: "/nowhere/.git\n", locked: "" });
  return () => rmSync(entry, { recursive: true });
}
