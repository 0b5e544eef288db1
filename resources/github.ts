import { execFile } from "node:child_process";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import { withoutCredentials } from "../graph/credentials.ts";
import { Failed, messageOf } from "../graph/errors.ts";
import { memo } from "../graph/memo.ts";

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

interface Response {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | number | undefined>>;
  readonly data: unknown;
}

/** The parts of octokit's error that we read. It has no response if GitHub was not reached. */
interface Refusal {
  readonly response?: Response;
}

const patienceMs = 20_000;
/** A rate limit that lifts within this many seconds is waited out. */
const longestPause = 60;
const mostPages = 100;

const baseUrl = (): string => (process.env.GITHUB_API_URL || "https://api.github.com").replace(/\/+$/, "");

const logins = new Map<string, Promise<string>>();

/** Asks for the API's own host, so that a login at github.com is sent nowhere else. */
const loginAt = (url: string): Promise<string> =>
  new Promise((resolve) => {
    const args = ["auth", "token", "--hostname", url.replace(/^\w+:\/\/(api\.)?|\/.*/g, "")];
    execFile("gh", args, { timeout: patienceMs }, (error, stdout) => resolve(error ? "" : stdout.trim()));
  });

/** Empty if there is none. */
const token: Effect.Effect<string> = Effect.promise(
  async () =>
    process.env.GH_TOKEN?.trim() ||
    process.env.GITHUB_TOKEN?.trim() ||
    memo(logins, baseUrl(), () => loginAt(baseUrl())),
);

async function request(auth: string, route: string, data: object | undefined): Promise<Response> {
  const { Octokit } = await import("octokit");
  const quiet = (): void => {};
  const octokit = new Octokit({
    auth: auth || undefined,
    baseUrl: baseUrl(),
    userAgent: "omega-pipeline",
    log: { debug: quiet, info: quiet, warn: quiet, error: quiet },
    // These plugins would sleep through a rate limit for up to an hour, and repeat requests that are not safe to repeat.
    retry: { enabled: false },
    throttle: { enabled: false },
  });
  return octokit.request(route, { ...data, request: { signal: AbortSignal.timeout(patienceMs) } });
}

/** Seconds until the rate limit lifts, if that is what refused the request. */
function limitOf({ response }: Refusal): number | undefined {
  if (response?.status !== 403 && response?.status !== 429) return undefined;
  const { status, headers } = response;
  if (headers["retry-after"]) return Number(headers["retry-after"]);
  if (headers["x-ratelimit-remaining"] === "0") return Number(headers["x-ratelimit-reset"]) - Date.now() / 1000;
  return status === 429 ? longestPause : undefined;
}

function explain(error: Refusal, auth: string): string {
  if (!error.response) {
    return `Cannot reach GitHub at ${baseUrl()} (${messageOf(error)}). Check the network, and run this again.`;
  }
  const { status } = error.response;
  if (status === 401) return "GitHub refused the token from GH_TOKEN, GITHUB_TOKEN or gh. Renew it, or unset it.";
  const seconds = limitOf(error);
  if (seconds !== undefined) {
    const cure = auth ? "" : ", or set GH_TOKEN to raise the limit";
    return `GitHub's rate limit is used up. Wait ${Math.max(1, Math.ceil(seconds / 60) || 1)} min${cure}.`;
  }
  const cure = status >= 500 ? "Run this again later." : "Check what the token is allowed to do.";
  return `GitHub answered ${status} (${messageOf(error).split("\n")[0]?.slice(0, 200)}). ${cure}`;
}

function failure(error: Refusal, auth: string): Failed {
  const reason = withoutCredentials(explain(error, auth));
  const status = error.response?.status ?? 500;
  return new Failed({
    reason: auth ? reason.replaceAll(auth, "***") : reason,
    code: status >= 500 ? "unanswered" : `${status}`,
  });
}

/** A request that a rate limit refused had no effect, so any may be repeated then. A POST is not after other errors. */
const send = (method: "GET" | "POST" | "DELETE", path: string, data?: object): Effect.Effect<Response, Failed> =>
  Effect.flatMap(token, (auth) => {
    if (method !== "GET" && !auth) {
      const reason = "There is no GitHub token. Set GH_TOKEN, or run `gh auth login`.";
      return new Failed({ reason, code: "no-token" });
    }
    const isBrief = (error: Refusal) => (limitOf(error) ?? Number.NaN) <= longestPause;
    return Effect.tryPromise({
      try: () => request(auth, `${method} ${path}`, data),
      catch: (error) => error as Refusal,
    }).pipe(
      Effect.retry({
        while: (error) => isBrief(error) || (method !== "POST" && (error.response?.status ?? 0) >= 500),
        schedule: Schedule.addDelay(Schedule.identity<Refusal>(), (error) => 200 + 1000 * (limitOf(error) ?? 0)),
        times: 2,
      }),
      Effect.mapError((error) => failure(error, auth)),
    );
  });

const decode = <A, I>(path: string, schema: Schema.Schema<A, I>, { data }: Response): Effect.Effect<A, Failed> =>
  Effect.mapError(Schema.decodeUnknown(schema)(data), () => {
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
