// Asks git whether commits have been merged into a branch on GitHub.
import * as Effect from "effect/Effect";
import type { Failed, Mistake } from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import type { InGit, Repository } from "../../../resources/git-repository.ts";
import type { Settings } from "../../../resources/settings.ts";
import { polarisClone, settingsHere, tipOf } from "./clones.ts";
import { polarisUrl, short } from "./names.ts";

export const fetchBranch = (clone: Repository, url: string, branch: string): InGit<string> => {
  const ref = `refs/heads/${branch}`;
  return clone.tips(url, [ref], 20).pipe(
    Effect.flatMap((tips) => tipOf(tips, url, ref)),
    Effect.tap((tip) => clone.fetch(url, [tip])),
  );
};

export const isIn = (clone: Repository, tip: string, abbreviated: string): InGit<boolean> =>
  Effect.flatMap(clone.resolve([`${abbreviated}^{commit}`]), ([commit]) =>
    commit ? clone.contains(tip, commit) : Effect.succeed(false),
  );

/** Those that Polaris's `main` lacks, as in `polaris#731` or `Polaris 259079ffa7`. */
export const unmergedPolaris = (
  commits: readonly string[],
): Effect.Effect<string[], Failed | Mistake, Git | Settings> =>
  Effect.gen(function* () {
    if (commits.length === 0) return [];
    const clone = yield* Effect.flatMap(settingsHere, polarisClone);
    const main = yield* fetchBranch(clone, polarisUrl, "main");
    const unmerged = yield* Effect.filter(commits, (commit) => isIn(clone, main, commit), { negate: true });
    if (unmerged.length === 0) return [];
    const pulls = [...(yield* clone.tips(polarisUrl, ["refs/pull/*/head"], 20))];
    return unmerged.map((commit) => {
      const ref = pulls.find(([, tip]) => tip.startsWith(commit))?.[0];
      return ref ? `polaris#${ref.split("/")[2]}` : `Polaris ${short(commit)}`;
    });
  });
