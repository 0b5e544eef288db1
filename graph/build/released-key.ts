// The key that format 1 gave a target, by which what the first release stored is still found.

import * as Effect from "effect/Effect";
import type { Stop } from "../model/errors.ts";
import {
  type Contents,
  digestOf,
  firstDifference,
  hashIn,
  type Snapshot,
  snapshot,
  stampName,
} from "../model/files.ts";
import { type Key, keyOf } from "../model/key.ts";
import { hasStrayBytes } from "../model/names.ts";
import { splitPatterns, takesIn, unquote } from "../model/patterns.ts";
import { stateDirName } from "../model/pipeline.ts";
import type { Runner } from "../services/runner.ts";
import { isPlain, type ReleasedKey, type ResolvedTarget } from "../services/target.ts";
import { wantIngredient } from "./dependencies.ts";

/** Format 1 read through every link, knew no empty directory and no stray byte, and on a host no executable bit. */
function releasedContents(contents: Contents, isHosted: boolean, named: readonly string[] = []): Contents {
  const entries = Object.entries(contents).flatMap(([path, content]) => {
    const hash = hashIn(content);
    if (hash && !hasStrayBytes(path)) return [[path, isHosted ? hash : content.replace(/ link:.*/s, "")]];
    return isHosted && content === "dir" && named.includes(path) ? [[path, content]] : [];
  });
  return Object.fromEntries(entries);
}

/** The digest of an image that is a directory. */
export const treeDigest = (contents: Contents, dir: string): string =>
  digestOf(
    Object.fromEntries(Object.entries(contents).map(([path, content]) => [path.replace(`${dir}/`, ""), content])),
  );

/** `programs` are the project's files that the script runs by path. */
export function releasedKeyOf(
  target: ResolvedTarget,
  { files, cwd }: Runner,
  key: Key,
  inputs: Snapshot,
  programs: readonly string[],
): Effect.Effect<ReleasedKey, Stop> {
  const working = () =>
    Effect.gen(function* () {
      const isHosted = !isPlain(target);
      // On a host, format 1 looked into `.git` too.
      const look = (dir: string, patterns: readonly string[]) =>
        files.look(snapshot(dir, patterns, "inputs", [stateDirName, stampName]));
      const isDeclared = takesIn(target.inputs);
      const unfolded: Record<string, string> = { ...inputs.contents };
      for (const [name, contents] of Object.entries(inputs.folded ?? {})) {
        delete unfolded[name];
        Object.assign(unfolded, contents);
      }
      const undeclared = programs.filter((path) => !isDeclared(path));
      // A need's result stands for the programs among its outputs.
      const isNeeded = (path: string) =>
        target.used.some(({ target: label, record }) => `need ${label}` in key.ingredients && record?.outputs[path]);
      const declared = { ...(isHosted ? (yield* look(cwd, target.inputs)).contents : unfolded) };
      for (const path of undeclared) delete declared[path];
      for (const path of undeclared.filter(isNeeded)) delete unfolded[path];
      const contents = releasedContents(declared, isHosted, splitPatterns(target.inputs).adding.map(unquote));
      const ingredients = Object.fromEntries(
        Object.entries(key.ingredients).filter(([name]) => !/^(input |job (nodes|tasks|options)$|failure )/.test(name)),
      );
      if (!target.adopt) for (const [path, content] of Object.entries(contents)) ingredients[`input ${path}`] = content;
      // Format 1 kept the root in the paths that `after.NAME.dir` gave.
      if (target.after.length > 0 && !target.adopt) {
        const { env, call } = yield* target.recipe;
        for (const [name, value] of Object.entries(env)) ingredients[`env ${name}`] = value;
        Object.assign(ingredients, call?.ingredients);
      }
      // Format 1 had only `wants` to order targets with.
      for (const each of target.waited ?? []) ingredients[`want ${each.target}`] = wantIngredient(each);
      for (const { label, key } of target.after) ingredients[`after ${label}`] = (yield* key.released).hash;
      const tree = target.on === undefined ? undefined : target.container?.tree;
      if (tree)
        ingredients.container = `sha256:${treeDigest(releasedContents((yield* look(tree, ["."])).contents, true), tree)}`;
      return {
        hash: keyOf(ingredients).hash,
        isEquivalent: firstDifference(contents, unfolded) === undefined,
        blindSince: Math.max(0, ...undeclared.map((path) => (isNeeded(path) ? 0 : Number(inputs.marks[path] ?? 0)))),
      };
    });
  let known: ReleasedKey | undefined;
  return Effect.suspend(() =>
    known
      ? Effect.succeed(known)
      : Effect.tap(working(), (found) => {
          known = found;
        }),
  );
}
