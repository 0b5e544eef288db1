// Keeps a suite that starts a second time in one directory from passing steps that have no verdict.
import * as Effect from "effect/Effect";
import { Failed, type Stop, sh, type TaskContext } from "../../../graph/index.ts";
import resumeScript from "./resume.sh";
import { JOB_ID, type Results } from "./suite-files.ts";

/** The job makes this file as it starts, and only `prepareResume` removes it. */
const STARTED = ".job-started";
const GUARD = "guard_restart.sh";

const guardScript = `# Written by omega-pipeline. A job that starts again, as when it is requeued, repeats every step that has not agreed
# with the baseline.
cd "\${0%/*}" || exit
[ -e ${STARTED} ] || exec touch ${STARTED}
finished=() unfinished=()
${resumeScript}`;

/** Has a job script run the guard before its first command, since a scheduler may restart a job without telling us. */
export const guardRestarts = ({ host, dir }: TaskContext, script: string): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const text = yield* host.read(`${dir}/${script}`);
    if (text === null || text.includes(GUARD)) return;
    const lines = text.split("\n");
    // The scheduler's directives end at the first command.
    const first = lines.findIndex((line) => /^\s*[^\s#]/.test(line));
    yield* host.write(`${dir}/${GUARD}`, guardScript);
    yield* host.write(`${dir}/${script}`, lines.toSpliced(first, 0, sh`bash ${dir}/${GUARD} || exit`).join("\n"));
  });

/** Lets the same job script go on where a killed job stopped, and makes it repeat every step that has no sure verdict. */
export const prepareResume = ({ dir, step }: TaskContext, results: Results | null): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const paths = (ranToEnd: boolean) =>
      (results?.tasks ?? []).filter(({ execution }) => (execution === "pass") === ranToEnd).map(({ path }) => path);
    const { status, log } = yield* step("resume", {
      script: `${sh`rm -f ${JOB_ID}; finished=(${paths(true)}) unfinished=(${paths(false)})`}\n${resumeScript}\nrm -f ${STARTED}`,
    });
    if (status === 0) return;
    return yield* new Failed({ reason: `The suite in ${dir} cannot resume. Make it again, to set it up afresh.`, log });
  });
