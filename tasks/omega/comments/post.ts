// The `omega.post` task kind, which posts a report on the pull request once.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { Failed, Mistake, type Stop, sha256, type TaskContext, type TaskKind } from "../../../graph/index.ts";
import type { GitHub } from "../../../resources/github.ts";
import { type Comment, commentLimit, commentsOn, Posted, postOnce, resultOf } from "../../github/comments.ts";
import { onGitHubAs, type Pull, projectOf } from "../pins/names.ts";
import { AnyWritten } from "../report/comment-file.ts";
import { markerName } from "../report/marker.ts";
import { claimsIn } from "./markers.ts";
import { commentSaying } from "./posted-verdicts.ts";
import { passedInCi, pullNow } from "./pull.ts";
import { manifestIn, staleness } from "./staleness.ts";

const Args = Schema.Struct({
  id: Schema.String.annotations({ description: "A host's first machine, or `lint`" }),
  pr: Schema.NullOr(Schema.Int),
  "polaris-pr": Schema.optional(Schema.NullOr(Schema.Int)),
  file: Schema.NullOr(Schema.String).annotations({ description: "A report to post instead of the one it `recalls`" }),
  force: Schema.Boolean.annotations({ description: "Post it even if it is stale" }),
});
type Args = typeof Args.Type;

const Value = Schema.NullOr(Posted);

/** A report to post, or the reason why there is none. */
type Draft = { readonly path: string; readonly text: string } | string;

const reportsIn = ({ recalled }: TaskContext) => recalled.filter(({ name }) => name === "report" || name === "lint");

const refuse = (reason: string): Failed => new Failed({ reason, needsUser: true });

/** `status` reads only a comment's first marker, and takes the base branch and Polaris of a pass from its text. */
function damageTo(text: string, pull: Pull): string | undefined {
  const count = (pattern: string) => text.match(new RegExp(pattern, "gm"))?.length ?? 0;
  if (count(`^<!-- ${markerName(pull)} `) > 1) return "holds several reports";
  const lacksCommits = count("^\\*\\*✅ Pass: bit for bit") > count("^Tested the merge of .*\\.\\s*\\n");
  return lacksCommits || count("^<details>$") > count("</details>") ? "is cut short" : undefined;
}

const fromFile = (
  path: string,
  pull: Pull,
  id: string,
  { host, hosts, goals }: TaskContext,
): Effect.Effect<Draft, Stop> =>
  Effect.gen(function* () {
    const wrong = (fault: string) => new Mistake({ message: `--file ${path} ${fault}` });
    const stat = yield* host.stat(path);
    if (stat?.type !== "file") return yield* wrong("is not a file. Name a report that was copied to this computer.");
    const read = stat.size > 4 * commentLimit ? null : yield* host.read(path);
    const text = read?.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
    if (text === undefined || [...text].length > commentLimit) {
      return yield* wrong(
        `is longer than GitHub's ${commentLimit} characters. Shorten its lists, and keep its marker.`,
      );
    }
    const [claims, pr] = [claimsIn(text, pull), pull.pull_request];
    const [first] = claims;
    const otherProject = { project: pull.project ? undefined : ("polaris" as const) };
    if (!first && claimsIn(text, otherProject).length > 0) {
      const { name, flag } = projectOf(otherProject);
      return yield* wrong(`is a report on a pull request of ${name}. Name that with ${flag}.`);
    }
    if (!first) return yield* wrong(`has no ${markerName(pull)} marker. Copy the report unchanged, as UTF-8.`);
    const damage = damageTo(text, pull);
    if (damage) return yield* wrong(`${damage}. Copy each report whole, to a file of its own.`);
    const other = claims.find((claim) => claim.pr !== pr);
    if (other)
      return yield* wrong(
        `is a report on pull request ${other.pr}, not ${pr}. Check the file and ${projectOf(pull).flag}.`,
      );
    const [machine = ""] = first.row.split("/");
    const sites = [["lint"], ...Object.values(hosts).map(({ machines = [] }) => machines)];
    const owner = sites.find((machines) => machines.includes(machine))?.[0];
    if (!owner) return yield* wrong(`is a report on ${machine}, which is not among the pipeline's hosts.`);
    if (owner === id) return { path, text };
    const isAsked = goals.includes("post") || goals.includes(`post:${owner}`);
    return isAsked
      ? `the file is for post:${owner}`
      : yield* wrong(`is a report on ${owner}. Post it with post:${owner}.`);
  });

