// How work on baselines talks to the user: notes, warnings, progress and GitHub annotations.
import type * as Effect from "effect/Effect";
import type { Progress, Withheld } from "../../graph/index.ts";
import { oneLine } from "../text/plain.ts";

/** The `baseline` command or a task kind, each of which shows notes and asks for permission in its own way. */
export interface Caller {
  /** What relative paths start from. */
  readonly dir: string;
  note(text: string): void;
  permit(action: string): Effect.Effect<void, Withheld>;
}

/** On GitHub, shows a text on the page of the run. */
export function annotate(level: "warning" | "error", text: string): void {
  if (process.env.GITHUB_ACTIONS !== "true") return;
  process.stderr.write(`::${level}::${text.replace(/[%\r\n]/g, encodeURIComponent)}\n`);
}

export function warn({ note }: Caller, text: string): void {
  note(`warning: ${oneLine(text)}`);
  annotate("warning", oneLine(text));
}

const megabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;

/** Says that a transfer begins, and then every few seconds how far it is. */
export function reportTransfer({ note }: Caller, what: string): Progress {
  note(what);
  let last = Date.now();
  return (done, total) => {
    if (Date.now() - last < 3000) return;
    last = Date.now();
    note(`${what}: ${megabytes(done)}${total ? ` of ${megabytes(total)}` : ""}`);
  };
}
