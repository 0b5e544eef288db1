// Finds results that `--rows` and `--coupled` no longer ask for. A failure among them still belongs in the report.
import { type LastSeen, splitSelector } from "../../../graph/index.ts";

/** The targets that a verdict rests on, in the order in which they depend on each other. */
export const parts = ["build", "suite", "ctest", "coupled", "coupled-case"] as const;

/** Whether a target is one of a row's parts, or our comparison of its suite. */
export function isEvidenceOf(row: string, target: string): boolean {
  const [name, id] = splitSelector(target);
  return [...parts, "compare"].includes(name) && `${id}/`.startsWith(`${row}/`);
}

/** The test of an instance such as `coupled-case:aurora/intel/ERS`. */
export const caseTest = (target: string): string | undefined => /^coupled-case:[^/]+\/[^/]+\/(.+)/.exec(target)?.[1];

/** The ids of what is known of the rows that are `leftOut`, and of the coupled tests of `rows` that are not asked for. */
export function leftBehind(
  seen: readonly LastSeen[],
  leftOut: readonly string[],
  rows: readonly { readonly id: string; readonly active: boolean }[],
  coupled: readonly string[],
): string[] {
  const isLeftBehind = ({ target }: LastSeen) => {
    const test = caseTest(target);
    return (
      leftOut.some((row) => isEvidenceOf(row, target)) ||
      (test !== undefined &&
        rows.some((row) => isEvidenceOf(row.id, target) && !(row.active && coupled.includes(test))))
    );
  };
  return seen.filter(isLeftBehind).flatMap(({ endings }) => endings.map(({ id }) => id));
}
