import { randomBytes } from "node:crypto";
import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { Match } from "../adoption.ts";
import { permit } from "../begin.ts";
import type { Stop } from "../errors.ts";
import { isHere } from "../host.ts";
import { canonical } from "../json.ts";
import type { Outcome } from "../outcome.ts";
import { isTaken } from "./claim.ts";
import { marksOf } from "./files.ts";
import type { Attempt } from "./ledger.ts";
import { type Look, witnessesKnown } from "./look.ts";
import { redone, type Spot } from "./spot.ts";

/** The files on this host that the key speaks for. Those of an `always` target are rewritten by every command. */
function filesRead({ run, work, ledger, inputs, cwd }: Spot): readonly string[] {
  const outputsOf = ({ record }: Outcome) =>
    Object.keys(record?.outputs ?? {}).map((path) => posix.resolve(record?.dir ?? run.pipeline.dir, path));
  const near = work.used.filter(({ host }) => host === work.on || (host === undefined && isHere(ledger.host)));
  const rewritten = new Set(near.filter(({ always }) => always).flatMap(outputsOf));
  const read = Object.keys(inputs.contents).map((path) => posix.resolve(cwd, path));
  return [...read, ...near.flatMap(outputsOf)].filter((path) => !rewritten.has(path));
}

/** Opens the next attempt, or joins the one that another command has just opened. */
export function openAttempt(
  spot: Spot,
  look: Look,
  adopted: Match | null,
  resumable: boolean,
): Effect.Effect<Attempt, Stop> {
  const { work, ledger, key, after } = spot;
  const used = work.used.filter(({ host, record }) => host === work.on && record?.attempt);
  const earlier = look.history?.attempt;
  const wasCutShort = look.history?.verdict?.cutShort && canonical(earlier?.after) === canonical(after);
  const resumes = resumable && !work.node.rerun && wasCutShort && earlier ? earlier.id : null;
  work.node.rerun = false;
  return Effect.flatMap(marksOf(ledger.host, adopted ? [] : filesRead(spot)), (marks) =>
    ledger.open({
      format: 1,
      target: work.label,
      key: key.hash,
      number: (earlier?.number ?? 0) + 1,
      id: randomBytes(8).toString("hex"),
      dir: adopted?.dir ?? spot.dir,
      reads: [...work.after, ...used].flatMap(({ dir }) => dir ?? []),
      after,
      marks,
      witnesses: witnessesKnown(look),
      adopted,
      resumes,
    }),
  );
}

/** Ends an open attempt that no longer counts, and waits until nothing of it is at work. */
export const abandon = ({ ledger, watch, work }: Spot, attempt: Attempt, reason: string): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    ledger.jobTicks.hurry();
    while (!attempt.adopted && (yield* ledger.isLive(attempt))) {
      yield* ledger.stop(attempt, reason);
      yield* watch.wait("moment", `ending its earlier attempt, since ${reason}`);
    }
    work.node.facts.detached = false;
    yield* ledger.close(attempt, { failure: reason });
  });

/** Without `--submit`, no job and no job's result is given up for one that could not then be submitted. */
export const spare = (spot: Spot, { record, history, isHeld }: Look): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { run, work, ledger, dir, cwd } = spot;
    if (!work.job || run.gates.has("submit")) return;
    const open = history && !history.verdict && !isHeld && !redone(spot, history.attempt.after);
    const isAtStake = (work.node.rerun && record) || (open && (yield* ledger.isLive(history.attempt)));
    // Without a stamp to tell, the outputs that are there now may be another key's once its own attempt has ended.
    const own = dir || !history?.verdict ? history?.attempt : undefined;
    if (!isAtStake && !(yield* isTaken(ledger, work, dir, own))) return;
    yield* permit(run, "submit", `give up the earlier job or result in ${cwd}, and submit a new job there`);
  });
