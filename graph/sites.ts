import { posix } from "node:path";
import { Mistake } from "./errors.ts";
import type { Instance } from "./instances.ts";
import { memo } from "./memo.ts";
import { ownedPath } from "./owners.ts";
import { covers, splitPatterns, tidy } from "./patterns.ts";
import type { Ground } from "./run.ts";
import { Shape } from "./shape.ts";

/** Where a target's files are. */
export interface Site {
  readonly host: string | undefined;
  readonly dir: string | undefined;
}

/** How `Owners` names a target's file. On a host that is this computer, that is as it would be without the host. */
function ownedAt({ pipeline }: Ground, { host, dir }: Site, path: string): string {
  if (host === undefined && dir === undefined) {
    const isBeside = path[0] === "/" && path.startsWith(`${pipeline.dir}/`);
    return ownedPath(undefined, tidy(isBeside ? path.slice(pipeline.dir.length + 1) : path));
  }
  const { ssh, machines, detect, root = "." } = (host && pipeline.hosts?.[host]) || {};
  const isHere = !ssh && !machines && !detect && !/^[~$]/.test(root);
  const joined = [dir ?? ".", path].reduce(
    (base, step) => (step.startsWith("/") ? step : posix.join(base, step)),
    isHere ? root : ".",
  );
  return ownedPath(isHere ? undefined : host, tidy(joined));
}

/** The paths that a target writes. Throws a mistake if they take in the directory that it runs in. */
export function pathsOwned(run: Ground, name: string, site: Site, outputs: readonly string[]): string[] {
  if (site.dir !== undefined) return [ownedAt(run, site, ".")];
  const { adding, keeps } = splitPatterns(outputs);
  const file = posix.basename(run.pipeline.file);
  const greedy = adding.find(
    (path) => /^(\.\.?|\/|[./]*\.git)$|^(\.\.\/)+\.\.$/.test(path) || (covers(path, file) && keeps(file)),
  );
  if (greedy === undefined) return adding.map((path) => ownedAt(run, site, path));
  const message = `the output ${greedy} takes in the project's own files, and outputs are cleared before a run. Name only what the script writes.`;
  throw new Mistake({ message, at: ["targets", name, "outputs"] });
}

/**
 * The writers of the files that a pattern names now. Those that come after the reader are left out, such as a
 * build whose directory a glob for sources strays into. Another host's files cannot be listed before it is needed.
 */
function writersFound(run: Ground, reader: Instance, pattern: string, keeps: (path: string) => boolean): Instance[] {
  const here = ownedPath(undefined, "");
  if (!pattern.startsWith(here)) return [];
  const paths = run.workspace.named(pattern.slice(here.length)).map((path) => here + path);
  const writers = new Set(paths.filter(keeps).flatMap((path) => run.owners.writers(path)));
  const comesAfter = new Map<string, boolean>();
  return [...writers].filter(
    ({ name }) =>
      name === reader.name || !memo(comesAfter, name, () => new Shape(run.pipeline, [name]).targets.has(reader.name)),
  );
}

/** The other targets that declare among their outputs a file that is among this one's inputs. */
export function producersOf(run: Ground, instance: Instance, site: Site, inputs: readonly string[]): Instance[] {
  const { adding, keeps } = splitPatterns(inputs, (path) => ownedAt(run, site, path).replace(/:\/\.$/, ":"));
  const producers = new Set<Instance>();
  for (const pattern of adding) {
    const { owners, isOpen } = run.owners.feeding(pattern, keeps);
    for (const owner of owners) producers.add(owner);
    if (isOpen) for (const owner of writersFound(run, instance, pattern, keeps)) producers.add(owner);
  }
  producers.delete(instance);
  return [...producers];
}
