// Runs a script that prepares a tree with git on a host.
import * as Effect from "effect/Effect";
import { Failed, type Stop, type TaskContext } from "../../graph/index.ts";
import { patientGit } from "../../resources/git-contention.ts";
import { lastLines } from "../builds/logs.ts";
import submodulesScript from "./submodules.sh";

/** Bash that defines `patient_git` and the functions of submodules.sh. */
export const gitFunctions: string = patientGit + submodulesScript;

const refuse = 'refuse() { echo "refused: $*"; exit 1; }\n';

/** Runs a step that has `gitFunctions`, and that may call `refuse REASON` to fail with its own words. */
export const prepareTree = (
  { host, step }: TaskContext,
  name: string,
  tree: string,
  given: Parameters<TaskContext["step"]>[1],
): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { status, log } = yield* step(name, { ...given, script: gitFunctions + refuse + given.script });
    if (status === 0) return;
    const detail = yield* lastLines(host, log);
    const [, evidence = detail, refusal] = /^(.*?)\n?^refused: (.*)/ms.exec(detail) ?? [];
    return yield* new Failed({ reason: refusal ?? `Git could not prepare ${tree}.`, detail: evidence, log });
  });
