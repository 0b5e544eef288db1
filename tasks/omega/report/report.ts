// The `omega.report` task kind, which writes a site's comment to a file.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Mistake, sha256, type TaskKind } from "../../../graph/index.ts";
import { Settings } from "../../../resources/settings.ts";
import { Manifest } from "../pins/manifest.ts";
import { runHome } from "../plan/commits.ts";
import { ReportRow, rowId } from "../plan/plan.ts";
import { firstThatFits } from "./closing.ts";
import { commentForms, machinesOf } from "./comment.ts";
import { printComment, Written } from "./comment-file.ts";
import { verdictOf } from "./marker.ts";
import { outcomesOf, type RowOutcomes } from "./outcomes.ts";

const Args = Schema.Struct({
  rows: Schema.Array(ReportRow).annotations({ description: "The rows of one site, whose targets it `wants`" }),
  manifest: Schema.NullOr(Manifest),
  notes: Schema.Array(Schema.String).annotations({ description: "Files with the tester's notes" }),
  agent: Schema.NullOr(Schema.String).annotations({ description: "Who signs it" }),
});

/** `differing` has the rows in which tasks differ from the baseline. */
const Report = Schema.Struct({ ...Written.fields, differing: Schema.Array(Schema.String) });

const differs = (outcomes: RowOutcomes): boolean =>
  outcomes.notRun === null && Boolean(outcomes.suite.value?.tasks.differing.length);

export const report: TaskKind<typeof Args.Type, typeof Report.Type, Settings> = {
  name: "omega.report",
  description: "Writes and prints a site's Testing comment.",
  version: 3,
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
      const { marker, whole, forms } = commentForms(manifest, outcomes, { reportNotes, agent }, wholePath);
      const text = yield* attempting(() => firstThatFits(forms));
      yield* host.write(path, text);
      if (text !== whole) yield* host.write(wholePath, whole);
      const differing = outcomes.filter(differs).map(({ row }) => rowId(row));
      const value = { path, marker, sha256: sha256(text), agent, differing };
      return { value, files: text === whole ? [path] : [path, wholePath] };
    }),
  announce: ({ path, marker, differing }, { rows }, context) =>
    Effect.map(printComment(context, path), () => {
      const verdicts = marker.rows.map((row) => `${row.row}: ${verdictOf(row)}`);
      context.note(`${verdicts.join(", ")}. The report is in ${path}`);
      if (differing.length > 0) {
        context.note(`To see how tasks differ: omega-pipeline diffs ${differing.join(" ")} --pr ${marker.pr}`);
      }
      context.suggest([`post:${rows[0]?.row.machine}`], "post");
    }),
};
