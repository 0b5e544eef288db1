// The `regression.run` task kind, which runs one case and digests its checkpoints.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import * as Effect from "effect/Effect";
import {
  asideName,
  attempting,
  Failed,
  messageOf,
  scriptFailure,
  sh,
  type TaskContext,
  type TaskKind,
} from "../../../graph/index.ts";
import { checkpointsIn } from "../digest/checkpoints.ts";
import { BadFile } from "../digest/source.ts";
import { edited, type Inis, valuesOf } from "./ini.ts";
import { digestName, positionsName, RunArgs, RunResult, runFailureOf } from "./schema.ts";
import supervise from "./supervise.sh";

/**
 * A file that only a run with a lasting result writes. Without it the result counts as lost, so the run is tried again.
 */
const settledName = "run.settled";

const nonFiniteKept = 10;

function inisIn(dir: string): Inis {
  const names = readdirSync(dir).filter((name) => /^[^.].*\.ini$/.test(name));
  return Object.fromEntries(names.sort().map((name) => [name, readFileSync(join(dir, name), "utf8")]));
}

/** The script makes the copies itself, since a job that is requeued starts in an empty directory. */
function prepare(args: RunArgs, from: string, dir: string): { script: string; basenames: string[] } {
  const original = inisIn(from);
  const inis = edited(original, args.edits ?? []);
  const basenames = [...new Set(valuesOf(inis, args["basename-key"]))];
  if (basenames.length === 0) {
    throw new Failed({ reason: `no INI in ${from} sets ${args["basename-key"]}. Add it`, needsUser: true });
  }
  const copies = Object.entries(inis).map(([name, text]) =>
    text === original[name] ? sh`cp ${join(from, name)} .` : sh`printf %s ${text} >${name}`,
  );
  const script = [
    // The directories of earlier runs keep their logs and digests, but checkpoints would soon fill the disk.
    sh`rm -f ../${asideName}/*/${basename(dir)}/*.h5`,
    ...copies,
    sh`set -- ${args.launcher} ${String(args.ranks)} ${args.executable}`,
    supervise,
  ];
  return { script: script.join("\n"), basenames };
}

const digestIn = ({ host, dir }: TaskContext, basenames: readonly string[]) =>
  Effect.tryPromise({
    try: async () => (await import("../digest/write.ts")).digestDirectory(dir, { basenames, scan: true }),
    catch: (error) => (error instanceof BadFile ? error : new Failed({ reason: messageOf(error) })),
  }).pipe(
    Effect.tap(({ text }) => host.write(join(dir, digestName), text)),
    Effect.tap(({ positions = "" }) => host.write(join(dir, positionsName), positions)),
    Effect.map(({ nonFinite }) => ({
      undigested: null,
      nonFinite: nonFinite.slice(0, nonFiniteKept).map(({ line }) => line),
    })),
    Effect.catchIf(
      (error) => error instanceof BadFile,
      ({ message }) => Effect.succeed({ undigested: message, nonFinite: [] }),
    ),
  );

export const run: TaskKind<RunArgs, RunResult> = {
  name: "regression.run",
  description:
    "Runs an MPI program on a case's INIs in the target's `dir` on this computer, or in its job, and ends it if it hangs or overruns.",
  version: 1,
  args: RunArgs,
  value: RunResult,
  unkeyed: ["executable", "timeout", "marker", "grace", "may-fail"],
  run: (args, context) =>
    Effect.gen(function* () {
      const { host, dir } = context;
      const { script, basenames } = yield* attempting(() => prepare(args, resolve(host.root, args.from), dir));
      const log = join(dir, "run.log");
      const env = {
        limit: `${Math.ceil(args.timeout)}`,
        grace: `${Math.ceil(args.grace ?? 0)}`,
        marker: args.marker ?? "",
      };
      const step = yield* context.step("run", { script, env, inJob: true });
      if (step.status !== 0) return yield* scriptFailure(step.status, step.log, (yield* host.read(step.log)) ?? "");
      if ((yield* host.hash(args.executable)) !== args.sha256) {
        return yield* new Failed({
          reason: `${args.executable} was replaced during the run. Run make again`,
          transient: true,
          log,
        });
      }
      const told = Effect.filterOrFail(
        host.read(join(dir, "run.ending")),
        (text) => text !== null,
        () => new Failed({ reason: "the run left no word of how it ended", log }),
      );
      const [ending, status, seconds] = (yield* context.patiently(told)).trim().split(" ");
      const checkpoints = yield* attempting(() => checkpointsIn(dir, basenames).map(({ path }) => basename(path)));
      const value: RunResult = {
        dir,
        log,
        ending: ending as RunResult["ending"],
        status: Number(status),
        seconds: Number(seconds),
        at: new Date().toISOString(),
        ranks: args.ranks,
        basenames,
        checkpoints,
        ...(args.digest ? yield* digestIn(context, basenames) : { undigested: null, nonFinite: [] }),
      };
      const mayStand = runFailureOf(value) === null || (ending === "exit" && args["may-fail"]);
      if (mayStand && value.undigested === null) yield* host.write(join(dir, settledName), "");
      const tables = (yield* host.list(dir, 1)).filter(
        (name) => name.endsWith(".dat") || [digestName, positionsName].includes(name),
      );
      return { value, files: tables, witnesses: [settledName, "run.log", ...(args.digest ? [] : checkpoints)] };
    }),
};
