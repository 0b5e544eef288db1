// Takes over a hosted target's record and latest attempt in format 1. They go to the first pipeline whose key matches.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { Stop } from "../../model/errors.ts";
import { type Contents, firstDifference, hashIn, millisecondsIn, recorded, snapshot } from "../../model/files.ts";
import { above, relativeTo } from "../../model/patterns.ts";
import { type ResultRecord, recordPath } from "../../model/record.ts";
import { sh } from "../../model/shell.ts";
import { asideOf } from "../../model/stamp.ts";
import { together } from "../../services/host.ts";
import type { TargetKey } from "../../services/target.ts";
import { followKey, takesOver, upgraded } from "../local/upgrade.ts";
import { type AttemptState, type StoredAttempt, stateOfAttempt } from "./attempt.ts";
import { latestReleased, takenPath } from "./released.ts";
import { call } from "./runtime.ts";
import type { HostedTarget } from "./target.ts";

/** Format 1 read a host's outputs through links, and knew no executable bit or empty directory among them. */
const upgradeOutputs = (
  { target, cwd, root: { files } }: HostedTarget,
  old: ResultRecord,
): Effect.Effect<Contents, Stop> =>
  Effect.gen(function* () {
    const outputs = { ...old.outputs };
    const aside = `${asideOf(cwd, old.attempt ?? "")}/${posix.basename(cwd)}`;
    for (const dir of target.dir === undefined ? [cwd] : [old.origin ?? cwd, aside]) {
      const { contents } = yield* files.look(recorded(dir, old.outputs));
      for (const path in contents) if (contents[path] === `${old.outputs[path]}+x`) outputs[path] = contents[path];
      if (target.dir !== undefined || firstDifference(outputs, contents)) continue;
      const present = (yield* files.look(snapshot(dir, target.outputs, "outputs"))).contents;
      for (const path in outputs) if (above(path).some((link) => present[link])) delete outputs[path];
      for (const path in present) if (!hashIn(present[path] as string)) outputs[path] = present[path] as string;
    }
    return outputs;
  });

/** A signature as format 1 wrote it, with times in seconds. */
function upgradeSignature(signature: string): string {
  const [size, inode, ...times] = signature.split(" ");
  return [size, Number(inode), ...times.map(millisecondsIn)].join(":");
}

export const upgradeHosted = (
  hosted: HostedTarget,
  key: TargetKey,
): Effect.Effect<{ record: ResultRecord | null; latest: AttemptState }, Stop> =>
  Effect.gen(function* () {
    const { command, target, cwd, root } = hosted;
    const { store, files } = root;
    const { host, state } = store;
    const { hash, blindSince } = yield* key.released;
    const [old, found] = yield* Effect.all([store.record(hash), latestReleased(host, state, hash)], together);
    // A script that was edited after the attempt began is not the one that it ran.
    if (found.is === "none" || found.attempt.began < blindSince) return { record: null, latest: { is: "none" } };
    const dir = found.attempt.adopted?.dir ?? (hosted.dir && relativeTo(host.root, hosted.dir));
    const outputs = dir ? [] : target.outputs;
    const attempt: StoredAttempt = { ...found.attempt, pipeline: store.names[0], key: key.hash, dir, outputs };
    let record: ResultRecord | null = null;
    if (old?.format === 1) {
      const signatures = Object.fromEntries(
        Object.entries(old.signatures ?? {}).map(([path, each]) => [path, upgradeSignature(each)]),
      );
      files.learn(old.origin ?? cwd, { ...old, signatures });
      const { inputs: _, ...kept } = upgraded(command, key, old) as ResultRecord & { inputs?: unknown };
      record = { ...kept, signatures, dir: dir ?? ".", outputs: yield* upgradeOutputs(hosted, old) };
    }
    const latest = stateOfAttempt(attempt, found.verdict);
    if (!takesOver(command)) return { record, latest };
    if (record) yield* store.save(record);
    const stem = store.stemOf(attempt);
    const text = JSON.stringify({ ...attempt, verdict: found.verdict });
    const spent = [
      `${state}/active/${hash}.${attempt.number}`,
      ...(hash === key.hash ? [] : [recordPath(state, hash)]),
    ];
    yield* call(
      host,
      sh`mkdir -p ${posix.dirname(stem)} || exit
        create_once ${stem}.${found.verdict ? "end" : "json"} ${text}
        join_attempt ${stem} ${store.openPath(attempt)} /dev/null && : >${takenPath(state, hash)} && rm -f ${spent}`,
    );
    followKey(command, target.label, hash, key.hash);
    return { record, latest };
  });
