// The GitHub service: calls the REST API, with the user's token if there is one.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import { Failed, memo } from "../graph/index.ts";
import { withoutCredentials } from "./credentials.ts";
import type { Response } from "./http.ts";

/** GitHub's REST API, at `GITHUB_API_URL` if that is set. Reading needs no token. */
export class GitHub extends Context.Tag("GitHub")<
  GitHub,
  {
    /** Reads a path such as `/repos/OWNER/NAME/pulls/1`; null if there is no such thing. */
    get<A, I>(path: string, schema: Schema.Schema<A, I>): Effect.Effect<A | null, Failed>;
    /** Every page of a list, each decoded by `page`; none if there is no such thing. */
    pages<A, I>(path: string, page: Schema.Schema<A, I>): Effect.Effect<readonly A[], Failed>;
    /** Creates something. A failure's code is `no-token`, or `unanswered` if GitHub may have acted all the same. */
    post<A, I>(path: string, data: object, schema: Schema.Schema<A, I>): Effect.Effect<A, Failed>;
    /** Deletes something, unless it is gone already. */
    delete(path: string): Effect.Effect<void, Failed>;
  }
>() {}

/** GitHub's refusal, or the reason why it was not reached. */
type Refusal = Response | Error;

const timeout = 20_000;
/** A rate limit that lifts within this many seconds is waited out. */
const longestPause = 60;
const mostPages = 100;

const baseUrl = (): string => (process.env.GITHUB_API_URL || "https://api.github.com").replace(/\/+$/, "");

const logins = new Map<string, Promise<string>>();

/** The token that `gh` holds for the API's own host, so that a login at github.com is sent nowhere else. */
async function loginAt(url: string): Promise<string> {
  const { runProgram } = await import("./platform.ts");
  const args = ["auth", "token", "--hostname", url.replace(/^\w+:\/\/(api\.)?|\/.*/g, "")];
  const output = await runProgram("gh", args, { env: process.env, signal: AbortSignal.timeout(timeout) }).catch(
    () => {},
  );
  return output?.status === 0 ? output.stdout.trim() : "";
}

/** The user's GitHub token, or the empty string. */
const token: Effect.Effect<string> = Effect.promise(
  async () =>
    process.env.GH_TOKEN?.trim() ||
    process.env.GITHUB_TOKEN?.trim() ||
    memo(logins, baseUrl(), () => loginAt(baseUrl())),
);

type Method = "GET" | "POST" | "DELETE";

async function request(auth: string, method: Method, path: string, data: object | undefined, signal: AbortSignal) {
  const http = await import("./http.ts");
  const headers = {
    accept: "application/vnd.github.v3+json",
    ...(data && { "content-type": "application/json" }),
    ...(auth && { authorization: `${auth.includes(".") ? "Bearer" : "token"} ${auth}` }),
  };
  const body = data && Buffer.from(JSON.stringify(data));
  return http.send(new URL(baseUrl() + path), { method, headers, body }, { pauses: [], timeout }, signal);
}

const Complaint = Schema.parseJson(Schema.Struct({ message: Schema.String, errors: Schema.optional(Schema.Unknown) }));

/** Seconds until the rate limit lifts, if that is what refused the request. */
function limitOf(error: Refusal): number | undefined {
  if (error instanceof Error || (error.status !== 403 && error.status !== 429)) return undefined;
  const { status, headers, body } = error;
  if (headers["retry-after"]) return Number(headers["retry-after"]);
  if (headers["x-ratelimit-remaining"] === "0") return Number(headers["x-ratelimit-reset"]) - Date.now() / 1000;
  // A secondary rate limit may show only in the message.
  return status === 429 || /rate limit|abuse detection/i.test(`${body}`) ? longestPause : undefined;
}

