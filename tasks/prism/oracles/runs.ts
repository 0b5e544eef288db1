// Turns legs into runs, so that legs with the same settings share one.
import * as Schema from "effect/Schema";
import { byText, canonical, sha256 } from "../../../graph/index.ts";
import { Edit } from "../regression/schema.ts";
import type { Leg } from "./leg.ts";

export const PlannedRun = Schema.Struct({
  /** The case, a slash and `variant`. */
  id: Schema.String,
  from: Schema.String,
  /** A hash of the ranks and the edits. */
  variant: Schema.String,
  ranks: Schema.Number,
  edits: Schema.Array(Edit),
  /** A leg expects it to exit with an error. */
  refused: Schema.Boolean,
});
export type PlannedRun = typeof PlannedRun.Type;

/** From `KEY`, `SECTION/KEY`, `FILE.ini/KEY` or `FILE.ini/SECTION/KEY`. */
function editOf([place, value]: [string, string | number]): Edit {
  const [, file, section, key = ""] = /^(?:([^/]+\.ini)\/)?(?:(.+)\/)?(.*)$/s.exec(place) ?? [];
  return { ...(file && { file }), ...(section && { section }), key, value: String(value) };
}

const narrowness = ({ file, section }: Edit): number => (file ? 2 : 0) + (section ? 1 : 0);

/** The same case, ranks and edits give the same id, in whatever order the edits were written. */
function runOf(from: string, ranks: number, set: Leg["set"] = {}, refused = false): PlannedRun {
  const written = Object.entries(set).sort(([a], [b]) => byText(a, b));
  const edits = written.map(editOf).sort((a, b) => narrowness(a) - narrowness(b));
  const variant = sha256(canonical({ ranks, edits })).slice(0, 8);
  return { id: `${from}/${variant}`, from, variant, ranks, edits, refused };
}

/** A leg's own run, and the one that it is set against, if any. */
export function runsOf(from: string, leg: Leg, defaultRanks: number): [PlannedRun, PlannedRun?] {
  const ranks = leg.ranks ?? defaultRanks;
  const own = runOf(from, ranks, leg.set, leg.refusal !== undefined);
  const reference = leg.equivalence?.to;
  if (reference) return [own, runOf(reference.case ?? from, reference.ranks ?? ranks, reference.set)];
  const more = leg.control?.set ?? leg.convergence?.finer;
  return more ? [own, runOf(from, ranks, { ...leg.set, ...more })] : [own];
}
