// Omega's part of `status`: whether a pull request may be merged, how each row stands, and what to do next.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { isList, type Mistake, type Pipeline, readIfThere, reasonOf, rootOf } from "../../../graph/index.ts";
import { Settings } from "../../../resources/settings.ts";
import type { CommandServices, Status, StatusCall, StatusPart } from "../../family.ts";
import { commentsOn } from "../../github/comments.ts";
import type { StatusView } from "../../target-status.ts";
import { oneLine } from "../../text/plain.ts";
import { commentSaying, postedVerdicts } from "../comments/posted-verdicts.ts";
import { lintInCi, openPulls, pullNow } from "../comments/pull.ts";
import { manifestIn } from "../comments/staleness.ts";
import type { TestedWith } from "../comments/tested-with.ts";
import type { Manifest } from "../pins/manifest.ts";
import { onGitHubAs, ownerOf, type Pull, pullAsked, pullTitle, short } from "../pins/names.ts";
import { rowId } from "../plan/plan.ts";
import { rowsIn } from "../plan/table-rows.ts";
import { isStandard, variantIn } from "../plan/variant.ts";
import { longerWalltime, ranOutOfTime } from "../report/next-steps.ts";
import { failureOf, isOnlySigned, progressOf, type Report, reportOn, reportsIn, workOn } from "./local-work.ts";
import { checkMerge } from "./merge-checks.ts";
import { readiness } from "./readiness.ts";
import { doubtAbout, type RowStatus, rowStatus } from "./row-status.ts";
import { rowsTable } from "./rows-table.ts";

const askGitHub = (asked: Pull) =>
  Effect.gen(function* () {
    const lint = (head: string) => (asked.project ? Effect.succeed(undefined) : lintInCi(head));
    const checked = Effect.flatMap(pullNow(asked), (now) => Effect.map(lint(now.head), (ci) => ({ ...now, ci })));
    const [comments, now] = yield* Effect.all([commentsOn(onGitHubAs(asked)), checked], { concurrency: "unbounded" });
    return { ...now, comments };
  });

/** What is known of a pull request, here and on GitHub. */
interface PullFacts {
  readonly asked: Pull;
  /** `--suite` or `--debug` was given, so the view is of that run, and no marker speaks of it. */
  readonly isExtra: boolean;
  readonly view: StatusView;
  readonly manifest: Manifest | undefined;
  readonly reports: readonly Report[];
  /** Undefined if GitHub could not be read. */
  readonly pull: Effect.Effect.Success<ReturnType<typeof askGitHub>> | undefined;
}

const hasMoved = ({ pull, manifest }: PullFacts): boolean =>
  Boolean(pull && manifest && (manifest.pr_head !== pull.head || manifest.base_branch !== pull.base));

/** What the results for the present head were tested with: the comments that count, and the manifest here. */
function testsOf(known: PullFacts, rows: readonly RowStatus[]): TestedWith[] {
  const posted = rows.flatMap(({ posted }) => (posted && !doubtAbout(posted) ? [posted.tested] : []));
  if (!known.manifest || hasMoved(known)) return posted;
  const { base_branch, base_head, polaris_commit, extra_merges } = known.manifest;
  const merges = extra_merges
    .filter(({ sides }) => sides.includes("test"))
    .map(({ pull_request, commit }) => ({ pr: pull_request, commit }));
  return [...posted, { base: { branch: base_branch, commit: base_head }, polaris: [polaris_commit], merges }];
}

function isPosted(path: string | undefined, { asked, pull }: PullFacts): boolean {
  const text = path && readIfThere(path);
  return Boolean(text && pull && commentSaying(text, pull.comments, asked));
}

function isToBePosted({ target, ci, path, standing, isUpToDate }: Report, known: PullFacts): boolean {
  const { pull } = known;
  if (!pull || standing !== "current" || !isUpToDate) return false;
  if (target === "lint" && (ci || pull.ci?.state === "passed")) return false;
  return readIfThere(path) !== null && !isPosted(path, known);
}

function nextOf(call: StatusCall, known: PullFacts, rows: readonly RowStatus[]): string | null {
  if (hasMoved(known)) return call.params.values.branch ? null : `${call.commandFor(["report"])} --rerun pin`;
  const posts = known.reports
    .filter((report) => isToBePosted(report, known))
    .map(({ target }) => `post:${target.split(":").at(-1)}`);
  if (posts.length > 0) return call.commandFor(posts, "post");
  const hasLint = rows.some(({ row, ci, posted }) => row === "lint" && (ci || (posted && !doubtAbout(posted))));
  const { view, reports } = known;
  const signed = reports.map(({ target }) => target).filter((target) => isOnlySigned(view, target));
  const outcomes = new Map([...view.outcomes].filter(([target]) => !signed.includes(target)));
  const goals = hasLint || known.asked.project || known.isExtra ? ["report"] : ["report", "lint"];
  const making = call.nextFor(goals, outcomes);
  const late = rows.filter(({ targets }) =>
    targets.some(({ state, reason }) => state === "failed" && ranOutOfTime(reason)),
  );
  if (making) return [making, ...late.map(({ row }) => `--walltime ${row}=${longerWalltime(call)}`)].join(" ");
  const causes = reports
    .flatMap(({ standing, verdicts }) => (standing === "current" ? verdicts : []))
    .filter(({ cause }) => cause);
  const isOpen =
    causes[0] &&
    causes.every(({ cause }) => !cause?.isKnown) &&
    !Object.keys(view.before).some((label) => label.startsWith("control:"));
  return isOpen ? call.commandFor([`control:${causes[0]?.row}`, "report"], "submit") : null;
}

