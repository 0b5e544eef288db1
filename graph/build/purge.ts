// Keys of targets whose host has been purged.

import * as Effect from "effect/Effect";
import type { Stop } from "../model/errors.ts";
import { keyOf } from "../model/key.ts";
import { takesIn } from "../model/patterns.ts";
import type { ResultRecord } from "../model/record.ts";
import { listingOf } from "./explain.ts";
import { type KeyedTarget, keyFor, type PlacedTarget } from "./key.ts";
import { observeAndDecide } from "./plan.ts";

type Ingredients = ResultRecord["ingredients"];

/** A key's ingredients, less what a purge leaves of the recorded inputs: empty directories, and parts of large ones. */
function withoutRemains(found: KeyedTarget, recorded: Ingredients): Ingredients {
  const { build, key, inputs } = found;
  const large = Object.entries(recorded).filter(
    ([name, content]) => name.startsWith("input ") && content.startsWith("files:") && key.ingredients[name] !== content,
  );
  const listings = large.map(([, content]) => listingOf(found, content));
  // A deputy has no listings. It is given a record only if the command that started it found that key standing.
  const isPart = ([path, content]: [string, string]) =>
    content === "dir" || listings.some((files) => build.command.deputy || files?.[path] === content);
  const isRemains = ([name, content]: [string, string]) => {
    const path = /^input (.*)/s.exec(name)?.[1];
    if (path === undefined || recorded[name] === content) return false;
    return Object.entries(inputs.folded?.[path] ?? { [path]: content }).every(isPart);
  };
  return Object.fromEntries(Object.entries(key.ingredients).filter((each) => !isRemains(each)));
}

/**
 * A target's key. A purge also takes files that no target makes, such as a script on the host. So where a record that is
 * kept here differs only by inputs and tools that are gone, its key stands, as long as the target need not run.
 */
export function keyDespitePurge(placed: PlacedTarget): Effect.Effect<KeyedTarget, Stop> {
  const kept = placed.runner.keptHere?.();
  if (!kept) return keyFor(placed);
  return Effect.gen(function* () {
    const found = yield* keyFor(placed, "whatever is there");
    const { key, inputs, absent } = found;
    if (key.hash === kept.key && inputs.unmatched.length === 0) return found;
    const intact = withoutRemains(found, kept.ingredients);
    const gone = Object.entries(kept.ingredients).filter(([name]) => /^(input|tool) /.test(name) && !(name in intact));
    const paths = gone.map(([name]) => name.replace(/^\w+ /, ""));
    const isLost = (pattern: string) => paths.includes(pattern) || paths.some(takesIn([pattern]));
    const recorded = keyOf({ ...intact, ...Object.fromEntries(gone) });
    if (gone.length === 0 || recorded.hash !== kept.key || !inputs.unmatched.every(isLost))
      return yield* keyFor(placed);
    const keyed = { ...found, key: { ...key, ...recorded } };
    const { decision } = yield* observeAndDecide(keyed);
    // While its outputs are there, one file less under a glob is an edit like any other.
    const cannotRun = paths.every((path) => absent.includes(path) || takesIn(inputs.unmatched)(path));
    return decision.do === "cached" && (decision.absent || cannotRun) ? keyed : yield* keyFor(placed);
  });
}
