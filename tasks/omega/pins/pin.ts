// The `omega.pin` task kind, which fixes the Omega commits to test.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Mistake, type Surroundings, type TaskKind } from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import type { InGit, Repository } from "../../../resources/git-repository.ts";
import type { GitHub } from "../../../resources/github.ts";
import type { Settings } from "../../../resources/settings.ts";
import type { SettingsFile } from "../../../resources/settings-file.ts";
import { briefWait, omegaClone, polarisClone, settingsHere } from "./clones.ts";
import { Trees } from "./compare.ts";
import { Manifest, PullNumber, submoduleSource } from "./manifest.ts";
import { Commits, makeCommits } from "./merges.ts";
import { omegaUrl, projectOf, publicUrl, pullRef, short } from "./names.ts";
import { checkReason, handedOff, pullNumbers, refuse, Text, Texts } from "./parameters.ts";
import { PolarisPin } from "./polaris-pin.ts";
import { polarisCommits } from "./polaris-pull.ts";
import { fallbackNote, readHandedOff, type TestBranch, treesOf, unusable } from "./test-branch.ts";

/** The two refs are here only to be refused. */
const PolarisPull = Schema.Struct({ "polaris-pr": PullNumber, "polaris-ref": Text, "baseline-polaris-ref": Text });

const Args = Schema.Struct({
  pr: Schema.NullOr(PullNumber),
  polaris: Schema.Union(PolarisPin, PolarisPull).annotations({
    description: "The value of `omega.polaris-pin`, or in place of that and of `pr`, a pull request of Polaris",
  }),
  baseline: Text,
  reason: Text,
  "test-ref": Text,
  "merge-pr": Texts,
  "baseline-merge-pr": Texts,
  fork: Text,
  branch: Text,
});
type Args = typeof Args.Type;

export const Pin = Schema.Struct({
  ...Commits.fields,
  trees: Trees,
  /** `git diff --name-only base_head...pr_head`; for a pull request of Polaris, the same of the two Omega commits. */
  changed_files: Schema.Array(Schema.String),
  /** From the path in the baseline commit to that in the test commit. */
  renames: Schema.Record({ key: Schema.String, value: Schema.String }),
  /** The fork's, with --fork and --branch. */
  manifest: Schema.NullOr(Manifest),
});
export type Pin = typeof Pin.Type;

const pinOf = (clone: Repository, commits: Commits, manifest: Manifest | null): InGit<Pin> =>
  Effect.gen(function* () {
    const { project, baseline, test_commit } = commits;
    const { base_head, pr_head } = project ? { base_head: baseline.commit, pr_head: test_commit } : commits;
    const forkPoint = Effect.map(clone.mergeBase(base_head, pr_head), (commit) => commit ?? base_head);
    const [trees, changed, sinceBaseline] = yield* Effect.all(
      [
        treesOf(clone, test_commit, baseline.commit),
        Effect.flatMap(forkPoint, (commit) => clone.changes(commit, pr_head)),
        clone.changes(baseline.commit, test_commit),
      ],
      { concurrency: "unbounded" },
    );
    return {
      ...commits,
      trees,
      changed_files: changed.map(({ path }) => path).sort(),
      renames: Object.fromEntries(sinceBaseline.flatMap((it) => (it.renamedFrom ? [[it.renamedFrom, it.path]] : []))),
      manifest,
    };
  });

const fromFork = (
  settings: SettingsFile,
  where: TestBranch,
  polaris: PolarisPin,
  context: Surroundings,
): Effect.Effect<Pin, Failed | Mistake, Git> =>
  Effect.gen(function* () {
    const clone = yield* omegaClone(settings);
    const { manifest, unreachable } = yield* readHandedOff(settings, where);
    if (unreachable) context.note(fallbackNote(where));
    const { baseline, extra_merges, polaris_commit, test_commit } = manifest;
    if (polaris_commit !== polaris.commit || baseline.polaris_commit !== polaris.baseline.commit) {
      return yield* new Failed({
        reason: `${where.branch} changed while it was being read. Run this again.`,
        transient: true,
      });
    }
    yield* clone.fetch(where.fork, [test_commit, baseline.commit]);
    if (baseline.source === submoduleSource && baseline.commit !== polaris.baseline.omega) {
      const merged = extra_merges.some(({ sides }) => sides.includes("baseline"));
      if (!merged || !(yield* clone.contains(baseline.commit, polaris.baseline.omega))) {
        return yield* unusable(where, `its baseline is not the Omega that Polaris pins (${polaris.baseline.omega})`);
      }
    }
    return yield* pinOf(clone, Schema.decodeSync(Commits)(manifest), manifest);
  });

