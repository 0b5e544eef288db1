// The `polaris.build` task kind, which builds Omega.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  Failed,
  type Result,
  type StepEnd,
  type Stop,
  type Surroundings,
  sh,
  type TaskKind,
} from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { BUILD_LOG, parseSourceRecord, SOURCE_RECORD } from "../../builds/build-files.ts";
import {
  blamesMachine,
  buildProgress,
  firstErrors,
  lastLines,
  machineFault,
  makeFinished,
  makeTrouble,
  percentBuilt,
  tailOf,
} from "../../builds/logs.ts";
import { Tree } from "../../git/tree.ts";
import { Commit } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { testFailure } from "./invoke.ts";
import { invokePinned, Pinned } from "./pinned.ts";

/** The files of a complete build. If one is missing, Polaris builds again even when asked only to use the directory. */
export const buildProducts: readonly string[] = ["src/omega.exe", "configs/Default.yml"];

const Args = Schema.Struct({
  /** `polaris suite` and its options, without directories or build flags. */
  command: Schema.NonEmptyArray(Schema.String),
  ...Pinned.fields,
  tree: Tree,
});

/**
 * `commit` is the one that the build itself recorded. Only a build that failed has `errors`, the compiler's first, and
 * `polaris`, the commit that chose its compilers.
 */
export const Build = Schema.Struct({
  dir: Schema.String,
  commit: Commit,
  errors: Schema.optional(Schema.String),
  polaris: Schema.optional(Commit),
});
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

/** The `code` of a configure that failed. The code or the machine may be at fault, so it is not kept as a result. */
export const configureFailure = "configure";

/** What it means that Polaris failed. It also sets up a suite after the build, and a failure of that is left to `suite`. */
const afterFailure = (context: Surroundings, commit: string, end: StepEnd): Effect.Effect<Result<Build> | null, Stop> =>
  Effect.gen(function* () {
    const { host, dir } = context;
    const log = `${dir}/${BUILD_LOG}`;
    const tail = yield* tailOf(host, log, 65_536);
    const products = yield* Effect.forEach(buildProducts, (file) => host.stat(`${dir}/${file}`));
    const wasKilled = end.status > 128;
    if (!wasKilled && products.every(Boolean) && makeFinished(tail)) return null;
    const detail = tail && (yield* firstErrors(host, log));
    if (!detail || wasKilled) {
      const reason = "The build stopped without an error of the compiler's. See its log, and make it again.";
      return yield* new Failed({ reason, detail: yield* lastLines(host, end.log), log: end.log });
    }
    if (blamesMachine(`${detail}\n${yield* lastLines(host, log)}`)) {
      return yield* new Failed({ reason: machineFault(host), detail, log });
    }
    if (percentBuilt(tail) !== null || makeTrouble(tail)) {
      return { value: { dir, commit, errors: detail }, files: [BUILD_LOG] };
    }
    const reason = `Omega ${short(commit)} did not configure`;
    return yield* detail.startsWith("Traceback")
      ? new Failed({
          reason: `${reason}, since CIME crashed on ${host.name}. Mend that, and make it again.`,
          detail,
          log,
        })
      : new Failed({ code: configureFailure, reason: `${reason}.`, detail, log });
  });

export const build: TaskKind<typeof Args.Type, Build, Settings> = {
  name: "polaris.build",
  description: "Builds Omega with Polaris, on the login node and from nothing. A compile error is kept as a result.",
  version: 1,
  args: Args,
  value: Build,
  unkeyed: ["deploy"],
  collect,
  failure: ({ dir, commit, errors }, target) =>
    errors === undefined
      ? undefined
      : new Failed({
          code: testFailure,
          reason: `Omega ${short(commit)} did not compile. To try again: --rerun ${target}`,
          detail: errors,
          log: `${dir}/${BUILD_LOG}`,
          needsUser: true,
        }),
  run: ({ command, tree, ...pinned }, context) =>
    Effect.gen(function* () {
      const { host, dir } = context;
      context.progress(buildProgress(host, `${dir}/${BUILD_LOG}`));
      // Polaris has no command that only builds, so set up a suite in a directory that is then thrown away.
      const throwaway = `${dir}/.setup`;
      const end = yield* invokePinned(context, "build", pinned, () => ({
        command: [...command, "--build", "--quiet_build", "--branch", tree.dir, "-p", dir, "-w", throwaway],
        shows: `${dir}/${BUILD_LOG}`,
      }));
      const { hash, dirty } = yield* sourceRecordIn(context, dir);
      if (dirty || (hash !== null && hash !== tree.commit)) {
        return yield* new Failed({
          reason: `The Omega tree ${tree.dir} was changed, so this is no build of ${short(tree.commit)}. Remove ${tree.dir}.ready, and the next make resets the tree.`,
        });
      }
      const broken = end.status === 0 ? null : yield* afterFailure(context, tree.commit, end);
      if (broken) return { ...broken, value: { ...broken.value, polaris: end.polaris.commit } };
      yield* host.exec(sh`rm -rf ${throwaway}`);
      return yield* collect(context);
    }),
};
