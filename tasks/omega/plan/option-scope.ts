// Parameters given as WHERE=VALUE, which apply to a row, a machine or a host.
import * as Schema from "effect/Schema";
import { Mistake, suggest } from "../../../graph/index.ts";

/** A parameter given as WHERE=VALUE, where WHERE is a row, a machine or a host. */
export const ScopedValues: Schema.Schema<Readonly<Record<string, string>>> = Schema.Record({
  key: Schema.String,
  value: Schema.String,
});

/** The names that a row goes by, the most particular first. */
export type RowScopes = readonly [row: string, machine: string, site: string];

/** The value for the first of these places that has one. */
export function valueAt(given: typeof ScopedValues.Type | undefined, places: readonly string[]): string | undefined {
  const entries = new Map(Object.entries(given ?? {}).map(([where, value]) => [where.toLowerCase(), value]));
  return places.map((place) => entries.get(place)).find((value) => value !== undefined);
}

/** Throws a mistake if a parameter names a place that no row goes by. */
export function checkScopes(flag: string, given: typeof ScopedValues.Type | undefined, known: readonly string[]): void {
  const unknown = Object.keys(given ?? {}).find((where) => !known.includes(where.toLowerCase()));
  if (unknown === undefined) return;
  throw new Mistake({
    message: `--${flag}: ${unknown} is neither a row nor a machine. ${suggest(unknown, new Set(known))}`,
  });
}
