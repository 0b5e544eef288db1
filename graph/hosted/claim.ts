import { posix } from "node:path";
import { chunksOf } from "effect/Array";
import * as Effect from "effect/Effect";
import { stampIsBuilt, stampName } from "../adoption.ts";
import { Failed, type Stop } from "../errors.ts";
import { memo } from "../memo.ts";
import { isWithin, parentOf, splitPatterns } from "../patterns.ts";
import { sh } from "../shell.ts";
import type { Work } from "../work.ts";
import { stampIn, stampOf, survey } from "./files.ts";
import { type Attempt, clearingStep, type Ledger } from "./ledger.ts";
import { call, shell } from "./runtime.ts";
import { type Session, Watch } from "./session.ts";
import { awaitStep, endOf, startStep, stepDir } from "./steps.ts";

/** Earlier contents of a `dir` go to a directory of this name beside it, where searches for results do not look. */
export const asideName: string = ".set-aside";

/** Waits until none of the other open attempts that write or read these files is at work, and returns them. */
const awaitQuiet = ({ ledger, watch, attempt }: Session): Effect.Effect<readonly Attempt[], Stop> =>
  Effect.gen(function* () {
    const { id, dir, target } = attempt;
    const isInTheWay = (other: Attempt) =>
      other.id !== id &&
      (dir ? [other.dir, ...other.reads].some((used) => used && isWithin(used, dir)) : other.target === target);
    const others = (yield* ledger.active()).filter(isInTheWay);
    for (const other of others) {
      const reason = `waiting for an earlier run of ${other.target}, which uses ${dir ?? "the same files"}; \`omega-pipeline cancel ${other.target}\` ends it`;
      while (yield* ledger.isLive(other)) yield* watch.wait("turn", reason);
    }
    return others;
  });

const claimDir = (session: Session, dir: string): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { run, work, ledger, attempt } = session;
    const { host } = ledger;
    const mine = stampOf(attempt.id);
    if (attempt.resumes && (yield* stampIn(host, dir)) === stampOf(attempt.resumes)) {
      yield* awaitQuiet(session);
      yield* host.write(`${dir}/${stampName}`, `${mine}\n`);
      run.emit({ type: "note", target: work.label, text: `resuming in ${dir}` });
    }
    for (;;) {
      const stamp = yield* call(host, sh`claim ${dir} ${stampName} ${mine}`);
      if (stamp === mine) return;
      if (stamp === "foreign") {
        return yield* new Failed({
          reason: `${dir} holds files that omega-pipeline did not put there. Move or remove it`,
        });
      }
      yield* awaitQuiet(session);
      const aside = posix.join(posix.dirname(dir), asideName, stamp.replace(/^.* |\W/g, ""));
      yield* call(host, sh`set_aside ${dir} ${stampName} ${stamp} ${aside}`);
      run.emit({ type: "note", target: work.label, text: `what was in ${dir} is now in ${aside}` });
    }
  });

/** Bash that moves files into numbered directories, few enough at a time for one command line. */
function movingInto(home: string, paths: readonly string[]): string {
  const siblings = new Map<string, string[]>();
  for (const path of paths) memo(siblings, posix.dirname(path), () => []).push(path);
  const batches = [...siblings.values()].flatMap((files) => chunksOf(files, 200));
  return batches
    .map((files, index) => sh`mkdir -p ${home}/${`${index}`}; mv ${files} ${home}/${`${index}`}`)
    .join("\n");
}

/**
 * Without a directory of its own, a target's earlier outputs are moved away, so that none can pass for new. That is a
 * step, so it is done once and to its end, whatever becomes of the commands that wait for it.
 */
const clearOutputs = (session: Session, prepared: string): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { work, ledger, attempt, cwd } = session;
    // No stamp would tell them later that the outputs are no longer theirs.
    for (const other of yield* awaitQuiet(session))
      yield* ledger.close(other, { failure: "another key took its outputs" });
    const present = Object.keys((yield* survey(ledger.host, cwd, work.outputs)).contents);
    if (present.length === 0) return;
    const moves = movingInto(
      `${ledger.dirOf(attempt)}/replaced`,
      present.map((path) => posix.resolve(cwd, path)),
    );
    const step = stepDir(session, clearingStep);
    // Of two commands attached to one attempt, the slower must not move what the script has begun to write.
    const script = `${sh`[ ! -e ${prepared} ] || exit 0`}\n${moves}`;
    yield* startStep(session, { step, who: work.label, script, cwd, env: {}, locks: [] }, "PATH");
    // `--wait` must not leave with the old outputs gone and nothing started.
    const watch = new Watch({ ...session.run, deadline: undefined }, work, ledger);
    const { status, log } = yield* endOf(
      yield* awaitStep({ ...session, watch }, step, "moving its earlier outputs", "moment"),
      step,
    );
    work.node.facts.detached = false;
    if (status !== 0) return yield* new Failed({ reason: "its earlier outputs could not be moved away", log });
  });

/** Makes the place ready for an attempt's first script, once. */
export const prepare = (session: Session): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { work, ledger, attempt, cwd } = session;
    const prepared = `${ledger.dirOf(attempt)}/prepared`;
    if (yield* ledger.host.stat(prepared)) return;
    if (attempt.dir) yield* claimDir(session, attempt.dir);
    else if (work.outputs.length > 0) yield* clearOutputs(session, prepared);
    const parents = splitPatterns(work.outputs).adding.map((output) => parentOf(cwd, output));
    yield* shell(ledger.host, sh`mkdir -p ${[cwd, ...new Set(parents)]} && : >${prepared}`);
  });

/** Whether starting in this place would displace another key's result, or its job. */
export const isTaken = (
  ledger: Ledger,
  { label, outputs }: Work,
  dir: string | null,
  own: Attempt | undefined,
): Effect.Effect<boolean, Stop> =>
  Effect.gen(function* () {
    for (const other of yield* ledger.active()) {
      const isRival = other.id !== own?.id && (dir ? other.dir === dir : other.target === label && outputs.length > 0);
      if (isRival && (yield* ledger.submissions(other)) > 0) return true;
    }
    if (!dir) return !own && Object.keys((yield* survey(ledger.host, ledger.host.root, outputs)).contents).length > 0;
    const stamp = (yield* ledger.host.read(`${dir}/${stampName}`)) ?? "";
    return stampIsBuilt(stamp) && !(own && stamp.startsWith(stampOf(own.id)));
  });
