import { randomUUID } from "node:crypto";
import { ActionsCache, type Grant } from "../../fixtures/actions-cache/server.ts";

interface Run {
  ref?: string;
  event?: string;
  denied?: Grant["denied"];
}

/** A fake Actions cache, already listening. Close it when done. */
export async function actionsCache() {
  const cache = new ActionsCache();
  await cache.listen();
  const main = `refs/heads/${cache.defaultBranch}`;
  return Object.assign(cache, {
    /** What the runner gives a JavaScript action in a run on this ref, and the token that our action adds. */
    env({ ref = main, event, denied }: Run = {}): Record<string, string> {
      const token = `runtime-${randomUUID()}`;
      cache.grants.set(token, { refs: [ref, main], denied });
      return {
        GITHUB_ACTIONS: "true",
        GITHUB_SERVER_URL: "https://github.com",
        GITHUB_API_URL: cache.url,
        GITHUB_REPOSITORY: cache.repository,
        GITHUB_REF: ref,
        GITHUB_EVENT_NAME: event ?? (ref.startsWith("refs/pull/") ? "pull_request" : "workflow_dispatch"),
        GITHUB_TOKEN: cache.restToken,
        ACTIONS_CACHE_SERVICE_V2: "true",
        ACTIONS_RESULTS_URL: `${cache.url}/`,
        ACTIONS_RUNTIME_TOKEN: token,
      };
    },
  });
}
