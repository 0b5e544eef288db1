// The `graph` command: draws the targets as a tree, or for Mermaid or Graphviz.
import { type State, splitSelector } from "../../graph/index.ts";
import type { Invocation } from "../boot/invocation.ts";
import { type Foresight, foresee, perform } from "../boot/perform.ts";
import { colourOf, painterFor } from "../display/style.ts";

type Drawing = Map<string, { readonly state: State; readonly links: readonly string[] }>;

/**
 * The graph to draw. What a target needs may be unknown until an earlier target has run. Its needs are then taken from
 * the pipeline file, and one with `for` is drawn as `name:…`, as `list` shows it.
 */
function draw({ pipeline }: Invocation, { outcomes, goals }: Foresight): Drawing {
  const nameOf = (label: string) => splitSelector(label)[0];
  const asWritten = (name: string) =>
    outcomes.has(name) || pipeline.targets[name]?.for === undefined ? name : `${name}:…`;
  const drawing: Drawing = new Map();
  const labels = new Set(goals.map(({ target }) => target));
  for (const label of labels) {
    const outcome = outcomes.get(label);
    const links = [...(outcome?.links ?? [])];
    if (!outcome || outcome.cause) {
      const known = new Set(links.map(nameOf));
      links.push(...(pipeline.edges[nameOf(label)] ?? []).filter((name) => !known.has(name)).map(asWritten));
    }
    drawing.set(label, { state: outcome?.state ?? "pending", links });
    for (const link of links) labels.add(link);
  }
  return drawing;
}

/** Deeper levels are not indented further, so that a long chain prints in linear space. */
const deepestIndent = 40 * 3;

function asTree(drawing: Drawing, goals: readonly string[]): string {
  const paint = painterFor(process.stdout);
  const shown = new Set<string>();
  const lines: string[] = [];
  const stack = goals.map((label) => ({ label, lead: "", below: "" })).reverse();
  for (let next = stack.pop(); next; next = stack.pop()) {
    const { label, lead, below } = next;
    const { state = "pending", links = [] } = drawing.get(label) ?? {};
    const isRepeat = shown.has(label) && links.length > 0;
    lines.push(
      `${lead}${label} ${paint(colourOf[state], `[${state}]`)}${isRepeat ? paint("dim", " (see above)") : ""}\n`,
    );
    shown.add(label);
    for (const [index, link] of isRepeat ? [] : links.toReversed().entries()) {
      const [branch, trunk] = index === 0 ? ["└─ ", "   "] : ["├─ ", "│  "];
      stack.push({ label: link, lead: below + branch, below: (below + trunk).slice(0, deepestIndent) });
    }
  }
  return lines.join("");
}

function asMermaid(drawing: Drawing): string {
  const ids = new Map([...drawing.keys()].map((label, index) => [label, `n${index}`]));
  const text = (label: string) => label.replace(/["#<>&`\n]/g, (sign) => `#${sign.charCodeAt(0)};`);
  const lines = [...drawing].flatMap(([label, { state, links }]) => [
    `  ${ids.get(label)}["${text(label)} (${state})"]`,
    ...links.map((link) => `  ${ids.get(link)} --> ${ids.get(label)}`),
  ]);
  return `flowchart LR\n${lines.join("\n")}\n`;
}

function asDot(drawing: Drawing): string {
  const lines = [...drawing].flatMap(([label, { state, links }]) => [
    `  ${JSON.stringify(label)} [label=${JSON.stringify(`${label}\n${state}`)}];`,
    ...links.map((link) => `  ${JSON.stringify(link)} -> ${JSON.stringify(label)};`),
  ]);
  return `digraph pipeline {\n  rankdir=LR;\n  node [shape=box];\n${lines.join("\n")}\n}\n`;
}

export async function graphCommand(invocation: Invocation): Promise<number> {
  const { pipeline, targets, options } = invocation;
  const needed = new Set(Object.values(pipeline.edges).flat());
  const goals = targets.length > 0 ? targets : Object.keys(pipeline.targets).filter((name) => !needed.has(name));
  const seen = await perform(invocation, foresee(invocation, goals));
  if (!seen) return 130;
  const drawing = draw(invocation, seen.value);
  const tops = seen.value.goals.map(({ target }) => target);
  const formats = { tree: asTree, mermaid: asMermaid, dot: asDot };
  process.stdout.write(formats[options.format as keyof typeof formats](drawing, tops));
  return 0;
}