const fromGitHub = (
  settings: SettingsFile,
  pr: number,
  polaris: PolarisPin,
  args: Args,
): Effect.Effect<Pin, Failed | Mistake, Git | GitHub> =>
  Effect.gen(function* () {
    const { baseline } = args;
    const merges = {
      test: yield* pullNumbers("merge-pr", args["merge-pr"], pr),
      baseline: yield* pullNumbers("baseline-merge-pr", args["baseline-merge-pr"], pr),
    };
    yield* checkReason(args.reason, Boolean(baseline), merges.baseline.length > 0);
    const clone = yield* omegaClone(settings);
    const fork = settings.fork && publicUrl(settings.fork);
    const commits = yield* makeCommits(clone, { pr, polaris, baseline, testRef: args["test-ref"], merges, fork });
    return yield* pinOf(clone, commits, null);
  });

const choices = ["baseline", "reason", "test-ref", "merge-pr", "baseline-merge-pr"] as const;

const ofPolaris = (
  args: Args & typeof PolarisPull.Type,
): Effect.Effect<Pin, Failed | Mistake, Git | GitHub | Settings> =>
  Effect.gen(function* () {
    const others = [...choices, "fork", "branch", "polaris-ref", "baseline-polaris-ref"] as const;
    const given = others.find((name) => `${args[name] ?? ""}` !== "");
    if (given)
      return yield* refuse(`--polaris-pr settles the commits, so --${given} cannot apply. Pass --${given} ''.`);
    const settings = yield* settingsHere;
    const commits = yield* polarisCommits(yield* polarisClone(settings), args["polaris-pr"]);
    const clone = yield* omegaClone(settings);
    yield* clone.fetch(omegaUrl, [commits.test_commit, commits.baseline.commit]);
    return yield* pinOf(clone, commits, null);
  });

export const pin: TaskKind<Args, Pin, Git | GitHub | Settings> = {
  name: "omega.pin",
  description: "Pins the Omega commits of a pull request's test and baseline, or reads them from a test branch.",
  version: 1,
  args: Args,
  value: Pin,
  unkeyed: ["reason"],
  run: (args, context) =>
    Effect.gen(function* () {
      const { pr, polaris } = args;
      if ("polaris-pr" in polaris) return { value: yield* ofPolaris({ ...args, ...polaris }) };
      if (!pr) return yield* refuse("There is no pull request to pin. Name it with --pr or --polaris-pr.");
      const where = yield* handedOff(args, choices);
      const settings = yield* settingsHere;
      return {
        value: yield* where ? fromFork(settings, where, polaris, context) : fromGitHub(settings, pr, polaris, args),
      };
    }),
  // Says if the pull request has moved. It asks git, since the API allows only 60 requests an hour without a token.
  announce: ({ project, pull_request: pr, pr_head, manifest }, _, context) =>
    Effect.all([Effect.flatMap(settingsHere, omegaClone), briefWait]).pipe(
      Effect.flatMap(([clone, seconds]) => clone.tips(projectOf({ project }).url, [pullRef(pr)], seconds)),
      Effect.flatMap((tips) => Effect.fromNullable(tips.get(pullRef(pr)))),
      Effect.match({
        onFailure: () => context.note(`Could not ask GitHub whether pull request ${pr} has moved.`),
        onSuccess: (head) => {
          if (head === pr_head) return;
          const cure = manifest ? "ask the requester for a new branch" : "add --rerun pin";
          context.note(
            `The head of pull request ${pr} has moved from ${short(pr_head)} to ${short(head)}. This run keeps the old one; to test the new, ${cure}.`,
          );
        },
      }),
    ),
};
