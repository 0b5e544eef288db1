// Loads the task kinds that a pipeline uses: built-in ones by name, and the user's own from their files.

import { Mistake } from "../model/errors.ts";
import type { Definitions, KindPackages, KindSources } from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";
import type { AnyTaskKind, TaskKinds } from "../services/task.ts";

export interface UsedKinds {
  readonly kinds: ReadonlyMap<string, AnyTaskKind<unknown>>;
  readonly userKinds: Readonly<Record<string, KindSources>>;
  readonly kindPackages: Readonly<Record<string, KindPackages>>;
}

/** `dir` is the pipeline's, and `flags` are the command's own. Rejects with a mistake at the `uses` in question. */
export async function loadKinds(
  targets: Definitions["targets"],
  dir: string,
  { kinds: builtIn, flags }: { readonly kinds: TaskKinds<unknown>; readonly flags: readonly string[] },
): Promise<UsedKinds> {
  const kinds = new Map<string, AnyTaskKind<unknown>>();
  const userKinds: Record<string, KindSources> = {};
  const kindPackages: Record<string, KindPackages> = {};
  const load = async (uses: string) => {
    const known = Object.hasOwn(builtIn, uses) ? builtIn[uses] : undefined;
    if (known) return known();
    if (!uses.includes("/")) {
      const cure = /\.m?js$/.test(uses) ? `For a file, write ./${uses}.` : suggest(uses, Object.keys(builtIn));
      throw new Mistake({ message: `${uses} is not a task kind. ${cure}` });
    }
    const { sources, packages } = (await import("../library/sources.ts")).readSources(dir, uses);
    userKinds[uses] = sources;
    if (Object.keys(packages).length > 0) kindPackages[uses] = packages;
    const kind = await (await import("../library/load.ts")).loadUserKind(dir, sources);
    if (kind.gate && flags.includes(kind.gate))
      throw new Mistake({ message: `--${kind.gate} is a flag of the command. Give ${uses} another gate.` });
    return kind;
  };
  for (const [name, { uses, adopt }] of Object.entries(targets)) {
    for (const [kind, ...steps] of [[uses], [adopt?.uses, "adopt"]] as const) {
      if (kind === undefined || kinds.has(kind)) continue;
      const at = ["targets", name, ...steps, "uses"];
      const loaded = await load(kind).catch((error) => {
        throw error instanceof Mistake ? new Mistake({ message: error.message, at }) : error;
      });
      kinds.set(kind, loaded);
    }
  }
  return { kinds, userKinds, kindPackages };
}
