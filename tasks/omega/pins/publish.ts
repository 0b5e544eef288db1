// The `omega.publish` task kind, which pushes the manifest and test branches to a fork.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { commandLine, Failed, type Stop, type TaskContext, type TaskKind } from "../../../graph/index.ts";
import { withoutCredentials } from "../../../resources/credentials.ts";
import type { Git } from "../../../resources/git.ts";
import type { Settings } from "../../../resources/settings.ts";
import type { SettingsFile } from "../../../resources/settings-file.ts";
import { omegaClone, settingsHere } from "./clones.ts";
import {
  commitDifferences,
  type Difference,
  describeDifferences,
  type Pinned,
  rowDifferences,
  wordingDifferences,
  wordingOf,
} from "./compare.ts";
import { Manifest, ManifestRow, manifestFile, submoduleSource } from "./manifest.ts";
import { Commits } from "./merges.ts";
import { describePush, handoffNote, wordingNote } from "./messages.ts";
import { branchOf, omegaUrl, ownerOf, publicUrl, refsOf } from "./names.ts";
import { checkReason, refuse, Text } from "./parameters.ts";
import { Pin } from "./pin.ts";
import { type BranchReading, fallbackNote, readTestBranch, remember, type TestBranch } from "./test-branch.ts";

const Args = Schema.Struct({
  pin: Pin,
  rows: Schema.Array(ManifestRow),
  reason: Text,
  notes: Text,
  /** Where the pin was read from, if it was. */
  fork: Text,
  force: Schema.optionalWith(Schema.Boolean, { default: () => false, nullable: true }),
  /** Some machine is out of reach, so the prompt for another tester is of use in every run, not only after the push. */
  handoff: Schema.optional(Schema.Boolean),
});
type Args = typeof Args.Type;

/** `fork` can be read without credentials. `manifest` is the fork's own, and has the commits to test. */
export const Published = Schema.Struct({ fork: Schema.String, branch: Schema.String, manifest: Manifest });
export type Published = typeof Published.Type;

function manifestOf({ pin, rows, reason, notes }: Args, fork: string): Manifest {
  const commits = Schema.decodeSync(Commits)(pin);
  const baseline = { ...commits.baseline, reason: reason?.trim() || null };
  return { schema_version: 1, requester: ownerOf(fork), ...commits, baseline, rows, notes: notes?.trim() || null };
}

/** Our manifest with the commits of the one on the fork, which machines may have built already. */
const withCommitsOf = ({ test_commit, baseline }: Manifest, ours: Manifest): Manifest => ({
  ...ours,
  test_commit,
  baseline: { ...ours.baseline, commit: baseline.commit },
});

function compared(theirs: Pinned, ours: Pinned): Record<"inCommits" | "inSubstance" | "inWording", Difference[]> {
  const inCommits = commitDifferences(theirs, ours);
  return {
    inCommits,
    inSubstance: [...inCommits, ...rowDifferences(theirs.manifest, ours.manifest)],
    inWording: wordingDifferences(wordingOf(theirs.manifest), wordingOf(ours.manifest)),
  };
}

function occupied({ fork, branch }: TestBranch, { content }: BranchReading, found: readonly Difference[]): Failed {
  if (Either.isLeft(content)) {
    return new Failed({
      reason: `${branch} on ${fork} is not a sound test branch: ${content.left}. Replace it with --force --push.`,
      needsUser: true,
    });
  }
  return new Failed({
    reason: `${branch} on ${fork} has a manifest that differs in ${found.map(({ name }) => name).join(", ")}, and testers may be using it. Replace it with --force --push, or test it as it is with ${commandLine(["--fork", fork, "--branch", branch])}.`,
    detail: describeDifferences(found),
    needsUser: true,
  });
}

