// Colours for a terminal.
import { styleText } from "node:util";
import type { State } from "../../graph/index.ts";

type Format = Parameters<typeof styleText>[0];

export type Paint = (format: Format, text: string) => string;

/** Colours text only for a terminal, and never under `NO_COLOR`. */
export const painterFor = (stream: NodeJS.WriteStream): Paint =>
  stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb"
    ? (format, text) => styleText(format, text)
    : (_, text) => text;

export const colourOf: Readonly<Record<State, Format>> = {
  built: "green",
  cached: "dim",
  restored: "green",
  adopted: "green",
  skipped: "dim",
  failed: "red",
  blocked: "yellow",
  withheld: "yellow",
  waiting: "cyan",
  pending: "cyan",
};
