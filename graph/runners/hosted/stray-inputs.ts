// Finds an input that came or went while a detached step ran. By the time that a command looks, the directory may be as
// it was, so at its start and its end a step lists the files of each input directory that has changed.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { Stop } from "../../model/errors.ts";
import { hashIn, isResultMark, type Marks, type Snapshot, stampName } from "../../model/files.ts";
import { memo } from "../../model/memo.ts";
import { hasStrayBytes } from "../../model/names.ts";
import { globOf, isGlob, quoteName, relativeTo, splitPatterns, takesIn, under, unquote } from "../../model/patterns.ts";
import type { StoredAttempt } from "./attempt.ts";
import { writtenSinceRelease } from "./released.ts";
import type { HostedTarget, OpenAttempt } from "./target.ts";

/** For a step to watch: each directory that the inputs look in, followed by the depth that counts. */
export function watchedDirs({ target, cwd }: HostedTarget): string[] {
  return splitPatterns(target.inputs).adding.flatMap((pattern) => {
    const { base, depth } = isGlob(pattern)
      ? globOf(pattern)
      : { base: unquote(pattern), depth: Number.POSITIVE_INFINITY };
    return [under(cwd, base), String(Math.min(depth - 1, 999))];
  });
}

/** The inputs that a script's step looks at as it ends. A large directory is worth that only for a job. */
export function inputsToCheck({ target, cwd }: HostedTarget, { marks }: StoredAttempt): string[] {
  const inputs = Object.entries(marks).filter(([name]) => !isResultMark(name));
  const isLarge = inputs.some(([, mark]) => hashIn(mark));
  if (target.definition.run === undefined || (isLarge && !target.job)) return [];
  return inputs.map(([name, mark]) => under(cwd, hashIn(mark) && isGlob(name) ? globOf(name).base : name));
}

/** An attempt's marks, less those of its inputs if its script has ended and found them unwritten. */
export const marksInForce = ({ store, host }: HostedTarget, attempt: StoredAttempt): Effect.Effect<Marks, Stop> =>
  Object.keys(attempt.marks).every(isResultMark)
    ? Effect.succeed(attempt.marks)
    : Effect.map(host.stat(`${store.homeOf(attempt)}/run/steady`), (steady) =>
        steady
          ? Object.fromEntries(Object.entries(attempt.marks).filter(([name]) => isResultMark(name)))
          : attempt.marks,
      );

export const strayInput = (
  { hosted, attempt }: OpenAttempt,
  { contents, folded = {} }: Snapshot,
): Effect.Effect<string | undefined, Stop> =>
  Effect.gen(function* () {
    const { target, host, store, cwd } = hosted;
    const text = target.inputs.length > 0 ? yield* host.read(`${store.homeOf(attempt)}/listed`) : null;
    if (!text) return yield* writtenSinceRelease(host, attempt);
    const isInput = takesIn(target.inputs, (pattern) => posix.resolve(quoteName(cwd), pattern));
    const known = new Set<string>();
    const expected = new Map<string, Set<string>>();
    for (const [name, content] of [contents, ...Object.values(folded)].flatMap(Object.entries)) {
      const path = posix.resolve(cwd, name);
      known.add(path);
      if (hashIn(content)) memo(expected, posix.dirname(path), () => new Set()).add(path);
    }
    // The listing is read as UTF-8, which loses names that are not.
    const isLegible = (path: string) => !hasStrayBytes(path) && !path.includes("\ufffd");
    for (const listing of text.split("\0\0").filter(Boolean)) {
      const [dir = "", ...files] = listing.split("\0").map((path) => posix.resolve(path));
      const [then, now] = [expected.get(dir) ?? new Set<string>(), new Set(files)];
      const come = files.filter(
        (path) => !known.has(path) && isInput(path) && ![stampName, ".git"].includes(posix.basename(path)),
      );
      const stray = [...come, ...[...then].filter((path) => !now.has(path))].find(isLegible);
      if (stray) return relativeTo(cwd, stray);
    }
    return undefined;
  });
