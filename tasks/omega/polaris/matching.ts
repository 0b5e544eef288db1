// The tests that a run or a build must pass to serve as a baseline.
import * as Schema from "effect/Schema";
import type { CMakeCache, SourceRecord } from "../../builds/build-files.ts";
import { Commit } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { hasOwnFault } from "./comparison.ts";
import { optionIn, type Provenance, type RecordedCommit, type Results, suiteNamedIn, wordsOf } from "./suite-files.ts";

/** What makes a run a row's baseline. Each function below gives a reason for every test that a candidate fails. */
export const Criteria = Schema.Struct({
  machine: Schema.String,
  /** The compiler, as the baseline's checkout calls it. */
  compiler: Schema.String,
  suite: Schema.String,
  debug: Schema.optional(Schema.Boolean).annotations({
    description: "Look for a Debug build. It stays out of the key, so give each build type a `dir` of its own",
  }),
  omega: Commit,
  /** The HEAD of the baseline's checkout. */
  polaris: Commit,
});
export type Criteria = typeof Criteria.Type;

const said = (...reasons: (string | false | null)[]): string[] => reasons.filter((each) => typeof each === "string");

const differs = (what: string, found: string | null, wanted: string): string | false =>
  found !== wanted && `its ${what} is ${found ?? "not recorded"}, not ${wanted}`;

export const rowReasons = (
  { machine, compiler, buildType }: Pick<CMakeCache, "machine" | "compiler" | "buildType">,
  wanted: Criteria,
): string[] =>
  said(
    differs("machine", machine, wanted.machine),
    differs("compiler", compiler, wanted.compiler),
    differs("build type", buildType, wanted.debug ? "Debug" : "Release"),
  );

function commitReasons(of: string, { hash, dirty, atSetup }: RecordedCommit, wanted: string): string[] {
  if (hash === null) return [`its ${of} commit is not recorded`];
  return said(
    hash !== wanted && `its ${of} commit is ${short(hash)}, not ${short(wanted)}`,
    atSetup && `its ${of} commit was recorded at setup, not at build time`,
    dirty && `its ${of} tree was dirty`,
  );
}

/** Whether a run was set up with `--cmake_flags`. Its build then has them too, and cannot be a baseline's build. */
export const hasCMakeFlags = (command: string | null): boolean => /(^| )--cmake_flags[= ]/.test(command ?? "");

function commandReasons(command: string | null, suite: string): string[] {
  if (command === null) return ["its command is not recorded"];
  const words = wordsOf(command);
  if (words === null) return ["its command cannot be split into words"];
  if (words[1] !== "suite") return ["it was not set up by polaris suite"];
  return said(
    differs("suite", suiteNamedIn(words), suite),
    optionIn(words, "-f", "--config_file") !== null && "it was set up with a config file",
    optionIn(words, "--cmake_flags") !== null && "it was set up with --cmake_flags",
  );
}

export const provenanceReasons = (provenance: Provenance, wanted: Criteria): string[] => [
  ...rowReasons(provenance, wanted),
  ...commitReasons("Omega", provenance.omega, wanted.omega),
  ...commitReasons("Polaris", provenance.polaris, wanted.polaris),
  ...commandReasons(provenance.command, wanted.suite),
];

/** With `mayDiffer`, a task does not count as failed for differing from whatever the run was compared with. */
export function resultsReasons(results: Results | null, mayDiffer = false): string[] {
  if (results === null) return ["it has no readable results"];
  const { failed: notPassed = 0, pending = 0 } = results.summary ?? {};
  const failed = mayDiffer ? results.tasks.filter(hasOwnFault).length : notPassed;
  return said(
    results.complete !== true && "its results are not complete",
    failed > 0 && `${failed} of its tasks failed`,
    pending > 0 && `${pending} of its tasks did not run`,
  );
}

export const recordReasons = (record: SourceRecord, wanted: Criteria): string[] => [
  ...commitReasons("Omega", { ...record, atSetup: false }, wanted.omega),
  ...said(!record.cleanBuild && "it did not start from an empty directory"),
];
