// Collects a row's evidence from how its targets ended, and checks that it is of the manifest's commits.
import * as Arr from "effect/Array";
import * as Schema from "effect/Schema";
import { type Ended, Failed, type LastSeen, type Recalled, splitSelector, type Wanted } from "../../../graph/index.ts";
import { firstErrorIn } from "../../builds/logs.ts";
import { WarningsValue } from "../../warnings/value.ts";
import { checkedSuite, isComparisonOf } from "../compare/checked-suite.ts";
import { Comparison } from "../compare/comparison.ts";
import { Control, isControlOf } from "../control/finding.ts";
import { Coupled } from "../coupled/finding.ts";
import { CaseRun } from "../coupled/run.ts";
import type { Manifest } from "../pins/manifest.ts";
import { runHome } from "../plan/commits.ts";
import { isEvidenceOf, parts } from "../plan/left-behind.ts";
import { type ReportRow, rowId } from "../plan/plan.ts";
import { Build, configureFailure } from "../polaris/build.ts";
import { CTests } from "../polaris/ctest.ts";
import { CTestChanges } from "../polaris/ctest-changes.ts";
import { jobUnfinished, testFailure } from "../polaris/invoke.ts";
import { Suite } from "../polaris/suite.ts";
import { type Attempt, withEarlier } from "./attempts.ts";
import { type Breakage, type Evidence, noResults } from "./evidence.ts";

/** The code's own fault that a target's failure shows, if it shows one. */
function breakageOf(name: string, { code, detail, log }: Ended): Breakage | null {
  if (code !== testFailure && code !== configureFailure) return null;
  const side = name.startsWith("baseline") ? "baseline" : "test";
  if (name.endsWith("build")) return { stage: code === testFailure ? "compile" : "configure", side, detail, log };
  if (name === "ctest") return { stage: name, side, detail, log };
  return name === "suite" || name === "baseline" ? { stage: "suite", side, detail, log } : null;
}

const isSameError = (a: Ended, b: Ended): boolean => {
  const [one, other] = [a, b].map(({ detail }) => firstErrorIn(detail ?? "").replace(/:\d+/, ""));
  return a.code === b.code && one === other;
};

/** Whether the baseline's builds, oldest first, show that a build's failure is not the pull request's doing. */
const isExcused = (build: Ended, baseline: readonly Ended[]): boolean =>
  baseline.some((each) => isSameError(each, build)) ||
  (build.code === configureFailure && baseline.at(-1)?.code === configureFailure);

const decoded = <A>(schema: Schema.Schema<A>, value: unknown): A | null => (Schema.is(schema)(value) ? value : null);

const isInRun = ({ dir }: { readonly dir: string | null }, manifest: Manifest): boolean =>
  Boolean(dir?.includes(`/${runHome(manifest)}/`));

/** For each part, the targets whose `--rerun` makes it run again. */
const rerunBy: Readonly<Record<string, readonly string[]>> = {
  build: ["build"],
  suite: ["suite", "build", "baseline", "baseline-build"],
  ctest: ["ctest", "build"],
  "coupled-case": ["coupled-build"],
};

/** Tells for a part of the row `id` whether `--rerun` has been given since the time `at`. */
const rerunSince =
  (id: string, seen: readonly LastSeen[]) =>
  (at = 0): NonNullable<Attempt["wasRerun"]> =>
  (part) => {
    const [name = "", test] = part.split("/");
    const labels = [...(rerunBy[name] ?? []).map((each) => `${each}:${id}`), `${name}:${id}/${test}`];
    return seen.some(({ target, rerunAt = 0 }) => rerunAt > at && labels.includes(target));
  };

