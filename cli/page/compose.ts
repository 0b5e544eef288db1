// Gathers what the page shows: the families' sections, and then those of any pipeline.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { Journal, type Mistake, nodeHoursOf, rootOf } from "../../graph/index.ts";
import type { PagePart } from "../../tasks/family.ts";
import type { Section, Styled } from "../../tasks/page-blocks.ts";
import type { Invocation } from "../boot/invocation.ts";
import type { Services } from "../boot/layers.ts";
import { viewStatus } from "../commands/status-view.ts";
import { blockHtml, imagesIn } from "./blocks.ts";
import type { Page } from "./document.ts";
import { graphOf } from "./graph.ts";
import { readImages, secrecyOf } from "./host-files.ts";
import { html } from "./html.ts";
import { type Instance, instancesIn, tally, targetsOf } from "./instances.ts";
import { failuresSection, hoursText, imagesSection, nodeHoursSection, shownFailures } from "./sections.ts";
import { targetList } from "./target-list.ts";
import { criticalAmong, dateText, timeline } from "./timeline.ts";

function countsOf(instances: readonly Instance[]): Styled {
  const counts = tally(instances);
  const text = counts.map((each) => each.text).join(", ");
  return { text: instances.length === 1 ? `${instances[0]?.label}: ${text}` : text, tone: counts[0].tone };
}

function goalsOf({ pipeline, params, targets }: Invocation, parts: readonly PagePart[]) {
  if (targets.length > 0) return targets;
  if (parts.length > 0) return parts.flatMap((part) => part.goals(params));
  // As a goal, a target whose files were deleted or purged on purpose would look as if it had to run again.
  const needed = new Set(Object.values(pipeline.edges).flat());
  const fetches = Object.values(pipeline.targets).some(({ fetch }) => fetch);
  return Object.entries(pipeline.targets).flatMap(([name, { temporary, on, fetch }]) =>
    needed.has(name) && (temporary || (fetches && on && !fetch)) ? [] : name,
  );
}

export const composePage = (
  invocation: Invocation,
  parts: readonly PagePart[],
): Effect.Effect<Page, Mistake, Services> =>
  Effect.gen(function* () {
    const { pipeline, params } = invocation;
    const [journal, secrecy] = [new Journal(pipeline.state), secrecyOf(pipeline)];
    const view = yield* viewStatus(invocation, goalsOf(invocation, parts));
    const instances = instancesIn(view, journal).map((each) => ({ ...each, reason: secrecy.censor(each.reason) }));
    const targets = targetsOf(pipeline, instances);
    const path = criticalAmong(instances);
    const contents = parts.map((part) => part.contentOf({ params, view }));

    const failures = shownFailures(targets);
    const failed = instances.filter(({ state }) => state === "failed").length;
    const first = [
      ...contents.flatMap(({ sections }) => sections),
      yield* failuresSection(pipeline, failures, failed, secrecy),
    ];
    const last = [nodeHoursSection(targets), imagesSection(pipeline, targets)];
    const files = imagesIn([...first, ...last].flatMap(({ blocks }) => blocks));
    const images = yield* readImages(pipeline, files, secrecy);
    const written = ({ title, blocks }: Section) => ({
      title,
      body: blocks.length > 0 ? html`${blocks.map((block) => blockHtml(block, images))}` : undefined,
    });
    const sections = [
      ...first.map(written),
      { title: "Graph", body: targets.length > 0 ? graphOf(targets, path) : undefined },
      { title: "Timeline", body: timeline(targets, path) },
      ...last.map(written),
      { title: "Targets", body: targetList(pipeline, targets, new Set(failures)) },
    ];

    const unreachable = instances.map(({ outcome }) => rootOf(outcome)).filter((root) => root.unreachable);
    const hours = nodeHoursOf(instances);
    return {
      title: params.subject ? `${pipeline.identity.name}, ${params.subjectFlag?.join(" ")}` : pipeline.identity.name,
      about: `as of ${dateText(yield* Clock.currentTimeMillis)}${hours > 0 ? ` · ${hoursText(hours)} node-hours` : ""}`,
      headline: contents.find(({ headline }) => headline)?.headline ?? countsOf(instances),
      warnings: [...new Set(unreachable.map(({ reason }) => secrecy.censor(reason)))].map(
        (reason) => `The page lacks the times, logs and images of a host: ${reason}`,
      ),
      sections: sections.flatMap(({ title, body }) => (body ? { title, body } : [])),
    };
  });
