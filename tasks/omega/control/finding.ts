// The causes that a control run found, and their wording in a report.
import * as Schema from "effect/Schema";
import { blocks, code } from "../../text/markdown.ts";
import { Commit } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import type { Suite } from "../polaris/suite.ts";

const Text = Schema.NullOr(Schema.String);

/** Whose doing it is that a task differs or fails. */
export const Cause = Schema.Literal("own", "both", "develop", "unknown", "fails-alone", "fails-too");
export type Cause = typeof Cause.Type;

/** A file among the pull request's that names the base branch's run, so that `clean` keeps that run as long as them. */
export const CONTROL_RUN = "control_run";

export const Control = Schema.Struct({
  /** The run of the pull request's suite that this speaks for, with its Omega commit and its baseline's. */
  suite: Schema.Struct({ dir: Schema.String, job: Text, omega: Text, baseline: Text }),
  branch: Schema.String,
  /** The manifest's `base_head`. */
  base: Commit,
  /** The other pull requests in the test commit, whose effects count as this one's. */
  merged: Schema.Array(Schema.Number),
  /** The control's work directory; null if the baseline is already a run of `base`. */
  dir: Text,
  tasks: Schema.Array(Schema.Struct({ path: Schema.String, cause: Cause })),
});
export type Control = typeof Control.Type;

export const runOf = ({ dir, job, omega, baseline }: Suite): Control["suite"] => ({
  dir,
  job,
  omega,
  baseline: baseline?.omega ?? null,
});

export const isControlOf = (control: Control, suite: Suite): boolean =>
  Object.entries(runOf(suite)).every(([field, value]) => control.suite[field as keyof Control["suite"]] === value);

/** Each cause in words, to follow a task's name or a count. */
export function wordsFor(branch: string, merged: readonly number[]): Readonly<Record<Cause, string>> {
  const own = `this pull request${merged.map((number) => ` or #${number}`).join("")}`;
  return {
    own: `changed by ${own}`,
    both: `changed by both ${own} and ${branch}`,
    develop: `changed by ${branch} alone`,
    unknown: "of unknown cause",
    "fails-alone": `failing only with ${own}`,
    "fails-too": `failing on ${branch} too`,
  };
}

/** The section of a report on where a control run was made, and what it found. */
export function attribution({ branch, base, merged, dir, tasks }: Control): string {
  const words = wordsFor(code(branch), merged);
  const head = `${code(branch)} (${code(short(base))})`;
  return blocks(
    "### This pull request, or its base?",
    dir
      ? `The suite also ran on ${head} alone, in ${code(dir)}, and was compared with this pull request's run.`
      : `The baseline is ${head} itself.`,
    tasks.map(({ path, cause }) => `- ${code(path)}: ${words[cause]}`).join("\n") || "No task differs or fails.",
  );
}
