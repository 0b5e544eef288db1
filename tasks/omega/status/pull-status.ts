// Omega's part of `status`: each row here, beside what the pull request shows.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { Hosts, type Mistake, movedOn, openHost, type Pipeline, readIfThere, rootOf } from "../../../graph/index.ts";
import { Settings } from "../../../resources/settings.ts";
import type { CommandServices, Status, StatusCall, StatusPart } from "../../family.ts";
import { isDone, type StatusView } from "../../target-status.ts";
import { commentSaying, postedVerdicts } from "../comments/posted-verdicts.ts";
import { commentsOn, passedInCi, pullNow } from "../comments/pull.ts";
import { manifestIn, staleness } from "../comments/staleness.ts";
import type { Manifest } from "../pins/manifest.ts";
import { omegaProject, ownerOf, short } from "../pins/names.ts";
import { rowId } from "../plan/plan.ts";
import { rowsIn } from "../plan/table-rows.ts";
import { parseResults, resultsFile, tasksDone } from "../polaris/suite-files.ts";
import { AnyWritten } from "../report/comment-file.ts";
import { type RowStatus, rowsTable } from "./rows-table.ts";

type Report = typeof AnyWritten.Type & { readonly target: string };

const askGitHub = (pr: number) =>
  Effect.gen(function* () {
    const checked = Effect.flatMap(pullNow(pr), (now) => Effect.map(passedInCi(now.head), (ci) => ({ ...now, ci })));
    const [comments, now] = yield* Effect.all([commentsOn(pr), checked], { concurrency: "unbounded" });
    return { ...now, comments };
  });

/** What is known of a pull request, here and on GitHub. */
interface PullFacts {
  readonly view: StatusView;
  readonly manifest: Manifest | undefined;
  readonly reports: readonly Report[];
  /** Undefined if GitHub could not be read. */
  readonly pull: Effect.Effect.Success<ReturnType<typeof askGitHub>> | undefined;
}

/** Whether a report looks out of date only because it was signed with `--agent`, which is not remembered. */
function isOnlySigned({ outcomes, before }: StatusView, target: string): boolean {
  const [outcome, last] = [outcomes.get(target), before[target]?.value];
  return outcome?.state === "pending" && !outcome.cause && Schema.is(AnyWritten)(last) && last.agent !== null;
}

const labelsIn = ({ outcomes, before }: StatusView): string[] => [
  ...new Set([...outcomes.keys(), ...Object.keys(before)]),
];

/**
 * The value of a report that is up to date. The last one printed also counts while its rows are unchanged, in three
 * cases: it was signed with `--agent`, it tells of a failure that `make` would retry, or its host is out of reach.
 */
function standingValue(view: StatusView, target: string): unknown {
  const { outcomes, before, targetStatus } = view;
  const [now, outcome, last] = [targetStatus(target), outcomes.get(target), before[target]];
  const isBuilt = now !== undefined && isDone(now);
  if (isBuilt && !now.asOf) return now.value;
  const mayStand = isBuilt || isOnlySigned(view, target) || outcome?.cause?.failedBefore;
  return mayStand && last && !movedOn(last, before) ? last.value : undefined;
}

/** The reports here that speak for the published commits. */
const reportsIn = (view: StatusView, manifest: Manifest | undefined): Report[] =>
  labelsIn(view)
    .filter((label) => /^(report:|lint$)/.test(label))
    .flatMap((target) => {
      const value = standingValue(view, target);
      if (!Schema.is(AnyWritten)(value)) return [];
      return manifest && staleness(value.marker, manifest.pr_head, manifest) ? [] : [{ ...value, target }];
    });

function reportOn(row: string, reports: readonly Report[]): RowStatus["report"] {
  for (const { path, marker } of reports) {
    const verdict = marker.rows.find((each) => each.row === row);
    if (verdict) return { path, status: verdict.status, result: verdict.result };
  }
  return null;
}

/** The tasks done out of all, for each suite that is going on. */
const progressOf = ({ pipeline }: StatusCall, { outcomes }: StatusView) =>
  Effect.forEach(
    [...outcomes.values()].filter(({ job, detached }) => job && detached),
    ({ target, host = "", dir = "" }) =>
      Effect.flatMap(Hosts, (hosts) => openHost(hosts, pipeline, host)).pipe(
        Effect.flatMap((opened) => opened.read(`${dir}/${resultsFile("omega_pr")}`)),
        Effect.map(parseResults),
        Effect.map((done) => (done ? [[target, tasksDone(done)] as const] : [])),
        Effect.orElseSucceed(() => []),
      ),
    { concurrency: "unbounded" },
  ).pipe(Effect.map((found) => new Map(found.flat())));

const workOn = (row: string, view: StatusView, progress: ReadonlyMap<string, string>): RowStatus["targets"] =>
  labelsIn(view)
    .filter((label) => label === row || label.endsWith(`:${row}`) || label.includes(`:${row}/`))
    .flatMap((label) => view.targetStatus(label) ?? [])
    .map(({ value: _value, ...rest }) => ({ ...rest, progress: progress.get(rest.target) ?? rest.progress }));

