// The `git.commit` task kind, which asks a repository what a branch or a tag names now.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, isHere, Mistake, type TaskKind } from "../../graph/index.ts";
import type { Git } from "../../resources/git.ts";
import { Repository } from "../../resources/git-repository.ts";
import { Address } from "./address.ts";
import { Commit, tipNamed } from "./refs.ts";

const Args = Schema.Struct({
  from: Address.annotations({ description: "The repository's address, or its path on this computer" }),
  ref: Schema.optional(Schema.NonEmptyString).annotations({
    description: "A branch, a tag, a ref such as `pull/7/head`, or a full hash. The default is `HEAD`",
  }),
});

const Value = Schema.Struct({ commit: Commit });

export const gitCommit: TaskKind<typeof Args.Type, typeof Value.Type, Git> = {
  name: "git.commit",
  description: "The commit that a branch or a tag names now. It asks every time, and fetches nothing",
  version: 1,
  args: Args,
  value: Value,
  always: true,
  run: ({ from, ref = "HEAD" }, { host, dir, target }) =>
    Effect.gen(function* () {
      if (!isHere(host))
        return yield* new Mistake({ message: `git.commit asks from this computer. Remove on from ${target}.` });
      const commit = /^[0-9a-f]{40}$/i.test(ref) ? ref.toLowerCase() : yield* tipNamed(new Repository(dir), from, ref);
      if (commit) return { value: { commit } };
      return yield* new Failed({
        reason: `${from} has no branch or tag ${ref}. Check its spelling, or give a full hash`,
      });
    }),
};
