// Finds the paths that open pull requests cite, which `clean` must keep.
import { posix } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type Claim, Failed } from "../../../graph/index.ts";
import { GitHub } from "../../../resources/github.ts";
import { omegaProject } from "../pins/names.ts";

const Comment = Schema.Struct({ body: Schema.optional(Schema.NullOr(Schema.String)) });
const Pull = Schema.Struct({ ...Comment.fields, number: Schema.Number, head: Schema.Struct({ sha: Schema.String }) });

/** The absolute paths in a text, outside its URLs. One with spaces counts if it stands between backticks or quotes. */
export function pathsIn(text: string): string[] {
  const plain = text.replace(/\bhttps?:\/\/\S+/g, " ").replace(/\\(?=[_*])/g, "");
  const bare = plain.match(/(?<![\p{L}\p{N}./~])\/[^\s`'"<>()[\]|*,;:]+/gu) ?? [];
  const quoted = plain.match(/(?<=[`'"])\/[^`'"\r\n]+(?=[`'"])/g) ?? [];
  const paths = [...bare, ...quoted].map((path) => posix.normalize(path).replace(/(?<![/._!?])[/._!?]+$/, ""));
  return [...new Set(paths)].filter((path) => path.lastIndexOf("/") > 0 && path.length < 4096 && !path.includes("\0"));
}

/** What the open pull requests of Omega and Polaris have to say about the files on a machine. */
export interface OpenPulls {
  /** The paths in their descriptions, comments and reviews. */
  readonly cited: readonly Claim[];
  /** Each one's head, by the beginning of its runs' names: `pr553` for Omega, and `polaris_pr731` for Polaris. */
  readonly heads: ReadonlyMap<string, string>;
}

export const noOpenPulls: OpenPulls = { cited: [], heads: new Map() };

const listOf = <A, I>(project: string, path: string, item: Schema.Schema<A, I>): Effect.Effect<A[], Failed, GitHub> =>
  Effect.gen(function* () {
    const pages = yield* (yield* GitHub).pages(`/repos/${project}/${path}`, Schema.Array(item));
    // Even an empty list has a page, so none means that the list was not found.
    if (pages.length > 0) return pages.flat() as A[];
    return yield* new Failed({ reason: `GitHub does not know ${project}/${path}. Check GITHUB_API_URL.` });
  });

const openIn = (project: string, prefix: string): Effect.Effect<OpenPulls, Failed, GitHub> =>
  Effect.gen(function* () {
    const github = yield* GitHub;
    const commentsOn = (number: number) =>
      Effect.all([
        listOf(project, `issues/${number}/comments`, Comment),
        ...["reviews", "comments"].map((part) =>
          Effect.map(github.pages(`/repos/${project}/pulls/${number}/${part}`, Schema.Array(Comment)), (pages) =>
            pages.flat(),
          ),
        ),
      ]);
    const citedBy = (pull: typeof Pull.Type) =>
      Effect.map(commentsOn(pull.number), (comments) =>
        pathsIn([pull, ...comments.flat()].map(({ body }) => body).join("\n")).map((path) => ({
          path,
          why: `${project}#${pull.number} cites it`,
          whole: true,
        })),
      );
    const pulls = yield* listOf(project, "pulls", Pull);
    return {
      cited: (yield* Effect.forEach(pulls, citedBy, { concurrency: 4 })).flat(),
      heads: new Map(pulls.map(({ number, head }) => [`${prefix}${number}`, head.sha])),
    };
  });

export const openPulls: Effect.Effect<OpenPulls, Failed, GitHub> = Effect.map(
  Effect.all([openIn(omegaProject, "pr"), openIn("E3SM-Project/polaris", "polaris_pr")]),
  ([omega, polaris]) => ({
    cited: [...omega.cited, ...polaris.cited],
    heads: new Map([...omega.heads, ...polaris.heads]),
  }),
);
