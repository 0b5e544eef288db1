// Commits, and the names that lead to them.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { InGit, Repository } from "../../resources/git-repository.ts";

export const Commit: Schema.Schema<string> = Schema.String.pipe(
  Schema.pattern(/^[0-9a-f]{40}$/, { message: () => "must be a full commit hash" }),
);

export const short = (commit: string): string => commit.slice(0, 10);

/** The commit that a remote has under a name: a branch, else a tag, else a ref such as `pull/7/head` or `HEAD`. */
export function tipNamed(clone: Repository, url: string, ref: string): InGit<string | undefined> {
  const names = [`refs/heads/${ref}`, `refs/tags/${ref}`, `refs/${ref}`, ref];
  return Effect.map(clone.tips(url, names), (tips) => names.map((name) => tips.get(name)).find(Boolean));
}
