// Finds the targets that write a target's inputs.

import { posix } from "node:path";
import { copyPatterns } from "../model/copies.ts";
import { Mistake } from "../model/errors.ts";
import { find } from "../model/files.ts";
import { type Json, textsIn } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import { covers, quoteName, splitPatterns, tidy } from "../model/patterns.ts";
import type { Pipeline, TargetDefinition } from "../model/pipeline.ts";
import { mentionsIn } from "../model/tools.ts";
import { lookNow } from "../services/local-files.ts";
import type { Instance } from "./instances.ts";
import { type Owners, ownedPath } from "./owners.ts";
import type { Caller } from "./scope.ts";
import { TargetGraph } from "./target-graph.ts";

/** What is at hand before anything runs. */
export interface PlanContext extends Caller {
  readonly pipeline: Pipeline;
  readonly owners: Owners;
  /** What the globs in `for` match. Those that it lacks are added. */
  readonly globs: Map<string, readonly string[]>;
  /** The files that input patterns were found to name. It is emptied whenever work ends. */
  readonly listings: Map<string, readonly string[]>;
}

/** Where a target's files are. */
export interface Site {
  readonly host: string | undefined;
  readonly dir: string | undefined;
}

/** Beside the pipeline file, which is where the patterns of `send` start. */
export const here: Site = { host: undefined, dir: undefined };

/** How `Owners` names a target's file. On a host that is this computer, that is as it would be without the host. */
export function ownedAt({ pipeline }: PlanContext, { host, dir }: Site, path: string): string {
  if (host === undefined && dir === undefined) {
    const isBeside = path[0] === "/" && path.startsWith(`${pipeline.dir}/`);
    return ownedPath(undefined, tidy(isBeside ? path.slice(pipeline.dir.length + 1) : path));
  }
  const { ssh, machines, detect, root = "." } = (host && pipeline.hosts?.[host]) || {};
  const isHere = !ssh && !machines && !detect && !/^[~$]/.test(root);
  const joined = [quoteName(dir ?? "."), path].reduce(
    (base, step) => (step.startsWith("/") ? step : posix.join(base, step)),
    isHere ? quoteName(root) : ".",
  );
  return ownedPath(isHere ? undefined : host, tidy(joined));
}

/** The paths that a target writes. Throws a mistake if they take in the directory that it runs in. */
export function pathsOwned(context: PlanContext, name: string, site: Site, outputs: readonly string[]): string[] {
  if (site.dir !== undefined) return [ownedAt(context, site, ".")];
  const { adding, keeps } = splitPatterns(outputs);
  const file = context.pipeline.file.slice(context.pipeline.file.lastIndexOf("/") + 1);
  const greedy = adding.find(
    (path) => /^(\.\.?|\/|[./]*\.git)$|^(\.\.\/)+\.\.$/.test(path) || (covers(path, file) && keeps(file)),
  );
  if (greedy === undefined) return adding.map((path) => ownedAt(context, site, path));
  const message = `the output ${greedy} also matches the project's own files, and outputs are cleared before a run. Name only what the script writes.`;
  throw new Mistake({ message, at: ["targets", name, "outputs"] });
}

/** The patterns that `fetch` or `temporary` stands for, once evaluated. */
export const patternsChosen = (value: Json | undefined, outputs: readonly string[]): readonly string[] =>
  value === true ? outputs : value ? textsIn(value) : [];

/** The paths of this computer that a target's `fetch` writes. */
export function copiesOwned(
  context: PlanContext,
  site: Site,
  outputs: readonly string[],
  fetch: Json | undefined,
): string[] {
  if (site.host === undefined || !fetch) return [];
  const patterns = copyPatterns(site.host, site.dir, outputs, patternsChosen(fetch, outputs));
  return patterns.map((pattern) => ownedAt(context, { host: undefined, dir: undefined }, pattern));
}

/**
 * The writers of the files that a pattern names now. Those that come after the reader are left out, such as a
 * build whose directory a glob for sources strays into. Another host's files cannot be listed before it is needed.
 */
function writersFound(
  context: PlanContext,
  reader: Instance,
  pattern: string,
  keeps: (path: string) => boolean,
): Instance[] {
  const prefix = ownedPath(undefined, "");
  if (!pattern.startsWith(prefix)) return [];
  const paths = memo(context.listings, pattern, () => {
    const { entries } = lookNow(find(context.pipeline.dir, [pattern.slice(prefix.length)], "inputs"));
    return [...entries].flatMap(([path, { kind }]) => (kind === "dir" ? [] : prefix + path));
  });
  const writers = new Set(paths.filter(keeps).flatMap((path) => context.owners.writers(path)));
  const comesAfter = new Map<string, boolean>();
  return [...writers].filter(
    ({ name }) =>
      name === reader.name ||
      !memo(comesAfter, name, () => new TargetGraph(context.pipeline, [name]).targets.has(reader.name)),
  );
}

/** The other targets that declare among their outputs a file that is among this one's inputs. */
export function producersOf(
  context: PlanContext,
  instance: Instance,
  site: Site,
  inputs: readonly string[],
): Instance[] {
  const { adding, keeps } = splitPatterns(inputs, (path) => ownedAt(context, site, path).replace(/:\/\.$/, ":"));
  const producers = new Set<Instance>();
  for (const pattern of adding) {
    const { owners, isOpen } = context.owners.feeding(pattern, keeps);
    for (const owner of owners) producers.add(owner);
    if (isOpen) for (const owner of writersFound(context, instance, pattern, keeps)) producers.add(owner);
  }
  producers.delete(instance);
  return [...producers];
}

/** The files that a target's own `setup` and script run or source by a relative path. */
export const scriptsRunBy = ({ run, setup, adopt }: TargetDefinition): readonly string[] =>
  run === undefined || adopt ? [] : mentionsIn(setup ? `${setup}\n${run}` : run).run;