/** A site that was named must have a report. `post` alone takes those that there are, and fails only if there is none. */
function withoutReport(id: string, target: string, context: TaskContext): Effect.Effect<Draft, Failed> {
  if (!context.goals.includes("post")) return refuse(`There is no report to post. Make ${target} first.`);
  // Fail only `post:lint`, so that the error is shown once and not for every site.
  return id === "lint" && reportsIn(context).length === 0
    ? refuse("There is no report to post. Make report first.")
    : Effect.succeed(`there is no report; make ${target} first`);
}

const fromEarlier = (id: string, force: boolean, context: TaskContext): Effect.Effect<Draft, Stop> =>
  Effect.gen(function* () {
    const { host, recalled } = context;
    const target = id === "lint" ? id : `report:${id}`;
    const latest = recalled.find((each) => each.target === target);
    const found = Schema.decodeUnknownOption(AnyWritten)(latest?.value);
    if (Option.isNone(found)) return yield* withoutReport(id, target, context);
    const { path, sha256: printed, ci } = found.value;
    if (ci) return "the results come from Omega's CI, which the pull request already shows";
    if (latest?.overtakenBy && !force) {
      return yield* refuse(
        `${path} is stale: ${latest.overtakenBy} has run again since. Make ${target} again, or post it with --force.`,
      );
    }
    const text = yield* host.read(path);
    if (text !== null && sha256(text) === printed) return { path, text };
    const own =
      text === null ? "" : " To add to it, make it with --report-notes; to post it as it is, name it with --file.";
    return yield* refuse(`${path} is no longer the report that was written. Make ${target} to write it again.${own}`);
  });

const send = (pull: Pull, path: string, text: string): Effect.Effect<Comment, Failed, GitHub> =>
  Effect.mapError(
    postOnce(onGitHubAs(pull), text, (comments) => commentSaying(text, comments, pull)),
    (failure) => {
      const page = `https://github.com/${projectOf(pull).repo}/pull/${pull.pull_request}`;
      return failure.code === "no-token"
        ? refuse(`${failure.reason} Or post by hand: paste all of ${path} into a comment at ${page}`)
        : failure;
    },
  );

export const post: TaskKind<Args, typeof Value.Type, GitHub> = {
  name: "omega.post",
  description: "Posts a report that an earlier command wrote, or a file, unless the pull request has it.",
  version: 1,
  args: Args,
  value: Value,
  unkeyed: ["file", "force"],
  gate: "post",
  run: ({ id, file, force, ...args }, context) =>
    Effect.gen(function* () {
      const pr = args["polaris-pr"] ?? args.pr;
      if (pr === null)
        return yield* new Mistake({ message: "A report is posted on a pull request. Name it with --pr." });
      const pull: Pull = { project: args["polaris-pr"] ? "polaris" : undefined, pull_request: pr };
      const draft = yield* file ? fromFile(file, pull, id, context) : fromEarlier(id, Boolean(force), context);
      if (typeof draft === "string") return { value: null, skipped: draft };
      const { path, text } = draft;
      const unread = reportsIn(context).find(({ isNew }) => isNew);
      if (unread) {
        return yield* refuse(
          `This command wrote ${unread.target}, so it posts nothing. Read the report, then post it.`,
        );
      }
      const [comments, { head }] = yield* Effect.all([commentsOn(onGitHubAs(pull)), pullNow(pull)], {
        concurrency: "unbounded",
      });
      const earlier = commentSaying(text, comments, pull);
      if (earlier) return resultOf(context, "Already posted", earlier);
      const claims = claimsIn(text, pull);
      const manifest = manifestIn(context.recalled.find(({ name }) => name === "publish")?.value);
      const stale = claims.map((claim) => staleness(claim, head, manifest)).find(Boolean);
      if (stale && !force) return yield* refuse(`${path} is stale: ${stale}. Test again, or post it with --force.`);
      if (id === "lint" && claims[0]?.result === "pass" && (yield* passedInCi(claims[0].pr_head))) {
        return { value: null, skipped: "Omega's CI has passed, which the pull request already shows" };
      }
      yield* context.permit(`Post ${path} as a comment on ${projectOf(pull).repo}#${pr}:\n\n${text}`);
      return resultOf(context, "Posted", yield* send(pull, path, text));
    }),
};
