// Looks at files as they would be once earlier results had been restored: in a dry run, and where results are absent.

import { posix } from "node:path";
import { type Entry, hashIn, type Listing, type Look, type Query } from "./files.ts";
import { above } from "./patterns.ts";

/** The mark of a file that is only assumed to be there. */
export const assumedMark: string = "0";

/** A look that finds these files, by absolute path, on top of those that are there. `version` changes with them. */
export function* asIfRestored<A>(look: Look<A>, assumed: ReadonlyMap<string, string>, version: number): Look<A> {
  const entryFor = (content: string): Entry => ({
    kind: hashIn(content) ? "file" : content === "dir" ? "dir" : "link",
    mode: content.endsWith("+x") ? 0o755 : 0o644,
    text: /^link:(.*)$/s.exec(content)?.[1],
    ...{ size: 0, inode: 0, modified: 0, changed: 0 },
  });
  const overlay = (query: Query, listing: Listing): Listing => {
    const top = posix.resolve(query.path);
    const own = assumed.get(top);
    if (own && hashIn(own)) return new Map([["", entryFor(own)]]);
    if (listing.get("")?.kind === "file") return listing;
    const all = new Map(listing);
    for (const [path, content] of assumed) {
      if (!path.startsWith(`${top}/`)) continue;
      const below = path.slice(top.length + 1);
      if (query.skip?.some((name) => below.split("/").includes(name))) continue;
      for (const dir of ["", ...above(below)]) if (!all.has(dir)) all.set(dir, entryFor("dir"));
      if (query.depth > 0) all.set(below, entryFor(content));
    }
    return all;
  };
  let step = look.next();
  while (!step.done) {
    const question = step.value;
    if ("list" in question) {
      const listings: Listing[] = yield question;
      step = look.next(listings.map((listing, index) => overlay(question.list[index] as Query, listing)));
    } else if ("hash" in question) {
      const known = question.hash.map(([path]) => hashIn(assumed.get(posix.resolve(path)) ?? ""));
      const hashes: (string | null)[] = yield { hash: question.hash.filter((_, index) => !known[index]) };
      step = look.next(known.map((hash) => hash ?? hashes.shift()));
    } else
      step = look.next(
        yield { share: `${version} ${question.share}`, look: () => asIfRestored(question.look(), assumed, version) },
      );
  }
  return step.value;
}
