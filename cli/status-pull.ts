import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type { Mistake } from "../graph/errors.ts";
import { Hosts } from "../graph/host.ts";
import { sha256 } from "../graph/json.ts";
import { lastSeen } from "../graph/local/seen.ts";
import { type Outcome, rootOf } from "../graph/outcome.ts";
import { Settings } from "../resources/settings.ts";
import { manifestIn, Written } from "../tasks/comments/post.ts";
import { commentsOn, essenceOf, headOf, passedInCi } from "../tasks/comments/pull.ts";
import { type Shown, shownBy } from "../tasks/comments/shown.ts";
import { oneLine } from "../tasks/omega/markdown.ts";
import { Marker } from "../tasks/omega/marker.ts";
import { rowId } from "../tasks/omega/plan.ts";
import { ManifestRow } from "../tasks/pins/manifest.ts";
import { omegaProject, ownerOf, short } from "../tasks/pins/names.ts";
import { parseResults, resultsFile, tasksDone } from "../tasks/polaris/suite-files.ts";
import type { Invocation } from "./invocation.ts";
import type { Services } from "./layers.ts";
import type { Status } from "./status.ts";
import { describeLocal, isDone, type Local, lookAround, nextFor, type View } from "./status-local.ts";
import { table } from "./style.ts";
import { suggested } from "./summary.ts";

const Report = Schema.Struct({ ...Written.fields, marker: Marker });
const Table = Schema.Array(ManifestRow.pick("machine", "compiler"));

/** The lines for a row without a report: its work that is going on or has failed, else how far it has come. */
function describeWork(work: readonly Local[]): string[] {
  const named = (each: Local) => `${each.target.split(":")[0]} ${describeLocal(each)}`;
  const notable = work.filter(({ live, state }) => live || state === "failed");
  if (notable.length > 0) return notable.map(named);
  const done = work.filter(isDone);
  const own = work.filter(({ state }) => state !== "skipped");
  if (work.length > 0 && own.length === 0) return ["not tested from here"];
  const asOf = done.find((each) => each.asOf);
  const age = asOf ? describeLocal(asOf).slice(asOf.state.length) : "";
  return [done.length === 0 ? "not begun" : `${done.length} of ${own.length} targets built${age}`];
}

function describeShown({ status, result, reason, author, stale, new_warnings, no_baseline }: Shown): string {
  const notes = [
    status === "not-run" ? `not run${reason ? `: ${reason.slice(0, 200)}` : ""}` : result,
    new_warnings && `${new_warnings} new warning${new_warnings === 1 ? "" : "s"}`,
    no_baseline && "without a baseline",
    `by @${author}`,
    stale && "stale",
  ];
  return oneLine(notes.filter(Boolean).join(", "));
}

/** `--agent` is for one run, so a later look finds what it signed out of date. */
const isOnlySigned = (outcome: Outcome | undefined): boolean =>
  outcome?.changes?.length === 1 && outcome.changes[0]?.name === "with agent";

const askGitHub = (pr: number) =>
  Effect.all(
    {
      comments: commentsOn(pr),
      tip: Effect.flatMap(headOf(pr), (head) => Effect.map(passedInCi(head), (ci) => ({ head, ci }))),
    },
    { concurrency: "unbounded" },
  );

/** The tasks done out of all, for each suite that is going on. */
const progressOf = ({ pipeline }: Invocation, { outcomes }: View) =>
  Effect.forEach(
    [...outcomes.values()].filter(({ job, detached }) => job && detached),
    ({ target, host = "", dir = "" }) =>
      Effect.flatMap(Hosts, (hosts) => hosts.open(host, pipeline.hosts?.[host] ?? {}, pipeline.dir)).pipe(
        Effect.flatMap((opened) => opened.read(`${dir}/${resultsFile("omega_pr")}`)),
        Effect.map(parseResults),
        Effect.map((done) => (done ? [[target, tasksDone(done)] as const] : [])),
        Effect.orElseSucceed(() => []),
      ),
    { concurrency: "unbounded" },
  ).pipe(Effect.map((found) => new Map(found.flat())));

