// Reads a pull request's comments, and adds one so that it is never there twice.
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import { Failed, type Surroundings } from "../../graph/index.ts";
import { GitHub } from "../../resources/github.ts";
import { type Asked, authorOf, type PullName, User } from "./pull.ts";

/** GitHub's limit, in characters. */
export const commentLimit: number = 65_536;

const Comment = Schema.Struct({
  id: Schema.optional(Schema.Number),
  html_url: Schema.String,
  body: Schema.optionalWith(Schema.String, { default: () => "", nullable: true }),
  user: User,
  author_association: Schema.optional(Schema.String),
  created_at: Schema.optional(Schema.String),
  updated_at: Schema.optional(Schema.String),
});
export type Comment = typeof Comment.Type;

/** Picks, from comments in their order, one that already says what is to be posted. */
export type FindSame = (comments: readonly Comment[]) => Comment | undefined;

const pathOf = ({ repo, number }: PullName): string => `/repos/${repo}/issues/${number}/comments`;

/** Oldest first. */
export const commentsOn = (pull: PullName): Asked<readonly Comment[]> =>
  Effect.flatMap(GitHub, (github) => github.pages(pathOf(pull), Schema.Array(Comment))).pipe(
    Effect.map((pages) => pages.flat()),
  );

/** The latest comment whose text `isSame`, unless its author has since written one that `replaces` it. */
export function standingComment(
  comments: readonly Comment[],
  isSame: (body: string) => boolean,
  replaces: (body: string) => boolean,
): Comment | undefined {
  const index = comments.findLastIndex(({ body }) => isSame(body));
  const same = comments[index];
  const isReplaced = comments
    .slice(index + 1)
    .some((later) => same && authorOf(later) === authorOf(same) && replaces(later.body));
  return isReplaced ? undefined : same;
}

/**
 * GitHub cannot add a comment on a condition, so another command may have added the same since we looked. Whoever came
 * second deletes their own. The comment is posted either way, so a failure here is none of the target's.
 */
const yieldToEarlier = (pull: PullName, own: Comment, findSame: FindSame): Asked<Comment> =>
  Effect.gen(function* () {
    const comments = yield* commentsOn(pull);
    const index = comments.findIndex(({ id }) => id !== undefined && id === own.id);
    const earlier = index < 0 ? undefined : findSame(comments.slice(0, index));
    if (earlier) yield* (yield* GitHub).delete(`/repos/${pull.repo}/issues/comments/${own.id}`);
    return earlier ?? own;
  }).pipe(Effect.orElseSucceed(() => own));

/** After a lost reply, looks for the comment for as long as GitHub may work on a request, which is ten seconds. */
const awaitArrival = (pull: PullName, findSame: FindSame, reason: string): Asked<Comment> =>
  Effect.flatMap(commentsOn(pull), (comments) => Effect.fromNullable(findSame(comments))).pipe(
    Effect.retry(Schedule.upTo(Schedule.exponential("750 millis"), "10 seconds")),
    Effect.mapError(
      () => new Failed({ reason: `${reason} The comment was not seen to arrive; the next try looks for it first.` }),
    ),
  );

/** Posts a comment that `findSame` has just failed to find. Without a token it fails with the code `no-token`. */
export const postOnce = (pull: PullName, body: string, findSame: FindSame): Asked<Comment> =>
  Effect.matchEffect(
    Effect.flatMap(GitHub, (github) => github.post(pathOf(pull), { body }, Comment)),
    {
      onSuccess: (own) => yieldToEarlier(pull, own, findSame),
      onFailure: ({ code, reason }) => {
        if (code === "unanswered") return awaitArrival(pull, findSame, reason);
        return Effect.fail(
          code === "no-token" ? new Failed({ reason, code, needsUser: true }) : new Failed({ reason }),
        );
      },
    },
  );

export const Posted = Schema.Struct({ url: Schema.String, author: Schema.String });

/** Tells the user where a comment is, and gives that as a task's result. */
export function resultOf({ note }: Surroundings, verb: string, comment: Comment): { value: typeof Posted.Type } {
  note(`${verb} by @${authorOf(comment)}: ${comment.html_url}`);
  return { value: { url: comment.html_url, author: authorOf(comment) } };
}
