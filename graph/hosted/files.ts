import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { stampName } from "../adoption.ts";
import { type Host, type HostError, together } from "../host.ts";
import { stateDirName } from "../language/pipeline.ts";
import { globOf, isGlob, splitPatterns } from "../patterns.ts";
import type { Contents, ResultRecord } from "../record.ts";
import { logWindow } from "../script.ts";
import { sh } from "../shell.ts";

export interface Survey {
  readonly contents: Contents;
  readonly signatures: Readonly<Record<string, string>>;
  readonly unmatched: readonly string[];
}

type Known = Pick<Survey, "contents" | "signatures">;

const filesNamed = (host: Host, dir: string, pattern: string): Effect.Effect<readonly string[], HostError> =>
  Effect.gen(function* () {
    const stat = yield* host.stat(posix.resolve(dir, pattern));
    if (stat?.type === "file") return [pattern];
    if (!stat && !isGlob(pattern)) return [];
    const { base, depth, matches } = stat ? { base: pattern, depth: undefined, matches: () => true } : globOf(pattern);
    const listed = yield* host.list(posix.resolve(dir, base), depth);
    const found = listed
      .filter(
        (path) => matches(path) && !path.split("/").some((name) => name === stateDirName || name.startsWith(stampName)),
      )
      .map((path) => posix.join(base, path));
    return stat && found.length === 0 ? [pattern] : found;
  });

/** Finds and hashes what patterns name on a host. Files whose signatures are `known` are not read again. */
export const survey = (
  host: Host,
  dir: string,
  patterns: readonly string[],
  known?: Known,
): Effect.Effect<Survey, HostError> =>
  Effect.gen(function* () {
    const { adding, optional, keeps } = splitPatterns(patterns);
    const found = yield* Effect.forEach(adding, (pattern) => filesNamed(host, dir, pattern), together);
    const seen = yield* inspect(host, dir, [...new Set(found.flat())].filter(keeps), known);
    return {
      ...seen,
      unmatched: adding.filter((pattern, index) => found[index]?.length === 0 && !optional.includes(pattern)),
    };
  });

const inspect = (
  host: Host,
  dir: string,
  paths: readonly string[],
  known?: Known,
): Effect.Effect<Omit<Survey, "unmatched">, HostError> =>
  Effect.gen(function* () {
    const contents: Record<string, string> = {};
    const signatures: Record<string, string> = {};
    const one = (path: string) =>
      Effect.gen(function* () {
        const file = posix.resolve(dir, path);
        const stat = yield* host.stat(file);
        if (!stat) return;
        const unchanged = known?.signatures[path] === stat.signature ? known.contents[path] : undefined;
        const content = stat.type === "directory" ? "dir" : (unchanged ?? (yield* host.hash(file)));
        if (content === null) return;
        contents[path] = content;
        signatures[path] = stat.signature;
      });
    yield* Effect.forEach(paths, one, { ...together, discard: true });
    return { contents, signatures };
  });

/** The first line of the stamp in an attempt's directory. */
export const stampOf = (attempt: string): string => `omega-pipeline 1 ${attempt}`;

export const stampIn = (host: Host, dir: string): Effect.Effect<string | undefined, HostError> =>
  Effect.map(host.read(`${dir}/${stampName}`), (text) => text?.split("\n")[0]);

/** What became of a directory, if it is no longer that attempt's. */
export const lostDir = (host: Host, dir: string, attempt: string): Effect.Effect<string | undefined, HostError> =>
  Effect.map(stampIn(host, dir), (stamp) =>
    stamp === stampOf(attempt) ? undefined : `${dir} ${stamp ? "now holds another result" : "is gone"}`,
  );

/** What is wrong with the files that a record speaks for, if anything. Other files beside them do not matter. */
export function damageTo(host: Host, record: ResultRecord): Effect.Effect<string | undefined, HostError> {
  const { outputs, signatures = {}, witnesses = [], dir = host.root, attempt = "" } = record;
  const paths = Object.keys(outputs);
  const isGone = (path: string) => Effect.map(host.stat(posix.resolve(dir, path)), (stat) => stat === null);
  const looks = [
    record.ingredients.dir && !record.origin ? lostDir(host, dir, attempt) : Effect.succeed(undefined),
    inspect(host, dir, paths, { contents: outputs, signatures }),
    Effect.filter(witnesses, isGone, together),
  ] as const;
  return Effect.map(Effect.all(looks, together), ([lost, { contents }, [gone]]) => {
    const path = paths.find((each) => contents[each] !== outputs[each]) ?? gone;
    return lost ?? (path && `${path} ${contents[path] ? "has changed" : "is missing"}`);
  });
}

/** The end of a log on a host. */
export const tailOn = (host: Host, log: string): Effect.Effect<string, HostError> =>
  Effect.map(host.exec(sh`tail -c ${String(logWindow)} ${log}`), ({ stdout }) => stdout);

export type Marks = Readonly<Record<string, number | null>>;

export const marksOf = (host: Host, paths: readonly string[]): Effect.Effect<Marks, HostError> =>
  Effect.map(
    Effect.forEach(paths, (path) => host.stat(path), together),
    (stats) =>
      Object.fromEntries(stats.map((stat, index) => [paths[index], stat?.type === "file" ? stat.modified : null])),
  );

/** A file that has been written since it was marked, even if back to what it was. */
export const writtenSince = (host: Host, marks: Marks): Effect.Effect<string | undefined, HostError> =>
  Effect.map(marksOf(host, Object.keys(marks)), (now) => Object.keys(marks).find((path) => marks[path] !== now[path]));
