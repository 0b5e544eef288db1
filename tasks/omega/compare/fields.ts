// The `polaris.fields` task kind, which lists the fields that Polaris compares in a finished run.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Host, type Stop, sha256, type TaskKind } from "../../../graph/index.ts";
import { lastLines } from "../../builds/logs.ts";
import { invoke, Polaris } from "../polaris/invoke.ts";
import { finishedRun, Suite } from "../polaris/suite.ts";
import { RunId } from "./comparison.ts";
import { type FieldList, parseFieldList } from "./field-list.ts";
import source from "./fields.py";

const Args = Schema.Struct({
  run: Suite.annotations({ description: "A finished suite, which is only read" }),
  polaris: Polaris.annotations({ description: "The checkout that it ran with" }),
});

/** The list itself stays on the host, beside the program that made it. */
export const Fields = Schema.Struct({
  run: RunId,
  polaris: Polaris,
  list: Schema.String,
  /** Of the list's contents, so that another list gives a comparison another key. */
  sha256: Schema.String,
  program: Schema.String,
});
export type Fields = typeof Fields.Type;

export const readList = (host: Host, path: string): Effect.Effect<FieldList, Stop> =>
  Effect.flatMap(host.read(path), (text) => {
    const list = parseFieldList(text);
    return list ? Effect.succeed(list) : new Failed({ reason: `${path} is not a list of fields. Make it again.` });
  });

export const fields: TaskKind<typeof Args.Type, Fields> = {
  name: "polaris.fields",
  description: "Lists each variable that Polaris compares in a finished run, with its shape, hash and magnitude.",
  version: 2,
  args: Args,
  value: Fields,
  run: ({ run: { dir, job, omega }, polaris }, context) =>
    Effect.gen(function* () {
      const { host } = context;
      const [program, list] = [`${context.dir}/fields.py`, `${context.dir}/fields.json`];
      const { name } = yield* finishedRun(host, dir);
      yield* host.write(program, source);
      const command = ["python", program, "list", dir, name, list];
      const { status, log } = yield* invoke(context, "list", { polaris, command, stale: [list] });
      if (status !== 0) {
        const detail = yield* lastLines(host, log);
        return yield* new Failed({ reason: `Polaris could not read the fields of ${dir}.`, detail, log });
      }
      const digest = sha256(JSON.stringify(yield* readList(host, list)));
      return { value: { run: { dir, job, omega }, polaris, list, sha256: digest, program }, files: [list, program] };
    }),
};
