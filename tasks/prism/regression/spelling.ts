// Finds a case's files that would be passed over because of a slip in their names, or a broken link.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Mistake } from "../../../graph/index.ts";

const essenceOf = (name: string): string =>
  name
    .toLowerCase()
    .replace(/\.txt$|[-_ ]|s(?=\.)/g, "")
    .replace(/\.yml$/, ".yaml");

/** Throws a mistake if the case's `file` is misnamed or a broken link, since its check would silently be left out. */
export function insistSpelt(root: string, id: string, file: string): void {
  const names = readdirSync(join(root, id));
  if (names.includes(file) && !existsSync(join(root, id, file)))
    throw new Mistake({ message: `${join(id, file)} is a broken link. Mend or delete it.` });
  const near = names.find((name) => name !== file && essenceOf(name) === essenceOf(file));
  if (near) throw new Mistake({ message: `${join(id, near)} would not be read. Rename it to ${join(id, file)}.` });
}