/** Pushes both branches in place of what was `found`, once that is allowed. */
const push = (
  settings: SettingsFile,
  { url, where, found }: { url: string; where: TestBranch; found: BranchReading },
  pinned: Pinned,
  replaced: readonly Difference[],
  context: TaskContext,
): Effect.Effect<void, Stop, Git> =>
  Effect.gen(function* () {
    const { manifest } = pinned;
    const clone = yield* omegaClone(settings);
    const commits = [manifest.test_commit, manifest.baseline.commit];
    const lost = `${clone.dir} no longer has the pinned commits. Pin them again with --rerun pin.`;
    yield* clone.fetch(where.fork, commits).pipe(Effect.mapError(() => new Failed({ reason: lost })));
    const { formatManifest } = yield* Effect.promise(() => import("./manifest-text.ts"));
    const subject = `Add the manifest for testing pull request ${manifest.pull_request}`;
    const tips = {
      test: yield* clone.addFile(manifest.test_commit, manifestFile, formatManifest(manifest), subject),
      baseline: manifest.baseline.commit,
    };
    const refs = refsOf(where.branch);
    const updates = (["test", "baseline"] as const).map((it) => ({
      ref: refs[it],
      from: found.tips[it],
      to: tips[it],
    }));
    yield* context.permit(describePush(url, updates, manifest, replaced));
    yield* clone.push(url, updates).pipe(
      Effect.catchAll((error) =>
        Effect.gen(function* () {
          // The reply may have been lost, or another command may have made the very same push.
          const now = yield* Effect.option(clone.tips(where.fork, [refs.test, refs.baseline]));
          if (now._tag === "Some" && updates.every(({ ref, to }) => now.value.get(ref) === to)) return;
          const cure = `Check that git can push to ${withoutCredentials(url)} without a prompt, and run this again.`;
          return yield* new Failed({ reason: `${error.reason} ${cure}`, detail: error.detail, transient: true });
        }),
      ),
    );
    yield* remember(settings, where, { tips, content: Either.right(pinned) });
  });

const publishOwn = (args: Args, context: TaskContext): Effect.Effect<Published, Stop, Git | Settings> =>
  Effect.gen(function* () {
    const { pin, force } = args;
    const merged = pin.extra_merges.some(({ sides }) => sides.includes("baseline"));
    yield* checkReason(args.reason, pin.baseline.source !== submoduleSource, merged);
    const settings = yield* settingsHere;
    const url = settings.fork;
    if (!url) {
      return yield* refuse(
        `fork is not set in ${settings.file}. Add "fork = git@github.com:USER/E3SM.git", or test a branch that is already pushed with --fork and --branch.`,
      );
    }
    const where = { fork: publicUrl(url), branch: branchOf(pin) };
    const ours = { manifest: manifestOf(args, url), trees: pin.trees };
    const serves = (theirs: Pinned) => {
      const { inSubstance, inWording } = compared(theirs, ours);
      return inSubstance.length === 0 && !(force && inWording.length > 0);
    };
    const found = yield* readTestBranch(settings, where, serves);
    const theirs = Either.getOrNull(found.content);
    if (theirs && serves(theirs)) {
      if (found.unreachable) context.note(fallbackNote(where));
      return { ...where, manifest: theirs.manifest };
    }

    const { inCommits, inSubstance, inWording } = compared(theirs ?? ours, ours);
    const vacant = !found.tips.test && [null, pin.baseline.commit].includes(found.tips.baseline);
    if (!vacant && !force) return yield* occupied(where, found, inSubstance);
    const manifest = theirs && inCommits.length === 0 ? withCommitsOf(theirs.manifest, ours.manifest) : ours.manifest;
    yield* push(settings, { url, where, found }, { ...ours, manifest }, [...inSubstance, ...inWording], context);
    if (!args.handoff) context.note(handoffNote({ ...where, manifest }));
    return { ...where, manifest };
  });

/** A pull request of Polaris is tested with commits that GitHub has already, so nothing is pushed. */
const unpushed = (args: Args): Effect.Effect<Published, Stop, Settings> =>
  Effect.map(settingsHere, ({ fork, polarisFork }) => ({
    fork: omegaUrl,
    branch: "",
    manifest: manifestOf(args, fork ?? polarisFork ?? ""),
  }));

export const publish: TaskKind<Args, Published, Git | Settings> = {
  name: "omega.publish",
  description: "Puts the manifest and its two branches on the fork, unless an equivalent manifest is there.",
  version: 1,
  args: Args,
  value: Published,
  unkeyed: ["force", "handoff"],
  gate: "push",
  run: (args, context) => {
    const { manifest, project } = args.pin;
    if (project) return Effect.map(unpushed(args), (value) => ({ value }));
    return manifest && args.fork
      ? Effect.succeed({ value: { fork: publicUrl(args.fork), branch: branchOf(manifest), manifest } })
      : Effect.map(publishOwn(args, context), (value) => ({ value }));
  },
  announce: (published, { pin, reason, notes, handoff }, context) =>
    Effect.sync(() => {
      const theirs = wordingOf(published.manifest);
      const [ours, cure] = pin.manifest
        ? [{ ...theirs, notes: notes ?? theirs.notes }, "Only the requester can change it."]
        : [{ source: pin.baseline.source, reason, notes }, "To replace it and keep the commits, add --force --push."];
      const found = wordingDifferences(theirs, ours);
      if (found.length > 0) context.note(wordingNote(found, cure));
      if (handoff && !pin.manifest && !pin.project) context.note(handoffNote(published));
    }),
};
