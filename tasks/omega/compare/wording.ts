// Puts a comparison's findings into words, for the comment and the terminal alike.
import type { FieldDifference, Gap } from "./comparison.ts";

/** Up to this share of a field's magnitude, a difference is called round-off. It still fails. */
const ROUND_OFF = 1e-12;

export const isRoundOff = (relative: number): boolean => relative <= ROUND_OFF;

/** As in `relative 3.4e-4`, or `relative 1.1e-16, round-off`. */
export const relativeText = (relative: number): string =>
  `relative ${relative.toExponential(1)}${isRoundOff(relative) ? ", round-off" : ""}`;

/** What happened to a field, unless only its values changed. */
export function changeText({ change, cells, shapes }: FieldDifference): string | null {
  if (shapes) return `has the shape (${shapes.run}), not (${shapes.reference})`;
  return change === "values" ? null : `has become ${change} in ${cells} cell${cells === 1 ? "" : "s"}`;
}

/** `sides` names the two runs, and `quote` sets off a name. */
export function gapText(
  { file, variable, side, why }: Gap,
  sides: Readonly<Record<Gap["side"], string>>,
  quote: (name: string) => string,
): string {
  const what = {
    unfinished: `the step that writes ${quote(file)} did not finish`,
    "no file": `${quote(file)} is missing`,
    "no variable": `${quote(file)} lacks ${quote(variable)}`,
    unreadable: `${quote(file)} cannot be read`,
    "not listed": `Polaris does not compare ${quote(variable)} of ${quote(file)}`,
  }[why];
  return `${what} in ${sides[side]}`;
}
