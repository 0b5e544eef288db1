// The results of a row's coupled tests, and their wording in a report.
import * as Schema from "effect/Schema";
import { blocks, code, fenced, plain } from "../../text/markdown.ts";
import { Commit } from "../pins/manifest.ts";

/** How one coupled test ended. */
export const Case = Schema.Struct({
  test: Schema.String,
  /** The first phase that did not pass; null if the test passed. */
  failedIn: Schema.NullOr(Schema.String),
  /** Its `TestStatus`, as CIME wrote it. */
  status: Schema.String,
  /** What became of a job that left no verdict. */
  remark: Schema.NullOr(Schema.String),
  /** Its `TestStatus.log`, in the case directory. */
  log: Schema.NullOr(Schema.String),
});
export type Case = typeof Case.Type;

/** With the coupled tests turned off there are no cases, and `omega`, the commit that was tested, is null. */
export const Coupled = Schema.Struct({
  omega: Schema.NullOr(Commit),
  cases: Schema.Array(Case),
  /** Why a test is not among `cases`, if one is not. */
  lacking: Schema.optional(Schema.String),
});
export type Coupled = typeof Coupled.Type;

/** A line for each test, and the phases of each that failed. */
export const coupledSection = (cases: readonly Case[]): string =>
  blocks(
    cases.length > 0 && "### Coupled CIME tests",
    ...cases.flatMap(({ test, failedIn, status, remark, log }) => [
      `${code(test)} ${failedIn ? `failed in ${code(failedIn)}` : "passed"}.${remark ? ` ${plain(remark)}` : ""}`,
      failedIn && fenced(status.trim()),
      failedIn && log && `Log: ${code(log)}`,
    ]),
  );
