import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Mistake } from "../../graph/errors.ts";
import type { TaskKind } from "../../graph/task.ts";
import { Settings } from "../../resources/settings.ts";
import { Manifest, ManifestRow } from "../pins/manifest.ts";
import { comment, machinesOf } from "./comment.ts";
import { runHome } from "./commits.ts";
import { Marker } from "./marker.ts";
import { outcomesOf } from "./outcomes.ts";

const Args = Schema.Struct({
  /** The rows of one site. The target `wants` the build, suite, ctest and warnings of each. */
  rows: Schema.Array(ManifestRow),
  manifest: Schema.NullOr(Manifest),
});

const Report = Schema.Struct({ path: Schema.String, marker: Marker });

export const report: TaskKind<typeof Args.Type, typeof Report.Type, Settings> = {
  name: "omega.report",
  description: "Writes and prints a site's Testing comment.",
  version: 1,
  args: Args,
  value: Report,
  run: ({ rows, manifest }, { host, wants }) =>
    Effect.gen(function* () {
      if (manifest === null)
        return yield* new Mistake({ message: "A report is of a pull request. Name it with --pr." });
      const outcomes = yield* attempting(() => rows.map((row) => outcomesOf(row, wants, manifest)));
      const { marker, text } = comment(manifest, outcomes);
      const { workBase } = yield* (yield* Settings).here;
      const path = `${workBase}/${runHome(manifest)}/report_${machinesOf(rows).join("_")}.md`;
      yield* host.write(path, text);
      return { value: { path, marker }, files: [path] };
    }),
  announce: ({ path, marker }, _, { host, print, note }) =>
    Effect.gen(function* () {
      print((yield* Effect.catchTag(host.read(path), "Waiting", Effect.die)) ?? "");
      note(`${marker.rows.map(({ row, result }) => `${row}: ${result}`).join(", ")}. The report is in ${path}`);
    }),
};
