// Omega's part of `page`: a pull request's verdict, then its rows by tasks, or else the changes over commits.
import * as Schema from "effect/Schema";
import type { Pipeline } from "../../../graph/index.ts";
import type { PageCall, PageContent, PagePart } from "../../family.ts";
import { manifestIn } from "../comments/staleness.ts";
import { pullAsked } from "../pins/names.ts";
import { rowId } from "../plan/plan.ts";
import { rowsIn } from "../plan/table-rows.ts";
import { reportsIn } from "../status/local-work.ts";
import { commitsSection, historyHeadline, timelinesIn } from "./commits.ts";
import { tasksSection } from "./tasks.ts";
import { headlineOf, verdictSection } from "./verdict.ts";

const Pinned = Schema.Struct({ pr_head: Schema.String });

function contentOf(pipeline: Pipeline, { params, view }: PageCall): PageContent {
  if (!params.subject) {
    const timelines = timelinesIn(view);
    return { headline: historyHeadline(timelines), sections: timelines.map(commitsSection) };
  }
  const [pin, published] = ["pin", "publish"].map((name) => view.targetStatus(name)?.value ?? view.before[name]?.value);
  // A head may have been pinned and not yet published.
  const head = Schema.is(Pinned)(pin) ? pin.pr_head : undefined;
  const last = manifestIn(published);
  const manifest = head === undefined || head === last?.pr_head ? last : undefined;
  const reports = reportsIn(view, head, manifest).filter(({ target }) => target !== "lint");
  const pull = pullAsked(params);
  const current = reports.filter(({ standing }) => standing === "current");
  const rows = [...new Set([...rowsIn(pipeline), ...(manifest?.rows ?? [])].map(rowId))];
  const verdicts = current.flatMap((report) => report.verdicts).sort((a, b) => a.row.localeCompare(b.row));
  const headline = headlineOf(pull, current, verdicts);
  return {
    headline,
    sections: [
      verdictSection({ pull, manifest, rows, reports, verdicts }),
      tasksSection(view, rows, manifest, verdicts),
    ],
  };
}

export const pagePart = (pipeline: Pipeline): PagePart | undefined =>
  pipeline.targets.report?.uses === "omega.report"
    ? {
        goals: ({ subject }) => [subject ? "report" : "baseline"],
        contentOf: (call) => contentOf(pipeline, call),
      }
    : undefined;