function explain(error: Refusal, auth: string): string {
  if (error instanceof Error) {
    return `Cannot reach GitHub at ${baseUrl()} (${error.message}). Check the network, and run this again.`;
  }
  const { status } = error;
  if (status === 401) return "GitHub refused the token from GH_TOKEN, GITHUB_TOKEN or gh. Renew it, or unset it.";
  const seconds = limitOf(error);
  if (seconds !== undefined) {
    const cure = auth ? "" : ", or set GH_TOKEN to raise the limit";
    return `GitHub's rate limit is used up. Wait ${Math.max(1, Math.ceil(seconds / 60) || 1)} min${cure}.`;
  }
  const cure = status >= 500 ? "Run this again later." : "Check what the token is allowed to do.";
  const { message = "no reason given", errors } =
    Option.getOrUndefined(Schema.decodeUnknownOption(Complaint)(`${error.body}`)) ?? {};
  const said = errors ? `${message}: ${JSON.stringify(errors)}` : message;
  return `GitHub answered ${status} (${(auth ? said.replaceAll(auth, "***") : said).split("\n")[0]?.slice(0, 200)}). ${cure}`;
}

function failure(error: Refusal, auth: string): Failed {
  const status = error instanceof Error ? 500 : error.status;
  // A POST that was answered with a redirect may have had its effect.
  const code = status >= 400 && status < 500 ? `${status}` : "unanswered";
  return new Failed({ reason: withoutCredentials(explain(error, auth)), code, transient: status >= 500 });
}

/** Retries after a brief rate limit. It also retries after a server's error, except a POST, which may have had its effect. */
const send = (method: Method, path: string, data?: object): Effect.Effect<Response, Failed> =>
  Effect.flatMap(token, (auth) => {
    if (method !== "GET" && !auth) {
      const reason = "There is no GitHub token. Set GH_TOKEN, or run `gh auth login`.";
      return new Failed({ reason, code: "no-token" });
    }
    const isBrief = (error: Refusal) => (limitOf(error) ?? Number.NaN) <= longestPause;
    return Effect.tryPromise({
      try: (signal) => request(auth, method, path, data, signal),
      catch: (error) => error as Refusal,
    }).pipe(
      Effect.flatMap((response) => (response.status < 300 ? Effect.succeed(response) : Effect.fail(response))),
      Effect.retry({
        while: (error) => isBrief(error) || (method !== "POST" && "status" in error && error.status >= 500),
        schedule: Schedule.addDelay(Schedule.identity<Refusal>(), (error) => 200 + 1000 * (limitOf(error) ?? 0)),
        times: 2,
      }),
      Effect.mapError((error) => failure(error, auth)),
    );
  });

const decode = <A, I>(path: string, schema: Schema.Schema<A, I>, { body }: Response): Effect.Effect<A, Failed> =>
  Effect.mapError(Schema.decodeUnknown(Schema.parseJson(schema))(`${body}`), () => {
    const reason = `The answer to ${path} is not what GitHub sends. Check GITHUB_API_URL.`;
    return new Failed({ reason, code: "unanswered" });
  });

const ifThere = (method: "GET" | "DELETE", path: string): Effect.Effect<Response | null, Failed> =>
  Effect.catchAll(send(method, path), (error) => (error.code === "404" ? Effect.succeed(null) : Effect.fail(error)));

export const githubLayer: Layer.Layer<GitHub> = Layer.succeed(GitHub, {
  get: (path, schema) =>
    Effect.flatMap(ifThere("GET", path), (got) => (got ? decode(path, schema, got) : Effect.succeed(null))),
  pages: <A, I>(path: string, schema: Schema.Schema<A, I>) =>
    Effect.gen(function* () {
      const pages: A[] = [];
      while (pages.length < mostPages) {
        const got = yield* ifThere("GET", `${path}?per_page=100&page=${pages.length + 1}`);
        if (got) pages.push(yield* decode(path, schema, got));
        if (!`${got?.headers.link}`.includes('rel="next"')) return pages;
      }
      return yield* new Failed({ reason: `${path} has more than ${mostPages} pages, which is too many to read.` });
    }),
  post: (path, data, schema) => Effect.flatMap(send("POST", path, data), (got) => decode(path, schema, got)),
  delete: (path) => Effect.asVoid(ifThere("DELETE", path)),
});
