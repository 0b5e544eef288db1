// The `why` command: says why a target would run, and what changed in its key.
import { type Change, isList, isObject, isOpaque, type Json, type Outcome, rootOf } from "../../graph/index.ts";
import { indented, oneLine } from "../../tasks/text/plain.ts";
import type { Invocation } from "../boot/invocation.ts";
import { foresee, perform } from "../boot/perform.ts";
import { colourOf, type Paint, painterFor } from "../display/style.ts";

const shownChanges = 20;
const shownLines = 10;
const shownColumns = 160;

/** A line for each scalar in a value, after the path to it. */
function leaves(value: Json, path: readonly string[] = []): string[] {
  const members = isObject(value) || isList(value) ? Object.entries(value) : [];
  if (members.length > 0) return members.flatMap(([step, member]) => leaves(member, [...path, step]));
  return [`${path.length > 0 ? `${path.join(".")}: ` : ""}${JSON.stringify(value)}`];
}

function linesOf(name: string, text: string | undefined): string[] {
  if (text === undefined) return [];
  if (isOpaque(name)) return [text.slice(0, 12)];
  return /^(with|adopt) /.test(name) ? leaves(JSON.parse(text)) : text.split("\n");
}

/** Of two lists, what lies between their common start and their common end. */
function differingPart<A>(old: readonly A[], now: readonly A[]): [start: number, old: A[], now: A[]] {
  const shorter = Math.min(old.length, now.length);
  let start = 0;
  let end = 0;
  while (start < shorter && old[start] === now[start]) start++;
  while (start + end < shorter && old.at(-1 - end) === now.at(-1 - end)) end++;
  return [start, old.slice(start, old.length - end), now.slice(start, now.length - end)];
}

/** A long line is cut to the part in which it differs from its counterpart. */
function excerpt(line: string, counterpart = ""): string {
  if (line.length <= shownColumns) return line;
  const [first] = differingPart(line.split(""), counterpart.split(""));
  const from = Math.max(0, first - shownColumns / 2);
  const to = from + shownColumns;
  return `${from > 0 ? "…" : ""}${line.slice(from, to)}${to < line.length ? "…" : ""}`;
}

/** An ingredient's name, with the lines that it lost and gained. */
export function diff({ name, before, after }: Change, paint: Paint): string {
  const [, old, now] = differingPart(linesOf(name, before), linesOf(name, after));
  const [inOld, inNow] = [new Set(old), new Set(now)];
  const [removed, added] = [old.filter((line) => !inNow.has(line)), now.filter((line) => !inOld.has(line))];
  // If no line was added or removed, lines were moved or repeated, so show the whole part that differs.
  const [minus, plus] = removed.length + added.length > 0 ? [removed, added] : [old, now];
  const marked = (side: string[], other: string[], sign: string, colour: "red" | "green") =>
    atMost(shownLines, side, (line, index) => oneLine(excerpt(line, other[index]))).map((line) =>
      paint(colour, `  ${sign} ${line}`),
    );
  return [name, ...marked(minus, plus, "-", "red"), ...marked(plus, minus, "+", "green")].join("\n");
}

function atMost<A>(count: number, items: readonly A[], describe: (item: A, index: number) => string): string[] {
  const told = items.slice(0, count).map(describe);
  return items.length > count ? [...told, `and ${items.length - count} more`] : told;
}

/** Each change with the lines that it lost and gained, as far as a screen can show them. */
export const describeDifferences = (changes: readonly Change[], paint: Paint): string[] =>
  atMost(shownChanges, changes, (change) => diff(change, paint));

function explain({ target, state, reason, changes = [], record }: Outcome, paint: Paint): string {
  const details = describeDifferences(changes, paint);
  if (record?.accepted) details.push(`its result was accepted, not built, when ${record.accepted}`);
  if (record?.origin) details.push(`adopted from ${record.origin}`);
  return `${target} is ${paint(colourOf[state], state)}: ${reason}\n${details.map((text) => `${indented(text, "  ")}\n`).join("")}`;
}

export async function whyCommand(invocation: Invocation): Promise<number> {
  const seen = await perform(invocation, foresee(invocation, invocation.targets));
  if (!seen) return 130;
  const { goals } = seen.value;
  const told = [...new Set([...goals, ...goals.map(rootOf)])];
  if (invocation.options.json) {
    const targets = told.map(({ target, state, key = null, reason, changes = [] }) => ({
      target,
      state,
      key,
      reason,
      changes,
    }));
    process.stdout.write(`${JSON.stringify({ targets })}\n`);
  } else {
    const paint = painterFor(process.stdout);
    process.stdout.write(told.map((outcome) => explain(outcome, paint)).join(""));
  }
  return told.some(({ mistake }) => mistake) ? 2 : 0;
}
