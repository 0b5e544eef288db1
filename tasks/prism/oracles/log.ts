// The oracles that read a run's log.
import { many } from "../../../graph/index.ts";
import { type Evidence, type Measure, Unmeasurable } from "./evidence.ts";
import type { Test } from "./leg.ts";

const trouble = /error|abort|segfault|(?<![\w./])nan(?![\w/-]|\.\w)/i;
/** What launchers and runtimes say when a run that hangs in MPI_Finalize is ended. */
const onBeingEnded = /abort is (already )?in progress|SIGTERM/i;

function textOf(run: Evidence): string {
  const text = run.read(run.log);
  if (text === null) throw new Unmeasurable(`the log ${run.log} is missing`);
  return text;
}

/** Throws unless the run ended well, reached 100% and logged no trouble. */
export function insistHealthy(run: Evidence): void {
  if (run.ending) throw new Unmeasurable(`the run ${run.ending.text} (${run.log})`);
  const lines = textOf(run).split("\n");
  const wasEnded = lines.some((line) => line.startsWith("[detector]"));
  const bad = lines.findIndex((line) => trouble.test(line) && !(wasEnded && onBeingEnded.test(line)));
  if (bad >= 0) throw new Unmeasurable(`the run logged "${lines[bad]?.trim().slice(0, 200)}" (${run.log}:${bad + 1})`);
  if (!lines.some((line) => /progress:.*(?<![\d.])100%/.test(line))) {
    throw new Unmeasurable(`the run never logged "progress: 100%" (${run.log})`);
  }
}

export const logs = (run: Evidence, test: Test<"health">): Measure[] =>
  many(test.logs).map((phrase) => {
    const holds = textOf(run).includes(phrase);
    return { holds, text: `${run.log} ${holds ? "says" : "does not say"} "${phrase}"` };
  });

export function refusal(run: Evidence, test: Test<"refusal">): Measure[] {
  const text = `the run ${run.ending?.text ?? "ended well"}, where a refusal is expected (${run.log})`;
  return [{ holds: run.ending?.how === "exit", text }, ...logs(run, test)];
}
