// Groups the instances of a target that have the same thing to say, so that it is said once.
import * as Arr from "effect/Array";
import { type Outcome, splitSelector } from "../../graph/index.ts";

export type Group = Arr.NonEmptyReadonlyArray<Outcome>;

const word = /[\p{L}\p{N}]+/gu;

export const byTarget = (outcomes: readonly Outcome[]): Group[] =>
  Object.values(Arr.groupBy(outcomes, ({ target }) => splitSelector(target)[0]));

/** Groups instances of one target whose texts differ only in words of their ids, in hashes and in jobs' numbers. */
export function alike(instances: Group, textOf: (outcome: Outcome) => string): Group[] {
  const ids = new Set(instances.flatMap(({ target }) => splitSelector(target)[1]?.match(word) ?? []));
  const shapeOf = (outcome: Outcome) =>
    textOf(outcome)
      .replace(/\bjob \d[\w.[\]-]*/gi, "job")
      .replace(word, (each) => (ids.has(each) || /^(?=.*[a-f])[0-9a-f]{7,}$/.test(each) ? "*" : each))
      .replace(/\*(?:[-_./]\*)+/g, "*");
  return Object.values(Arr.groupBy(instances, (outcome) => `:${shapeOf(outcome)}`));
}

/** The labels of the first few, and how many follow. */
export function labelsOf(outcomes: readonly Pick<Outcome, "target">[], most: number): string {
  const more = outcomes.length > most ? ` and ${outcomes.length - most} more` : "";
  return `${outcomes
    .slice(0, most)
    .map(({ target }) => target)
    .join(", ")}${more}`;
}