const isSettled = ({ posted, ci }: RowStatus): boolean => Boolean(ci) || posted?.stale === false;

const hasMoved = ({ pull, manifest }: PullFacts): boolean =>
  Boolean(pull && manifest && manifest.pr_head !== pull.head);

function isToBePosted({ target, ci, path }: Report, { pull }: PullFacts): boolean {
  if (!pull || (target === "lint" && (ci || pull.ci))) return false;
  const text = readIfThere(path);
  return text === null || !commentSaying(text, pull.comments);
}

function nextOf(call: StatusCall, known: PullFacts, rows: readonly RowStatus[]): string | null {
  if (known.pull?.isOpen === false) return null;
  if (hasMoved(known) && !call.params.values.branch) return `${call.commandFor(["report"])} --rerun pin`;
  const posts = known.reports
    .filter((report) => isToBePosted(report, known))
    .map(({ target }) => `post:${target.split(":").at(-1)}`);
  if (posts.length > 0 && !hasMoved(known)) return call.commandFor(posts, "post");
  const goals = rows.some((each) => each.row === "lint" && isSettled(each)) ? ["report"] : ["report", "lint"];
  const { view, reports } = known;
  const signed = reports.map(({ target }) => target).filter((target) => isOnlySigned(view, target));
  return call.nextFor(goals, new Map([...view.outcomes].filter(([target]) => !signed.includes(target))));
}

/** What is left to do when no command takes the work further. */
function adviceOn(known: PullFacts, expected: readonly RowStatus[]): string | null {
  if (!known.pull) return null;
  if (!known.pull.isOpen) return "The pull request is closed. `omega-pipeline clean` shows what can go.";
  if (hasMoved(known)) return "Ask the requester for a branch of the new head.";
  const missing = expected.filter((each) => !isSettled(each)).map(({ row }) => row);
  if (missing.length === 0) return "The pull request shows every row. The requester ticks the checklist from these.";
  return `Still to be reported from elsewhere, or with --not-run: ${missing.join(", ")}.`;
}

/** Each row and lint: how it stands here, beside what the pull request shows. */
const pullStatus = (call: StatusCall): Effect.Effect<Status, Mistake, CommandServices> =>
  Effect.gen(function* () {
    const pr = Number(call.params.subject);
    const [view, answer] = yield* Effect.all([call.view(["report", "lint"]), Effect.either(askGitHub(pr))], {
      concurrency: "unbounded",
    });
    const progress = yield* progressOf(call, view);
    const manifest = manifestIn(view.targetStatus("publish")?.value ?? view.before.publish?.value);
    const pull = Either.getOrUndefined(answer);
    const known = { view, manifest, reports: reportsIn(view, manifest), pull };

    const fork = (yield* (yield* Settings).optional)?.fork;
    const requester = manifest?.requester ?? (fork ? ownerOf(fork) : undefined);
    const shown = postedVerdicts(pull?.comments ?? [], { pr, head: pull?.head ?? "", requester, manifest });
    const tested = manifest?.rows.length ? manifest.rows : rowsIn(call.pipeline);
    const expected = new Set([...tested.map(rowId), "lint"]);
    const rows = [...new Set([...expected, ...shown.keys()])].map((row): RowStatus => {
      const [posted = null, ...others] = shown.get(row) ?? [];
      const here = { report: reportOn(row, known.reports), targets: workOn(row, view, progress) };
      return { row, ...here, posted, others, ...(row === "lint" && { ci: pull?.ci ?? null }) };
    });

    const next = nextOf(call, known, rows);
    const remarks = new Set<string>();
    if (manifest && hasMoved(known)) remarks.add(`The head has moved since ${short(manifest.pr_head)} was pinned.`);
    if (Either.isLeft(answer)) remarks.add(answer.left.reason);
    const obstacles = [...view.outcomes.values()].map(rootOf).filter((root) => root.unreachable || root.mistake);
    for (const { reason } of obstacles) remarks.add(reason);
    const own = rows.filter(({ row }) => expected.has(row));
    const advice = next === null && obstacles.length === 0 && adviceOn(known, own);
    if (advice) remarks.add(advice);

    const title = `${omegaProject}#${pr}${pull ? ` at ${short(pull.head)}` : ""}`;
    return {
      json: { pr, head: pull?.head ?? null, requester: requester ?? null, rows, remarks: [...remarks] },
      text: `${title}\n${rowsTable(rows, pull !== undefined)}${[...remarks].map((remark) => `${remark}\n`).join("")}`,
      next,
    };
  });

export const statusPart = ({ targets }: Pipeline): StatusPart | undefined =>
  targets.post?.uses === "omega.post"
    ? { withoutSubject: "status is of a pull request. Name it with --pr, or add --all.", statusOf: pullStatus }
    : undefined;
