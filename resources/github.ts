import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import { Failed, messageOf } from "../graph/errors.ts";
import { withoutCredentials } from "./git.ts";

/** GitHub's REST API, at `GITHUB_API_URL` if that is set. Reading needs no token. */
export class GitHub extends Context.Tag("GitHub")<
  GitHub,
  {
    /** Reads a path such as `/repos/OWNER/NAME/pulls/1`; null if there is no such thing. */
    get<A, I>(path: string, schema: Schema.Schema<A, I>): Effect.Effect<A | null, Failed>;
  }
>() {}

/** The parts of octokit's error that we read. It has no response if GitHub was not reached. */
interface Refusal {
  readonly response?: { readonly status: number; readonly headers: Readonly<Record<string, string | undefined>> };
}

const patienceMs = 20_000;

const token = (): string | undefined => (process.env.GH_TOKEN || process.env.GITHUB_TOKEN)?.trim();

const baseUrl = (): string => (process.env.GITHUB_API_URL || "https://api.github.com").replace(/\/+$/, "");

async function request(path: string): Promise<unknown> {
  const { Octokit } = await import("octokit");
  const quiet = (): void => {};
  const octokit = new Octokit({
    auth: token(),
    baseUrl: baseUrl(),
    userAgent: "omega-pipeline",
    log: { debug: quiet, info: quiet, warn: quiet, error: quiet },
    // These plugins would sleep through a rate limit for up to an hour, and repeat requests that are not safe to repeat.
    retry: { enabled: false },
    throttle: { enabled: false },
  });
  return (await octokit.request(`GET ${path}`, { request: { signal: AbortSignal.timeout(patienceMs) } })).data;
}

function explain(error: Refusal): string {
  if (!error.response) {
    return `Cannot reach GitHub at ${baseUrl()} (${messageOf(error)}). Check the network, and run this again.`;
  }
  const { status, headers } = error.response;
  if (status === 401) return "GitHub refused the token in GH_TOKEN or GITHUB_TOKEN. Renew it, or unset it.";
  if (status === 429 || headers["retry-after"] || headers["x-ratelimit-remaining"] === "0") {
    const seconds = Number(headers["retry-after"] ?? Number(headers["x-ratelimit-reset"]) - Date.now() / 1000);
    const cure = token() ? "" : ", or set GH_TOKEN to raise the limit";
    return `GitHub's rate limit is used up. Wait ${Math.max(1, Math.ceil(seconds / 60) || 1)} min${cure}.`;
  }
  return `GitHub answered ${status} (${messageOf(error).split("\n")[0]?.slice(0, 200)}). Run this again later.`;
}

function failure(error: Refusal): Failed {
  const reason = withoutCredentials(explain(error));
  const secret = token();
  return new Failed({ reason: secret ? reason.replaceAll(secret, "***") : reason });
}

const get = <A, I>(path: string, schema: Schema.Schema<A, I>): Effect.Effect<A | null, Failed> =>
  Effect.tryPromise({ try: () => request(path), catch: (error) => error as Refusal }).pipe(
    Effect.retry({
      while: ({ response }) => (response?.status ?? 0) >= 500,
      schedule: Schedule.exponential("200 millis"),
      times: 2,
    }),
    Effect.matchEffect({
      onFailure: (error) => (error.response?.status === 404 ? Effect.succeed(null) : Effect.fail(failure(error))),
      onSuccess: (data) =>
        Effect.mapError(
          Schema.decodeUnknown(schema)(data),
          () => new Failed({ reason: `The answer to ${path} is not what GitHub sends. Check GITHUB_API_URL.` }),
        ),
    }),
  );

export const githubLayer: Layer.Layer<GitHub> = Layer.succeed(GitHub, { get });
