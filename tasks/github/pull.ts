// Asks GitHub how a pull request stands, also as the `github.pull` task kind.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type TaskKind } from "../../graph/index.ts";
import { GitHub } from "../../resources/github.ts";
import { Commit } from "../git/refs.ts";

export type Asked<A> = Effect.Effect<A, Failed, GitHub>;

export const PullName = Schema.Struct({
  repo: Schema.String.pipe(
    Schema.pattern(/^[\w-]+\/(?!\.+$)[\w.-]+$/, { message: () => "Write it as OWNER/NAME." }),
  ).annotations({ description: "The repository, as `OWNER/NAME`" }),
  number: Schema.Int.pipe(Schema.between(1, 1e9)).annotations({ description: "The pull request's number" }),
});
export type PullName = typeof PullName.Type;

/** Null for an account that was deleted. */
export const User = Schema.NullOr(Schema.Struct({ login: Schema.String }));

export const authorOf = ({ user }: { readonly user?: typeof User.Type }): string => user?.login ?? "ghost";

const Pull = Schema.Struct({
  state: Schema.String,
  title: Schema.optional(Schema.String),
  user: Schema.optional(User),
  merged: Schema.optional(Schema.Boolean),
  draft: Schema.optional(Schema.Boolean),
  mergeable: Schema.optional(Schema.NullOr(Schema.Boolean)),
  head: Schema.Struct({ sha: Commit }),
  base: Schema.Struct({ ref: Schema.String, repo: Schema.optional(Schema.Struct({ clone_url: Schema.String })) }),
});

export const readPull = ({ repo, number }: PullName): Asked<typeof Pull.Type> =>
  Effect.gen(function* () {
    const pull = yield* (yield* GitHub).get(`/repos/${repo}/pulls/${number}`, Pull);
    const reason = `${repo} has no pull request ${number}. Check the number, and set GH_TOKEN if the repository is private.`;
    return pull ?? (yield* new Failed({ reason }));
  });

const Value = Schema.Struct({
  head: Commit,
  base: Schema.String,
  from: Schema.String,
  title: Schema.String,
  author: Schema.String,
  open: Schema.Boolean,
  draft: Schema.Boolean,
});

export const githubPull: TaskKind<PullName, typeof Value.Type, GitHub> = {
  name: "github.pull",
  description: "A pull request as it is now: its head commit, its base branch, and the address to fetch them from",
  version: 1,
  args: PullName,
  value: Value,
  always: true,
  run: (name) =>
    Effect.map(readPull(name), (pull) => ({
      value: {
        head: pull.head.sha,
        base: pull.base.ref,
        from: pull.base.repo?.clone_url ?? `https://github.com/${name.repo}.git`,
        title: pull.title ?? "",
        author: authorOf(pull),
        open: pull.state === "open",
        draft: pull.draft ?? false,
      },
    })),
};
