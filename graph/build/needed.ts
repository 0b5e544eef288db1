// Where a target finds the files of the targets that it needs.

import { eachString, parseTemplate, referencesIn } from "../language/template.ts";
import { copyOf } from "../model/copies.ts";
import type { Json } from "../model/json.ts";
import type { Outcome } from "../model/outcome.ts";
import { relativeTo, tidy, under } from "../model/patterns.ts";
import { splitSelector, type TargetDefinition } from "../model/pipeline.ts";
import type { Build } from "./node.ts";

/** Where a target that reads another's result runs. */
export interface Reader {
  readonly on: string | undefined;
  /** Its files are on this computer. */
  readonly isLocal: boolean;
  readonly cwd: string;
}

/** A result's directory and files, as a reader's script can open them: relative if within its directory, else absolute. */
export interface NeededFiles {
  readonly dir: string;
  /** In the order of their names. */
  readonly outputs: readonly string[];
}

/** Whether a target's expressions may read more of `needs` than values. */
export function readsNeededPaths({ description, run, ...rest }: TargetDefinition): boolean {
  const references: string[][] = [];
  eachString(rest as Json, (text) => references.push(...referencesIn(parseTemplate(text))));
  return references.some(([first, , ...steps]) => first === "needs" && !steps.slice(0, 2).includes("value"));
}

/** Sorts `run:2` before `run:10`. */
const inNaturalOrder = (labels: readonly string[]): string[] =>
  labels
    .map((label) => [label.replace(/\d+/g, (digits) => digits.padStart(20, "0")), label])
    .sort()
    .map(([, label]) => label as string);

/** The results that one stands for: itself, or for a target that only gathers, those that it needs. */
function gathered(build: Build, outcome: Outcome, reached = new Set<Outcome>()): Set<Outcome> {
  const { pipeline, deputy } = build.command;
  const { run, uses } = pipeline.targets[splitSelector(outcome.target)[0]] ?? {};
  if (reached.has(outcome)) return reached;
  reached.add(outcome);
  if (run !== undefined || uses !== undefined) return reached;
  const needs = Object.keys(outcome.record?.ingredients ?? {}).filter((name) => name.startsWith("need "));
  for (const label of inNaturalOrder(needs.map((name) => name.slice("need ".length)))) {
    const other = build.outcomeOf(label) ?? deputy?.known[label];
    if (other) gathered(build, other, reached);
  }
  return reached;
}

/**
 * The one place that says where a reader sees a result. A reader on this computer sees fetched copies. Other files on
 * another computer go by the names that they have there.
 */
function ownFiles({ command }: Build, reader: Reader, outcome: Outcome): NeededFiles {
  const { host, isLocal = host === undefined && !command.deputy, dir = command.pipeline.dir, record } = outcome;
  if (outcome.copies && host !== undefined && host !== reader.on && reader.isLocal) {
    const seen = (path: string) => relativeTo(reader.cwd, tidy(under(command.pipeline.dir, path)));
    return {
      dir: seen(copyOf(host, record?.ingredients.dir, ".")),
      outputs: Object.keys(outcome.copies).sort().map(seen),
    };
  }
  const names = Object.keys(record?.outputs ?? {}).sort();
  const isBeside = (host !== undefined && host === reader.on) || (isLocal && reader.isLocal);
  if (!isBeside) return { dir, outputs: names };
  return { dir: relativeTo(reader.cwd, dir), outputs: names.map((name) => relativeTo(reader.cwd, under(dir, name))) };
}

export const neededFiles = (build: Build, reader: Reader, outcome: Outcome): NeededFiles => ({
  dir: ownFiles(build, reader, outcome).dir,
  outputs: [...gathered(build, outcome)].flatMap((each) => ownFiles(build, reader, each).outputs),
});
