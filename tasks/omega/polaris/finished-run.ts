// The `polaris.finished-run` task kind, which reads a run of given commits if there is one, and never makes one.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { stampIsBuilt, stampName, type TaskKind, together } from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { Criteria, resultsReasons } from "./matching.ts";
import { isFormerControl, suiteRuns } from "./search.ts";
import { collect, Suite } from "./suite.ts";
import { parseResults, resultsFile } from "./suite-files.ts";

export const finishedRun: TaskKind<Criteria, Suite | null, Settings> = {
  name: "polaris.finished-run",
  description: "Reads the newest finished run of an Omega and a Polaris commit. Its value is null if there is none.",
  version: 1,
  args: Criteria,
  value: Schema.NullOr(Suite),
  always: true,
  run: (wanted, context) =>
    Effect.gen(function* () {
      const { host } = context;
      const examine = (dir: string) =>
        Effect.gen(function* () {
          const file = `${dir}/${resultsFile(wanted.suite)}`;
          const [stamp, text, stat] = yield* Effect.all(
            [host.read(`${dir}/${stampName}`), host.read(file), host.stat(file)],
            together,
          );
          const results = parseResults(text);
          const isFlawless = resultsReasons(results, isFormerControl(dir)).length === 0;
          // Only in a run that we judged is a failed task known to be the code's fault, and not the machine's.
          const serves = stamp === null ? isFlawless : stampIsBuilt(stamp) && results?.complete;
          return serves ? [{ dir, isFlawless, finished: stat?.modified ?? 0 }] : [];
        }).pipe(Effect.catchTag("Failed", () => Effect.succeed([])));
      const dirs = (yield* suiteRuns(host, wanted)).flatMap(({ dir, reasons }) => (reasons.length === 0 ? dir : []));
      const [best] = (yield* Effect.forEach(dirs, examine, together))
        .flat()
        .sort((a, b) => Number(b.isFlawless) - Number(a.isFlawless) || b.finished - a.finished);
      return { value: best ? (yield* collect({ host, dir: best.dir }, false)).value : null };
    }),
};
