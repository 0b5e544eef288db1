// Chooses the commits that test a pull request of Polaris.
import * as Effect from "effect/Effect";
import { Failed, type Mistake } from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import type { Repository } from "../../../resources/git-repository.ts";
import type { GitHub } from "../../../resources/github.ts";
import { submoduleSource } from "./manifest.ts";
import { type Commits, headsOf } from "./merges.ts";
import { polarisUrl, short } from "./names.ts";
import { sideOf } from "./polaris-pin.ts";

/**
 * The pull request merged into its base, against that base, each with the Omega that it pins. Every machine must be able
 * to fetch the merge, so it is the head itself if that has all of the base, and else the merge that GitHub keeps.
 */
export const polarisCommits = (clone: Repository, pr: number): Effect.Effect<Commits, Failed | Mistake, Git | GitHub> =>
  Effect.gen(function* () {
    const pull = { project: "polaris", pull_request: pr } as const;
    const mergeRef = `refs/pull/${pr}/merge`;
    const { base, prHead, baseHead, tips } = yield* headsOf(clone, pull, [mergeRef]);
    yield* clone.fetch(polarisUrl, [baseHead, prHead]);
    const gitHubsMerge = Effect.gen(function* () {
      const merge = tips.get(mergeRef);
      if (merge) yield* clone.fetch(polarisUrl, [merge]);
      const [onto, merged] = merge ? yield* clone.resolve([`${merge}^1`, `${merge}^2`]) : [];
      // GitHub does not merge again for every commit to the base, so the baseline is the one that it merged into.
      if (merge && onto && merged === prHead && (yield* clone.contains(baseHead, onto))) return { merge, onto };
      const { conflicts } = yield* clone.mergeTree(baseHead, prHead);
      const reason =
        conflicts.length > 0
          ? `Pull request ${pr} conflicts with ${base} (${short(baseHead)}) in ${conflicts.slice(0, 10).join(", ")}. Ask its author to update the branch.`
          : `GitHub has yet to merge ${short(prHead)} into ${base} for testing. Run this again in a minute.`;
      return yield* new Failed({ reason, needsUser: conflicts.length > 0, transient: conflicts.length === 0 });
    });
    const { merge, onto } = (yield* clone.contains(prHead, baseHead))
      ? { merge: prHead, onto: baseHead }
      : yield* gitHubsMerge;
    const [test, baseline] = [yield* sideOf(clone, merge), yield* sideOf(clone, onto)];
    return {
      ...pull,
      pr_head: prHead,
      base_branch: base,
      base_head: onto,
      test_commit: test.omega,
      baseline: { commit: baseline.omega, source: submoduleSource, polaris_commit: onto },
      polaris_commit: merge,
      extra_merges: [],
    };
  });
