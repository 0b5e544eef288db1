// The records that this computer keeps against a purge, and which of them still protect a result.

import * as Effect from "effect/Effect";
import { Journal } from "../history/journal.ts";
import type { HostError } from "../model/errors.ts";
import { hashIn } from "../model/files.ts";
import { parseRecord, type ResultRecord, recordPath } from "../model/record.ts";
import type { AttemptStore } from "../runners/hosted/attempt-store.ts";
import { ContentStore } from "../runners/local/content-store.ts";
import { together } from "../services/host.ts";
import type { Candidate } from "./item.ts";
import { namesIn } from "./measure.ts";
import { indexBy } from "./paths.ts";
import { type Present, presentKeys } from "./use.ts";

/**
 * A record stays if its key is a target's present or latest one, if a copy of one of its outputs is still here, or if a
 * record that stays rests on it. `local` are the records of this computer's own targets, through which that may lead.
 */
export const fetchedRecords = (
  { host, state }: AttemptStore,
  local: readonly ResultRecord[],
  present: Present,
): Effect.Effect<{ candidates: Candidate[]; standing: ResultRecord[] }, HostError> =>
  Effect.gen(function* () {
    const home = `${state}/fetched`;
    const names = state === present.pipeline.state ? yield* namesIn(host, `${home}/records`) : [];
    const texts = yield* Effect.forEach(names, (name) => host.read(`${home}/records/${name}`), together);
    const records = texts.flatMap((text) => parseRecord(text) ?? []);
    if (records.length === 0) return { candidates: [], standing: [] };

    const entries = new Journal(state).entries;
    const keys = new Set([...presentKeys(present), ...entries.flatMap(({ key }) => key ?? [])]);
    const copied = new Set(entries.flatMap(({ copies }) => Object.values(copies?.contents ?? {})));
    const store = new ContentStore(present.pipeline);
    const hasCopy = ({ outputs }: ResultRecord) =>
      Object.values(outputs).some((content) => hashIn(content) && (copied.has(content) || store.holds(content)));
    const staying = new Set(records.filter((record) => keys.has(record.key) || hasCopy(record)));
    const namedBy = indexBy([...records, ...local], ({ key, result }) => [key, result]);
    for (const { ingredients } of staying) for (const need of namedBy(Object.values(ingredients))) staying.add(need);
    return {
      standing: records.filter((record) => staying.has(record)),
      candidates: records.map((record) => ({
        path: recordPath(home, record.key),
        kind: "fetched records",
        why: "no fetched file was built from it any more",
        keep: staying.has(record) ? "it avoids a rerun if the host's files are purged" : undefined,
      })),
    };
  });
