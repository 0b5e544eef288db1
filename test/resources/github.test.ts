import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { GitHub, githubLayer } from "../../resources/github.ts";

type Answer = [status: number, body: object, headers?: Record<string, string>] | "hang up";
let answers: Answer[];
let seen: { url?: string; headers: IncomingHttpHeaders }[];

const server = createServer(({ url, headers }, response) => {
  seen.push({ url, headers });
  const answer = answers.shift()!;
  if (answer === "hang up") return void response.destroy();
  response.writeHead(answer[0], { "content-type": "application/json", ...answer[2] }).end(JSON.stringify(answer[1]));
});

beforeAll(() => new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve)));
afterAll(() => void server.close());
beforeEach(() => {
  seen = [];
  vi.stubEnv("GITHUB_API_URL", `http://127.0.0.1:${(server.address() as AddressInfo).port}/api/`);
  vi.stubEnv("GH_TOKEN", "");
  vi.stubEnv("GITHUB_TOKEN", "");
});
afterEach(() => void vi.unstubAllEnvs());

function get(...given: Answer[]) {
  answers = given;
  return Effect.flatMap(GitHub, (github) => github.get("/pulls/1", Schema.Struct({ state: Schema.String }))).pipe(
    Effect.catchAll(({ reason }) => Effect.succeed(reason)),
    Effect.provide(githubLayer),
    Effect.runPromise,
  );
}

test("reads without a token, and tries again after a server's error", async () => {
  expect(await get([502, {}], [200, { state: "open", more: 1 }])).toEqual({ state: "open" });
  expect(seen.map(({ url, headers }) => [url, headers.authorization])).toEqual(
    Array(2).fill(["/api/pulls/1", undefined]),
  );
  expect(await get([404, { message: "Not Found" }])).toBeNull();
});

test("prefers GH_TOKEN, and never repeats it", async () => {
  vi.stubEnv("GH_TOKEN", "first-secret");
  vi.stubEnv("GITHUB_TOKEN", "second-secret");
  expect(await get([401, { message: "Bad credentials" }])).toContain("Renew it");
  expect(seen[0]!.headers.authorization).toBe("token first-secret");
  expect(await get([403, { message: "first-secret may not" }])).toContain("403 (*** may not)");
});

test("waits a minute after a secondary rate limit that no header announces", async () => {
  answers = Array(3).fill([403, { message: "You have exceeded a secondary rate limit." }]);
  const pauses: number[] = [];
  const sleep = (time: Duration.Duration) => Effect.sync(() => pauses.push(Math.round(Duration.toSeconds(time))));
  const asked = Effect.flatMap(GitHub, (github) => Effect.flip(github.get("/pulls/1", Schema.Unknown)));
  const clock: Clock.Clock = Object.assign(Clock.make(), { sleep });
  const { reason } = await asked.pipe(Effect.withClock(clock), Effect.provide(githubLayer), Effect.runPromise);
  expect([reason, pauses]).toEqual([expect.stringContaining("rate limit is used up. Wait 1 min"), [60, 60]]);
});

test("names a rate limit, a lost connection and a strange answer, each with its cure", async () => {
  const reset = `${Math.floor(Date.now() / 1000) + 590}`;
  expect(await get([403, {}, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset }])).toBe(
    "GitHub's rate limit is used up. Wait 10 min, or set GH_TOKEN to raise the limit.",
  );
  expect(await get("hang up")).toMatch(/^Cannot reach GitHub .* Check the network/);
  expect(await get([200, { state: 3 }])).toContain("Check GITHUB_API_URL");
});
