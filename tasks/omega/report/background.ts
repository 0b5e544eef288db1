// Asks this computer's clones what a comment should say of the commits beyond their manifest.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import type { Git } from "../../../resources/git.ts";
import type { Settings } from "../../../resources/settings.ts";
import { omegaClone, settingsHere } from "../pins/clones.ts";
import type { Manifest } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { unmergedPolaris } from "../pins/unmerged.ts";
import type { Background } from "./opening.ts";

type Asking<A> = Effect.Effect<A, never, Git | Settings>;

/** What the base branch has gained since the baseline, newest first. Null if this computer's clone cannot tell. */
export const mergesSince = (baseline: string, base: string): Asking<{ commit: string; subject: string }[] | null> =>
  Effect.flatMap(settingsHere, omegaClone).pipe(
    Effect.flatMap((clone) =>
      clone.text(["log", "--first-parent", "--no-show-signature", "--format=%H %s", `${baseline}..${base}`]),
    ),
    Effect.map((log) =>
      [...log.matchAll(/^(\w+) (.*)/gm)].map(([, commit = "", subject = ""]) => ({ commit, subject })),
    ),
    Effect.orElseSucceed(() => null),
  );

interface PolarisUsed {
  /** The ref that the tester asked for. */
  readonly ref: string | null;
  /** Someone else chose the manifest's commits. */
  readonly isHandedOff: boolean;
  /** What the suites recorded. A checkout may be ahead of the manifest's commit. */
  readonly commits: readonly string[];
}

/** A caution for each Polaris change that `main` lacks. A manifest made here without a ref names `main`, and is not checked. */
const polarisCautions = (pinned: string, { ref, isHandedOff, commits }: PolarisUsed) =>
  Effect.gen(function* () {
    const number = /\bpull\/(\d+)\//.exec(ref ?? "")?.[1];
    const needed = yield* unmergedPolaris(ref || isHandedOff ? [pinned] : []);
    const ahead = yield* unmergedPolaris(Arr.dedupe(commits.filter((commit) => commit !== pinned)));
    const linked = (name: string) => name.replace(/^polaris#/, "E3SM-Project/$&");
    const names = needed.map((name) => linked(number ? `polaris#${number}` : name));
    return [
      ...names.map((name) => `Needs ${name}, which is not merged.`),
      ...ahead.map((name) => `Tested with ${linked(name)}, which is not merged.`),
    ];
  }).pipe(
    Effect.orElseSucceed(() => ["Polaris's main could not be read, so the Polaris that was used may not be merged."]),
  );

/** Names both merges, if the tests ran on another than the manifest's. */
const reuseCaution = (manifest: Manifest, tested: Manifest): string[] =>
  tested.test_commit === manifest.test_commit
    ? []
    : [
        `The tests ran on ${short(tested.test_commit)}, the merge of the head ${short(tested.pr_head)}. They stand for ${short(manifest.test_commit)}, the merge of the present head ${short(manifest.pr_head)}, since the two differ only in documentation.`,
      ];

export const backgroundOf = (manifest: Manifest, tested: Manifest, polaris: PolarisUsed): Asking<Background> =>
  Effect.gen(function* () {
    const { project, baseline, base_head, polaris_commit, test_commit } = tested;
    if (project) {
      const moves = `This pull request moves Omega from ${short(baseline.commit)} to ${short(test_commit)}, and was tested with that.`;
      return { mergesAhead: null, cautions: test_commit === baseline.commit ? [] : [moves] };
    }
    const merges = yield* mergesSince(baseline.commit, base_head);
    const other = `The baseline ran with Polaris ${short(baseline.polaris_commit)}, without the changes in Polaris ${short(polaris_commit)} that this pull request was tested with.`;
    const cautions = [
      ...reuseCaution(manifest, tested),
      ...(yield* polarisCautions(polaris_commit, polaris)),
      ...(baseline.polaris_commit === polaris_commit ? [] : [other]),
    ];
    return { mergesAhead: merges?.length ?? null, cautions, tested };
  });
