// The `omega.compare` task kind, which compares any two finished runs on one host, with no job.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type TaskContext, type TaskKind, together } from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { invokePinned, Pinned } from "../polaris/pinned.ts";

import { Comparison, compareTasks } from "./comparison.ts";
import { sizesIn } from "./field-list.ts";
import { Fields, listedRun } from "./fields.ts";

const Args = Schema.Struct({
  run: Fields.annotations({ description: "The value of a `polaris.fields` target" }),
  reference: Fields.annotations({ description: "The same for the run to compare it with" }),
  deploy: Pinned.fields.deploy,
});
type Args = typeof Args.Type;

/** The lists already prove the differences, so a failure to measure them only leaves them without a size. */
const measure = ({ run, reference, deploy }: Args, context: TaskContext) =>
  Effect.gen(function* () {
    const command = ["python", run.program, "size", run.list, reference.list];
    const { status, log } = yield* invokePinned(context, "size", { polaris: run.polaris, deploy }, () => ({ command }));
    if (status !== 0)
      context.note(`Some differences have no size: see ${log}. To try again: --rerun ${context.target}`);
    return sizesIn((yield* context.host.read(log)) ?? "");
  }).pipe(
    Effect.catchIf(
      (stop) => stop instanceof Failed,
      ({ reason }) => {
        context.note(`The differences have no size. ${reason} Then use --rerun ${context.target}`);
        return Effect.succeed([]);
      },
    ),
  );

export const compare: TaskKind<Args, Comparison, Settings> = {
  name: "omega.compare",
  description: "Compares two finished runs by their lists of fields, and measures each difference.",
  version: 1,
  args: Args,
  value: Comparison,
  unkeyed: ["deploy"],
  run: (args, context) =>
    Effect.gen(function* () {
      const { host } = context;
      const [run, reference] = yield* Effect.all(
        [listedRun(host, args.run), listedRun(host, args.reference)],
        together,
      );
      const differences = compareTasks(run, reference, []).flatMap((task) => task.differences);
      const sizes = differences.some(({ change }) => change !== "shape") ? yield* measure(args, context) : [];
      const tasks = compareTasks(run, reference, sizes);
      return { value: { run: args.run.run, reference: args.reference.run, tasks } };
    }),
};
