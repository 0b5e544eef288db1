// The step `verify`: a result is kept only if all that its key speaks for stayed as it was while it was made.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { Decision } from "../model/decide.ts";
import { Failed, type Stop } from "../model/errors.ts";
import {
  type Contents,
  firstDifference,
  type Look,
  type Marks,
  manyFiles,
  recorded,
  resultMark,
  type Snapshot,
  snapshot,
  stampName,
} from "../model/files.ts";
import { assumedMark } from "../model/foreseen-files.ts";
import { dictionary, type Json, sha256 } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import type { Outcome } from "../model/outcome.ts";
import { quoteName, relativeTo, takesIn, under } from "../model/patterns.ts";
import { splitSelector } from "../model/pipeline.ts";
import { secretFinder } from "../model/secrets.ts";
import { stampText } from "../model/stamp.ts";
import { changedTool } from "../model/tools.ts";
import type { Freshness } from "../services/files.ts";
import type { Attempt } from "../services/runner.ts";
import { secretsOf } from "../services/target.ts";
import type { Result } from "../services/task.ts";
import { inputsNow, type KeyedTarget, type PlacedTarget, toolsNow } from "./key.ts";

/** The files of a result, by absolute path. A gathering target stands for all that it gathers. */
interface ResultFiles {
  readonly expected: Contents;
  /** By the path of each stamp, its hash as the first release wrote it. */
  readonly namelessStamps: Contents;
  /** The files of `always` targets, which every command rewrites. */
  readonly rewritten: ReadonlySet<string>;
  readonly count: number;
}

const filesByResult = new WeakMap<Outcome, Map<string, ResultFiles>>();

/** Only files on the target's own disk can matter to it. */
function filesOf({ build, target, runner }: PlacedTarget, result: Outcome): ResultFiles {
  const { pipeline, deputy } = build.command;
  const byReader = filesByResult.get(result) ?? new Map<string, ResultFiles>();
  filesByResult.set(result, byReader);
  return memo(byReader, target.on ?? "", () => {
    const [expected, namelessStamps] = [dictionary(), dictionary()];
    const rewritten = new Set<string>();
    const reached = new Set([result]);
    for (const {
      target: label,
      host,
      isLocal = host === undefined && !deputy,
      dir,
      record,
      always,
      absent,
      copies,
      used = [],
    } of reached) {
      const { run, uses } = pipeline.targets[splitSelector(label)[0]] ?? {};
      if (run === undefined && uses === undefined)
        for (const other of used) reached.add(build.outcomeOf(other) ?? result);
      if (copies && host !== target.on && runner.whereabouts.isLocal)
        for (const [path, content] of Object.entries(copies)) expected[under(pipeline.dir, path)] = content;
      if (
        !record ||
        absent ||
        (copies && host !== target.on) ||
        !(host === target.on || (isLocal && runner.whereabouts.isLocal))
      )
        continue;
      const files = dictionary(record.outputs);
      if (record.ingredients.dir && record.attempt && !record.origin) {
        const hashOf = (name: string | undefined) =>
          sha256(`${stampText({ attempt: record.attempt as string, pipeline: name }, true)}\n`);
        files[stampName] = hashOf(record.pipeline);
        namelessStamps[`${dir}/${stampName}`] = hashOf(undefined);
      }
      for (const [path, content] of Object.entries(files)) {
        expected[under(dir ?? pipeline.dir, path)] = content;
        if (always) rewritten.add(under(dir ?? pipeline.dir, path));
      }
    }
    return { expected, namelessStamps, rewritten, count: Object.keys(expected).length };
  });
}

/** Looks at a result's files. `unmatched` has those that are not what its record says, and there is one mark for all. */
function* lookAtResult({ expected, namelessStamps, rewritten, count }: ResultFiles): Look<Snapshot> {
  const now = yield* recorded("/", expected);
  const isWhole = (path: string) =>
    now.contents[path] === expected[path] || (path in namelessStamps && now.contents[path] === namelessStamps[path]);
  const marks = Object.keys(expected).flatMap((path) => (rewritten.has(path) ? [] : (now.marks[path] ?? "")));
  const unmatched = Object.keys(expected).filter((path) => !isWhole(path));
  return { contents: {}, marks: { all: sha256(marks.join()) }, unmatched, folded: count > manyFiles ? {} : undefined };
}

interface Used {
  readonly marks: Marks;
  /** A file that is no longer what the target that made it left. */
  readonly damaged: string | undefined;
}

function* lookAtUsed(keyed: KeyedTarget): Look<Used> {
  const { target, runner, inputs } = keyed;
  const marks = dictionary();
  let damaged: string | undefined;
  // A target that only gathers reads nothing.
  for (const result of (target.definition.run ?? target.definition.uses) ? new Set(target.used) : []) {
    const files = filesOf(keyed, result);
    const isInput = (path: string) => inputs.contents[relativeTo(runner.cwd, path)] === files.expected[path];
    if (files.count <= manyFiles && Object.keys(files.expected).every(isInput)) continue;
    const look = () => lookAtResult(files);
    const seen: Snapshot =
      files.count > manyFiles ? yield { share: `${result.target}\0${target.on}`, look } : yield* look();
    marks[resultMark(result.target)] = seen.marks.all as string;
    const [path] = seen.unmatched;
    if (path) damaged ??= path.endsWith(stampName) ? posix.dirname(path) : path;
  }
  return { marks, damaged: damaged && relativeTo(runner.cwd, damaged) };
}

