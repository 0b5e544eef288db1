// Reads and edits values in PRISM's INI files.
import { Failed } from "../../../graph/index.ts";
import type { Edit } from "./schema.ts";

/** INI texts by file name. */
export type Inis = Readonly<Record<string, string>>;

/** Before the value, the key, the value, and what follows: a `;` begins a comment. */
const assignment = /^(\s*([^\s=;#[]+)\s*=[^\S\r]*)([^;\r]*?)(\s*(?:;.*)?)$/s;

const same = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

/** The first word of each value that a key has, in any file or section. */
export const valuesOf = (inis: Inis, key: string): string[] =>
  Object.values(inis)
    .flatMap((text) => text.split("\n"))
    .flatMap((line) => {
      const [, , name = "", value = ""] = assignment.exec(line) ?? [];
      return same(name, key) && value ? value.split(/\s/, 1) : [];
    });

function applied(inis: Inis, edit: Edit): Inis {
  let isFound = false;
  const rewrite = (text: string) => {
    let section = "";
    const lines = text.split("\n").map((line) => {
      section = /^\s*\[(.*?)\]/.exec(line)?.[1]?.trim() ?? section;
      const [, before, key = "", , after] = assignment.exec(line) ?? [];
      if (!same(key, edit.key) || !same(section, edit.section ?? section)) return line;
      isFound = true;
      return `${before}${edit.value}${after}`;
    });
    return lines.join("\n");
  };
  const texts = Object.entries(inis).map(([file, text]) => [file, file === (edit.file ?? file) ? rewrite(text) : text]);
  if (isFound) return Object.fromEntries(texts);
  const place = `${edit.section ? `[${edit.section}] of ` : ""}${edit.file ?? Object.keys(inis).join(", ")}`;
  throw new Failed({
    reason: `${edit.key} is not in ${place}, so it cannot be set. Correct the edit`,
    needsUser: true,
  });
}

/** Throws a failure if an edit finds no key. All else in the files stays as it is. */
export const edited = (inis: Inis, edits: readonly Edit[]): Inis => edits.reduce(applied, inis);
