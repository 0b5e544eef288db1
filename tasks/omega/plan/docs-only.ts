// Tells whether two Omega commits differ in nothing but documentation.
import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { InGit, Repository } from "../../../resources/git-repository.ts";

const isDocs = (path: string): boolean => path.startsWith("components/omega/doc/") || path.endsWith(".md");

/** No file, or a plain one. A link or a submodule is never documentation, whatever it is called. */
const plainModes = ["000000", "100644", "100755"];

/** The paths that a commit's links point to, from the top of its tree. */
const linkedIn = (clone: Repository, commit: string): InGit<string[]> =>
  Effect.gen(function* () {
    const listing = yield* clone.text(["ls-tree", "-r", "-z", "--full-tree", commit]);
    const links = [...listing.matchAll(/(?<=^|\0)120000 blob (\w+)\t([^\0]+)/g)];
    if (links.length === 0) return [];
    const input = links.map(([, id]) => `${id}\n`).join("");
    const texts = yield* clone.text(["cat-file", "--batch=%(objectname)"], { input });
    const targets = texts.split(/(?:^|\n)[0-9a-f]{40,64}\n/).slice(1);
    // If the texts cannot be told apart, any file may be linked to.
    if (targets.length !== links.length) return ["."];
    return links.map(([, , path = ""], index) => posix.join(posix.dirname(path), targets[index] ?? ""));
  });

/**
 * Renames are not looked for, so a file that moves into or out of the docs counts under both of its names. A document
 * that a link leads to may be read as code under the link's name, so it does not count as documentation.
 */
export const differOnlyInDocs = (clone: Repository, one: string, other: string): InGit<boolean> =>
  Effect.gen(function* () {
    const raw = yield* clone.text(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", one, other]);
    const changes = [...raw.matchAll(/:(\d+) (\d+) [^\0]+\0([^\0]+)\0/gy)];
    const isPlainDocs = ([, before = "", after = "", path = ""]: RegExpExecArray) =>
      isDocs(path) && plainModes.includes(before) && plainModes.includes(after);
    if (changes.map(([all]) => all).join("") !== raw || !changes.every(isPlainDocs)) return false;
    const linked = (yield* linkedIn(clone, other)).map((target) => posix.join("/", target, "/"));
    return !changes.some(([, , , path]) => linked.some((target) => `/${path}/`.startsWith(target)));
  });
