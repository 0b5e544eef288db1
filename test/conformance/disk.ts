// Reads folders without the product's help, and never through a link.
import { lstatSync, readdirSync, readFileSync, readlinkSync, type Stats } from "node:fs";

/** Paths are held in Latin-1 here, which keeps any bytes in a name. */
const bytes = (path: string) => Buffer.from(path, "latin1");

function* walk(path: string): Generator<[string, Stats]> {
  const stats = lstatSync(bytes(path), { throwIfNoEntry: false });
  if (!stats) return;
  yield [path, stats];
  if (!stats.isDirectory()) return;
  for (const name of unlessGone(() => readdirSync(bytes(path), "latin1"), [])) yield* walk(`${path}/${name}`);
}

/** Detached work may tidy up after itself during a walk. */
function unlessGone<A>(read: () => A, otherwise: A) {
  try {
    return read();
  } catch (error: any) {
    if (error.code === "ENOENT") return otherwise;
    throw error;
  }
}

/** All that is at or below a path: `{ "": "folder", "/tool": "executable: text", "/latest": "link: tool" }`. */
export function contentsOf(top: string) {
  const contents: Record<string, string> = {};
  for (const [path, stats] of walk(top)) {
    const name = path.slice(top.length);
    if (stats.isDirectory()) contents[name] = "folder";
    else if (stats.isSymbolicLink()) contents[name] = `link: ${readlinkSync(bytes(path))}`;
    else contents[name] = `${stats.mode & 0o100 ? "executable" : "file"}: ${readFileSync(bytes(path), "utf8")}`;
  }
  return contents;
}

/** The files below a folder that hold this text, wherever the product has put them. */
export const filesHolding = (top: string, text: string) =>
  [...walk(top)]
    .filter(([path, stats]) => stats.isFile() && unlessGone(() => readFileSync(bytes(path)).includes(text), false))
    .map(([path]) => path);
