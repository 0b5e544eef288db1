// Gives a target its `dir`, setting aside what an earlier key left there and taking back what this key left.

import * as Effect from "effect/Effect";
import { Failed, type Stop } from "../../model/errors.ts";
import { stampName } from "../../model/files.ts";
import { isWithin } from "../../model/patterns.ts";
import { sh } from "../../model/shell.ts";
import { asideOf, parseStamp, type Stamp, setAsideAt, stampText } from "../../model/stamp.ts";
import type { StoredAttempt } from "./attempt.ts";
import { call } from "./runtime.ts";
import type { HostedTarget, OpenAttempt } from "./target.ts";

/** Waits until none of these attempts is at work. */
export const awaitQuiet = (hosted: HostedTarget, others: readonly StoredAttempt[]): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { store, dir } = hosted;
    for (const other of others) {
      const cure = store.isOurs(other) ? `; \`omega-pipeline cancel ${other.target}\` ends it` : "";
      const reason = `waiting for an earlier run of ${other.target}, which uses ${dir ?? "the same files"}${cure}`;
      while (yield* store.isLive(other)) yield* hosted.wait("turn", reason);
    }
  });

/** Waits until no attempt but this one writes or reads in the directory. */
const awaitUnused = (hosted: HostedTarget, dir: string, own: string): Effect.Effect<void, Stop> =>
  Effect.flatMap(hosted.root.openAttempts, (attempts) => {
    const uses = ({ dir: theirs, reads }: StoredAttempt) =>
      [theirs, ...reads].some((path) => path && isWithin(hosted.store.resolve(path), dir));
    return awaitQuiet(
      hosted,
      attempts.filter((other) => other.id !== own && uses(other)),
    );
  });

export const belongsTo = (path: string, pipeline: string | undefined): Failed =>
  new Failed({
    reason: `${path} belongs to the pipeline ${pipeline}, which shares this root. Give one of them another place, or move that away`,
    needsUser: true,
  });

/** Fails if another pipeline has stamped the directory. A nameless stamp is nobody's, and its files are only set aside. */
export const insistOnDir = (
  { store }: HostedTarget,
  dir: string,
  stamp: Stamp | undefined,
): Effect.Effect<void, Failed> =>
  stamp?.pipeline && !store.isOurs(stamp) ? belongsTo(dir, stamp.pipeline) : Effect.void;

/** Has an attempt hold the directory: a new and empty one, or if `isBack`, the one that it had before. */
export const claimDir = (hosted: HostedTarget, dir: string, own: Stamp, isBack: boolean): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { host } = hosted;
    for (;;) {
      const claiming = isBack
        ? sh`take_back ${dir} ${stampName} ${setAsideAt(dir, own.attempt)}`
        : sh`claim ${dir} ${stampName} ${stampText(own)}`;
      const said = yield* call(host, claiming);
      if (said === "foreign") {
        return yield* new Failed({
          reason: `${dir} holds files that omega-pipeline did not put there. Move or remove it`,
        });
      }
      const stamp = parseStamp(said) as Stamp;
      if (said === "" || stamp.attempt === own.attempt) return;
      yield* insistOnDir(hosted, dir, stamp);
      yield* awaitUnused(hosted, dir, own.attempt);
      const aside = asideOf(dir, stamp.attempt);
      yield* call(host, sh`set_aside ${dir} ${stampName} ${said.split("\n")[0] ?? ""} ${aside}`);
      hosted.note(`what was in ${dir} is now in ${aside}`);
    }
  });

/** Hands a directory on from an attempt that was cut short to the one that goes on there. */
export const resumeIn = ({ hosted, attempt }: OpenAttempt, dir: string): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    if (!attempt.resumes || (yield* hosted.root.stampIn(dir))?.attempt !== attempt.resumes) return;
    yield* awaitUnused(hosted, dir, attempt.id);
    yield* hosted.host.write(
      `${dir}/${stampName}`,
      `${stampText({ attempt: attempt.id, pipeline: attempt.pipeline })}\n`,
    );
    hosted.note(`resuming in ${dir}`);
  });
