// Turns a row's results into verdicts and text for the comment.
import * as Arr from "effect/Array";
import { blocks, code, fenced, plain } from "../../text/markdown.ts";
import { attribution } from "../control/finding.ts";
import { coupledFinding } from "../coupled/finding.ts";
import type { CTests } from "../polaris/ctest.ts";
import type { Suite } from "../polaris/suite.ts";
import type { Finding } from "./finding.ts";
import type { Failure, Outcome, RowResults } from "./outcomes.ts";

const clauses = (...parts: readonly (string | false)[]): string => parts.filter(Boolean).join(", ");
const tasks = (count: number): string => (count === 1 ? "1 task" : `${count} tasks`);

const section = (title: string, bullets: readonly string[]): string | false =>
  bullets.length > 0 && `### ${title}\n\n${bullets.map((bullet) => `- ${bullet}`).join("\n")}`;

function suiteFinding({ tasks: outcomes, summary }: Suite, noBaseline: string | null): Finding {
  const { total, failed, differing, missing, failedInBaseline, notInBaseline, dropped, identical } = outcomes;
  const passed = total - failed.length - differing.length - missing.length;
  const counted = noBaseline ? total : identical;
  const uncompared = (paths: readonly string[], why: string) =>
    paths.length > 0 && `${tasks(paths.length)} ${why} (${paths.length} not compared)`;
  return {
    passed: passed === total && counted > 0,
    cell: clauses(
      `${passed} of ${total} passed`,
      failed.length > 0 && `${failed.length} failed`,
      differing.length > 0 && `${differing.length} with baseline differences`,
      missing.length > 0 && `${missing.length} with a file or variable missing`,
      uncompared(failedInBaseline, "failed in the baseline"),
      uncompared(notInBaseline, "not in the baseline"),
      uncompared(dropped, "only in the baseline"),
      passed === total && counted === 0 && "**failed: nothing was compared**",
      noBaseline !== null && "without a baseline",
    ),
    text: blocks(
      noBaseline && `Run without a baseline, because ${plain(noBaseline).replace(/\.$/, "")}.`,
      summary?.trim(),
      section("Tasks not compared", [
        ...missing.map(
          (path) => `${code(path)} lacks a file or a variable on one side; the baseline's may have been purged`,
        ),
        ...failedInBaseline.map((path) => `${code(path)} failed in the baseline`),
        ...notInBaseline.map((path) => `${code(path)} is not in the baseline`),
        ...dropped.map((path) => `${code(path)} is only in the baseline`),
      ]),
    ),
  };
}

const withCauses = (found: Finding, causes: ReturnType<typeof attribution>): Finding => ({
  ...found,
  cell: causes?.clause ? `${found.cell} (${causes.clause})` : found.cell,
  text: blocks(found.text, causes?.section),
});

function ctestFinding({ counts, summary }: CTests): Finding {
  if (counts === null) return { passed: false, cell: "no summary found", text: summary.trim() };
  const { total, failed, skipped, failures } = counts;
  const passed = total - failed - skipped;
  const unnamed = failures.filter(({ how }) => how !== "Failed");
  return {
    passed: failed === 0 && passed > 0,
    cell: clauses(`${passed} of ${total} passed`, skipped > 0 && `${skipped} skipped`),
    text: blocks(
      summary.trim(),
      section(
        "CTests that did not finish",
        unnamed.map(({ name, how }) => `${code(name)}: ${plain(how)}`),
      ),
    ),
  };
}

const parts: Readonly<Record<string, string>> = {
  build: "the build",
  "baseline-build": "the baseline's build",
  baseline: "the baseline's suite",
  suite: "the suite",
  ctest: "the CTest job",
  coupled: "the coupled tests",
  warnings: "the comparison of warnings",
};
const whatFailed = ({ of }: Failure): string => `${parts[of] ?? parts[of.split("-")[0] ?? ""] ?? plain(of)} failed`;

const finding = <Value>({ value, failure }: Outcome<Value>, judge: (value: Value) => Finding): Finding =>
  failure ? { passed: false, cell: whatFailed(failure), text: "" } : judge(value);

export interface RowFindings {
  readonly passed: boolean;
  readonly suite: Finding;
  readonly ctest: Finding;
  readonly coupled: Finding;
  /** A section for each failure that left a part without a result. */
  readonly failures: string;
}

export function findingsOf({ build, suite, ctest, coupled, warnings, control, noBaseline }: RowResults): RowFindings {
  const found = {
    suite: finding(suite, (value) =>
      withCauses(suiteFinding(value, noBaseline), control && attribution(control, value)),
    ),
    coupled: finding(coupled, coupledFinding),
    ctest: finding(ctest, ctestFinding),
  };
  const failures = [build, suite, ctest, coupled, warnings].flatMap(({ failure }) => failure ?? []);
  const sections = Arr.dedupeWith(failures, (a, b) => a.of === b.of).map((failure) =>
    blocks(
      `### ${whatFailed(failure).replace(/^the/, "The")}`,
      plain(failure.reason),
      failure.detail && fenced(failure.detail),
      failure.log && `Log: ${code(failure.log)}`,
    ),
  );
  return {
    ...found,
    passed: !build.failure && found.suite.passed && found.ctest.passed && found.coupled.passed,
    failures: blocks(...sections),
  };
}
