// Asks git what no test can tell: whether a pull request still merges, and whether what it was tested with is merged.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import type { Failed, Mistake } from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import type { InGit, Repository } from "../../../resources/git-repository.ts";
import type { GitHub } from "../../../resources/github.ts";
import type { Settings } from "../../../resources/settings.ts";
import { type PullNow, pullNow } from "../comments/pull.ts";
import type { TestedWith } from "../comments/tested-with.ts";
import { omegaClone, polarisClone, settingsHere } from "../pins/clones.ts";
import { type Pull, projectOf, short } from "../pins/names.ts";
import { fetchBranch, isIn, unmergedPolaris } from "../pins/unmerged.ts";

export interface MergeChecks {
  /** The files in which the head conflicts with its base branch. */
  readonly conflicts: readonly string[];
  /** How far the base branch has gone since the oldest merge that was tested, and where it meets the pull request's files. */
  readonly moved: { readonly commits: number; readonly shared: readonly string[] } | null;
  /** What the tests ran with and is not merged, as in `polaris#731`. */
  readonly unmerged: readonly string[];
}

type Checking<A> = Effect.Effect<A, Failed | Mistake, Git | GitHub | Settings>;

const movedSince = (clone: Repository, tested: string, tip: string, head: string): InGit<MergeChecks["moved"]> =>
  Effect.gen(function* () {
    // A base branch that was rewritten has no count of commits since then.
    const [then] = yield* clone.resolve([`${tested}^{commit}`]);
    if (!then) return { commits: 0, shared: [] };
    if (then === tip) return null;
    const commits = Number(yield* clone.text(["rev-list", "--count", "--first-parent", `${then}..${tip}`]));
    const forkPoint = (yield* clone.mergeBase(tip, head)) ?? tip;
    const own = new Set((yield* clone.changes(forkPoint, head)).map(({ path }) => path));
    return {
      commits,
      shared: (yield* clone.changes(then, tip)).map(({ path }) => path).filter((path) => own.has(path)),
    };
  });

/** `tests` are those that count for the present head. It fetches commits, and writes nothing else. */
export const checkMerge = ({ head, base }: PullNow, tests: readonly TestedWith[], pull: Pull): Checking<MergeChecks> =>
  Effect.gen(function* () {
    const [settings, { url }] = [yield* settingsHere, projectOf(pull)];
    const clone = yield* pull.project ? polarisClone(settings) : omegaClone(settings);
    const tip = yield* fetchBranch(clone, url, base);
    yield* clone.fetch(url, [head]);
    const { conflicts } = yield* clone.mergeTree(tip, head);
    const bases = Arr.dedupe(tests.flatMap((test) => test.base?.commit ?? []).map(short));
    const moves = yield* Effect.forEach(bases, (tested) => movedSince(clone, tested, tip, head));
    const [moved = null] = moves.filter((each) => each !== null).sort((a, b) => b.commits - a.commits);
    if (pull.project) return { conflicts, moved, unmerged: [] };
    const merges = Arr.dedupeWith(
      tests.flatMap((test) => test.merges),
      (a, b) => short(a.commit) === short(b.commit),
    );
    const others = yield* Effect.filter(merges, ({ pr, commit }) =>
      Effect.zipWith(
        isIn(clone, tip, commit),
        pullNow({ pull_request: pr }),
        (isThere, { isMerged }) => !isThere && !isMerged,
      ),
    );
    const polaris = yield* unmergedPolaris(Arr.dedupe(tests.flatMap((test) => test.polaris).map(short)));
    return { conflicts, moved, unmerged: Arr.dedupe([...polaris, ...others.map(({ pr }) => `Omega#${pr}`)]) };
  });
