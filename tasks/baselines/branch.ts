// Decides whether a run is on the default branch, and so may change shared baselines.
import { resolve } from "node:path";
import * as Effect from "effect/Effect";
import { Failed } from "../../graph/index.ts";
import { Git } from "../../resources/git.ts";

export interface Origin {
  /** The checkout that was tested. */
  readonly source?: string | null | undefined;
  /** The default branch. */
  readonly branch?: string | null | undefined;
}

/** Events that can run a pull request's code, some of them under the default branch's ref. */
const pullRequestEvent = /^(pull_request.*|merge_group|issue_comment|workflow_run)$/;

/** Git's answer, or an empty one outside a repository. */
const ask = (dir: string, { source }: Origin, args: readonly string[]) =>
  Effect.flatMap(Git, (git) => git.run(resolve(dir, source ?? "."), args, { answers: [1, 128] })).pipe(
    Effect.map(({ status, stdout }) => (status === 0 ? stdout.trim() : "")),
  );

/** Why this run may not write what everyone reads, or null if it may. */
export const whyNotDefaultBranch = (dir: string, origin: Origin): Effect.Effect<string | null, Failed, Git> =>
  Effect.gen(function* () {
    const { GITHUB_EVENT_NAME: event = "", GITHUB_REF, GITHUB_SHA } = process.env;
    const allowed = origin.branch ? [origin.branch] : ["master", "main"];
    const isAllowed = (ref: string) => allowed.some((branch) => ref === `refs/heads/${branch}`);
    const rule = `only a run on ${allowed.join(" or ")} may`;
    if (pullRequestEvent.test(event)) return `${rule}, never one that a pull request can start (${event})`;
    // A workflow that runs on the default branch may still have checked out something else.
    const checkedOut = yield* ask(dir, origin, ["symbolic-ref", "--quiet", "HEAD"]);
    const other = [GITHUB_REF, checkedOut].find((ref) => ref && !isAllowed(ref));
    if (other) return `${rule}, and this one is on ${other.replace(/^refs\/heads\//, "")}`;
    if (checkedOut) return null;
    if (!GITHUB_REF) return `${rule}, and ${resolve(dir, origin.source ?? ".")} is not a git checkout of a branch`;
    const detached = yield* ask(dir, origin, ["rev-parse", "--quiet", "--verify", "HEAD"]);
    return detached && detached !== GITHUB_SHA ? `${rule}, and the checkout is at another commit, ${detached}` : null;
  });

const cure =
  "Use a checkout of that branch. --source and --branch (in a pipeline, source and branch) name another checkout or default branch";

export const insistOnDefaultBranch = (dir: string, origin: Origin, verb: string): Effect.Effect<void, Failed, Git> =>
  Effect.flatMap(whyNotDefaultBranch(dir, origin), (why) =>
    why ? Effect.fail(new Failed({ reason: `refusing to ${verb}: ${why}. ${cure}`, needsUser: true })) : Effect.void,
  );

/** The commit that is checked out, with `-dirty` if tracked files differ from it. */
export const commitOf = (dir: string, origin: Origin): Effect.Effect<string, Failed, Git> =>
  ask(dir, origin, ["describe", "--always", "--dirty", "--abbrev=64", "--exclude=*"]).pipe(
    Effect.map((commit) => commit || process.env.GITHUB_SHA || "unknown"),
  );