/** What earlier commands saw of one part, at the manifest's test commit. */
const attemptsAt = (
  { name, earlier }: Pick<Wanted, "name" | "earlier">,
  manifest: Manifest,
  baseline: readonly Ended[],
  since: ReturnType<typeof rerunSince>,
): Attempt[] =>
  // The heads of a pull request of Polaris share an Omega commit, and are told apart by their directories.
  earlier
    .filter((ended) => !manifest.project || name.startsWith("coupled") || isInRun(ended, manifest))
    .map((ended) => {
      const ours = <A extends { omega: string | null }>(part: string, schema: Schema.Schema<A>) => {
        const value = part === name ? decoded(schema, ended.value) : null;
        return value?.omega === manifest.test_commit ? value : null;
      };
      const alone = ours("coupled-case", CaseRun);
      const build = name === "build" ? decoded(Build, ended.value) : null;
      return {
        hasBuilt: build?.commit === manifest.test_commit,
        polaris: build?.polaris,
        wasRerun: since(ended.at),
        breakages:
          isInRun(ended, manifest) && !isExcused(ended, baseline) ? Arr.fromNullable(breakageOf(name, ended)) : [],
        suite: ours("suite", Suite),
        ctest: ours("ctest", CTests),
        coupled: ours("coupled", Coupled)?.cases ?? (alone && [alone]),
      };
    });

/** Throws a `Failed` if a part has no result for a reason that says nothing about the code. */
function breakagesIn(wanted: ReadonlyMap<string, Wanted>, id: string): Breakage[] {
  const noReport = ({ cause, target, reason }: Wanted) =>
    new Failed({
      reason: `No report, since ${cause ?? target} gave no evidence: ${reason} If the row cannot be run, report that with --not-run ${id}=REASON.`,
      code: noVerdict,
    });
  const [build, baseline] = [wanted.get("build"), wanted.get("baseline-build")];
  // Omega's configure runs the machine's CIME, so one that fails on both sides is the machine's doing.
  if (baseline?.code === configureFailure) throw noReport(baseline);
  const found = parts.flatMap((name) => {
    const part = wanted.get(name);
    if (name === "coupled-case") return [];
    if (name === "coupled" && (!part || build?.state !== "built")) return [];
    if (!part || part.state === "skipped") throw new Failed({ reason: `No report without ${name}:${id}.` });
    if (part.state === "built" || (name !== "build" && build?.state !== "built")) return [];
    const breakage = breakageOf(part.cause?.split(":")[0] ?? name, part);
    if (!breakage) throw noReport(part);
    const isShared = name === "build" && baseline && isSameError(baseline, part);
    return [isShared ? { ...breakage, side: "both" as const } : breakage];
  });
  return Arr.dedupeWith(found, (a, b) => a.stage === b.stage && a.side === b.side);
}

/** The `code` of a report that was not written because of another target's failure. */
export const noVerdict = "no-verdict";

function presentAttempt(wanted: ReadonlyMap<string, Wanted>, { row, noBaseline }: ReportRow, manifest: Manifest) {
  const id = rowId(row);
  const breakages = breakagesIn(wanted, id);
  const value = <A>(name: string, schema: Schema.Schema<A>): A | null =>
    wanted.get(name)?.state === "built" ? Schema.decodeUnknownSync(schema)(wanted.get(name)?.value) : null;
  const [build, suite, ctest] = [value("build", Build), value("suite", Suite), value("ctest", CTests)];
  const coupled = wanted.has("coupled") ? value("coupled", Coupled) : { omega: null, cases: [] };
  const expect = (target: string, recorded: string | null | undefined, named: string) => {
    if (recorded === named) return;
    throw new Failed({
      reason: `No report, since ${target}:${id} recorded ${recorded?.slice(0, 10) ?? "no commit"} where the manifest has ${named.slice(0, 10)}. Redo it with --rerun ${target}:${id}.`,
    });
  };
  if (coupled?.cases.length) expect("coupled", coupled.omega, manifest.test_commit);
  if (build) expect("build", build.commit, manifest.test_commit);
  if (ctest) expect("ctest", ctest.omega, manifest.test_commit);
  if (suite) expect("suite", suite.omega, manifest.test_commit);
  if (suite && !noBaseline) expect("suite", suite.baseline?.omega, manifest.baseline.commit);
  return { hasBuilt: build !== null, breakages, suite, ctest, coupled: coupled?.cases ?? null } satisfies Attempt;
}

