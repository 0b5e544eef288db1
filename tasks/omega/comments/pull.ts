// Asks GitHub for pull requests, and for the checks on Omega's.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { GitHub } from "../../../resources/github.ts";
import { type Asked, readPull } from "../../github/pull.ts";
import { omegaProject, onGitHubAs, type Pull } from "../pins/names.ts";

const repo = `/repos/${omegaProject}`;

export interface PullNow {
  readonly head: string;
  /** The branch that it would be merged into. */
  readonly base: string;
  readonly isOpen: boolean;
  readonly isMerged: boolean;
  readonly isDraft: boolean;
  /** Null while GitHub has not worked it out. */
  readonly mergeable: boolean | null;
}

export const openPulls: Asked<readonly number[]> = Effect.flatMap(GitHub, (github) =>
  github.pages(`${repo}/pulls`, Schema.Array(Schema.Struct({ number: Schema.Int }))),
).pipe(Effect.map((pages) => pages.flat().map(({ number }) => number)));

export const pullNow = (pull: Pull): Asked<PullNow> =>
  Effect.map(readPull(onGitHubAs(pull)), ({ head, base, state, merged = false, draft = false, mergeable = null }) => ({
    head: head.sha,
    base: base.ref,
    isOpen: state === "open",
    isMerged: merged,
    isDraft: draft,
    mergeable,
  }));

const Conclusion = { name: Schema.String, conclusion: Schema.NullOr(Schema.String) };
const CheckRun = Schema.Struct({ ...Conclusion, id: Schema.Int, html_url: Schema.String });

/** How the latest run of Omega's lint job on a commit ended. It has passed only if it ran both checks. */
export type LintInCi =
  { readonly state: "passed"; readonly url: string } | { readonly state: "failed" | "running" | "none" };

export const lintInCi = (commit: string): Asked<LintInCi> =>
  Effect.gen(function* () {
    const github = yield* GitHub;
    const Page = Schema.Struct({ check_runs: Schema.Array(CheckRun) });
    const [latest] = (yield* github.pages(`${repo}/commits/${commit}/check-runs`, Page))
      .flatMap((page) => page.check_runs.filter(({ name }) => name === "lint and test docs"))
      .sort((a, b) => b.id - a.id);
    if (latest?.conclusion === null) return { state: "running" };
    if (latest?.conclusion !== "success") return { state: latest?.conclusion === "failure" ? "failed" : "none" };
    const Job = Schema.Struct({ steps: Schema.Array(Schema.Struct(Conclusion)) });
    const job = yield* github.get(`${repo}/actions/jobs/${latest.id}`, Job);
    const passed = (name: string) => job?.steps.some((step) => step.name === name && step.conclusion === "success");
    return passed("Run pre-commit") && passed("Build Sphinx Docs")
      ? { state: "passed", url: latest.html_url }
      : { state: "none" };
  });

/** The address of that job, if it passed. */
export const passedInCi = (commit: string): Asked<string | null> =>
  Effect.map(lintInCi(commit), (ci) => (ci.state === "passed" ? ci.url : null));
