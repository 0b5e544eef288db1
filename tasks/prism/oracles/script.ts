// The `oracles.script` task kind, which runs a case's own oracle script.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Failed, firstError, sh, type TaskKind, tailOf } from "../../../graph/index.ts";
import { Checks, checkOf } from "../regression/schema.ts";
import { noteLeftovers } from "./script-inputs.ts";

export const PlannedScript = Schema.Struct({
  /** The case. */
  id: Schema.String,
  file: Schema.String,
  reads: Schema.Record({ key: Schema.String, value: Schema.String }),
  /** The phrases of `look-for` that are in the script. */
  says: Schema.optional(Schema.Array(Schema.String)),
  /** Those that are in it or in a script that it names. */
  reaches: Schema.optional(Schema.Array(Schema.String)),
});

const Args = Schema.Struct({
  script: PlannedScript.annotations({ description: "One of the `scripts` of `oracles.plan`" }),
  argument: Schema.optional(Schema.NullOr(Schema.String)).annotations({ description: "A word to give the script" }),
  variable: Schema.NonEmptyString.annotations({ description: "The variable that tells it the executable" }),
  executable: Schema.NonEmptyString,
  sha256: Schema.NonEmptyString.annotations({ description: "The executable's, from `regression.executable`" }),
});

const linesShown = 5;

/** The script's own word on what failed, or else its last lines. */
function complaintsIn(output: string): string[] {
  const lines = output.split(/\r?\n/).filter((line) => line.trim() !== "");
  const failures = lines.filter((line) => /\bFAIL/.test(line));
  return (failures.length > 0 ? failures : lines).slice(-linesShown).map((line) => line.slice(0, 300));
}

/** Why bash would pass over a script's `set -e` or `exit 1`, and end with status 0. */
function flawIn(text: string): string | undefined {
  if (text.startsWith("\uFEFF")) return "has a byte-order mark, which bash misreads. Save it without";
  if (!/\r\n|^[^\n]*\r/.test(text)) return undefined;
  return "has Mac or Windows line endings, which bash misreads. Save it with LF";
}

export const script: TaskKind<typeof Args.Type, Checks> = {
  name: "oracles.script",
  description: "Runs a case's oracle script in its directory. Status 0 passes, 1 fails, and any other is no verdict",
  version: 2,
  args: Args,
  value: Checks,
  unkeyed: ["executable"],
  run: ({ script: { id, file, reads }, argument, variable, executable, sha256 }, { dir, host, step }) =>
    Effect.gen(function* () {
      const own = join(id, file);
      for (const path of [own, ...Object.keys(reads).filter((each) => /\.(ba)?sh$/.test(each))]) {
        const text = yield* attempting(() => readFileSync(join(dir, path), "utf8"));
        const flaw = path === own && text.trim() === "" ? "is empty. Restore or delete it" : flawIn(text);
        if (flaw) return yield* new Failed({ reason: `${path} ${flaw}`, needsUser: true });
      }
      const words = [`./${file}`, ...(argument ? [argument] : [])];
      const { status, log } = yield* Effect.ensuring(
        step("script", { script: sh`cd ${`./${id}`} && exec bash ${words}`, env: { [variable]: executable } }),
        Effect.ignore(attempting(() => noteLeftovers(dir, id, reads))),
      );
      const output = tailOf(log);
      if (status > 1) {
        const reason = `${id}/${file} exited with status ${status}, which is no verdict. Read ${log}`;
        return yield* new Failed({ reason, log, detail: firstError(output) });
      }
      if ((yield* host.hash(executable)) !== sha256) {
        return yield* new Failed({
          reason: `${executable} was replaced while ${id}/${file} ran. Run make again`,
          transient: true,
          log,
        });
      }
      const problems = status === 0 ? [] : [...complaintsIn(output), `it exited with status 1 (${log})`];
      return { value: { checks: [checkOf(id, file, problems)] } };
    }),
};