/** What is left to do when no command takes the work further. */
function adviceOn(known: PullFacts, rows: readonly RowStatus[]): string | null {
  if (hasMoved(known)) return "Ask the requester for a branch of the new head.";
  const missing = rows.filter(({ result }) => ["untested", "stale", "not run"].includes(result)).map(({ row }) => row);
  return missing.length > 0 ? `Still to be tested, here or elsewhere: ${missing.join(", ")}.` : null;
}

/** The supported rows, those of the manifest, and lint. Any other row is `expected` only once it has a result that counts. */
const rowsOf = (call: StatusCall, known: PullFacts, requester: string | undefined) =>
  Effect.map(progressOf(call, known.view), (progress) => {
    const { view, manifest, reports, pull, isExtra } = known;
    const { project, pull_request: pr } = known.asked;
    const texts = reports.flatMap(({ path }) => readIfThere(path) ?? []);
    const marked = isExtra ? [] : (pull?.comments ?? []);
    const shown = pull && postedVerdicts(marked, { ...pull, project, pr, requester, manifest, reports: texts });
    const named = new Set([
      ...[...rowsIn(call.pipeline), ...(manifest?.rows ?? [])].map(rowId),
      ...(project || isExtra ? [] : ["lint"]),
    ]);
    const asked = call.params.values.rows;
    const chosen = isList(asked) ? asked.map((row) => `${row}`.toLowerCase()) : [];
    const rows = [...new Set([...named, ...(shown?.keys() ?? [])])].map((row) =>
      rowStatus({
        row,
        local: reportOn(row, reports),
        failure: manifest && !hasMoved(known) ? failureOf(row, view, manifest) : undefined,
        comments: shown?.get(row) ?? [],
        targets: workOn(row, view, progress),
        isLeftOut: row !== "lint" && chosen.length > 0 && !chosen.includes(row),
        ci: row === "lint" ? pull?.ci : undefined,
      }),
    );
    const withPosting = (each: RowStatus) => ({ ...each, shown: isPosted(each.report?.path, known) });
    return {
      rows: isExtra ? rows.map(withPosting) : rows,
      expected: rows.filter(({ row, result, shown }) => named.has(row) || (shown && result !== "not run")),
    };
  });

const pullStatus = (call: StatusCall): Effect.Effect<Status, Mistake, CommandServices> =>
  Effect.gen(function* () {
    const asked = pullAsked(call.params);
    const isExtra = !isStandard(variantIn(call.params.values));
    const goals = isExtra ? ["report"] : ["report", "lint"];
    const [view, answer] = yield* Effect.all([call.view(goals), Effect.either(askGitHub(asked))], {
      concurrency: "unbounded",
    });
    const manifest = manifestIn(view.targetStatus("publish")?.value ?? view.before.publish?.value);
    const pull = Either.getOrUndefined(answer);
    const known = { asked, isExtra, view, manifest, reports: reportsIn(view, pull?.head, manifest), pull };
    const fork = (yield* (yield* Settings).optional)?.fork;
    const requester = manifest?.requester ?? (fork ? ownerOf(fork) : undefined);
    const { rows, expected } = yield* rowsOf(call, known, requester);
    const checked = pull?.isOpen ? yield* Effect.either(checkMerge(pull, testsOf(known, rows), asked)) : undefined;
    const merge = checked && Either.getOrUndefined(checked);
    const { state, summary } = readiness({ pull, merge, rows: expected, isExtra });

    // A conflict stops `pin`, unless the tester has made a merge of their own.
    const isStopped = Boolean(merge?.conflicts.length) && (!manifest || hasMoved(known));
    const next = state === "READY" || state === "CLOSED" || isStopped ? null : nextOf(call, known, rows);
    const obstacles = [...view.outcomes.values()].map(rootOf).filter((root) => root.unreachable || root.mistake);
    const remarks = [
      manifest && hasMoved(known) && `The pull request has moved since ${short(manifest.pr_head)} was pinned.`,
      Either.isLeft(answer) && answer.left.reason,
      checked && Either.isLeft(checked) && reasonOf(checked.left),
      ...obstacles.map(({ reason }) => reason),
      state === "CLOSED" && "The pull request is closed. `omega-pipeline clean` shows what can go.",
      isStopped &&
        `Ask its author to update the branch${asked.project ? "" : ", or name a merge of your own with --test-ref"}.`,
      pull && state === "NOT READY" && !isExtra && !next && obstacles.length === 0 && adviceOn(known, expected),
    ].filter((remark, index, all): remark is string => Boolean(remark) && all.indexOf(remark) === index);

    const title = `${pullTitle(asked)}${pull ? ` at ${pull.head.slice(0, 7)}` : ""}: ${state}. ${oneLine(summary)}`;
    const verdict = { ready: state === "READY", state, summary };
    return {
      json: {
        ...(asked.project ? { "polaris-pr": asked.pull_request } : { pr: asked.pull_request }),
        head: pull?.head ?? null,
        requester: requester ?? null,
        ...verdict,
        merge: merge ?? null,
        rows,
        remarks,
      },
      text: `${title}\n\n${rowsTable(rows, pull !== undefined)}${remarks.map((remark) => `${remark}\n`).join("")}`,
      line: [asked.project ? pullTitle(asked) : `#${asked.pull_request}`, state, oneLine(summary)],
      next,
    };
  });

export const statusPart = ({ targets }: Pipeline): StatusPart | undefined =>
  targets.post?.uses === "omega.post"
    ? {
        withoutSubject: "status needs a pull request. Name it with --pr or --polaris-pr, or add --all.",
        subjects: Effect.map(openPulls, (numbers) => numbers.map(String)),
        statusOf: pullStatus,
      }
    : undefined;
