// The bash arrays `INPUTS`, `OUTPUTS` and `NEEDED`, which a script gets if it reads them.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { Stop } from "../model/errors.ts";
import type { Snapshot } from "../model/files.ts";
import { type Json, sha256 } from "../model/json.ts";
import type { Ingredients, Key } from "../model/key.ts";
import { memo } from "../model/memo.ts";
import { bytesOf } from "../model/names.ts";
import { covers, splitPatterns, tidy, unquote } from "../model/patterns.ts";
import { many } from "../model/pipeline.ts";
import { sh } from "../model/shell.ts";
import type { Attempt, Runner } from "../services/runner.ts";
import type { Recipe, ResolvedTarget } from "../services/target.ts";
import { neededFiles } from "./needed.ts";
import type { Build } from "./node.ts";

interface Placed {
  readonly build: Build;
  readonly target: ResolvedTarget;
  readonly runner: Runner;
}

const arrayNames = ["INPUTS", "OUTPUTS", "NEEDED"] as const;
type ArrayName = (typeof arrayNames)[number];
type Arrays = readonly (readonly [ArrayName, readonly string[]])[];

const readByScript = new Map<string, readonly ArrayName[]>();

/** The arrays that a script reads. A variable of such a name that it has set by then is its own. */
export const arraysReadBy = (script: string): readonly ArrayName[] =>
  memo(readByScript, script, () =>
    arrayNames.filter((name) => {
      if (!script.includes(name)) return false;
      const first = script.search(new RegExp(`(\\$\\{?[#!]?|\\bdeclare -p [\\w ]*)${name}\\b`));
      const before = script.slice(0, first).replace(/[^\n;&]*$/, "");
      return (
        first >= 0 && !new RegExp(`\\b${name}=|\\b(for|read|readarray|mapfile)\\b[^\\n;]* ${name}\\b`).test(before)
      );
    }),
  );

/** The patterns that add files, in the order in which they were written. */
const inWrittenOrder = (patterns: readonly string[]): string[] =>
  patterns.flatMap((pattern) => splitPatterns([pattern]).adding);

function inputFiles(patterns: readonly string[], { contents, folded = {} }: Snapshot): string[] {
  const unfolded = Object.keys(contents).flatMap((path) => (folded[path] ? Object.keys(folded[path]) : path));
  const all = new Set(unfolded.sort());
  const matching = (pattern: string) =>
    all.has(unquote(pattern)) ? unquote(pattern) : [...all].filter((path) => pattern === "." || covers(pattern, path));
  return [...new Set(inWrittenOrder(patterns).flatMap(matching))];
}

export function arraysOf({ build, target, runner }: Placed, inputs: Snapshot, recipe: Recipe): Arrays {
  const { run: script = "", "pass-env": passed } = target.definition;
  const reader = { on: target.on, isLocal: runner.whereabouts.isLocal === true, cwd: runner.cwd };
  const lists: Record<ArrayName, () => readonly string[]> = {
    INPUTS: () => inputFiles(target.inputs, inputs),
    OUTPUTS: () => inWrittenOrder(target.outputs).map((pattern) => tidy(unquote(pattern))),
    NEEDED: () => [...new Set(recipe.needs.flatMap((need) => neededFiles(build, reader, need).outputs))],
  };
  return arraysReadBy(script)
    .filter((name) => !(name in recipe.env) && !many(passed).includes(name))
    .map((name) => [name, lists[name]()]);
}

/** The key has the names of inputs and outputs already, so of those arrays it takes only an order that is not the usual. */
export const arrayIngredients = (arrays: Arrays, cwd: string): Ingredients =>
  Object.fromEntries(
    arrays
      .filter(([name, paths]) => name === "NEEDED" || paths.some((path, at) => path < (paths[at - 1] ?? "")))
      .map(([name, paths]) => [
        `list ${name}`,
        sha256(JSON.stringify(paths.map((path) => (path[0] === "/" ? posix.relative(cwd, path) : path)))),
      ]),
  );

/** A word in ASCII and on one line, so that bash's line numbers stay the script's own. No name may pass for an option. */
function word(path: string): string {
  const safe = path.replace(/^-/, "./-");
  if (/^[\w@%+:,./-]+$/.test(safe)) return safe;
  const escaped = (byte: string) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`;
  return `$'${Buffer.from(bytesOf(safe))
    .toString("latin1")
    .replace(/[^ -&(-[\]-~]/g, escaped)}'`;
}

/** A script travels as one argument, which Linux limits to 128 KiB. Arrays longer than this go in a file. */
const longestInline = 8192;

/** Runs a target's script with its arrays. */
export function runWithArrays(
  keyed: Placed & { readonly key: Key; readonly inputs: Snapshot },
  attempt: Attempt,
  script: string,
  recipe: Recipe | undefined,
): Effect.Effect<Json, Stop> {
  const arrays = recipe && arraysReadBy(script).length > 0 ? arraysOf(keyed, keyed.inputs, recipe) : [];
  const declarations = arrays.map(([name, paths]) => `${name}=(${paths.map(word).join(" ")}); `).join("");
  if (declarations.length <= longestInline) return attempt.script(declarations + script);
  const file = `${keyed.runner.state}/arrays/${keyed.key.hash}`;
  return Effect.flatMap(keyed.runner.host, (host) => {
    const remove = Effect.ignore(Effect.suspend(() => host.exec(sh`rm -f ${file}`)));
    return Effect.zipRight(host.write(file, declarations), attempt.script(sh`. ${file}; ` + script)).pipe(
      Effect.tap(remove),
      // After any other stop, the script may still be waiting in a queue.
      Effect.tapErrorTag("Failed", () => remove),
    );
  });
}
