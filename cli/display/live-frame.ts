// Turns the engine's events into the lines of the live view.
import truncate from "cli-truncate";
import { type Event, formatDuration, memo, type State, splitSelector } from "../../graph/index.ts";
import { oneLine } from "../../tasks/text/plain.ts";
import { colourOf, type Paint } from "./style.ts";

/** What the events have told of a target so far. Times are in seconds. */
export interface Step {
  readonly target: string;
  state: State | "ahead" | "working";
  began?: number;
  /** How long it took when it was last built. */
  expected?: number | undefined;
  status?: string;
  progress?: string;
}

export type Steps = Map<string, Step>;

export interface Window {
  readonly columns: number;
  readonly rows: number;
}

export function observe(steps: Steps, event: Event, now: number): void {
  const stepOf = (target: string) => memo(steps, target, (): Step => ({ target, state: "ahead" }));
  const working = (target: string, news: Partial<Step>) => {
    const step = stepOf(target);
    Object.assign(step, { state: "working", began: step.began ?? now }, news);
  };
  if (event.type === "wanted") stepOf(event.target);
  else if (event.type === "ended") stepOf(event.outcome.target).state = event.outcome.state;
  else if (event.type === "status") working(event.target, { status: event.text });
  else if (event.type === "progress") working(event.target, { progress: event.text });
  else if (event.type === "started")
    working(event.target, { began: now, expected: event.expected, status: event.reason, progress: "" });
}

const marks: Readonly<Record<Step["state"], string>> = {
  ahead: "·",
  pending: "·",
  working: "▸",
  built: "✓",
  cached: "✓",
  restored: "✓",
  adopted: "✓",
  skipped: "-",
  failed: "✗",
  blocked: "!",
  withheld: "!",
  waiting: "…",
};

const colours = { ...colourOf, ahead: "dim", working: "cyan" } as const;

const nameOf = ({ target }: Step) => splitSelector(target)[0];
const isWorking = ({ state }: Step) => state === "working";
const widest = (texts: readonly string[]) => texts.reduce((most, { length }) => Math.max(most, length), 0);

/**
 * Groups instances of different targets into one row when their ids begin with the same two values, as `aurora/intel`.
 */
function rowsOf(steps: readonly Step[]): [id: string, steps: Step[]][] {
  const rows = new Map<string, Step[]>();
  for (const step of steps) {
    const id = /:([^/]+\/[^/]+)/.exec(step.target)?.[1];
    if (id && step.state !== "skipped") memo(rows, id, () => []).push(step);
  }
  return [...rows].filter(([, members]) => new Set(members.map(nameOf)).size > 1);
}

/** The fullest account of a row's steps that fits: by name, by mark, or as a count. */
function strip(steps: readonly Step[], room: number, paint: Paint): string {
  const done = `${steps.filter(({ state }) => marks[state] === marks.built).length}/${steps.length}`;
  const named = (step: Step) => `${marks[step.state]} ${nameOf(step)}`;
  if (steps.map(named).join("  ").length <= room)
    return steps.map((step) => paint(colours[step.state], named(step))).join("  ");
  if (steps.length + 1 + done.length > room) return done;
  return `${steps.map(({ state }) => paint(colours[state], marks[state])).join("")} ${done}`;
}

function tally(steps: readonly Step[], now: number, paint: Paint): string {
  const count = (state: Step["state"]) => steps.filter((step) => step.state === state).length;
  const ended = steps.length - count("ahead") - count("working");
  const others = (["failed", "working", "withheld"] as const)
    .filter(count)
    .map((state) => paint(colours[state], `${count(state)} ${state}`));
  return [`${ended}/${steps.length} ended`, ...others, formatDuration(Math.floor(now))].join(", ");
}

/** Cuts and pads texts to one width: that of the widest, or half of the window. */
function column(texts: readonly string[], columns: number): { width: number; fit(text: string): string } {
  const width = Math.min(widest(texts), Math.ceil(columns / 2));
  return { width, fit: (text) => truncate(text, width, { position: "middle" }).padEnd(width) };
}

function timeOf({ began, expected = 0 }: Step, now: number): string {
  const elapsed = formatDuration(Math.floor(now - (began ?? now)));
  return expected >= 1 ? `${elapsed} of ~${formatDuration(Math.round(expected))}` : elapsed;
}

/** The lines of the live view, `now` seconds into the command. They fit the window, with a line left for the cursor. */
export function frame(steps: readonly Step[], now: number, { columns, rows }: Window, paint: Paint): string[] {
  const room = Math.max(0, rows - 2);
  const grouped = rowsOf(steps);
  const grid = grouped.length <= room / 2 ? grouped : [];
  const rowOf = new Map(grid.flatMap(([id, members]) => members.map((step) => [step, id] as const)));

  const working = steps.filter(isWorking).sort((a, b) => (a.began ?? 0) - (b.began ?? 0));
  const spare = room - grid.length;
  const shown = working.length <= spare ? working : working.slice(0, Math.max(0, spare - 1));
  const label = (step: Step) => {
    const id = rowOf.get(step);
    return oneLine(id ? `  ${step.target.replace(`:${id}`, "")}` : step.target);
  };
  // The rows have a column of their own, so that they stay put while steps with long names come and go.
  const ids = column(
    grid.map(([id]) => id),
    columns,
  );
  const labels = column(shown.map(label), columns);
  const times = column(
    shown.map((step) => timeOf(step, now)),
    columns,
  );
  const detail = (step: Step) =>
    [
      paint("cyan", labels.fit(label(step))),
      times.fit(timeOf(step, now)),
      step.progress && oneLine(step.progress),
      step.status && paint("dim", oneLine(step.status)),
    ]
      .filter(Boolean)
      .join("  ");
  const detailsOf = (id?: string) => shown.filter((step) => rowOf.get(step) === id).map(detail);

  const lines = grid.flatMap(([id, members]) => [
    `${paint("bold", ids.fit(oneLine(id)))}  ${strip(members, columns - ids.width - 3, paint)}`,
    ...detailsOf(id),
  ]);
  lines.push(...detailsOf());
  if (shown.length < working.length && spare > 0) lines.push(paint("dim", `and ${working.length - shown.length} more`));
  lines.push(tally(steps, now, paint));
  return lines.map((line) => truncate(line, columns - 1));
}
