import { posix } from "node:path";
import { Mistake } from "./errors.ts";
import type { Instance } from "./instances.ts";
import { ownedPath } from "./owners.ts";
import { covers, splitPatterns, tidy } from "./patterns.ts";
import type { Ground } from "./run.ts";

/** Where a target's files are. */
export interface Site {
  readonly host: string | undefined;
  readonly dir: string | undefined;
}

/** How `Owners` names a target's file. On a host that is this computer, that is as it would be without the host. */
function ownedAt({ pipeline }: Ground, { host, dir }: Site, path: string): string {
  if (host === undefined && dir === undefined) return ownedPath(undefined, tidy(path));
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

/** The other targets that declare among their outputs a file that is among this one's inputs. */
export function producersOf(run: Ground, instance: Instance, site: Site, inputs: readonly string[]): Instance[] {
  const { adding, keeps } = splitPatterns(inputs, (path) => ownedAt(run, site, path));
  const here = ownedPath(undefined, "");
  const producers = new Set<Instance>();
  for (const pattern of adding) {
    // Another host's files cannot be listed before it is needed.
    const named = () =>
      pattern.startsWith(here) ? run.workspace.named(pattern.slice(here.length)).map((path) => here + path) : [];
    for (const owner of run.owners.feeding(pattern, keeps, named)) producers.add(owner);
  }
  producers.delete(instance);
  return [...producers];
}
