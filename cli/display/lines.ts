// Shows progress as plain lines, for logs and pipes.
import { type Event, formatDuration, type Outcome, splitSelector } from "../../graph/index.ts";
import { labelsOf } from "./alike.ts";
import { colourOf, type Paint, painterFor } from "./style.ts";

export interface Display {
  show(event: Event): void;
  close(): void;
}

/** Milliseconds after which a target that has not ended is worth a line of its own. */
const noticeable = 500;
/** Without `--verbose`, one line tells of all the work in hand: first after this many milliseconds, then ever less often, down to once a minute. */
const firstReport = 5000;

const line = (paint: Paint, word: string, colour: Parameters<Paint>[0], target: string, text: string): string =>
  `${paint(colour, word.padEnd(8))} ${target}${text && paint("dim", `  ${text}`)}\n`;

/** The line for a target that has ended. There is none if it was cached, or only held back by another or by Ctrl-C. */
export function endLine({ target, state, reason, seconds, cause, gate }: Outcome, paint: Paint): string {
  if (state === "cached" || state === "blocked" || (cause && state !== "pending")) return "";
  const time = seconds !== undefined && seconds >= 1 ? ` (${formatDuration(seconds)})` : "";
  const flag = state === "pending" && gate ? `; it needs --${gate}` : "";
  return line(paint, state, colourOf[state], target, `${reason.split("\n")[0]}${time}${flag}`);
}

/** Which endings get a line as they happen. Without `--verbose`, only a target's first failure, wait or adoption does. */
export function endingsShown(verbose: boolean): (outcome: Outcome) => boolean {
  const told = new Set<string>();
  return ({ target, state, cause }) => {
    if (verbose) return true;
    const news = `${state} ${splitSelector(target)[0]}`;
    if (cause || !["failed", "waiting", "adopted"].includes(state) || told.has(news)) return false;
    told.add(news);
    return true;
  };
}

export const noteLine = (target: string, text: string, paint: Paint): string =>
  `${paint("yellow", "note".padEnd(8))} ${target}  ${text}\n`;

export function writeProduct(products: NodeJS.WriteStream, text: string): void {
  products.write(text.endsWith("\n") ? text : `${text}\n`);
}

/** Progress as plain lines on standard error. Products go to `products`. */
export function lineDisplay(products: NodeJS.WriteStream, verbose: boolean): Display {
  const paint = painterFor(process.stderr);
  const untold = new Map<string, { text: string; at: number }>();
  let unwritten = "";
  const flush = () => {
    if (unwritten) process.stderr.write(unwritten);
    unwritten = "";
  };
  const tellEach = () => {
    for (const [target, { text, at }] of untold) {
      if (Date.now() - at < noticeable) continue;
      unwritten += line(paint, "working", "cyan", target, text);
      untold.delete(target);
    }
  };
  let last = { text: "", gap: firstReport, due: Date.now() + firstReport };
  const tellAll = () => {
    const [first] = untold.values();
    if (!first || Date.now() < last.due) return;
    const labels = labelsOf(
      [...untold.keys()].map((target) => ({ target })),
      1,
    );
    const text = line(paint, "working", "cyan", labels, first.text);
    if (text !== last.text) unwritten += text;
    const gap = Math.min(2 * last.gap, 60_000);
    last = { text, gap, due: Date.now() + gap };
  };
  const timer = setInterval(() => {
    (verbose ? tellEach : tellAll)();
    flush();
  }, 100).unref();
  const isShown = endingsShown(verbose);
  const ended = (outcome: Outcome) => {
    untold.delete(outcome.target);
    if (isShown(outcome)) unwritten += endLine(outcome, paint);
  };
  const product = (text: string) => {
    flush();
    writeProduct(products, text);
  };
  return {
    show(event) {
      if (event.type === "ended") ended(event.outcome);
      else if (event.type === "started") untold.set(event.target, { text: event.reason, at: Date.now() });
      else if (event.type === "status" || event.type === "progress") {
        untold.set(event.target, { text: event.text, at: untold.get(event.target)?.at ?? Date.now() });
      } else if (event.type === "note") unwritten += noteLine(event.target, event.text, paint);
      else if (event.type === "print" || event.type === "output") product(event.text);
    },
    close() {
      clearInterval(timer);
      flush();
    },
  };
}

/** Compares instances by where their targets stand among these names. */
export function byTargetOrder(names: readonly string[]): (a: { target: string }, b: { target: string }) => number {
  const order = new Map(names.map((name, index) => [name, index]));
  const rank = (target: string) => order.get(splitSelector(target)[0]) ?? 0;
  return (a, b) => rank(a.target) - rank(b.target);
}
