// Gives each case its verdict, and formats the verdicts as text and as JUnit.
import type { Check } from "./schema.ts";

export interface Verdict {
  readonly case: string;
  readonly result: "PASS" | "FAIL" | "SKIP";
  /** Why it is skipped. */
  readonly reason?: string;
  readonly checks: readonly Check[];
}

/** The check that a run ended well, which compares nothing. */
export const runCheck = "run";

/** The check without which no case passes. */
export const goldenCheck = "digest";

/** `lack` says why it is skipped if it has no golden check. */
export function verdictOn(id: string, lack: string, checks: readonly Check[]): Verdict {
  if (checks.some(({ passed }) => !passed)) return { case: id, result: "FAIL", checks };
  if (checks.some(({ name }) => name === goldenCheck)) return { case: id, result: "PASS", checks };
  const passed = checks.length > 0 ? `; passed: ${checks.map(({ name }) => name).join(", ")}` : "";
  return { case: id, result: "SKIP", reason: lack + passed, checks };
}

export const casesWith = (verdicts: readonly Verdict[], result: Verdict["result"]): string[] =>
  verdicts.filter((verdict) => verdict.result === result).map((verdict) => verdict.case);

/** How many problems the summary shows for each check. The JUnit file has them all. */
const problemsShown = 20;

function problemsOf({ name, passed, problems }: Check, limit = problems.length): string[] {
  if (passed) return [];
  const more = problems.length > limit ? [`and ${problems.length - limit} more`] : [];
  const told = problems.length > 0 ? [...problems.slice(0, limit), ...more] : ["failed"];
  return told.map((problem) => `${name}: ${problem}`);
}

export function summaryOf(verdicts: readonly Verdict[], label: string): string {
  const lines = verdicts.flatMap(({ case: name, result, reason, checks }) => {
    const tag = `[${name}/${label}]`;
    const told = result === "FAIL" ? checks.flatMap((check) => problemsOf(check, problemsShown)) : [reason ?? ""];
    return [
      ...checks.flatMap(({ notes = [] }) => notes.map((note) => `NOTE ${tag} ${note}`)),
      ...told.map((text) => `${result} ${tag} ${text}`.trimEnd()),
    ];
  });
  const counts = (["PASS", "FAIL", "SKIP"] as const).map((each) => `${each}: ${casesWith(verdicts, each).length}`);
  const failed = casesWith(verdicts, "FAIL");
  return [...lines, "", ...counts, ...(failed.length > 0 ? [`Failed cases: ${failed.join(" ")}`] : []), ""].join("\n");
}

/** XML cannot hold most control characters, not even escaped. */
const xml = (text: string): string =>
  text.replace(/[^\P{Cc}\t\n]|[\ufffe\uffff]/gu, "\ufffd").replace(/[<>&"]/g, (char) => `&#${char.charCodeAt(0)};`);

function testcaseOf({ case: name, result, reason = "", checks }: Verdict, label: string): string {
  const problems = checks.flatMap((check) => problemsOf(check));
  const notes = checks.flatMap((check) => check.notes ?? []);
  const seconds = checks.reduce((sum, check) => sum + (check.seconds ?? 0), 0);
  const children = [
    result === "FAIL" && `<failure message="${xml(problems[0] ?? "")}">${xml(problems.join("\n"))}</failure>`,
    result === "SKIP" && `<skipped message="${xml(reason)}"/>`,
    notes.length > 0 && `<system-out>${xml(notes.join("\n"))}</system-out>`,
  ].filter(Boolean);
  return `    <testcase classname="${xml(label)}" name="${xml(name)}" time="${seconds}">${children.join("")}</testcase>`;
}

/** One test for each case. */
export function junitOf(verdicts: readonly Verdict[], label: string): string {
  const [failures, skipped] = [casesWith(verdicts, "FAIL").length, casesWith(verdicts, "SKIP").length];
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    "<testsuites>",
    `  <testsuite name="${xml(label)}" tests="${verdicts.length}" failures="${failures}" errors="0" skipped="${skipped}">`,
    ...verdicts.map((verdict) => testcaseOf(verdict, label)),
    "  </testsuite>",
    "</testsuites>\n",
  ].join("\n");
}
