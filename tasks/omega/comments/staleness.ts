// Tells whether a report is of other commits than the present ones.

import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { Manifest } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { comparedIn } from "../report/marker.ts";
import type { Claim } from "./markers.ts";

/** How a report's commits differ from the present ones, if they do. `manifest` is the latest that was published. */
export function staleness(
  claim: Pick<Claim, "pr_head" | "test" | "baseline">,
  head: string,
  manifest: Manifest | undefined,
): string | null {
  if (claim.pr_head !== head) return `it is of ${short(claim.pr_head)}, and the head is now ${short(head)}`;
  if (manifest?.pr_head !== head) return null;
  const pinned = comparedIn(manifest);
  const { test = pinned.test, baseline = pinned.baseline } = claim;
  if (test !== pinned.test) return `it tested ${short(test)}, and the pin is ${short(pinned.test)}`;
  if (baseline === pinned.baseline) return null;
  return `its baseline is ${short(baseline)}, and the pinned one is ${short(pinned.baseline)}`;
}

/** The manifest in a value of `publish`. */
export const manifestIn = (value: unknown): Manifest | undefined =>
  Option.getOrUndefined(Schema.decodeUnknownOption(Schema.Struct({ manifest: Manifest }))(value))?.manifest;
