// The `omega.commits` task kind, which gives the commits to build and the run's directory.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { TaskKind } from "../../../graph/index.ts";
import { Commit, Manifest, submoduleSource } from "../pins/manifest.ts";

const PolarisPin = Schema.Struct({ commit: Commit, omega: Commit });

const Args = Schema.Struct({
  polaris: Schema.Struct({ ...PolarisPin.fields, baseline: PolarisPin }),
  /** The manifest of the commits to build; null when there is no pull request. */
  manifest: Schema.NullOr(Manifest),
});

const Commits = Schema.Struct({
  pr: Schema.NullOr(Schema.Number),
  /** The run's directory, below `work_base`. */
  home: Schema.NullOr(Schema.String),
  test: Schema.NullOr(Commit),
  polaris: Commit,
  /** `pinned` is the Omega commit that the baseline's Polaris must pin, if the baseline is the submodule. */
  baseline: Schema.Struct({
    omega: Commit,
    polaris: Commit,
    pinned: Schema.NullOr(Commit),
    exact: Schema.optional(Schema.Boolean),
  }),
});

/** A run's directory. Its name has the merge, so that a build of an earlier pin can never be found in it. */
export const runHome = ({ project, pull_request, pr_head, test_commit, polaris_commit }: Manifest): string =>
  `${project ? "polaris_" : ""}pr${pull_request}-${pr_head.slice(0, 7)}.${(project ? polaris_commit : test_commit).slice(0, 7)}`;

export const commits: TaskKind<typeof Args.Type, typeof Commits.Type> = {
  name: "omega.commits",
  description: "What the machines build: the published manifest's commits, or without one the default baseline's.",
  version: 1,
  args: Args,
  value: Commits,
  run: ({ polaris, manifest }) =>
    Effect.succeed({
      value: {
        pr: manifest?.pull_request ?? null,
        home: manifest && runHome(manifest),
        test: manifest?.test_commit ?? null,
        polaris: manifest?.polaris_commit ?? polaris.commit,
        baseline: {
          omega: manifest?.baseline.commit ?? polaris.baseline.omega,
          polaris: manifest?.baseline.polaris_commit ?? polaris.baseline.commit,
          pinned: !manifest || manifest.baseline.source === submoduleSource ? polaris.baseline.omega : null,
          ...(manifest?.project && { pinned: manifest.baseline.commit, exact: true }),
        },
      },
    }),
};
