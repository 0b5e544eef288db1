// Finds the targets that write a file which the user names in place of a target.

import { existsSync } from "node:fs";
import { relative, resolve } from "node:path";
import { Mistake } from "../model/errors.ts";
import { textsIn } from "../model/json.ts";
import { isGlob, quoteName, splitPatterns, tidy, unquote } from "../model/patterns.ts";
import { many, splitSelector } from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";
import { expandStatic } from "./expand.ts";
import type { Family } from "./instances.ts";
import { ownedPath } from "./owners.ts";
import type { PlanContext } from "./producers.ts";
import { staticScope } from "./scope.ts";

const isOutside = (path: string): boolean => path.startsWith("../");

/**
 * The targets whose outputs could be this path once other targets' values are known. With `out/${{ id }}.csv`, the path
 * also tells the instance. A wrong guess would start work for a mistyped word, so an output must have some text of its
 * own beside slashes, and a path outside the pipeline's directory fits only an output that is written as leading there.
 */
function likelyWriters(context: PlanContext, families: ReadonlyMap<string, Family>, path: string): string[] {
  return Object.entries(context.pipeline.targets).flatMap(([name, { outputs, dir, for: items }]) => {
    const scope = staticScope(context, name, families.get(name)?.instances[0]);
    const isOpen = (written: string) => scope.now(written, "outputs") === undefined;
    const written = dir === undefined ? splitPatterns(many(outputs), (text) => text).adding : [dir];
    return written.filter(isOpen).flatMap((pattern) => {
      const parts = tidy(pattern).split(/\$\{\{\s*(.*?)\s*\}\}/s);
      const literals = parts.filter((_, index) => index % 2 === 0);
      const source = literals.map((text) => text.replace(/[^\w/]/g, "\\$&")).join("(.+)");
      const isTelling = /[^/]/.test(literals.join("")) && isOutside(path) === isOutside(parts[0] ?? "");
      const match = isTelling ? new RegExp(`^${source}(?:/.*)?$`, "s").exec(path) : null;
      const idAt = parts.findIndex((part, index) => index % 2 === 1 && (part === "id" || part === "item"));
      const isCertain = items !== undefined && idAt > 0 && parts.length === 3;
      return !match ? [] : isCertain ? `${name}:${match[1]}` : name;
    });
  });
}

/** The outputs that are known by name before anything runs, as paths from `cwd`. */
export const namedOutputs = (context: PlanContext, families: ReadonlyMap<string, Family>, cwd: string): string[] =>
  [...families.values()]
    .flatMap(({ instances }) => instances)
    .filter(({ definition }) => definition.dir === undefined)
    .flatMap((each) => textsIn(staticScope(context, each.name, each).now(each.definition.outputs ?? null, "outputs")))
    .flatMap((pattern) => splitPatterns([pattern]).adding.filter((output) => !isGlob(output)))
    .map((output) => relative(cwd, resolve(context.pipeline.dir, unquote(output))));

/** The selectors for some words of a command line. A target's name wins over a file's. Throws a mistake. */
export function selectorsFor(context: PlanContext, words: readonly string[], cwd: string): string[] {
  const { pipeline, owners } = context;
  const families = expandStatic(context);
  const places = [undefined, ...Object.keys(pipeline.hosts ?? {})];
  const writersOf = (path: string) =>
    places.flatMap((host) => owners.feeding(ownedPath(host, quoteName(path)), () => true).owners);
  return words.flatMap((word) => {
    const [name] = splitSelector(word);
    if (Object.hasOwn(pipeline.targets, name)) return word;
    const absolute = resolve(cwd, word);
    const path = relative(pipeline.dir, absolute);
    const known = word === "" ? [] : [path, absolute].flatMap(writersOf).map(({ label }) => label);
    const found = known.length > 0 ? known : likelyWriters(context, families, path);
    if (found.length > 0) return [...new Set(found)];
    if (name.includes("="))
      throw new Mistake({
        message: `${name} is not a target of ${pipeline.file}. Give a parameter as --${name.replace("=", " ")}.`,
      });
    const files = namedOutputs(context, families, cwd);
    const isFile = /[./]/.test(name) || (word !== "" && existsSync(absolute));
    const hint = isFile && files.length > 0 ? suggest(tidy(word), files) : suggest(name, Object.keys(pipeline.targets));
    const what = isFile
      ? `${word} is not a target of ${pipeline.file}, and no target lists it under outputs`
      : `${name} is not a target of ${pipeline.file}`;
    throw new Mistake({ message: `${what}. ${hint}` });
  });
}
