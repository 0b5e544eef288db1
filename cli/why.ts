import { type Change, isOpaque } from "../graph/key.ts";
import { type Outcome, rootOf } from "../graph/outcome.ts";
import type { Invocation } from "./invocation.ts";
import { foresee, perform } from "./perform.ts";
import { colourOf, indented, type Paint, painterFor } from "./style.ts";

const shownChanges = 20;

/** The lines between a common start and a common end. */
function diff({ name, before, after }: Change, paint: Paint): string {
  const lines = (text: string | undefined) =>
    text === undefined ? [] : isOpaque(name) ? [text.slice(0, 12)] : text.split("\n");
  const [old, now] = [lines(before), lines(after)];
  while (old.length > 0 && old[0] === now[0]) for (const side of [old, now]) side.shift();
  while (old.length > 0 && old.at(-1) === now.at(-1)) for (const side of [old, now]) side.pop();
  const marked = (side: string[], sign: string, colour: "red" | "green") =>
    side.slice(0, 10).map((line) => paint(colour, `  ${sign} ${line.slice(0, 200)}`));
  return [name, ...marked(old, "-", "red"), ...marked(now, "+", "green")].join("\n");
}

function explain({ target, state, reason, changes = [], record }: Outcome, paint: Paint): string {
  const more = changes.length > shownChanges ? [`and ${changes.length - shownChanges} more`] : [];
  const details = [...changes.slice(0, shownChanges).map((change) => diff(change, paint)), ...more];
  if (record?.origin) details.push(`adopted from ${record.origin}`);
  return `${target} is ${paint(colourOf[state], state)}: ${reason}\n${details.map((text) => `${indented(text, "  ")}\n`).join("")}`;
}

export async function whyCommand(invocation: Invocation): Promise<number> {
  const seen = await perform(invocation, foresee(invocation, invocation.targets));
  if (!seen) return 130;
  const { goals } = seen.value;
  const told = [...new Set([...goals, ...goals.map(rootOf)])];
  const targets = told.map(({ target, state, key = null, reason, changes = [] }) => ({
    target,
    state,
    key,
    reason,
    changes,
  }));
  const paint = painterFor(process.stdout);
  process.stdout.write(
    invocation.options.json
      ? `${JSON.stringify({ targets })}\n`
      : told.map((outcome) => explain(outcome, paint)).join(""),
  );
  return told.some(({ mistake }) => mistake) ? 2 : 0;
}
