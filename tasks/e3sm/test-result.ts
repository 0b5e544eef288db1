// The result of one CIME test, and its summary in Markdown.

import * as Schema from "effect/Schema";
import { overallStatus, statusOf, type TestStatus } from "../cime/test-status.ts";
import { blocks, plain } from "../text/markdown.ts";
import { InputFiles } from "./input-files.ts";

/** What became of one `create_test`. `problem` is null if it passed, or only was not compared. */
export const Tested = Schema.Struct({
  inputdata: Schema.optional(InputFiles),
  test: Schema.String,
  status: Schema.Literal("PASS", "NOT COMPARED", "DIFF", "NLFAIL", "FAIL", "PEND"),
  problem: Schema.NullOr(Schema.String),
  phases: Schema.Array(Schema.Struct({ name: Schema.String, status: Schema.String, comment: Schema.String })),
  commit: Schema.String,
  image: Schema.NullOr(Schema.String),
  cpu: Schema.String,
  cores: Schema.Number,
  baseline: Schema.String,
  dir: Schema.String,
});
export type Tested = typeof Tested.Type;

/** What `baseline` says of a test that had none. */
export const NOT_COMPARED = "not compared";

/** CIME passes a test that it was not asked to compare. That is no pass here. */
export const verdictOf = ({ status, baseline }: Pick<Tested, "status" | "baseline">): Tested["status"] =>
  status === "PASS" && baseline === NOT_COMPARED ? "NOT COMPARED" : status;

/** CIME's verdict, except that a pass also needs the phase that was asked for, and `create_test` to agree. */
export function judge(
  test: TestStatus,
  asked: "BASELINE" | "GENERATE" | undefined,
  exitStatus: number,
): Pick<Tested, "status" | "problem"> {
  const { status, phase } = overallStatus(test, { waitForRun: true });
  if (status !== "PASS") return { status, problem: `${status} in ${phase}` };
  if (asked && statusOf(test, asked) !== "PASS") return { status: "FAIL", problem: `it has no ${asked} phase` };
  if (exitStatus !== 0) return { status: "FAIL", problem: `create_test exited with status ${exitStatus}` };
  return { status, problem: null };
}

const table = (head: readonly string[], rows: readonly (readonly string[])[]): string =>
  [head, head.map(() => "---"), ...rows.map((row) => row.map(plain))].map((row) => `| ${row.join(" | ")} |`).join("\n");

export const summaryOf = (tested: Tested, warnings: readonly string[]): string =>
  blocks(
    `### ${verdictOf(tested)}: ${plain(tested.test)}`,
    ...warnings.map((warning) => `**Warning:** ${plain(warning)}`),
    table(
      ["What", "Used"],
      [
        ["Commit", tested.commit],
        ["Image", tested.image ?? "none"],
        ["CPU", `${tested.cpu}, ${tested.cores} cores`],
        ["Baseline", tested.baseline],
      ],
    ),
    tested.phases.length > 0 &&
      table(
        ["Phase", "Status", "Comment"],
        tested.phases.map(({ name, status, comment }) => [name, status, comment]),
      ),
  );