/** Each row and lint: how it stands here, beside what the pull request shows. */
export const pullStatus = (invocation: Invocation): Effect.Effect<Status, Mistake, Services> =>
  Effect.gen(function* () {
    const { pipeline, params } = invocation;
    const pr = Number(params.subject);
    const [view, answer] = yield* Effect.all(
      [lookAround(invocation, ["report", "lint"]), Effect.either(askGitHub(pr))],
      { concurrency: "unbounded" },
    );
    const { outcomes, local } = view;
    const progress = yield* progressOf(invocation, view);
    const before = lastSeen(pipeline.state, params.subject);
    const manifest = manifestIn(local("publish")?.value ?? before.publish?.value);
    const fork = (yield* (yield* Settings).optional)?.fork;
    const requester = manifest?.requester ?? (fork ? ownerOf(fork) : undefined);
    const { comments = [], tip } = Either.getOrUndefined(answer) ?? {};
    const shown = shownBy(comments, { pr, head: tip?.head ?? "", requester, manifest });

    const labels = [...new Set([...outcomes.keys(), ...Object.keys(before)])];
    const posted = new Set(comments.map(({ body }) => sha256(`${essenceOf(body)}\n`)));
    // The last report printed still speaks for its rows if it is signed, or tells of a failure that make would retry.
    const stands = (label: string) => isOnlySigned(outcomes.get(label)) || outcomes.get(label)?.cause?.failedBefore;
    const reports = labels
      .filter((label) => /^(report:|lint$)/.test(label))
      .flatMap((label) => local(label) ?? [])
      .flatMap((each) => (isDone(each) ? [each] : stands(each.target) ? [{ ...each, ...before[each.target] }] : []))
      .flatMap(({ target, value }) =>
        Option.toArray(Schema.decodeUnknownOption(Report)(value)).map((report) => ({ target, ...report })),
      );
    const standard = () => Schema.decodeUnknownOption(Table)(pipeline.targets.plan?.with?.table);
    const expected = (manifest?.rows.length ? manifest.rows : Option.getOrElse(standard(), () => [])).map(rowId);
    const rows = [...new Set([...expected, "lint", ...shown.keys()])].map((row) => {
      const report = reports.find(({ marker }) => marker.rows.some((each) => each.row === row));
      const verdict = report?.marker.rows.find((each) => each.row === row);
      const [counts = null, ...others] = shown.get(row) ?? [];
      return {
        row,
        report: report && verdict ? { path: report.path, status: verdict.status, result: verdict.result } : null,
        targets: labels
          .filter((label) => label === row || label.endsWith(`:${row}`))
          .flatMap((label) => local(label) ?? [])
          .map(({ value: _value, ...rest }) => ({ ...rest, progress: progress.get(rest.target) ?? rest.progress })),
        posted: counts,
        others,
        ...(row === "lint" && { ci: tip?.ci ?? null }),
      };
    });

    const lines = rows.flatMap(({ row, report, targets, posted, others, ci }) => {
      const here = report
        ? [`report: ${report.status === "not-run" ? "not run" : report.result}`]
        : describeWork(targets);
      const there = [
        ...(ci ? ["pass, in Omega's CI"] : []),
        ...(posted ? [describeShown(posted)] : ci ? [] : [tip ? "nothing" : "unknown"]),
        ...others.map((other) => `also: ${describeShown(other)}`),
      ];
      const height = Math.max(here.length, there.length);
      return Array.from({ length: height }, (_, at) => [at === 0 ? row : "", here[at] ?? "", there[at] ?? ""]);
    });
    const hasMoved = tip && manifest && manifest.pr_head !== tip.head;
    const obstacles = [...outcomes.values()].map(rootOf).filter(({ unreachable, mistake }) => unreachable || mistake);
    const remarks = new Set([
      ...(hasMoved ? [`The head has moved since ${short(manifest.pr_head)} was pinned.`] : []),
      ...Option.toArray(Either.getLeft(answer)).map(({ reason }) => reason),
      ...obstacles.map(({ reason }) => reason),
    ]);

    const propose = (targets: readonly string[], gate?: string) =>
      suggested(invocation, [{ type: "suggestion", targets, gate }]);
    const unposted = reports
      .filter((report) => tip && !posted.has(report.sha256) && !(report.target === "lint" && (report.ci || tip.ci)))
      .map(({ target }) => `post:${target.split(":").at(-1)}`);
    const goals = tip?.ci || shown.get("lint")?.[0]?.stale === false ? ["report"] : ["report", "lint"];
    const next =
      hasMoved && !params.values.branch
        ? `${propose(["report"])} --rerun pin`
        : unposted.length > 0 && !hasMoved
          ? propose(unposted, "post")
          : nextFor(invocation, goals, new Map([...outcomes].filter(([, outcome]) => !isOnlySigned(outcome))));
    return {
      json: { pr, head: tip?.head ?? null, requester: requester ?? null, rows, remarks: [...remarks] },
      text: [
        `${omegaProject}#${pr}${tip ? ` at ${short(tip.head)}` : ""}\n`,
        table([["Row", "Here", "On the pull request"], ...lines]),
        ...[...remarks].map((remark) => `${remark}\n`),
      ].join(""),
      next,
    };
  });
