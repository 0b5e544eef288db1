// Decides whether a pull request may be merged, and says why not.
import { basename } from "node:path";
import type { PullNow } from "../comments/pull.ts";
import type { MergeChecks } from "./merge-checks.ts";
import type { RowStatus } from "./row-status.ts";

export interface Readiness {
  /** `BLOCKED` means that no further test would make it ready. */
  readonly state: "READY" | "NOT READY" | "BLOCKED" | "CLOSED";
  readonly summary: string;
}

export interface ReadinessFacts {
  /** Undefined if GitHub could not be read. */
  readonly pull: PullNow | undefined;
  /** Undefined if git could not tell. */
  readonly merge: MergeChecks | undefined;
  /** Every row that must pass, and `lint`. */
  readonly rows: readonly RowStatus[];
  /** The rows are those of `--suite` or `--debug`. */
  readonly isExtra?: boolean;
}

function listed(names: readonly string[]): string {
  const shown = names.length > 4 ? [...names.slice(0, 3), `${names.length - 3} more`] : names;
  return new Intl.ListFormat("en-GB").format(shown);
}

const files = (paths: readonly string[]): string => listed(paths.map((path) => basename(path)));

/** For each way to fall short, the words for one row, for several, and for lint. */
const shortfalls = {
  fail: ["fails", "fail", "fails"],
  inconclusive: ["is inconclusive", "are inconclusive", "is inconclusive"],
  stale: ["is stale", "are stale", "is stale"],
  "not run": ["was not run", "were not run", "was not run"],
  untested: ["is untested", "are untested", "has not run"],
  pass: ["passes but is not posted", "pass but are not posted", "passes but is not posted"],
} as const;

function describeShortfalls(rows: readonly RowStatus[]): string[] {
  const lacking = rows.filter(({ result, shown }) => result !== "pass" || !shown);
  const counts = Object.entries(shortfalls).flatMap(([result, words]) => {
    const those = lacking.filter((each) => each.row !== "lint" && each.result === result);
    const [why, ...others] = new Set(those.map((each) => each.why));
    const isTold = result === "fail" && why && others.length === 0 && why.length <= 60;
    return those.length > 0 ? [{ length: those.length, words, why: isTold ? `: ${why}` : "" }] : [];
  });
  const lint = lacking.find(({ row }) => row === "lint");
  return [
    ...counts.map(({ length, words: [one, several], why }, index) =>
      length === 1
        ? `1 ${index === 0 ? "row " : ""}${one}${why}`
        : `${length} ${index === 0 ? "rows " : ""}${several}${why}`,
    ),
    ...(lint ? [`lint ${shortfalls[lint.result][2]}`] : []),
  ];
}

function describeMove(base: string, moved: MergeChecks["moved"] | undefined): string {
  if (!moved) return "";
  const { commits, shared } = moved;
  if (commits === 0) return ` Since the tests ${base} has been rewritten.`;
  const also = shared.length > 0 ? `, which also change${commits === 1 ? "s" : ""} ${files(shared)}` : "";
  return ` Since the tests ${base} has ${commits} more commit${commits === 1 ? "" : "s"}${also}.`;
}

/** READY needs a posted pass of every row and of lint. Whatever could not be checked stands in its way. */
export function readiness({ pull, merge, rows, isExtra }: ReadinessFacts): Readiness {
  if (!pull) return { state: "NOT READY", summary: "GitHub could not be read." };
  if (!pull.isOpen) return { state: "CLOSED", summary: pull.isMerged ? "It has been merged." : "It was not merged." };
  if (merge ? merge.conflicts.length > 0 : pull.mergeable === false) {
    return {
      state: "BLOCKED",
      summary: `It conflicts with ${pull.base}${merge ? ` in ${files(merge.conflicts)}` : ""}.`,
    };
  }
  if (isExtra) {
    const summary = "This is extra testing, which never counts. For the standard run, leave out --suite and --debug.";
    return { state: "NOT READY", summary };
  }
  const reasons = [
    ...describeShortfalls(rows),
    ...(pull.isDraft ? ["it is a draft"] : []),
    ...(merge ? [] : ["the merge could not be checked"]),
  ];
  const count = rows.filter(({ row }) => row !== "lint").length;
  const tests = reasons.length > 0 ? reasons.join("; ") : `${count} of ${count} rows pass`;
  const unmerged = merge?.unmerged ?? [];
  const needs =
    unmerged.length > 0
      ? ` It needs ${listed(unmerged)}, which ${unmerged.length === 1 ? "is" : "are"} not merged.`
      : "";
  const state = reasons.length > 0 ? "NOT READY" : needs ? "BLOCKED" : "READY";
  return {
    state,
    summary: `${tests.replace(/^./, (first) => first.toUpperCase())}.${needs}${describeMove(pull.base, merge?.moved)}`,
  };
}
