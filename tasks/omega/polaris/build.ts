// The `polaris.build` task kind, which builds Omega.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Result, type Stop, type Surroundings, sh, type TaskKind } from "../../../graph/index.ts";
import { BUILD_LOG, parseSourceRecord, SOURCE_RECORD } from "../../builds/build-files.ts";
import { blamesMachine, buildProgress, firstErrors, machineFault } from "../../builds/logs.ts";
import { Commit } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { crashed, invoke, Polaris, testFailure } from "./invoke.ts";
import { Tree } from "./worktree.ts";

/** The files of a complete build. If one is missing, Polaris builds again even when asked only to use the directory. */
export const buildProducts: readonly string[] = ["src/omega.exe", "configs/Default.yml"];

const Args = Schema.Struct({
  /** `polaris suite` and its options, without directories or build flags. */
  command: Schema.NonEmptyArray(Schema.String),
  polaris: Polaris,
  tree: Tree,
});

/** `commit` is the one that the build itself recorded. */
export const Build = Schema.Struct({ dir: Schema.String, commit: Commit });
export type Build = typeof Build.Type;

export const sourceRecordIn = ({ host }: Surroundings, dir: string) =>
  Effect.map(host.read(`${dir}/${SOURCE_RECORD}`), (text) => parseSourceRecord(text ?? ""));

const collect = (context: Surroundings): Effect.Effect<Result<Build>, Stop> =>
  Effect.flatMap(sourceRecordIn(context, context.dir), ({ hash }) =>
    Schema.is(Commit)(hash)
      ? Effect.succeed({
          value: { dir: context.dir, commit: hash },
          files: [...buildProducts, BUILD_LOG, SOURCE_RECORD],
        })
      : new Failed({ reason: `${context.dir} does not record which commit was built. Update the Polaris checkout.` }),
  );

export const build: TaskKind<typeof Args.Type, Build> = {
  name: "polaris.build",
  description: "Builds Omega with Polaris, on the login node and from nothing.",
  version: 1,
  args: Args,
  value: Build,
  collect,
  run: ({ command, polaris, tree }, context) =>
    Effect.gen(function* () {
      const { host, dir } = context;
      context.progress(buildProgress(host, `${dir}/${BUILD_LOG}`));
      // Polaris has no command that only builds, so set up a suite in a directory that is then thrown away.
      const throwaway = `${dir}/.setup`;
      const end = yield* invoke(context, "build", {
        polaris,
        command: [...command, "--build", "--quiet_build", "--branch", tree.dir, "-p", dir, "-w", throwaway],
        shows: `${dir}/${BUILD_LOG}`,
      });
      const { hash, dirty } = yield* sourceRecordIn(context, dir);
      if (dirty || (hash !== null && hash !== tree.commit)) {
        return yield* new Failed({
          reason: `The Omega tree ${tree.dir} was changed, so this is no build of ${short(tree.commit)}. Remove ${tree.dir}.ready, and the next make resets the tree.`,
        });
      }
      if (end.status !== 0) {
        const log = `${dir}/${BUILD_LOG}`;
        const detail = (yield* host.stat(log)) && (yield* firstErrors(host, log));
        if (!detail) return yield* crashed(context, "build Omega", end);
        if (blamesMachine(detail)) return yield* new Failed({ reason: machineFault(host), detail, log });
        const reason = `Omega ${short(tree.commit)} did not compile.`;
        return yield* new Failed({ code: testFailure, reason, detail, log });
      }
      yield* host.exec(sh`rm -rf ${throwaway}`);
      return yield* collect(context);
    }),
};
