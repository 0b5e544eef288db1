// Reads the provenance and results that Polaris leaves in a suite's work directory.
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { split } from "shlex";

/** The names of what Polaris, and whoever submits its jobs, leaves in a suite's work directory. */
export const PROVENANCE = "provenance";
export const JOB_ID = "job_id";
export const resultsFile = (suite: string): string => `${suite}_results.json`;
export const summaryFile = (suite: string): string => `${suite}_output_for_pr.md`;

export const taskLog = (task: string): string => `case_outputs/${task.replaceAll("/", "_")}.log`;

export const isJobId = (text: string): boolean => /^\d[\w.-]*$/.test(text);

export interface RecordedCommit {
  readonly hash: string | null;
  readonly dirty: boolean;
  /** The commit is where the tree stood when the suite was set up, which need not be what was built. */
  readonly atSetup: boolean;
}

/** An entry that is missing or empty is null. */
export interface Provenance {
  readonly polaris: RecordedCommit;
  readonly omega: RecordedCommit;
  readonly machine: string | null;
  readonly compiler: string | null;
  readonly buildType: string | null;
  readonly command: string | null;
  readonly buildDir: string | null;
  readonly baselineDir: string | null;
}

export function parseProvenance(text: string): Provenance {
  const entries = new Map<string | undefined, string | undefined>();
  for (const line of text.split("\n")) {
    // Indented lines are commit subjects, which can look like entries.
    const [, label, value] = /^(\S[^:]*):(.*)/.exec(line) ?? [];
    if (label === "tasks") break;
    entries.set(label, value?.trim());
  }
  const entry = (label: string) => entries.get(label) || null;
  const atSetup = " (at setup, not build)";
  const commit = (of: string): RecordedCommit => ({
    hash: entry(`${of} git hash`)?.replace(atSetup, "") ?? null,
    dirty: entry(`${of} git version`)?.replace(atSetup, "").endsWith("-dirty") ?? false,
    atSetup: entry(`${of} git hash`)?.endsWith(atSetup) ?? false,
  });
  return {
    polaris: commit("polaris"),
    omega: commit("component"),
    machine: entry("machine"),
    compiler: entry("compiler"),
    buildType: entry("build type"),
    command: entry("command"),
    buildDir: entry("build directory"),
    baselineDir: entry("baseline work directory"),
  };
}

/** A command line's words, or null if its quotes do not pair up. */
export const wordsOf: (command: string) => readonly string[] | null = (command) =>
  Option.getOrNull(Option.liftThrowable(split)(command));

/** The last value given to an option, as `NAME VALUE` or `NAME=VALUE`; null if it is not given. */
export function optionIn(words: readonly string[], ...names: string[]): string | null {
  const index = words.findLastIndex((word) => names.some((name) => word === name || word.startsWith(`${name}=`)));
  const word = words[index];
  if (word === undefined) return null;
  return word.includes("=") ? word.slice(word.indexOf("=") + 1) : (words[index + 1] ?? "");
}

export const suiteNamedIn = (words: readonly string[]): string | null => optionIn(words, "-t", "--task_suite");

const Check = Schema.optional(Schema.NullOr(Schema.String));
const Count = Schema.optionalWith(Schema.Number, { default: () => 0, nullable: true });
const Norms = Schema.Record({ key: Schema.String, value: Schema.Unknown });

const TaskResult = Schema.Struct({
  path: Schema.String,
  status: Schema.String,
  execution: Check,
  baseline: Check,
  cf: Check,
  elapsed_seconds: Schema.optional(Schema.NullOr(Schema.Number)),
  baseline_diffs: Schema.optional(Schema.NullOr(Schema.Record({ key: Schema.String, value: Norms }))),
});
export type TaskResult = typeof TaskResult.Type;

const Results = Schema.Struct({
  complete: Schema.optional(Schema.Boolean),
  elapsed_seconds: Schema.optional(Schema.NullOr(Schema.Number)),
  summary: Schema.optional(Schema.Struct({ failed: Count, pending: Count })),
  tasks: Schema.optionalWith(Schema.Array(TaskResult), { default: () => [] }),
});
export type Results = typeof Results.Type;

/** Python writes numbers that are not finite as bare words, which JSON does not have. */
const strictJson = (text: string): string =>
  text.replace(/"(?:[^"\\]|\\.)*"|NaN|-?Infinity/g, (word) => (word.startsWith('"') ? word : `"${word}"`));

/** Reads a suite's results; null if the file is missing or is not Polaris's. */
export const parseResults = (text: string | null): Results | null =>
  Option.getOrNull(Schema.decodeUnknownOption(Schema.parseJson(Results))(text && strictJson(text)));

export const tasksDone = ({ tasks }: Results): string =>
  `${tasks.filter(({ status }) => status !== "pending").length} of ${tasks.length} tasks`;
