// Reads CIME's `TestStatus` file, and gives a test's overall status as CIME would.
import { Failed } from "../../graph/index.ts";

export const TEST_STATUS = "TestStatus";

const statuses = ["PASS", "FAIL", "PEND"] as const;

export interface Phase {
  readonly name: string;
  readonly status: (typeof statuses)[number];
  readonly comment: string;
}

/** The phases are in the file's order. `test` is null if there are none. */
export interface TestStatus {
  readonly test: string | null;
  readonly phases: readonly Phase[];
}

const corePhases = ["CREATE_NEWCASE", "XML", "SETUP", "SHAREDLIB_BUILD", "MODEL_BUILD", "SUBMIT", "RUN"];
const comparisons = ["BASELINE", "TPUTCOMP", "MEMCOMP"];
const knownPhases = [...corePhases, ...comparisons, "NLCOMP", "MEMLEAK", "SHORT_TERM_ARCHIVER", "GENERATE"];

/**
 * Throws a `Failed` for what CIME itself would refuse. `file` is for that message.
 *
 * CIME ends every line that it writes, and only warns of a broken one, which may have been a failure. Here a broken line
 * becomes a last, pending phase named `TestStatus`, so that the test counts as unfinished.
 */
export function parseTestStatus(text: string, file: string = TEST_STATUS): TestStatus {
  let test: string | null = null;
  const phases: Phase[] = [];
  const lines = text.split(/\r\n?|\n/);
  let broken: number | undefined;
  for (const [index, line] of lines.entries()) {
    if (line.trim() === "") continue;
    const [word, owner, name, ...comment] = line.trim().split(/\s+/);
    if (owner === undefined || name === undefined || index === lines.length - 1 || line.includes("\0")) {
      broken ??= index + 1;
      continue;
    }
    const wrong = (what: string) => new Failed({ reason: `${file}:${index + 1} is not as CIME writes it: ${what}.` });
    const status = statuses.find((each) => each === word);
    if (!status) throw wrong(`${word} is not a status`);
    if (!knownPhases.includes(name) && !name.startsWith("COMPARE")) throw wrong(`${name} is not a phase`);
    if (phases.some((phase) => phase.name === name)) throw wrong(`${name} is there twice`);
    test ??= owner;
    if (owner !== test) throw wrong(`it names a second test, ${owner}`);
    phases.push({ name, status, comment: comment.join(" ") });
  }
  if (broken) phases.push({ name: TEST_STATUS, status: "PEND", comment: `line ${broken} is cut short` });
  return { test, phases };
}

export const statusOf = ({ phases }: TestStatus, name: string): Phase["status"] | undefined =>
  phases.find((phase) => phase.name === name)?.status;

/** Which phases count towards the overall status. The fields mirror flags of `create_test`. */
export interface Strictness {
  readonly waitForRun?: boolean;
  readonly checkThroughput?: boolean;
  readonly checkMemory?: boolean;
  readonly ignoreNamelists?: boolean;
  readonly ignoreMemleak?: boolean;
}

/** `phase` is the one that decided it; null for a pass. */
export interface Overall {
  readonly status: Phase["status"] | "DIFF" | "NLFAIL";
  readonly phase: string | null;
}

/** CIME's overall status of a test. */
export function overallStatus(test: TestStatus, options: Strictness = {}): Overall {
  for (const phase of corePhases) {
    const status = statusOf(test, phase);
    if (status && status !== "PASS") return { status, phase };
  }
  if (options.waitForRun && !statusOf(test, "RUN")) return { status: "PEND", phase: "RUN" };
  const ignored: Readonly<Record<string, boolean | undefined>> = {
    TPUTCOMP: !options.checkThroughput,
    MEMCOMP: !options.checkMemory,
    NLCOMP: options.ignoreNamelists,
    MEMLEAK: options.ignoreMemleak,
  };
  let result: Overall = { status: "PASS", phase: null };
  for (const { name: phase, status, comment } of test.phases) {
    const isMild = result.status === "PASS" || result.status === "NLFAIL";
    if (status === "PEND" && isMild) return { status, phase };
    if (status !== "FAIL" || ignored[phase]) continue;
    if (phase === "NLCOMP") {
      if (result.status === "PASS") result = { status: "NLFAIL", phase };
    } else if (comparisons.includes(phase)) {
      if (isMild)
        result = { status: comment.includes("ERROR") && !/DIFF|BFAIL/.test(comment) ? "FAIL" : "DIFF", phase };
    } else if (result.status !== "FAIL") result = { status: "FAIL", phase };
  }
  return result;
}
