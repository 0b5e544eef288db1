// Suggestions for a name that was mistyped.

import { closest, distance } from "fastest-levenshtein";

/** A sentence that offers the nearest of the known names, or else lists some. */
export function suggest(typed: string, known: Iterable<string>): string {
  const names = [...known];
  if (names.length === 0) return "There are none.";
  const folded = names.map((name) => name.toLowerCase());
  const nearest = names[folded.indexOf(closest(typed.toLowerCase(), folded))] as string;
  if (distance(typed.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, typed.length / 3)) {
    return `Did you mean ${nearest}?`;
  }
  return `Choose from ${names.slice(0, 20).join(", ")}${names.length > 20 ? ", …" : "."}`;
}
