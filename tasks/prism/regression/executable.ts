// The `regression.executable` task kind, which identifies the program under test.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Mistake, sh, type TaskKind } from "../../../graph/index.ts";

const Args = Schema.Struct({
  path: Schema.NonEmptyString,
  programs: Schema.Array(Schema.String).annotations({ description: "What must be on PATH to run it" }),
  sources: Schema.Array(Schema.String).annotations({ description: "Globs for the files that it is built from" }),
  "check-age": Schema.Boolean.annotations({ description: "Refuse it if one of those is newer" }),
});

const Identity = Schema.Struct({ path: Schema.String, sha256: Schema.String });

export const executable: TaskKind<typeof Args.Type, typeof Identity.Type> = {
  name: "regression.executable",
  description: "Identifies an executable by its contents, and refuses one that is missing or stale.",
  version: 1,
  args: Args,
  value: Identity,
  run: (args, { host, dir }) =>
    Effect.gen(function* () {
      for (const program of args.programs) {
        if ((yield* host.exec(sh`command -v ${program}`)).status === 0) continue;
        return yield* new Mistake({ message: `${program} is not on PATH. Install it, or load its module.` });
      }
      const path = resolve(dir, args.path);
      const stat = statSync(path, { throwIfNoEntry: false });
      const sha256 = stat?.isFile() && stat.mode & 0o111 ? yield* host.hash(path) : null;
      if (!stat || !sha256) return yield* new Mistake({ message: `There is no executable ${path}. Build it first.` });
      if (args["check-age"]) {
        const { globSync } = yield* Effect.promise(() => import("tinyglobby"));
        const newer = globSync(args.sources, { cwd: dir, absolute: true }).find(
          (source) => statSync(source).mtimeMs > stat.mtimeMs,
        );
        if (newer) return yield* new Mistake({ message: `${path} is older than its source ${newer}. Build it again.` });
      }
      return { value: { path, sha256 } };
    }),
};
