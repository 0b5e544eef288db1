// The `omega.report` task kind, which writes a site's comment to a file.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Mistake, sha256, type TaskKind } from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import { Settings } from "../../../resources/settings.ts";
import { oneLine } from "../../text/plain.ts";
import { Manifest, type ManifestRow } from "../pins/manifest.ts";
import { runHome } from "../plan/commits.ts";
import { LeftBehind, ReportRow, rowId } from "../plan/plan.ts";
import { testedFor } from "../plan/tested.ts";
import { isStandard, Variant } from "../plan/variant.ts";
import { backgroundOf } from "./background.ts";
import { firstThatFits, readNotes } from "./closing.ts";
import { commentForms, machinesOf } from "./comment.ts";
import { Report } from "./comment-file.ts";
import type { Evidence } from "./evidence.ts";
import { earlierEvidence, gatherEvidence } from "./gather.ts";
import { causeOf } from "./opening.ts";
import { verdictOf } from "./verdict.ts";

const Args = Schema.Struct({
  rows: Schema.Array(ReportRow).annotations({ description: "The rows of one site, whose targets it `wants`" }),
  "left-out": Schema.optional(Schema.NullOr(Schema.Array(Schema.String))).annotations({
    description: "The site's supported rows that are not among them",
  }),
  "left-behind": Schema.optional(Schema.NullOr(LeftBehind)).annotations({
    description: "Earlier results that `--rows` or `--coupled` no longer asks for; a failure among them is reported",
  }),
  manifest: Schema.NullOr(Manifest),
  ...Variant.fields,
  notes: Schema.Array(Schema.String).annotations({ description: "Files with the tester's notes" }),
  "expect-diffs": Schema.optional(Schema.Record({ key: Schema.String, value: Schema.String })).annotations({
    description: "By task, why it is expected to differ",
  }),
  agent: Schema.NullOr(Schema.String).annotations({ description: "Who signs it" }),
  "polaris-ref": Schema.optional(Schema.NullOr(Schema.String)).annotations({
    description: "The Polaris ref that was asked for",
  }),
  "handed-off": Schema.optional(Schema.Boolean).annotations({
    description: "Someone else chose the manifest's commits",
  }),
});

export const report: TaskKind<typeof Args.Type, Report, Settings | Git> = {
  name: "omega.report",
  description: "Gives the verdicts on a site's rows, and writes its Testing comment.",
  version: 5,
  remembers: true,
  args: Args,
  value: Report,
  run: ({ rows, manifest, notes, agent, ...args }, { host, wants, recalled, lastSeen }) =>
    Effect.gen(function* () {
      if (manifest === null)
        return yield* new Mistake({
          message: "There is no pull request to report on. Name it with --pr or --polaris-pr.",
        });
      const seen = lastSeen();
      const tested = testedFor(manifest, wants.find(({ name }) => name === "tested")?.value);
      const judge = (row: ManifestRow, found: Evidence) => {
        const needsNoCoupled = found.needsNoCoupled || !isStandard(args);
        const evidence = { ...found, needsNoCoupled, expected: args["expect-diffs"] };
        return { row, evidence, verdict: verdictOf(evidence) };
      };
      const asked = yield* attempting(() =>
        rows.map((member) => judge(member.row, gatherEvidence(member, wants, recalled, tested, seen))),
      );
      const dropped = (args["left-behind"]?.rows ?? [])
        .map((row) => judge(row, earlierEvidence(row, "--rows leaves it out", tested, seen)))
        .filter(({ verdict }) => verdict.result === "fail");
      const judged = [...asked, ...dropped];
      const background = yield* backgroundOf(manifest, tested, {
        ref: args["polaris-ref"] ?? null,
        isHandedOff: Boolean(args["handed-off"]),
        commits: judged.flatMap(({ evidence }) => evidence.suite?.polaris ?? []),
      });
      const leftOut = (args["left-out"] ?? [])
        .filter((id) => !dropped.some(({ row }) => rowId(row) === id))
        .map((row) => `This comment leaves out the row ${row}.`);
      const cautions = [...background.cautions, ...leftOut];
      const reportNotes = (yield* Effect.forEach(notes, (file) => readNotes(host, file)))
        .map((text) => text?.trim())
        .join("\n\n");
      const { workBase } = yield* (yield* Settings).here;
      const stem = `${workBase}/${runHome(manifest)}/report_${machinesOf(judged.map(({ row }) => row)).join("_")}`;
      const variant = isStandard(args) ? "" : `.${args.suite}${args.debug ? ".debug" : ""}`;
      const [path, wholePath] = [`${stem}${variant}.md`, `${stem}${variant}.whole.md`];
      const { marker, whole, forms } = commentForms(
        manifest,
        judged,
        { ...background, cautions },
        { reportNotes, agent },
        wholePath,
        args,
      );
      const text = yield* attempting(() => firstThatFits(forms));
      yield* host.write(path, text);
      if (text !== whole) yield* host.write(wholePath, whole);
      const verdicts = judged.map((each) => ({
        row: rowId(each.row),
        ...each.verdict,
        cause: causeOf(each, tested, background.mergesAhead, oneLine),
        warnings: (each.evidence.warnings?.warnings ?? [])
          .filter(({ changed }) => changed)
          .slice(0, 3)
          .map(({ path, message }) => oneLine(`${posix.basename(path ?? "")}: ${message.slice(0, 160)}`)),
      }));
      const differing = verdicts.filter(({ differences }) => differences.length > 0).map(({ row }) => row);
      const value = { path, marker, sha256: sha256(text), agent, differing, verdicts, cautions: background.cautions };
      return { value, files: text === whole ? [path] : [path, wholePath] };
    }),
  announce: (_, { rows }, context) => Effect.sync(() => context.suggest([`post:${rows[0]?.row.machine}`], "post")),
};
