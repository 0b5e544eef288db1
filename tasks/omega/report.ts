import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Failed, Mistake } from "../../graph/errors.ts";
import { sha256 } from "../../graph/json.ts";
import type { TaskKind } from "../../graph/task.ts";
import { Settings } from "../../resources/settings.ts";
import { Manifest } from "../pins/manifest.ts";
import { fitted } from "./closing.ts";
import { formsOf, machinesOf } from "./comment.ts";
import { runHome } from "./commits.ts";
import { Marker } from "./marker.ts";
import { outcomesOf } from "./outcomes.ts";
import { Member } from "./plan.ts";

const Args = Schema.Struct({
  rows: Schema.Array(Member).annotations({ description: "The rows of one site, whose targets it `wants`" }),
  manifest: Schema.NullOr(Manifest),
  notes: Schema.Array(Schema.String).annotations({ description: "Files with the tester's notes" }),
  agent: Schema.NullOr(Schema.String).annotations({ description: "Who signs it" }),
});

const Report = Schema.Struct({ path: Schema.String, marker: Marker, sha256: Schema.String });

export const report: TaskKind<typeof Args.Type, typeof Report.Type, Settings> = {
  name: "omega.report",
  description: "Writes and prints a site's Testing comment.",
  version: 1,
  args: Args,
  value: Report,
  run: ({ rows, manifest, notes, agent }, { host, wants, recalled }) =>
    Effect.gen(function* () {
      if (manifest === null)
        return yield* new Mistake({ message: "A report is of a pull request. Name it with --pr." });
      const outcomes = yield* attempting(() => rows.map((row) => outcomesOf(row, wants, recalled, manifest)));
      const reportNotes = (yield* Effect.forEach(notes, (file) => host.read(file)))
        .map((text) => text?.trim())
        .join("\n\n");
      const { workBase } = yield* (yield* Settings).here;
      const stem = `${workBase}/${runHome(manifest)}/report_${machinesOf(rows.map(({ row }) => row)).join("_")}`;
      const [path, wholePath] = [`${stem}.md`, `${stem}.whole.md`];
      const { marker, whole, forms } = formsOf(manifest, outcomes, { reportNotes, agent }, wholePath);
      const text = yield* attempting(() => fitted(forms));
      yield* host.write(path, text);
      if (text !== whole) yield* host.write(wholePath, whole);
      return { value: { path, marker, sha256: sha256(text) }, files: text === whole ? [path] : [path, wholePath] };
    }),
  announce: ({ path, marker }, { rows }, { host, print, note, suggest }) =>
    Effect.gen(function* () {
      print((yield* Effect.mapError(host.read(path), (error) => new Failed({ reason: error.reason }))) ?? "");
      const verdicts = marker.rows.map(
        ({ row, status, result }) => `${row}: ${status === "not-run" ? "not run" : result}`,
      );
      note(`${verdicts.join(", ")}. The report is in ${path}`);
      suggest([`post:${rows[0]?.row.machine}`], "post");
    }),
};
