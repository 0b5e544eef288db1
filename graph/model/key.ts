// A target's key, and how two keys differ.

import { canonical, sha256 } from "./json.ts";

/** Everything that decides a result, by name: `run`, `env CC`, `input src/a.c`, `need obj:grid`, `with pr`. */
export type Ingredients = Readonly<Record<string, string>>;

export interface Key {
  readonly hash: string;
  readonly ingredients: Ingredients;
}

export const keyOf = (ingredients: Ingredients): Key => ({ hash: sha256(canonical(ingredients)), ingredients });

export interface Change {
  readonly name: string;
  readonly before: string | undefined;
  readonly after: string | undefined;
}

export const changesBetween = (before: Ingredients, after: Ingredients): readonly Change[] =>
  [...new Set([...Object.keys(after), ...Object.keys(before)])]
    .filter((name) => before[name] !== after[name])
    .map((name) => ({ name, before: before[name], after: after[name] }));

/** Whether an ingredient is a hash, which tells a reader nothing. */
export const isOpaque = (name: string): boolean => /^(input|send|code|list|tool|need|want|after|failure) /.test(name);

function describe({ name, before, after }: Change, params: readonly string[]): string {
  const subject =
    name === "run"
      ? "the script"
      : name
          .replace(/^(need|want) /, "the result of ")
          .replace(/^(with|adopt) /, "the argument ")
          .replace(/^(?=list |tool |failure |package )/, "the ")
          .replace(/^code /, "the task kind's file ")
          .replace(/^send /, "the sent file ")
          .replace(/^job /, "the job's ");
  const through = params.length > 0 ? ` (${params.map((param) => `--${param}`).join(", ")})` : "";
  if (name === "subject") return "the shared result was made for another subject only";
  if (before === undefined) return `${subject} was added${through}`;
  if (after === undefined) return `${subject} was removed${through}`;
  const brief = !isOpaque(name) && name !== "run" && before.length + after.length < 60 && !/\n/.test(before + after);
  return `${subject} changed${brief ? ` from ${before || "nothing"} to ${after || "nothing"}` : ""}${through}`;
}

/** One line. `paramsBehind` names the parameters that an ingredient reads. */
export function describeChanges(changes: readonly Change[], paramsBehind: (name: string) => readonly string[]): string {
  const told = changes.slice(0, 3).map((change) => describe(change, paramsBehind(change.name)));
  return told.join("; ") + (changes.length > told.length ? `; and ${changes.length - told.length} more` : "");
}
