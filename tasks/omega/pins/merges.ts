// Makes the test and baseline commits by merging pull requests.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Mistake } from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import type { InGit, Repository } from "../../../resources/git-repository.ts";
import { GitHub } from "../../../resources/github.ts";
import { findCommit, tipOf } from "./clones.ts";
import { BranchName, Commit, ExtraMerge, Project, PullNumber, submoduleSource } from "./manifest.ts";
import { omegaUrl, type Pull, projectOf, pullRef, short } from "./names.ts";
import { refuse } from "./parameters.ts";
import type { PolarisPin } from "./polaris-pin.ts";

/** The manifest's fields about commits. */
export const Commits = Schema.Struct({
  project: Project,
  pull_request: PullNumber,
  pr_head: Commit,
  base_branch: BranchName,
  base_head: Commit,
  test_commit: Commit,
  baseline: Schema.Struct({ commit: Commit, source: Schema.String, polaris_commit: Commit }),
  polaris_commit: Commit,
  extra_merges: Schema.Array(ExtraMerge),
});
export type Commits = typeof Commits.Type;

export interface Request {
  readonly pr: number;
  readonly polaris: PolarisPin;
  readonly baseline: string | null;
  readonly testRef: string | null;
  /** The pull requests to merge into each side, in order. */
  readonly merges: { readonly test: readonly number[]; readonly baseline: readonly number[] };
  /** The requester's fork, where a ref may be. */
  readonly fork: string | null;
}

const State = Schema.Struct({
  state: Schema.String,
  head: Schema.Struct({ sha: Commit }),
  base: Schema.Struct({ ref: BranchName }),
});

interface Heads {
  readonly base: string;
  readonly prHead: string;
  readonly baseHead: string;
  /** Has the further refs that were asked for. */
  readonly tips: ReadonlyMap<string, string>;
}

/** The heads of an open pull request and of its base branch, as they are now. */
export const headsOf = (
  clone: Repository,
  pull: Pull,
  refs: readonly string[],
): Effect.Effect<Heads, Failed | Mistake, Git | GitHub> =>
  Effect.gen(function* () {
    const [{ repo, url, flag }, pr] = [projectOf(pull), pull.pull_request];
    const now = yield* (yield* GitHub).get(`/repos/${repo}/pulls/${pr}`, State);
    if (!now) return yield* refuse(`${repo} has no pull request ${pr}. Correct ${flag}.`);
    if (now.state !== "open") {
      return yield* new Failed({ reason: `Pull request ${pr} is ${now.state}. Reopen it, or correct ${flag}.` });
    }
    const base = now.base.ref;
    const tips = yield* clone.tips(url, [`refs/heads/${base}`, pullRef(pr), ...refs]);
    const prHead = yield* tipOf(tips, url, pullRef(pr));
    const baseHead = yield* tipOf(tips, url, `refs/heads/${base}`);
    if (prHead === now.head.sha) return { base, prHead, baseHead, tips };
    return yield* new Failed({
      reason: `Pull request ${pr} is being pushed to: GitHub's API gives ${short(now.head.sha)} and git ${short(prHead)}. Run this again in a minute.`,
      transient: true,
    });
  });

const merge = (
  clone: Repository,
  onto: string,
  pull: number,
  head: string,
  side: string,
  cure: string,
): InGit<string> =>
  Effect.flatMap(clone.merge(onto, head, `Merge pull request ${pull} for testing`), (merged) => {
    if (typeof merged === "string") return Effect.succeed(merged);
    const { conflicts } = merged;
    const more = conflicts.length > 10 ? ` and ${conflicts.length - 10} more` : "";
    return new Failed({
      reason: `Pull request ${pull} conflicts with ${side} (${short(onto)}) in ${conflicts.slice(0, 10).join(", ")}${more}. ${cure}`,
      needsUser: true,
      detail: more ? conflicts.slice(0, 200).join("\n") : undefined,
    });
  });

const ownMerge = "resolve the conflicts in a merge of your own and name it with --test-ref";

/** Fetches the heads as they are now, and merges them: the pull request first, then the others in the order given. */
export const makeCommits = (
  clone: Repository,
  { pr, polaris, baseline, testRef, merges, fork }: Request,
): Effect.Effect<Commits, Failed | Mistake, Git | GitHub> =>
  Effect.gen(function* () {
    if ((yield* clone.text(["rev-parse", "--is-shallow-repository"])) === "true") {
      return yield* refuse(`${clone.dir} lacks the history that a merge needs. Run git fetch --unshallow there.`);
    }
    const others = [...new Set([...merges.test, ...merges.baseline])].sort((one, other) => one - other);
    const { base, prHead, baseHead, tips } = yield* headsOf(clone, { pull_request: pr }, others.map(pullRef));
    const headOf = (number: number) => tipOf(tips, omegaUrl, pullRef(number));
    const extra = yield* Effect.forEach(others, (number) =>
      Effect.map(headOf(number), (commit) => ({
        pull_request: number,
        commit,
        sides: (["test", "baseline"] as const).filter((side) => merges[side].includes(number)),
      })),
    );
    const pinned = baseline ? [] : [polaris.baseline.omega];
    yield* clone.fetch(omegaUrl, [baseHead, prHead, ...extra.map(({ commit }) => commit), ...pinned]);
    const forks = fork ? [fork] : [];

    const testStart = Effect.gen(function* () {
      if (!testRef) {
        return yield* merge(clone, baseHead, pr, prHead, base, `Ask its author to update the branch, or ${ownMerge}.`);
      }
      const commit = yield* findCommit(clone, [...forks, omegaUrl], "test-ref", testRef);
      for (const [name, head] of Object.entries({ [`pull request ${pr}`]: prHead, [base]: baseHead })) {
        if (yield* clone.contains(commit, head)) continue;
        return yield* new Failed({
          reason: `--test-ref ${testRef} does not contain the head of ${name} (${short(head)}). Merge that into it.`,
        });
      }
      return commit;
    });
    const baselineStart = Effect.suspend(() => {
      if (!baseline) return Effect.succeed(polaris.baseline.omega);
      if (baseline === "base_head" || baseline === base) return Effect.succeed(baseHead);
      return findCommit(clone, [omegaUrl, ...forks], "baseline", baseline);
    });
    const withMerges = (start: string, side: keyof typeof merges, cure: string) =>
      Effect.reduce(merges[side], start, (onto, number) =>
        Effect.flatMap(headOf(number), (head) => merge(clone, onto, number, head, `the ${side} commit`, cure)),
      );

    return {
      pull_request: pr,
      pr_head: prHead,
      base_branch: base,
      base_head: baseHead,
      test_commit: yield* withMerges(yield* testStart, "test", `Drop it from --merge-pr, or ${ownMerge}.`),
      baseline: {
        commit: yield* withMerges(
          yield* baselineStart,
          "baseline",
          "Drop it from --baseline-merge-pr, or name a merge of your own with --baseline.",
        ),
        source: baseline || submoduleSource,
        polaris_commit: polaris.baseline.commit,
      },
      polaris_commit: polaris.commit,
      extra_merges: extra,
    };
  });
