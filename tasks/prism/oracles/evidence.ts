// What the oracles can read of a finished run, and the measures that they give.
import type { Visited } from "../digest/visit.ts";

export interface Checkpoint {
  readonly path: string;
  readonly step: number;
  /** Visits the datasets of the wanted variables, without their ghost cells. */
  visit(wanted: (variable: string) => boolean, visitor: (dataset: Visited) => void): Promise<void>;
}

/** What a finished run left behind. */
export interface Evidence {
  readonly dir: string;
  readonly log: string;
  /** How it ended, unless that was well. */
  readonly ending: { readonly how: "exit" | "killed"; readonly text: string } | null;
  /** One per realm. */
  readonly basenames: readonly string[];
  readonly ghosts: number;
  /** Null if there is no such file. */
  read(path: string): string | null;
  readonly checkpoints: readonly Checkpoint[];
}

/** A number that was measured and compared. */
export interface Measure {
  readonly holds: boolean;
  /** What was measured, where, and against what. */
  readonly text: string;
}

/**
 * Thrown when there is no number to compare. It fails a leg, even a control leg that expects its bound to be broken.
 */
export class Unmeasurable extends Error {}

export function finite(value: number, what: string): number {
  if (Number.isFinite(value)) return value;
  throw new Unmeasurable(`${what} is ${value}`);
}

export const shown = (value: number): string => {
  const rounded = Number(value.toPrecision(7));
  return rounded !== 0 && Math.abs(rounded) < 1e-3 ? rounded.toExponential() : String(rounded);
};

export const atMost = (value: number, max: number, what: string, where: string): Measure => ({
  holds: finite(value, `${what} ${where}`) <= max,
  text: `${what} is ${shown(value)} ${where}, ${value <= max ? "within" : "above"} the bound ${shown(max)}`,
});
