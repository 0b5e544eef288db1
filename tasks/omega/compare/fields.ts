// The `polaris.fields` task kind, which lists the fields that Polaris compares in a finished run.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Host, type Stop, sha256, type TaskKind, together } from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { lastLines } from "../../builds/logs.ts";
import { Polaris } from "../polaris/invoke.ts";
import { invokePinned, Pinned } from "../polaris/pinned.ts";

import { finishedRun } from "../polaris/suite.ts";
import { type ListedRun, RunId } from "./comparison.ts";
import { type FieldList, parseFieldList } from "./field-list.ts";
import source from "./fields.py";

const Args = Schema.Struct({
  run: RunId.annotations({ description: "The `dir`, `job` and `omega` of a finished suite, which is only read" }),
  ...Pinned.fields,
  polaris: Polaris.annotations({ description: "A checkout of the commit that it ran with" }),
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

const readList = (host: Host, path: string): Effect.Effect<FieldList, Stop> =>
  Effect.flatMap(host.read(path), (text) => {
    const list = parseFieldList(text);
    return list ? Effect.succeed(list) : new Failed({ reason: `${path} is not a list of fields. Make it again.` });
  });

export const listedRun = (host: Host, { list, run }: Fields): Effect.Effect<ListedRun, Stop> =>
  Effect.all(
    { list: readList(host, list), tasks: Effect.map(finishedRun(host, run.dir), ({ tasks }) => tasks) },
    together,
  );

export const fields: TaskKind<typeof Args.Type, Fields, Settings> = {
  name: "polaris.fields",
  description: "Lists each variable that Polaris compares in a finished run, with its shape, hash and magnitude.",
  version: 2,
  args: Args,
  value: Fields,
  // The run decides the commit, and any checkout of that gives the same list.
  unkeyed: ["polaris", "deploy"],
  run: ({ run: { dir, job, omega }, polaris, deploy }, context) =>
    Effect.gen(function* () {
      const { host } = context;
      const [program, list] = [`${context.dir}/fields.py`, `${context.dir}/fields.json`];
      const { name } = yield* finishedRun(host, dir);
      yield* host.write(program, source);
      const command = ["python", program, "list", dir, name, list];
      const { status, log } = yield* invokePinned(context, "list", { polaris, deploy }, () => ({
        command,
        stale: [list],
      }));
      if (status !== 0) {
        const detail = yield* lastLines(host, log);
        return yield* new Failed({ reason: `Polaris could not read the fields of ${dir}.`, detail, log });
      }
      const digest = sha256(JSON.stringify(yield* readList(host, list)));
      return { value: { run: { dir, job, omega }, polaris, list, sha256: digest, program }, files: [list, program] };
    }),
};
