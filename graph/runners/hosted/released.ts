// Reads the attempts that format 1 stored, in `attempts/KEY/N/` and `active/`. They name no pipeline.

import * as Effect from "effect/Effect";
import type { HostError } from "../../model/errors.ts";
import { parseStored } from "../../model/json.ts";
import { type Host, together } from "../../services/host.ts";
import { type AttemptState, type StoredAttempt, stateOfAttempt, type Verdict } from "./attempt.ts";

interface ReleasedAttempt
  extends Pick<
    StoredAttempt,
    "target" | "key" | "number" | "id" | "dir" | "reads" | "after" | "witnesses" | "adopted" | "resumes"
  > {
  readonly format: 1;
  readonly marks: Readonly<Record<string, number | null>>;
}

export const releasedHome = (state: string, key: string, number: number): string =>
  `${state}/attempts/${key}/${number}`;

/** This file says that a key's attempts have been taken over or given up, so that no other key may have them. */
export const takenPath = (state: string, key: string): string => `${state}/attempts/${key}/taken`;

function parseReleased(text: string | null): StoredAttempt | undefined {
  const old = parseStored<ReleasedAttempt>(text, 1);
  if (!old) return undefined;
  const { key, marks } = old;
  const reads = [...old.reads, ...Object.keys(marks)];
  return {
    ...old,
    format: 2,
    pipeline: undefined,
    began: 0,
    outputs: [],
    reads,
    marks: {},
    released: { key, marks },
  };
}

export const namelessOpenAttempts = (host: Host, state: string): Effect.Effect<StoredAttempt[], HostError> =>
  Effect.flatMap(host.list(`${state}/active`, 1), (files) =>
    Effect.map(
      Effect.forEach(files, (file) => host.read(`${state}/active/${file}`), together),
      (texts) => texts.flatMap((text) => parseReleased(text) ?? []),
    ),
  );

export const latestReleased = (host: Host, state: string, key: string): Effect.Effect<AttemptState, HostError> =>
  Effect.gen(function* () {
    const files = yield* host.list(`${state}/attempts/${key}`, 2);
    const number = Math.max(0, ...files.map((file) => Number(/^(\d+)\/attempt\.json$/.exec(file)?.[1] ?? 0)));
    if (number === 0 || files.includes("taken")) return { is: "none" };
    const home = releasedHome(state, key, number);
    const looks = [
      host.read(`${home}/attempt.json`),
      host.read(`${home}/verdict.json`),
      host.stat(`${home}/verdict.json`),
      host.stat(`${home}/attempt.json`),
    ] as const;
    const [text, verdictText, ended, began] = yield* Effect.all(looks, together);
    const attempt = parseReleased(text);
    const verdict = parseStored<Verdict & { format: 1 }>(verdictText, 1);
    if (!attempt) return { is: "none" };
    return stateOfAttempt(
      { ...attempt, began: 1000 * (began?.modified ?? 0) },
      verdict && { ...verdict, ended: 1000 * (ended?.modified ?? 0) },
    );
  });

/** A file that has been written since an attempt in format 1 marked it, even if back to what it was. */
export function writtenSinceRelease(
  host: Host,
  { released }: StoredAttempt,
): Effect.Effect<string | undefined, HostError> {
  const marks = Object.entries(released?.marks ?? {});
  const hasChanged = ([path, mark]: (typeof marks)[number]) =>
    Effect.map(host.stat(path), (stat) => (stat?.type === "file" ? stat.modified : null) !== mark);
  return Effect.map(Effect.filter(marks, hasChanged, together), (changed) => changed[0]?.[0]);
}
