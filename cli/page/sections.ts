// The sections that the page has for any pipeline and that are made of blocks: failures, node-hours and images.
import { posix } from "node:path";
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import {
  formatDuration,
  type Hosts,
  many,
  nodeHoursOf,
  type Pipeline,
  splitSelector,
  variablesNamed,
} from "../../graph/index.ts";
import type { Block, Section } from "../../tasks/page-blocks.ts";
import { logOf } from "../display/summary.ts";
import { isImageName, readLogEnd, type Secrecy } from "./host-files.ts";
import { count } from "./html.ts";
import { type Instance, secondsIn, type Target } from "./instances.ts";

const limits = { logs: 200, openLogs: 3, imagesOfTarget: 48, galleries: 100 };

const nameOf = ({ label }: Instance): string => splitSelector(label)[0];

export const failureId = (label: string): string => `failure ${label}`;

/** The failures whose logs are shown. Each target's first comes before any target's second. */
export const shownFailures = (targets: readonly Target[]): Instance[] =>
  targets
    .flatMap(({ instances }) =>
      instances.filter(({ state }) => state === "failed").map((each, turn) => ({ each, turn })),
    )
    .sort((a, b) => a.turn - b.turn)
    .slice(0, limits.logs)
    .map(({ each }) => each);

export const failuresSection = (
  pipeline: Pipeline,
  shown: readonly Instance[],
  total: number,
  { censor }: Secrecy,
): Effect.Effect<Section, never, Hosts> =>
  Effect.gen(function* () {
    const describe = (failure: Instance, index: number) =>
      Effect.gen(function* () {
        const { label, reason, host, log } = failure;
        const end = log ? yield* readLogEnd(pipeline, host, log) : undefined;
        const where = end?.why ? `${logOf(failure)} cannot be read: ${end.why}` : `The end of ${logOf(failure)}`;
        const blocks: Block[] = [{ type: "text", text: { text: "", note: end ? where : "It left no log." } }];
        if (end?.read !== undefined) blocks.unshift({ type: "log", text: censor(end.read) || "(The log is empty.)" });
        const isOpen = index < limits.openLogs && shown.findIndex((each) => nameOf(each) === nameOf(failure)) === index;
        const summary = { text: label, tone: "bad", note: reason } as const;
        return { type: "details", id: failureId(label), summary, isOpen, blocks } as const;
      });
    const all = yield* Effect.forEach(shown, describe, { concurrency: 4 });
    const [first, rest] = Arr.splitAt(all, all.length > 12 ? 8 : 12);
    const blocks: Block[] = [...first];
    if (rest.length > 0) blocks.push({ type: "details", summary: count(rest.length, "more failure"), blocks: rest });
    const left = `Left out: the logs of ${count(total - shown.length, "further failure")}. omega-pipeline log TARGET prints one.`;
    if (total > shown.length) blocks.push({ type: "text", text: left });
    return { title: "Failures", blocks };
  });

export const hoursText = (hours: number): string =>
  hours < 0.01 ? "under 0.01" : hours.toLocaleString("en", { maximumFractionDigits: hours < 10 ? 2 : 1 });

export function nodeHoursSection(targets: readonly Target[]): Section {
  const rows = targets
    .flatMap(({ name, instances }) => {
      const withJobs = instances.filter(({ spans }) => spans.some(({ nodes }) => nodes));
      return Object.values(Arr.groupBy(withJobs, ({ host }) => `:${host}`)).map((those) => ({
        name,
        those,
        hours: nodeHoursOf(those),
      }));
    })
    .sort((a, b) => b.hours - a.hours);
  const cells = (name: string, host: string, those: readonly Instance[]) => {
    const spans = those.flatMap(({ host, spans }) =>
      spans.filter(({ nodes }) => nodes).map((span) => ({ host, ...span })),
    );
    const jobs = new Set(spans.map(({ host, job }) => `${host} ${job}`)).size;
    return [name, host, jobs.toLocaleString("en"), formatDuration(secondsIn(spans)), hoursText(nodeHoursOf(those))];
  };
  const table: Block = {
    type: "table",
    head: ["Target", "Host", "Jobs", "Run time", "Node-hours"],
    rows: [
      ...rows.slice(0, 50).map(({ name, those }) => cells(name, those[0].host ?? "this computer", those)),
      cells(
        rows.length > 50 ? `All ${rows.length}` : "All",
        "",
        rows.flatMap(({ those }) => those),
      ),
    ],
  };
  return { title: "Node-hours", blocks: rows.length > 0 ? [table] : [] };
}

/** The images among an instance's outputs, or their fetched copies. A link is not followed: it may lead to anyone's file. */
function imagesOf(pipeline: Pipeline, { state, outcome }: Instance) {
  if (state !== "built") return [];
  const { record, copies = {}, absent = [], host, dir = pipeline.dir } = outcome;
  const among = (files: Readonly<Record<string, string>>) =>
    Object.keys(files).filter((name) => isImageName(name) && /^[0-9a-f]{64}/.test(files[name] ?? ""));
  // Instances with directories of their own may all give their images one name.
  const owner = record?.dir && record.dir !== "." ? `${outcome.target}: ` : "";
  const captionOf = (name: string) => `${owner}${name}${host ? ` (on ${host})` : ""}`;
  const [fetched, outputs] = [new Set(Object.values(copies)), record?.outputs ?? {}];
  return [
    ...among(copies).map((name) => ({ path: posix.resolve(pipeline.dir, name), caption: name })),
    ...among(outputs)
      .filter((name) => !fetched.has(outputs[name] ?? "") && !absent.includes(name))
      .map((name) => ({ host, path: posix.resolve(dir, name), caption: captionOf(name) })),
  ];
}

export function imagesSection(pipeline: Pipeline, targets: readonly Target[]): Section {
  const galleries = targets
    .map(({ name, instances }) => ({ name, images: instances.flatMap((each) => imagesOf(pipeline, each)) }))
    .filter(({ images }) => images.length > 0);
  const blocks = galleries.slice(0, limits.galleries).map(({ name, images }, index): Block => {
    const unset = many(pipeline.targets[name]?.["pass-env"]).filter(
      (entry) => Object.keys(variablesNamed([entry])).length === 0,
    );
    const shown =
      unset.length > 0 ? [] : images.slice(0, limits.imagesOfTarget).map((image, rank) => ({ ...image, rank }));
    const why =
      unset.length > 0
        ? `they cannot be searched for secrets unless ${unset.join(" and ")} is set`
        : `a target shows ${limits.imagesOfTarget} at most. To see an instance's own: omega-pipeline page ${name}:ID`;
    const left: Block[] =
      shown.length < images.length
        ? [
            {
              type: "text",
              text: { text: "", note: `Left out: ${count(images.length - shown.length, "image")}, since ${why}` },
            },
          ]
        : [];
    const summary = { text: name, note: count(images.length, "image") };
    return { type: "details", summary, isOpen: index < 3, blocks: [{ type: "gallery", images: shown }, ...left] };
  });
  const more = galleries.length - blocks.length;
  if (more > 0) blocks.push({ type: "text", text: `Left out: the images of ${count(more, "further target")}.` });
  return { title: "Images", blocks };
}
