// Asks GitHub for a pull request's head, comments and checks, and adds comments.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed } from "../../../graph/index.ts";
import { GitHub } from "../../../resources/github.ts";
import { omegaProject } from "../pins/names.ts";

type Asked<A> = Effect.Effect<A, Failed, GitHub>;

const repo = `/repos/${omegaProject}`;

const Comment = Schema.Struct({
  html_url: Schema.String,
  body: Schema.optionalWith(Schema.String, { default: () => "", nullable: true }),
  /** Null for an account that was deleted. */
  user: Schema.NullOr(Schema.Struct({ login: Schema.String })),
});
export type Comment = typeof Comment.Type;

export const authorOf = ({ user }: Comment): string => user?.login ?? "ghost";

const Pull = Schema.Struct({ state: Schema.String, head: Schema.Struct({ sha: Schema.String }) });

export const pullNow = (pr: number): Asked<{ readonly head: string; readonly isOpen: boolean }> =>
  Effect.gen(function* () {
    const pull = yield* (yield* GitHub).get(`${repo}/pulls/${pr}`, Pull);
    if (!pull) return yield* new Failed({ reason: `${omegaProject} has no pull request ${pr}. Check --pr.` });
    return { head: pull.head.sha, isOpen: pull.state === "open" };
  });

/** Oldest first. */
export const commentsOn = (pr: number): Asked<readonly Comment[]> =>
  Effect.flatMap(GitHub, (github) => github.pages(`${repo}/issues/${pr}/comments`, Schema.Array(Comment))).pipe(
    Effect.map((pages) => pages.flat()),
  );

export const addComment = (pr: number, body: string): Asked<Comment> =>
  Effect.flatMap(GitHub, (github) => github.post(`${repo}/issues/${pr}/comments`, { body }, Comment));

const Conclusion = { name: Schema.String, conclusion: Schema.NullOr(Schema.String) };
const CheckRun = Schema.Struct({ ...Conclusion, id: Schema.Int, html_url: Schema.String });

/** The address of the latest run of Omega's lint job on a commit, if that passed and ran both checks. */
export const passedInCi = (commit: string): Asked<string | null> =>
  Effect.gen(function* () {
    const github = yield* GitHub;
    const Page = Schema.Struct({ check_runs: Schema.Array(CheckRun) });
    const [latest] = (yield* github.pages(`${repo}/commits/${commit}/check-runs`, Page))
      .flatMap((page) => page.check_runs.filter(({ name }) => name === "lint and test docs"))
      .sort((a, b) => b.id - a.id);
    if (latest?.conclusion !== "success") return null;
    const Job = Schema.Struct({ steps: Schema.Array(Schema.Struct(Conclusion)) });
    const job = yield* github.get(`${repo}/actions/jobs/${latest.id}`, Job);
    const passed = (name: string) => job?.steps.some((step) => step.name === name && step.conclusion === "success");
    return passed("Run pre-commit") && passed("Build Sphinx Docs") ? latest.html_url : null;
  });
