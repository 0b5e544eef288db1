// The `omega.tested` task kind, which lets an earlier head's run stand for a head that changes only documentation.
import { isDeepStrictEqual } from "node:util";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { LastSeen, TaskKind } from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import type { Settings } from "../../../resources/settings.ts";
import { omegaClone, settingsHere } from "../pins/clones.ts";
import { Commit, Manifest } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { runHome } from "./commits.ts";
import { differOnlyInDocs } from "./docs-only.ts";

const Args = Schema.Struct({ manifest: Manifest });

const Tested = Schema.Struct({
  /** The manifest, with the heads and the test commit of the run that stands for it. */
  manifest: Manifest,
  /** The test commit that it stands for. */
  for: Commit,
});
const isTested = Schema.is(Tested);

/** The commits whose results count for a manifest, given a value of `tested`. */
export const testedFor = (manifest: Manifest, value: unknown): Manifest =>
  isTested(value) && !manifest.project && value.for === manifest.test_commit
    ? withRunOf(value.manifest, manifest)
    : manifest;

const withRunOf = ({ pr_head, base_head, test_commit }: Manifest, manifest: Manifest): Manifest => ({
  ...manifest,
  pr_head,
  base_head,
  test_commit,
});

/** What must be the same besides the code. The rows' own options and checkouts are in the keys of their work. */
const termsOf = ({ base_branch, baseline, polaris_commit, extra_merges }: Manifest) => [
  base_branch,
  baseline.commit,
  baseline.polaris_commit,
  polaris_commit,
  extra_merges,
];

/** The runs of this pull request that have begun to build, the latest first. */
function runsBegun(target: string, seen: readonly LastSeen[]): Manifest[] {
  const builds = seen.filter((each) => each.target.startsWith("build:"));
  const dirs = builds.flatMap(({ endings }) => endings.map(({ dir }) => dir));
  return (seen.find((each) => each.target === target)?.endings ?? [])
    .flatMap(({ value }) => (isTested(value) ? value.manifest : []))
    .toReversed()
    .filter(
      (run, index) =>
        dirs.some((dir) => dir?.includes(`/${runHome(run)}/`)) ||
        (index === 0 && builds.some(({ isUnread }) => isUnread)),
    );
}

export const tested: TaskKind<typeof Args.Type, typeof Tested.Type, Git | Settings> = {
  name: "omega.tested",
  description:
    "The commits to build: the manifest's, or those of an earlier run that differ only in documentation. `--rerun` takes the manifest's.",
  version: 1,
  args: Args,
  value: Tested,
  run: ({ manifest }, { target, lastSeen }) =>
    Effect.gen(function* () {
      const as = (run: Manifest) => ({ value: { manifest: withRunOf(run, manifest), for: manifest.test_commit } });
      const { at = 0, rerunAt = 0 } = lastSeen().find((each) => each.target === target) ?? {};
      const isRerun = rerunAt > at;
      // The standard run gets this same result, so a command with `--suite` or `--debug` must look at its runs first.
      const runs = [lastSeen("by default"), lastSeen()]
        .flatMap((seen) => runsBegun(target, seen))
        .filter((run) => isDeepStrictEqual(termsOf(run), termsOf(manifest)));
      if (isRerun || manifest.project || runs.some((run) => runHome(run) === runHome(manifest))) return as(manifest);
      for (const run of runs) {
        const clone = yield* Effect.flatMap(settingsHere, omegaClone);
        // The earlier commit may be gone from the clone.
        const isAlike = Effect.orElseSucceed(
          differOnlyInDocs(clone, run.test_commit, manifest.test_commit),
          () => false,
        );
        if (yield* isAlike) return as(run);
      }
      return as(manifest);
    }),
  announce: (value, { manifest }, { note, target }) =>
    Effect.sync(() => {
      if (value.manifest.test_commit === manifest.test_commit) return;
      note(
        `Only documentation has changed since the head ${short(value.manifest.pr_head)}, so its run counts. To build and test the present head all the same, add --rerun ${target}.`,
      );
    }),
};
