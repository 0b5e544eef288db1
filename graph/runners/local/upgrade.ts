// Takes over the records of plain targets in format 1.

import { rmSync, statSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { Command } from "../../build/command.ts";
import { attempting, type Stop } from "../../model/errors.ts";
import type { Key } from "../../model/key.ts";
import { type ResultRecord, recordPath } from "../../model/record.ts";
import { writeAtomically } from "../../services/fs.ts";
import { readRecord } from "../../services/local-files.ts";
import type { TargetKey } from "../../services/target.ts";

/** Whether a command gives its name and keys to the state that it finds, or only reads it as if it had. */
export const takesOver = ({ dryRun, takesOverState, accept }: Command): boolean =>
  !dryRun || Boolean(takesOverState || accept);

/** A format 1 record under today's key. Its `result` stays, so its dependents stay built. */
export const upgraded = ({ pipeline }: Command, { hash, ingredients }: Key, old: ResultRecord): ResultRecord => ({
  ...old,
  format: 2,
  pipeline: pipeline.identity.name,
  key: hash,
  ingredients,
  log: old.log?.replace(/^.*\/(?=(logs|attempts)\/[0-9a-f]{24})/, ""),
});

export function followKey({ journal }: Command, label: string, old: string, now: string): void {
  const { key, tried } = journal.get(label) ?? {};
  if (old !== now && (key === old || tried === old))
    journal.update(label, { key: key === old ? now : key, tried: tried === old ? now : tried });
}

/** The record that format 1 has for this key, if any. Once taken over, it can match no other key. */
export const upgradePlain = (
  command: Command,
  key: TargetKey,
  found: ResultRecord | null,
): Effect.Effect<ResultRecord | null, Stop> =>
  Effect.flatMap(found ? Effect.succeed({ hash: key.hash, blindSince: 0 }) : key.released, ({ hash, blindSince }) =>
    attempting(() => {
      const { state } = command.pipeline;
      const old = found ?? readRecord(state, hash);
      // A script that was edited after the record was written is not the one that made it.
      if (old?.format !== 1 || statSync(recordPath(state, hash)).mtimeMs < blindSince) return null;
      const record = upgraded(command, key, old);
      if (!takesOver(command)) return record;
      writeAtomically(recordPath(state, key.hash), JSON.stringify(record));
      if (hash !== key.hash) rmSync(recordPath(state, hash), { force: true });
      followKey(command, record.target, hash, key.hash);
      return record;
    }),
  );