/** Another computer may see other results' files than this one, and some may be absent, so only the marks that both have are compared. */
const firstRewritten = (then: Marks, now: Marks): string | undefined =>
  Object.keys(then).find((name) => (now[name] ?? assumedMark) !== assumedMark && now[name] !== then[name]);

/** The inputs' marks, less those of files that an `always` target rewrites in every command. */
function steadyMarks(keyed: KeyedTarget): Marks {
  const always = keyed.target.used.filter(({ always }) => always).map((result) => filesOf(keyed, result).rewritten);
  const isSteady = ([path]: [string, string]) =>
    !always.some((files) => files.has(posix.resolve(keyed.runner.cwd, path)));
  return always.length === 0
    ? keyed.inputs.marks
    : Object.fromEntries(Object.entries(keyed.inputs.marks).filter(isSteady));
}

/** An input or a used result that has been written since an open attempt took these marks. */
export const writtenSince = (keyed: KeyedTarget, marks: Marks): Effect.Effect<string | undefined, Stop> =>
  Effect.map(keyed.runner.files.look(lookAtUsed(keyed), "recent"), (used) =>
    firstRewritten(marks, dictionary(keyed.inputs.marks, used.marks)),
  );

/** An input that is no longer as the key has it, or that has been written since the key was made. */
export const changedInput = (keyed: KeyedTarget, freshness: Freshness): Effect.Effect<string | undefined, Stop> =>
  Effect.map(
    inputsNow(keyed, keyed.patterns, freshness),
    (now) => firstDifference(keyed.inputs.contents, now.contents) ?? firstRewritten(steadyMarks(keyed), now.marks),
  );

/** One of `tools` that is no longer as the key has it. A job costs too much to give up for that. */
function replacedTool(keyed: KeyedTarget): Effect.Effect<string | undefined, Stop> {
  const { target, key } = keyed;
  const names = target.job ? [] : (target.tools ?? []).filter((name) => key.ingredients[`tool ${name}`]);
  if (names.length === 0) return Effect.succeed(undefined);
  const inKey = Object.fromEntries(names.map((name) => [name, key.ingredients[`tool ${name}`] as string]));
  return Effect.map(toolsNow(keyed, names), (now) => changedTool(inKey, now));
}

/** The marks that an attempt starts from. It fails if a used result has been replaced since it was made. */
export const marksBeforeRun = (keyed: KeyedTarget, decision: Decision): Effect.Effect<Marks, Stop> =>
  Effect.flatMap(keyed.runner.files.look(lookAtUsed(keyed), "recent"), ({ marks, damaged }) =>
    damaged && decision.do === "run"
      ? new Failed({
          reason: `${damaged} changed after it was built and before this could start. Run make again`,
          transient: true,
        })
      : Effect.succeed(dictionary(steadyMarks(keyed), marks)),
  );

/** Checks that a result is what its key promises, and gives its files. */
export const verify: (keyed: KeyedTarget, attempt: Attempt, result: Result<Json>) => Effect.Effect<Contents, Stop> =
  Effect.fnUntraced(function* (keyed, attempt, result) {
    const { build, target, runner } = keyed;
    const { files } = runner;
    files.changed();
    build.command.listings.clear();
    const named = (result.files ?? []).map(quoteName);
    const looking = Effect.flatMap(
      Effect.suspend(() => files.look(outputsOf(attempt.dir, target.outputs, named))),
      ({ contents, unmatched }) => {
        if (unmatched.length === 0) return Effect.succeed(contents);
        const reason = `it did not write the output ${unmatched.join(", ")}. Correct the script or outputs`;
        return new Failed({ reason, log: runner.whereabouts.log });
      },
    );
    const outputs = yield* target.job ? attempt.patiently(looking) : looking;
    const secrets = secretsOf(target);
    if (Object.keys(secrets).length > 0 && secretFinder(secrets)(Object.entries(outputs).join("\n"))) {
      const reason =
        "an output's name or link holds a variable from pass-env, which would then be stored on disk. Leave the secret out";
      return yield* new Failed({ reason });
    }
    const used = attempt.adopted ? undefined : yield* files.look(lookAtUsed(keyed));
    const changed =
      (yield* changedInput(keyed, "fresh")) ??
      (yield* replacedTool(keyed)) ??
      used?.damaged ??
      firstRewritten(yield* attempt.marks, dictionary(keyed.inputs.marks, used?.marks)) ??
      (yield* attempt.strayInput());
    if (!changed) return outputs;
    const isGuessed =
      keyed.patterns.length > target.inputs.length &&
      !takesIn(target.inputs)(changed) &&
      changed in keyed.inputs.contents;
    const hint = isGuessed ? `, or if the script itself writes that file, list it under outputs` : "";
    return yield* new Failed({
      reason: `${changed} changed while it ran, so the result is not kept. Run make again${hint}`,
      transient: true,
    });
  });

/** The declared outputs, and the files that a task kind's value speaks for, which are read through links. */
function* outputsOf(cwd: string, declared: readonly string[], named: readonly string[]): Look<Snapshot> {
  const outputs = yield* snapshot(cwd, declared, "outputs");
  if (named.length === 0) return outputs;
  const files = yield* snapshot(cwd, named, "inputs", []);
  const contents = Object.entries(files.contents).map(([path, content]) => [path, content.replace(/ link:.*/s, "")]);
  return {
    contents: { ...Object.fromEntries(contents), ...outputs.contents },
    marks: {},
    unmatched: [...outputs.unmatched, ...files.unmatched],
  };
}
