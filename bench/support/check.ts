import assert from "node:assert/strict";
import type { Made } from "../../test/support/command.ts";

/** A figure means nothing unless the command did its work. */
export function succeeded(made: Made): Made {
  assert.equal(made.status, 0, made.stderr);
  return made;
}

/** Nothing ran but the targets named, which always do. */
export function didNothing(made: Made, always: readonly string[] = []): Made {
  const ran = Object.entries(succeeded(made).states).filter(
    ([target, state]) => state !== "cached" && state !== "skipped" && !always.includes(target),
  );
  assert.deepEqual(ran, []);
  return made;
}
