// Keys of targets whose host has been purged.

import * as Effect from "effect/Effect";
import type { Stop } from "../model/errors.ts";
import { keyOf } from "../model/key.ts";
import { takesIn } from "../model/patterns.ts";
import { type KeyedTarget, keyFor, type PlacedTarget } from "./key.ts";
import { observeAndDecide } from "./plan.ts";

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
    const gone = Object.entries(kept.ingredients).filter(
      ([name]) => /^(input|tool) /.test(name) && !(name in key.ingredients),
    );
    const paths = gone.map(([name]) => name.replace(/^\w+ /, ""));
    const isLost = (pattern: string) => paths.includes(pattern) || paths.some(takesIn([pattern]));
    const recorded = keyOf({ ...key.ingredients, ...Object.fromEntries(gone) });
    if (recorded.hash !== kept.key || !inputs.unmatched.every(isLost)) return yield* keyFor(placed);
    const keyed = { ...found, key: { ...key, ...recorded } };
    const { decision } = yield* observeAndDecide(keyed);
    // While its outputs are there, one file less under a glob is an edit like any other.
    const cannotRun = paths.every((path) => absent.includes(path) || takesIn(inputs.unmatched)(path));
    return decision.do === "cached" && (decision.absent || cannotRun) ? keyed : yield* keyFor(placed);
  });
}
