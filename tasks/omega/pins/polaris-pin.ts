// The `omega.polaris-pin` task kind, which fixes the Polaris commits to test with.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type TaskKind } from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import type { InGit, Repository } from "../../../resources/git-repository.ts";
import type { Settings } from "../../../resources/settings.ts";
import { fetchFromAny, findCommit, polarisClone, settingsHere, tipOf } from "./clones.ts";
import { Commit, PullNumber } from "./manifest.ts";
import { polarisUrl, polarisUrls, short } from "./names.ts";
import { handedOff, Text } from "./parameters.ts";
import { readHandedOff } from "./test-branch.ts";

const Args = Schema.Struct({
  /** The pull request, or a history's range. It enters the key, so that each one pins Polaris's `main` once. */
  pr: Schema.Union(PullNumber, Schema.String, Schema.Null),
  "polaris-ref": Text,
  "baseline-polaris-ref": Text,
  fork: Text,
  branch: Text,
});

/** A Polaris commit, and the Omega commit that it pins. */
const Side = Schema.Struct({ commit: Commit, omega: Commit });

export const PolarisPin = Schema.Struct({ ...Side.fields, baseline: Side });
export type PolarisPin = typeof PolarisPin.Type;

const submodule = "e3sm_submodules/Omega";

export const sideOf = (clone: Repository, commit: string): InGit<typeof Side.Type> =>
  Effect.flatMap(clone.entry(commit, submodule), (entry) =>
    entry?.type === "commit"
      ? Effect.succeed({ commit, omega: entry.id })
      : new Failed({ reason: `Polaris ${short(commit)} has no submodule ${submodule}. Name another Polaris commit.` }),
  );

const pinOf = (clone: Repository, test: string, baseline: string): InGit<PolarisPin> =>
  Effect.gen(function* () {
    const side = yield* sideOf(clone, test);
    return { ...side, baseline: baseline === test ? side : yield* sideOf(clone, baseline) };
  });

export const polarisPin: TaskKind<typeof Args.Type, PolarisPin, Git | Settings> = {
  name: "omega.polaris-pin",
  description: "Pins the Polaris commit of each side, and reads the Omega commit that each pins.",
  version: 1,
  args: Args,
  value: PolarisPin,
  run: (args) =>
    Effect.gen(function* () {
      const pr = typeof args.pr === "number" ? args.pr : null;
      const where = yield* handedOff({ ...args, pr }, ["polaris-ref", "baseline-polaris-ref"]);
      const settings = yield* settingsHere;
      const clone = yield* polarisClone(settings);
      const urls = polarisUrls(settings.polarisFork);

      if (where) {
        const { manifest } = yield* readHandedOff(settings, where);
        for (const commit of new Set([manifest.polaris_commit, manifest.baseline.polaris_commit])) {
          const reason = `Cannot fetch Polaris ${commit}, which the manifest names. Check the network, and set polaris_fork in ${settings.file} to the fork that has it.`;
          yield* Effect.mapError(
            fetchFromAny(clone, urls, commit),
            (why) => new Failed({ reason, detail: why.reason }),
          );
        }
        return { value: yield* pinOf(clone, manifest.polaris_commit, manifest.baseline.polaris_commit) };
      }

      // Fetched even if a ref is given, so that a short hash from its history is known.
      const main = yield* tipOf(yield* clone.tips(polarisUrl, ["refs/heads/main"]), polarisUrl, "refs/heads/main");
      yield* clone.fetch(polarisUrl, [main]);
      const chosen = (parameter: "polaris-ref" | "baseline-polaris-ref", otherwise: string) => {
        const ref = args[parameter];
        return ref ? findCommit(clone, urls, parameter, ref) : Effect.succeed(otherwise);
      };
      const test = yield* chosen("polaris-ref", main);
      return { value: yield* pinOf(clone, test, yield* chosen("baseline-polaris-ref", test)) };
    }),
};
