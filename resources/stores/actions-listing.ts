// Lists and deletes entries of the Actions cache through GitHub's REST API.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed } from "../../graph/index.ts";
import { GitHub, githubLayer } from "../github.ts";

const Entry = Schema.Struct({ id: Schema.Number, key: Schema.String, created_at: Schema.Date });
export type Entry = typeof Entry.Type;

const Page = Schema.Struct({ actions_caches: Schema.Array(Entry) });
const Repository = Schema.Struct({ default_branch: Schema.String });
const pageSize = 100;

const repository = (): string => `/repos/${process.env.GITHUB_REPOSITORY}`;

/** Reads a path of the repository. A 404 is a failure and not "no entries": GitHub gives it to a token without access. */
const read = <A, I>(path: string, schema: Schema.Schema<A, I>): Effect.Effect<A, Failed> =>
  Effect.flatMap(GitHub, (github) => github.get(repository() + path, schema)).pipe(
    Effect.provide(githubLayer),
    Effect.flatMap((got) => (got ? Effect.succeed(got) : new Failed({ reason: "GitHub answered 404.", code: "404" }))),
    Effect.mapError(({ reason, code }) => {
      const cure = code === "403" || code === "404" ? " It needs a GITHUB_TOKEN with `actions: read`." : "";
      return new Failed({ reason: `Cannot list the Actions cache. ${reason}${cure}` });
    }),
  );

export const defaultRef: Effect.Effect<string, Failed> = Effect.map(
  read("", Repository),
  (got) => `refs/heads/${got.default_branch}`,
);

/** The entries of one ref whose keys begin with `prefix`, newest first. */
export const listEntries = (ref: string, prefix: string): Effect.Effect<readonly Entry[], Failed> =>
  Effect.gen(function* () {
    const entries: Entry[] = [];
    // GitHub's own order is by last use, which shifts between pages.
    const query = new URLSearchParams({ ref, key: prefix, sort: "created_at", per_page: `${pageSize}` });
    for (let page = 1; entries.length === (page - 1) * pageSize; page++) {
      entries.push(...(yield* read(`/actions/caches?${query}&page=${page}`, Page)).actions_caches);
    }
    return entries
      .filter(({ key }) => key.startsWith(prefix))
      .sort((a, b) => +b.created_at - +a.created_at || b.id - a.id);
  });

export const deleteEntry = ({ id }: Entry): Effect.Effect<void, Failed> =>
  Effect.flatMap(GitHub, (github) => github.delete(`${repository()}/actions/caches/${id}`)).pipe(
    Effect.provide(githubLayer),
    Effect.mapError(({ reason, code }) => {
      const cure = code === "403" ? " It needs a GITHUB_TOKEN with `actions: write`." : "";
      return new Failed({ reason: `Cannot delete from the Actions cache. ${reason}${cure}` });
    }),
  );
