// Asks this computer's clones what a comment should say of the commits beyond their manifest.
import * as Effect from "effect/Effect";
import type { Git } from "../../../resources/git.ts";
import type { Settings } from "../../../resources/settings.ts";
import { omegaClone, polarisClone, settingsHere, tipOf } from "../pins/clones.ts";
import type { Manifest } from "../pins/manifest.ts";
import { polarisUrl, short } from "../pins/names.ts";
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

/** Whether Polaris's `main` has a commit; null if it cannot be asked. */
const isInPolarisMain = (commit: string): Asking<boolean | null> =>
  Effect.gen(function* () {
    const clone = yield* Effect.flatMap(settingsHere, polarisClone);
    const main = yield* tipOf(yield* clone.tips(polarisUrl, ["refs/heads/main"], 10), polarisUrl, "refs/heads/main");
    yield* clone.fetch(polarisUrl, [main]);
    return yield* clone.contains(main, commit);
  }).pipe(Effect.orElseSucceed(() => null));

/** With no `polarisRef`, the Polaris commit is one of `main`'s, unless the manifest was handed off by someone else. */
export const backgroundOf = (
  { baseline, base_head, polaris_commit }: Manifest,
  polarisRef: string | null,
  isHandedOff: boolean,
): Asking<Background & { readonly unmergedPolaris: string | null }> =>
  Effect.gen(function* () {
    const merges = yield* mergesSince(baseline.commit, base_head);
    const isMerged = polarisRef || isHandedOff ? yield* isInPolarisMain(polaris_commit) : true;
    const number = /\bpull\/(\d+)\//.exec(polarisRef ?? "")?.[1];
    const change = `E3SM-Project/polaris${number ? `#${number}` : `@${short(polaris_commit)}`}`;
    const cautions = [
      !isMerged && `Needs ${change}, which ${isMerged === null ? "may not be" : "is not"} merged.`,
      baseline.polaris_commit !== polaris_commit &&
        `The baseline ran with Polaris ${short(baseline.polaris_commit)}, without the changes in Polaris ${short(polaris_commit)} that this pull request was tested with.`,
    ].filter((each) => each !== false);
    return { mergesAhead: merges?.length ?? null, cautions, unmergedPolaris: isMerged ? null : change };
  });
