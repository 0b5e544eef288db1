// The `github.comment` task kind, which tells a pull request how some targets ended.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type TaskKind } from "../../graph/index.ts";
import type { GitHub } from "../../resources/github.ts";
import { Commit, short } from "../git/refs.ts";
import { writeComment } from "./comment-text.ts";
import { commentLimit, commentsOn, Posted, postOnce, resultOf } from "./comments.ts";
import { PullName, readPull } from "./pull.ts";

const Args = Schema.Struct({
  ...PullName.fields,
  commit: Commit.annotations({ description: "The commit that was tested. It must still be the pull request's head" }),
  title: Schema.NonEmptyString.annotations({ description: "The heading, shown as typed" }),
  text: Schema.optional(Schema.String).annotations({ description: "More to say, shown as typed" }),
  markdown: Schema.optional(Schema.String).annotations({
    description: "More to say, as Markdown. Put nothing of the pull request's own here",
  }),
});

const refuse = (reason: string): Failed => new Failed({ reason, needsUser: true });

export const githubComment: TaskKind<typeof Args.Type, typeof Posted.Type, GitHub> = {
  name: "github.comment",
  description: "Comments on a pull request with how each target under `wants` ended, unless that comment is there",
  version: 1,
  args: Args,
  value: Posted,
  gate: "post",
  // Only GitHub knows what has been said since, from here or from another computer.
  always: true,
  run: ({ repo, number, ...content }, context) =>
    Effect.gen(function* () {
      const { target, wants } = context;
      const pull = { repo, number };
      const { body, findSame } = writeComment({ ...content, target, wants });
      if ([...body].length > commentLimit)
        return yield* refuse(
          `the comment is longer than GitHub's ${commentLimit} characters. Shorten its text, or want fewer targets`,
        );
      const [comments, { head }] = yield* Effect.all([commentsOn(pull), readPull(pull)], { concurrency: "unbounded" });
      if (head.sha !== content.commit) {
        const reason = `the comment is about ${short(content.commit)}, but the head of ${repo}#${number} is now ${short(head.sha)}. Test that commit`;
        return yield* new Failed({ reason });
      }
      const earlier = findSame(comments);
      if (earlier) return resultOf(context, "Already posted", earlier);
      yield* context.permit(`Post this comment on ${repo}#${number}:\n\n${body}`);
      return resultOf(context, "Posted", yield* postOnce(pull, body, findSame));
    }),
};
