import { posix } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed } from "../../graph/errors.ts";
import type { Claim } from "../../graph/tidy/item.ts";
import { GitHub } from "../../resources/github.ts";
import { omegaProject } from "../pins/names.ts";

const Comment = Schema.Struct({ body: Schema.optional(Schema.NullOr(Schema.String)) });
const Pull = Schema.Struct({ ...Comment.fields, number: Schema.Number });

/** The absolute paths in a text, outside its URLs. One with spaces counts if it stands between backticks or quotes. */
export function pathsIn(text: string): string[] {
  const plain = text.replace(/\bhttps?:\/\/\S+/g, " ").replace(/\\(?=[_*])/g, "");
  const bare = plain.match(/(?<![\p{L}\p{N}./~])\/[^\s`'"<>()[\]|*,;:]+/gu) ?? [];
  const quoted = plain.match(/(?<=[`'"])\/[^`'"\r\n]+(?=[`'"])/g) ?? [];
  const paths = [...bare, ...quoted].map((path) => posix.normalize(path).replace(/[/._!?]+$/, ""));
  return [...new Set(paths)].filter((path) => path.lastIndexOf("/") > 0 && path.length < 4096 && !path.includes("\0"));
}

const citedIn = (project: string): Effect.Effect<Claim[], Failed, GitHub> =>
  Effect.gen(function* () {
    const github = yield* GitHub;
    // Even an empty list has a page, so none means that the list was not found.
    const all = <A, I>(path: string, item: Schema.Schema<A, I>) =>
      Effect.flatMap(github.pages(`/repos/${project}/${path}`, Schema.Array(item)), (pages) =>
        pages.length > 0
          ? Effect.succeed(pages.flat() as A[])
          : new Failed({ reason: `GitHub does not know ${project}/${path}. Check GITHUB_API_URL.` }),
      );
    const claimsOf = (pull: typeof Pull.Type) =>
      Effect.map(all(`issues/${pull.number}/comments`, Comment), (comments) =>
        pathsIn([pull, ...comments].map(({ body }) => body).join("\n")).map((path) => ({
          path,
          why: `${project}#${pull.number} cites it`,
          whole: true,
        })),
      );
    return (yield* Effect.forEach(yield* all("pulls", Pull), claimsOf, { concurrency: 4 })).flat();
  });

/** The paths in the descriptions and comments of Omega's and Polaris's open pull requests. */
export const citedPaths: Effect.Effect<Claim[], Failed, GitHub> = Effect.map(
  Effect.forEach([omegaProject, "E3SM-Project/polaris"], citedIn),
  (claims) => claims.flat(),
);
