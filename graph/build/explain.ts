// Says in the user's terms how a key differs from the last.

import { existsSync } from "node:fs";
import { eachString, parseTemplate, referencesIn } from "../language/template.ts";
import type { Contents } from "../model/files.ts";
import { type Json, parseStored } from "../model/json.ts";
import { type Change, changesBetween, describeChanges } from "../model/key.ts";
import type { TargetDefinition } from "../model/pipeline.ts";
import { quietly, readIfThere, writeAtomically } from "../services/fs.ts";
import type { ResolvedTarget } from "../services/target.ts";
import type { KeyedTarget } from "./key.ts";

const listingPath = (state: string, content: string): string =>
  `${state}/listings/${content.slice("files:".length)}.json`;

/** The files behind each ingredient that stands for many. */
const foldedIn = ({ inputs, sent }: KeyedTarget): Map<string, Contents> =>
  new Map([
    ...Object.entries(inputs.folded ?? {}).map(([name, files]) => [`input ${name}`, files] as const),
    ...(sent?.own ?? []).flatMap(({ shipment }) =>
      Object.entries(shipment.keyed.folded ?? {}).map(([name, files]) => [`send ${name}`, files] as const),
    ),
  ]);

/** Keeps the files behind each large input, once for all its readers, so that a later change can be named. */
export function keepListings(keyed: KeyedTarget): void {
  for (const [name, contents] of foldedIn(keyed)) {
    const content = keyed.key.ingredients[name];
    if (content === undefined) continue;
    const path = listingPath(keyed.build.command.pipeline.state, content);
    if (!existsSync(path)) quietly(() => writeAtomically(path, JSON.stringify({ format: 1, contents })));
  }
}

/** The files behind an ingredient that stands for many, if their listing was kept. */
export const listingOf = ({ build }: KeyedTarget, content: string): Contents | undefined =>
  parseStored<{ format: 1; contents: Contents }>(readIfThere(listingPath(build.command.pipeline.state, content)), 1)
    ?.contents;

/** The latest comparison for each listing, which all readers of a large input share. */
const compared = new WeakMap<Contents, { readonly before: string; readonly changes: readonly Change[] }>();

/** Changes with each large input replaced by the files in it that differ, as far as its listing was kept. */
export const unfold = (keyed: KeyedTarget, changes: readonly Change[]): readonly Change[] =>
  changes.flatMap((change) => {
    const { name, before } = change;
    const now = before?.startsWith("files:") && foldedIn(keyed).get(name);
    if (!now || !before) return change;
    if (compared.get(now)?.before !== before) {
      const then = listingOf(keyed, before);
      const files =
        then && changesBetween(then, now).map((file) => ({ ...file, name: `${name.split(" ")[0]} ${file.name}` }));
      compared.set(now, { before, changes: files ?? [change] });
    }
    return compared.get(now)?.changes ?? change;
  });

/** The parameters that an ingredient such as `env OPT` reads. */
function paramsBehind(
  { env, with: args, adopt, dir, outputs }: TargetDefinition,
  ingredient: string,
): readonly string[] {
  const [key = "", name = ""] = ingredient.split(" ");
  const written: Record<string, Json | undefined> = {
    env: env?.[name],
    with: args?.[name],
    adopt: adopt?.with?.[name],
    dir,
    outputs,
  };
  const params = new Set<string>();
  eachString(written[key], (text) => {
    for (const [first, param] of referencesIn(parseTemplate(text))) if (first === "params" && param) params.add(param);
  });
  return [...params];
}

export const explainChanges = ({ definition }: ResolvedTarget, changes: readonly Change[]): string =>
  describeChanges(changes, (name) => paramsBehind(definition, name));
