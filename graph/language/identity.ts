// Gives a pipeline its name, and tells a folder that was moved from one that was copied.

import { randomBytes } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { basename } from "node:path";
import { parseStored } from "../model/json.ts";
import type { Identity } from "../model/pipeline.ts";
import { quietly, readIfThere, writeAtomically } from "../services/fs.ts";

interface Kept extends Identity {
  readonly format: 1;
  /** Where the state directory was when this was written. */
  readonly path: string;
}

const fileIn = (state: string): string => `${state}/identity.json`;

const read = (state: string): Kept | null => parseStored<Kept>(quietly(() => readIfThere(fileIn(state))) ?? null, 1);

/** Whether a pipeline's state lies at `other`, and is not this one under another of its paths. */
export const isAnotherState = (state: string, other: string): boolean =>
  other !== state && read(other) !== null && statSync(fileIn(other)).ino !== quietly(() => statSync(fileIn(state)).ino);

/** `name` is the pipeline's own, if it has one. */
export function identityOf(dir: string, state: string, name: string | undefined): Identity {
  let kept = read(state);
  if (kept?.path !== state) {
    const isCopy = kept && isAnotherState(state, kept.path) && read(kept.path)?.folder === kept.folder;
    const fresh = {
      name:
        basename(dir)
          .replace(/[^\w.-]+/g, "_")
          .slice(0, 64) || "_",
      folder: randomBytes(6).toString("hex"),
    };
    const identity: Kept = {
      ...(kept && !isCopy ? kept : fresh),
      format: 1,
      path: state,
      hadState: kept?.hadState ?? existsSync(`${state}/records`),
    };
    // A read-only checkout can still be looked at.
    quietly(() => writeAtomically(fileIn(state), JSON.stringify(identity)));
    kept = identity;
  }
  return { name: name ?? kept.name, folder: kept.folder, hadState: kept.hadState };
}
