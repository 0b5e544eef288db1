// Draws the graph, with one box for each target however many instances it has.
import { scrolling, signs } from "./blocks.ts";
import { Graph, layout } from "./drawing-libraries.ts";
import { count, type Html, html, idOf, shortened } from "./html.ts";
import { gravityOf, type Instance, type Target, tally } from "./instances.ts";
import { targetId } from "./target-list.ts";

/** More than this can be neither read nor laid out quickly. */
const limits = { boxes: 60, arrows: 200 };
const boxHeight = 42;

/** Each target's needs, without those that it also has through another of them. */
function directNeeds(targets: readonly Target[]): (readonly [need: string, name: string])[] {
  const names = new Set(targets.map(({ name }) => name));
  const needs = new Map(targets.map((each) => [each.name, new Set(each.needs.filter((need) => names.has(need)))]));
  for (const own of needs.values()) {
    for (const need of [...own]) {
      own.delete(need);
      const reached = new Set(own);
      for (const each of reached) for (const next of needs.get(each) ?? []) reached.add(next);
      if (!reached.has(need)) own.add(need);
    }
  }
  return [...needs].flatMap(([name, own]) => [...own].map((need) => [need, name] as const));
}

interface Point {
  readonly x: number;
  readonly y: number;
}

/** A smooth line that is drawn towards each of these points in turn. */
function curve(points: readonly Point[]): string {
  const at = ({ x, y }: Point) => `${x.toFixed(1)},${y.toFixed(1)}`;
  const steps = points.map((point, index) => {
    const next = points[index + 1];
    if (index === 0 || !next) return `${index === 0 ? "M" : "L"}${at(point)}`;
    return `Q${at(point)} ${at({ x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 })}`;
  });
  return steps.join("");
}

function boxOf({ name, instances }: Target) {
  const counts = tally(instances);
  const { tone = "neutral" } = counts[0];
  const words = counts.map(({ text }) => text);
  const title = shortened(name, 28);
  const states = `${signs[tone]} ${words.slice(0, 2).join(", ")}${words[2] ? ", …" : ""}`;
  const width = 20 + Math.max(8.6 * title.length, 6.8 * states.length);
  return { name, tone, title, states, label: `${name}: ${words.join(", ")}`, width };
}

/** From left to right, or from the top down. */
function draw(targets: readonly Target[], arrows: ReturnType<typeof directNeeds>, rankdir: "LR" | "TB") {
  const boxes = targets.map(boxOf);
  const graph = new Graph().setGraph({ rankdir, nodesep: 14, edgesep: 10, ranksep: 34, marginx: 6, marginy: 6 });
  for (const { name, width } of boxes) graph.setNode(idOf(name), { width, height: boxHeight });
  for (const [need, name] of arrows) graph.setEdge(idOf(need), idOf(name), {});
  layout(graph);
  const [width, height] = [Math.ceil(graph.graph().width), Math.ceil(graph.graph().height)];
  const lines = graph
    .edges()
    .map((edge) => html`<path d="${curve(graph.edge(edge).points)}" marker-end="url(#arrow)"/>`);
  const nodes = boxes.map((box) => {
    const { x, y } = graph.node(idOf(box.name));
    return html`<a href="#${idOf(targetId(box.name))}" class="${box.tone}" aria-label="${box.label}">
      <g transform="translate(${(x - box.width / 2).toFixed(1)},${(y - boxHeight / 2).toFixed(1)})">
      <rect width="${box.width.toFixed(1)}" height="${boxHeight}" rx="6"/>
      <text x="10" y="17" class="name">${box.title}</text><text x="10" y="33">${box.states}</text></g></a>`;
  });
  const svg = html`<svg class="graph" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">
    <g class="arrows">${lines}</g>${nodes}</svg>`;
  return { width, svg };
}

const arrowHead = html`<svg class="graph" width="0" height="0" aria-hidden="true">
  <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto">
  <path d="M0,0L8,4L0,8z"/></marker></svg>`;

export function graphOf(all: readonly Target[], path: readonly Instance[]): Html {
  const critical = new Set(path);
  const weight = ({ instances }: Target) =>
    instances[0]?.state === "failed" ? -2 : instances.some((each) => critical.has(each)) ? -1 : gravityOf(instances[0]);
  const chosen = new Set(all.toSorted((a, b) => weight(a) - weight(b)).slice(0, limits.boxes));
  const targets = all.filter((each) => chosen.has(each));
  const arrows = directNeeds(targets);
  const drawn = arrows.slice(0, limits.arrows);
  const [across, down] = [draw(targets, drawn, "LR"), draw(targets, drawn, "TB")];
  const within = (width: number) => (across.width <= Math.max(width, down.width) ? across : down).svg;
  const notes = [
    "An arrow leads to the target that needs it, unless other arrows already do. A box opens its instances.",
    all.length > targets.length &&
      ` Left out: ${count(all.length - targets.length, "target")}. To draw one with its needs: omega-pipeline page TARGET`,
    arrows.length > drawn.length && ` Left out: ${count(arrows.length - drawn.length, "arrow")}.`,
  ];
  const both = html`${arrowHead}<div class="wide">${within(1100)}</div><div class="narrow">${within(350)}</div>`;
  return html`${scrolling("The graph of targets", both)}<p><small>${notes}</small></p>`;
}
