// Reads and verifies a test branch on a fork.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { Failed, type Mistake, sha256, writeAtomically } from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import type { InGit, Repository } from "../../../resources/git-repository.ts";
import type { SettingsFile } from "../../../resources/settings-file.ts";
import { briefWait, cacheDir, omegaClone } from "./clones.ts";
import { type Pinned, Trees } from "./compare.ts";
import { Commit, Manifest, manifestFile } from "./manifest.ts";
import { branchOf, refsOf, short } from "./names.ts";

/** A test branch and its `-baseline` on a fork, which is named by its public address. */
export interface TestBranch {
  readonly fork: string;
  readonly branch: string;
}

export interface BranchReading {
  /** The two branches' tips; null for one that is not there. */
  readonly tips: { readonly test: string | null; readonly baseline: string | null };
  /** What they pin, or why they cannot be believed. */
  readonly content: Either.Either<Pinned, string>;
  /** The fork is out of reach, and this is what it held when it was last read. */
  readonly unreachable?: boolean | undefined;
}

const largestManifest = 2 ** 20;

/** The last pair of tips that passed every check. The checks depend only on the tips, so they need not be repeated. */
const Verified = Schema.parseJson(
  Schema.Struct({
    version: Schema.Literal(1),
    tips: Schema.Struct({ test: Commit, baseline: Commit }),
    pinned: Schema.Struct({ manifest: Manifest, trees: Trees }),
  }),
);

const verifiedPath = (settings: SettingsFile, { fork, branch }: TestBranch): string =>
  join(cacheDir(settings), `${sha256(`${fork}\n${branch}`).slice(0, 32)}.json`);

const recall = (settings: SettingsFile, where: TestBranch): Effect.Effect<BranchReading | null> =>
  Effect.try(() => Schema.decodeSync(Verified)(readFileSync(verifiedPath(settings, where), "utf8"))).pipe(
    Effect.match({
      onSuccess: ({ tips, pinned }) => ({ tips, content: Either.right(pinned) }),
      onFailure: () => null,
    }),
  );

/** Notes what the fork holds now. Anything but a sound pair of branches erases the last reading. */
export const remember = (
  settings: SettingsFile,
  where: TestBranch,
  { tips, content }: BranchReading,
): Effect.Effect<void> =>
  Effect.ignore(
    Effect.try(() => {
      const reading = { version: 1, tips, pinned: Either.getOrNull(content) };
      writeAtomically(verifiedPath(settings, where), JSON.stringify(reading));
    }),
  );

export const treesOf = (clone: Repository, test: string, baseline: string): InGit<Trees> =>
  Effect.flatMap(clone.resolve([`${test}^{tree}`, `${baseline}^{tree}`]), ([test, baseline]) =>
    test && baseline
      ? Effect.succeed({ test, baseline })
      : new Failed({ reason: `${clone.dir} has lost a commit that it fetched. Run git fsck there.` }),
  );

const verify = (
  clone: Repository,
  { fork, branch }: TestBranch,
  tips: BranchReading["tips"],
): InGit<BranchReading["content"]> =>
  Effect.gen(function* () {
    if (!tips.test) return Either.left("there is no such branch");
    if (!tips.baseline) return Either.left(`there is no ${branch}-baseline beside it`);
    yield* clone.fetch(fork, [tips.test, tips.baseline]);
    const file = yield* clone.entry(tips.test, manifestFile);
    if (file?.type !== "blob") return Either.left(`its tip has no ${manifestFile}`);
    if (file.size > largestManifest) return Either.left("its manifest is larger than 1 MiB");
    const { parseManifest } = yield* Effect.promise(() => import("./manifest-text.ts"));
    const parsed = parseManifest(yield* clone.text(["cat-file", "blob", file.id]));
    if (Either.isLeft(parsed)) return Either.left(parsed.left);
    const manifest = parsed.right;
    const { test_commit, baseline } = manifest;
    if (branchOf(manifest) !== branch) return Either.left(`its manifest is that of ${branchOf(manifest)}`);
    const [parent] = yield* clone.resolve([`${tips.test}^1`]);
    if (parent !== test_commit) return Either.left(`its tip's parent is not test_commit ${short(test_commit)}`);
    for (const head of ["pr_head", "base_head"] as const) {
      if (yield* clone.contains(test_commit, manifest[head])) continue;
      return Either.left(`its test commit does not contain ${head} ${short(manifest[head])}`);
    }
    if (tips.baseline !== baseline.commit) {
      return Either.left(`${branch}-baseline is not at baseline.commit ${short(baseline.commit)}`);
    }
    return Either.right({ manifest, trees: yield* treesOf(clone, test_commit, baseline.commit) });
  });

/**
 * Reads both branches from the fork and checks them, with one `git ls-remote` if nothing has changed. If the last
 * reading `wouldServe`, a slow fork is waited for only briefly, and that reading is used.
 */
export const readTestBranch = (
  settings: SettingsFile,
  where: TestBranch,
  wouldServe: (last: Pinned) => boolean,
): Effect.Effect<BranchReading, Failed | Mistake, Git> =>
  Effect.gen(function* () {
    const clone = yield* omegaClone(settings);
    const last = yield* recall(settings, where);
    const refs = refsOf(where.branch);
    const fallback = last && Either.isRight(last.content) && wouldServe(last.content.right) ? last : null;
    const seconds = fallback ? yield* briefWait : undefined;
    const listed = yield* Effect.either(clone.tips(where.fork, [refs.test, refs.baseline], seconds));
    if (Either.isLeft(listed)) return fallback ? { ...fallback, unreachable: true } : yield* listed.left;
    const tips = { test: listed.right.get(refs.test) ?? null, baseline: listed.right.get(refs.baseline) ?? null };
    if (last && last.tips.test === tips.test && last.tips.baseline === tips.baseline) return last;
    const found = { tips, content: yield* verify(clone, where, tips) };
    if (last || Either.isRight(found.content)) yield* remember(settings, where, found);
    return found;
  });

export const fallbackNote = ({ fork, branch }: TestBranch): string =>
  `${fork} is out of reach. Going on with ${branch} as it was when last read.`;

export const unusable = ({ fork, branch }: TestBranch, problem: string): Failed =>
  new Failed({
    reason: `${branch} on ${fork} cannot be tested: ${problem}. Check --fork and --branch, or ask the requester to publish it again. To pin commits of your own, pass --fork '' --branch ''.`,
  });

/** What a branch that someone else pushed pins. */
export const readHandedOff = (
  settings: SettingsFile,
  where: TestBranch,
): Effect.Effect<Pinned & Pick<BranchReading, "unreachable">, Failed | Mistake, Git> =>
  Effect.flatMap(
    readTestBranch(settings, where, () => true),
    ({ content, unreachable }) =>
      Either.isRight(content) ? Effect.succeed({ ...content.right, unreachable }) : unusable(where, content.left),
  );
