import { type Change, changesBetween, type Ingredients, type Key } from "./key.ts";
import type { ResultRecord } from "./record.ts";

/** What was seen of the world, besides the record. */
export interface Observed {
  /** `--rerun` names the target. */
  readonly rerun: boolean;
  readonly always: boolean;
  /** What is wrong with the record's files, such as "out/a.o is missing". */
  readonly damage?: string | undefined;
  /** The store holds every output. */
  readonly restorable?: boolean | undefined;
  /** How far an attempt at this key has come, if one is open. */
  readonly underWay?: string | undefined;
  /** Why the record or that attempt no longer counts, such as a job that it ran after having been redone. */
  readonly outdated?: string | undefined;
  /** Why the last attempt at this key failed. */
  readonly failure?: string | undefined;
  /** What went into the target's latest result under another key. */
  readonly previous?: Ingredients | undefined;
}

export type Decision =
  | { readonly do: "cached" | "restore"; readonly reason: string; readonly record: ResultRecord }
  | { readonly do: "attach"; readonly reason: string }
  | { readonly do: "run"; readonly reason: string; readonly changes?: readonly Change[] };

export const upToDate: string = "nothing has changed";

/** Whether work is done again. `make`, `make -n` and `why` all ask here, unless nothing that an earlier answer rested on has changed. */
export function decide(key: Key, record: ResultRecord | null, observed: Observed): Decision {
  const run = (reason: string): Decision => ({ do: "run", reason });
  if (observed.rerun) return run("--rerun asks for it");
  if (observed.outdated) return run(observed.outdated);
  if (observed.underWay) return { do: "attach", reason: observed.underWay };
  if (observed.always) return run("it always runs");
  if (record) {
    if (!observed.damage) return { do: "cached", reason: upToDate, record };
    if (observed.restorable) return { do: "restore", reason: observed.damage, record };
    // Where a later result has taken its place, how the two differ says more than that it is gone.
    if (!observed.previous) return run(observed.damage);
  }
  if (observed.failure) return run(`it failed last time: ${observed.failure}`);
  if (!observed.previous) return run("no earlier result");
  const changes = changesBetween(observed.previous, key.ingredients);
  return changes.length > 0
    ? { do: "run", reason: "its key changed", changes }
    : run(observed.damage ?? "its record is gone");
}