/** An attempt with our comparison of its suite. One that has found a difference in that very run stands for good. */
function checked(attempt: Attempt, latest: Wanted | undefined, before: readonly Pick<Ended, "value">[]): Attempt {
  const { suite } = attempt;
  if (!suite) return attempt;
  const own = (endings: typeof before) =>
    endings.flatMap(({ value }) => decoded(Comparison, value) ?? []).filter((each) => isComparisonOf(each, suite));
  const now = own(Arr.fromNullable(latest));
  const differing = [...own(before), ...now].findLast(({ tasks }) => tasks.some(({ result }) => result === "differs"));
  return { ...attempt, suite: checkedSuite(suite, differing ?? now[0]) };
}

/**
 * Throws a `Failed` if there is nothing true to tell the pull request: the tester's machine stood in the way, or a
 * result is of another commit than the manifest names.
 */
export function gatherEvidence(
  member: ReportRow,
  wants: readonly Wanted[],
  recalled: readonly Recalled[],
  manifest: Manifest,
  seen: readonly LastSeen[] = [],
): Evidence {
  const { notRun, noBaseline } = member;
  const id = rowId(member.row);
  const wanted = new Map(wants.filter((each) => each.id === id).map((each) => [each.name, each]));
  const present = notRun === null ? presentAttempt(wanted, member, manifest) : { ...noResults, hasBuilt: false };
  // A report does not want single coupled tests, nor a row that `--rows` leaves out.
  const unwanted = seen
    .filter(({ target }) => isEvidenceOf(id, target))
    .map(({ target, endings }) => ({ name: splitSelector(target)[0], earlier: endings }));
  const histories = parts.flatMap((name) => wanted.get(name) ?? unwanted.filter((each) => each.name === name));
  const baselineBuilds = seen.find(({ target }) => target === `baseline-build:${id}`)?.endings ?? [];
  const earlier = histories.flatMap((history) =>
    attemptsAt(history, manifest, history.name === "build" ? baselineBuilds : [], rerunSince(id, seen)),
  );
  const unfinished = histories.filter(({ earlier }) => {
    const last = earlier.at(-1);
    return notRun !== null && last?.code === jobUnfinished && isInRun(last, manifest);
  });
  const compare = wanted.get("compare");
  const before = (compare ?? unwanted.find(({ name }) => name === "compare"))?.earlier ?? [];
  const results = withEarlier(
    checked(present, compare, before),
    earlier.map((attempt) => checked(attempt, compare, before)),
  );
  const controls = [recalled.find((each) => each.target === `control:${id}`), wanted.get("cause")].flatMap(
    (each) => decoded(Control, each?.value) ?? [],
  );
  return {
    ...results,
    notRun,
    noBaseline,
    needsNoCoupled: Boolean(manifest.project) && manifest.test_commit === manifest.baseline.commit,
    unfinished: Arr.dedupe(unfinished.map(({ name }) => name)),
    // These two are no part of the verdict, so a row can do without them.
    warnings: decoded(WarningsValue, wanted.get("warnings")?.value),
    ctestChanges: decoded(CTestChanges, wanted.get("ctest-changes")?.value),
    control: controls.find((each) => results.suite && isControlOf(each, results.suite)) ?? null,
  };
}

/** The evidence that earlier commands left of a row which is not being run, for the reason `notRun`. */
export const earlierEvidence = (
  row: ReportRow["row"],
  notRun: string,
  manifest: Manifest,
  seen: readonly LastSeen[],
): Evidence => gatherEvidence({ row, notRun, noBaseline: null }, [], [], manifest, seen);
