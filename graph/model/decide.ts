// The one decision whether work is done again. `make`, `make -n` and `why` all ask here.

import { type Change, changesBetween, type Key } from "./key.ts";
import type { ResultRecord } from "./record.ts";

/** What a runner saw of a key. */
export interface Observed {
  readonly record: ResultRecord | null;
  /** What is wrong with the record's files, such as "out/a.o is missing". */
  readonly damage?: string | undefined;
  /** The record's files were kept, and can be put back. */
  readonly restorable?: boolean | undefined;
  /** The files that are missing, if that is all the damage and they may be: they are `temporary`, or were purged. */
  readonly excused?: readonly string[] | undefined;
  /** An attempt at this key is open. A `held` one is a job's that has not been submitted. */
  readonly underWay?: "held" | "started" | "adopting" | undefined;
  /** Why the record or that attempt no longer counts, such as a job that it ran after having been redone. */
  readonly outdated?: string | undefined;
  /** Why the last attempt at this key failed. */
  readonly failure?: string | undefined;
  /** The target's latest result under another key. */
  readonly previous?: ResultRecord | undefined;
}

/** What the command and the target bring to the decision. */
export interface Circumstances {
  /** `--rerun` names the target. */
  readonly rerun: boolean;
  readonly always: boolean;
  readonly isJob: boolean;
  /** Who must have its files, if they are missing: "it is a goal", or "plot needs it". */
  readonly demand?: string | undefined;
  /** A guessed tool that is no longer the one that made the record. */
  readonly changedTool?: string | undefined;
  /** The target is `outward`, and has acted on another key since. */
  readonly superseded?: boolean | undefined;
}

export type Decision =
  | {
      readonly do: "cached";
      readonly reason: string;
      readonly record: ResultRecord;
      readonly absent?: readonly string[];
    }
  | { readonly do: "restore"; readonly reason: string; readonly record: ResultRecord }
  | { readonly do: "attach"; readonly reason: string }
  | { readonly do: "run"; readonly reason: string; readonly changes?: readonly Change[] }
  /** Only the user can say whether the result still stands. */
  | { readonly do: "ask"; readonly reason: string };

export const upToDate: string = "nothing has changed";

export function decide(key: Key, observed: Observed, circumstances: Circumstances): Decision {
  const { record, damage, previous } = observed;
  const { changedTool, demand } = circumstances;
  const run = (reason: string): Decision => ({ do: "run", reason });
  if (circumstances.rerun) return run("--rerun asks for it");
  if (observed.outdated) return run(observed.outdated);
  if (observed.underWay === "held") return { do: "attach", reason: "its job had not been submitted" };
  if (observed.underWay) return { do: "attach", reason: "an earlier command started it" };
  if (circumstances.always) return run("it always runs");
  if (record && circumstances.superseded) return run("it last acted on other inputs");
  const absent = demand ? undefined : observed.excused;
  if (record && (!damage || absent || observed.restorable)) {
    if (changedTool) return { do: circumstances.isJob ? "ask" : "run", reason: `the tool ${changedTool} changed` };
    if (!damage) return { do: "cached", reason: upToDate, record };
    if (absent) return { do: "cached", reason: `${damage}, and is made again only when it is needed`, record, absent };
    return { do: "restore", reason: previous ? "it was built like this before" : damage, record };
  }
  if (observed.excused) return run(`${damage}, and ${demand}`);
  // Where a later result has taken a record's place, how the two differ says more than that its files are gone.
  if (damage && !previous) return run(damage);
  if (observed.failure) return run(`it failed last time: ${observed.failure}`);
  if (!previous) return run("no earlier result");
  const changes = changesBetween(previous.ingredients, key.ingredients);
  return changes.length > 0 ? { do: "run", reason: "its key changed", changes } : run(damage ?? "its record is gone");
}
