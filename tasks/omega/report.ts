import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Mistake } from "../../graph/errors.ts";
import { sha256 } from "../../graph/json.ts";
import type { TaskKind } from "../../graph/task.ts";
import { Settings } from "../../resources/settings.ts";
import { Manifest } from "../pins/manifest.ts";
import { fitted } from "./closing.ts";
import { formsOf, machinesOf } from "./comment.ts";
import { runHome } from "./commits.ts";
import { verdictOf } from "./marker.ts";
import { outcomesOf } from "./outcomes.ts";
import { Member } from "./plan.ts";
import { printComment, Written } from "./written.ts";

const Args = Schema.Struct({
  rows: Schema.Array(Member).annotations({ description: "The rows of one site, whose targets it `wants`" }),
  manifest: Schema.NullOr(Manifest),
  notes: Schema.Array(Schema.String).annotations({ description: "Files with the tester's notes" }),
  agent: Schema.NullOr(Schema.String).annotations({ description: "Who signs it" }),
});

export const report: TaskKind<typeof Args.Type, typeof Written.Type, Settings> = {
  name: "omega.report",
  description: "Writes and prints a site's Testing comment.",
  version: 2,
  args: Args,
  value: Written,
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
      return {
        value: { path, marker, sha256: sha256(text), agent },
        files: text === whole ? [path] : [path, wholePath],
      };
    }),
  announce: ({ path, marker }, { rows }, context) =>
    Effect.map(printComment(context, path), () => {
      const verdicts = marker.rows.map((row) => `${row.row}: ${verdictOf(row)}`);
      context.note(`${verdicts.join(", ")}. The report is in ${path}`);
      const failed = marker.rows.filter(({ result }) => result === "fail").map(({ row }) => row);
      if (failed.length > 0) {
        context.note(`If tasks differ from the baseline: omega-pipeline diffs ${failed.join(" ")} --pr ${marker.pr}`);
      }
      context.suggest([`post:${rows[0]?.row.machine}`], "post");
    }),
};
